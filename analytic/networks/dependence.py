"""How strongly pairs of features depend on each other, given the class.

The measure is the conditional mutual information, from counts of pairs, with the G-test for its
significance. It chooses the arcs of TAN and kDB, and warns of features that naive Bayes counts
twice.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from analytic.numerics.logspace import TINY, special
from analytic.spec import MISSING, Array, Network, Node, Rows, limits

#: Two features, and the share of information that they have in common.
type DependentPair = tuple[str, str, float]

_BLOCK_CELLS = 2**21
# Only as many of the first features are screened as have this many pair counts.
_SCREENED_CELLS = 2_000_000
# Rounding would otherwise break exact ties differently on different machines.
_DIGITS = 12
# The share of information that makes a pair worth naming, and that makes one a copy of the other.
_STRONG, _COPY = 0.4, 0.99
# The chance of naming any independent pair, which Bonferroni's correction shares among the pairs.
_LEVEL = 0.01
# Less than this is the rounding in a constant feature's entropy.
_LEAST_ENTROPY = 1e-9


def _x_log_x(counts: Array) -> Array:
    return np.asarray(counts * np.log(np.where(counts > 0, counts, 1)))


@dataclass(frozen=True, eq=False)
class PairCounts:
    """Counts by class and by two cells, where the cells are all states of all features."""

    network: Network
    counts: Array

    @classmethod
    def of(cls, network: Network, rows: Rows) -> Self:
        features, labels = network.features, rows.codes(network.target)
        cells = sum(len(node.states) for node in features)
        limits.PAIR_CELLS.enforce(len(network.classes) * cells**2, "learning the structure")
        counts = np.zeros((len(network.classes), cells, cells))
        step = _BLOCK_CELLS // max(cells, 1) + 1
        states = {node.name: np.arange(len(node.states))[:, None] for node in features}
        for label in range(len(counts) if features else 0):
            members = np.flatnonzero(labels == label)
            for start in range(0, len(members), step):
                block = members[start : start + step]
                ones = [rows.codes(name)[block] == codes for name, codes in states.items()]
                indicators = np.concatenate(ones).astype(float)
                weighted = indicators if rows.weights is None else indicators * rows.weights[block]
                counts[label] += weighted @ indicators.T
        return cls(network, counts)

    def __add__(self, other: Self) -> Self:
        return replace(self, counts=self.counts + other.counts)

    @cached_property
    def _sizes(self) -> Array:
        return np.array([len(node.states) for node in self.network.features], dtype=int)

    def _by_feature(self, values: Array, *axes: int) -> Array:
        """Add up the cells of each feature, along each of the `axes`."""
        for axis in axes:
            values = np.add.reduceat(values, np.cumsum(self._sizes) - self._sizes, axis=axis)
        return values

    @cached_property
    def _pair_totals(self) -> Array:
        """The cases that show both features of each pair, by class."""
        return self._by_feature(self.counts, 1, 2)

    @cached_property
    def conditional_information(self) -> Array:
        """I(Xi; Xj | Y) in nats, unsmoothed, from the cases that show both. Its diagonal is H."""
        joint = self._by_feature(_x_log_x(self.counts).sum(axis=0), 0, 1)
        single = self._by_feature(_x_log_x(self._by_feature(self.counts, 2)).sum(axis=0), 0)
        total = joint - (single + single.T) + _x_log_x(self._pair_totals).sum(axis=0)
        return np.round(total / np.maximum(self._pair_totals.sum(axis=0), TINY), _DIGITS)

    @cached_property
    def class_information(self) -> Array:
        """I(Xi; Y) in nats."""
        singles = np.einsum("cii->ci", self.counts)
        by_class = self._by_feature(singles, 1)
        cells = self._by_feature(_x_log_x(singles).sum(axis=0) - _x_log_x(singles.sum(axis=0)), 0)
        total = cells - _x_log_x(by_class).sum(axis=0) + _x_log_x(by_class.sum(axis=0))
        return np.round(total / np.maximum(by_class.sum(axis=0), TINY), _DIGITS)

    def p_values(self) -> Array:
        """Return the G-test's p-value for the independence of each pair given the class."""
        # States that never occur in a class add no degrees of freedom there.
        occurs = (np.einsum("cii->ci", self.counts) > 0).astype(int)
        free = np.maximum(self._by_feature(occurs, 1) - 1, 0)
        statistic = 2 * self._pair_totals.sum(axis=0) * np.maximum(self.conditional_information, 0)
        return np.asarray(special.chdtrc(np.maximum(free.T @ free, 1), statistic))

    def strong_pairs(self) -> list[DependentPair]:
        """Return pairs that share much of their information, with that share, largest first."""
        names = [node.name for node in self.network.features]
        if len(names) < 2:
            return []
        information, p = self.conditional_information, self.p_values()
        entropy = np.maximum(np.diag(information), _LEAST_ENTROPY)
        share = np.minimum(information / np.minimum.outer(entropy, entropy), 1)
        pairs = len(names) * (len(names) - 1) / 2
        significant = (p < _LEVEL / pairs) | ((share > _COPY) & (p < _LEVEL))
        strong = np.argwhere(np.triu((share >= _STRONG) & significant, 1))
        ranked = sorted(strong, key=lambda pair: (-share[*pair], -information[*pair]))
        return [(names[i], names[j], float(share[i, j])) for i, j in ranked]


def counted_twice(network: Network, rows: Rows) -> list[DependentPair]:
    """Return strongly dependent features that the network treats as independent given the class."""
    target, columns = network.target, dict(rows.columns)
    linked = [node for node in network.features if node.parents and node.name in columns]
    nodes = [Node(node.name, node.states, (target,)) for node in linked]
    for leaf in network.leaves:
        if leaf.kind != "text" and leaf.by_class and leaf.name in columns:
            columns[leaf.name] = _quartiles(columns[leaf.name])
            nodes.append(Node(leaf.name, tuple("1234"), (target,)))
    cells = np.cumsum([len(node.states) for node in nodes])
    nodes = nodes[: np.searchsorted(len(network.classes) * cells**2, _SCREENED_CELLS)]
    naive = Network((Node(target, network.classes), *nodes), target)
    above = {node.name: network.with_ancestors([node.name]) - {target} for node in nodes}
    pairs = PairCounts.of(naive, replace(rows, columns=columns)).strong_pairs()
    return [pair for pair in pairs if not above[pair[0]] & above[pair[1]]]


def _quartiles(values: Array) -> Array:
    seen = ~np.isnan(values)
    edges = np.quantile(values[seen], [0.25, 0.5, 0.75]) if seen.any() else np.zeros(0)
    return np.where(seen, np.searchsorted(edges, values), MISSING)
