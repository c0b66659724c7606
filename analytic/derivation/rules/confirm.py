"""Whether fitted conditionals are the density's own, by the log-ratio test.

Each row, which is one value of the other variables, is a test of its own. The conditionals pick the
test points, of these kinds: their "centre"; close "triple"s, which show the rounding; points in
their "mass"; "wide" and "remote" points beyond it; and each "state" of discrete variables.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from analytic.derivation.rules.base import DIVERGENT_REACH, Conditional
from analytic.numerics.batches import batches
from analytic.numerics.tolerances import COARSE, FARTHEST_SCORE, rounding
from analytic.probing.effort import cheap_count
from analytic.probing.log_ratio import LogRatio
from analytic.probing.part import Metered, noise_of
from analytic.probing.states import in_every_state
from analytic.spec import Array
from analytic.spec.density import Points, count_of, joined, take

#: The fewest points that a row is tried at.
FEWEST_PROBES = 24
# Beyond this much rounding in the log density, a match says too little to be called exact.
_TOO_NOISY = COARSE / 5
_MOST_IN_THE_MASS = 1_000
# For `Conditional.away`. At wide points a near miss is plain, and at remote ones another mode.
_WIDE_STEPS, _REMOTE_STEPS = 8.0, 60.0
# A misfit is harmless if it is below this when multiplied by the density relative to the middle.
_HARMLESS = 1e-11
# A smooth misfit has almost no second difference over three close points, so that shows rounding.
_TRIPLES, _TRIPLE_SPACING = 3, 1e-3
# The fitted parameters carry rounding too. Its effect grows with a point's depth below the middle,
# in the log, plus `_LEAST_DEPTH`.
_LEAST_DEPTH, _FIT_ERROR = 12.5, 1e-12


@dataclass(frozen=True, eq=False)
class Confirmation:
    """For each row: whether the ratio was constant, and whether rounding could hide a misfit."""

    holds: Array
    noisy: Array

    @property
    def exact(self) -> bool:
        return bool(np.all(self.holds & ~self.noisy))


def confirm(
    density: Metered,
    conditionals: Sequence[Conditional],
    points: Points,
    rng: np.random.Generator,
    count: int = FEWEST_PROBES,
    hints: Points | None = None,
) -> Confirmation:
    """Test the product of `conditionals` at `count` points in each row, moving all entries at once.

    Where they have mass, the ratio must be constant to within rounding. Beyond, a model may
    underflow, but must not have mass that they lack. `hints` are further points to try.
    """
    groups = _test_points(density, conditionals, count, hints, rng)
    kinds = np.repeat([*groups], [*map(count_of, groups.values())])[:, None]
    model, fitted, size, sensitivity = _evaluate(
        density, conditionals, points, joined(*groups.values())
    )
    in_triples = kinds[:, 0] == "triple"
    by_triple = (model - fitted)[in_triples].reshape(_TRIPLES, 3, -1)
    second_differences = np.diff(by_triple, 2, axis=1)[:, 0]
    # The rounding in the mass: as the terms imply it, as the triples show it, and from the fit.
    noise = (
        noise_of(size[0], density)
        + np.fmax(sensitivity[0], np.median(sensitivity[in_triples], axis=0))
        + np.nan_to_num(np.median(np.abs(second_differences), axis=0))
        + density.epsilon * sum(each.amplification for each in conditionals)
    )
    depth = np.abs(fitted - fitted[0])
    of_the_fit = (4 * noise + _FIT_ERROR) * (np.nan_to_num(depth, posinf=0.0) + _LEAST_DEPTH)
    tolerance = rounding(size, density.epsilon) + 4 * sensitivity + of_the_fit
    ratio = LogRatio(model, fitted, tolerance, kinds == "centre")
    matches = ratio.shared & (np.abs(ratio.errors) <= ratio.allowed)
    matches |= (model == -np.inf) & (fitted == -np.inf)
    if not any(each.divergent.any() for each in conditionals):
        matches |= _excused(ratio, kinds, depth, sum(each.scores for each in conditionals))
    return Confirmation(matches.all(axis=0), ~(noise < _TOO_NOISY))


def _excused(ratio: LogRatio, kinds: Array, depth: Array, entries: int) -> Array:
    """Flag the points beyond the mass at which a mismatch says nothing against the conditionals."""
    wide, remote, excess = kinds == "wide", kinds == "remote", ratio.errors
    underflows = ~np.isfinite(ratio.model) | (
        (ratio.claim == -np.inf) & ~np.isfinite(ratio.allowed)
    )
    more_mass = np.isfinite(ratio.model) & (excess > ratio.allowed + 1 + 1e-3 * depth)
    # Where the conditionals underflow, the model must at least be lower than in their mass.
    highest = np.max(ratio.model, axis=0, where=~(wide | remote) & ratio.shared, initial=-np.inf)
    more_mass |= ratio.one_sided & (ratio.model > highest + 1 + 1e-3 * np.abs(highest))
    # A term loses its digits before it underflows, which is harmless where there is no mass.
    saturates = ((wide | remote) & underflows).any(axis=0)
    harmless = (np.log(np.abs(excess)) - depth / entries < np.log(_HARMLESS)) & (
        excess < depth / 20
    )
    return (
        (wide & underflows & (ratio.model != np.inf))
        | (remote & ~more_mass)
        | (saturates & harmless)
    )


def _evaluate(
    density: Metered, conditionals: Sequence[Conditional], points: Points, probes: Points
) -> Array:
    """Return both log densities, their terms' size and their sensitivity, by probe and row."""
    results, rows = [], count_of(points)
    footprint = density.width + sum(each.footprint for each in conditionals)
    for block in batches(count_of(probes), rows * footprint):
        times = block.stop - block.start
        at = take(points, np.tile(np.arange(rows), times))
        at |= {name: v[block].reshape(-1, *v.shape[2:]) for name, v in probes.items()}
        model, size = density.log_density_and_size(at)
        own = [each.tiled(times).evaluate(at, density.epsilon) for each in conditionals]
        fitted, own_size, sensitivity = np.sum(own, axis=0)
        results.append(np.reshape([model, fitted, size + own_size, sensitivity], (4, times, rows)))
    return np.concatenate(results, axis=1)


