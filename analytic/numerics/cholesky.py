"""Factors many sparse positive definite matrices that share a pattern, as P A P' = L D L'.

QDLDL finds the order and the pattern of L, once. L has a unit diagonal, so `lower` holds
only what is below it, and `pivots` holds D. Arrays have the matrices on their first axis.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import qdldl
from scipy import sparse

from analytic.numerics.compiled import compiled
from analytic.spec import Array


@dataclass(frozen=True, eq=False)
class SparseCholesky:
    """`upper` is the pattern of A's upper triangle, and `below` that of L."""

    upper: sparse.csc_array
    below: sparse.csc_array
    order: Array

    @classmethod
    def of(cls, upper: sparse.csc_array) -> Self:
        # The order depends only on the pattern, so the identity serves to find it.
        identity = sparse.csc_array((np.zeros(upper.nnz), upper.indices, upper.indptr), upper.shape)
        identity.data[upper.indptr[1:] - 1] = 1
        below, _, order = qdldl.Solver(identity, upper=True).factors()
        return cls(upper, sparse.csc_array(below), order)

    @property
    def work(self) -> int:
        """About how many operations one factorisation takes."""
        return int(np.sum((1.0 + np.diff(self.below.indptr)) ** 2))

    @cached_property
    def depths(self) -> Array:
        """Each column's depth in the elimination tree, which serves as its colour.

        An entry of `offsets` depends only on the scores of its column and of that one's ancestors,
        so on at most one score of each depth. Any other trees are numbered after the deepest, so
        that a sum of one entry from each has the same property.
        """
        starts, rows = self._structure
        depths, roots = np.zeros(len(self.order), dtype=int), np.arange(len(self.order))
        for column in np.flatnonzero(np.diff(starts))[::-1]:
            parent = rows[starts[column]]
            depths[column], roots[column] = depths[parent] + 1, roots[parent]
        return depths + (roots != roots[depths.argmax()]) * (depths.max() + 1) * depths.any()

    @cached_property
    def _by_row(self) -> tuple[Array, Array, Array]:
        """Where each row of L starts, and its entries' columns and slots in `lower`."""
        starts, rows = self._structure
        slots = sparse.csc_array((np.arange(len(rows)), rows, starts), self.below.shape).tocsr()
        return slots.indptr, slots.indices, slots.data

    @cached_property
    def _reordered(self) -> tuple[Array, Array, Array]:
        """Where each column of P A P' starts, and its lower entries' rows and slots in `upper`."""
        ends = np.argsort(self.order)[np.array(self.upper.tocoo().coords)]
        entries = np.arange(self.upper.nnz), (ends.max(axis=0), ends.min(axis=0))
        slots = sparse.csc_array(entries, self.upper.shape)
        return slots.indptr, slots.indices, slots.data

    def factored(self, values: Array) -> tuple[Array, Array]:
        """Return `lower` and `pivots`; NaN where A is not positive definite."""
        values = np.ascontiguousarray(values)
        lower, pivots = _factored(*self._structure, self._by_row, self._reordered, values)
        failed = ~np.all((pivots > 0) & (pivots < np.inf), axis=1)
        lower[failed], pivots[failed] = np.nan, np.nan
        return lower, pivots

    def solved(self, lower: Array, pivots: Array, sides: Array) -> Array:
        """Solve Ax = b."""
        halfway = _substituted(*self._structure, lower, np.ascontiguousarray(sides[:, self.order]))
        return self.offsets(lower, pivots, halfway / np.sqrt(pivots))

    def scores(self, lower: Array, pivots: Array, offsets: Array) -> Array:
        """Return the standard Normal scores of offsets whose precision is A."""
        ordered = np.ascontiguousarray(offsets[:, self.order])
        return np.sqrt(pivots) * _multiplied(*self._structure, lower, ordered)

    def offsets(self, lower: Array, pivots: Array, scores: Array) -> Array:
        """Invert `scores`."""
        ordered = _solved(*self._structure, lower, np.ascontiguousarray(scores / np.sqrt(pivots)))
        return ordered[:, np.argsort(self.order)]

    def variances(self, lower: Array, pivots: Array) -> Array:
        """Return the diagonal of A's inverse."""
        return _inverse_diagonal(*self._structure, lower, pivots)[:, np.argsort(self.order)]

    @property
    def _structure(self) -> tuple[Array, Array]:
        return self.below.indptr, self.below.indices


