"""States of a model at which to try a conditional: where it has mass, and far from there."""

from dataclasses import dataclass

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.numerics.tolerances import NEGLIGIBLE_MASS
from analytic.probing.lines import one_entry_each
from analytic.probing.modes import Mode, find_mode
from analytic.probing.points import around_mode, cycled, draws_for, representable
from analytic.spec import Array
from analytic.spec.density import (
    Density,
    FreeVariable,
    Point,
    Points,
    count_of,
    joined,
    repeated,
    take,
)

# In posterior standard deviations, on the unconstrained scale.
_NEAREST, _FURTHEST = 2.0, 100.0
_MOST_VALUES, _MOST_LABELS = 256, 8
# States times entries times the cost of a point, up to which boundaries are found entry by entry.
_REPAIR_EFFORT = 2e8
_HALVINGS = 12
# A width, relative to the position, at which few digits are left.
_FUNNEL_WIDTH = 1e-10
_MOST_CLIMBS = 8


@dataclass(frozen=True, eq=False)
class States:
    """Points of positive density. The `remote` ones lie far from the mode that was found."""

    points: Points
    remote: Array


@np.errstate(all="ignore")
def states_of(
    density: Density, base: Point, visited: Points, scattered: Points, rng: np.random.Generator
) -> States:
    """`base` has a positive density, and `visited` are further points where there may be mass."""
    count = draws_for(density) // 4
    coordinates, mode = Coordinates(density.variables), find_mode(density, base)
    if _in_a_funnel(mode, coordinates):
        mode = Mode(base, np.ones(coordinates.size), np.zeros(coordinates.size), None)
    origin = coordinates.to_free(repeated(mode.point, 1))
    bulk = around_mode(mode, density.variables, count, rng).bulk
    ordinary = joined(visited, bulk, _other_labels(density, joined(visited, bulk), count, rng))
    offsets = (coordinates.to_free(bulk) - origin) * np.geomspace(_NEAREST, _FURTHEST, count)[
        :, None
    ]
    stretched = take(ordinary, rng.integers(count_of(ordinary), size=count))
    stretched |= coordinates.to_points(origin + offsets)
    groups = [
        _repaired(density, mode.point, representable(points, density.variables))
        for points in (ordinary, joined(stretched, scattered))
    ]
    points = joined(*groups)
    return States(points, np.arange(count_of(points)) >= count_of(groups[0]))


def _in_a_funnel(mode: Mode, coordinates: Coordinates) -> bool:
    """Whether the climb has run down a funnel, to where there is neither mass nor a digit left."""
    return bool(
        np.any(mode.widths < _FUNNEL_WIDTH * np.abs(coordinates.to_free(repeated(mode.point, 1))))
    )


@np.errstate(all="ignore")
def mass_near(density: Density, ordinary: Points, remote: Points) -> Points:
    """Return those of the `remote` points, and of the peaks above them, that have mass.

    A point that is far from one mode may be on the slope of another.
    """
    coordinates = Coordinates(density.variables)

    def heights(points: Points) -> Array:
        return density.log_density(points) + coordinates.log_jacobian(coordinates.to_free(points))

    highest = np.argsort(-heights(remote))[:_MOST_CLIMBS]
    modes = [find_mode(density, take(remote, row)) for row in highest]
    peaks = [repeated(mode.point, 1) for mode in modes if not _in_a_funnel(mode, coordinates)]
    points = representable(joined(remote, *peaks), density.variables)
    return take(points, heights(points) > np.nanmedian(heights(ordinary)) - NEGLIGIBLE_MASS)


def _other_labels(density: Density, bulk: Points, count: int, rng: np.random.Generator) -> Points:
    """Give each discrete variable other values, while the rest stay ordinary."""
    batches = [take(bulk, slice(0))]
    for name, variable in density.variables.items():
        if variable.discrete:
            values = _integer_values(variable, bulk[name][-1], count, rng)
            batches.append({**cycled(bulk, len(values)), name: values})
    return joined(*batches)


def _integer_values(
    variable: FreeVariable, usual: Array, count: int, rng: np.random.Generator
) -> Array:
    """Every value of one number; for labels, ones that leave a class empty or with one member."""
    reach = _MOST_VALUES if not variable.shape else _MOST_LABELS
    low, high = variable.bounds
    bounded = high - low < reach
    low = np.where(bounded, low, np.maximum(low, usual - reach // 8))
    high = np.where(bounded, high, np.minimum(high, usual + reach // 8))
    steps = np.arange(int(np.max(high - low)) + 1)
    alike = np.minimum(np.add.outer(steps, low), high)
    far = np.clip(np.multiply.outer([0, 2, 10, 100], usual + 1), *variable.bounds)
    ends = [np.where(np.isfinite(end), end, usual) for end in variable.bounds]
    if not variable.shape:
        return np.unique(np.r_[alike, far, ends])
    first = (np.arange(variable.size) == 0).reshape(variable.shape)
    all_but_one = np.where(first, np.roll(alike, 1, axis=0), alike)
    anyhow = low + np.floor(rng.random((count // 2, *variable.shape)) * (high - low + 1))
    return np.r_[alike, all_but_one, anyhow, far]


def _positive(density: Density, points: Points) -> Array:
    return np.isfinite(density.log_density(points))


def _repaired(density: Density, base: Point, points: Points) -> Points:
    """Bring points from behind boundaries, such as the signs of a probit's latent variables.

    Random values seldom clear a hundred boundaries at once. Points that stay behind are dropped.
    """
    points = {name: np.array(values, dtype=float) for name, values in points.items()}
    zero = np.flatnonzero(~_positive(density, points))
    for name, variable in density.variables.items():
        if variable.entrywise and len(zero) * variable.size * density.cost <= _REPAIR_EFFORT:
            for row in zero:
                values = np.ravel(points[name][row])
                alone = one_entry_each(base, name, np.arange(variable.size), values)
                allowed = np.concatenate([_positive(density, batch) for batch in alone])
                kept = np.where(allowed, values, np.ravel(base[name]))
                points[name][row] = kept.reshape(variable.shape)
    for _ in range(_HALVINGS):
        zero = zero[~_positive(density, take(points, zero))]
        for name, variable in density.variables.items():
            offsets = (points[name][zero] - base[name]) / 2
            points[name][zero] = base[name] + (np.trunc(offsets) if variable.discrete else offsets)
    return take(points, _positive(density, points))
