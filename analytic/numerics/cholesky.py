"""Factors many sparse positive definite matrices that share a pattern, as P A P' = L D L'.

QDLDL orders and factors them. L has a unit diagonal, so `lower` holds only what is below it, and
`pivots` holds D. Arrays have the matrices on their first axis.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import qdldl
from numba import njit
from scipy import sparse

from analytic.numerics.matrices import cholesky_or_nan
from analytic.spec import Array

# Up to this size, LAPACK factors a whole batch as dense in less time than QDLDL's calls take.
_SMALL = 64


def _solver(upper: sparse.csc_array) -> qdldl.Solver:
    """The order depends only on the pattern, so the identity serves to find it."""
    identity = upper.astype(float)
    identity.data[:] = 0
    identity.data[upper.indptr[1:] - 1] = 1
    return qdldl.Solver(identity, upper=True)


@dataclass(frozen=True, eq=False)
class SparseCholesky:
    """`upper` is the pattern of A's upper triangle, and `below` that of L."""

    upper: sparse.csc_array
    below: sparse.csc_array
    order: Array

    @classmethod
    def of(cls, upper: sparse.csc_array) -> Self:
        below, _, order = _solver(upper).factors()
        return cls(upper, sparse.csc_array(below), order)

    @property
    def work(self) -> int:
        """About how many operations one factorisation takes."""
        return int(np.sum((1.0 + np.diff(self.below.indptr)) ** 2))

    @property
    def depths(self) -> Array:
        """Each column's depth in the elimination tree. An offset reads the scores above its own."""
        starts, rows = self._structure
        depths = np.zeros(len(self.order), dtype=int)
        for column in np.flatnonzero(np.diff(starts))[::-1]:
            depths[column] = depths[rows[starts[column]]] + 1
        return depths

    def factored(self, values: Array) -> tuple[Array, Array]:
        """Return `lower` and `pivots`; NaN where A is not positive definite."""
        lower = np.full((len(values), self.below.nnz), np.nan)
        pivots = np.full((len(values), len(self.order)), np.nan)
        (rows,) = np.nonzero(np.isfinite(values).all(axis=1))
        if len(self.order) <= _SMALL:
            lower[rows], pivots[rows] = self._dense(values[rows])
            return lower, pivots
        solver, matrix = _solver(self.upper), self.upper.astype(float)
        for row in rows:
            matrix.data[:] = values[row]
            solver.update(matrix, upper=True)
            below, own, _ = solver.factors()
            if own.min() > 0:
                lower[row], pivots[row] = below.data, own
        return lower, pivots

    def _dense(self, values: Array) -> tuple[Array, Array]:
        size, place = len(self.order), np.argsort(self.order)
        ends, matrices = (
            place[np.array(self.upper.tocoo().coords)],
            np.zeros((len(values), size, size)),
        )
        matrices[:, ends.max(axis=0), ends.min(axis=0)] = values
        roots, (rows, columns) = cholesky_or_nan(matrices), self.below.tocoo().coords
        diagonal = np.diagonal(roots, axis1=1, axis2=2)
        return roots[:, rows, columns] / diagonal[:, columns], diagonal**2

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


@njit(cache=True)  # type: ignore[untyped-decorator]
def _multiplied(starts: Array, rows: Array, lower: Array, vectors: Array) -> Array:
    """Return L'x."""
    products = vectors.copy()
    for matrix in range(len(vectors)):
        for column in range(len(starts) - 1):
            for k in range(starts[column], starts[column + 1]):
                products[matrix, column] += lower[matrix, k] * vectors[matrix, rows[k]]
    return products


@njit(cache=True)  # type: ignore[untyped-decorator]
def _substituted(starts: Array, rows: Array, lower: Array, sides: Array) -> Array:
    """Solve Lx = b by forward substitution."""
    solutions = sides.copy()
    for matrix in range(len(sides)):
        for column in range(len(starts) - 1):
            for k in range(starts[column], starts[column + 1]):
                solutions[matrix, rows[k]] -= lower[matrix, k] * solutions[matrix, column]
    return solutions


@njit(cache=True)  # type: ignore[untyped-decorator]
def _solved(starts: Array, rows: Array, lower: Array, sides: Array) -> Array:
    """Solve L'x = b by back substitution."""
    solutions = sides.copy()
    for matrix in range(len(sides)):
        for column in range(len(starts) - 2, -1, -1):
            for k in range(starts[column], starts[column + 1]):
                solutions[matrix, column] -= lower[matrix, k] * solutions[matrix, rows[k]]
    return solutions


@njit(cache=True)  # type: ignore[untyped-decorator]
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
