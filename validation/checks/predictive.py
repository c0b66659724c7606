"""Checks a claimed posterior predictive, which is the marginal posterior of a replicate.

The data fall into units that are independent given the parameters: entries, or multivariate rows.
One unit of each kind is derived exactly, by `by_replicate`. Where that fails, replicates are
simulated at the sampler's draws and tested.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from analytic.probing.points import representable
from analytic.spec import Array, InputError, require_known
from analytic.spec.density import Points, count_of, joined, repeated, take
from validation.checks.assertions import Assertion
from validation.checks.by_replicate import Replicate, WithReplicate
from validation.checks.claims import require_same_kind, unproven
from validation.checks.inquiry import Inquiry
from validation.core.check import Check
from validation.core.draws import Draws
from validation.core.twin import inconclusive
from validation.mcmc.marginals import Joint, Marginal
from validation.mcmc.parameters import parameters_of
from validation.targets.target import Observed

# The most units of different kinds that are derived, and the most entries that are simulated.
_MOST_DERIVED, _MOST_SIMULATED = 200, 1000
# Points times units, at which likelihoods are compared to find the units that are alike.
_COMPARED, _FEWEST_POINTS, _MOST_POINTS = 4e6, 16, 1000
_SCATTERED = 64
# Replicates take their random numbers from the streams after this one, which no test uses.
_REPLICATE_STREAMS = 1_000_000

type Unit = tuple[int, ...]


def examine(stated: object, inquiry: Inquiry) -> None:
    if not isinstance(stated, Mapping):
        raise InputError("predictive must be a dict from observed variables to SciPy distributions")
    observed = inquiry.derivation().target.observed
    if not observed:
        language = inquiry.target.language
        raise InputError(f"this {language} model has no observed variable to predict")
    stated = {_unmasked(name, dist, observed): dist for name, dist in stated.items()}
    require_known("observed variable", stated, observed)
    claims = {name: _wrapped(name, dist, observed[name]) for name, dist in stated.items()}
    subject = f"the predictive of {', '.join(claims)}"
    inquiry.covers(subject, ", entry by entry", "the claimed predictive equals the derived one")
    inquiry.predictives += claims.values()
    inquiry.presumes_proper = True
    for name, claim in claims.items():
        shown, left = _exactly(claim, observed[name], inquiry)
        inquiry.assertions.append(shown)
        if left:
            _by_simulation(claim, observed[name], left, inquiry)


def _undecided(name: str, detail: str) -> Check:
    remedy = "claiming the posterior instead"
    return inconclusive(f"predictive of {name}", "predictive", detail, remedy)


def _unmasked(name: str, dist: object, observed: Mapping[str, Observed]) -> str:
    """PyMC keeps the entries of masked data that were seen as a flat variable of their own."""
    seen = f"{name}_observed"
    if name in observed or seen not in observed:
        return name
    if hasattr(dist, "support") and np.ndim(dist.support()[0]):
        raise InputError(
            f"{name!r} has masked entries; claim a predictive that differs by entry for "
            f"{seen!r}, which has the {observed[seen].data.size} others"
        )
    return seen


def _wrapped(name: str, dist: object, observed: Observed) -> Marginal:
    """Validate a claim. A multivariate one is about each row, and any other broadcasts."""
    shape = observed.data.shape
    if not observed.data.size:
        raise InputError(f"{name!r} has no entries, so there is nothing to replicate")
    if hasattr(dist, "logpmf") and not hasattr(dist, "support"):
        raise InputError(
            f"a joint distribution of counts cannot be checked as the predictive of {name!r}; "
            "claim each "
            "entry's, such as betabinom(n, alpha, alpha.sum() - alpha) for a Dirichlet-multinomial"
        )
    is_row = hasattr(dist, "rvs") and not hasattr(dist, "ppf")
    claim = Marginal.of(name, dist, observed.unit_shape or shape[-1:] if is_row else shape)
    require_same_kind(claim, discrete=observed.variable.discrete)
    if not parameters_of(claim) and np.ndim(claim.scipy.support()[0]):
        raise InputError(
            f"a predictive of {name!r} that differs by entry must be one of SciPy's classic "
            "distributions, such as scipy.stats.norm"
        )
    return claim


def _unit_shape(claim: Marginal, observed: Observed) -> Unit:
    return claim.shape if isinstance(claim, Joint) else observed.unit_shape or ()


def _of_unit(claim: Marginal, observed: Observed, unit: Unit) -> Marginal:
    """Return the claim about one unit's replicate."""
    name = f"new {claim.name}{list(unit) or ''}"
    if isinstance(claim, Joint):
        return replace(claim, name=name)
    dist = claim.scipy
    if np.ndim(dist.support()[0]):
        # The values keep their own type, which says how precise they are.
        def at(values: Array) -> Array:
            return np.broadcast_to(values, claim.shape)[unit]

        dist = dist.dist(*map(at, dist.args), **{key: at(v) for key, v in dist.kwds.items()})
    return Marginal(name, dist, _unit_shape(claim, observed))


