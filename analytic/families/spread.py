"""Beliefs about the spread of Normal data, and perhaps about their location too.

Books write them in many ways, but they are one model: the covariance is inverse Wishart, and a
location is Normal given the covariance. A variance is the case of one dimension, and a regression
has a location for each predictor. A family is a way to write the spread, from `normal` or
`multivariate`, together with `KnownMean`, `UnknownMean` or `UnknownLocation`.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from math import lgamma, log, pi, sqrt, tau
from typing import Any, ClassVar, Self

import numpy as np

from analytic.distributions.multivariate import MultivariateStudent
from analytic.families.base import Family, Named, Stated
from analytic.families.statistics import Scatter
from analytic.numerics.logspace import stats
from analytic.spec import Array, Frozen
from analytic.spec.arrays import Deferred
from analytic.spec.observations import Conditions, Observations

#: A positive definite matrix, or in one dimension a positive number.
type Matrix = Any

LOG_ROOT_TAU = log(tau) / 2
_linalg = Deferred("scipy.linalg")


def log_determinant(matrix: Matrix) -> float:
    return log(matrix) if isinstance(matrix, float) else float(np.linalg.slogdet(matrix)[1])


def inverse(matrix: Array) -> Array:
    """Invert a symmetric matrix, and keep it symmetric. A flat prior's is infinite, and gives 0."""
    if np.isinf(matrix).any():
        return np.zeros_like(matrix)
    inverted = np.linalg.inv(matrix)
    return (inverted + inverted.T) / 2


def student(df: float, centre: Any, shape: Matrix) -> Frozen:
    if np.ndim(shape):
        return MultivariateStudent(centre, shape, df)
    return stats.t(df, centre, sqrt(shape))


class SpreadBelief(Family):
    """The covariance is InverseWishart(df, squares), as after df observations with that scatter."""

    #: The variable's name: the ``variance``, the ``cov``, or their inverse, the ``precision``.
    variable: ClassVar[str]

    @property
    @abstractmethod
    def _inverse_wishart(self) -> tuple[float, Matrix]:
        """The degrees of freedom and the scale matrix, `squares`, of the inverse Wishart."""

    @abstractmethod
    def _written(self, df: float, squares: Matrix) -> dict[str, Any]:
        """Return the family's own fields for an inverse Wishart with this df and scale matrix."""

    def _spread(self) -> Frozen:
        """Return the distribution of `variable`. In one dimension, a Wishart is a gamma."""
        df, squares = self._inverse_wishart
        if self.variable == "precision":
            return stats.gamma(df / 2, scale=2 / squares)
        return stats.invgamma(df / 2, scale=squares / 2)

    @property
    def _dimension(self) -> int:
        return self.width if self.multivariate else 1

    @classmethod
    def _named(cls, width: int) -> Named:
        """Return the named priors, by the degrees of freedom that give each its density.

        The Normal of each unknown location has a factor det(cov)^(-1/2). The flat and the reference
        prior lower df by one for each location, to cancel it.
        """
        fields, dimension = cls.domains(), width if cls.multivariate else 1
        locations = width // dimension if "mean" in fields else 0
        flat = dimension + 1 if cls.variable == "precision" else -dimension - 1
        dfs = {"flat": flat - locations, "jeffreys": 0, "reference": -locations}
        return {name: {"df": df, "shape": df / 2} for name, df in dfs.items()}

    def _from_summary(self, stated: Stated) -> Any:
        cov = stated["cov"] if self.multivariate else stated["sd"] ** 2
        each = -self._dimension * LOG_ROOT_TAU
        return Scatter.from_moments(stated["n"], stated["mean"], cov, each)

    def _summarise(self, seen: Observations) -> Any:
        return Scatter.of(np.column_stack([seen.values]), log_base=-seen.values.size * LOG_ROOT_TAU)

    def _after(self, count: float, scatter: Array, **location: Any) -> Self:
        """Return the belief after `count` more observations, whose residuals have this scatter."""
        df, squares = self._inverse_wishart
        squares = squares + (scatter if self.multivariate else scatter.item())
        return replace(self, **self._written(df + count, squares), **location)

    def log_normaliser(self) -> float:
        (df, squares), size = self._inverse_wishart, self._dimension
        gammas = sum(lgamma((df - k) / 2) + k / 2 * log(pi) for k in range(size))
        return gammas - df / 2 * log_determinant(squares / 2)

    def marginals(self) -> dict[str, Frozen]:
        return {self.variable: self._spread()}

    def _student(self, centre: Any, factor: Matrix) -> tuple[float, Any, Matrix]:
        """Return the df, centre and shape of a Normal with `factor` times the unknown spread."""
        df, squares = self._inverse_wishart
        df -= self._dimension - 1
        return df, centre, squares / df * factor


class KnownMean(SpreadBelief):
    """The data are Normal around `known_mean`, so only their spread is learned."""

    known_mean: Any

    def _updated(self, statistics: Scatter) -> Self:
        return self._after(statistics.count, statistics.about(self.known_mean))

    def _predictive(self, given: Conditions) -> Frozen:
        return student(*self._student(self.known_mean, 1.0))


class UnknownLocation(SpreadBelief):
    """The `location` is Normal around `mean`, with the data's spread divided by a weight."""

    location: ClassVar[str]
    mean: Any

    @property
    @abstractmethod
    def _weight(self) -> Matrix: ...

    def log_normaliser(self) -> float:
        return super().log_normaliser() - self._dimension * log_determinant(self._weight) / 2

    def log_density(self, point: Mapping[str, Any]) -> float:
        (df, squares), given = self._inverse_wishart, np.atleast_2d(point[self.variable])
        root, failed = _linalg.lapack.dpotrf(given, lower=True)
        if failed:
            return -np.inf
        gap = np.subtract(point[self.location], self.mean).reshape(-1, len(root))
        squares = squares + gap.T @ np.dot(self._weight, gap)
        log_size = 2 * np.log(root.diagonal()).sum()
        if self.variable == "precision":
            kernel = (df + len(gap) - len(root) - 1) * log_size - np.vdot(given, squares)
        else:
            ratio = _linalg.lapack.dpotrs(root, squares, lower=True)[0]
            kernel = -(df + len(gap) + len(root) + 1) * log_size - ratio.trace()
        # Terms that overflow may leave inf - inf, where the density is 0.
        return float(np.fmax(kernel / 2 - self.log_normaliser() - gap.size * LOG_ROOT_TAU, -np.inf))

    def marginals(self) -> dict[str, Frozen]:
        factor = inverse(self._weight) if np.ndim(self._weight) else 1 / self._weight
        return {self.location: student(*self._student(self.mean, factor))} | super().marginals()


class UnknownMean(UnknownLocation):
    """The belief about the mean is worth `kappa` observations."""

    location = "mu"
    kappa: float

    @property
    def _weight(self) -> float:
        return self.kappa

    def _updated(self, statistics: Scatter) -> Self:
        both = Scatter(self.kappa, np.atleast_1d(self.mean), np.zeros(())) + statistics
        mean = both.mean if self.multivariate else both.mean[0]
        return self._after(statistics.count, both.scatter, mean=mean, kappa=both.count)

    def _predictive(self, given: Conditions) -> Frozen:
        return student(*self._student(self.mean, 1 + 1 / self.kappa))
