"""Where to look: wherever either side has mass, far into the tails, and across every bound."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from analytic.distributions.families import spread_of
from analytic.distributions.scipy_adapter import full_turn
from analytic.numerics import dirichlet
from analytic.numerics.coordinates import Coordinates
from analytic.numerics.matrices import correlation
from analytic.numerics.quiet import quiet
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
from validation.checks.density.claimed import start_of_turn
from validation.mcmc.marginals import Joint, Marginal

# Points times the cost of one, for the bulk: about a second's work.
_EFFORT = 2e7
_FEWEST_DRAWS, _MOST_DRAWS = 20, 128
_MOST_NUMBERS = 200_000
_TAIL_LEVELS = (1e-3, 1e-5, 1e-7, 1e-9)
# Without a formula, SciPy searches for quantiles entry by entry. Past this many, sds stand in.
_MOST_SEARCHED, _TAIL_SDS = 30, (3, 5, 7, 9)
# With counts of 1e10, a slip of one shows only a million standard deviations out.
_FURTHEST_STRETCH = 1e6
_SDS_OUT = (3.0, -3.0, 8.0, -8.0)
_MOST_VALUES = 20_000
_WHOLE_MARGIN, _FURTHEST_STEP = 100, 1e9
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


def around_claim(
    marginal: Marginal, variable: FreeVariable, count: int, rng: np.random.Generator
) -> Probes:
    """Return points of one variable that its claimed distribution picks."""
    with quiet():
        make = _around_joint if isinstance(marginal, Joint) else _around_entries
        centre, bulk, far = make(marginal, variable, count, rng)
    return Probes({marginal.name: centre}, {marginal.name: bulk}, {marginal.name: far})


def _around_entries(
    marginal: Marginal, variable: FreeVariable, count: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    if marginal.entrywise and marginal.family:
        # Draws cost far less than quantiles.
        bulk = marginal.scipy.rvs(size=(count, *marginal.shape), random_state=rng).astype(float)
    else:
        strata = _each_in_own_order(np.arange(count), marginal.shape, rng)
        bulk = marginal.scipy.ppf((strata + rng.random(strata.shape)) / count).astype(float)
    if _has_searched_quantiles(marginal) and variable.size > _MOST_SEARCHED:
        centre = variable.rounded(np.median(bulk, axis=0))
        reaches = np.multiply.outer(_TAIL_SDS, bulk.std(axis=0) + marginal.discrete)
        lower, upper = variable.rounded(centre - reaches), variable.rounded(centre + reaches)
    else:
        centre = marginal.at(0.5)
        lower = np.array([marginal.at(level) for level in _TAIL_LEVELS])
        upper = np.array([marginal.at(1 - level) for level in _TAIL_LEVELS])
    flips = rng.random(lower.shape) < 0.5
    tails = np.concatenate(
        [lower, upper, np.where(flips, lower, upper), np.where(flips, upper, lower)]
    )
    tails = np.where(np.isfinite(tails), tails, centre)
    if marginal.circular:
        start, turn = start_of_turn(marginal, variable), full_turn(marginal.scipy)
        anywhere = turn * rng.random(bulk.shape)
        centre, bulk, far = (
            (x - start) % turn + start for x in (centre, bulk, np.r_[tails, anywhere])
        )
        return centre, bulk, far
    low, high = marginal.bounds()
    if marginal.discrete:
        tails = np.clip(tails, low, high)
        likely = _whole_values(tails.min(axis=0), tails.max(axis=0), variable, count, rng)
        stretched = centre + _stretches(bulk[: count // 2] - centre)
        return centre, bulk, np.clip(np.r_[tails, likely, stretched.round()], low, high)
    stated = FreeVariable(marginal.shape, "box", low, high, variable.dtype)
    centre, bulk, tails = (_inside(x, stated, tails) for x in (centre, bulk, tails))
    near_bounds = [
        np.where(np.isfinite(bound), bound + share * (centre - bound), centre)
        for bound in (low, high)
        for share in (1e-7, 1e-2)
    ]
    far = np.r_[tails, near_bounds, _stretched(stated, centre, bulk[: count // 2])]
    return centre, bulk, _inside(far, stated, tails)


def _has_searched_quantiles(marginal: Marginal) -> bool:
    inverse = getattr(type(getattr(marginal.scipy, "dist", None)), "_ppf", None)
    return marginal.discrete or inverse is stats.rv_continuous._ppf


def _each_in_own_order(values: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Give every entry all the values. In step, the slips of two entries could cancel."""
    by_entry = np.multiply.outer(values, np.ones(shape))
    return rng.permuted(by_entry, axis=0)


