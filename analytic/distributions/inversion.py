"""Quantiles from a CDF and a bracket."""

from collections.abc import Callable

import numpy as np

from analytic.numerics.logspace import TINY, special
from analytic.spec import Array
from analytic.spec.arrays import Deferred

_elementwise = Deferred("scipy.optimize.elementwise")

type Cdf = Callable[[Array, Array], Array]

# The error that is left in a quantile's Normal score.
_SCORE_ERROR = 1e-11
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


def _find_root(cdf: Cdf, q: Array, entry: Array, low: Array, high: Array) -> Array:
    """Use Chandrupatla's (1997) method on Normal scores, where a CDF is nearly linear."""

    def residual(x: Array, score: Array, entry: Array) -> Array:
        return special.ndtri(np.clip(cdf(x, entry), TINY, 1 - 1e-16)) - score

    found = _elementwise.find_root(
        residual, (low, high), args=(special.ndtri(q), entry), tolerances={"fatol": _SCORE_ERROR}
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
