"""Predictive distributions that SciPy lacks."""

import numpy as np
from scipy import integrate, stats

from analytic.numerics.logspace import log_bessel
from analytic.spec import Array, Frozen


class _FromLogDensity(stats.rv_continuous):  # type: ignore[misc]
    def _pdf(self, x: Array, *shapes: Array) -> Array:
        return np.exp(self._logpdf(x, *shapes))


def exp_of(inner: Frozen) -> Frozen:
    """Return the distribution of exp(Y), for a Y with a power tail: it has no finite moments."""

    class Exponentiated(_FromLogDensity):
        def _logpdf(self, x: Array) -> Array:
            return inner.logpdf(np.log(x)) - np.log(x)

        def _cdf(self, x: Array) -> Array:
            return inner.cdf(np.log(x))

        def _ppf(self, q: Array) -> Array:
            return np.exp(inner.ppf(q))

        def _stats(self) -> tuple[float, ...]:
            return np.inf, np.inf, np.nan, np.nan

    return Exponentiated(a=np.exp(inner.support()[0]), name=f"log-{inner.dist.name}")()


class _FlatThenPareto(_FromLogDensity):
    """Uniform(0, U) with U ~ Pareto(k, 1): flat up to 1, with a power tail after it."""

    def _logpdf(self, x: Array, k: Array) -> Array:
        return np.log(k / (k + 1)) - (k + 1) * np.log(np.maximum(x, 1))

    def _cdf(self, x: Array, k: Array) -> Array:
        return (k * np.minimum(x, 1) + 1 - np.maximum(x, 1) ** -k) / (k + 1)

    def _ppf(self, q: Array, k: Array) -> Array:
        return np.where(q <= k / (k + 1), q * (k + 1) / k, ((1 - q) * (k + 1)) ** (-1 / k))

    def _munp(self, n: int, k: Array) -> Array:
        return np.where(k > n, k / (n + 1) / np.where(k > n, k - n, 1), np.inf)


class _VonMisesSum(_FromLogDensity):
    """The sum of two von Mises angles with these concentrations, wrapped onto -pi to pi."""

    def _logpdf(self, x: Array, first: Array, second: Array) -> Array:
        resultant = np.hypot(first + second * np.cos(x), second * np.sin(x))
        return log_bessel(resultant) - log_bessel(first) - log_bessel(second) - np.log(2 * np.pi)

    def _cdf(self, x: Array, first: Array, second: Array) -> Array:
        # The density is even, and beyond 12 standard deviations it is negligible.
        reach = np.clip(x, *np.outer([-12, 12], np.sqrt(1 / first + 1 / second)))
        half, _ = integrate.fixed_quad(
            lambda t: self._pdf(reach[:, None] * t, first[:, None], second[:, None]), 0, 1, n=64
        )
        return np.clip(0.5 + reach * half, 0, 1)


flat_then_pareto = _FlatThenPareto(a=0, name="flat-then-pareto", shapes="k")
von_mises_sum = _VonMisesSum(a=-np.pi, b=np.pi, name="vonmises-sum", shapes="first, second")
