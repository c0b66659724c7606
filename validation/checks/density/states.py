"""States of a model at which to try a conditional: where it has mass, and far from there."""

from dataclasses import dataclass

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.numerics.tolerances import NEGLIGIBLE_MASS
from analytic.probing.lines import one_entry_each
from analytic.probing.modes import find_mode
from analytic.probing.points import around_mode, draws_for, representable
from analytic.probing.states import other_states
from analytic.spec import Array
from analytic.spec.density import Density, Point, Points, count_of, joined, repeated, take

# In posterior standard deviations, on the unconstrained scale.
_NEAREST, _FURTHEST = 2.0, 100.0
# Joint states of the discrete variables. A single variable gets four times as many values.
_MOST_LABELS = 64
# States times entries times the cost of a point, up to which boundaries are found entry by entry.
_REPAIR_EFFORT = 2e8
_HALVINGS = 12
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
    """Return states around the mode above `base`, then the same stretched far from it.

    `visited` are further points where there may be mass, and `scattered` are random ones.
    """
    count = draws_for(density) // 4
    probes, mode = around_mode(density, base, count, rng)
    coordinates, bulk = Coordinates(density.variables), probes.bulk
    labels, far_labels = other_states(density.variables, joined(visited, bulk), _MOST_LABELS, rng)
    ordinary = joined(visited, bulk, labels)
    stretched = take(ordinary, rng.integers(count_of(ordinary), size=count))
    further = coordinates.stretched(mode.point, bulk, np.geomspace(_NEAREST, _FURTHEST, count))
    stretched |= {name: further[name] for name in coordinates.bijectors}
    groups = [
        _repaired(density, mode.point, representable(points, density.variables))
        for points in (ordinary, joined(stretched, far_labels, scattered))
    ]
    points = joined(*groups)
    return States(points, np.arange(count_of(points)) >= count_of(groups[0]))


@np.errstate(all="ignore")
def mass_near(density: Density, ordinary: Points, remote: Points) -> Points:
    """Return those of the `remote` points, and of the peaks above them, that have mass.

    A point that is far from one mode may be on the slope of another.
    """
    coordinates = Coordinates(density.variables)

    def heights(points: Points) -> Array:
        return density.log_density(points) + coordinates.log_jacobian(coordinates.to_free(points))

    highest = np.argsort(-heights(remote))[:_MOST_CLIMBS]
    modes = (find_mode(density, take(remote, row)) for row in highest)
    peaks = [repeated(mode.point, 1) for mode in modes if mode]
    points = representable(joined(remote, *peaks), density.variables)
    return take(points, heights(points) > np.nanmedian(heights(ordinary)) - NEGLIGIBLE_MASS)


def _positive(density: Density, points: Points) -> Array:
    return np.isfinite(density.log_density(points))


def _repaired(density: Density, base: Point, points: Points) -> Points:
    """Bring points from behind boundaries, such as the signs of a probit's latent variables.

    Random values seldom clear a hundred boundaries at once. So each entry that fails alone returns
    to `base`, and then the way to `base` is halved. Points that stay behind are dropped.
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
