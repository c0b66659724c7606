"""Sums over the integers that are left, inside an integral if continuous ones are too."""

from collections.abc import Callable

import numpy as np
from scipy import special

from analytic.derivation.integrals.nodes import Nodes, single_node
from analytic.distributions.categorical import Categorical
from analytic.numerics.batches import batched, batches
from analytic.probing.effort import Stopped
from analytic.probing.part import Metered, filled
from analytic.probing.states import every_state
from analytic.probing.window import Window
from analytic.spec import Array
from analytic.spec.density import Points, count_of, take

#: The most terms in a sum.
MOST_TERMS = 2**20
_MOST_NODES = 5_000_000

#: From a density of continuous variables, and points to try, to its nodes.
type Integrator = Callable[[Metered, Points], Nodes]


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
    """Return each column's table of masses, from rows of states and their shares."""
    states = np.unique(values)
    columns = [np.bincount(np.searchsorted(states, v), shares, len(states)) for v in values.T]
    return Categorical(states, np.array(columns))


def _over(density: Metered, states: Points, hints: Points, integrator: Integrator) -> Nodes:
    """Integrate the sum over `states`, and split each node into one for each state."""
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
    window = Window(density, density.variables)
    ends = np.array(window.first_window())
    while True:
        if np.prod(ends[1] - ends[0] + 1) > MOST_TERMS:
            raise Stopped(f"the sum over {window.names} needs more than {MOST_TERMS:,} terms")
        nodes = _over(density, window.points(every_state(*ends)), hints, integrator)
        masses = nodes.weights.fine @ (window.vectors(nodes.points) == ends[:, None])
        likeliest = {**density.start, **take(nodes.points, int(nodes.weights.fine.argmax()))}
        if np.array_equal(wider := window.widened(ends, masses, likeliest), ends):
            return nodes
        ends = wider
