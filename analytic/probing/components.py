"""Looks beyond the places where a density drops to zero, for further pieces of its support."""

import numpy as np

from analytic.probing.part import Part
from analytic.probing.support import Bound, heights_along, ladder, sides_of
from analytic.spec import Array
from analytic.spec.density import Points, joined, repeated, take

# The work that the search may take, and the fewest and most places on a side.
_EFFORT, _FEWEST, _MOST = 2e6, 32, 4_000
# It reaches from so small to so large a multiple of the distance to the first drop.
_NEAREST, _FARTHEST = 0.25, 4e3
_MOST_PIECES = 8
# A piece that is this far below the start, in the log, is the ragged end of an underflow.
_DEEPEST = 100.0


def _places(part: Part, side: Bound, dead: float, hints: Points, count: int) -> Array:
    """Return places outward from the start: ever sparser, and evenly as far as the hints go."""
    x, hinted = part.start[side.name][side.entry], hints[side.name][:, side.entry]
    # A square or an absolute value mirrors the support.
    hinted = np.r_[hinted[np.isfinite(hinted)], -x]
    furthest = np.max(side.sign * (hinted - x), initial=0)
    distances = np.r_[
        abs(dead - x) * np.geomspace(_NEAREST, _FARTHEST, count),
        np.linspace(0, furthest, count),
        side.sign * (hinted - x),
    ]
    low, high = (bound[side.entry] for bound in part.variables[side.name].bounds)
    places = x + side.sign * np.unique(distances[distances >= 0])
    return places[(places == x) | ((low < places) & (places < high))]


def _peaks_of_runs(logs: Array) -> list[int]:
    """Return the highest place in each run that has a density, after the first."""
    (alive,) = np.nonzero(logs > logs[0] - _DEEPEST)
    runs = np.split(alive, np.flatnonzero(np.diff(alive) > 1) + 1)[1:]
    peaks = [int(run[logs[run].argmax()]) for run in runs]
    return sorted(peaks, key=lambda k: -logs[k])[:_MOST_PIECES]


def other_pieces(part: Part, hints: Points) -> Points:
    """Return a point in each piece that is found by moving one entry of the start."""
    found = [take(hints, slice(0))]
    if not (sides := sides_of(part)):
        return found[0]
    rungs = np.array([ladder(part, side) for side in sides])
    dead = heights_along(part, sides, rungs) == -np.inf
    (ended,) = np.nonzero(dead.any(axis=1))
    for k in ended:
        side, count = sides[k], int(np.clip(_EFFORT / (2 * part.cost * len(ended)), _FEWEST, _MOST))
        places = _places(part, side, rungs[k, dead[k].argmax()], hints, count)
        peaks = _peaks_of_runs(heights_along(part, [side], places[None])[0])
        values = np.tile(part.start[side.name], (len(peaks), 1))
        values[:, side.entry] = places[peaks]
        found.append(repeated(part.start, len(peaks)) | {side.name: values})
    return joined(*found)
