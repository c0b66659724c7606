"""The gamma, its inverse, their square roots and the logs of all four, and the Pareto."""

from typing import ClassVar

import numpy as np

from analytic.distributions.closed_form import NEAR_INTEGER
from analytic.distributions.exponential import LOG_STEP, Exponential, zero_within
from analytic.distributions.parametric import from_nearer_tail
from analytic.numerics.logspace import special, stats
from analytic.spec import Array, Frozen

# Below this, in the log, a gamma's CDF is a power to all digits, and its argument may underflow.
_TINY = -100.0


class Gamma(Exponential):
    """x to the power `exponent` is Gamma(shape, rate)."""

    family, domain = "gamma", (0.0, np.inf)
    exponent: ClassVar[int] = 1
    shows_improper = True

    @classmethod
    def statistics(cls, x: Array, origin: Array) -> list[Array]:
        return [np.log(x / origin), (x / origin) ** cls.exponent]

    @classmethod
    def derivatives(cls, x: Array, origin: Array) -> list[Array]:
        return [1 / x, cls.exponent * (x / origin) ** cls.exponent / x]

    @classmethod
    def from_natural(
        cls, natural: list[Array], errors: list[Array], origin: Array, low: Array
    ) -> tuple[Array, ...]:
        shape = zero_within(natural[0] + 1, errors[0]) / cls.exponent
        return shape, -zero_within(natural[1], errors[1]) / origin**cls.exponent

    def design_centre(self) -> tuple[Array, float]:
        shape, rate = self.parameters
        # With a tiny shape the mean is so small that the rate would leave no trace there.
        shape = np.where(shape > 0, np.maximum(shape, 0.1), np.nan)
        return (np.log(shape) - np.log(rate)) / self.exponent, LOG_STEP

    @property
    def in_range(self) -> Array:
        shape, rate = self.parameters
        return (shape > 0) & (rate > 0) & np.isfinite(shape + rate)

    def kernel(self, x: Array) -> list[Array]:
        shape, rate = self.parameters
        return [special.xlogy(self.exponent * shape - 1, x), -rate * x ** float(self.exponent)]

    def constant(self) -> list[Array]:
        shape, rate = self.parameters
        return [shape * np.log(rate), np.log(abs(self.exponent)) - special.gammaln(shape)]

    def _tail(self, x: Array, upper: bool) -> Array:
        shape, rate = self.parameters
        tail = special.gammaincc if upper == (self.exponent > 0) else special.gammainc
        return tail(shape, rate * x ** float(self.exponent))

    def _at(self, scores: Array) -> Array:
        (shape, rate), scores = self.parameters, np.sign(self.exponent) * scores
        standard = from_nearer_tail(scores, special.gammaincinv, special.gammainccinv, shape)
        return (standard / rate) ** (1 / self.exponent)

    def _moments(self) -> tuple[Array, Array]:
        shape, rate = self.parameters
        if self.exponent == 1:
            return shape / rate, shape / rate**2
        order = 1 / self.exponent
        # A shape within rounding of the edge is on it.
        first, second = (shape + k * order > NEAR_INTEGER for k in (1, 2))
        mean = special.poch(shape, order) / rate**order
        if self.exponent == -1:
            variance = mean**2 / (shape - 2)
        else:
            # The two moments cancel for a large shape, where two terms of the series are exact.
            direct = special.poch(shape, 2 * order) / rate ** (2 * order) - mean**2
            series = mean**2 / (4 * shape) * (1 + (5 / 8 - order) / shape)
            variance = np.where(shape < 2e4, direct, series)
        return np.where(first, mean, np.inf), np.where(second, variance, np.inf)

    def _scipy(self) -> Frozen:
        shape, rate = self.parameters
        if self.exponent == 1:
            return stats.gamma(shape, scale=1 / rate)
        if self.exponent == -1:
            return stats.invgamma(shape, scale=rate)
        return stats.gengamma(shape, self.exponent, scale=rate ** (-1 / self.exponent))


class InverseGamma(Gamma):
    family, exponent = "inverse_gamma", -1


class RootGamma(Gamma):
    exponent, power = 2, 2


class RootInverseGamma(InverseGamma):
    exponent, power = -2, 2