def _whole_values(
    least: Array, most: Array, variable: FreeVariable, count: int, rng: np.random.Generator
) -> Array:
    """Return every value of each entry from `least` to `most` and a little past, if affordable.

    A table of masses can be wrong at a single value.
    """
    margin = _WHOLE_MARGIN * count // _MOST_DRAWS
    least, most = np.maximum(least - margin, variable.low), np.minimum(most + margin, variable.high)
    widths = np.maximum(most - least + 1, 1)
    affordable = _MOST_VALUES * (count / _MOST_DRAWS) ** 2
    needed = int(min(np.max(widths), affordable))
    steps = _each_in_own_order(np.arange(needed), variable.shape, rng)
    return least + np.floor(steps * np.maximum(widths / needed, 1)) % widths


def _inside(values: Array, variable: FreeVariable, tails: Array) -> Array:
    """Keep values off the bounds, by enough that their distance from them keeps some digits."""
    kind = np.finfo(variable.dtype)
    reach = float(kind.max) ** (1 / 3)
    low, high = variable.bounds
    extent = np.abs(tails).max(axis=0)

    def margin(bound: Array) -> Array:
        # Some roundings at least; and at most what leaves a third of the digits of the distance.
        least, most = 64 * kind.eps * np.abs(bound), kind.eps**0.6 * np.abs(bound)
        distances = np.abs(tails - bound)
        share = 1e-5 * distances.max(axis=0)
        # A bound that should be 0 may have been worked out as a rounding error of the location.
        # A heavy tail dwarfs a real bound too, so the margin stops where the mass starts.
        of_location = np.where(np.abs(bound) < 1e-12 * extent, 64 * np.abs(bound), 0)
        of_location = np.minimum(of_location, distances.min(axis=0))
        return np.nan_to_num(np.clip(share, least, most) + of_location, posinf=0) + 1 / reach

    return np.clip(np.clip(values, low + margin(low), high - margin(high)), -reach, reach)


def _stretches(offsets: Array) -> Array:
    """Return the offsets times ever larger factors, each in both directions."""
    factors = np.geomspace(1.5, _FURTHEST_STRETCH, len(offsets))
    stretched = (offsets.T * factors).T
    return np.r_[stretched, -stretched]


def _stretched(variable: FreeVariable, centre: Array, values: Array) -> Array:
    """Stretch on the unconstrained scale, so that the values stay in the support."""
    chart = Coordinates({"x": variable})
    origin = chart.to_free({"x": np.asarray(centre)[None]})
    return chart.to_points(origin + _stretches(chart.to_free({"x": values}) - origin))["x"]


def _directions(covariance: Array) -> Array:
    """Return steps of one sd: of each entry, with the others following, and along each axis."""
    sds = np.sqrt(np.diag(covariance))
    variances, axes = np.linalg.eigh(correlation(covariance))
    principal = (axes * np.sqrt(np.maximum(variances, 0))).T * sds
    return np.r_[covariance / sds[:, None], principal]


def _outwards(steps: Array, count: int, rng: np.random.Generator) -> Array:
    """Return far quantiles along `steps`, or along as many as can be afforded."""
    affordable = 8 * count if count == _MOST_DRAWS else count // 2
    chosen = rng.permutation(steps)[:affordable]
    return np.concatenate([sds * chosen for sds in _SDS_OUT])


