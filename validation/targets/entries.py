"""Which entries of a variable each entry of a computed array may depend on.

This is sparsity detection by forward propagation of index sets (Griewank and Walther, 2008,
"Evaluating Derivatives"). Each language walks its own graph. For each operand of an operation it
gives the *sources*: the `positions` in that operand that each entry of the result is made from.
"""

from collections.abc import Iterable, Sequence
from math import prod

import numpy as np
from scipy import sparse

from analytic.spec import Array

#: A flag for each entry of an array (rows) and each entry of the variable (columns).
type Pattern = sparse.csr_array

# A pattern with more flags is too dense to be of use, and takes over 100 MB.
_MOST_FLAGS = 2 * 10**7


class UntraceableError(Exception):
    """An operation may mix any entries, or the model's variables choose which."""


def own_pattern(size: int) -> Pattern:
    """Return the pattern of the variable itself."""
    return sparse.eye_array(size, dtype=bool, format="csr")


def no_pattern(rows: int, size: int) -> Pattern:
    """Return the pattern of an array that does not depend on the variable."""
    return sparse.csr_array((rows, size), dtype=bool)


def positions(shape: Sequence[int]) -> Array:
    """Number the entries from 1, so that 0 can stand for none."""
    return np.arange(1.0, prod(shape) + 1).reshape(shape)


def reduced_sources(shape: Sequence[int], axes: Sequence[int]) -> Array:
    """Return the sources of a sum, or of any other reduction, over `axes`."""
    return np.moveaxis(positions(shape), axes, range(-len(axes), 0))


def propagated(operands: Iterable[tuple[Pattern, Array]], size: int) -> Pattern:
    """Return the pattern of a result with `size` entries, from each operand's and its sources."""
    parts = []
    for pattern, sources in operands:
        by_entry = sources.reshape(size, sources.size // max(size, 1)).astype(int)
        rows, columns = by_entry.nonzero()[0], by_entry[by_entry > 0] - 1
        if np.diff(pattern.indptr)[columns].sum() > _MOST_FLAGS:
            raise UntraceableError
        flags = np.ones(len(rows), dtype=bool)
        parts.append(sparse.csr_array((flags, (rows, columns)), (size, pattern.shape[0])) @ pattern)
    return sum(parts[1:], parts[0])
