"""Sufficient statistics. They add, so any split into batches gives the same posterior.

Those of weighted data are `scaled` by the weight, which is positive.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from analytic.spec import Array
from analytic.spec.observations import SINGULAR, least_eigenvalue


@dataclass(frozen=True, eq=False)
class Sums:
    """Totals over the data. `log_base` is the part of the log likelihood free of parameters."""

    totals: Array
    log_base: float = 0.0

    @classmethod
    def of(cls, *totals: float, log_base: float = 0.0) -> Self:
        return cls(np.array(totals, dtype=float), float(log_base))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.totals + other.totals, self.log_base + other.log_base)

    def scaled(self, weight: float) -> Self:
        return type(self)(weight * self.totals, weight * self.log_base)


@dataclass(frozen=True)
class Maximum:
    """The number of observations and the largest of them, for Uniform data."""

    count: float
    largest: float
    log_base: float = 0.0

    def __add__(self, other: Self) -> Self:
        return type(self)(self.count + other.count, max(self.largest, other.largest))

    def scaled(self, weight: float) -> Self:
        return type(self)(weight * self.count, self.largest)


@dataclass(frozen=True, eq=False)
class Scatter:
    """A count, a mean vector and the sum of outer products about that mean.

    Centring keeps the spread exact when the data lie far from zero.
    """

    count: float
    mean: Array
    scatter: Array
    log_base: float = 0.0

    @classmethod
    def of(cls, rows: Array, weights: Array | None = None, log_base: float = 0.0) -> Self:
        weights = np.ones(len(rows)) if weights is None else weights
        count = float(weights.sum())
        mean = weights @ rows / (count or 1)
        mean += weights @ (rows - mean) / (count or 1)
        centred = rows - mean
        return cls(count, mean, centred.T @ (centred * weights[:, None]), float(log_base))

    @classmethod
    def from_moments(cls, count: float, mean: Array, cov: Array, log_base_each: float) -> Self:
        """`cov` is the sample's, with the divisor count - 1."""
        scatter = (count - 1) * np.atleast_2d(cov)
        return cls(count, np.atleast_1d(mean), scatter, count * log_base_each)

    def __add__(self, other: Self) -> Self:
        count = self.count + other.count
        share, step = other.count / (count or 1), other.mean - self.mean
        between = self.count * share * np.outer(step, step)
        return type(self)(
            count,
            self.mean + share * step,
            self.scatter + other.scatter + between,
            self.log_base + other.log_base,
        )

    def scaled(self, weight: float) -> Self:
        count, scatter = weight * self.count, weight * self.scatter
        return type(self)(count, self.mean, scatter, weight * self.log_base)

    def about(self, centre: Array | float) -> Array:
        """Return the sum of outer products about `centre`."""
        return self.scatter + self.count * np.outer(self.mean - centre, self.mean - centre)


@dataclass(frozen=True, eq=False)
class Factorised:
    """Rows of a least-squares problem, as the triangle R of their QR factorisation.

    R'R holds the cross products, without the loss of digits that forming them would bring.
    """

    root: Array
    count: float = 0.0
    log_base: float = 0.0

    @classmethod
    def of(cls, rows: Array, count: float = 0.0, log_base: float = 0.0) -> Self:
        square = np.vstack([rows, np.zeros((rows.shape[1],) * 2)])
        return cls(np.linalg.qr(square, mode="r"), count, log_base)

    def __add__(self, other: Self) -> Self:
        rows = np.vstack([self.root, other.root])
        return self.of(rows, self.count + other.count, self.log_base + other.log_base)

    def scaled(self, weight: float) -> Self:
        return type(self)(weight**0.5 * self.root, weight * self.count, weight * self.log_base)


def square_root(products: Array) -> Array:
    """Return rows whose cross products are this matrix, which may be singular."""
    if least_eigenvalue(products) >= SINGULAR:
        return np.linalg.cholesky(products).T
    # In standard units, so that no entry is lost beside a larger one.
    units = np.sqrt(np.diag(products))
    safe = np.where(units > 0, units, 1)
    sizes, axes = np.linalg.eigh(products / np.outer(safe, safe))
    return (axes * np.sqrt(np.where(sizes < SINGULAR, 0, sizes))).T * units


Statistics = Sums | Maximum | Scatter | Factorised
