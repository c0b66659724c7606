"""Beliefs about a multivariate Normal's mean, its covariance or precision, or both."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from analytic.families.base import FLAT_IS_JEFFREYS, Family, Stated, parameter
from analytic.families.spread import (
    LOG_ROOT_TAU,
    KnownMean,
    SpreadBelief,
    UnknownMean,
    inverse,
    log_determinant,
)
from analytic.families.statistics import Scatter
from analytic.numerics.logspace import stats
from analytic.spec import Array, Frozen, InputError
from analytic.spec.observations import Conditions, Observations

_EXAMPLE = [[2, 0.5], [0.5, 1]]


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
    named = FLAT_IS_JEFFREYS
    summaries = (("n", "mean"), ("n", "mean", "cov"))

    @property
    def _log_base_each(self) -> float:
        return -self.width * LOG_ROOT_TAU - log_determinant(self.known_cov) / 2

    def _from_summary(self, stated: Stated) -> Scatter:
        # The spread of the data matters only to the evidence.
        each = self._log_base_each if "cov" in stated else np.nan
        cov = stated.get("cov", 0 * self.known_cov)
        return Scatter.from_moments(stated["n"], stated["mean"], cov, each)

    def _summarise(self, seen: Observations) -> Scatter:
        return Scatter.of(seen.values, log_base=len(seen) * self._log_base_each)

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

    def _predictive(self, given: Conditions) -> Frozen:
        return scaled_normal(self.mean, self.cov + self.known_cov)


@dataclass(frozen=True, kw_only=True, eq=False)
class _ByInverseWishart(SpreadBelief):
    df: float = parameter("positive", "power")
    scale: Array = parameter("matrix", "zero")
    variable = "cov"
    multivariate = True
    summaries = (("n", "mean", "cov"),)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.df <= self.width - 1:
            raise InputError(f"df must be above {self.width - 1}, the dimension less one")

    @property
    def _inverse_wishart(self) -> tuple[float, Array]:
        return self.df, self.scale

    def _written(self, df: float, squares: Array) -> dict[str, Any]:
        return {"df": df, "scale": squares}

    def _spread(self) -> Frozen:
        return stats.invwishart(self.df, self.scale)


@dataclass(frozen=True, kw_only=True, eq=False)
class _ByWishart(_ByInverseWishart):
    """The same belief, written for the inverse of the covariance and of its scale."""

    scale: Array = parameter("matrix", "infinity")
    variable = "precision"

    @property
    def _inverse_wishart(self) -> tuple[float, Array]:
        return self.df, inverse(self.scale)

    def _written(self, df: float, squares: Array) -> dict[str, Any]:
        return {"df": df, "scale": inverse(squares)}

    def _spread(self) -> Frozen:
        return stats.wishart(self.df, self.scale)


@dataclass(frozen=True, kw_only=True, eq=False)
class _KnownVector(KnownMean):
    known_mean: Array = parameter("reals")
    example = {"df": 5.5, "scale": _EXAMPLE, "known_mean": [0, 1]}


@dataclass(frozen=True, kw_only=True, eq=False)
class _UnknownVector(UnknownMean):
    mean: Array = parameter("reals")
    kappa: float = parameter("positive", "zero")
    example = {"mean": [0, 1], "kappa": 2, "df": 5.5, "scale": _EXAMPLE}


@dataclass(frozen=True, kw_only=True, eq=False)
class InverseWishartMvNormal(_KnownVector, _ByInverseWishart):
    """cov ~ InverseWishart(df, scale); x ~ MvNormal(a known mean, cov)."""

    name = "inverse-wishart-mvnormal"


@dataclass(frozen=True, kw_only=True, eq=False)
class WishartMvNormal(_KnownVector, _ByWishart):
    """precision ~ Wishart(df, scale); x ~ MvNormal(a known mean, the inverse of precision)."""

    name = "wishart-mvnormal"


@dataclass(frozen=True, kw_only=True, eq=False)
class NormalInverseWishartMvNormal(_UnknownVector, _ByInverseWishart):
    """cov ~ InverseWishart(df, scale); mu ~ MvNormal(mean, cov / kappa); x ~ MvNormal(mu, cov)."""

    name = "normal-inverse-wishart-mvnormal"


@dataclass(frozen=True, kw_only=True, eq=False)
class NormalWishartMvNormal(_UnknownVector, _ByWishart):
    """As normal-inverse-wishart-mvnormal, for cov's inverse: precision ~ Wishart(df, scale)."""

    name = "normal-wishart-mvnormal"
