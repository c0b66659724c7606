"""Finds bounds that a model does not declare: where its density drops to zero for good."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from analytic.derivation.part import Part
from analytic.numerics.coordinates import Coordinates
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, count_of, joined, repeated

#: Walls are looked for only among this many entries, smaller variables first.
MOST_ENTRIES = 64
# Distances from the start, on the real line and on a log scale. Further out, models overflow.
_REAL_RUNGS, _LOG_RUNGS = 4.0 ** np.arange(-12, 21), np.geomspace(1e-6, 25, 33)
_SECTIONS, _ROUNDS = 32, 14
_UNDERFLOW = 500.0


@dataclass(frozen=True)
class Wall:
    """The density is zero, or undefined, where `sign` x (the entry - `at`) is positive."""

    name: str
    entry: int
    sign: int
    at: float

    def beside(self, points: Points, distance: float) -> dict[str, Array]:
        """Return the points with the entry just outside, or for a negative `distance` inside."""
        values = np.array(points[self.name])
        values[:, self.entry] = self.at + self.sign * distance * (abs(self.at) or 1e-6)
        return {**points, self.name: values}


def _heights(part: Part, walls: Sequence[Wall], values: Array) -> Array:
    """`values` has a row of places for each wall's entry."""
    tries = []
    for wall, row in zip(walls, values, strict=True):
        moved = np.tile(part.start[wall.name], (len(row), 1))
        moved[:, wall.entry] = row
        tries.append(repeated(part.start, len(row)) | {wall.name: moved})
    logs = part.log_density(joined(*tries)).reshape(values.shape)
    return np.where(np.isnan(logs), -np.inf, logs)


def _ladder(part: Part, wall: Wall) -> Array:
    low, high = (bound[wall.entry] for bound in part.variables[wall.name].bounds)
    chart, x = Coordinates({"x": FreeVariable((), "box", low, high)}), part.start[wall.name]
    rungs = _REAL_RUNGS if np.isinf(low) and np.isinf(high) else _LOG_RUNGS
    free = chart.to_free({"x": x[[wall.entry]]}) + wall.sign * np.r_[0, rungs][:, None]
    inside = np.nextafter(low, high), np.nextafter(high, low)
    return np.clip(chart.to_points(free)["x"], *inside)


def _last_inside(places: Array, inside: Array) -> tuple[Array, Array]:
    last = np.minimum(inside.shape[1] - 1 - inside[:, ::-1].argmax(axis=1), inside.shape[1] - 2)
    rows = np.arange(len(places))
    return places[rows, last], places[rows, last + 1]


def _simplest(inside: float, outside: float) -> float:
    return 0.0 if inside * outside <= 0 else min(inside, outside, key=lambda x: len(repr(x)))


def stand(part: Part, walls: Sequence[Wall], points: Points) -> Array:
    """Say whether each wall is in the same place at all these points."""
    possible = part.log_density(points) > -np.inf
    tries = [wall.beside(points, distance) for wall in walls for distance in (1e-12, 1e-3, -1e-9)]
    alive = part.log_density(joined(*tries)).reshape(len(walls), 3, count_of(points)) > -np.inf
    return ~alive[:, :2].any(axis=(1, 2)) & alive[:, 2, possible].all(axis=1)


def find_walls(part: Part, around: Points) -> list[Wall]:
    """Return the walls that stay where they are, whatever the other variables' values."""
    boxes = sorted((v.size, n) for n, v in part.variables.items() if v.support == "box")
    small = np.cumsum([size for size, _ in boxes]) <= MOST_ENTRIES
    entries = [
        (n, k) for (size, n), fits in zip(boxes, small, strict=True) if fits for k in range(size)
    ]
    sides = [Wall(name, entry, sign, np.nan) for name, entry in entries for sign in (-1, 1)]
    if not sides:
        return []
    places = np.array([_ladder(part, side) for side in sides])
    (ended,) = np.nonzero(_heights(part, sides, places[:, -1:])[:, 0] == -np.inf)
    if not len(ended):
        return []
    sides, places = [sides[k] for k in ended], places[ended]
    top = _heights(part, sides, places).max(axis=1)
    for _ in range(_ROUNDS):
        inside, outside = _last_inside(places, _heights(part, sides, places) > -np.inf)
        places = np.linspace(inside, outside, _SECTIONS + 1, axis=1)
    ends = zip(sides, inside.tolist(), outside.tolist(), strict=True)
    walls = [replace(side, at=_simplest(*pair)) for side, *pair in ends]
    # Far below the top, an edge is a term's underflow, unless it is at a number that someone chose.
    shallow = _heights(part, sides, inside[:, None])[:, 0] > top - _UNDERFLOW
    chosen = np.array([float(f"{wall.at:.10g}") == wall.at for wall in walls])
    real = stand(part, walls, around) & (shallow | chosen)
    return [wall for wall, kept in zip(walls, real, strict=True) if kept]


def walled(variables: Mapping[str, FreeVariable], walls: Sequence[Wall]) -> dict[str, FreeVariable]:
    """Return the variables with the walls as their bounds."""
    result = dict(variables)
    for wall in walls:
        low, high = (np.array(bound, dtype=float) for bound in result[wall.name].bounds)
        (low if wall.sign < 0 else high).flat[wall.entry] = wall.at
        result[wall.name] = replace(result[wall.name], low=low, high=high)
    return result
