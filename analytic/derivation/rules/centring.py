"""Finds roughly the mode and the sd of many univariate densities at once, for `groups`.

Each pass fits a parabola through three points of every line, which is Newton's method. The mode
stays bracketed, since that method overshoots where a density is flat.
"""

from collections.abc import Callable

import numpy as np

from analytic.numerics.compiled import compiled
from analytic.numerics.tolerances import EPSILON
from analytic.spec import Array

#: From some rows, and positions with the axes try, row and entry, to the log densities there.
type LogDensities = Callable[[Array, Array], Array]

#: The positions of a pass, in widths from the middle.
SIDES = np.array([-1.0, 0, 1])[:, None, None]
_MOST_PASSES = 30
# In one pass a width changes by at most this factor, and a middle by this many widths.
_MOST_RESCALING, _LONGEST_MOVE = 8.0, 30.0
# Both limits grow by these factors while a line keeps meeting them.
_RESCALING_GROWTH, _MOVE_GROWTH = 1.5, 3.0
# Neither limit holds for a parabola: two passes that find the same curvature, to this share.
_SAME_CURVATURE = 0.01
# A line is done once a pass moves it by less than this many widths, or doublings of its width.
_CONVERGED = 0.5
# A line's state. `low` and `high` bracket the mode, `last` is the last move, and `change` is the
# last log2 of the curvature per squared width. The width changes by `power` times that.
_FIELDS = "middle", "width", "low", "high", "last", "change", "power", "curvature"
_SEARCH = np.dtype([*((name, float) for name in _FIELDS), ("going", bool)], align=True)


def modes_and_sds(log_densities: LogDensities, middle: Array, width: Array) -> tuple[Array, Array]:
    """Improve middles and widths, with the axes row and entry. A failed middle is NaN."""
    lines = np.full(middle.shape, np.array((0, 0, -np.inf, np.inf, 0, 0, 0.5, 0, 1), _SEARCH))
    lines["middle"], lines["width"], rows = middle, width, np.arange(len(middle))
    for _ in range(_MOST_PASSES):
        logs = log_densities(rows, lines["middle"][rows] + SIDES * lines["width"][rows])
        if not len(rows := rows[_one_pass(lines, rows, np.ascontiguousarray(logs))]):
            break
    return np.where(lines["going"], np.nan, lines["middle"]), lines["width"].copy()


@compiled
def _one_pass(lines: Array, rows: Array, logs: Array) -> Array:
    """Return which of the rows need another pass. A row fails if any of its entries does."""
    going = np.zeros(len(rows), dtype=np.bool_)
    for k, row in enumerate(rows):
        for entry, line in enumerate(lines[row]):
            if not line["going"]:
                continue
            here = logs[1, k, entry]
            behind = np.fmax(logs[0, k, entry] - here, -1e300)
            ahead = np.fmax(logs[2, k, entry] - here, -1e300)
            curvature = (-ahead - behind) / line["width"] ** 2
            quadratic = abs(curvature / line["curvature"] - 1) < _SAME_CURVATURE and curvature > 0
            line["curvature"] = curvature
            moved = _move(line, behind, ahead, quadratic)
            line["going"] = max(moved, _rescale(line, -ahead - behind, quadratic)) > _CONVERGED
            going[k] |= line["going"]
            if not (np.isfinite(here) and line["width"] > EPSILON * abs(line["middle"])):
                line["middle"], going[k] = np.nan, False
                break
    return going


@compiled
def _move(line: Array, behind: float, ahead: float, quadratic: bool) -> float:
    """Move the middle, given how much higher its sides are. Return how far, in widths."""
    at, step = line["middle"], line["width"]
    if ahead > 0:
        line["low"] = max(line["low"], at)
    elif behind > 0:
        line["high"] = min(line["high"], at)
    else:
        line["low"], line["high"] = max(line["low"], at - step), min(line["high"], at + step)
    bend = -ahead - behind if quadratic else max(-ahead - behind, _MOST_RESCALING**-2)
    furthest = np.inf if quadratic else _LONGEST_MOVE
    newton = (ahead - behind) / (2 * bend)
    distance = min(max(newton, -furthest), furthest) * step
    halfway = (line["low"] + line["high"]) / 2
    # In an exponential tail Newton's steps do not shrink, so they grow until the mode is bracketed.
    crawling = abs(newton) > furthest or newton * step / line["last"] > 0.5
    if crawling and not quadratic and not np.isfinite(halfway) and distance * line["last"] > 0:
        distance = np.sign(distance) * max(abs(distance), _MOVE_GROWTH * abs(line["last"]))
    inside = line["low"] < at + distance < line["high"]
    bisect = not inside or (abs(newton) > furthest and np.isfinite(halfway))
    line["middle"] = halfway if bisect else at + distance
    line["last"] = line["middle"] - at
    return abs(line["middle"] - at) / step


@compiled
def _rescale(line: Array, bend: float, quadratic: bool) -> float:
    """Change the width towards the curvature's sd. Return how many doublings it was off."""
    most = np.inf if quadratic else 2 * np.log2(_MOST_RESCALING)
    # One that keeps changing as fast as it may is far off, and may change faster.
    if (bend > 1) == (line["change"] > 0):
        most = max(most, abs(line["change"]) * _RESCALING_GROWTH)
    change = min(np.log2(bend), most) if bend > 2.0**-most else -most
    # At a kink or in a convex tail the width would swing, so each swing halves its changes.
    if change * line["change"] < -1 and line["power"] > 0.1:
        line["power"] /= 2
    line["width"] *= 2 ** (-line["power"] * change)
    swung, line["change"] = change * line["change"] < 0, change
    # A damped width is still off by the whole change, unless it is as near as its swings get.
    return abs(change) * (line["power"] if swung and line["power"] < 0.1 else 0.5)
