"""Quantiles from a CDF, and a bracket or a value nearby."""

from collections.abc import Callable
from functools import partial

import numpy as np

from analytic.numerics.logspace import TINY, special
from analytic.spec import Array
from analytic.spec.arrays import Deferred

_elementwise = Deferred("scipy.optimize.elementwise")

type Cdf = Callable[[Array, Array], Array]

# The error that is left in a quantile's Normal score.
_SCORE_ERROR = 1e-11
_MOST_SECANTS = 6
# The difference of two such numbers is still a float.
_LARGEST = float(np.finfo(float).max) / 2


def invert(
    cdf: Cdf, q: Array, entry: Array, low: Array, high: Array, *, discrete: bool = False
) -> Array:
    """Return the least x between `low` and `high` with cdf(x, entry) >= q."""
    q, entry, low, high = np.broadcast_arrays(q, entry, low, high)
    result = np.where(q < 0.5, low, high).astype(float)
    if (wanted := (low < high) & (q > 0) & (q < 1)).any():
        ends = np.clip([low[wanted], high[wanted]], -_LARGEST, _LARGEST)
        result[wanted] = (_bisect if discrete else _find_root)(cdf, q[wanted], entry[wanted], *ends)
    return result


def _residual(cdf: Cdf, x: Array, score: Array, entry: Array) -> Array:
    """Compare Normal scores, in which a CDF is nearly linear."""
    return special.ndtri(np.clip(cdf(x, entry), TINY, 1 - 1e-16)) - score


def corrected(cdf: Cdf, q: Array, entry: Array, near: Array, density: Array) -> Array:
    """Return quantiles by the secant method, from values `near` them and about the density there.

    A result is NaN where the method does not converge in a few steps.
    """
    scores, found = special.ndtri(q), np.full(len(q), np.nan)
    (rows,) = np.nonzero(np.isfinite(scores + near + density) & (density > 0))
    if not len(rows):
        return found
    x, miss = near[rows], _residual(cdf, near[rows], scores[rows], entry[rows])
    step = -miss * np.exp(-(scores[rows] ** 2) / 2) / np.sqrt(2 * np.pi) / density[rows]
    for _ in range(_MOST_SECANTS):
        x, before = x + step, miss
        miss = _residual(cdf, x, scores[rows], entry[rows])
        step = np.where(np.abs(miss) < _SCORE_ERROR, 0, step * miss / (before - miss))
        # The error after a secant step is about the product of the two before it.
        done = (np.abs(miss * before) < _SCORE_ERROR) & (np.abs(miss) <= np.abs(before) / 2)
        found[rows[done]] = (x + step)[done]
        going = ~done & (np.abs(miss) < np.abs(before))
        if not going.any():
            break
        rows, x, miss, step = rows[going], x[going], miss[going], step[going]
    return found


def _find_root(cdf: Cdf, q: Array, entry: Array, low: Array, high: Array) -> Array:
    """Use Chandrupatla's (1997) method."""
    found = _elementwise.find_root(
        partial(_residual, cdf),
        (low, high),
        args=(special.ndtri(q), entry),
        tolerances={"fatol": _SCORE_ERROR},
    )
    # A root within rounding of an end leaves both ends on one side of it.
    nearer = np.where(np.less(*np.abs(found.f_bracket)), *found.bracket)
    return np.where(found.success, found.x, nearer)


def _bisect(cdf: Cdf, q: Array, entry: Array, low: Array, high: Array) -> Array:
    low = low - 1
    while np.any(apart := (low < (middle := np.floor(low / 2 + high / 2))) & (middle < high)):
        reached = cdf(middle, entry) >= q
        low, high = np.where(apart & ~reached, middle, low), np.where(apart & reached, middle, high)
    return high
