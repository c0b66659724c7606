"""Test points: in the bulk of a density's mass, and far into its tails.

The bulk is a sample from an approximation, such as a claim or the Normal around a mode. Far points
are that sample stretched on the unconstrained scale, and far quantiles along each axis. `states`
adds the values of discrete variables.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.numerics.matrices import correlation
from analytic.probing.lines import Variables
from analytic.probing.modes import Mode, find_mode, highest
from analytic.spec import Array
from analytic.spec.density import Density, Point, Points, count_of, joined, take

# Points times the cost of one, for the bulk: about a second's work.
_EFFORT = 2e7
_FEWEST_DRAWS, _MOST_DRAWS = 20, 128
_MOST_NUMBERS = 200_000
# With counts of 1e10, a slip of one shows only a million standard deviations out.
_FURTHEST_STRETCH = 1e6
# Where the far quantiles lie.
_SDS_OUT = (3.0, -3.0, 8.0, -8.0)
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


def stretched(coordinates: Coordinates, centre: Point, bulk: Points) -> Points:
    """Return half of the bulk at ever larger multiples of its distance, either side of `centre`."""
    half = take(bulk, slice(count_of(bulk) // 2))
    factors = np.geomspace(1.5, _FURTHEST_STRETCH, count_of(half))
    return coordinates.stretched(centre, joined(half, half), np.r_[factors, -factors])


def _principal_steps(covariance: Array) -> Array:
    """Return steps of one sd: of each entry, with the others following, and along each axis."""
    sds = np.sqrt(np.diag(covariance))
    variances, axes = np.linalg.eigh(correlation(covariance))
    principal = (axes * np.sqrt(np.maximum(variances, 0))).T * sds
    return np.r_[covariance / sds[:, None], principal]


def _far_along(steps: Array, count: int, rng: np.random.Generator) -> Array:
    """Return far quantiles along `steps`, or along as many as can be afforded."""
    affordable = 8 * count if count == _MOST_DRAWS else count // 2
    chosen = rng.permutation(steps)[:affordable]
    return np.concatenate([sds * chosen for sds in _SDS_OUT])


def _axis_steps(widths: Array, count: int, rng: np.random.Generator) -> Array:
    """Return steps of one width, in which each entry takes part once."""
    groups = rng.permutation(len(widths)) % (count // 2)
    return (groups == np.unique(groups)[:, None]) * widths * rng.choice([-1, 1], len(widths))


def with_far_points(
    variables: Variables, centre: Point, bulk: Points, spread: Array, rng: np.random.Generator
) -> Probes:
    """`spread` is the bulk's covariance on the unconstrained scale, or only its widths."""
    coordinates, count = Coordinates(variables), count_of(bulk)
    steps = _principal_steps(spread) if spread.ndim == 2 else _axis_steps(spread, count, rng)
    tails = coordinates.moved(centre, _far_along(steps, count, rng))
    return Probes(centre, bulk, joined(tails, stretched(coordinates, centre, bulk)))


def around_mode(
    density: Density, usual: Point, count: int, rng: np.random.Generator, start: Point | None = None
) -> tuple[Probes, Mode]:
    """Return points that the model picks: around a mode, as wide as its curvature says.

    In a funnel they are around a `usual` point, from which the climb also starts by default.
    """
    coordinates = Coordinates(density.variables)
    normal = rng.normal(size=(count, coordinates.size))
    if not (mode := find_mode(density, start or usual, usual)):
        # That point may lie on the funnel's axis, along which the density has no bound.
        beside = highest(density, coordinates.moved(usual, rng.normal(size=normal.shape)))
        mode = Mode(beside or usual, np.ones(coordinates.size), np.zeros(coordinates.size), None)
    if (spread := mode.covariance) is None:
        spread = mode.widths
        # Beside a boundary, the mass lies downhill.
        offsets = np.where(mode.downhill == 0, normal, mode.downhill * np.abs(normal)) * spread
    else:
        offsets = normal @ _principal_steps(spread)[coordinates.size :]
    bulk = coordinates.moved(mode.point, offsets)
    return with_far_points(density.variables, mode.point, bulk, spread, rng), mode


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


def remote_points(
    density: Density, typical: Points, count: int, rng: np.random.Generator
) -> Points:
    """Return points up to a thousand times as far out as `typical`, in every direction."""
    points = take(typical, rng.integers(count_of(typical), size=count))
    boxes = Coordinates({n: v for n, v in density.variables.items() if v.support == "box"})
    free = boxes.to_free(typical)
    steps = free.std(axis=0) * np.sinh(rng.uniform(-7.5, 7.5, (count, boxes.size)))
    return points | boxes.to_points(np.median(free, axis=0) + steps)
