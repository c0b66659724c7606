"""Looks beyond the points where a density drops to zero, for further pieces of its support.

One entry at a time moves outward from the start. The best point of each piece becomes a hint.
"""

import numpy as np

from analytic.probing.part import Part
from analytic.probing.support import Bound, log_densities_along, outward_grid, sides_of
from analytic.spec import Array
from analytic.spec.density import Points, joined, repeated, take

# The work that the search may take, and the number of points on one side of one entry.
_EFFORT, _FEWEST_POINTS, _MOST_POINTS = 2e6, 32, 4_000
# The range of the search, in multiples of the distance to the first zero of the density.
_NEAREST, _FARTHEST = 0.25, 4e3
_MOST_ENTRIES, _MOST_PIECES = 64, 8
# A piece that is this far below the start, in the log, is the quantised end of an underflow.
_DEEPEST = 100.0


def _positions(part: Part, side: Bound, zero: float, hints: Points, count: int) -> Array:
    """Return points outward from the start: ever sparser, and evenly as far as the hints go."""
    x, hinted = part.start[side.name][side.entry], hints[side.name][:, side.entry]
    # A square or an absolute value mirrors the support.
    hinted = np.r_[hinted[np.isfinite(hinted)], -x]
    furthest = np.max(side.sign * (hinted - x), initial=0)
    distances = np.r_[
        abs(zero - x) * np.geomspace(_NEAREST, _FARTHEST, count),
        np.linspace(0, furthest, count),
        side.sign * (hinted - x),
    ]
    low, high = (bound[side.entry] for bound in part.variables[side.name].bounds)
    positions = x + side.sign * np.unique(distances[distances >= 0])
    return positions[(positions == x) | ((low < positions) & (positions < high))]


def _peaks_of_runs(logs: Array) -> list[int]:
    """Return the highest position in each run that has a density, after the first."""
    (positive,) = np.nonzero(logs > logs[0] - _DEEPEST)
    runs = np.split(positive, np.flatnonzero(np.diff(positive) > 1) + 1)[1:]
    peaks = [int(run[logs[run].argmax()]) for run in runs]
    return sorted(peaks, key=lambda k: -logs[k])[:_MOST_PIECES]


def other_pieces(part: Part, hints: Points) -> Points:
    """Return a point in each piece that is found by moving one entry of the start."""
    found = [take(hints, slice(0))]
    if not (sides := sides_of(part, _MOST_ENTRIES)):
        return found[0]
    grid = np.array([outward_grid(part, side) for side in sides])
    zero = log_densities_along(part, sides, grid) == -np.inf
    (ended,) = np.nonzero(zero.any(axis=1))
    for k in ended:
        side = sides[k]
        count = int(np.clip(_EFFORT / (2 * part.cost * len(ended)), _FEWEST_POINTS, _MOST_POINTS))
        positions = _positions(part, side, grid[k, zero[k].argmax()], hints, count)
        peaks = _peaks_of_runs(log_densities_along(part, [side], positions[None])[0])
        values = np.tile(part.start[side.name], (len(peaks), 1))
        values[:, side.entry] = positions[peaks]
        found.append(repeated(part.start, len(peaks)) | {side.name: values})
    return joined(*found)
