"""Test points: in the bulk of a density's mass, and far into its tails."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.numerics.matrices import correlation
from analytic.probing.lines import Variables
from analytic.probing.modes import Mode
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

# Points times the cost of one, for the bulk: about a second's work.
_EFFORT = 2e7
_FEWEST_DRAWS, _MOST_DRAWS = 20, 128
_MOST_NUMBERS = 200_000
# With counts of 1e10, a slip of one shows only a million standard deviations out.
_FURTHEST_STRETCH = 1e6
_SDS_OUT = (3.0, -3.0, 8.0, -8.0)
_MOST_VALUES = 20_000
_INTEGER_MARGIN, _FURTHEST_STEP = 100, 1e9
# A matrix that is closer to singular has lost most digits on both sides.
_WORST_CONDITION = 1e11


@dataclass(frozen=True, eq=False)
class Probes:
    """A typical point, points that carry mass, and points further out."""

    centre: Point
    bulk: Points
    far: Points


def draws_for(density: Density) -> int:
    """Return how many points of the bulk the density can afford."""
    size = sum(variable.size for variable in density.variables.values())
    affordable = min(_EFFORT / density.cost, _MOST_NUMBERS / size)
    return int(np.clip(affordable, _FEWEST_DRAWS, _MOST_DRAWS))


def together(parts: Sequence[Probes]) -> Probes:
    """Join probes of different variables. All move at once, so variables cost no points."""
    count = max(count_of(part.far) for part in parts)
    centre, bulk, far = dict[str, Array](), dict[str, Array](), dict[str, Array]()
    for part in parts:
        centre |= part.centre
        bulk |= part.bulk
        far |= joined(part.far, cycled(part.bulk, count - count_of(part.far)))
    return Probes(centre, bulk, far)


def cycled(points: Points, count: int) -> Points:
    return take(points, np.arange(count) % count_of(points))


def permuted_by_entry(values: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Give every entry all the values. In step, the slips of two entries could cancel."""
    by_entry = np.multiply.outer(values, np.ones(shape))
    return rng.permuted(by_entry, axis=0)


def integers_between(
    least: Array, most: Array, variable: FreeVariable, count: int, rng: np.random.Generator
) -> Array:
    """Return every value of each entry from `least` to `most` and a little past, if affordable.

    A table of masses can be wrong at a single value.
    """
    margin = _INTEGER_MARGIN * count // _MOST_DRAWS
    least, most = np.maximum(least - margin, variable.low), np.minimum(most + margin, variable.high)
    widths = np.maximum(most - least + 1, 1)
    affordable = _MOST_VALUES * (count / _MOST_DRAWS) ** 2
    needed = int(min(np.max(widths), affordable))
    steps = permuted_by_entry(np.arange(needed), variable.shape, rng)
    return least + np.floor(steps * np.maximum(widths / needed, 1)) % widths


def stretches(offsets: Array) -> Array:
    """Return the offsets times ever larger factors, each in both directions."""
    factors = np.geomspace(1.5, _FURTHEST_STRETCH, len(offsets))
    stretched = (offsets.T * factors).T
    return np.r_[stretched, -stretched]


def principal_steps(covariance: Array) -> Array:
    """Return steps of one sd: of each entry, with the others following, and along each axis."""
    sds = np.sqrt(np.diag(covariance))
    variances, axes = np.linalg.eigh(correlation(covariance))
    principal = (axes * np.sqrt(np.maximum(variances, 0))).T * sds
    return np.r_[covariance / sds[:, None], principal]


def far_along(steps: Array, count: int, rng: np.random.Generator) -> Array:
    """Return far quantiles along `steps`, or along as many as can be afforded."""
    affordable = 8 * count if count == _MOST_DRAWS else count // 2
    chosen = rng.permutation(steps)[:affordable]
    return np.concatenate([sds * chosen for sds in _SDS_OUT])


def axis_steps(widths: Array, count: int, rng: np.random.Generator) -> Array:
    """Return steps of one width, in which each entry takes part once."""
    groups = rng.permutation(len(widths)) % (count // 2)
    return (groups == np.unique(groups)[:, None]) * widths * rng.choice([-1, 1], len(widths))


def around_mode(mode: Mode, variables: Variables, count: int, rng: np.random.Generator) -> Probes:
    """Return points that the model picks: around its mode, as wide as its curvature says."""
    coordinates = Coordinates(variables)
    origin = coordinates.to_free(repeated(mode.point, 1))
    normal = rng.normal(size=(count, coordinates.size))
    if mode.covariance is None:
        # Beside a boundary, the mass lies downhill.
        offsets = np.where(mode.downhill == 0, normal, mode.downhill * np.abs(normal)) * mode.widths
        steps = axis_steps(mode.widths, count, rng)
    else:
        steps = principal_steps(mode.covariance)
        offsets = normal @ steps[coordinates.size :]
    far_offsets = np.r_[far_along(steps, count, rng), stretches(offsets[: count // 2])]
    bulk, far = (
        repeated(mode.point, len(moves)) | coordinates.to_points(origin + moves)
        for moves in (offsets, far_offsets)
    )
    for name in (name for name, variable in variables.items() if variable.discrete):
        here = mode.point[name]
        # Nothing says how wide its mass is, so steps of every size follow the nearest values.
        steps = np.unique(np.geomspace(1, _FURTHEST_STEP, 2 * count).round())
        further = np.clip(np.add.outer(np.r_[steps, -steps], here), *variables[name].bounds)
        values = np.r_[
            integers_between(here, here, variables[name], count, rng), np.unique(further, axis=0)
        ]
        far = joined(far, {**cycled(bulk, len(values)), name: values})
    return Probes(mode.point, bulk, far)


def well_conditioned(matrices: Array) -> Array:
    scaled = np.nan_to_num(correlation(matrices), posinf=0, neginf=0)
    values = np.linalg.eigvalsh(scaled)
    regular = values[..., 0] * _WORST_CONDITION > values[..., -1]
    return regular.reshape(len(matrices), -1).all(axis=1)


@np.errstate(all="ignore")
def representable(points: Points, variables: Variables) -> Points:
    """Drop points at which the arithmetic of any density would overflow."""
    kept = np.ones(count_of(points), dtype=bool)
    for name, values in points.items():
        variable, sizes = variables[name], np.abs(values).reshape(len(kept), variables[name].size)
        reach = 2.0**53 if variable.discrete else 2 * float(np.finfo(variable.dtype).max) ** (1 / 3)
        # A share of a simplex is 0 only by underflow.
        zero = (sizes == 0) & (variable.support != "simplex")
        kept &= ((sizes <= reach) & ((sizes >= 1 / reach) | zero)).all(axis=1)
        if variable.support == "covariance" and len(kept):
            kept &= well_conditioned(values)
    return take(points, kept)


def remote_points(density: Density, visits: Points, count: int, rng: np.random.Generator) -> Points:
    """Return points up to a thousand times as far out as `visits`, in every direction."""
    points = take(visits, rng.integers(count_of(visits), size=count))
    boxes = Coordinates({n: v for n, v in density.variables.items() if v.support == "box"})
    free = boxes.to_free(visits)
    steps = free.std(axis=0) * np.sinh(rng.uniform(-7.5, 7.5, (count, boxes.size)))
    return points | boxes.to_points(np.median(free, axis=0) + steps)
