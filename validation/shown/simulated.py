"""A distribution that is known only by many independent draws."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator

from analytic.spec import Array

# A bin is split if its Kolmogorov-Smirnov statistic against a flat density is above this.
_SIGNIFICANT = 2.0
_MOST_QUANTILES = 5_000
# A spline takes the cubes of its steps, which overflow beyond this size and below its reciprocal.
_EXTREME = 1e60


@dataclass(frozen=True, eq=False)
class SimulatedDensity:
    """The derivative of a monotone spline through the empirical CDF, for each column of draws.

    Its knots are where the draws show a change of density. No bandwidth has to suit both a narrow
    peak and a heavy tail, and a flat stretch is not roughened by noise.
    """

    draws: Array
    discrete: bool

    def __call__(self, x: Array, index: int) -> Array:
        positions, below = self._counted(self.draws[:, index])
        if len(positions) < 2:
            return np.full(len(x), np.nan)
        knots = [0, *_knots(positions, below, 0, len(positions) - 1), len(positions) - 1]
        cdf = PchipInterpolator(positions[knots], below[knots] / len(self.draws))
        low, high = positions[[0, -1]]
        if self.discrete:
            return cdf((x + 0.5).clip(low, high)) - cdf((x - 0.5).clip(low, high))
        return np.where((low <= x) & (x <= high), cdf(x.clip(low, high), nu=1), 0.0)

    def _counted(self, draws: Array) -> tuple[Array, Array]:
        """Return closely spaced quantiles, and the number of draws up to each."""
        ordered = np.sort(draws[np.isfinite(draws)]).astype(float)
        positions = np.r_[ordered[:: 1 + len(ordered) // _MOST_QUANTILES], ordered[-1:]]
        positions = np.unique(
            np.r_[positions - 0.5, positions + 0.5] if self.discrete else positions
        )
        positions = positions[(abs(positions) > 1 / _EXTREME) & (abs(positions) < _EXTREME)]
        return positions, np.searchsorted(ordered, positions, side="right")


def _knots(positions: Array, below: Array, first: int, last: int) -> list[int]:
    """Split a bin where its CDF is farthest from a straight line, until none is far from one."""
    x, counts = (each[first : last + 1] - each[first] for each in (positions, below))
    gaps = abs(counts - counts[-1] * (x / x[-1]))
    if gaps.max() <= _SIGNIFICANT * np.sqrt(counts[-1]):
        return []
    knot = first + int(gaps.argmax())
    return [*_knots(positions, below, first, knot), knot, *_knots(positions, below, knot, last)]