@compiled
def _factored(
    starts: Array,
    rows: Array,
    by_row: tuple[Array, Array, Array],
    reordered: tuple[Array, Array, Array],
    values: Array,
) -> tuple[Array, Array]:
    """The left-looking factorisation: each column is A's, less its products with earlier ones."""
    (row_starts, columns, slots), (own_starts, own_rows, own_slots) = by_row, reordered
    size = len(starts) - 1
    lower, pivots = np.empty((len(values), len(rows))), np.empty((len(values), size))
    dense = np.zeros(size)
    for matrix in range(len(values)):
        for column in range(size):
            for k in range(own_starts[column], own_starts[column + 1]):
                dense[own_rows[k]] = values[matrix, own_slots[k]]
            for k in range(row_starts[column], row_starts[column + 1]):
                factor = lower[matrix, slots[k]] * pivots[matrix, columns[k]]
                for below in range(slots[k], starts[columns[k] + 1]):
                    dense[rows[below]] -= factor * lower[matrix, below]
            pivots[matrix, column], dense[column] = dense[column], 0
            for k in range(starts[column], starts[column + 1]):
                lower[matrix, k], dense[rows[k]] = dense[rows[k]] / pivots[matrix, column], 0
    return lower, pivots


@compiled
def _multiplied(starts: Array, rows: Array, lower: Array, vectors: Array) -> Array:
    """Return L'x."""
    products = vectors.copy()
    for matrix in range(len(vectors)):
        for column in range(len(starts) - 1):
            for k in range(starts[column], starts[column + 1]):
                products[matrix, column] += lower[matrix, k] * vectors[matrix, rows[k]]
    return products


@compiled
def _substituted(starts: Array, rows: Array, lower: Array, sides: Array) -> Array:
    """Solve Lx = b by forward substitution."""
    solutions = sides.copy()
    for matrix in range(len(sides)):
        for column in range(len(starts) - 1):
            for k in range(starts[column], starts[column + 1]):
                solutions[matrix, rows[k]] -= lower[matrix, k] * solutions[matrix, column]
    return solutions


@compiled
def _solved(starts: Array, rows: Array, lower: Array, sides: Array) -> Array:
    """Solve L'x = b by back substitution."""
    solutions = sides.copy()
    for matrix in range(len(sides)):
        for column in range(len(starts) - 2, -1, -1):
            for k in range(starts[column], starts[column + 1]):
                solutions[matrix, column] -= lower[matrix, k] * solutions[matrix, rows[k]]
    return solutions


@compiled
def _inverse_diagonal(starts: Array, rows: Array, lower: Array, pivots: Array) -> Array:
    """Selected inversion (Takahashi, Fagan and Chin, 1973).

    The entries of the inverse within L's pattern depend on no others, from the last column back.
    """
    diagonal, inverse = 1 / pivots, np.zeros(lower.shape[1])
    # Where the current column keeps each row, or -1.
    position = np.full(pivots.shape[1], -1)
    for matrix in range(len(pivots)):
        inverse[:] = 0
        for column in range(len(starts) - 2, -1, -1):
            own = range(starts[column], starts[column + 1])
            for k in own:
                position[rows[k]] = k
            for k in own:
                inverse[k] -= lower[matrix, k] * diagonal[matrix, rows[k]]
                for between in range(starts[rows[k]], starts[rows[k] + 1]):
                    other = position[rows[between]]
                    if other >= 0:
                        inverse[k] -= lower[matrix, other] * inverse[between]
                        inverse[other] -= lower[matrix, k] * inverse[between]
            for k in own:
                diagonal[matrix, column] -= lower[matrix, k] * inverse[k]
                position[rows[k]] = -1
    return diagonal
