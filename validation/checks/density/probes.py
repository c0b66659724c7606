"""Test points that a claimed distribution picks: in its bulk, in its tails and past its bounds."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from analytic.distributions.families import spread_of
from analytic.distributions.scipy_adapter import full_turn
from analytic.numerics import dirichlet
from analytic.numerics.coordinates import Coordinates
from analytic.numerics.quiet import quiet
from analytic.probing.lines import one_entry_each
from analytic.probing.points import Probes, stretched, well_conditioned, with_far_points
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Point, Points
from validation.checks.density.claimed import start_of_turn
from validation.mcmc.marginals import Joint, Marginal

_TAIL_LEVELS = np.array([1e-3, 1e-5, 1e-7, 1e-9])
# Without a formula, SciPy searches for quantiles entry by entry. Past this many, sds stand in.
_MOST_SEARCHED, _TAIL_SDS = 30, (3, 5, 7, 9)


def around_claim(
    marginal: Marginal, variable: FreeVariable, count: int, rng: np.random.Generator
) -> Probes:
    """Return points of one variable that its claimed distribution picks."""
    with quiet():
        if isinstance(marginal, Joint):
            return _around_joint(marginal, count, rng)
        values = _around_entries(marginal, variable, count, rng)
    return Probes(*({marginal.name: each} for each in values))


def _around_entries(
    marginal: Marginal, variable: FreeVariable, count: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Return a univariate claim's median, `count` values of its bulk, and values far out."""
    if marginal.entrywise and marginal.family:
        # Draws cost far less than quantiles.
        bulk = marginal.scipy.rvs(size=(count, *marginal.shape), random_state=rng).astype(float)
    else:
        strata = rng.permuted(np.indices((count, *marginal.shape))[0], axis=0)
        bulk = marginal.scipy.ppf((strata + rng.random(strata.shape)) / count).astype(float)
    if _has_searched_quantiles(marginal) and variable.size > _MOST_SEARCHED:
        centre = variable.rounded(np.median(bulk, axis=0))
        reaches = np.multiply.outer(_TAIL_SDS, bulk.std(axis=0) + marginal.discrete)
        lower, upper = variable.rounded(centre - reaches), variable.rounded(centre + reaches)
    else:
        quantiles = marginal.quantiles([0.5, *_TAIL_LEVELS, *(1 - _TAIL_LEVELS)])
        centre, (lower, upper) = quantiles[0, ...], np.split(quantiles[1:], 2)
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
        further = _stretched(FreeVariable(marginal.shape), centre, bulk).round()
        return centre, bulk, np.clip(np.r_[tails, further], low, high)
    stated = FreeVariable(marginal.shape, "box", low, high, variable.dtype)
    limits = _inner_limits(stated, tails)
    centre, bulk, tails = (np.clip(x, *limits) for x in (centre, bulk, tails))
    near_bounds = [
        np.where(np.isfinite(bound), bound + share * (centre - bound), centre)
        for bound in (low, high)
        for share in (1e-7, 1e-2)
    ]
    far = np.r_[tails, near_bounds, _stretched(stated, centre, bulk)]
    return centre, bulk, np.clip(far, *_inner_limits(stated, tails))


def _has_searched_quantiles(marginal: Marginal) -> bool:
    inverse = getattr(type(getattr(marginal.scipy, "dist", None)), "_ppf", None)
    return marginal.discrete or inverse is stats.rv_continuous._ppf


def _inner_limits(variable: FreeVariable, tails: Array) -> Array:
    """Return limits just inside the bounds, where a distance from a bound still has some digits."""
    kind = np.finfo(variable.dtype)
    largest = float(kind.max) ** (1 / 3)
    low, high = variable.bounds
    extent = np.abs(tails).max(axis=0)

    def margin(bound: Array) -> Array:
        # At least 64 rounding errors, and at most what gives the distance 40% of a float's digits.
        least, most = 64 * kind.eps * np.abs(bound), kind.eps**0.6 * np.abs(bound)
        distances = np.abs(tails - bound)
        share = 1e-5 * distances.max(axis=0)
        # A bound that should be 0 may have been worked out as a rounding error of the location.
        # A heavy tail dwarfs a real bound too, so the margin stops where the mass starts.
        of_location = np.where(np.abs(bound) < 1e-12 * extent, 64 * np.abs(bound), 0)
        of_location = np.minimum(of_location, distances.min(axis=0))
        return np.nan_to_num(np.clip(share, least, most) + of_location, posinf=0) + 1 / largest

    return np.clip([low + margin(low), high - margin(high)], -largest, largest)


def _stretched(variable: FreeVariable, centre: Array, bulk: Array) -> Array:
    """Stretch on the unconstrained scale, so that the values stay in the support."""
    return stretched(Coordinates({"x": variable}), {"x": np.asarray(centre)}, {"x": bulk})["x"]


def _around_joint(marginal: Marginal, count: int, rng: np.random.Generator) -> Probes:
    name, dist, family = marginal.name, marginal.scipy, marginal.family
    if (spread := spread_of(family, dist)) is None:
        stated, centre = FreeVariable(marginal.shape, "simplex"), dirichlet.mean(dist.alpha)
        bulk = np.maximum(dirichlet.draw(np.tile(dist.alpha, (count, 1)), rng), 1e-30)
    elif len(marginal.shape) == 1:
        stated = FreeVariable(marginal.shape)
        centre = dist.mean if family == "multivariate_normal" else dist.loc
        bulk = np.reshape(dist.rvs(size=count, random_state=rng), (count, *marginal.shape))
    else:
        stated = FreeVariable(marginal.shape, "covariance")
        centre = spread * dist.df if family == "wishart" else spread / dist.df
        bulk = np.reshape(dist.rvs(size=count, random_state=rng), (count, *marginal.shape))
        bulk = bulk[well_conditioned(bulk)]
        bulk = np.resize(bulk if len(bulk) else centre, (count, *marginal.shape))
    if spread is None or stated.support != "box":
        offsets = Coordinates({name: stated}).offsets({name: centre}, {name: bulk})
        spread = 1.5 * np.median(np.abs(offsets), axis=0)
    return with_far_points({name: stated}, {name: centre}, {name: bulk}, spread, rng)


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
