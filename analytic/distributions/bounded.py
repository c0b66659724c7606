"""The beta on the unit interval, and the von Mises on the circle."""

import numpy as np

from analytic.distributions.exponential import LOG_STEP, Exponential, zero_within
from analytic.distributions.parametric import from_nearer_tail
from analytic.numerics.logspace import log_bessel, special, stats
from analytic.spec import Array, Frozen


class Beta(Exponential):
    family, domain = "beta", (0.0, 1.0)
    reach = 30.0
    shows_improper = True

    @classmethod
    def statistics(cls, x: Array, origin: Array) -> list[Array]:
        return [np.log(x), np.log1p(-x)]

    @classmethod
    def derivatives(cls, x: Array, origin: Array) -> list[Array]:
        return [1 / x, -1 / (1 - x)]

    @classmethod
    def from_natural(
        cls, natural: list[Array], errors: list[Array], origin: Array, low: Array
    ) -> tuple[Array, ...]:
        return zero_within(natural[0] + 1, errors[0]), zero_within(natural[1] + 1, errors[1])

    def design_centre(self) -> tuple[Array, float]:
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

    def _at(self, scores: Array) -> Array:
        quantiles = from_nearer_tail(
            scores, special.betaincinv, special.betainccinv, *self.parameters
        )
        # The only state of a table's row is certain.
        return np.where(self.parameters[1] == 0, 1.0, quantiles)

    def _moments(self) -> tuple[Array, Array]:
        alpha, beta = self.parameters
        total = alpha + beta
        return alpha / total, alpha * beta / total**2 / (total + 1)

    def _scipy(self) -> Frozen:
        return stats.beta(*self.parameters)


class VonMises(Exponential):
    """Moments and quantiles are on the turn from -pi to pi, as a model's values are."""

    family, domain = "vonmises", (-np.pi, np.pi)
    widening = 1.0

    @classmethod
    def from_line(cls, y: Array) -> Array:
        return (y + np.pi) % (2 * np.pi) - np.pi

    @classmethod
    def statistics(cls, x: Array, origin: Array) -> list[Array]:
        return [np.cos(x), np.sin(x)]

    @classmethod
    def derivatives(cls, x: Array, origin: Array) -> list[Array]:
        return [-np.sin(x), np.cos(x)]

    @classmethod
    def from_natural(
        cls, natural: list[Array], errors: list[Array], origin: Array, low: Array
    ) -> tuple[Array, ...]:
        return np.arctan2(natural[1], natural[0]), np.hypot(*natural)

    def design_centre(self) -> tuple[Array, float]:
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

    def _at(self, scores: Array) -> Array:
        below = special.ndtr(scores)
        x = self.from_line(self._scipy().ppf((below + self._scipy().cdf(-np.pi)) % 1))
        return np.select([below == 0, below == 1], [*self.domain], x)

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