def _test_points(
    density: Metered,
    conditionals: Sequence[Conditional],
    count: int,
    hints: Points | None,
    rng: np.random.Generator,
) -> dict[str, Points]:
    """Return the points of each kind. Their values have the axes probe and row first.

    More than the fewest points make a final check, which adds a stratified sample if that is cheap.
    """
    rows, divergent = len(conditionals[0]), any(each.divergent.any() for each in conditionals)
    cost = rows * (density.cost + sum(each.footprint for each in conditionals))
    strata = cheap_count(cost) if count > FEWEST_PROBES and not divergent else 0
    each_own = [_points_of(each, count, strata, divergent, rng) for each in conditionals]
    groups: dict[str, Points] = {
        kind: {name: values for own in each_own for name, values in own[kind].items()}
        for kind in each_own[0]
    }
    if divergent:
        return groups
    if sum(each.scores for each in conditionals) > 1:
        groups["state"] = _in_other_states(density, conditionals, groups["mass"], rng)
    if hints:
        in_each_row = {n: np.repeat(hints[n][:, None], rows, axis=1) for n in groups["remote"]}
        groups["remote"] = joined(groups["remote"], in_each_row)
    return groups


def _points_of(
    conditional: Conditional, count: int, strata: int, divergent: bool, rng: np.random.Generator
) -> dict[str, Points]:
    """Return one conditional's points of each kind. A divergent one has no quantiles to go by."""
    shape = len(conditional), conditional.scores

    def across(count: int, reach: float) -> Array:
        """Return numbers from -`reach` to `reach`, in another order for each entry."""
        levels = np.linspace(-reach, reach, count)[:, None, None] + np.zeros(shape)
        jitter = (np.abs(levels) < reach) * rng.uniform(-1, 1, levels.shape) * reach / count
        return rng.permuted(levels + jitter, axis=0)

    def values(numbers: Array, *, by_quantile: bool) -> Points:
        parts = []
        for block in batches(len(numbers), len(conditional) * conditional.footprint):
            tiled = conditional.tiled(block.stop - block.start)
            found = (tiled.at if by_quantile else tiled.away)(numbers[block].reshape(-1, shape[1]))
            parts.append({n: v.reshape(-1, shape[0], *v.shape[1:]) for n, v in found.items()})
        return joined(*parts)

    mass, remote = min(count // 4 + 2, _MOST_IN_THE_MASS), count // 12 + 1
    wide = count - 1 - 3 * _TRIPLES - mass - remote
    triples = [
        z + k * _TRIPLE_SPACING for z in rng.normal(size=(_TRIPLES, *shape)) for k in (-1, 0, 1)
    ]
    stratum = rng.permuted(np.indices((strata, *shape))[0], axis=0)
    stratified = special.ndtri((stratum + rng.uniform(0.01, 0.99, shape)) / strata)
    scores = np.concatenate([triples, across(mass, FARTHEST_SCORE), stratified])
    steps = np.r_[
        across(wide, _WIDE_STEPS), across(remote, DIVERGENT_REACH if divergent else _REMOTE_STEPS)
    ]
    near, far = values(scores, by_quantile=not divergent), values(steps, by_quantile=False)
    return {
        "centre": {name: middle[None] for name, middle in conditional.centre().items()},
        "triple": take(near, slice(len(triples))),
        "mass": take(near, slice(len(triples), None)),
        "wide": take(far, slice(wide)),
        "remote": take(far, slice(wide, None)),
    }


def _in_other_states(
    density: Metered, conditionals: Sequence[Conditional], mass: Points, rng: np.random.Generator
) -> Points:
    """Return points from `mass`, with their discrete variables in every state."""
    variables = {n: v for each in conditionals for n, v in each.variables.items() if v.discrete}
    rows = next(iter(mass.values())).shape[1]
    # The states are chosen for the first row. The variable "" carries each point's index along, so
    # that every row can take its own point of that index.
    first = {name: mass[name][:, 0] for name in variables} | {"": np.arange(count_of(mass))}
    states = dict(in_every_state(variables, first, rows * density.cost, rng))
    points = take(mass, states.pop(""))
    return points | {name: np.repeat(v[:, None], rows, axis=1) for name, v in states.items()}
