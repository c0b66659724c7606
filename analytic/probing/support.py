"""Finds bounds that a model does not declare: where its density drops to zero for good.

Each entry moves outward on a grid, and an edge is then located by multisection. It counts as a
bound only if it stays put when the other variables move, and is not due to underflow or rounding.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.numerics.tolerances import UNDERFLOW
from analytic.probing.boundary import find_boundaries
from analytic.probing.part import Part
from analytic.probing.tails import LAST_STRETCH, ends_out_of_range, is_quantised
from analytic.spec import Array
from analytic.spec.density import (
    FreeVariable,
    Points,
    count_of,
    joined,
    repeated,
    take,
)

#: The most entries that are tried one by one: for bounds, or for independent groups.
MOST_ENTRIES = 400
# Distances from the start, on the real line and on a log scale. Further out, models overflow.
_REAL_GRID, _LOG_GRID = 4.0 ** np.arange(-12, 21), np.geomspace(1e-6, 25, 33)
# How far outside a bound the density must be zero, relative to its position.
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


def log_densities_along(part: Part, bounds: Sequence[Bound], values: Array) -> Array:
    """Return the log density with each bound's entry in turn at its row of `values`."""
    tries = []
    for bound, row in zip(bounds, values, strict=True):
        moved = np.tile(part.start[bound.name], (len(row), 1))
        moved[:, bound.entry] = row
        tries.append(repeated(part.start, len(row)) | {bound.name: moved})
    logs = part.log_density(joined(*tries)).reshape(values.shape)
    return np.where(np.isnan(logs), -np.inf, logs)


def outward_grid(part: Part, bound: Bound) -> Array:
    """Return values of the bound's entry, from the start out towards the bound's side."""
    low, high = (end[bound.entry] for end in part.variables[bound.name].bounds)
    coordinates, x = Coordinates({"x": FreeVariable((), "box", low, high)}), part.start[bound.name]
    grid = _REAL_GRID if np.isinf(low) and np.isinf(high) else _LOG_GRID
    values = coordinates.moved({"x": x[bound.entry]}, bound.sign * np.r_[0, grid][:, None])["x"]
    return np.clip(values, np.nextafter(low, high), np.nextafter(high, low))


def _last_inside(
    part: Part, sides: Sequence[Bound], grid: Array, positive: Array
) -> tuple[Array, Array]:
    """Return each entry's outermost value with a density, and the next one."""

    def is_zero(points: Points) -> Array:
        return (
            log_densities_along(part, sides, points["x"].reshape(-1, len(sides)).T).T.ravel()
            == -np.inf
        )

    last = np.minimum(grid.shape[1] - 1 - positive[:, ::-1].argmax(axis=1), grid.shape[1] - 2)
    inner, outer = ({"x": grid[np.arange(len(sides)), k]} for k in (last, last + 1))
    # From the outside, so that a gap in the support is not taken for its end.
    outside, inside = find_boundaries(is_zero, outer, inner, {"x": FreeVariable()})
    return inside["x"], outside["x"]


def _simplest(inside: float, outside: float) -> float:
    """Return the end of a tiny bracket that has the fewest digits, or 0 if the bracket holds it."""
    return 0.0 if inside * outside <= 0 else min(inside, outside, key=lambda x: len(repr(x)))


def bounds_hold(part: Part, bounds: Sequence[Bound], points: Points) -> Array:
    """Say whether each bound is the same at all these values of the other variables."""
    possible = part.log_density(points) > -np.inf
    tries = [bound.beside(points, distance) for bound in bounds for distance in (-1e-9, *_BEYOND)]
    positive = part.log_density(joined(*tries)).reshape(len(bounds), -1, count_of(points)) > -np.inf
    return positive[:, 0, possible].all(axis=1) & ~positive[:, 1:].any(axis=(1, 2))


def sides_of(part: Part, most: int) -> list[Bound]:
    """Return both sides of `most` entries, smaller variables first, without their positions."""
    boxes = sorted((v.size, n) for n, v in part.variables.items() if v.support == "box")
    small = np.cumsum([size for size, _ in boxes]) <= most
    entries = [
        (n, k) for (size, n), fits in zip(boxes, small, strict=True) if fits for k in range(size)
    ]
    return [Bound(name, entry, sign, np.nan) for name, entry in entries for sign in (-1, 1)]


def _extended_to_known(grid: Array, side: Bound, known: Points) -> Array:
    """Add the outermost of the known points to a grid, so that no bound is put short of it."""
    outward = side.sign * known[side.name][:, side.entry]
    furthest = np.max(outward, initial=side.sign * grid[0])
    return side.sign * np.sort(np.r_[side.sign * grid, furthest])


def find_bounds(part: Part, around: Points, hints: Points) -> list[Bound]:
    """Return the bounds that stay where they are, whatever the other variables' values.

    None has a hint beyond it at which there is a density.
    """
    if not (sides := sides_of(part, MOST_ENTRIES)):
        return []
    known = take(hints, part.log_density(hints) > -np.inf)
    positions = np.array(
        [_extended_to_known(outward_grid(part, side), side, known) for side in sides]
    )
    (ended,) = np.nonzero(log_densities_along(part, sides, positions[:, -1:])[:, 0] == -np.inf)
    if not len(ended):
        return []
    sides, positions = [sides[k] for k in ended], positions[ended]
    along_axes = log_densities_along(part, sides, positions)
    highest = along_axes.max(axis=1)
    inside, outside = _last_inside(part, sides, positions, along_axes > -np.inf)
    ends = zip(sides, inside.tolist(), outside.tolist(), strict=True)
    bounds = [replace(side, at=_simplest(*pair)) for side, *pair in ends]
    # Far below the peak, an edge is a term's underflow, unless it is at a number that was typed.
    shallow = log_densities_along(part, sides, inside[:, None])[:, 0] > highest - UNDERFLOW
    chosen = np.array([bound.chosen for bound in bounds])
    stretches = log_densities_along(part, sides, np.outer(inside, LAST_STRETCH))
    smooth = np.array([not is_quantised(logs) for logs in stretches])
    genuine = bounds_hold(part, bounds, around) & ((shallow & smooth) | chosen)
    genuine &= [not bound.excludes(known) for bound in bounds]
    start = repeated(part.start, 1)
    edges = [take(bound.beside(start, 0), 0) for bound in bounds]
    genuine &= chosen | [not ends_out_of_range(part, part.start, edge) for edge in edges]
    return [bound for bound, kept in zip(bounds, genuine, strict=True) if kept]


def with_bounds(
    variables: Mapping[str, FreeVariable], bounds: Sequence[Bound]
) -> dict[str, FreeVariable]:
    """Return the variables with these bounds declared."""
    result = dict(variables)
    for bound in bounds:
        low, high = (np.array(end, dtype=float) for end in result[bound.name].bounds)
        (low if bound.sign < 0 else high).flat[bound.entry] = bound.at
        result[bound.name] = replace(result[bound.name], low=low, high=high)
    return result
