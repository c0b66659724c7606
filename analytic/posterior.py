"""The exact posterior of a network's tables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from analytic import dirichlet
from analytic.classifier import Classifier
from analytic.counting import count_node
from analytic.inference import Tables
from analytic.logspace import special, stats
from analytic.spec import Array, Network, Node, Rows


@dataclass(frozen=True, eq=False)
class NetworkPosterior(Classifier):
    """Independent Dirichlet rows, each the network's prior weights plus `counts`."""

    network: Network
    counts: Mapping[str, Array]

    @classmethod
    def fit(cls, network: Network, rows: Rows) -> Self:
        """Count each table from the cases that show its node and all the node's parents."""
        return cls(network, {node.name: count_node(network, node, rows) for node in network.nodes})

    def update(self, rows: Rows) -> Self:
        """Return the posterior after further `rows`."""
        added = self.fit(self.network, rows)
        return replace(self, counts={n: c + added.counts[n] for n, c in self.counts.items()})

    @cached_property
    def weights(self) -> dict[str, Array]:
        """The posterior Dirichlet weights of every node that is not fixed, by row and state."""
        return {
            node.name: self.network.prior_weights(node) + self.counts[node.name]
            for node in self.network.nodes
            if node.fixed is None
        }

    @cached_property
    def tables(self) -> Tables:
        """The posterior means. Plugged in, they give the exact predictive of one new case."""
        means = {
            node.name: np.array(node.fixed)
            if node.fixed
            else dirichlet.mean(self.weights[node.name])
            for node in self.network.nodes
        }
        return Tables(self.network, means)

    def marginal(self, name: str) -> Any:
        """Return the SciPy Beta distribution of each cell of a node's table."""
        self.network.require_proper_prior()
        weights = self.weights[self.network.node(name).name]
        return stats.beta(weights, dirichlet.rest(weights))

    def local_log_evidence(self, node: Node) -> float:
        counts = self.counts[node.name]
        if node.fixed is not None:
            return float(special.xlogy(counts, node.fixed).sum())
        return dirichlet.log_evidence(self.network.prior_weights(node), counts)

    def log_evidence(self) -> float:
        """Return log P(data) for the sequence of rows: the sum of log B(a + N) / B(a) over rows."""
        self.network.require_proper_prior()
        return sum(self.local_log_evidence(node) for node in self.network.nodes)

    def log_density(self, point: Mapping[str, Any]) -> float:
        """Return the log posterior density at a table of probabilities for each node."""
        return sum(dirichlet.log_density(w, point[name]) for name, w in self.weights.items())

    def log_joint(self, rows: Rows) -> Array:
        return self.tables.log_joint(rows)
