"""Checks claims about named functions of the variables, such as a Deterministic or one entry.

The first method that applies decides: the function's derived CDF, then independent draws from the
derived posterior, then the sampler's draws.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from analytic.derivation.functions.marginals import function_marginals
from analytic.derivation.posterior import JointPosterior
from analytic.distributions.base import Distribution
from analytic.probing.effort import OutOfEffort, Stopped
from analytic.spec import Array
from analytic.spec.density import Points, count_of, repeated
from validation.checks.assertions import Assertion
from validation.checks.claims import ONLY_DRAWS, reader, unproven
from validation.checks.entries import split_entry, values_of
from validation.checks.finding import Finding
from validation.checks.inquiry import Inquiry
from validation.checks.methods.by_cdf import by_cdf
from validation.checks.methods.by_density import Examination
from validation.checks.methods.by_derivation import Derivation, exact_draws
from validation.checks.methods.function_cdf import function_cdf
from validation.checks.methods.functions import EFFORT_OF_A_QUESTION
from validation.core.check import Check, Verdict, worst
from validation.core.draws import from_arrays
from validation.core.twin import Twin
from validation.mcmc.marginals import Joint, Marginal
from validation.mcmc.retests import sample_and_retest
from validation.targets.target import Target

# Independent draws, shared among the entries; and draws times the cost of one.
_MOST_DRAWS, _FEWEST_DRAWS, _EFFORT = 200_000, 4_000, 1e8
_CHAINS = 4
# The error that the function's marginal aims for.
_TOLERANCE = 1e-5


def examine(marginals: Mapping[str, Marginal], inquiry: Inquiry) -> None:
    # Refuses a model whose data are impossible, before its sampler fails on it.
    _ = Examination(inquiry.derivation().target, {}, inquiry.rng).base
    inquiry.covers(", ".join(marginals))
    inquiry.presumes_proper = True
    for name, claim in marginals.items():
        derivation = _derivation_for(name, inquiry)
        known, finding = _exactly(claim, derivation, inquiry)
        # The report draws a density from the CDF, which a discrete variable does not have.
        source = None if claim.discrete else known
        shown = Assertion(name=name, shape=claim.shape, claim=claim, source=source)
        inquiry.findings += [finding] if finding else []
        if finding and finding.refutes:
            inquiry.assertions.append(shown.after(finding))
        elif finding:
            inquiry.add_marginal(shown, finding)
        elif tests := _by_independent_draws(claim, derivation, inquiry):
            inquiry.checks += tests
            inquiry.assertions.append(replace(shown, verdict=worst(test.verdict for test in tests)))
            inquiry.notes.append(
                f"{name} was tested on draws from the derived posterior: {ONLY_DRAWS}"
            )
        else:
            inquiry.add_marginal(shown, None)


def _values(target: Target, name: str, points: Points) -> Array:
    """Evaluate the function `name`. `points` may lack the variables that it does not read."""
    points = {**repeated(target.start, count_of(points)), **points}
    of_a_variable = name not in target.derived_shapes and split_entry(name)[0] in points
    return values_of(name, points if of_a_variable else target.derived_values(points))


def _derivation_for(name: str, inquiry: Inquiry) -> Derivation:
    """Return the derivation that keeps only those barren variables that the function reads."""
    target = inquiry.target
    whole = name if name in target.derived_shapes else split_entry(name)[0]
    return inquiry.derivation(target.read_by(whole) if whole in target.derived_shapes else {whole})


def _marginal(
    posterior: JointPosterior,
    function: Callable[[Points], Array],
    claim: Marginal,
    rng: np.random.Generator,
) -> tuple[Distribution | None, float]:
    """Return the function's marginal, and how far its CDF may be off beyond what it says itself."""
    marginals = partial(function_marginals, posterior, lambda at: {"": function(at)}, _TOLERANCE)
    # With no effort for quasi-Monte Carlo, only a function that has an exact marginal is found.
    found = marginals(0)
    # Where `function_cdf` applies, it gives more digits than quasi-Monte Carlo would.
    if not (found or claim.discrete) and (
        fine := function_cdf(posterior, function, claim.shape, rng)
    ):
        return fine, 0.0
    marginal = (found or marginals(EFFORT_OF_A_QUESTION)).get("")
    if not marginal or marginal.distribution.discrete != claim.discrete:
        return None, 0.0
    return marginal.distribution, (marginal.error or 0) * (marginal.sampled and not claim.discrete)


@np.errstate(all="ignore")
def _exactly(
    claim: Marginal, derivation: Derivation, inquiry: Inquiry
) -> tuple[Distribution | None, Finding | None]:
    """Return the function's own distribution and the finding by it, as far as they can be had."""
    if isinstance(claim, Joint) or not (posterior := derivation.complete):
        return None, None
    function: Callable[[Points], Array] = partial(_values, inquiry.target, claim.name)
    try:
        known, error = _marginal(posterior, function, claim, inquiry.rng)

        def judge(claims: Mapping[str, Marginal]) -> list[Finding]:
            finding = known and by_cdf(claims[claim.name], known, max(derivation.error, error))
            return [finding] if finding else []

        return known, next(iter(inquiry.judged(judge, {claim.name: claim})), None)
    except (OutOfEffort, Stopped):
        return None, None


def _by_independent_draws(claim: Marginal, derivation: Derivation, inquiry: Inquiry) -> list[Check]:
    """Test the claim on draws from the derived posterior, which are many and need no sampler."""
    affordable = min(_MOST_DRAWS / np.prod(claim.shape), _EFFORT / inquiry.target.cost)
    shape = _CHAINS, int(max(affordable, _FEWEST_DRAWS)) // _CHAINS
    posterior = None if inquiry.settings.density_only else derivation.posterior
    if not (points := exact_draws(posterior, _CHAINS * shape[1], inquiry.rng)):
        return []
    values = _values(inquiry.target, claim.name, points).reshape(*shape, *claim.shape)
    draws = replace(from_arrays({claim.name: values}, {}, inquiry.settings.seed), independent=True)
    claims = unproven(claim, reader(claim.name), inquiry.digits)
    twin = Twin(title=claim.name, claims=claims, extendable=False)
    sampled = sample_and_retest(twin, lambda _run: draws, inquiry.settings)
    faults = [check for check in sampled.diagnostics if check.verdict != Verdict.AGREE]
    return [replace(check, rhat=None, ess=None) for check in (*sampled.checks, *faults)]
