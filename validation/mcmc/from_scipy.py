"""A continuous SciPy distribution as the null hypothesis, for draws that may be rounded."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from analytic.distributions.base import Distribution
from analytic.distributions.scipy_adapter import as_distribution, direction, full_turn
from analytic.spec import Array, Frozen
from validation.mcmc.base import Levels, NullDistribution
from validation.mcmc.digits import ARITHMETIC_SPACINGS, Digits

_NOTICEABLE_MASS = 1e-3
_SMALLEST_DRAW = 1e-300
# Rounding below this share of the draws' spread, or of a level, changes no test.
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True, eq=False)
class FromScipy(NullDistribution):
    """A SciPy distribution whose parameters broadcast to `shape`.

    `reach` is how far rounding may have moved each draw, where the draws cannot show it themselves.
    `error` is how far its CDF may be off, if it was derived by sampling.
    """

    scipy: Frozen
    shape: tuple[int, ...] = ()
    reach: Array | None = None
    error: float = 0.0

    @abstractmethod
    def _levels(self, values: Array, rng: np.random.Generator) -> Levels: ...

    def levels(self, values: Array, rng: np.random.Generator) -> Levels:
        levels = self._levels(values, rng)
        return levels.widened(self.error) if self.error else levels

    def _flat(self, values: ArrayLike) -> Array:
        return np.broadcast_to(values, self.shape).ravel()

    def _apply(self, function: Callable[[Array], Array], values: Array) -> Array:
        return np.reshape(function(values.reshape(*values.shape[:-1], *self.shape)), values.shape)

    @cached_property
    def distribution(self) -> Distribution:
        return as_distribution(self.scipy, self.shape)

    @cached_property
    def mean(self) -> Array:
        """Ask SciPy itself, since `distribution` would compute the variance too, perhaps slowly."""
        return self._flat(self.scipy.mean())


@dataclass(frozen=True, eq=False)
class Continuous(FromScipy):
    """Each draw stands for the interval of values that would have been stored as it."""

    def _reach(self, values: Array) -> Array:
        return Digits.of(values).reach(values) if self.reach is None else self.reach

    def _cdf(self, values: Array) -> Array:
        return np.asarray(np.clip(self._apply(self.scipy.cdf, values), 0, 1))

    def _levels(self, values: Array, rng: np.random.Generator) -> Levels:
        reach, values = self._reach(values), self.natural(values.astype(float))
        if _is_negligible(reach, values):
            u = self._cdf(values)
            if np.all((u > _NEGLIGIBLE) & (u < 1 - _NEGLIGIBLE)):
                return Levels(u, u, u)
        low, high = map(self._flat, self.scipy.support())
        # A sampler may clip its draws just inside a bound, so those reach all the way to it.
        slack = reach + self._arithmetic(values, (values <= low) | (values >= high))
        below = np.where(values - slack <= low, 0.0, self._cdf(values - reach))
        above = np.where(values + slack >= high, 1.0, self._cdf(values + reach))
        # Beyond a bound, both ends are at that bound.
        below = np.where(values >= high, self._cdf(values - slack), below)
        above = np.where(values <= low, self._cdf(values + slack), above)
        return Levels(below, below + (above - below) * rng.random(values.shape), above)

    def _arithmetic(self, values: Array, at_bound: Array) -> Array:
        """Return the sampler's rounding error. At a bound, terms of a typical size may cancel."""
        terms = np.where(at_bound, np.median(np.abs(values), axis=(0, 1)), 0)
        size = np.maximum(np.abs(values), terms)
        return ARITHMETIC_SPACINGS * Digits.of(values).spacing(size)

    def outside(self, values: Array) -> Array:
        """Flag values beyond the support by more than their rounding."""
        low, high = map(self._flat, self.scipy.support())
        slack = self._reach(values) + self._arithmetic(values, np.array(True))
        return np.asarray((values + slack < low) | (values - slack > high))

    def mixing_scale(self, values: Array, rng: np.random.Generator) -> Array:
        # Ranks and tail quantiles need ties broken, as where draws pile up at a bound.
        reach, values = self._reach(values), self.natural(values.astype(float))
        if _is_negligible(reach, values):
            return values
        spread = values + reach * rng.uniform(-1, 1, values.shape)
        return np.where(still_chains(values), np.nan, spread)

    def unrepresentable(self) -> Array:
        return self._flat(crowds_a_bound(self.scipy))


@dataclass(frozen=True, eq=False)
class Angle(Continuous):
    """Angles, tested on the turn that is centred on the claimed direction."""

    def natural(self, values: Array) -> Array:
        turn = self._flat(full_turn(self.scipy))
        return np.asarray((values - self.mean + turn / 2) % turn - turn / 2 + self.mean)

    @cached_property
    def mean(self) -> Array:
        return self._flat(direction(self.scipy))

    def outside(self, values: Array) -> Array:
        return np.zeros(values.shape, dtype=bool)


def crowds_a_bound(distribution: Frozen) -> Array:
    """Flag the entries with real mass between a bound and the float next to it."""
    low, high = distribution.support()
    below = distribution.cdf(np.where(low == 0, _SMALLEST_DRAW, np.nextafter(low, high)))
    above = 1 - distribution.cdf(np.nextafter(high, low))
    at_bounds = np.where(np.isfinite(low), below, 0) + np.where(np.isfinite(high), above, 0)
    return np.asarray(at_bounds > _NOTICEABLE_MASS)


def still_chains(values: Array) -> Array:
    """Flag the chains of each quantity that never move."""
    return np.asarray(values.min(axis=1, keepdims=True) == values.max(axis=1, keepdims=True))


def _is_negligible(reach: Array, values: Array) -> bool:
    """Whether the typical rounding is nothing beside each quantity's interquartile range."""
    lower, upper = np.quantile(values, [0.25, 0.75], axis=(0, 1))
    return bool(np.all(np.median(reach, axis=(0, 1)) <= _NEGLIGIBLE * (upper - lower)))
