"""Non-Normal distributions with mean 0 and unit covariance, each over a vector of entries."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, special

from .operations import NUMPY, Array, Operations

# The trapezoid rule on this grid is exact to rounding for the smooth densities below.
_GRID = np.arange(-90, 25, 0.04)


@dataclass(frozen=True)
class LogitBeta:
    """Independent logits of Beta(a, b), with exponential tails, as in a logistic regression."""

    a: Array
    b: Array

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        variance = special.polygamma(1, self.a) + special.polygamma(1, self.b)
        return special.digamma(self.a) - special.digamma(self.b), np.sqrt(variance)

    def log_density(self, values: Any, ops: Operations) -> Any:
        mean, sd = self._moments
        x = mean + sd * values
        constant = np.sum(np.log(sd) - special.betaln(self.a, self.b))
        return (self.a * x - (self.a + self.b) * ops.softplus(x)).sum(axis=-1) + constant

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        mean, sd = self._moments
        shape = (count, len(self.a))
        return (np.log(rng.gamma(self.a, size=shape) / rng.gamma(self.b, size=shape)) - mean) / sd


@dataclass(frozen=True)
class SoftplusChi:
    """Independent entries whose softplus is chi(df), skewed like the log of a scale parameter.

    The left tail is exponential and the right one Gaussian, so the exponential has all its moments.
    """

    df: Array

    def _unscaled(self, x: Any, ops: Operations) -> Any:
        xp = ops.module
        chi = ops.softplus(xp.maximum(x, -35.0))
        # Below -35 the softplus is the exponential, which would underflow further out.
        log_chi = xp.log(chi) + xp.minimum(x + 35.0, 0.0)
        constant = (1 - self.df / 2) * np.log(2) - special.gammaln(self.df / 2)
        return (self.df - 1) * log_chi - chi * chi / 2 + x - chi + constant

    @cached_property
    def _masses(self) -> Array:
        masses = np.exp(self._unscaled(_GRID[:, None], NUMPY))
        return masses / masses.sum(axis=0)

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        mean = _GRID @ self._masses
        return mean, np.sqrt(_GRID**2 @ self._masses - mean**2)

    def log_density(self, values: Any, ops: Operations) -> Any:
        mean, sd = self._moments
        return self._unscaled(mean + sd * values, ops).sum(axis=-1) + np.log(sd).sum()

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        mean, sd = self._moments
        chi = np.sqrt(rng.chisquare(self.df, size=(count, len(self.df))))
        return (np.log(np.expm1(chi)) - mean) / sd

    def gauss_rule(self, entry: int, order: int) -> tuple[Array, Array]:
        """Return the nodes and weights for one entry, by the Stieltjes procedure."""
        mean, sd = self._moments
        x = (_GRID - mean[entry]) / sd[entry]
        previous, current = np.zeros_like(x), np.sqrt(self._masses[:, entry])
        diagonal, beside = [], [0.0]
        for _ in range(order):
            diagonal.append(x @ current**2)
            following = (x - diagonal[-1]) * current - beside[-1] * previous
            beside.append(np.linalg.norm(following))
            previous, current = current, following / beside[-1]
        nodes, vectors = linalg.eigh_tridiagonal(diagonal, beside[1:-1])
        return nodes, vectors[0] ** 2


@dataclass(frozen=True)
class StudentT:
    """A multivariate t: its entries are uncorrelated, but they are large together."""

    df: float
    size: int

    def log_density(self, values: Any, ops: Operations) -> Any:
        power = (self.df + self.size) / 2
        constant = special.gammaln(power) - special.gammaln(self.df / 2)
        constant -= self.size / 2 * np.log(np.pi * (self.df - 2))
        return constant - power * ops.module.log1p((values * values).sum(axis=-1) / (self.df - 2))

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        scale = np.sqrt((self.df - 2) / rng.chisquare(self.df, size=(count, 1)))
        return scale * rng.normal(size=(count, self.size))


type Law = LogitBeta | SoftplusChi | StudentT
