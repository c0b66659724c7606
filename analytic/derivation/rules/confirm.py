"""Whether conditionals are the density's own: their ratio to it must be constant."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from analytic.derivation.rules.base import DIVERGENT_REACH, Conditional
from analytic.numerics.batches import batches
from analytic.numerics.tolerances import COARSE, rounding
from analytic.probing.effort import cheap_count
from analytic.probing.part import Metered, noise_of
from analytic.probing.states import in_every_state
from analytic.spec import Array
from analytic.spec.density import Points, count_of, joined, take

#: Beyond this much rounding in the log density, a match says too little to be called exact.
TOO_NOISY = COARSE / 5
#: The fewest points that a row is tried at.
FEWEST_PROBES = 24
# The farthest quantile is at this Normal score, where 1e-12 of the mass is left.
_FARTHEST, _MOST_IN_THE_MASS = 7.0, 1_000
# Well beyond the mass, a near miss is plain. Still further, another mode would show.
_WIDE, _REMOTE = 8.0, 60.0
# A misfit times the density there, relative to its middle, that moves no result.
_HARMLESS = 1e-11
# Triples of points this close show the rounding, since a smooth misfit barely bends between them.
_TRIPLES, _CLOSE = 3, 1e-3
# The fitted parameters carry rounding too, which grows with the distance from the middle.
_LEVERAGE, _FIT_ERROR = 25.0, 1e-12


@dataclass(frozen=True, eq=False)
class Confirmation:
    """For each row: whether the ratio was constant, and the rounding that could hide a misfit."""

    holds: Array
    noise: Array


@dataclass(frozen=True, eq=False)
class _Gaps:
    """The log density, less the conditionals'. The axes are probe and row."""

    model: Array
    fitted: Array
    size: Array
    sensitivity: Array

    @property
    def excess(self) -> Array:
        """How far the gap is from that at the centre, which is the first probe."""
        gap = self.model - self.fitted
        return gap - gap[0]

    @property
    def drop(self) -> Array:
        return np.abs(self.fitted - self.fitted[0])

    def noise(self, density: Metered) -> Array:
        """Return each row's rounding in the mass: as the terms imply it, and as triples show it."""
        close = slice(1, 1 + 3 * _TRIPLES)
        triples = (self.model - self.fitted)[close].reshape(_TRIPLES, 3, -1)
        bends = np.abs(triples[:, 0] - 2 * triples[:, 1] + triples[:, 2])
        sensitivity = np.fmax(self.sensitivity[0], np.median(self.sensitivity[close], axis=0))
        return (
            noise_of(self.size[0], density) + np.nan_to_num(np.median(bends, axis=0)) + sensitivity
        )

    def tolerance(self, noise: Array, epsilon: float) -> Array:
        of_the_values = rounding(self.size + self.size[0], epsilon) + 4 * self.sensitivity
        of_the_fit = (4 * noise + _FIT_ERROR) * (np.nan_to_num(self.drop, posinf=0.0) + _LEVERAGE)
        return of_the_values + of_the_fit

    def matches(self, tolerance: Array) -> Array:
        level = np.isfinite(self.model) & (np.abs(self.excess) <= tolerance)
        return np.where(self.fitted == -np.inf, self.model == -np.inf, level)


def nudged(values: Points, epsilon: float) -> dict[str, Array]:
    """Move each number by a few units in its last place, neighbours in opposite directions."""
    signs = {n: np.resize([1, -1, -1], v.shape[1:]) for n, v in values.items()}
    return {name: v * (1 - 2 * epsilon * signs[name]) for name, v in values.items()}


def sensitivity_of(
    conditional: Conditional, values: Points, fitted: Array, epsilon: float
) -> Array:
    """Return how much the last digits of `values` matter to the conditional's log density there."""
    own = {name: values[name] for name in conditional.variables}
    moved, _ = conditional.log_density_and_size(nudged(own, epsilon))
    return np.nan_to_num(np.abs(moved - fitted), nan=0.0, posinf=np.inf)


def _tiled(conditional: Conditional, times: int) -> Conditional:
    return (
        conditional.rows(np.tile(np.arange(len(conditional)), times)) if times > 1 else conditional
    )


def _measure(
    density: Metered, conditionals: Sequence[Conditional], points: Points, probes: Points
) -> _Gaps:
    """`probes` has values for the conditionals' variables, behind the axes probe and row."""
    results = []
    rows, footprint = (
        count_of(points),
        density.width + sum(conditional.footprint for conditional in conditionals),
    )
    for block in batches(count_of(probes), rows * footprint):
        times = block.stop - block.start
        at = take(points, np.tile(np.arange(rows), times))
        at |= {name: v[block].reshape(-1, *v.shape[2:]) for name, v in probes.items()}
        model, size = density.log_density_and_size(at)
        fitted, sensitivity = np.zeros((2, len(model)))
        for conditional in conditionals:
            tiled = _tiled(conditional, times)
            value, own_size = tiled.log_density_and_size(at)
            fitted, size = fitted + value, size + own_size
            sensitivity += sensitivity_of(tiled, at, value, density.epsilon)
        results.append(np.reshape([model, fitted, size, sensitivity], (4, times, rows)))
    return _Gaps(*np.concatenate(results, axis=1))


def _spread(rng: np.random.Generator, count: int, conditional: Conditional, reach: float) -> Array:
    """Return `count` values for each score, which cover -`reach` to `reach` in its own order."""
    levels = np.linspace(-reach, reach, count)[:, None, None] + np.zeros(
        (len(conditional), conditional.scores)
    )
    inner = np.abs(levels) < reach
    return rng.permuted(levels + inner * rng.uniform(-1, 1, levels.shape) * reach / count, axis=0)


