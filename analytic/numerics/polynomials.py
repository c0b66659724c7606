"""Polynomials in several variables, fitted by weighted least squares."""

import math

import numpy as np
from scipy import linalg

from analytic.spec import Array

_HIGHEST_DEGREE = 12


def count_monomials(size: int, degree: int) -> int:
    return math.comb(size + degree, degree)


def highest_degree(size: int, most: float) -> int:
    """Return the highest degree with at most `most` monomials in `size` variables."""
    return max(k for k in range(_HIGHEST_DEGREE + 1) if count_monomials(size, k) <= max(most, 1))


def monomials(points: Array, degree: int) -> Array:
    """Return a row for each monomial up to a total degree. `points` has a column for each point."""
    terms = np.empty((count_monomials(len(points), degree), points.shape[1]))
    # For each coordinate, the first row of the last degree that has no earlier coordinate.
    terms[0], firsts, filled = 1, [0] * len(points), 1
    for _ in range(degree):
        end = filled
        for k, row in enumerate(points):
            lower, firsts[k] = terms[firsts[k] : end], filled
            np.multiply(row, lower, out=terms[filled : filled + len(lower)])
            filled += len(lower)
    return terms


def least_squares(terms: Array, values: Array, weights: Array) -> tuple[Array, Array]:
    """Return the coefficients of the rows of `terms`, and the leave-one-out residuals.

    `values` may have a column for each of several fits.
    """
    roots = np.sqrt(weights)
    basis, upper = linalg.qr((terms * roots).T, mode="economic", check_finite=False)
    sides = ((values.T * roots) @ basis).T
    coefficients = linalg.solve_triangular(upper, sides, check_finite=False)
    return coefficients, ((values - terms.T @ coefficients).T / (1 - np.vecdot(basis, basis))).T
