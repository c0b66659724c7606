"""The exact posterior of a network's tables and leaves, which the data enter as counts alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from analytic.networks.classifier import KnownNetwork, Posterior, SingleNetwork
from analytic.networks.leaves import KINDS, LeafPosterior, Likelihood
from analytic.networks.tables import Tables
from analytic.numerics import dirichlet
from analytic.numerics.logspace import special, stats
from analytic.numerics.tabulation import cross_tabulate
from analytic.spec import Array, Frozen, Network, Node, Rows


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
        counts = {node.name: _count(network, node, rows) for node in network.nodes}
        if network.leaves:
            classes = rows.codes(network.target)[:, None] == np.arange(len(network.classes))
            counts |= leaf_statistics(network, rows, classes)
        return cls(network, counts)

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
        old, counts = self.network, {}
        for before, after in zip(_as_nodes(old), _as_nodes(network), strict=True):
            table = self.counts[before.name]
            parents = np.ix_(*(_positions(old.node(n), network.node(n)) for n in before.parents))
            rows = network.row_of_combination(after)[parents].reshape(-1, 1)
            # The statistics of numbers and counts have no states, and keep their columns.
            columns = _positions(before, after) or range(table.shape[1])
            larger = np.zeros((network.shape(after)[0], len(after.states) or len(columns)))
            larger[rows, columns] = table[old.row_of_combination(before).ravel()]
            counts[before.name] = larger
        return replace(self, network=network, counts=counts)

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


def _count(network: Network, node: Node, rows: Rows) -> Array:
    """Return the node's counts by row and state, from the cases that show it and its parents."""
    columns = [rows.codes(name) for name in (*node.parents, node.name)]
    sizes = (*network.parent_sizes(node), len(node.states))
    counts = cross_tabulate(columns, sizes, rows.weights).reshape(-1, len(node.states))
    if node.shared_rows is None:
        return counts
    merged = np.zeros(network.shape(node))
    np.add.at(merged, np.array(node.shared_rows), counts)
    return merged


def leaf_statistics(network: Network, rows: Rows, classes: Array) -> dict[str, Array]:
    """Return each leaf's sufficient statistics, given each case's probability of each class."""
    weights = rows.frequencies[:, None]
    by_class, statistics = classes * weights, {}
    for leaf in network.leaves:
        statistics[leaf.name] = np.zeros(network.leaf_shape(leaf))
        if leaf.name in rows.columns:
            membership = by_class if leaf.by_class else np.array(weights)
            statistics[leaf.name] = KINDS[leaf.kind].summarise(rows.columns[leaf.name], membership)
    return statistics


def _as_nodes(network: Network) -> list[Node]:
    return [*network.nodes, *map(network.leaf_as_node, network.leaves)]


def _positions(before: Node, after: Node) -> list[int]:
    """Return where each state of a node is among those that it has after growing."""
    index = {state: position for position, state in enumerate(after.states)}
    return [index[state] for state in before.states]
