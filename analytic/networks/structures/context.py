"""Context-specific independence (Boutilier et al., 1996): rows that say the same are merged."""

from dataclasses import replace
from functools import partial

import numpy as np

from analytic.networks.posterior import NetworkPosterior
from analytic.networks.structures.base import GAIN_DECIMALS, Learned, Task
from analytic.networks.structures.information import tan
from analytic.numerics import dirichlet
from analytic.spec import Array, Network, Node, limits


def learn(task: Task) -> Learned:
    """Merge each feature's rows, best pair first, for as long as the evidence rises."""
    network = task.network if task.is_written else tan(task).networks[0]
    posterior = task.source.reduce("Counting", partial(NetworkPosterior.fit, network))
    network.require_proper_prior()
    nodes = (_merged(network, node, posterior.counts[node.name]) for node in network.nodes)
    return Learned([replace(network, nodes=tuple(nodes))])


def _merged(network: Network, node: Node, counts: Array) -> Node:
    """Return the node with rows shared, by greedily merging the pair that gains most evidence."""
    if node.name == network.target or node.shared_rows or node.prior or node.fixed:
        return node
    size, states = counts.shape
    limits.MERGED_ROWS.enforce(size, repr(node.name))
    counts, members, group = counts.copy(), np.ones(size), np.arange(size)

    def score(totals: Array, rows: Array) -> Array:
        weight = np.broadcast_to(network.prior.cell_weight(states, rows / size), rows.shape)
        prior = np.repeat(weight[:, None], states, axis=1)
        return dirichlet.log_beta(prior + totals) - dirichlet.log_beta(prior)

    apart = score(counts, members)

    def gains_with(row: int) -> Array:
        gains = score(counts + counts[row], members + members[row]) - apart - apart[row]
        other_groups = (group == np.arange(size)) & (group != row)
        return np.where(other_groups, np.round(gains, GAIN_DECIMALS), -np.inf)

    gains = np.array([gains_with(row) for row in range(size)])
    while gains.max() > 0:
        kept, gone = map(int, np.unravel_index(gains.argmax(), gains.shape))
        counts[kept] += counts[gone]
        members[kept] += members[gone]
        group[group == gone] = kept
        apart = score(counts, members)
        gains[gone] = gains[:, gone] = -np.inf
        gains[kept] = gains[:, kept] = gains_with(kept)
    rows = np.unique(group, return_inverse=True)[1]
    return replace(node, shared_rows=tuple(rows.tolist())) if rows.max() + 1 < size else node
