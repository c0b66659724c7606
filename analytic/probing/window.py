"""The window of a count: the range of its values outside which a sum has negligible mass.

`first_window` is centred on a mode. After each sum, the caller asks `widened` for a larger one,
until it stops growing.
"""

from collections.abc import Mapping

import numpy as np

from analytic.probing.ascent import line_search
from analytic.probing.effort import improper
from analytic.probing.part import Metered, noise_of
from analytic.probing.states import DiscreteEntries
from analytic.probing.tails import decays
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Point, repeated

# The half-width of the first window, for an entry that has too many states to sum over all.
_FIRST_REACH = 12
# What is left out of a sum, even weighed by its squared distance, is below the rounding.
_LEFT_OUT = 1e-14
# Inside an integral, it need only be this share of the integral's error.
_SHARE_OF_ERROR = 1e-3
# Distances at which a tail is looked at, up to where a 32-bit integer ends.
_GRID = np.unique(np.round(np.geomspace(1, 2**30, 300)))
# The rounding that a log of a factorial leaves at those distances.
_NOISE_FAR_OUT = 1e-5


def count_states(variables: Mapping[str, FreeVariable]) -> float:
    """Return the fewest terms that a sum over the integers among `variables` can have."""
    entries = DiscreteEntries(variables)
    return float(np.prod(np.where(entries.wide, 2 * _FIRST_REACH, entries.high - entries.low + 1)))


class Window(DiscreteEntries):
    """Finds the range of values of each discrete entry in which a density has its mass."""

    def __init__(self, density: Metered, variables: Mapping[str, FreeVariable]) -> None:
        super().__init__(variables)
        self.density = density

    def vector(self, point: Point) -> Array:
        return self.vectors(repeated(point, 1))[0]

    def log_density(self, point: Point, vectors: Array) -> Array:
        """Return the log density with the other variables as in `point`; NaN if it is too noisy."""
        inside = np.clip(
            np.round(vectors), np.maximum(self.low, -(2**31)), np.minimum(self.high, 2**31)
        )
        at = repeated(point, len(vectors)) | self.points(inside)
        logs, sizes = self.density.log_density_and_size(at)
        logs = np.where(noise_of(sizes, self.density) < 1e-3 * (1 + np.abs(logs)), logs, np.nan)
        return np.where(np.all(inside == np.round(vectors), axis=1), logs, -np.inf)

    def first_window(self) -> tuple[Array, Array]:
        """Return each entry's lowest and highest value, around a mode found by line searches."""
        start = self.density.start
        position, wide = self.vector(start), self.wide
        for direction in np.tile(np.eye(len(position))[wide], (2, 1)):
            position = np.round(
                line_search(lambda at: self.log_density(start, at), position, direction)[0]
            )
        low, high = (np.clip(position + s * _FIRST_REACH, self.low, self.high) for s in (-1, 1))
        return np.where(wide, low, self.low), np.where(wide, high, self.high)

    def _reach_needed(self, point: Point, entry: int, sign: int, edge: float) -> float:
        """Return how far past `edge` there is still mass, on a line through the likeliest point."""
        middle = self.vector(point)
        vectors = np.tile(middle, (1 + len(_GRID), 1))
        vectors[1:, entry] = edge + sign * _GRID
        logs = self.log_density(point, vectors)
        distance = np.abs(vectors[1:, entry] - middle[entry])
        # The mass per unit of log distance, relative to the likeliest point.
        log_masses = logs[1:] - logs[0] + np.log(distance)
        seen = log_masses[np.isfinite(log_masses)]
        if len(seen) == len(log_masses) and not decays(seen[-10], seen[-1], _NOISE_FAR_OUT):
            raise improper(self.names, "its terms do not decay fast enough")
        # A rise, however low, may lead to a narrow mode between the grid points.
        rising = np.diff(logs[1:], prepend=np.inf) > 1 + 1e-6 * np.abs(logs[1:])
        matters = log_masses + 2 * np.log(distance) > np.log(_LEFT_OUT)
        return float(_GRID[matters | rising].max(initial=0))

    def widened(
        self, ends: Array, masses: Array, likeliest: Point, axes: int = 1, error: float = 0.0
    ) -> Array:
        """Return the lower and upper `ends`, moved out wherever mass that matters lies beyond.

        `masses` are the posterior's at the ends, and `error` is what its integral has anyway. Steps
        are shorter if one table has several `axes` that grow.
        """
        wider, widths = ends.copy(), ends[1] - ends[0] + 1
        allowed = max(_LEFT_OUT, _SHARE_OF_ERROR * error)
        for side, entry in np.argwhere(ends != np.array([self.low, self.high])).tolist():
            sign, width = 2 * side - 1, widths[entry]
            reach = self._reach_needed(likeliest, entry, sign, ends[side, entry])
            if reach or masses[side, entry] * width**3 > allowed:
                wider[side, entry] += sign * max(1.25 * reach, width / axes**2, _FIRST_REACH) // 1
        return np.clip(wider, self.low, self.high)