def _positions(conditional: Conditional, numbers: Array, by_quantile: bool) -> Points:
    parts = []
    for block in batches(len(numbers), len(conditional) * conditional.footprint):
        tiled, flat = (
            _tiled(conditional, block.stop - block.start),
            numbers[block].reshape(-1, conditional.scores),
        )
        values = tiled.at(flat) if by_quantile else tiled.away(flat)
        parts.append({n: v.reshape(-1, len(conditional), *v.shape[1:]) for n, v in values.items()})
    return joined(*parts)


def _probes(
    conditionals: Sequence[Conditional],
    count: int,
    even: int,
    rng: np.random.Generator,
    divergent: bool,
) -> tuple[Points, Array]:
    """Return test points, and the kind of each: centre, triple, mass, wide or remote.

    `even` more points in the mass have equal shares of it between them.
    """
    mass, remote = min(count // 4 + 2, _MOST_IN_THE_MASS), count // 12 + 1
    wide = count - 1 - 3 * _TRIPLES - mass - remote
    sizes = {
        "centre": 1,
        "triple": 3 * _TRIPLES,
        "mass": mass + even,
        "wide": wide,
        "remote": remote,
    }
    probes: dict[str, Array] = {}
    for conditional in conditionals:
        bulk = rng.normal(size=(_TRIPLES, len(conditional), conditional.scores))
        triples = [z + step * _CLOSE for z in bulk for step in (-1, 0, 1)]
        shares = rng.permuted(np.indices((even, len(conditional), conditional.scores))[0], axis=0)
        evenly = special.ndtri((shares + rng.uniform(0.01, 0.99, shares.shape[1:])) / even)
        scores = np.concatenate([triples, _spread(rng, mass, conditional, _FARTHEST), evenly])
        reach = DIVERGENT_REACH if divergent else _REMOTE
        steps = np.concatenate(
            [_spread(rng, wide, conditional, _WIDE), _spread(rng, remote, conditional, reach)]
        )
        centre = {name: values[None] for name, values in conditional.centre().items()}
        probes |= joined(
            centre,
            _positions(conditional, scores, not divergent),
            _positions(conditional, steps, False),
        )
    return probes, np.repeat([*sizes], [*sizes.values()])


def _states(
    density: Metered, conditionals: Sequence[Conditional], mass: Points, rng: np.random.Generator
) -> Points:
    """Return probes from `mass`, with the conditionals' integers in every state."""
    variables = {
        name: v for conditional in conditionals for name, v in conditional.variables.items()
    }
    rows, alone = len(conditionals[0]), sum(conditional.scores for conditional in conditionals) == 1
    # Only the first row's probes are drawn on. Each row takes its own of the same number.
    first = {name: mass[name][:, 0] for name, v in variables.items() if v.discrete}
    first["probe number"] = np.arange(count_of(mass))
    states = in_every_state({} if alone else variables, first, rows * density.cost, rng)
    probes = take(mass, states.pop("probe number"))
    return probes | {name: np.repeat(v[:, None], rows, axis=1) for name, v in states.items()}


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
    More than the fewest points make a final check, which adds a stratified sample if that is cheap.
    """
    divergent = any(conditional.divergent.any() for conditional in conditionals)
    cost = count_of(points) * (
        density.cost + sum(conditional.footprint for conditional in conditionals)
    )
    even = cheap_count(cost) if count > FEWEST_PROBES and not divergent else 0
    probes, kinds = _probes(conditionals, count, even, rng, divergent)
    if not divergent:
        probes = joined(probes, _states(density, conditionals, take(probes, kinds == "mass"), rng))
        kinds = np.append(kinds, ["mass"] * (count_of(probes) - len(kinds)))
    if hints and not divergent:
        rows = np.zeros(count_of(points), dtype=int)
        probes = joined(probes, {name: hints[name][:, None][:, rows] for name in probes})
        kinds = np.append(kinds, ["remote"] * (count_of(probes) - len(kinds)))
    found = _measure(density, conditionals, points, probes)
    # A long, thin Normal is fitted only as well as its width is known at its length.
    noise = found.noise(density) + density.epsilon * sum(
        conditional.loss for conditional in conditionals
    )
    tolerance = found.tolerance(noise, density.epsilon)
    passes = found.matches(tolerance)
    if not divergent:
        passes |= _excused(
            found,
            kinds[:, None],
            tolerance,
            sum(conditional.scores for conditional in conditionals),
        )
    return Confirmation(passes.all(axis=0), noise)


def _excused(found: _Gaps, kinds: Array, tolerance: Array, entries: int) -> Array:
    """Flag the probes beyond the mass at which a mismatch says nothing against the conditionals."""
    excess, drop, wide, remote = found.excess, found.drop, kinds == "wide", kinds == "remote"
    underflows = ~np.isfinite(found.model) | ((found.fitted == -np.inf) & ~np.isfinite(tolerance))
    more_mass = np.isfinite(found.model) & (excess > tolerance + 1 + 1e-3 * drop)
    # A term loses its digits before it underflows, which is harmless where there is no mass.
    saturates = ((wide | remote) & underflows).any(axis=0)
    harmless = (np.log(np.abs(excess)) - drop / entries < np.log(_HARMLESS)) & (excess < drop / 20)
    return (
        (wide & underflows & (found.model != np.inf))
        | (remote & ~more_mass)
        | (saturates & harmless)
    )
