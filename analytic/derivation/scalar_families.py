"""The families of one number, each with the statistics that its log density is linear in."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from scipy import special, stats

from analytic.derivation.laws import ScalarLaw
from analytic.numerics.logspace import log_bessel
from analytic.spec import Array, Frozen

#: A fit looks this far to each side on a log or logit scale, however narrow the law is.
LOG_STEP = 0.7
#: And this many standard deviations on the real line.
SD_STEP = 8.0


class Exponential(ScalarLaw):
    """An exponential family. It is fitted on a *line*: the number itself, its log or its logit."""

    #: The farthest point of the line that floating point handles well.
    reach: ClassVar[float] = 100.0
    #: How much wider to look after a fit that saw too little.
    widening: ClassVar[float] = 8.0
    #: Whether parameters out of range still give the kernel, and so can show it to be improper.
    shows_improper: ClassVar[bool] = False

    @staticmethod
    def to_line(x: Array) -> Array:
        return np.log(x)

    @staticmethod
    def from_line(y: Array) -> Array:
        return np.exp(y)

    @classmethod
    def suits(cls, low: Array, high: Array) -> bool:
        return bool(np.all(low >= cls.support[0]) and np.all(high <= cls.support[1]))

    @classmethod
    @abstractmethod
    def statistics(cls, x: Array, origin: Array) -> list[Array]:
        """Return the sufficient statistics, measured from `origin` where that keeps digits."""

    @classmethod
    @abstractmethod
    def slopes(cls, x: Array, origin: Array) -> list[Array]:
        """Return the statistics' derivatives."""

    @classmethod
    @abstractmethod
    def from_natural(
        cls, natural: list[Array], errors: list[Array], origin: Array, low: Array
    ) -> tuple[Array, ...]:
        """Return the parameters, given the statistics' coefficients and their rounding."""

    @abstractmethod
    def place(self) -> tuple[Array, Array | float]:
        """Return the law's middle on the line and a good step for a fit, if it has them."""


def _beyond(value: Array, error: Array) -> Array:
    """A parameter within its rounding of zero is zero: the edge of the family's range."""
    return np.where(np.abs(value) <= error, 0.0, value)


class Normal(Exponential):
    family, names = "normal", ("mean", "sd")
    reach, widening = 1e100, 1e6

    @staticmethod
    def to_line(x: Array) -> Array:
        return x

    @staticmethod
    def from_line(y: Array) -> Array:
        return y

    @classmethod
    def statistics(cls, x: Array, origin: Array) -> list[Array]:
        return [x - origin, (x - origin) ** 2]

    @classmethod
    def slopes(cls, x: Array, origin: Array) -> list[Array]:
        return [np.ones_like(x), 2 * (x - origin)]

    @classmethod
    def from_natural(
        cls, natural: list[Array], errors: list[Array], origin: Array, low: Array
    ) -> tuple[Array, ...]:
        variance = -0.5 / _beyond(natural[1], errors[1])
        return origin + natural[0] * variance, np.sqrt(variance)

    def place(self) -> tuple[Array, Array]:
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

    def _inverse(self, mass: Array, upper: bool) -> Array:
        mean, sd = self.parameters
        return self.from_line(mean + (-sd if upper else sd) * special.ndtri(mass))

    def at(self, scores: Array) -> Array:
        """In logs, since a cut may lie where the tail's mass underflows."""
        if self.cut:
            below, above = (
                np.logaddexp(
                    special.log_ndtr(sign * scores) + self.log_mass,
                    self._log_tail(np.clip(end, *self.support), sign < 0),
                )
                for sign, end in ((1, self.low), (-1, self.high))
            )
            scores = np.where(below < above, special.ndtri_exp(below), -special.ndtri_exp(above))
        mean, sd = self.parameters
        return np.clip(self.from_line(mean + sd * scores), self.low, self.high)

    def _moments(self) -> tuple[Array, Array]:
        return self.parameters[0], self.parameters[1] ** 2

    def _scipy(self) -> Frozen:
        return stats.norm(*self.parameters)

    def freeze(self) -> Frozen:
        if self.cut and type(self) is Normal:
            ends = (self._score(np.asarray(end)) for end in (self.low, self.high))
            return stats.truncnorm(*ends, *self.parameters)
        return super().freeze()


class LogNormal(Normal):
    family, names, support = "lognormal", ("meanlog", "sdlog"), (0.0, np.inf)
    reach, widening = Exponential.reach, Exponential.widening
    to_line, from_line = staticmethod(Exponential.to_line), staticmethod(Exponential.from_line)

    @classmethod
    def statistics(cls, x: Array, origin: Array) -> list[Array]:
        return [np.log(x / origin), np.log(x / origin) ** 2]

    @classmethod
    def slopes(cls, x: Array, origin: Array) -> list[Array]:
        return [1 / x, 2 * np.log(x / origin) / x]

    @classmethod
    def from_natural(
        cls, natural: list[Array], errors: list[Array], origin: Array, low: Array
    ) -> tuple[Array, ...]:
        return super().from_natural([natural[0] + 1, natural[1]], errors, np.log(origin), low)

    def place(self) -> tuple[Array, Array]:
        return self.parameters[0], np.maximum(self.parameters[1], LOG_STEP)

    def kernel(self, x: Array) -> list[Array]:
        return [*super().kernel(x), -np.log(x)]

    def _moments(self) -> tuple[Array, Array]:
        centre, sd = self.parameters
        mean = np.exp(centre + sd**2 / 2)
        return mean, mean**2 * np.expm1(sd**2)

    def _scipy(self) -> Frozen:
        return stats.lognorm(self.parameters[1], scale=np.exp(self.parameters[0]))


