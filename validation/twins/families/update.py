"""Builds the twin that `conjugate` judges, from a prior, the data and a claim in any form.

A claim by parameters is checked as a member of the family, and one by SciPy distributions as
`verify` checks it. The posterior, intervals and predictive that are printed are checked as well.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from analytic.families import Family, FamilyMixture
from analytic.families.improper import member_of
from analytic.numerics.tolerances import EPSILON
from analytic.spec import Frozen, InputError
from validation.checks.methods.by_derivation import by_closed_form
from validation.checks.methods.rounding import Rounding, digits_right, proviso, shortfall
from validation.checks.posterior import Statements, model_twin
from validation.core.check import Check, Verdict
from validation.core.settings import Settings
from validation.core.twin import Twin, inconclusive
from validation.mcmc.marginals import Joint, Marginal
from validation.twins.answers import exact_verdict, outcome, refuted
from validation.twins.families.marginals import marginals_of
from validation.twins.families.mixture import MixtureClaim, mixture_twin
from validation.twins.families.pairs import FamilyPrior
from validation.twins.families.predictive import hidden_size
from validation.twins.families.printed import with_printed_numbers
from validation.twins.families.stand_ins import Given
from validation.twins.families.subject import FamilySubject
from validation.twins.families.twin import FamilyUpdate

# What cancellation leaves of a parameter that is 0, such as a mean.
_ROUNDED_ZERO = 1e-12
_UNSETTLED = "the density did not settle it; claim the family's parameters instead"


def update_twin(
    prior: FamilyPrior | FamilyMixture,
    data: Given,
    claim: Family | MixtureClaim | Mapping[str, Frozen] | None,
    facts: Mapping[str, Any],
    settings: Settings,
    digits: int | None = None,
) -> Twin:
    """Check the claim, and the ``posterior``, ``intervals`` and ``predictive`` in `facts`.

    If the claim is the posterior rounded to `digits`, the posterior is checked in its place.
    """
    posterior = _as_printed(prior, facts["posterior"])
    pairs = zip(_members(prior), _members(posterior), strict=True)
    updates = [FamilyUpdate(before, data, after, settings) for before, after in pairs]
    stated = None if isinstance(claim, Mapping) else claim
    right_digits = _digits_right(stated, facts["posterior"]) if stated else 0
    is_rounding = bool(digits and right_digits >= digits)
    checked: Any = None if is_rounding else stated
    if isinstance(prior, FamilyMixture):
        twin = mixture_twin(prior, updates, facts["posterior"]["weight"], checked)
    else:
        twin = updates[0].twin(checked)

    if isinstance(claim, Mapping):
        twin = _with_claimed_marginals(twin, updates[0], claim, digits)
    elif digits and is_rounding:
        pairs = zip(_members(claim), _members(posterior), strict=True)
        twin = _with_rounding(twin, pairs, right_digits, digits)
    elif sentence := shortfall(right_digits, digits):
        twin = _with_shortfall(twin, sentence)
    passed = all(update.density.holds for update in updates)
    weights = [check for check in twin.exact_checks if check.name == "weights"]
    proven = passed and not refuted(weights)
    shown = claim or (None if proven else posterior)
    subject = FamilySubject(
        prior, data, posterior, proven, shown, exact_verdict(twin), bool(twin.proviso)
    )
    # The draws test a claim by parameters. With any other claim, they test the closed form.
    twin = replace(twin, subject=subject, claimed=twin.claimed or not proven or stated is not None)
    if reason := updates[0].no_evidence:
        twin = replace(
            twin,
            scope=f"the joint posterior{' and the predictive' if 'predictive' in facts else ''}",
            notes=[f"there is no evidence, because {reason}"],
            facts={"log_evidence_reason": reason, "log_evidence_pymc_reason": reason},
        )
    elif "predictive" not in facts:
        twin = replace(twin, scope="the joint posterior and the evidence")
    return with_printed_numbers(twin, _members(posterior) if passed else [], facts, data)


def _members(belief: Any) -> Sequence[Any]:
    return belief.components if isinstance(belief, FamilyMixture) else [belief]


def _as_printed(prior: FamilyPrior | FamilyMixture, printed: Mapping[str, Any]) -> Any:
    """Rebuild the posterior from its printed parameters, so that those are what is checked."""
    if not isinstance(prior, FamilyMixture):
        return replace(member_of(prior), **printed)
    members = [
        replace(member, **{key: printed[key][k] for key in member.parameters()})
        for k, member in enumerate(prior.components)
    ]
    return MixtureClaim.having(members, printed["weight"])


def _digits_right(claim: Family | FamilyMixture, exact: Mapping[str, Any]) -> int:
    """Return to how many significant digits all the claimed parameters are right."""
    claimed = claim.parameters()
    if any(np.shape(claimed[key]) != np.shape(exact[key]) for key in exact):
        return 0
    return min(
        digits_right(v, exact[key], _ROUNDED_ZERO * np.equal(v, 0)) for key, v in claimed.items()
    )


def _with_rounding(
    twin: Twin, pairs: Iterable[tuple[Family, Family]], right: int, digits: int
) -> Twin:
    """Accept the claim, and say what its rounding costs. Each pair is claimed, then exact."""
    detail = f"its parameters are the posterior's to {right} digits"
    check = outcome("claim", "density", True, detail)
    roundings = [
        Rounding(*pair)
        for own, other in pairs
        for pair in zip(marginals_of(own).values(), marginals_of(other).values(), strict=True)
    ]
    checks = [*twin.exact_checks, check]
    return replace(twin, exact_checks=checks, proviso=proviso(digits, roundings))


def _with_shortfall(twin: Twin, sentence: str) -> Twin:
    """Add to each refutation a `sentence` that says to how many digits the claim is right."""
    checks = [
        replace(check, detail=f"{check.detail}; {sentence}")
        if check.verdict == Verdict.DISAGREE
        else check
        for check in twin.exact_checks
    ]
    parts = {name: _with_shortfall(part, sentence) for name, part in twin.parts.items()}
    return replace(twin, exact_checks=checks, parts=parts)


def _with_claimed_marginals(
    twin: Twin, update: FamilyUpdate, claims: Mapping[str, Frozen], digits: int | None
) -> Twin:
    """Check SciPy distributions as `verify` does, or else against the family's own marginals."""
    stated = Statements(claims, digits=digits)
    verified = model_twin(update.target, stated, replace(update.settings, density_only=True))
    checks = verified.exact_checks
    if not (verified.joint_checked or refuted(checks)):
        sound = twin.joint_checked and not refuted(twin.exact_checks)
        checks = [
            (_by_own_marginal(update, name, claim) if sound else None)
            or inconclusive(f"density of {name}", "density", _UNSETTLED)
            for name, claim in claims.items()
        ]
    return replace(twin, exact_checks=[*checks, *twin.exact_checks], proviso=verified.proviso)


def _by_own_marginal(update: FamilyUpdate, name: str, claimed: Frozen) -> Check | None:
    """Compare a claimed marginal with the family's own, which has passed the density check."""
    right, variable = marginals_of(update.posterior)[name], update.target.variables[name]
    claim = Marginal.of(name, claimed, right.shape)
    if not isinstance(claim, Joint):
        if len(right.shape) > 1:
            raise InputError(f"the claim about {name!r} must be a distribution of matrices")
        right = Marginal(name, right.entries, right.shape)
    noise = EPSILON * hidden_size(update.posterior, update.seen)
    ruling = by_closed_form(claim, right, variable, noise, update.settings.rng(3))
    return ruling.check if ruling else None
