"""Finds bounds that a model does not declare: where its density drops to zero for good."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.numerics.tolerances import UNDERFLOW
from analytic.probing.boundary import find_boundaries
from analytic.probing.part import Part
from analytic.probing.tails import LAST_STRETCH, ends_out_of_range, is_ragged
from analytic.spec import Array
from analytic.spec.density import (
    FreeVariable,
    Points,
    count_of,
    joined,
    repeated,
    take,
)

#: Walls are looked for only among this many entries, smaller variables first.
MOST_ENTRIES = 64
# Distances from the start, on the real line and on a log scale. Further out, models overflow.
_REAL_RUNGS, _LOG_RUNGS = 4.0 ** np.arange(-12, 21), np.geomspace(1e-6, 25, 33)
# How far outside a wall the density must be zero, relative to its place.
_BEYOND = (1e-12, 1e-3, 0.1, 1, 10)


@dataclass(frozen=True)
class Bound:
    """The density is zero, or undefined, where `sign` x (the entry - `at`) is positive."""

    name: str
    entry: int
    sign: int
    at: float

    @property
    def chosen(self) -> bool:
        """Whether it is at a number that someone could have typed."""
        return math.isclose(float(f"{self.at:.10g}"), self.at, rel_tol=1e-15)

    def excludes(self, points: Points) -> bool:
        return bool(np.any(self.sign * (points[self.name][:, self.entry] - self.at) > 0))

    def beside(self, points: Points, distance: float) -> dict[str, Array]:
        """Return the points with the entry just outside, or for a negative `distance` inside."""
        values = np.array(points[self.name])
        values[:, self.entry] = self.at + self.sign * distance * (abs(self.at) or 1e-6)
        return {**points, self.name: values}


def heights_along(part: Part, walls: Sequence[Bound], values: Array) -> Array:
    """`values` has a row of places for each wall's entry."""
    tries = []
    for wall, row in zip(walls, values, strict=True):
        moved = np.tile(part.start[wall.name], (len(row), 1))
        moved[:, wall.entry] = row
        tries.append(repeated(part.start, len(row)) | {wall.name: moved})
    logs = part.log_density(joined(*tries)).reshape(values.shape)
    return np.where(np.isnan(logs), -np.inf, logs)


def ladder(part: Part, wall: Bound) -> Array:
    low, high = (bound[wall.entry] for bound in part.variables[wall.name].bounds)
    chart, x = Coordinates({"x": FreeVariable((), "box", low, high)}), part.start[wall.name]
    rungs = _REAL_RUNGS if np.isinf(low) and np.isinf(high) else _LOG_RUNGS
    free = chart.to_free({"x": x[[wall.entry]]}) + wall.sign * np.r_[0, rungs][:, None]
    inside = np.nextafter(low, high), np.nextafter(high, low)
    return np.clip(chart.to_points(free)["x"], *inside)


def _last_inside(
    part: Part, sides: Sequence[Bound], rungs: Array, positive: Array
) -> tuple[Array, Array]:
    """Return each entry's outermost value with a density, and the next one."""

    def is_zero(points: Points) -> Array:
        return (
            heights_along(part, sides, points["x"].reshape(-1, len(sides)).T).T.ravel() == -np.inf
        )

    last = np.minimum(rungs.shape[1] - 1 - positive[:, ::-1].argmax(axis=1), rungs.shape[1] - 2)
    inner, outer = ({"x": rungs[np.arange(len(sides)), k]} for k in (last, last + 1))
    # From the outside, so that a gap in the support is not taken for its end.
    outside, inside = find_boundaries(is_zero, outer, inner, {"x": FreeVariable()})
    return inside["x"], outside["x"]


def _simplest(inside: float, outside: float) -> float:
    return 0.0 if inside * outside <= 0 else min(inside, outside, key=lambda x: len(repr(x)))


def stand(part: Part, walls: Sequence[Bound], points: Points) -> Array:
    """Say whether each wall is in the same place at all these points."""
    possible = part.log_density(points) > -np.inf
    tries = [wall.beside(points, distance) for wall in walls for distance in (-1e-9, *_BEYOND)]
    alive = part.log_density(joined(*tries)).reshape(len(walls), -1, count_of(points)) > -np.inf
    return alive[:, 0, possible].all(axis=1) & ~alive[:, 1:].any(axis=(1, 2))


def sides_of(part: Part) -> list[Bound]:
    """Return both sides of each entry that is searched, as walls without a place."""
    boxes = sorted((v.size, n) for n, v in part.variables.items() if v.support == "box")
    small = np.cumsum([size for size, _ in boxes]) <= MOST_ENTRIES
    entries = [
        (n, k) for (size, n), fits in zip(boxes, small, strict=True) if fits for k in range(size)
    ]
    return [Bound(name, entry, sign, np.nan) for name, entry in entries for sign in (-1, 1)]


def _through(rungs: Array, side: Bound, known: Points) -> Array:
    """Add the outermost of the known points to a ladder, so that no wall is put short of it."""
    outward = side.sign * known[side.name][:, side.entry]
    furthest = np.max(outward, initial=side.sign * rungs[0])
    return side.sign * np.sort(np.r_[side.sign * rungs, furthest])


def find_walls(part: Part, around: Points, hints: Points) -> list[Bound]:
    """Return the walls that stay where they are, whatever the other variables' values.

    None has a hint beyond it at which there is a density.
    """
    if not (sides := sides_of(part)):
        return []
    known = take(hints, part.log_density(hints) > -np.inf)
    places = np.array([_through(ladder(part, side), side, known) for side in sides])
    (ended,) = np.nonzero(heights_along(part, sides, places[:, -1:])[:, 0] == -np.inf)
    if not len(ended):
        return []
    sides, places = [sides[k] for k in ended], places[ended]
    heights = heights_along(part, sides, places)
    top = heights.max(axis=1)
    inside, outside = _last_inside(part, sides, places, heights > -np.inf)
    ends = zip(sides, inside.tolist(), outside.tolist(), strict=True)
    walls = [replace(side, at=_simplest(*pair)) for side, *pair in ends]
    # Far below the top, an edge is a term's underflow, unless it is at a number that someone chose.
    shallow = heights_along(part, sides, inside[:, None])[:, 0] > top - UNDERFLOW
    chosen = np.array([wall.chosen for wall in walls])
    stretches = heights_along(part, sides, np.outer(inside, LAST_STRETCH))
    smooth = np.array([not is_ragged(logs) for logs in stretches])
    real = stand(part, walls, around) & ((shallow & smooth) | chosen)
    real &= [not wall.excludes(known) for wall in walls]
    start = repeated(part.start, 1)
    edges = [take(wall.beside(start, 0), 0) for wall in walls]
    real &= chosen | [not ends_out_of_range(part, part.start, edge) for edge in edges]
    return [wall for wall, kept in zip(walls, real, strict=True) if kept]


def walled(
    variables: Mapping[str, FreeVariable], walls: Sequence[Bound]
) -> dict[str, FreeVariable]:
    """Return the variables with the walls as their bounds."""
    result = dict(variables)
    for wall in walls:
        low, high = (np.array(bound, dtype=float) for bound in result[wall.name].bounds)
        (low if wall.sign < 0 else high).flat[wall.entry] = wall.at
        result[wall.name] = replace(result[wall.name], low=low, high=high)
    return result