class Gamma(Exponential):
    """x to the power `exponent` is Gamma(shape, rate)."""

    family, names, support = "gamma", ("shape", "rate"), (0.0, np.inf)
    exponent: ClassVar[int] = 1
    shows_improper = True

    @classmethod
    def statistics(cls, x: Array, origin: Array) -> list[Array]:
        return [np.log(x / origin), (x / origin) ** cls.exponent]

    @classmethod
    def slopes(cls, x: Array, origin: Array) -> list[Array]:
        return [1 / x, cls.exponent * (x / origin) ** cls.exponent / x]

    @classmethod
    def from_natural(
        cls, natural: list[Array], errors: list[Array], origin: Array, low: Array
    ) -> tuple[Array, ...]:
        shape = _beyond(natural[0] + 1, errors[0]) / cls.exponent
        return shape, -_beyond(natural[1], errors[1]) / origin**cls.exponent

    def place(self) -> tuple[Array, float]:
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

    def _inverse(self, mass: Array, upper: bool) -> Array:
        shape, rate = self.parameters
        inverse = special.gammainccinv if upper == (self.exponent > 0) else special.gammaincinv
        return (inverse(shape, mass) / rate) ** (1 / self.exponent)

    def _moments(self) -> tuple[Array, Array]:
        shape, rate = self.parameters
        if self.exponent == 1:
            return shape / rate, shape / rate**2
        order = 1 / self.exponent
        # A shape within rounding of the edge is on it.
        first, second = (shape + k * order > 1e-9 for k in (1, 2))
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
    family, names, exponent = "inverse_gamma", ("shape", "scale"), -1


class RootGamma(Gamma):
    exponent, power = 2, 2


class RootInverseGamma(InverseGamma):
    exponent, power = -2, 2


class Pareto(Exponential):
    """It begins at its bound, so only an upper bound cuts it."""

    family, names, support = "pareto", ("shape", "minimum"), (0.0, np.inf)

    @classmethod
    def suits(cls, low: Array, high: Array) -> bool:
        return bool(np.all(low > 0))

    @classmethod
    def statistics(cls, x: Array, origin: Array) -> list[Array]:
        return [np.log(x / origin)]

    @classmethod
    def slopes(cls, x: Array, origin: Array) -> list[Array]:
        return [1 / x]

    @classmethod
    def from_natural(
        cls, natural: list[Array], errors: list[Array], origin: Array, low: Array
    ) -> tuple[Array, ...]:
        return -_beyond(natural[0] + 1, errors[0]), low + np.zeros_like(origin)

    @property
    def cut(self) -> bool:
        return bool(np.any(np.isfinite(self.high)))

    def place(self) -> tuple[Array, float]:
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

    def _inverse(self, mass: Array, upper: bool) -> Array:
        shape, minimum = self.parameters
        return minimum * np.exp(-(np.log(mass) if upper else np.log1p(-mass)) / shape)

    def _moments(self) -> tuple[Array, Array]:
        shape, minimum = self.parameters
        mean = shape * minimum / (shape - 1)
        variance = mean**2 / (shape * (shape - 2))
        return np.where(shape > 1 + 1e-9, mean, np.inf), np.where(
            shape > 2 + 1e-9, variance, np.inf
        )

    def _scipy(self) -> Frozen:
        return stats.pareto(self.parameters[0], scale=self.parameters[1])


