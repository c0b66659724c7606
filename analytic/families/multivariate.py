"""Beliefs about a multivariate Normal's mean, its covariance or precision, or both."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import log
from typing import Any, Self

import numpy as np

from analytic.distributions.multivariate import MultivariateStudent
from analytic.families.base import Family, Named, Stated, parameter
from analytic.families.normal import LOG_ROOT_TAU
from analytic.families.statistics import Scatter
from analytic.numerics.logspace import special, stats
from analytic.spec import Array, Frozen, InputError
from analytic.spec.observations import Conditions, Observations

_EXAMPLE = [[2, 0.5], [0.5, 1]]


def log_determinant(matrix: Array) -> float:
    return float(np.linalg.slogdet(matrix)[1])


def inverse(matrix: Array) -> Array:
    """Invert a symmetric matrix, and keep it symmetric. A flat prior's is infinite, and gives 0."""
    if np.isinf(matrix).any():
        return np.zeros_like(matrix)
    inverted = np.linalg.inv(matrix)
    return (inverted + inverted.T) / 2


def entry_students(df: float, mean: Array, spread: Array) -> Frozen:
    return stats.t(df, mean, np.sqrt(np.diag(spread)))


def scaled_normal(mean: Array, cov: Array) -> Frozen:
    # Given a plain matrix, SciPy calls it singular when the entries' units differ widely.
    return stats.multivariate_normal(mean, stats.Covariance.from_cholesky(np.linalg.cholesky(cov)))


@dataclass(frozen=True, kw_only=True, eq=False)
class MvNormalMvNormal(Family):
    """mu ~ MvNormal(mean, cov); x ~ MvNormal(mu, a known cov)."""

    mean: Array = parameter("reals")
    cov: Array = parameter("matrix", "infinity")
    known_cov: Array = parameter("matrix")
    name = "mvnormal-mvnormal"
    example = {"mean": [0, 1], "cov": [[4, 1], [1, 3]], "known_cov": _EXAMPLE}
    multivariate = True
    summaries = (("n", "mean"), ("n", "mean", "cov"))

    def _from_summary(self, stated: Stated) -> Scatter:
        # The spread of the data matters only to the evidence.
        each = self.width * LOG_ROOT_TAU + log_determinant(self.known_cov) / 2
        if "cov" not in stated:
            return Scatter.from_moments(stated["n"], stated["mean"], 0 * self.known_cov, np.nan)
        return Scatter.from_moments(stated["n"], stated["mean"], stated["cov"], -each)

    @classmethod
    def _named(cls, width: int) -> Named:
        return {"flat": {}, "jeffreys": {}}

    def _summarise(self, seen: Observations) -> Scatter:
        each = self.width * LOG_ROOT_TAU + log_determinant(self.known_cov) / 2
        return Scatter.of(seen.values, log_base=-len(seen) * each)

    def _updated(self, statistics: Scatter) -> Self:
        from_data = statistics.count * np.linalg.inv(self.known_cov)
        cov = inverse(inverse(self.cov) + from_data)
        mean = self.mean + cov @ from_data @ (statistics.mean - self.mean)
        return replace(self, mean=mean, cov=cov)

    def log_normaliser(self) -> float:
        return log_determinant(self.cov) / 2

    def _misfit(self, statistics: Scatter) -> float:
        gap, count = statistics.mean - self.mean, statistics.count
        between = count * gap @ np.linalg.solve(self.known_cov + count * self.cov, gap)
        return float(np.trace(np.linalg.solve(self.known_cov, statistics.scatter)) + between) / 2

    def marginals(self) -> dict[str, Frozen]:
        return {"mu": scaled_normal(self.mean, self.cov)}

    def entry_marginals(self) -> dict[str, Frozen]:
        return {"mu": stats.norm(self.mean, np.sqrt(np.diag(self.cov)))}

    def _predictive(self, given: Conditions) -> Frozen:
        return scaled_normal(self.mean, self.cov + self.known_cov)

    def _predictive_entries(self, given: Conditions) -> list[Frozen]:
        return list(map(stats.norm, self.mean, np.sqrt(np.diag(self.cov + self.known_cov))))


@dataclass(frozen=True, kw_only=True, eq=False)
class _Spread(Family):
    """A belief about a covariance matrix, whether it is written for that or for its inverse."""

    df: float = parameter("positive", "power")
    scale: Array = parameter("matrix", "zero")
    multivariate = True
    summaries = (("n", "mean", "cov"),)

    def _from_summary(self, stated: Stated) -> Scatter:
        each = -self.width * LOG_ROOT_TAU
        return Scatter.from_moments(stated["n"], stated["mean"], stated["cov"], each)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.df <= self.width - 1:
            raise InputError(f"df must be above {self.width - 1}, the dimension less one")

    @staticmethod
    def _for_cov(matrix: Array) -> Array:
        """Turn the family's variable or scale into the covariance's, or back."""
        return matrix

    @property
    def _squares(self) -> Array:
        """The scale of the covariance's inverse Wishart: the scatter that the belief is worth."""
        return self._for_cov(self.scale)

    def _summarise(self, seen: Observations) -> Scatter:
        return Scatter.of(seen.values, log_base=-seen.values.size * LOG_ROOT_TAU)

    def log_normaliser(self) -> float:
        powers = self.df / 2 * (self.width * log(2) - log_determinant(self._squares))
        return float(powers + special.multigammaln(self.df / 2, self.width))

    @property
    def _student_df(self) -> float:
        return self.df - self.width + 1

    @abstractmethod
    def _student(self) -> tuple[Array, Array]:
        """Return the predictive's centre and shape matrix."""

    def marginals(self) -> dict[str, Frozen]:
        return {"cov": stats.invwishart(self.df, self.scale)}

    def entry_marginals(self) -> dict[str, Frozen]:
        return {"cov": stats.invgamma(self._student_df / 2, scale=np.diag(self.scale) / 2)}

    def _predictive(self, given: Conditions) -> Frozen:
        return MultivariateStudent(*self._student(), self._student_df)

    def _predictive_entries(self, given: Conditions) -> list[Frozen]:
        centre, spread = self._student()
        sds = np.sqrt(np.diag(spread))
        return [stats.t(self._student_df, *entry) for entry in zip(centre, sds, strict=True)]


