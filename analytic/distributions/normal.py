"""The Normal, the log-normal, and the Student t that a Normal's marginal can be."""

import numpy as np

from analytic.distributions.closed_form import NEAR_INTEGER
from analytic.distributions.exponential import LOG_STEP, SD_STEP, Exponential, zero_within
from analytic.distributions.parametric import Parametric
from analytic.numerics.logspace import special, stats
from analytic.spec import Array, Frozen


class Normal(Exponential):
    family = "normal"
    reach, widening = 1e100, 1e6

    @classmethod
    def statistics(cls, x: Array, origin: Array) -> list[Array]:
        return [x - origin, (x - origin) ** 2]

    @classmethod
    def derivatives(cls, x: Array, origin: Array) -> list[Array]:
        return [np.ones_like(x), 2 * (x - origin)]

    @classmethod
    def from_natural(
        cls, natural: list[Array], errors: list[Array], origin: Array, low: Array
    ) -> tuple[Array, ...]:
        variance = -0.5 / zero_within(natural[1], errors[1])
        return origin + natural[0] * variance, np.sqrt(variance)

    def design_centre(self) -> tuple[Array, Array]:
        mean, sd = self.parameters
        # Far from zero, a short step would be mostly rounding.
        return mean, np.maximum(SD_STEP * sd, 1e-5 * np.abs(mean))

    @property
    def in_range(self) -> Array:
        mean, sd = self.parameters
        return np.isfinite(mean) & np.isfinite(sd) & (sd > 0)

    def _score(self, x: Array) -> Array:
        return (self.to_line(x) - self.parameters[0]) / self.parameters[1]

    def kernel(self, x: Array) -> list[Array]:
        return [-(self._score(x) ** 2) / 2]

    def constant(self) -> list[Array]:
        return [-np.log(self.parameters[1] * np.sqrt(2 * np.pi))]

    def _tail(self, x: Array, upper: bool) -> Array:
        return special.ndtr(-self._score(x) if upper else self._score(x))

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return special.log_ndtr(-self._score(x) if upper else self._score(x))

    def _at(self, scores: Array) -> Array:
        mean, sd = self.parameters
        return self.from_line(mean + sd * scores)

    def _moments(self) -> tuple[Array, Array]:
        return self.parameters[0], self.parameters[1] ** 2

    def _scipy(self) -> Frozen:
        return stats.norm(*self.parameters)

    def freeze(self) -> Frozen:
        if self.truncated and type(self) is Normal:
            ends = (self._score(np.asarray(end)) for end in (self.low, self.high))
            return stats.truncnorm(*ends, *self.parameters)
        return super().freeze()


class LogNormal(Normal):
    family, domain = "lognormal", (0.0, np.inf)
    reach, widening = Exponential.reach, Exponential.widening

    @classmethod
    def statistics(cls, x: Array, origin: Array) -> list[Array]:
        return [np.log(x / origin), np.log(x / origin) ** 2]

    @classmethod
    def derivatives(cls, x: Array, origin: Array) -> list[Array]:
        return [1 / x, 2 * np.log(x / origin) / x]

    @classmethod
    def from_natural(
        cls, natural: list[Array], errors: list[Array], origin: Array, low: Array
    ) -> tuple[Array, ...]:
        return super().from_natural([natural[0] + 1, natural[1]], errors, np.log(origin), low)

    def design_centre(self) -> tuple[Array, Array]:
        return self.parameters[0], np.maximum(self.parameters[1], LOG_STEP)

    def kernel(self, x: Array) -> list[Array]:
        return [*super().kernel(x), -np.log(x)]

    def _moments(self) -> tuple[Array, Array]:
        centre, sd = self.parameters
        mean = np.exp(centre + sd**2 / 2)
        return mean, mean**2 * np.expm1(sd**2)

    def _scipy(self) -> Frozen:
        return stats.lognorm(self.parameters[1], scale=np.exp(self.parameters[0]))


class Student(Parametric):
    """Never a conditional: it is what a Normal becomes when its variance is integrated out."""

    family = "t"

    @property
    def in_range(self) -> Array:
        return np.isfinite(sum(self.parameters))

    def kernel(self, x: Array) -> list[Array]:
        df, loc, scale = self.parameters
        return [-(df + 1) / 2 * np.log1p(((x - loc) / scale) ** 2 / df)]

    def constant(self) -> list[Array]:
        df, _, scale = self.parameters
        return [-special.betaln(df / 2, 0.5) - np.log(scale * np.sqrt(df))]

    def _tail(self, x: Array, upper: bool) -> Array:
        df, loc, scale = self.parameters
        return special.stdtr(df, (loc - x if upper else x - loc) / scale)

    def _at(self, scores: Array) -> Array:
        df, loc, scale = self.parameters
        return loc - np.sign(scores) * scale * stats.t.ppf(special.ndtr(-np.abs(scores)), df)

    def _moments(self) -> tuple[Array, Array]:
        df, loc, scale = self.parameters
        variance = np.where(df > 2 + NEAR_INTEGER, scale**2 * df / (df - 2), np.inf)
        return np.where(df > 1 + NEAR_INTEGER, loc, np.nan), variance

    def _scipy(self) -> Frozen:
        return stats.t(*self.parameters)