class Beta(Exponential):
    family, names, support = "beta", ("alpha", "beta"), (0.0, 1.0)
    reach = 30.0
    shows_improper = True

    @staticmethod
    def to_line(x: Array) -> Array:
        return special.logit(x)

    @staticmethod
    def from_line(y: Array) -> Array:
        return special.expit(y)

    @classmethod
    def statistics(cls, x: Array, origin: Array) -> list[Array]:
        return [np.log(x), np.log1p(-x)]

    @classmethod
    def slopes(cls, x: Array, origin: Array) -> list[Array]:
        return [1 / x, -1 / (1 - x)]

    @classmethod
    def from_natural(
        cls, natural: list[Array], errors: list[Array], origin: Array, low: Array
    ) -> tuple[Array, ...]:
        return _beyond(natural[0] + 1, errors[0]), _beyond(natural[1] + 1, errors[1])

    def place(self) -> tuple[Array, float]:
        alpha, beta = np.maximum(self.parameters, 0)
        return np.log((alpha + 1) / (beta + 1)), LOG_STEP

    @property
    def in_range(self) -> Array:
        alpha, beta = self.parameters
        return (alpha > 0) & (beta > 0) & np.isfinite(alpha + beta)

    def kernel(self, x: Array) -> list[Array]:
        alpha, beta = self.parameters
        return [special.xlogy(alpha - 1, x), special.xlog1py(beta - 1, -x)]

    def constant(self) -> list[Array]:
        alpha, beta = self.parameters
        return [special.gammaln(alpha + beta), -special.gammaln(alpha), -special.gammaln(beta)]

    def _tail(self, x: Array, upper: bool) -> Array:
        return (special.betaincc if upper else special.betainc)(*self.parameters, x)

    def _inverse(self, mass: Array, upper: bool) -> Array:
        return (special.betainccinv if upper else special.betaincinv)(*self.parameters, mass)

    def _moments(self) -> tuple[Array, Array]:
        alpha, beta = self.parameters
        total = alpha + beta
        return alpha / total, alpha * beta / total**2 / (total + 1)

    def _scipy(self) -> Frozen:
        return stats.beta(*self.parameters)


class VonMises(Exponential):
    """Moments and quantiles are on the turn from -pi to pi, as a model's values are."""

    family, names, support = "vonmises", ("direction", "concentration"), (-np.pi, np.pi)
    widening = 1.0

    @staticmethod
    def to_line(x: Array) -> Array:
        return x

    @staticmethod
    def from_line(y: Array) -> Array:
        return (y + np.pi) % (2 * np.pi) - np.pi

    @classmethod
    def statistics(cls, x: Array, origin: Array) -> list[Array]:
        return [np.cos(x), np.sin(x)]

    @classmethod
    def slopes(cls, x: Array, origin: Array) -> list[Array]:
        return [-np.sin(x), np.cos(x)]

    @classmethod
    def from_natural(
        cls, natural: list[Array], errors: list[Array], origin: Array, low: Array
    ) -> tuple[Array, ...]:
        return np.arctan2(natural[1], natural[0]), np.hypot(*natural)

    def place(self) -> tuple[Array, float]:
        return self.parameters[0], LOG_STEP

    @property
    def in_range(self) -> Array:
        return np.isfinite(self.parameters[1])

    def kernel(self, x: Array) -> list[Array]:
        return [self.parameters[1] * np.cos(x - self.parameters[0])]

    def constant(self) -> list[Array]:
        return [-log_bessel(self.parameters[1]) - np.log(2 * np.pi)]

    def _tail(self, x: Array, upper: bool) -> Array:
        # SciPy's CDF gains 1 with each turn.
        below = np.clip(self._scipy().cdf(x) - self._scipy().cdf(-np.pi), 0, 1)
        return 1 - below if upper else below

    def _inverse(self, mass: Array, upper: bool) -> Array:
        below = 1 - mass if upper else mass
        x = self.from_line(self._scipy().ppf((below + self._scipy().cdf(-np.pi)) % 1))
        return np.select([below == 0, below == 1], [*self.support], x)

    def _moments(self) -> tuple[Array, Array]:
        direction, concentration = (values[..., None] for values in self.parameters)
        nodes, weights = special.roots_sh_legendre(64)
        # Beyond 12 standard deviations nothing is left. The rule is split where the angle jumps.
        reach = np.minimum(np.pi, 12 / np.sqrt(concentration))
        seam = np.clip(np.copysign(np.pi, direction) - direction, -reach, reach)
        sides = [(-reach, seam + reach), (seam, reach - seam)]
        offsets = np.concatenate([first + length * nodes for first, length in sides], axis=-1)
        masses = np.concatenate([length * weights for _, length in sides], axis=-1)
        masses = masses * np.exp(-2 * concentration * np.sin(offsets / 2) ** 2)
        angles = self.from_line(direction + offsets)
        mean = np.average(angles, -1, masses)
        return mean, np.average((angles - mean[..., None]) ** 2, -1, masses)

    def _scipy(self) -> Frozen:
        return stats.vonmises(self.parameters[1], loc=self.parameters[0])


class Student(ScalarLaw):
    """Never a conditional: it is what a Normal becomes when its variance is integrated out."""

    family, names = "t", ("df", "loc", "scale")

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

    def _inverse(self, mass: Array, upper: bool) -> Array:
        df, loc, scale = self.parameters
        return loc + (-scale if upper else scale) * stats.t.ppf(mass, df)

    def _moments(self) -> tuple[Array, Array]:
        df, loc, scale = self.parameters
        variance = np.where(df > 2 + 1e-9, scale**2 * df / (df - 2), np.inf)
        return np.where(df > 1 + 1e-9, loc, np.nan), variance

    def _scipy(self) -> Frozen:
        return stats.t(*self.parameters)


#: In the order in which they are tried: a law that is in two families gets the earlier name.
ON_AN_INTERVAL: tuple[type[Exponential], ...] = (
    Beta,
    Pareto,
    Normal,
    Gamma,
    InverseGamma,
    RootInverseGamma,
    RootGamma,
    LogNormal,
)
