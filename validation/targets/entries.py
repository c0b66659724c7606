"""Which entries of a variable each entry of a computed array may depend on.

This is sparsity detection by forward propagation of index sets (Griewank and Walther, 2008,
"Evaluating Derivatives"). Each language walks its own graph. For each operand of an operation it
gives the *sources*: the `positions` in that operand that each entry of the result is made from.
For theta[group] they are group + 1, since 0 stands for no source.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from analytic.spec import Array
from analytic.spec.density import Point

#: A flag for each entry of an array (rows) and each entry of the variable (columns).
type Pattern = sparse.csr_array

# A pattern with more flags is too dense to be of use, and takes over 100 MB.
_MOST_FLAGS = 2 * 10**7


class UntraceableError(Exception):
    """An operation may mix any entries, or the model's variables choose which."""


class Traced(NamedTuple):
    """An array of the graph, and how it depends on the variables.

    `varies` says whether any variable changes it. `pattern` is None unless the followed one does.
    """

    array: Any
    varies: bool = False
    pattern: Pattern | None = None


def followed(walk: Callable[[list[Traced]], Traced], start: Point, name: str) -> Pattern | None:
    """Return the pattern of the terms in the variable `name`, or None if it cannot be traced.

    `walk` takes all the variables through the graph, and returns the terms.
    """
    size = start[name].size
    own = sparse.eye_array(size, dtype=bool, format="csr")
    try:
        terms = walk([Traced(start[each], True, own if each == name else None) for each in start])
    except UntraceableError:
        return None
    unread = sparse.csr_array((np.size(terms.array), size), dtype=bool)
    return unread if terms.pattern is None else terms.pattern


def result_of(operands: Sequence[Traced], array: Any, sources: Callable[[int], Array]) -> Traced:
    """Return an operation's result. `sources` takes the index of an operand."""
    size, parts = np.size(array), []
    for index, (_, _, pattern) in enumerate(operands):
        if pattern is None:
            continue
        found = sources(index)
        by_entry = found.reshape(size, found.size // max(size, 1)).astype(int)
        rows, columns = by_entry.nonzero()[0], by_entry[by_entry > 0] - 1
        require_few(np.diff(pattern.indptr)[columns].sum())
        flags = np.ones(len(rows), dtype=bool)
        parts.append(sparse.csr_array((flags, (rows, columns)), (size, pattern.shape[0])) @ pattern)
    varies = any(operand.varies for operand in operands)
    return Traced(array, varies, sum(parts[1:], parts[0]) if parts else None)


def row(operand: Traced, index: int) -> Traced:
    return result_of([operand], operand.array[index], lambda _: positions(operand)[index])


def stacked(rows: Sequence[Traced]) -> Traced:
    array = np.stack([each.array for each in rows])
    own = np.arange(len(rows)).reshape(-1, *[1] * (array.ndim - 1))
    return result_of(rows, array, lambda index: positions(rows[index]) * (own == index))


def require_few(flags: int) -> None:
    """Give up if a pattern would have too many flags."""
    if flags > _MOST_FLAGS:
        raise UntraceableError


def positions(operand: Traced) -> Array:
    """Number the entries from 1, so that 0 can stand for none."""
    shape = np.shape(operand.array)
    return np.arange(1.0, prod(shape) + 1).reshape(shape)


def reduced_sources(operand: Traced, axes: Sequence[int]) -> Array:
    """Return the sources of a sum, or of any other reduction, over `axes`."""
    return np.moveaxis(positions(operand), axes, range(-len(axes), 0))


def marked(operands: Sequence[Traced], moved: int, index: int) -> list[Any]:
    """Return operands on which an operation that only moves entries returns its own sources.

    The first `moved` operands hold entries: that at `index` becomes its positions, and the others
    0. The remaining operands, such as indices, are kept.
    """
    if not moved or any(each.varies for each in operands[moved:]):
        raise UntraceableError
    marks = [positions(each) * (place == index) for place, each in enumerate(operands[:moved])]
    return [*marks, *(each.array for each in operands[moved:])]
