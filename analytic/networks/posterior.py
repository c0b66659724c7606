"""The exact posterior of a network's tables and leaves."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from analytic.networks.classifier import KnownNetwork, Posterior, SingleNetwork
from analytic.networks.counts import count_leaf, count_node, regrown
from analytic.networks.leaves import KINDS, LeafPosterior, Likelihood
from analytic.networks.tables import Tables
from analytic.numerics import dirichlet
from analytic.numerics.logspace import special, stats
from analytic.spec import Array, Frozen, Network, Rows


@dataclass(frozen=True, eq=False)
class NetworkPosterior(SingleNetwork, Posterior):
    """Independent Dirichlet rows, each the network's prior weights plus `counts`.

    For a leaf, `counts` holds its sufficient statistics.
    """

    network: Network
    counts: Mapping[str, Array]

    @classmethod
    def fit(cls, network: Network, rows: Rows) -> Self:
        """Count each table from the cases that show its node and all the node's parents."""
        counts = {node.name: count_node(network, node, rows) for node in network.nodes}
        return cls(network, counts | {f.name: count_leaf(network, f, rows) for f in network.leaves})

    def __add__(self, other: "NetworkPosterior") -> Self:
        """Return the posterior from the data of both, with the prior counted once."""
        adders = {leaf.name: KINDS[leaf.kind].add for leaf in self.network.leaves}
        added = {n: adders.get(n, np.add)(mine, other.counts[n]) for n, mine in self.counts.items()}
        return replace(self, counts=added)

    def update(self, rows: Rows) -> Self:
        """Return the posterior after further `rows`."""
        return self + self.fit(self.network, rows)

    def grown(self, network: Network) -> Self:
        """Return the same counts in a network that has further states or words."""
        return replace(self, network=network, counts=regrown(self.counts, self.network, network))

    def pooled(self) -> Self:
        """Return the posterior of a naive network's features without their arcs."""
        counts = dict(self.counts)
        for node in self.network.features:
            counts[node.name] = counts[node.name].sum(axis=0, keepdims=True)
        for leaf in self.network.leaves:
            counts[leaf.name] = reduce(KINDS[leaf.kind].add, counts[leaf.name][:, None])
        return replace(self, network=self.network.without_arcs(), counts=counts)

    @cached_property
    def weights(self) -> dict[str, Array]:
        """The posterior Dirichlet weights of every node that is not fixed, by row and state."""
        learned = (node for node in self.network.nodes if node.fixed is None)
        return {n.name: self.network.prior_weights(n) + self.counts[n.name] for n in learned}

    @cached_property
    def leaves(self) -> dict[str, LeafPosterior]:
        network = self.network
        return {f.name: KINDS[f.kind](network, f, self.counts[f.name]) for f in network.leaves}

    def with_fixed(self, learned: Mapping[str, Array]) -> Tables:
        fixed = {node.name: np.array(node.fixed) for node in self.network.nodes if node.fixed}
        return Tables(self.network, {**learned, **fixed})

    @cached_property
    def tables(self) -> Tables:
        """The posterior means. Plugged in, they give the exact predictive of one new case."""
        return self.with_fixed({name: dirichlet.mean(w) for name, w in self.weights.items()})

    @property
    def likelihoods(self) -> dict[str, Likelihood]:
        return {name: leaf.log_predictive for name, leaf in self.leaves.items()}

    def draw(self, rng: np.random.Generator) -> KnownNetwork:
        self.network.require_proper_prior()
        tables = self.with_fixed({name: dirichlet.draw(w, rng) for name, w in self.weights.items()})
        leaves = {name: leaf.at(leaf.draw(rng)) for name, leaf in self.leaves.items()}
        return KnownNetwork(self.network, tables, leaves)

    def marginal(self, name: str) -> Frozen:
        """Return the SciPy Beta distribution of each cell of a node's table."""
        self.network.require_proper_prior()
        weights = self.weights[self.network.node(name).name]
        return stats.beta(weights, dirichlet.rest(weights))

    def local_log_evidence(self, name: str) -> float:
        self.network.require_proper_prior()
        if name in self.leaves:
            return self.leaves[name].log_evidence()
        node, counts = self.network.node(name), self.counts[name]
        if node.fixed is not None:
            return float(special.xlogy(counts, node.fixed).sum())
        return dirichlet.log_evidence(self.network.prior_weights(node), counts)

    def log_evidence(self) -> float:
        """Return log P(data) for the sequence of rows: the sum of log B(a + N) / B(a) over rows."""
        return sum(map(self.local_log_evidence, self.counts))

    def local_log_density(self, name: str, point: Any) -> float:
        if name in self.leaves:
            return self.leaves[name].log_density(point)
        return dirichlet.log_density(self.weights[name], point) if name in self.weights else 0.0

    def log_density(self, point: Mapping[str, Any]) -> float:
        """Return the log posterior density at parameters for each node and leaf."""
        return sum(self.local_log_density(name, point[name]) for name in self.counts)
