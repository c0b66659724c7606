"""A mixture of SciPy distributions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from analytic.numerics.mixture import Mixture
from analytic.spec import Array, Frozen

_LARGEST = float(np.finfo(float).max)


@dataclass(frozen=True, eq=False)
class MixedLaw:
    """Has the methods of its components, which may be discrete or have arrays as parameters."""

    mixture: Mixture[Frozen]

    def _each(self, read: Callable[[Frozen], ArrayLike]) -> Array:
        pairs = zip(self.mixture.components, self.mixture.log_weights, strict=True)
        return np.array([read(law) for law, log_weight in pairs if log_weight > -np.inf], float)

    def _average(self, read: Callable[[Frozen], ArrayLike]) -> Array:
        values = self._each(read)
        weights = self.mixture.weights[self.mixture.log_weights > -np.inf]
        # An infinite moment stays so under a weight that underflows.
        return np.tensordot(np.maximum(weights, np.finfo(float).tiny), values, axes=1)[()]

    @property
    def discrete(self) -> bool:
        return hasattr(self.mixture.components[0], "pmf")

    def logpdf(self, x: ArrayLike) -> Array:
        return self.mixture.log_average(law.logpdf(x) for law in self.mixture.components)[()]

    def logpmf(self, x: ArrayLike) -> Array:
        return self.mixture.log_average(law.logpmf(x) for law in self.mixture.components)[()]

    def pdf(self, x: ArrayLike) -> Array:
        return np.exp(self.logpdf(x))

    def pmf(self, x: ArrayLike) -> Array:
        return np.exp(self.logpmf(x))

    def cdf(self, x: ArrayLike) -> Array:
        return self._average(lambda law: law.cdf(x))

    def sf(self, x: ArrayLike) -> Array:
        return self._average(lambda law: law.sf(x))

    def mean(self) -> Array:
        return self._average(lambda law: law.mean())

    def var(self) -> Array:
        mean = self.mean()
        centre = np.where(np.isfinite(mean), mean, 0)
        return self._average(lambda law: law.var() + (law.mean() - centre) ** 2)

    def std(self) -> Array:
        return np.sqrt(self.var())

    def support(self) -> tuple[Array, Array]:
        bounds = self._each(lambda law: law.support())
        return bounds[:, 0].min(axis=0), bounds[:, 1].max(axis=0)

    def ppf(self, q: ArrayLike) -> Array:
        """Bisect between the components' quantiles, down to neighbouring numbers."""
        ends = np.clip(self._each(lambda law: law.ppf(q)), -_LARGEST, _LARGEST)
        low, high = ends.min(axis=0) - self.discrete, ends.max(axis=0)
        while True:
            middle = np.floor(low / 2 + high / 2) if self.discrete else low / 2 + high / 2
            if not np.any(is_open := (low < middle) & (middle < high)):
                return np.asarray(high)[()]
            reached = self.cdf(middle) >= np.asarray(q)
            low = np.where(is_open & ~reached, middle, low)
            high = np.where(is_open & reached, middle, high)

    def interval(self, level: float) -> tuple[Array, Array]:
        return self.ppf((1 - level) / 2), self.ppf((1 + level) / 2)

    def rvs(self, size: int = 1, random_state: np.random.Generator | int | None = None) -> Array:
        rng = np.random.default_rng(random_state)
        laws = self.mixture.components
        chosen = rng.choice(len(laws), size, p=self.mixture.weights)
        # One draw more, because SciPy drops the axis of a single vector.
        draws = np.array([law.rvs(size=size + 1, random_state=rng)[:size] for law in laws])
        return draws[chosen, np.arange(size)]
