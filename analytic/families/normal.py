"""Beliefs about a Normal's mean, its variance or precision, or both."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import lgamma, log, sqrt, tau
from typing import Any, Self

import numpy as np

from analytic.families.base import Family, Named, Stated, parameter, positive_values
from analytic.families.gamma import GammaBelief, InverseGammaBelief
from analytic.families.statistics import Scatter, Sums
from analytic.numerics.logspace import stats
from analytic.spec import Frozen
from analytic.spec.observations import Conditions, Observations, require

LOG_ROOT_TAU = log(tau) / 2


@dataclass(frozen=True, kw_only=True, eq=False)
class NormalNormal(Family):
    """mu ~ Normal(mean, sd); x ~ Normal(mu, a known sd, which may be each one's own)."""

    mean: float = parameter("real")
    sd: float = parameter("positive", "infinity")
    known_sd: float = parameter("positive")
    name = "normal-normal"
    example = {"mean": 1, "sd": 3, "known_sd": 2}
    conditions = ("sd",)
    summaries = (("n", "mean"), ("n", "mean", "sd"))

    def _from_summary(self, stated: Stated) -> Scatter:
        # The spread of the data matters only to the evidence.
        each = LOG_ROOT_TAU + log(self.known_sd) if "sd" in stated else np.nan
        return Scatter.from_moments(stated["n"], stated["mean"], stated.get("sd", 0) ** 2, -each)

    @classmethod
    def _named(cls, width: int) -> Named:
        return {"flat": {}, "jeffreys": {}}

    def _summarise(self, seen: Observations) -> Scatter:
        sd = np.full(len(seen), self.known_sd) if seen.sd is None else seen.sd
        require(sd > 0, sd, "sd must be positive")
        # An observation with half of `known_sd` counts as four.
        worth = (self.known_sd / sd) ** 2
        return Scatter.of(seen.values[:, None], worth, -len(seen) * LOG_ROOT_TAU - np.log(sd).sum())

    def _updated(self, statistics: Scatter) -> Self:
        from_data = statistics.count / self.known_sd**2
        precision = self.sd**-2 + from_data
        mean = self.mean + from_data / precision * (statistics.mean[0] - self.mean)
        return replace(self, mean=mean, sd=precision**-0.5)

    def log_normaliser(self) -> float:
        return log(self.sd)

    def _misfit(self, statistics: Scatter) -> float:
        variance, count = self.known_sd**2, statistics.count
        gap = statistics.mean[0] - self.mean
        between = count * gap**2 / (variance + count * self.sd**2)
        return float(statistics.scatter[0, 0] / variance + between) / 2

    def marginals(self) -> dict[str, Frozen]:
        return {"mu": stats.norm(self.mean, self.sd)}

    def _predictive(self, given: Conditions) -> Frozen:
        return stats.norm(self.mean, np.hypot(self.sd, given.get("sd", self.known_sd)))


@dataclass(frozen=True, kw_only=True, eq=False)
class _KnownMean(Family):
    """Normal data as half their number, and half their squared distances from the mean."""

    known_mean: float = parameter("real")
    summaries = (("n", "mean", "sd"), ("n", "squares"))

    def _from_summary(self, stated: Stated) -> Sums:
        n, squares = stated["n"], stated.get("squares")
        if squares is None:
            squares = (n - 1) * stated["sd"] ** 2 + n * (stated["mean"] - self.known_mean) ** 2
        return Sums.of(n / 2, squares / 2, log_base=-n * LOG_ROOT_TAU)

    def _summarise(self, seen: Observations) -> Sums:
        squares = np.sum((seen.values - self.known_mean) ** 2)
        return Sums.of(len(seen) / 2, squares / 2, log_base=-len(seen) * LOG_ROOT_TAU)


@dataclass(frozen=True, kw_only=True, eq=False)
class InverseGammaNormal(_KnownMean, InverseGammaBelief):
    """variance ~ InverseGamma(shape, scale); x ~ Normal(a known mean, variance)."""

    name = "inverse-gamma-normal"
    example = {"shape": 3, "scale": 4, "known_mean": 1}
    variable = "variance"

    def _predictive(self, given: Conditions) -> Frozen:
        return stats.t(2 * self.shape, self.known_mean, sqrt(self.scale / self.shape))


@dataclass(frozen=True, kw_only=True, eq=False)
class GammaNormal(_KnownMean, GammaBelief):
    """precision ~ Gamma(shape, rate); x ~ Normal(a known mean, 1 / precision)."""

    name = "gamma-normal"
    example = {"shape": 3, "rate": 4, "known_mean": 1}
    variable = "precision"

    def _predictive(self, given: Conditions) -> Frozen:
        return stats.t(2 * self.shape, self.known_mean, sqrt(self.rate / self.shape))


@dataclass(frozen=True, kw_only=True, eq=False)
class InverseChi2Normal(_KnownMean):
    """variance ~ ScaledInverseChi2(df, s2); x ~ Normal(a known mean, variance)."""

    df: float = parameter("positive", "power")
    s2: float = parameter("positive", "zero")
    name = "inverse-chi2-normal"
    example = {"df": 6, "s2": 1.5, "known_mean": 1}

    @classmethod
    def _named(cls, width: int) -> Named:
        return {"flat": {"df": -2}, "jeffreys": {"df": 0}}

    def _updated(self, statistics: Sums) -> Self:
        count, squares = 2 * statistics.totals
        return replace(self, **_pooled(self.df, self.s2, count, squares))

    def log_normaliser(self) -> float:
        return lgamma(self.df / 2) - self.df / 2 * log(self.df * self.s2 / 2)

    def marginals(self) -> dict[str, Frozen]:
        return {"variance": stats.invgamma(self.df / 2, scale=self.df * self.s2 / 2)}

    def _predictive(self, given: Conditions) -> Frozen:
        return stats.t(self.df, self.known_mean, sqrt(self.s2))


def _pooled(df: float, s2: float, count: float, squares: float) -> dict[str, float]:
    """A scaled inverse chi-square acts as `df` observations with the mean square `s2`."""
    return {"df": df + count, "s2": (df * s2 + squares) / (df + count)}


@dataclass(frozen=True, kw_only=True, eq=False)
class _MeanAndSpread(Family):
    """One belief, which books write in three ways. They differ in how they hold the spread."""

    mean: float = parameter("real")
    kappa: float = parameter("positive", "zero")
    summaries = (("n", "mean", "sd"),)

    def _from_summary(self, stated: Stated) -> Scatter:
        return Scatter.from_moments(stated["n"], stated["mean"], stated["sd"] ** 2, -LOG_ROOT_TAU)

    @property
    @abstractmethod
    def _inverse_gamma(self) -> tuple[float, float]:
        """The shape and scale of the variance's distribution."""

    @abstractmethod
    def _spread_after(self, count: float, squares: float) -> dict[str, float]: ...

    def _summarise(self, seen: Observations) -> Scatter:
        return Scatter.of(seen.values[:, None], log_base=-len(seen) * LOG_ROOT_TAU)

    def _updated(self, statistics: Scatter) -> Self:
        # The prior acts as kappa observations at its mean.
        both = Scatter(self.kappa, np.array([self.mean]), np.zeros((1, 1))) + statistics
        spread = self._spread_after(statistics.count, both.scatter[0, 0])
        return replace(self, mean=both.mean[0], kappa=both.count, **spread)

    def log_normaliser(self) -> float:
        shape, scale = self._inverse_gamma
        return lgamma(shape) - shape * log(scale) - log(self.kappa) / 2

    def log_density(self, point: Mapping[str, Any]) -> float:
        variance, (shape, scale) = float(point["variance"]), self._inverse_gamma
        if variance <= 0:
            return -np.inf
        squares = scale + self.kappa * (float(point["mu"]) - self.mean) ** 2 / 2
        kernel = -(shape + 1.5) * log(variance) - squares / variance
        return kernel - self.log_normaliser() - LOG_ROOT_TAU

    def marginals(self) -> dict[str, Frozen]:
        shape, scale = self._inverse_gamma
        return {
            "mu": stats.t(2 * shape, self.mean, sqrt(scale / shape / self.kappa)),
            "variance": stats.invgamma(shape, scale=scale),
        }

    def _student(self) -> tuple[float, float, float]:
        shape, scale = self._inverse_gamma
        return 2 * shape, self.mean, sqrt(scale / shape * (1 + 1 / self.kappa))

    def _predictive(self, given: Conditions) -> Frozen:
        return stats.t(*self._student())


@dataclass(frozen=True, kw_only=True, eq=False)
class NormalInverseGammaNormal(_MeanAndSpread):
    """variance ~ InverseGamma(shape, scale); mu ~ Normal(mean, variance / kappa); x ~ Normal."""

    shape: float = parameter("positive", "power")
    scale: float = parameter("positive", "zero")
    name = "normal-inverse-gamma-normal"
    example = {"mean": 1, "kappa": 2, "shape": 3, "scale": 2}

    @classmethod
    def _named(cls, width: int) -> Named:
        return {"flat": {"shape": -1.5}, "jeffreys": {"shape": 0}, "reference": {"shape": -0.5}}

    @property
    def _inverse_gamma(self) -> tuple[float, float]:
        return self.shape, self.scale

    def _spread_after(self, count: float, squares: float) -> dict[str, float]:
        return {"shape": self.shape + count / 2, "scale": self.scale + squares / 2}

    def student(self) -> tuple[float, float, float]:
        """Return the predictive's degrees of freedom, centre and scale."""
        return self._student()


@dataclass(frozen=True, kw_only=True, eq=False)
class NormalGammaNormal(_MeanAndSpread):
    """precision ~ Gamma(shape, rate); mu ~ Normal(mean, 1 / (kappa precision)); x ~ Normal."""

    shape: float = parameter("positive", "power")
    rate: float = parameter("positive", "zero")
    name = "normal-gamma-normal"
    example = {"mean": 1, "kappa": 2, "shape": 3, "rate": 2}

    @classmethod
    def _named(cls, width: int) -> Named:
        return {"flat": {"shape": 0.5}, "jeffreys": {"shape": 0}, "reference": {"shape": -0.5}}

    @property
    def _inverse_gamma(self) -> tuple[float, float]:
        return self.shape, self.rate

    def _spread_after(self, count: float, squares: float) -> dict[str, float]:
        return {"shape": self.shape + count / 2, "rate": self.rate + squares / 2}

    def log_density(self, point: Mapping[str, Any]) -> float:
        precision = float(point["precision"])
        if precision <= 0:
            return -np.inf
        jacobian = -2 * log(precision)
        return super().log_density({"mu": point["mu"], "variance": 1 / precision}) + jacobian

    def marginals(self) -> dict[str, Frozen]:
        precision = stats.gamma(self.shape, scale=1 / self.rate)
        return {"mu": super().marginals()["mu"], "precision": precision}


@dataclass(frozen=True, kw_only=True, eq=False)
class NormalInverseChi2Normal(_MeanAndSpread):
    """variance ~ ScaledInverseChi2(df, s2); mu ~ Normal(mean, variance / kappa); x ~ Normal."""

    df: float = parameter("positive", "power")
    s2: float = parameter("positive", "zero")
    name = "normal-inverse-chi2-normal"
    example = {"mean": 1, "kappa": 2, "df": 6, "s2": 0.75}

    @classmethod
    def _named(cls, width: int) -> Named:
        return {"flat": {"df": -3}, "jeffreys": {"df": 0}, "reference": {"df": -1}}

    @property
    def _inverse_gamma(self) -> tuple[float, float]:
        return self.df / 2, self.df * self.s2 / 2

    def _spread_after(self, count: float, squares: float) -> dict[str, float]:
        return _pooled(self.df, self.s2, count, squares)


class NormalInverseGammaLogNormal(NormalInverseGammaNormal):
    """As normal-inverse-gamma-normal, for log x."""

    name = "normal-inverse-gamma-lognormal"
    summaries = (("n", "mean_log", "sd_log"),)

    def _from_summary(self, stated: Stated) -> Scatter:
        n, mean, sd = stated["n"], stated["mean_log"], stated["sd_log"]
        return Scatter.from_moments(n, mean, sd**2, -LOG_ROOT_TAU - mean)

    def _summarise(self, seen: Observations) -> Scatter:
        logs = np.log(positive_values(seen))
        return Scatter.of(logs[:, None], log_base=-len(seen) * LOG_ROOT_TAU - logs.sum())

    def _predictive(self, given: Conditions) -> Frozen:
        from analytic.families.distributions import exp_of

        return exp_of(super()._predictive(given))