@dataclass(frozen=True, kw_only=True, eq=False)
class _Precision(_Spread):
    @staticmethod
    def _for_cov(matrix: Array) -> Array:
        return inverse(matrix)

    def marginals(self) -> dict[str, Frozen]:
        return {"precision": stats.wishart(self.df, self.scale)}

    def entry_marginals(self) -> dict[str, Frozen]:
        return {"precision": stats.gamma(self.df / 2, scale=2 * np.diag(self.scale))}


@dataclass(frozen=True, kw_only=True, eq=False)
class _KnownMeanVector(_Spread):
    known_mean: Array = parameter("reals")
    example = {"df": 5.5, "scale": _EXAMPLE, "known_mean": [0, 1]}

    def _updated(self, statistics: Scatter) -> Self:
        squares = self._squares + statistics.about(self.known_mean)
        return replace(self, df=self.df + statistics.count, scale=self._for_cov(squares))

    def _student(self) -> tuple[Array, Array]:
        return self.known_mean, self._squares / self._student_df


@dataclass(frozen=True, kw_only=True, eq=False)
class _UnknownMean(_Spread):
    mean: Array = parameter("reals")
    kappa: float = parameter("positive", "zero")
    example = {"mean": [0, 1], "kappa": 2, "df": 5.5, "scale": _EXAMPLE}

    def _updated(self, statistics: Scatter) -> Self:
        both = Scatter(self.kappa, self.mean, self._squares) + statistics
        df, scale = self.df + statistics.count, self._for_cov(both.scatter)
        return replace(self, mean=both.mean, kappa=both.count, df=df, scale=scale)

    def log_normaliser(self) -> float:
        return super().log_normaliser() - self.width * log(self.kappa) / 2

    def log_density(self, point: Mapping[str, Any]) -> float:
        ((name, dist),) = super().marginals().items()
        mu = scaled_normal(self.mean, self._for_cov(point[name]) / self.kappa)
        return float(dist.logpdf(point[name]) + mu.logpdf(point["mu"]))

    def _mu_spread(self) -> Array:
        return self._squares / (self.kappa * self._student_df)

    def marginals(self) -> dict[str, Frozen]:
        mu = MultivariateStudent(self.mean, self._mu_spread(), self._student_df)
        return {"mu": mu} | super().marginals()

    def entry_marginals(self) -> dict[str, Frozen]:
        mu = entry_students(self._student_df, self.mean, self._mu_spread())
        return {"mu": mu} | super().entry_marginals()

    def _student(self) -> tuple[Array, Array]:
        return self.mean, self._mu_spread() * (self.kappa + 1)


@dataclass(frozen=True, kw_only=True, eq=False)
class InverseWishartMvNormal(_KnownMeanVector):
    """cov ~ InverseWishart(df, scale); x ~ MvNormal(a known mean, cov)."""

    name = "inverse-wishart-mvnormal"

    @classmethod
    def _named(cls, width: int) -> Named:
        return {"flat": {"df": -width - 1}, "jeffreys": {"df": 0}}


@dataclass(frozen=True, kw_only=True, eq=False)
class WishartMvNormal(_KnownMeanVector, _Precision):
    """precision ~ Wishart(df, scale); x ~ MvNormal(a known mean, the inverse of precision)."""

    scale: Array = parameter("matrix", "infinity")
    name = "wishart-mvnormal"

    @classmethod
    def _named(cls, width: int) -> Named:
        return {"flat": {"df": width + 1}, "jeffreys": {"df": 0}}


@dataclass(frozen=True, kw_only=True, eq=False)
class NormalInverseWishartMvNormal(_UnknownMean):
    """cov ~ InverseWishart(df, scale); mu ~ MvNormal(mean, cov / kappa); x ~ MvNormal(mu, cov)."""

    name = "normal-inverse-wishart-mvnormal"

    @classmethod
    def _named(cls, width: int) -> Named:
        return {"flat": {"df": -width - 2}, "jeffreys": {"df": 0}, "reference": {"df": -1}}


@dataclass(frozen=True, kw_only=True, eq=False)
class NormalWishartMvNormal(_UnknownMean, _Precision):
    """As normal-inverse-wishart-mvnormal, for cov's inverse: precision ~ Wishart(df, scale)."""

    scale: Array = parameter("matrix", "infinity")
    name = "normal-wishart-mvnormal"

    @classmethod
    def _named(cls, width: int) -> Named:
        return {"flat": {"df": width}, "jeffreys": {"df": 0}, "reference": {"df": -1}}