def _axis_steps(widths: Array, count: int, rng: np.random.Generator) -> Array:
    """Return steps of one width, in which each entry takes part once."""
    groups = rng.permutation(len(widths)) % (count // 2)
    return (groups == np.unique(groups)[:, None]) * widths * rng.choice([-1, 1], len(widths))


def _around_joint(
    marginal: Marginal, variable: FreeVariable, count: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    law, family = marginal.scipy, marginal.family
    if (matrix := spread_of(family, law)) is None:
        stated, centre = FreeVariable(marginal.shape, "simplex"), dirichlet.mean(law.alpha)
        bulk = np.maximum(dirichlet.draw(np.tile(law.alpha, (count, 1)), rng), 1e-30)
    else:
        bulk = np.reshape(law.rvs(size=count, random_state=rng), (count, *marginal.shape))
        if len(marginal.shape) == 1:
            centre = law.mean if family == "multivariate_normal" else law.loc
            offsets = _outwards(_directions(matrix), count, rng)
            return centre, bulk, centre + np.r_[offsets, _stretches(bulk[: count // 2] - centre)]
        stated = FreeVariable(marginal.shape, "covariance")
        centre = matrix * law.df if family == "wishart" else matrix / law.df
        bulk = bulk[_well_conditioned(bulk)]
        bulk = np.resize(bulk if len(bulk) else centre, (count, *marginal.shape))
    chart = Coordinates({"x": stated})
    origin, free = chart.to_free({"x": centre[None]}), chart.to_free({"x": bulk})
    steps = _axis_steps(np.median(np.abs(free - origin), axis=0) * 1.5, count, rng)
    far = chart.to_points(origin + _outwards(steps, count, rng))["x"]
    return centre, bulk, np.r_[far, _stretched(stated, centre, bulk[: count // 2])]


def around_mode(mode: Mode, variables: Variables, count: int, rng: np.random.Generator) -> Probes:
    """Return points that the model picks: around its mode, as wide as its curvature says."""
    chart = Coordinates(variables)
    origin = chart.to_free(repeated(mode.point, 1))
    normal = rng.normal(size=(count, chart.size))
    if mode.covariance is None:
        # Beside a wall, the mass lies downhill.
        offsets = np.where(mode.downhill == 0, normal, mode.downhill * np.abs(normal)) * mode.widths
        steps = _axis_steps(mode.widths, count, rng)
    else:
        steps = _directions(mode.covariance)
        offsets = normal @ steps[chart.size :]
    far_offsets = np.r_[_outwards(steps, count, rng), _stretches(offsets[: count // 2])]
    bulk, far = (
        repeated(mode.point, len(moves)) | chart.to_points(origin + moves)
        for moves in (offsets, far_offsets)
    )
    for name in (name for name, variable in variables.items() if variable.whole):
        here = mode.point[name]
        # Nothing says how wide its mass is, so steps of every size follow the nearest values.
        steps = np.unique(np.geomspace(1, _FURTHEST_STEP, 2 * count).round())
        further = np.clip(np.add.outer(np.r_[steps, -steps], here), *variables[name].bounds)
        values = np.r_[
            _whole_values(here, here, variables[name], count, rng), np.unique(further, axis=0)
        ]
        far = joined(far, {**cycled(bulk, len(values)), name: values})
    return Probes(mode.point, bulk, far)


def _well_conditioned(matrices: Array) -> Array:
    scaled = np.nan_to_num(correlation(matrices), posinf=0, neginf=0)
    values = np.linalg.eigvalsh(scaled)
    regular = values[..., 0] * _WORST_CONDITION > values[..., -1]
    return regular.reshape(len(matrices), -1).all(axis=1)


@np.errstate(all="ignore")
def tame(points: Points, variables: Variables) -> Points:
    """Drop points at which the arithmetic of any density would overflow."""
    kept = np.ones(count_of(points), dtype=bool)
    for name, values in points.items():
        variable, sizes = variables[name], np.abs(values).reshape(len(kept), variables[name].size)
        reach = 2.0**53 if variable.whole else 2 * float(np.finfo(variable.dtype).max) ** (1 / 3)
        # A share of a simplex is 0 only by underflow.
        zero = (sizes == 0) & (variable.support != "simplex")
        kept &= ((sizes <= reach) & ((sizes >= 1 / reach) | zero)).all(axis=1)
        if variable.support == "covariance" and len(kept):
            kept &= _well_conditioned(values)
    return take(points, kept)


def beyond_bounds(marginal: Marginal, variable: FreeVariable, inside: Point) -> Iterator[Points]:
    """Yield points with one entry just past a bound that the claim states and the model does not.

    Entries cannot move at once here: one that is rightly ruled out would hide the others.
    """
    if isinstance(marginal, Joint) or marginal.circular:
        return
    start = np.ravel(inside[marginal.name])
    for side, stated, declared in zip((-1, 1), marginal.bounds(), variable.bounds, strict=True):
        bound, step = stated.ravel(), np.ones(variable.size)
        if not marginal.discrete:
            step = _step_past(stated, marginal, variable, start)
        outside = bound + side * step
        entries = np.flatnonzero(np.isfinite(bound) & (side * outside <= side * declared.ravel()))
        yield from one_entry_each(inside, marginal.name, entries, outside[entries])


def _step_past(stated: Array, marginal: Marginal, variable: FreeVariable, start: Array) -> Array:
    """Return a step that is more than a bound's rounding, and skips next to no mass."""
    bound, rounding = stated.ravel(), 64 * np.finfo(variable.dtype).eps
    step = np.maximum(1e-7 * np.abs(start - bound), rounding * np.maximum(abs(bound), abs(start)))
    # Under a heavy tail the centre is too far away to be the measure, and the density there is.
    least = np.where(bound == 0, np.inf, max(1e-7, rounding) * np.abs(bound))
    if not np.any(least < step):
        return step
    inside = (bound + np.sign(start - bound) * np.fmin(least, step)).reshape(stated.shape)
    return np.fmin(step, np.maximum(1e-5 / np.ravel(marginal.scipy.pdf(inside)), least))


def one_entry_each(point: Point, name: str, entries: Array, values: Array) -> Iterator[Points]:
    """Yield batches of copies of `point`, each with one of `entries` set to its value."""
    size = np.size(point[name])
    step = max(1, 2**20 // size)
    for block in (slice(first, first + step) for first in range(0, len(entries), step)):
        count = len(entries[block])
        moved = np.tile(np.ravel(point[name]), (count, 1))
        moved[np.arange(count), entries[block]] = values[block]
        yield repeated(point, count) | {name: moved.reshape(count, *np.shape(point[name]))}
