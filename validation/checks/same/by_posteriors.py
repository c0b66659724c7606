"""Compares two derived posteriors on the names that they share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from analytic.distributions.base import Distribution
from analytic.spec import Array
from validation.checks.methods.by_cdf import ERRORS, FEW_SCORES
from validation.checks.methods.derived import Derived
from validation.checks.same.sides import Side
from validation.core.check import Check, Verdict
from validation.core.curves import FEWER_TERMS
from validation.core.twin import inconclusive
from validation.mcmc.marginals import entry_names

_FLOOR = 1e-7
# So many entries, from all names in turn, have their dependence compared.
_MOST_PAIRED = 12
# It is compared between exact draws: within these counts, and so many numbers in all.
_DRAWS, _MOST_NUMBERS = (20_000, 100_000), 2e7
# Equal posteriors leave one of the 66 pairs further apart with a probability of 3e-6.
_STANDARD_ERRORS = 5.5
# A comparison that could hide more sds than this settles nothing.
_COARSEST = 0.15


class _Known(NamedTuple):
    marginal: Distribution
    error: float
    cdf_error: float


def _known(side: Side, derived: Derived, name: str) -> _Known | None:
    own = side.names[name]
    if not (marginal := derived.marginals.get(own) or derived.function_marginals.get(own)):
        return None
    error = (derived.error_of(own) or 0) + _FLOOR
    return _Known(marginal, error, error + derived.cdf_error(own))


def _judged(name: str, excess: Array, labels: Sequence[str], told: str, error: float) -> Check:
    """`excess` is each difference over what the errors allow."""
    worst = int(np.nan_to_num(np.ravel(excess)).argmax())
    if np.ravel(excess)[worst] > 1:
        return Check(
            name=name, kind="parameter", verdict=Verdict.DISAGREE, detail=told.format(labels[worst])
        )
    if error > _COARSEST:
        return inconclusive(name, "density", f"it is derived only to {error:.1g} sd")
    return Check(
        name=name, kind="parameter", verdict=Verdict.AGREE, detail=f"equal to within {error:.1g} sd"
    )


def _marginals(name: str, first: _Known, second: _Known) -> Iterator[Check]:
    one, other = first.marginal, second.marginal
    labels, error = entry_names(name, one.shape), first.error + second.error
    (means, sds), unit = (
        np.swapaxes([[m.mean(), m.std()] for m in (one, other)], 0, 1),
        np.fmax(one.std(), other.std()),
    )
    # An integer's error is stated in units of at least 1.
    unit = np.maximum(unit, one.discrete) + _FLOOR * np.abs(means[0])
    for what, (a, b) in {"mean": means, "sd": sds}.items():
        gaps = np.ravel(np.abs(a - b) / unit)
        k = int(np.nan_to_num(gaps).argmax())
        told = (
            f"the {what} of {{}} is {np.ravel(a)[k]:.6g} in the first model and "
            f"{np.ravel(b)[k]:.6g} in the second, {gaps[k]:.2g} sd apart"
        )
        yield _judged(f"{what} of {name}", gaps / error, labels, told, error)
    x = one.thinned(FEWER_TERMS).ppf(special.ndtr(FEW_SCORES).reshape(-1, *[1] * len(one.shape)))
    allowed = ERRORS * (one.cdf_error(x) + other.cdf_error(x)) + 4 * (
        first.cdf_error + second.cdf_error
    )
    excess = np.max(np.abs(one.cdf(x) - other.cdf(x)) / allowed, axis=0)
    yield _judged(f"quantiles of {name}", excess, labels, "the distributions of {} differ", error)


def _dependence(
    sides: Sequence[tuple[Side, Derived]], known: Mapping[str, _Known], rng: np.random.Generator
) -> Iterator[Check]:
    """Compare the means of products of bounded scores, which exist whatever the tails."""
    entries = sorted(
        (k, name)
        for name, each in known.items()
        for k in range(min(each.marginal.size, _MOST_PAIRED))
    )
    if len(entries := entries[:_MOST_PAIRED]) < 2:
        return
    ends = [
        known[name].marginal.take(np.array([k])).thinned(FEWER_TERMS).interval(0.7)
        for k, name in entries
    ]
    low, high = np.array(ends)[..., 0].T
    rows, columns = np.triu_indices(len(entries), 1)

    def products(side: Side, derived: Derived) -> Array:
        width = sum(variable.size for variable in derived.target.variables.values())
        count = int(np.clip(_MOST_NUMBERS / width * bool(derived.complete), *_DRAWS))
        drawn = derived.draw(count, rng)
        x = np.transpose([drawn[side.names[name]].reshape(count, -1)[:, k] for k, name in entries])
        scores = np.tanh((2 * x - low - high) / np.where(high > low, high - low, 1))
        return scores[:, rows] * scores[:, columns]

    one, other = (products(*each) for each in sides)
    gaps = np.abs(one.mean(axis=0) - other.mean(axis=0))
    unit = np.maximum(one.std(axis=0), other.std(axis=0)) + _FLOOR
    error = _STANDARD_ERRORS * np.sqrt(1 / len(one) + 1 / len(other))
    derivations = sum(derived.error or 0 for _, derived in sides)
    names = [entry_names(name, known[name].marginal.shape)[k] for k, name in entries]
    labels = [f"{names[i]} and {names[j]}" for i, j in zip(rows, columns, strict=True)]
    told, excess = "{} depend on each other differently", gaps / unit / (error + 2 * derivations)
    yield _judged("dependence", excess, labels, told, error + 2 * derivations)


@np.errstate(all="ignore")
def by_posteriors(
    sides: Sequence[tuple[Side, Derived]], shared: Sequence[str], rng: np.random.Generator
) -> list[Check]:
    checks, known = list[Check](), {}
    for name in shared:
        first, second = found = [_known(side, derived, name) for side, derived in sides]
        if first and second:
            checks += _marginals(name, first, second)
            known[name] = first
        else:
            side, derived = sides[found.index(None)]
            why = "".join(f": {obstacle}" for obstacle in derived.obstacles[:1])
            checks.append(
                inconclusive(name, "density", f"it is not derived in the {side.label} model{why}")
            )
    return [*checks, *_dependence(sides, known, rng)]
