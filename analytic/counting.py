"""Counts: the only thing that a network learns from data."""

from collections.abc import Sequence

import numpy as np

from analytic.spec import Array, Network, Node, Rows


def cross_tabulate(columns: Sequence[Array], sizes: Sequence[int], weights: Array | None) -> Array:
    """Count the cases in which all `columns` are observed, with an axis per column."""
    # Shifting by one gives MISSING a bin of its own, which is cheaper than masking.
    padded = [size + 1 for size in sizes]
    index = np.add(columns[0], 1, dtype=np.intp)
    for column, size in zip(columns[1:], padded[1:], strict=True):
        index *= size
        index += column
        index += 1
    counts = np.bincount(index, weights, minlength=int(np.prod(padded))).reshape(padded)
    return counts[(slice(1, None),) * len(sizes)].astype(float)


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
