"""Finds about the mode and the sd of many densities on a line at once.

Each pass fits a parabola through three points of every line, which is Newton's method. The mode
stays bracketed, since that method overshoots where a density is flat.
"""

from collections.abc import Callable

import numpy as np
from numba import njit

from analytic.numerics.tolerances import EPSILON
from analytic.spec import Array

#: From some rows, and positions with the axes try, row and entry, to the log densities there.
type LogDensities = Callable[[Array, Array], Array]

#: The positions of a pass, in widths from the middle.
SIDES = np.array([-1.0, 0, 1])[:, None, None]
_MOST_PASSES = 30
# In one pass a width at first changes by at most the first factor, and a middle by so many widths.
_RESCALED, _FURTHEST, _FASTER = 8.0, 30.0, 1.5
# A line is placed once a pass moves it by less than this many widths, or doublings of its width.
_PLACED = 0.5
# The bracket, the longest move in widths, the last curvature's log, and the damping of the width.
_NUMBERS = "middle", "width", "low", "high", "furthest", "change", "power"
_SEARCH = np.dtype([*((name, float) for name in _NUMBERS), ("going", bool)], align=True)

_compiled = njit(cache=True, nogil=True, error_model="numpy")


def placed(log_densities: LogDensities, middle: Array, width: Array) -> tuple[Array, Array]:
    """Improve middles and widths, with the axes row and entry. A middle that is lost is NaN."""
    lines = np.full(middle.shape, np.array((0, 0, -np.inf, np.inf, _FURTHEST, 0, 0.5, 1), _SEARCH))
    lines["middle"], lines["width"], rows = middle, width, np.arange(len(middle))
    for _ in range(_MOST_PASSES):
        logs = log_densities(rows, lines["middle"][rows] + SIDES * lines["width"][rows])
        if not len(rows := rows[_one_pass(lines, rows, np.ascontiguousarray(logs))]):
            break
    return np.where(lines["going"], np.nan, lines["middle"]), lines["width"].copy()


@_compiled  # type: ignore[untyped-decorator]
def _one_pass(lines: Array, rows: Array, logs: Array) -> Array:
    """Return which of the rows need another. A row is lost with any of its entries."""
    going = np.zeros(len(rows), dtype=np.bool_)
    for k, row in enumerate(rows):
        for entry, line in enumerate(lines[row]):
            if not line["going"]:
                continue
            here = logs[1, k, entry]
            behind = np.fmax(logs[0, k, entry] - here, -1e300)
            ahead = np.fmax(logs[2, k, entry] - here, -1e300)
            moved = _move(line, behind, ahead)
            line["going"] = max(moved, _rescale(line, -ahead - behind)) > _PLACED
            going[k] |= line["going"]
            if not (np.isfinite(here) and line["width"] > EPSILON * abs(line["middle"])):
                line["middle"], going[k] = np.nan, False
                break
    return going


@_compiled  # type: ignore[untyped-decorator]
def _move(line: Array, behind: float, ahead: float) -> float:
    """Move the middle, given how much higher its sides are. Return how far, in widths."""
    at, step = line["middle"], line["width"]
    if ahead > 0:
        line["low"] = max(line["low"], at)
    elif behind > 0:
        line["high"] = min(line["high"], at)
    else:
        line["low"], line["high"] = max(line["low"], at - step), min(line["high"], at + step)
    bend = max(-ahead - behind, _RESCALED**-2)
    furthest = float(line["furthest"])
    move = min(max((ahead - behind) / (2 * bend), -furthest), furthest)
    cut_short = abs(move) == furthest
    # Where the curvature shows, a move that was cut short may be longer the next time.
    line["furthest"] = _RESCALED * abs(move) if cut_short and bend > 1 / _RESCALED else _FURTHEST
    end, halfway = at + move * step, (line["low"] + line["high"]) / 2
    # Bisect where the step leaves the bracket, or is cut short as in an exponential tail.
    bisect = not line["low"] < end < line["high"] or (cut_short and np.isfinite(halfway))
    line["middle"] = halfway if bisect else end
    return abs(line["middle"] - at) / step


@_compiled  # type: ignore[untyped-decorator]
def _rescale(line: Array, bend: float) -> float:
    """Change the width towards the sd that the curvature implies. Return by how many doublings."""
    most = 2 * np.log2(_RESCALED)
    # One that keeps changing as fast as it may is far off, and may change faster.
    if (bend > 1) == (line["change"] > 0):
        most = max(most, abs(line["change"]) * _FASTER)
    change = min(np.log2(bend), most) if bend > 2.0**-most else -most
    # At a kink or in a convex tail the width would swing, so each swing halves its changes.
    if change * line["change"] < -1 and line["power"] > 0.1:
        line["power"] /= 2
    line["width"] *= 2 ** (-line["power"] * change)
    line["change"] = change
    return line["power"] * abs(change)
