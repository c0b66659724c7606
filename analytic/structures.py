"""Structures read off pair counts. Every learner returns a `Network`."""

from dataclasses import replace

import numpy as np

from analytic import dirichlet
from analytic.dependence import PairCounts
from analytic.posterior import NetworkPosterior
from analytic.spec import Array, Network, Node, limits, unknown_name


def tree_augmented(pairs: PairCounts, root: str | None = None) -> Network:
    """Return TAN: the maximum spanning tree of I(Xi; Xj | Y), directed away from `root`.

    Prim's algorithm keeps pairs of weight 0, and gives ties to the earlier column.
    """
    network = pairs.network
    names = [node.name for node in network.features]
    if root is not None and root not in names:
        raise unknown_name("categorical feature for the root:", root, names)
    if not names:
        return network
    weights, newest = pairs.conditional_information, names.index(root) if root else 0
    best, nearest = np.full(len(names), -np.inf), np.zeros(len(names), dtype=int)
    outside, parents = np.ones(len(names), dtype=bool), {}
    for _ in range(len(names) - 1):
        outside[newest] = False
        closer = weights[newest] > best
        best[closer], nearest[closer] = weights[newest, closer], newest
        newest = int(np.where(outside, best, -np.inf).argmax())
        parents[names[newest]] = (network.target, names[nearest[newest]])
    return network.with_parents(parents)


def k_dependence(pairs: PairCounts, k: int) -> Network:
    """Rank features by I(Xi; Y); give each the `k` earlier ones that it depends on most."""
    network = pairs.network
    names, parents = [node.name for node in network.features], {}
    order = np.argsort(-pairs.class_information, kind="stable") if names else np.zeros(0, int)
    for rank, child in enumerate(order):
        earlier = order[:rank]
        chosen = earlier[
            np.argsort(-pairs.conditional_information[child, earlier], kind="stable")[:k]
        ]
        parents[names[child]] = (network.target, *(names[index] for index in chosen))
    return network.with_parents(parents)


def one_dependence(naive: Network) -> list[Network]:
    """Return AODE's members: in each, one feature is a parent of all the others."""
    names = [node.name for node in naive.features]
    cells = sum(len(node.states) for node in naive.features)
    limits.TABLE_CELLS.enforce(len(naive.classes) * cells**2, "aode")
    limits.AODE_FEATURES.enforce(len(names), "aode")
    members = [
        naive.with_parents({name: (naive.target, parent) for name in names if name != parent})
        for parent in names
    ]
    return members or [naive]


def merge_contexts(posterior: NetworkPosterior) -> Network:
    """Merge each feature's rows, best pair first, for as long as the evidence rises."""
    network = posterior.network
    network.require_proper_prior()
    nodes = [
        _merged(network, node, posterior.counts[node.name])
        if node.name != network.target and not (node.shared_rows or node.prior or node.fixed)
        else node
        for node in network.nodes
    ]
    return replace(network, nodes=tuple(nodes))


def _merged(network: Network, node: Node, counts: Array) -> Node:
    size, states = counts.shape
    limits.MERGED_ROWS.enforce(size, repr(node.name))
    counts, members, group = counts.copy(), np.ones(size), np.arange(size)

    def score(totals: Array, rows: Array) -> Array:
        weight = np.broadcast_to(network.prior.cell_weight(states, rows / size), rows.shape)
        prior = np.repeat(weight[:, None], states, axis=1)
        return dirichlet.log_beta(prior + totals) - dirichlet.log_beta(prior)

    own = score(counts, members)

    def gains_with(row: int) -> Array:
        gains = score(counts + counts[row], members + members[row]) - own - own[row]
        return np.where((group == np.arange(size)) & (group != row), np.round(gains, 9), -np.inf)

    gains = np.array([gains_with(row) for row in range(size)])
    while gains.max() > 0:
        kept, gone = map(int, np.unravel_index(gains.argmax(), gains.shape))
        counts[kept] += counts[gone]
        members[kept] += members[gone]
        group[group == gone] = kept
        own = score(counts, members)
        gains[gone] = gains[:, gone] = -np.inf
        gains[kept] = gains[:, kept] = gains_with(kept)
    rows = np.unique(group, return_inverse=True)[1]
    return replace(node, shared_rows=tuple(rows.tolist())) if rows.max() + 1 < size else node
