"""Beliefs about one positive parameter: Gamma, inverse gamma and Pareto."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import lgamma, log
from typing import Any, Self

import numpy as np

from analytic.families.base import Family, Stated, parameter, positive_values
from analytic.families.statistics import Maximum, Sums
from analytic.numerics.logspace import special, stats
from analytic.spec import Frozen
from analytic.spec.observations import Conditions, Observations, require


@dataclass(frozen=True, kw_only=True, eq=False)
class _Gamma(Family):
    shape: float = parameter("positive", "power")
    rate: float = parameter("positive", "zero")
    example = {"shape": 6, "rate": 2}
    variable = "rate"
    summaries = (("n", "sum"),)
    named = {"flat": {"shape": 1}, "jeffreys": {"shape": 0}}

    def _updated(self, statistics: Sums) -> Self:
        events, exposure = statistics.totals
        return replace(self, shape=self.shape + events, rate=self.rate + exposure)

    def log_normaliser(self) -> float:
        return lgamma(self.shape) - self.shape * log(self.rate)

    def marginals(self) -> dict[str, Frozen]:
        return {self.variable: stats.gamma(self.shape, scale=1 / self.rate)}


class GammaPoisson(_Gamma):
    """The rate ~ Gamma(shape, rate); x ~ Poisson(the rate x exposure), exposure 1 unless given."""

    name = "gamma-poisson"
    conditions = ("exposure",)
    discrete = True
    named = {"flat": {"shape": 1}, "jeffreys": {"shape": 0.5}}

    def _from_summary(self, stated: Stated) -> Sums:
        return Sums.of(stated["sum"], stated["n"], log_base=np.nan)

    def _summarise(self, seen: Observations) -> Sums:
        counts = seen.values
        exposure = np.ones(len(seen)) if seen.exposure is None else seen.exposure
        require(exposure > 0, exposure, "exposure must be positive")
        log_base = np.sum(counts * np.log(exposure) - special.gammaln(counts + 1))
        return Sums.of(counts.sum(), exposure.sum(), log_base=log_base)

    def _predictive(self, given: Conditions) -> Frozen:
        exposure = np.asarray(given.get("exposure", 1))
        return stats.nbinom(self.shape, self.rate / (self.rate + exposure))


class GammaExponential(_Gamma):
    """The rate ~ Gamma(shape, rate); x ~ Exponential(the rate), or more than x if censored."""

    name = "gamma-exponential"
    conditions = ("censored",)

    def _from_summary(self, stated: Stated) -> Sums:
        return Sums.of(stated["n"], stated["sum"])

    def _summarise(self, seen: Observations) -> Sums:
        require(seen.values >= 0, seen.values, "each observation must be at least 0")
        censored = np.zeros(len(seen)) if seen.censored is None else seen.censored
        require(np.isin(censored, (0, 1)), censored, "censored must be 0 or 1")
        return Sums.of(len(seen) - censored.sum(), seen.values.sum())

    def _predictive(self, given: Conditions) -> Frozen:
        return stats.lomax(self.shape, scale=self.rate)


@dataclass(frozen=True, kw_only=True, eq=False)
class _KnownShape(_Gamma):
    """x to the power `exponent` is Gamma(a known shape, the variable)."""

    known_shape: float = parameter("positive")
    exponent = 1

    def _from_summary(self, stated: Stated) -> Sums:
        n, total = stated.values()
        return Sums.of(self.known_shape * n, total, log_base=np.nan)

    def _summarise(self, seen: Observations) -> Sums:
        x, k = positive_values(seen), self.known_shape
        log_base = (self.exponent * k - 1) * np.log(x).sum() - len(x) * lgamma(k)
        return Sums.of(k * len(x), (x**self.exponent).sum(), log_base=log_base)


class GammaGamma(_KnownShape):
    """The rate ~ Gamma(shape, rate); x ~ Gamma(a known shape, the rate)."""

    name = "gamma-gamma"
    example = {"shape": 6, "rate": 2, "known_shape": 2.5}

    def _predictive(self, given: Conditions) -> Frozen:
        return stats.betaprime(self.known_shape, self.shape, scale=self.rate)


class GammaInverseGamma(_KnownShape):
    """The scale ~ Gamma(shape, rate); x ~ InverseGamma(a known shape, the scale)."""

    name = "gamma-inverse-gamma"
    example = {"shape": 6, "rate": 2, "known_shape": 3.5}
    variable, exponent = "scale", -1
    summaries = (("n", "sum_inverse"),)

    def _predictive(self, given: Conditions) -> Frozen:
        return stats.betaprime(self.shape, self.known_shape, scale=1 / self.rate)


@dataclass(frozen=True, kw_only=True, eq=False)
class GammaPareto(_Gamma):
    """The index ~ Gamma(shape, rate); x ~ Pareto(the index, a known minimum)."""

    known_minimum: float = parameter("positive")
    name = "gamma-pareto"
    example = {"shape": 6, "rate": 2, "known_minimum": 1.5}
    variable = "index"
    summaries = (("n", "sum_log"),)

    def _from_summary(self, stated: Stated) -> Sums:
        n, logs = stated["n"], stated["sum_log"]
        return Sums.of(n, logs - n * log(self.known_minimum), log_base=-logs)

    def _summarise(self, seen: Observations) -> Sums:
        x, least = seen.values, self.known_minimum
        require(x >= least, x, f"each observation must be at least the minimum, {least:g}")
        return Sums.of(len(x), np.log(x / least).sum(), log_base=-np.log(x).sum())

    def _predictive(self, given: Conditions) -> Frozen:
        from analytic.families.distributions import exp_of

        return exp_of(stats.lomax(self.shape, log(self.known_minimum), self.rate))


@dataclass(frozen=True, kw_only=True, eq=False)
class InverseGammaWeibull(Family):
    """theta ~ InverseGamma(shape, scale); P(X > x) = exp(-x^k / theta), with a known shape k."""

    shape: float = parameter("positive", "power")
    scale: float = parameter("positive", "zero")
    known_shape: float = parameter("positive")
    name = "inverse-gamma-weibull"
    example = {"shape": 3, "scale": 4, "known_shape": 1.5}
    named = {"flat": {"shape": -1}, "jeffreys": {"shape": 0}}
    summaries = (("n", "sum_power"),)

    def _from_summary(self, stated: Stated) -> Sums:
        return Sums.of(stated["n"], stated["sum_power"], log_base=np.nan)

    def _summarise(self, seen: Observations) -> Sums:
        x, k = positive_values(seen), self.known_shape
        return Sums.of(len(x), (x**k).sum(), log_base=len(x) * log(k) + (k - 1) * np.log(x).sum())

    def _updated(self, statistics: Sums) -> Self:
        events, total = statistics.totals
        return replace(self, shape=self.shape + events, scale=self.scale + total)

    def log_normaliser(self) -> float:
        return lgamma(self.shape) - self.shape * log(self.scale)

    def marginals(self) -> dict[str, Frozen]:
        return {"theta": stats.invgamma(self.shape, scale=self.scale)}

    def _predictive(self, given: Conditions) -> Frozen:
        k = self.known_shape
        return stats.burr12(k, self.shape, scale=self.scale ** (1 / k))


@dataclass(frozen=True, kw_only=True, eq=False)
class ParetoUniform(Family):
    """upper ~ Pareto(shape, minimum); x ~ Uniform(0, upper)."""

    shape: float = parameter("positive", "power")
    minimum: float = parameter("positive", "zero")
    name = "pareto-uniform"
    example = {"shape": 3, "minimum": 2}
    summaries = (("n", "max"),)
    named = {"flat": {"shape": -1}, "jeffreys": {"shape": 0}}

    def _from_summary(self, stated: Stated) -> Maximum:
        return Maximum(stated["n"], stated["max"])

    def _summarise(self, seen: Observations) -> Maximum:
        require(seen.values >= 0, seen.values, "each observation must be at least 0")
        return Maximum(len(seen), float(seen.values.max(initial=0)))

    def _updated(self, statistics: Maximum) -> Self:
        minimum = max(self.minimum, statistics.largest)
        return replace(self, shape=self.shape + statistics.count, minimum=minimum)

    def log_normaliser(self) -> float:
        return -log(self.shape) - self.shape * log(self.minimum)

    def marginals(self) -> dict[str, Frozen]:
        return {"upper": stats.pareto(self.shape, scale=self.minimum)}

    def log_density(self, point: Mapping[str, Any]) -> float:
        # SciPy takes the log of the density, which underflows once the shape is large.
        upper = float(point["upper"])
        if upper < self.minimum:
            return -np.inf
        return log(self.shape / upper) - self.shape * log(upper / self.minimum)

    def _predictive(self, given: Conditions) -> Frozen:
        from analytic.families.distributions import flat_then_pareto

        return flat_then_pareto(self.shape, scale=self.minimum)
