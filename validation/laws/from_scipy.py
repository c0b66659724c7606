"""Laws that are a SciPy distribution."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from analytic.spec import Array
from validation.core.law import Law, Score
from validation.laws.averages import Frequencies
from validation.laws.base import Distribution, effective_size

_NOTICEABLE_MASS = 1e-3
_POINT_MASS = 0.98
_SHAPE_EDGES = np.array([0, 0.005, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.995, 1])
_MOST_TERMS = 1e5


@dataclass(frozen=True, eq=False)
class Continuous(Distribution):
    """A SciPy distribution whose parameters broadcast to `shape`."""

    scipy: Any
    shape: tuple[int, ...] = ()

    def _flat(self, values: Any) -> Array:
        return np.broadcast_to(values, self.shape).ravel()

    def _apply(self, function: Any, values: Array) -> Array:
        return np.reshape(function(values.reshape(*values.shape[:-1], *self.shape)), values.shape)

    @property
    def mean(self) -> Array:
        return self._flat(self.scipy.mean())

    def uniform(self, values: Array, rng: np.random.Generator) -> Array:
        return self._apply(self.scipy.cdf, values)

    def density(self, x: Array, index: int) -> Array:
        return self._column(self.scipy.pdf, x, index)

    def outside(self, values: Array) -> Array:
        """Flag values beyond the support by more than a stored draw's rounding."""
        low, high = map(self._flat, self.scipy.support())
        return (values < low - 1e-5 * abs(low)) | (values > high + 1e-5 * abs(high))

    def _column(self, function: Any, x: Array, index: int) -> Array:
        grid = np.repeat(x[:, None], np.prod(self.shape, dtype=int), axis=1)
        return self._apply(function, grid)[:, index]

    def unrepresentable(self) -> Array:
        low, high = self.scipy.support()
        below = self.scipy.cdf(np.where(low == 0, 1e-300, np.nextafter(low, high)))
        above = 1 - self.scipy.cdf(np.nextafter(high, low))
        at_bounds = np.where(np.isfinite(low), below, 0) + np.where(np.isfinite(high), above, 0)
        return self._flat(at_bounds > _NOTICEABLE_MASS)


@dataclass(frozen=True, eq=False)
class Angle(Continuous):
    """Angles in radians, tested on the turn that is centred on the claimed direction."""

    def natural(self, values: Array) -> Array:
        return np.asarray((values - self.mean + np.pi) % (2 * np.pi) - np.pi + self.mean)

    @property
    def mean(self) -> Array:
        return self._flat(self.scipy.median())

    def uniform(self, values: Array, rng: np.random.Generator) -> Array:
        return super().uniform(self.natural(values), rng)

    def mixing_scale(self, values: Array, rng: np.random.Generator) -> Array:
        return self.natural(values)


@dataclass(frozen=True, eq=False)
class Discrete(Continuous):
    """Whole numbers. Spreading each draw at random over its step of the CDF makes u uniform."""

    def uniform(self, values: Array, rng: np.random.Generator) -> Array:
        values = values.astype(float)
        step = self._apply(self.scipy.pmf, values)
        return np.asarray(self._cdf(values) - step * rng.random(values.shape))

    def _cdf(self, values: Array) -> Array:
        low = float(np.min(self.scipy.support()[0]))
        if self.shape or not 0 <= values.max() - low < _MOST_TERMS:
            return self._apply(self.scipy.cdf, values)
        # Where it has no formula, SciPy would add up the mass anew for every draw.
        totals = np.r_[0, self.scipy.pmf(np.arange(low, values.max() + 1)).cumsum()]
        return np.asarray(totals[np.maximum(np.floor(values) - low + 1, 0).astype(int)])

    def density(self, x: Array, index: int) -> Array:
        return self._column(self.scipy.pmf, x, index)

    def unrepresentable(self) -> Array:
        return Distribution.unrepresentable(self)

    def mixing_scale(self, values: Array, rng: np.random.Generator) -> Array:
        # A chain that never moves is stuck, unless the value that it sits on is a point mass.
        still = values.min(axis=1, keepdims=True) == values.max(axis=1, keepdims=True)
        stuck = still & (self._apply(self.scipy.pmf, values[:, :1]) < _POINT_MASS)
        return np.where(stuck, np.nan, self.uniform(values, rng))


@dataclass(frozen=True, eq=False)
class Shape(Law):
    """The share of draws between quantiles of `law`, the tails among them, and none beyond it.

    Its mean is the share in the two tails. It adds nothing to the resolution.
    """

    law: Continuous
    diagnosed = False
    faults = (("rarer in some range", "commoner in some range"),)

    @property
    def mean(self) -> Array:
        return np.full(len(self.law.mean), 2 * _SHAPE_EDGES[1])

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        u = self.law.uniform(values, rng)
        which = np.searchsorted(_SHAPE_EDGES[1:-1], u)
        # A range that no draw reached would otherwise count every draw as independent.
        most = np.minimum(effective_size(u), effective_size((2 * u - 1) ** 2))
        scores = []
        for index, share in enumerate(np.diff(_SHAPE_EDGES)):
            size = np.minimum(most, effective_size(1.0 * (which == index)))
            scores.append(Frequencies(np.full(len(most), share)).score_at(which == index, size))
        worst = np.argmin([score.p[0] for score in scores], axis=0), np.arange(len(most))
        z, p = (np.array([getattr(score, name)[0] for score in scores])[worst] for name in "zp")
        outside = self.law.outside(values).any(axis=(0, 1))
        z, p = np.where(outside, 40.0, z), np.where(outside, 0.0, np.minimum(1, p * len(scores)))
        tails = scores[0].sampled + scores[-1].sampled
        return Score(z[None], p[None], np.zeros(len(most)), tails, np.sqrt(2) * scores[0].error)
