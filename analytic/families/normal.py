"""Beliefs about a Normal's mean, its variance or precision, or both."""

from dataclasses import dataclass, replace
from math import log, sqrt
from typing import Self

import numpy as np

from analytic.families.base import FLAT_IS_JEFFREYS, Family, Stated, parameter, positive_values
from analytic.families.spread import LOG_ROOT_TAU, KnownMean, SpreadBelief, UnknownMean
from analytic.families.statistics import Scatter
from analytic.numerics.logspace import stats
from analytic.spec import Frozen
from analytic.spec.observations import Conditions, Observations, require


@dataclass(frozen=True, kw_only=True, eq=False)
class NormalNormal(Family):
    """mu ~ Normal(mean, sd); x ~ Normal(mu, a known sd, which may be each one's own)."""

    mean: float = parameter("real")
    sd: float = parameter("positive", "infinity")
    known_sd: float = parameter("positive")
    name = "normal-normal"
    example = {"mean": 1, "sd": 3, "known_sd": 2}
    conditions = ("sd",)
    named = FLAT_IS_JEFFREYS
    summaries = (("n", "mean"), ("n", "mean", "sd"))

    def _from_summary(self, stated: Stated) -> Scatter:
        # The spread of the data matters only to the evidence.
        each = LOG_ROOT_TAU + log(self.known_sd) if "sd" in stated else np.nan
        return Scatter.from_moments(stated["n"], stated["mean"], stated.get("sd", 0) ** 2, -each)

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
class ByInverseGamma(SpreadBelief):
    shape: float = parameter("positive", "power")
    scale: float = parameter("positive", "zero")
    variable = "variance"

    @property
    def _inverse_wishart(self) -> tuple[float, float]:
        return 2 * self.shape, 2 * self.scale

    def _written(self, df: float, squares: float) -> dict[str, float]:
        return {"shape": df / 2, "scale": squares / 2}


@dataclass(frozen=True, kw_only=True, eq=False)
class _ByGamma(SpreadBelief):
    shape: float = parameter("positive", "power")
    rate: float = parameter("positive", "zero")
    variable = "precision"

    @property
    def _inverse_wishart(self) -> tuple[float, float]:
        return 2 * self.shape, 2 * self.rate

    def _written(self, df: float, squares: float) -> dict[str, float]:
        return {"shape": df / 2, "rate": squares / 2}


@dataclass(frozen=True, kw_only=True, eq=False)
class _ByInverseChi2(SpreadBelief):
    df: float = parameter("positive", "power")
    s2: float = parameter("positive", "zero")
    variable = "variance"

    @property
    def _inverse_wishart(self) -> tuple[float, float]:
        return self.df, self.df * self.s2

    def _written(self, df: float, squares: float) -> dict[str, float]:
        return {"df": df, "s2": np.divide(squares, df)}


@dataclass(frozen=True, kw_only=True, eq=False)
class _KnownNumber(KnownMean):
    known_mean: float = parameter("real")
    summaries = (("n", "mean", "sd"), ("n", "squares"))

    def _from_summary(self, stated: Stated) -> Scatter:
        if "squares" not in stated:
            return super()._from_summary(stated)
        n, squares = stated["n"], np.array([[stated["squares"]]])
        return Scatter(n, np.array([self.known_mean]), squares, -n * LOG_ROOT_TAU)


@dataclass(frozen=True, kw_only=True, eq=False)
class _UnknownNumber(UnknownMean):
    mean: float = parameter("real")
    kappa: float = parameter("positive", "zero")
    summaries = (("n", "mean", "sd"),)


@dataclass(frozen=True, kw_only=True, eq=False)
class InverseGammaNormal(_KnownNumber, ByInverseGamma):
    """variance ~ InverseGamma(shape, scale); x ~ Normal(a known mean, variance)."""

    name = "inverse-gamma-normal"
    example = {"shape": 3, "scale": 4, "known_mean": 1}


@dataclass(frozen=True, kw_only=True, eq=False)
class GammaNormal(_KnownNumber, _ByGamma):
    """precision ~ Gamma(shape, rate); x ~ Normal(a known mean, 1 / precision)."""

    name = "gamma-normal"
    example = {"shape": 3, "rate": 4, "known_mean": 1}


@dataclass(frozen=True, kw_only=True, eq=False)
class InverseChi2Normal(_ByInverseChi2, _KnownNumber):
    """variance ~ ScaledInverseChi2(df, s2); x ~ Normal(a known mean, variance)."""

    name = "inverse-chi2-normal"
    example = {"df": 6, "s2": 1.5, "known_mean": 1}


@dataclass(frozen=True, kw_only=True, eq=False)
class NormalInverseGammaNormal(ByInverseGamma, _UnknownNumber):
    """variance ~ InverseGamma(shape, scale); mu ~ Normal(mean, variance / kappa); x ~ Normal."""

    name = "normal-inverse-gamma-normal"
    example = {"mean": 1, "kappa": 2, "shape": 3, "scale": 2}

    def student(self) -> tuple[float, float, float]:
        """Return the predictive's degrees of freedom, centre and scale."""
        df, centre, shape = self._student(self.mean, 1 + 1 / self.kappa)
        return df, centre, sqrt(shape)


@dataclass(frozen=True, kw_only=True, eq=False)
class NormalGammaNormal(_ByGamma, _UnknownNumber):
    """precision ~ Gamma(shape, rate); mu ~ Normal(mean, 1 / (kappa precision)); x ~ Normal."""

    name = "normal-gamma-normal"
    example = {"mean": 1, "kappa": 2, "shape": 3, "rate": 2}


@dataclass(frozen=True, kw_only=True, eq=False)
class NormalInverseChi2Normal(_ByInverseChi2, _UnknownNumber):
    """variance ~ ScaledInverseChi2(df, s2); mu ~ Normal(mean, variance / kappa); x ~ Normal."""

    name = "normal-inverse-chi2-normal"
    example = {"mean": 1, "kappa": 2, "df": 6, "s2": 0.75}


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
