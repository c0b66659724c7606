"""Finds features whose information a network counts twice."""

from dataclasses import replace

import numpy as np

from analytic.networks.dependence import PairCounts
from analytic.spec import MISSING, Array, Network, Node
from twinbayes.networks.leaf_kinds import LEAF_KINDS
from twinbayes.networks.record import DependentPairs
from twinbayes.networks.training import CodedSource

# Pairs are screened on the first rows and features only, which keeps a large fit fast.
_SCREENED_ROWS, _SCREENED_CELLS = 10_000, 2_000_000
_PAIRS_KEPT = 10


def counted_twice(network: Network, source: CodedSource) -> DependentPairs:
    """Return strongly dependent features that the network treats as independent given the class."""
    rows = source.head(_SCREENED_ROWS)
    target, columns = network.target, dict(rows.columns)
    linked = [node for node in network.features if node.parents and node.name in columns]
    nodes = [Node(node.name, node.states, (target,)) for node in linked]
    for leaf in network.leaves:
        if LEAF_KINDS[leaf.kind].is_ordered and leaf.by_class and leaf.name in columns:
            columns[leaf.name] = _quartiles(columns[leaf.name])
            nodes.append(Node(leaf.name, tuple("1234"), (target,)))
    cells = np.cumsum([len(node.states) for node in nodes])
    nodes = nodes[: np.searchsorted(len(network.classes) * cells**2, _SCREENED_CELLS)]
    plain = Network((Node(target, network.classes), *nodes), target)
    above = {node.name: network.with_ancestors([node.name]) - {target} for node in nodes}
    pairs = PairCounts.of(plain, replace(rows, columns=columns)).counted_twice()
    return tuple(pair for pair in pairs if not above[pair[0]] & above[pair[1]])[:_PAIRS_KEPT]


def _quartiles(values: Array) -> Array:
    seen = ~np.isnan(values)
    edges = np.quantile(values[seen], [0.25, 0.5, 0.75]) if seen.any() else np.zeros(0)
    return np.where(seen, np.searchsorted(edges, values), MISSING)


def strongest(new: DependentPairs, old: DependentPairs) -> DependentPairs:
    shares = {(first, second): share for first, second, share in (*new, *old)}
    ranked = sorted(shares, key=lambda pair: -shares[pair])
    return tuple((*pair, shares[pair]) for pair in ranked[:_PAIRS_KEPT])
