"""Polynomials in several variables, fitted by weighted least squares."""

import math

import numpy as np
from scipy import linalg

from analytic.spec import Array

_HIGHEST = 12


def count_monomials(size: int, degree: int) -> int:
    return math.comb(size + degree, degree)


def highest_degree(size: int, most: float) -> int:
    """Return that of a polynomial with at most so many terms, and no more than is ever of use."""
    return max(k for k in range(_HIGHEST + 1) if count_monomials(size, k) <= max(most, 1))


def monomials(points: Array, degree: int) -> Array:
    """Return a row for each monomial up to a total degree. `points` has a column for each point."""
    by_degree, firsts = [np.ones((1, points.shape[1]))], np.zeros(len(points), dtype=int)
    for _ in range(degree):
        blocks = [row * by_degree[-1][first:] for row, first in zip(points, firsts, strict=True)]
        firsts = np.cumsum([0, *map(len, blocks[:-1])])
        by_degree.append(np.vstack(blocks))
    return np.vstack(by_degree)


def least_squares(terms: Array, values: Array, weights: Array) -> tuple[Array, Array]:
    """Return the coefficients of the rows of `terms`, and the leave-one-out residuals.

    `values` may have a column for each of several fits.
    """
    roots = np.sqrt(weights)
    basis, upper = linalg.qr((terms * roots).T, mode="economic", check_finite=False)
    sides = ((values.T * roots) @ basis).T
    coefficients = linalg.solve_triangular(upper, sides, check_finite=False)
    return coefficients, ((values - terms.T @ coefficients).T / (1 - np.vecdot(basis, basis))).T
