"""Compares a claim with a distribution that is known only as a sum or an integral."""

from typing import Protocol

import numpy as np
from scipy import special

from analytic.spec import Array
from validation.core.check import Check, Verdict
from validation.exact.members import fitted_to_cdf
from validation.laws.marginals import Joint, Marginal, entry_names
from validation.statements.rulings import Ruling

# A CDF may differ by this many times its estimated error, and by the floor at least.
ERRORS, _FLOOR, _SINGLE_FLOOR = 10, 1e-8, 1e-5
# A match that is coarser than this leaves the claim to the draws.
_COARSEST = 1e-3
SCORES, FEW_SCORES = np.linspace(-5, 5, 41), np.linspace(-3, 3, 7)
_MOST_VALUES = 20_000


class Known(Protocol):
    """The right distribution of each entry. Its quantiles only say where to look."""

    def cdf(self, x: Array) -> Array: ...

    def cdf_error(self, x: Array) -> Array: ...

    def ppf(self, q: Array) -> Array: ...


def _places(claim: Marginal, known: Known, scores: Array) -> Array | None:
    """Return the claim's quantiles; for whole numbers, every likely value."""
    if not claim.discrete:
        return np.array([claim.at(level) for level in special.ndtr(scores)])
    levels = np.array([1e-12, 1 - 1e-12])
    ends = [side(level) for side in (claim.at, known.ppf) for level in levels]
    low, high = np.min(ends, axis=0), np.max(ends, axis=0)
    if not np.max(high - low) * low.size < _MOST_VALUES:
        return None
    return np.add.outer(np.arange(np.max(high - low) + 1), low)


def by_cdf(claim: Marginal, known: Known, error: float, scores: Array = SCORES) -> Ruling | None:
    """Compare entry by entry, if that can decide. `error` is allowed beside the CDF's own."""
    if isinstance(claim, Joint) or claim.circular or (x := _places(claim, known, scores)) is None:
        return None
    right, claimed = known.cdf(x), claim.scipy.cdf(x)
    floor = _SINGLE_FLOOR if claim.single_precision else _FLOOR
    allowed, gaps = floor + error + ERRORS * known.cdf_error(x), np.abs(right - claimed)

    def member() -> Marginal | None:
        if claim.discrete:
            return fitted_to_cdf(claim, x, right)
        places = known.ppf(special.ndtr(FEW_SCORES).reshape(-1, *[1] * len(claim.shape)))
        return fitted_to_cdf(claim, places, known.cdf(places))

    if np.any(gaps > allowed):
        at = np.unravel_index(np.where(gaps > allowed, gaps, 0).argmax(), gaps.shape)
        entry = np.reshape(entry_names(claim.name, claim.shape), claim.shape)[at[1:]]
        verdict = Verdict.DISAGREE
        detail = f"P({entry} <= {x[at]:.6g}) is {right[at]:.8g}, not {claimed[at]:.8g}"
    elif np.all(gaps <= allowed) and allowed.max() < _COARSEST:
        verdict = Verdict.AGREE
        detail = (
            f"the CDF equals the derived one at {len(x)} points, to {gaps.max():.2g} "
            f"(the derivation's error allows {allowed.max():.2g})"
        )
    else:
        return None
    label = f"marginal distribution of {claim.name}"
    check = Check(name=label, kind="density", verdict=verdict, detail=detail)
    return Ruling({claim.name: claim}, check, member=member)
