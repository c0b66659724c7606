"""Counts: the only thing that a network learns from data."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from analytic.leaves import KINDS
from analytic.spec import Array, Leaf, Network, Node, Rows

# Rows at a time: few enough for the temporary arrays to stay in the cache.
BLOCK = 2**16
# Up to this many, comparing bytes with each bin is faster than `bincount`.
_FEW_BINS = 20


def cross_tabulate(columns: Sequence[Array], sizes: Sequence[int], weights: Array | None) -> Array:
    """Count the cases in which all `columns` are observed, with an axis per column."""
    # Shifting by one gives MISSING a bin of its own, which is cheaper than masking.
    padded = [size + 1 for size in sizes]
    counts = np.zeros(math.prod(padded))
    narrow = np.min_scalar_type(-len(counts) - 1)
    step = max(BLOCK, len(counts))
    for block in (slice(start, start + step) for start in range(0, len(columns[0]), step)):
        index = np.add(columns[0][block], 1, dtype=narrow, casting="unsafe")
        for column, size in zip(columns[1:], padded[1:], strict=True):
            index *= size
            index += column[block]
            index += 1
        if weights is None and len(counts) <= _FEW_BINS and len(index) == step:
            counts += [np.count_nonzero(index == value) for value in range(len(counts))]
        else:
            counts += np.bincount(index, None if weights is None else weights[block], len(counts))
    return counts.reshape(padded)[(slice(1, None),) * len(sizes)].copy()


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
