"""Sums over the integers that are left, inside an integral if continuous ones are too."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import special

from analytic.derivation.integrals.nodes import Nodes, single_node
from analytic.distributions.categorical import Categorical
from analytic.numerics.batches import batched, batches
from analytic.probing.effort import Stopped, improper
from analytic.probing.modes import line_search
from analytic.probing.part import Metered, filled, noise_of
from analytic.probing.states import DiscreteEntries, every_state
from analytic.probing.tails import decays
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Point, Points, count_of, repeated, take

#: The most terms in a sum.
MOST_TERMS = 2**20
# An entry with very many states is summed only where it has mass, at first so far from its mode.
_FIRST_REACH = 12
# What is left out of a sum, even weighed by its squared distance, is below the rounding.
_LEFT_OUT = 1e-14
# Distances at which a tail is looked at, up to where a 32-bit integer ends.
_GRID = np.unique(np.round(np.geomspace(1, 2**30, 300)))
# The rounding that a log of a factorial leaves at those distances.
_NOISE_FAR_OUT = 1e-5
_MOST_NODES = 5_000_000

#: From a density of continuous variables, and points to try, to its nodes.
type Integrator = Callable[[Metered, Points], Nodes]


def count_states(variables: Mapping[str, FreeVariable]) -> float:
    """Return the fewest terms that a sum over the integers among `variables` can have."""
    entries = DiscreteEntries(variables)
    return float(np.prod(np.where(entries.wide, 2 * _FIRST_REACH, entries.high - entries.low + 1)))


class _Window(DiscreteEntries):
    """Finds the range of values of each discrete entry in which a density has its mass."""

    def __init__(self, density: Metered) -> None:
        super().__init__(density.variables)
        self.density = density

    def vector(self, point: Point) -> Array:
        return self.vectors(repeated(point, 1))[0]

    def log_density(self, point: Point, vectors: Array) -> Array:
        """Return the log density with the other variables as in `point`, or NaN if it is lost."""
        inside = np.clip(
            np.round(vectors), np.maximum(self.low, -(2**31)), np.minimum(self.high, 2**31)
        )
        at = repeated(point, len(vectors)) | self.points(inside)
        logs, sizes = self.density.log_density_and_size(at)
        logs = np.where(noise_of(sizes, self.density) < 1e-3 * (1 + np.abs(logs)), logs, np.nan)
        return np.where(np.all(inside == np.round(vectors), axis=1), logs, -np.inf)

    def first_window(self) -> tuple[Array, Array]:
        start = self.density.start
        position, wide = self.vector(start), self.wide
        for direction in np.tile(np.eye(len(position))[wide], (2, 1)):
            position = np.round(
                line_search(lambda at: self.log_density(start, at), position, direction)[0]
            )
        low, high = (np.clip(position + s * _FIRST_REACH, self.low, self.high) for s in (-1, 1))
        return np.where(wide, low, self.low), np.where(wide, high, self.high)

    def states(self, low: Array, high: Array) -> Array:
        if np.prod(high - low + 1) > MOST_TERMS:
            raise Stopped(f"the sum over {self.names} needs more than {MOST_TERMS:,} terms")
        return every_state(low, high)

    def reach_needed(self, point: Point, entry: int, sign: int, edge: float) -> float:
        """Return how far past `edge` there is still mass, on a line through the likeliest point."""
        middle = self.vector(point)
        vectors = np.tile(middle, (1 + len(_GRID), 1))
        vectors[1:, entry] = edge + sign * _GRID
        logs = self.log_density(point, vectors)
        distance = np.abs(vectors[1:, entry] - middle[entry])
        per_log = logs[1:] - logs[0] + np.log(distance)
        seen = per_log[np.isfinite(per_log)]
        if len(seen) == len(per_log) and not decays(seen[-10], seen[-1], _NOISE_FAR_OUT):
            raise improper(self.names, "its terms do not decay fast enough")
        # A rise, however low, may lead to a narrow mode between the grid points.
        rising = np.diff(logs[1:], prepend=np.inf) > 1 + 1e-6 * np.abs(logs[1:])
        matters = per_log + 2 * np.log(distance) > np.log(_LEFT_OUT)
        return float(_GRID[matters | rising].max(initial=0))


class _Summed(Metered):
    """`density` with its integers summed over `states`."""

    def __init__(self, density: Metered, states: Points) -> None:
        self.source, self.states, self.effort = density, states, density.effort
        self.variables = {n: v for n, v in density.variables.items() if not v.discrete}
        self.start, self.cost = density.start, density.cost * count_of(states)
        self.copies = count_of(states)

    def terms(self, points: Points) -> Array:
        """Return the log density and its size, each with the axes point and state."""
        count, states = count_of(points), count_of(self.states)
        self.effort.require(count * self.cost)

        def evaluate(batch: slice) -> tuple[Array, Array]:
            row, state = np.divmod(np.arange(batch.start, batch.stop), states)
            return self.source.log_density_and_size(take(points, row) | take(self.states, state))

        return np.reshape(batched(evaluate, count * states, self.width), (2, count, states))

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        def evaluate(rows: slice) -> tuple[Array, Array]:
            logs, sizes = self.terms(take(points, rows))
            total = special.logsumexp(logs, axis=1)
            shares = np.exp(logs - total[:, None])
            return total, np.sum(np.where(shares > 0, shares * sizes, 0.0), axis=1)

        return batched(evaluate, count_of(points), count_of(self.states))


def _masses(values: Array, shares: Array) -> Categorical:
    states = np.unique(values)
    columns = [np.bincount(np.searchsorted(states, v), shares, len(states)) for v in values.T]
    return Categorical(states, np.array(columns))


def _over(density: Metered, states: Points, hints: Points, integrator: Integrator) -> Nodes:
    total = _Summed(density, states)
    outer = integrator(total, hints) if total.variables else single_node(total)
    if len(outer) * count_of(states) > _MOST_NODES * density.effort.scale:
        raise Stopped(f"the sums inside the integral need more than {_MOST_NODES:,} terms")
    if not np.isfinite(outer.log_total):
        raise Stopped(f"a term of the sum over {', '.join(states)} is undefined or infinite")
    logs = special.log_softmax(total.terms(filled(density, outer.points, len(outer)))[0], axis=1)
    node, state = np.nonzero(logs > -np.inf)
    within = np.exp(logs[node, state])

    def draw(count: int, rng: np.random.Generator) -> Points:
        if not total.variables:
            return take(states, rng.choice(state, count, p=within / within.sum()))
        drawn, chosen = outer.draw(count, rng), []
        for rows in batches(count, count_of(states)):
            terms, _ = total.terms(take(filled(density, drawn, count), rows))
            chosen.append(np.argmax(terms + rng.gumbel(size=terms.shape), axis=1))
        return {**drawn, **take(states, np.concatenate(chosen))}

    weights = outer.weights.split(node, within)
    shares = np.bincount(state, weights.fine, count_of(states))
    return Nodes(
        take(outer.points, node) | take(states, state),
        weights,
        outer.log_total,
        draw,
        {**outer.marginals, **{name: _masses(values, shares) for name, values in states.items()}},
        outer.error,
        missed=outer.missed,
    )


def summed(density: Metered, hints: Points, integrator: Integrator) -> Nodes:
    """Sum over a window of states, and widen it until nothing that matters lies outside."""
    discrete = _Window(density)
    low, high = discrete.first_window()
    while True:
        nodes = _over(density, discrete.points(discrete.states(low, high)), hints, integrator)
        values = discrete.vectors(nodes.points)
        likeliest = {**density.start, **take(nodes.points, int(nodes.weights.fine.argmax()))}
        ends = [low.copy(), high.copy()]
        for side, (sign, edge, bound) in enumerate(
            [(-1, low, discrete.low), (1, high, discrete.high)]
        ):
            for entry in np.flatnonzero(edge != bound).tolist():
                width = high[entry] - low[entry] + 1
                at_edge = nodes.weights.fine[values[:, entry] == edge[entry]].sum()
                reach = discrete.reach_needed(likeliest, entry, sign, edge[entry])
                if reach or at_edge * width**3 > _LEFT_OUT:
                    ends[side][entry] += sign * max(1.25 * reach, width) // 1
        if np.array_equal(ends, [low, high]):
            return nodes
        low, high = np.clip(ends, discrete.low, discrete.high)
