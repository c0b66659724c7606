"""The marginals of collapsed variables, when their conditionals at all nodes would not fit.

The moments are added up over every node, batch by batch. A CDF mixes a systematic sample of them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from analytic.derivation.integrals.nodes import Nodes
from analytic.distributions.base import Distribution
from analytic.distributions.mixture import MixtureDistribution, Weights
from analytic.distributions.replicated import REPLICATES, ReplicatedWeights
from analytic.numerics.batches import batches
from analytic.probing.effort import Stopped
from analytic.spec import Array
from analytic.spec.density import Points, as_rows, take

# The sample holds about so many numbers, in no fewer and no more nodes than these.
_KEPT, _NODES = 5e6, (256, 4_096)

#: From points of what was left, each collapsed variable's conditional at them.
type Conditionals = Callable[[Points], Mapping[str, Distribution]]


class StreamedMixture(MixtureDistribution):
    """`error` is that which quasi-Monte Carlo leaves in the moments, in sds."""

    def __init__(
        self, sample: MixtureDistribution, moments: tuple[Array, Array], error: float
    ) -> None:
        super().__init__(sample.components, sample.weights)
        self._moments, self.error = moments, error

    @property
    def standard_error(self) -> float:
        """A bound for the CDF, which is an average of numbers from 0 to 1."""
        return 0.5 / np.sqrt(len(self.weights.fine))


@dataclass(frozen=True, eq=False)
class _Totals:
    """One variable's weighted sums, in units of the sample's means and sds.

    `sums` has the axes moment, replicate and entry. `largest` bounds the second moments at a node.
    """

    sample: MixtureDistribution
    sums: Array
    largest: Array

    def add(self, conditional: Distribution, rows: slice, shares: Array) -> None:
        means, variances = (m.reshape(-1, self.sample.size) for m in conditional.moments())
        middle, spread = self.sample.moments()
        offsets = (means - middle) / np.sqrt(spread)
        squares = offsets**2 + variances / spread
        self.largest[rows] = squares.max(axis=1)
        weighted = shares.any(axis=0)[:, None]
        self.sums[:] += shares @ np.where(weighted, [np.ones(means.shape), offsets, squares], 0.0)

    def marginal(self, name: str, weights: Weights) -> StreamedMixture:
        if not np.isfinite(weights.mean_of(self.largest[:, None])[0]):
            raise Stopped(f"{name} has too many entries to tell whose variances are finite")
        (middle, spread), (_, mean, square) = self.sample.moments(), self.sums.sum(axis=1)
        variance, error = square - mean**2, 0.0
        if isinstance(weights, ReplicatedWeights):
            masses, firsts, seconds = self.sums
            of_means = (firsts - masses * mean) / np.sqrt(variance)
            of_sds = ((seconds - 2 * mean * firsts + masses * mean**2) / variance - masses) / 2
            error = weights.error_between(np.hstack([of_means, of_sds])).max()
            error += weights.unseen(self.largest[:, None] / 2)[0]
        return StreamedMixture(
            self.sample, (middle + np.sqrt(spread) * mean, spread * variance), float(error)
        )


def streamed(nodes: Nodes, given: Conditionals, kept: int) -> dict[str, Distribution]:
    """Return the marginals. The conditionals at one node hold `kept` numbers."""
    weights, count = nodes.weights, int(np.clip(_KEPT / kept, *_NODES)) // REPLICATES * REPLICATES
    # In order along one variable, so that the sample is stratified by it.
    order = np.argsort(as_rows(nodes.points)[:, 0], kind="stable")
    chosen = order[Weights.exact(weights.fine[order]).systematic_sample(count)]
    even, numbers = np.full(count, 1 / count), np.arange(count) % REPLICATES
    equal = ReplicatedWeights(even, even, even == 0, replicate=numbers)
    totals = {
        name: _Totals(
            MixtureDistribution(each, equal),
            np.zeros((3, REPLICATES, each.size // count)),
            np.zeros(len(nodes)),
        )
        for name, each in given(take(nodes.points, chosen)).items()
    }
    replicate = (
        weights.replicate if isinstance(weights, ReplicatedWeights) else np.zeros(len(nodes))
    )
    for rows in batches(len(nodes), kept):
        shares = weights.fine[rows] * (replicate[rows] == np.arange(REPLICATES)[:, None])
        for name, conditional in given(take(nodes.points, rows)).items():
            totals[name].add(conditional, rows, shares)
    return {name: each.marginal(name, weights) for name, each in totals.items()}
