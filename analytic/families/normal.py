"""Beliefs about a Normal's mean, its variance, or both."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import lgamma, log, sqrt, tau
from typing import Any, Self

import numpy as np

from analytic.families.base import Family, parameter, positive_values
from analytic.families.gamma import InverseGammaBelief
from analytic.families.statistics import Scatter, Sums
from analytic.numerics.logspace import stats
from analytic.spec import Frozen
from analytic.spec.observations import Conditions, Observations, require

LOG_ROOT_TAU = log(tau) / 2


@dataclass(frozen=True, kw_only=True, eq=False)
class NormalNormal(Family):
    """mu ~ Normal(mean, sd); x ~ Normal(mu, a known sd, which may be each one's own)."""

    mean: float = parameter("real")
    sd: float = parameter("positive")
    known_sd: float = parameter("positive")
    name = "normal-normal"
    example = {"mean": 1, "sd": 3, "known_sd": 2}
    conditions = ("sd",)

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
class InverseGammaNormal(InverseGammaBelief):
    """variance ~ InverseGamma(shape, scale); x ~ Normal(a known mean, variance)."""

    known_mean: float = parameter("real")
    name = "inverse-gamma-normal"
    example = {"shape": 3, "scale": 4, "known_mean": 1}
    variable = "variance"

    def _summarise(self, seen: Observations) -> Sums:
        squares = np.sum((seen.values - self.known_mean) ** 2)
        return Sums.of(len(seen) / 2, squares / 2, log_base=-len(seen) * LOG_ROOT_TAU)

    def _predictive(self, given: Conditions) -> Frozen:
        return stats.t(2 * self.shape, self.known_mean, sqrt(self.scale / self.shape))


@dataclass(frozen=True, kw_only=True, eq=False)
class NormalInverseGammaNormal(Family):
    """variance ~ InverseGamma(shape, scale); mu ~ Normal(mean, variance / kappa); x ~ Normal."""

    mean: float = parameter("real")
    kappa: float = parameter("positive")
    shape: float = parameter("positive")
    scale: float = parameter("positive")
    name = "normal-inverse-gamma-normal"
    example = {"mean": 1, "kappa": 2, "shape": 3, "scale": 2}

    def _summarise(self, seen: Observations) -> Scatter:
        return Scatter.of(seen.values[:, None], log_base=-len(seen) * LOG_ROOT_TAU)

    def _updated(self, statistics: Scatter) -> Self:
        # The prior acts as kappa observations at its mean.
        both = Scatter(self.kappa, np.array([self.mean]), np.zeros((1, 1))) + statistics
        return replace(
            self,
            mean=both.mean[0],
            kappa=both.count,
            shape=self.shape + statistics.count / 2,
            scale=self.scale + both.scatter[0, 0] / 2,
        )

    def log_normaliser(self) -> float:
        return lgamma(self.shape) - self.shape * log(self.scale) - log(self.kappa) / 2

    def log_density(self, point: Mapping[str, Any]) -> float:
        variance = float(point["variance"])
        if variance <= 0:
            return -np.inf
        squares = self.scale + self.kappa * (float(point["mu"]) - self.mean) ** 2 / 2
        kernel = -(self.shape + 1.5) * log(variance) - squares / variance
        return kernel - self.log_normaliser() - LOG_ROOT_TAU

    def marginals(self) -> dict[str, Frozen]:
        return {
            "mu": stats.t(2 * self.shape, self.mean, sqrt(self.scale / self.shape / self.kappa)),
            "variance": stats.invgamma(self.shape, scale=self.scale),
        }

    def student(self) -> tuple[float, float, float]:
        """Return the predictive's degrees of freedom, centre and scale."""
        return 2 * self.shape, self.mean, sqrt(self.scale / self.shape * (1 + 1 / self.kappa))

    def _predictive(self, given: Conditions) -> Frozen:
        return stats.t(*self.student())


class NormalInverseGammaLogNormal(NormalInverseGammaNormal):
    """As normal-inverse-gamma-normal, for log x."""

    name = "normal-inverse-gamma-lognormal"

    def _summarise(self, seen: Observations) -> Scatter:
        logs = np.log(positive_values(seen))
        return Scatter.of(logs[:, None], log_base=-len(seen) * LOG_ROOT_TAU - logs.sum())

    def _predictive(self, given: Conditions) -> Frozen:
        from analytic.families.distributions import exp_of

        return exp_of(super()._predictive(given))