def _exactly(claim: Marginal, observed: Observed, inquiry: Inquiry) -> tuple[Assertion, list[Unit]]:
    """Settle what the derivation can.

    Return the unit to show, which is the first or a wrong one, and the units left to the draws.
    """
    derivation, rng = inquiry.derivation(), inquiry.rng
    target, posterior = derivation.target, derivation.complete
    scattered = representable(target.scatter(_SCATTERED, rng), target.variables)
    count = np.clip(_COMPARED / max(observed.data.size, target.cost), _FEWEST_POINTS, _MOST_POINTS)
    points = joined(posterior.draw(int(count), rng), scattered) if posterior else scattered
    units = _distinct_units(claim, observed, points, rng)
    first = _of_unit(claim, observed, units[0])
    shown = Assertion(name=first.name, shape=first.shape, about="predictive", claim=first)
    if derivation.impropriety:
        inquiry.checks.append(_undecided(claim.name, "there is none without a proper posterior"))
        return shown, []
    if not posterior or observed.unit_shape != _unit_shape(claim, observed):
        return shown, units
    for done, unit in enumerate(units[:_MOST_DERIVED]):
        inquiry.settings.progress(f"Deriving the predictive of {claim.name}", done / len(units))
        own = _of_unit(claim, observed, unit)
        model = WithReplicate(derivation, observed, unit, own.name, scattered)
        replicate = Replicate(model, inquiry)
        findings = inquiry.judged(replicate.judge, {own.name: own}, replicate.derivation)
        if not findings:
            # The other units are of the same family, and would cost as much for nothing.
            return shown, units[done:]
        (finding,) = findings
        label = f"predictive of {own.name.removeprefix('new ')}"
        inquiry.checks.append(replace(finding.check, name=label, kind="predictive"))
        if not done or finding.refutes:
            shown = replace(shown, name=own.name, claim=own, source=replicate.derivation)
            shown = shown.after(finding)
        if finding.refutes:
            return shown, []
    return shown, units[_MOST_DERIVED:]


def _distinct_units(
    claim: Marginal, observed: Observed, points: Points, rng: np.random.Generator
) -> list[Unit]:
    """Return the first of each set of units that have the same likelihood and the same claim."""
    shape = observed.data.shape
    units = shape[: len(shape) - len(_unit_shape(claim, observed))]
    count = int(np.prod(units))
    kinds = np.arange(count)
    if observed.unit_shape == _unit_shape(claim, observed):
        kinds = np.zeros(count, dtype=int)
        for marks in _marks(claim, observed, units, points, rng):
            if np.any(marks != marks[0]):
                kinds = np.unique(kinds * count + _numbered(marks), return_inverse=True)[1]
    firsts = np.sort(np.unique(kinds, return_index=True)[1])
    return [tuple(map(int, np.unravel_index(first, units))) for first in firsts]


def _numbered(marks: Array) -> Array:
    return np.unique(marks, return_inverse=True)[1]


def _marks(
    claim: Marginal, observed: Observed, units: Unit, points: Points, rng: np.random.Generator
) -> Iterator[Array]:
    """Yield arrays with a number for each unit: claimed parameters, then log likelihoods.

    Two units are of one kind if they are equal in every array.
    """
    count = int(np.prod(units))
    for values in () if isinstance(claim, Joint) else parameters_of(claim).values():
        yield from values.reshape(count, -1).T
    data = observed.data.reshape(count, *observed.data.shape[len(units) :])
    tried = data[rng.integers(count, size=count_of(points))]
    possible = np.zeros(count, dtype=bool)
    for row in range(0, len(tried), _FEWEST_POINTS):
        rows = slice(row, row + _FEWEST_POINTS)
        for terms in observed.log_likelihoods(take(points, rows), tried[rows])[0]:
            flat = np.broadcast_to(terms, units).ravel()
            possible |= np.isfinite(flat)
            yield np.where(np.isnan(flat), np.inf, flat)
    # Units that rule out every value tried have shown nothing in common.
    yield np.where(possible, -1, np.arange(count))


def _by_simulation(
    claim: Marginal, observed: Observed, units: Sequence[Unit], inquiry: Inquiry
) -> None:
    """Claim the distribution of replicates that are simulated at each of the sampler's draws."""
    target, name = inquiry.derivation().target, claim.name
    positions = np.arange(observed.data.size).reshape(observed.data.shape)
    entries = np.array([positions[unit] for unit in units])
    if entries.size > _MOST_SIMULATED:
        detail = f"over {_MOST_SIMULATED:,} of its entries differ and are not derived"
        inquiry.checks.append(_undecided(name, detail))
        return
    if observed.simulate(repeated(target.start, 1), entries, inquiry.rng) is None:
        detail = "it could not be derived, and the model cannot simulate it"
        inquiry.checks.append(_undecided(name, detail))
        return

    def replicates(index: int, draws: Draws) -> Array:
        key = ("replicates", name)
        if key not in draws.memo:
            rng = draws.rng(_REPLICATE_STREAMS + len(draws.memo))
            values = observed.simulate(draws.pooled(target.variables), entries, rng)
            shape = (*draws.shape, *entries.shape)
            draws.memo[key] = np.full(shape, np.nan) if values is None else values.reshape(shape)
        return draws.memo[key][:, :, index]

    inquiry.by_draws.append(f"new {name}")
    inquiry.claims[f"new {name}"] = [
        each
        for index, unit in enumerate(units)
        for each in unproven(
            _of_unit(claim, observed, unit),
            partial(replicates, index),
            inquiry.digits,
            "predictive",
        )
    ]
