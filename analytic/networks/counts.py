"""Counts: the only thing that a network learns from data."""

from collections.abc import Mapping

import numpy as np

from analytic.networks.leaves import KINDS
from analytic.numerics.tabulation import cross_tabulate
from analytic.spec import Array, Leaf, Network, Node, Rows


def count_node(network: Network, node: Node, rows: Rows) -> Array:
    """Return the node's counts by row and state, from the cases that show it and its parents."""
    columns = [rows.codes(name) for name in (*node.parents, node.name)]
    sizes = (*network.parent_sizes(node), len(node.states))
    counts = cross_tabulate(columns, sizes, rows.weights).reshape(-1, len(node.states))
    if node.shared_rows is None:
        return counts
    merged = np.zeros(network.shape(node))
    np.add.at(merged, np.array(node.shared_rows), counts)
    return merged


def count_leaf(network: Network, leaf: Leaf, rows: Rows) -> Array:
    shape = network.leaf_shape(leaf)
    if leaf.name not in rows.columns:
        return np.zeros(shape)
    row = rows.codes(network.target) if leaf.by_class else np.zeros(rows.size)
    weights = 1.0 if rows.weights is None else rows.weights[:, None]
    membership = (row[:, None] == np.arange(shape[0])) * weights
    return KINDS[leaf.kind].summarise(rows.columns[leaf.name], membership)


def regrown(counts: Mapping[str, Array], old: Network, new: Network) -> dict[str, Array]:
    """Move counts, by name, into the larger tables of `new`."""

    def positions(before: Node, after: Node) -> Array:
        index = {state: position for position, state in enumerate(after.states)}
        return np.array([index[state] for state in before.states], dtype=int)

    def variables(network: Network) -> list[Node]:
        return [*network.nodes, *map(network.leaf_as_node, network.leaves)]

    moved = {}
    for before, after in zip(variables(old), variables(new), strict=True):
        parents = np.ix_(*(positions(old.node(name), new.node(name)) for name in before.parents))
        table = counts[before.name]
        columns = positions(before, after) if before.states else np.arange(table.shape[1])
        grown = np.zeros((new.shape(after)[0], len(after.states) or table.shape[1]))
        rows = new.row_of_combination(after)[parents].reshape(-1, 1)
        grown[rows, columns] = table[old.row_of_combination(before).ravel()]
        moved[before.name] = grown
    return moved