class LogGamma(Gamma):
    """exp(x) to the power `exponent` is Gamma(shape, rate)."""

    domain, of_exp = (-np.inf, np.inf), True
    # The kernel is tried only as far as exp(x) reaches, and a real variable's mass may lie beyond.
    shows_improper = False

    @classmethod
    def statistics(cls, x: Array, origin: Array) -> list[Array]:
        return [x - origin, np.exp(cls.exponent * (x - origin))]

    @classmethod
    def derivatives(cls, x: Array, origin: Array) -> list[Array]:
        return [np.ones_like(x), cls.exponent * np.exp(cls.exponent * (x - origin))]

    @classmethod
    def from_natural(
        cls, natural: list[Array], errors: list[Array], origin: Array, low: Array
    ) -> tuple[Array, ...]:
        shape, rate = map(zero_within, natural, errors)
        return shape / cls.exponent, -rate * np.exp(-cls.exponent * origin)

    def kernel(self, x: Array) -> list[Array]:
        shape, rate = self.parameters
        return [self.exponent * shape * x, -rate * np.exp(self.exponent * x)]

    def _tail(self, x: Array, upper: bool) -> Array:
        shape, rate = self.parameters
        logs = self.exponent * x + np.log(rate)
        log_below = shape * logs - special.gammaln(shape + 1)
        if upper == (self.exponent > 0):
            return np.where(
                logs < _TINY, -np.expm1(log_below), special.gammaincc(shape, np.exp(logs))
            )
        return np.where(logs < _TINY, np.exp(log_below), special.gammainc(shape, np.exp(logs)))

    def _at(self, scores: Array) -> Array:
        (shape, rate), scores = self.parameters, np.sign(self.exponent) * scores
        standard = from_nearer_tail(scores, special.gammaincinv, special.gammainccinv, shape)
        small = (special.log_ndtr(scores) + special.gammaln(shape + 1)) / shape
        return (np.where(small < _TINY, small, np.log(standard)) - np.log(rate)) / self.exponent

    def _moments(self) -> tuple[Array, Array]:
        shape, rate = self.parameters
        mean = (special.digamma(shape) - np.log(rate)) / self.exponent
        return mean, special.polygamma(1, shape) / self.exponent**2

    def draw(self, rng: np.random.Generator) -> Array:
        return self.at(rng.normal(size=self.shape))

    def _scipy(self) -> Frozen:
        # SciPy's loggamma cannot be reflected, as a negative exponent needs.
        return self._wrapped(f"log {self.family}")


class LogInverseGamma(LogGamma):
    family, exponent = "inverse_gamma", -1


class LogRootGamma(LogGamma):
    exponent, power = 2, 2


class LogRootInverseGamma(LogInverseGamma):
    exponent, power = -2, 2


class Pareto(Exponential):
    """It begins at its bound, so only an upper bound truncates it."""

    family, domain = "pareto", (0.0, np.inf)

    @classmethod
    def suits(cls, low: Array, high: Array) -> bool:
        return bool(np.all(low > 0))

    @classmethod
    def statistics(cls, x: Array, origin: Array) -> list[Array]:
        return [np.log(x / origin)]

    @classmethod
    def derivatives(cls, x: Array, origin: Array) -> list[Array]:
        return [1 / x]

    @classmethod
    def from_natural(
        cls, natural: list[Array], errors: list[Array], origin: Array, low: Array
    ) -> tuple[Array, ...]:
        return -zero_within(natural[0] + 1, errors[0]), low + np.zeros_like(origin)

    @property
    def truncated(self) -> bool:
        return bool(np.any(np.isfinite(self.high)))

    def design_centre(self) -> tuple[Array, float]:
        return np.log(self.parameters[1]), LOG_STEP

    @property
    def in_range(self) -> Array:
        return (self.parameters[0] > 0) & np.isfinite(self.parameters[0])

    def kernel(self, x: Array) -> list[Array]:
        shape, minimum = self.parameters
        return [-(shape + 1) * np.log(x / minimum)]

    def constant(self) -> list[Array]:
        return [np.log(self.parameters[0] / self.parameters[1])]

    def _tail(self, x: Array, upper: bool) -> Array:
        shape, minimum = self.parameters
        log_above = -shape * np.log(np.maximum(x / minimum, 1))
        return np.exp(log_above) if upper else -np.expm1(log_above)

    def _at(self, scores: Array) -> Array:
        shape, minimum = self.parameters
        return minimum * np.exp(-special.log_ndtr(-scores) / shape)

    def _moments(self) -> tuple[Array, Array]:
        shape, minimum = self.parameters
        mean = shape * minimum / (shape - 1)
        variance = mean**2 / (shape * (shape - 2))
        first, second = (shape > k + NEAR_INTEGER for k in (1, 2))
        return np.where(first, mean, np.inf), np.where(second, variance, np.inf)

    def _scipy(self) -> Frozen:
        return stats.pareto(self.parameters[0], scale=self.parameters[1])


#: The gamma and the inverse gamma, of a variable, of its square, and of the exponentials of both.
GAMMAS = (
    *(Gamma, InverseGamma, RootGamma, RootInverseGamma),
    *(LogGamma, LogInverseGamma, LogRootGamma, LogRootInverseGamma),
)
