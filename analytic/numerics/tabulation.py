"""Counts of coded columns."""

import math
from collections.abc import Sequence

import numpy as np

from analytic.spec import Array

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
