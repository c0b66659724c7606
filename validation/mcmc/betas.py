"""Distributions of probabilities that are drawn as logits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special, stats

from analytic.distributions.bounded import Beta
from analytic.spec import Array
from validation.mcmc.base import Levels, NullDistribution
from validation.mcmc.from_scipy import Continuous

# Below this log, a probability is too close to underflow for the incomplete beta function.
_LOG_TINY = -600.0
# From these shapes on, that function is slow, and a logit's CDF is smooth enough to interpolate
# within 1e-6, between knots that reach this many standard deviations to each side.
_SMOOTH_FROM, _KNOTS, _REACH = 10.0, 97, 6.0
# Past these, the slopes at the knots lose their digits.
_SMOOTH_TO = 1e8


@dataclass(frozen=True, eq=False)
class LogitBeta(NullDistribution):
    """Beta probabilities, drawn as logits so that those within 1e-308 of 0 or 1 stay apart.

    With `rounded`, the logits came from a sampler that stored probabilities.
    """

    a: Array
    b: Array
    rounded: bool = False

    @property
    def mean(self) -> Array:
        return np.asarray(self.a / (self.a + self.b))

    @cached_property
    def exact_sd(self) -> Array:
        return Beta((self.a, self.b)).std()

    def natural(self, values: Array) -> Array:
        return np.asarray(special.expit(values))

    def levels(self, values: Array, rng: np.random.Generator) -> Levels:
        u = np.empty(values.shape)
        for k, (a, b) in enumerate(zip(self.a, self.b, strict=True)):
            one, logits = LogitBeta(self.a[k, None], self.b[k, None]), values[..., k]
            smooth = min(a, b) >= _SMOOTH_FROM and max(a, b) <= _SMOOTH_TO
            u[..., k] = one._interpolated(logits) if smooth else one._cdf(logits)
        return Levels.exactly(u)

    def _interpolated(self, logits: Array) -> Array:
        """Return one quantity's CDF from cubics that have its value and slope at each knot."""
        centre, sd = np.log(self.a / self.b), np.sqrt(1 / self.a + 1 / self.b)
        step = 2 * _REACH * sd / (_KNOTS - 1)
        knots = centre - _REACH * sd + step * np.arange(_KNOTS)
        heights, slopes = self._cdf(knots), step * self.logit_density(knots, 0)
        rise = np.diff(heights)
        cubic = slopes[:-1] + slopes[1:] - 2 * rise
        square = rise - slopes[:-1] - cubic
        position = (logits - knots[0]) / step
        inside = (position >= 0) & (position < _KNOTS - 1)
        k = np.where(inside, position, 0).astype(int)
        t = position - k
        u = heights[k] + t * (slopes[k] + t * (square[k] + t * cubic[k]))
        if not inside.all():
            u[~inside] = self._cdf(logits[~inside])
        return np.asarray(np.clip(u, 0, 1))

    def uniform(self, values: Array, rng: np.random.Generator) -> Array:
        return self._cdf(values)

    def _cdf(self, values: Array) -> Array:
        low = values < 0
        near, far = np.where(low, self.a, self.b), np.where(low, self.b, self.a)
        distance = np.abs(values)
        tail = special.betainc(near, far, special.expit(-distance))
        if (tiny := distance > -_LOG_TINY).any():
            a, b = near[tiny], far[tiny]
            tail[tiny] = np.exp(-a * distance[tiny] - np.log(a) - special.betaln(a, b))
        return np.asarray(np.where(low, tail, 1 - tail))

    def density(self, x: Array, index: int) -> Array:
        return np.asarray(stats.beta.pdf(x, self.a[index], self.b[index]))

    def logit_density(self, x: Array, index: int) -> Array:
        a, b = self.a[index], self.b[index]
        logs = a * special.log_expit(x) + b * special.log_expit(-x) - special.betaln(a, b)
        return np.asarray(np.exp(logs))

    def unrepresentable(self) -> Array:
        if not self.rounded:
            return super().unrepresentable()
        return Continuous(stats.beta(self.a, self.b), self.a.shape).unrepresentable()


@dataclass(frozen=True, eq=False)
class LogitBetaMixture(NullDistribution):
    """For each quantity, the shares of some Betas and those Betas. Draws are logits."""

    parts: list[tuple[Array, LogitBeta]]

    @classmethod
    def of(
        cls, shares: Array, a: Array, b: Array, cells: Array, rounded: bool = False
    ) -> "LogitBetaMixture":
        """Build from shapes by component and cell, merging components that are equal in a cell."""
        parts = []
        for cell in cells:
            shapes = np.column_stack([side.reshape(len(shares), -1)[:, cell] for side in (a, b)])
            distinct, which = np.unique(shapes, axis=0, return_inverse=True)
            parts.append(
                (
                    np.bincount(which.ravel(), shares),
                    LogitBeta(distinct[:, 0], distinct[:, 1], rounded),
                )
            )
        return cls(parts)

    @property
    def mean(self) -> Array:
        return np.array([shares @ betas.mean for shares, betas in self.parts])

    def natural(self, values: Array) -> Array:
        return np.asarray(special.expit(values))

    def uniform(self, values: Array, rng: np.random.Generator) -> Array:
        columns = [
            betas.uniform(np.repeat(values[..., k, None], len(shares), axis=-1), rng) @ shares
            for k, (shares, betas) in enumerate(self.parts)
        ]
        return np.stack(columns, axis=-1)

    def density(self, x: Array, index: int) -> Array:
        shares, betas = self.parts[index]
        return np.asarray(stats.beta.pdf(x[:, None], betas.a, betas.b) @ shares)

    def unrepresentable(self) -> Array:
        return np.array([betas.unrepresentable().any() for _, betas in self.parts])
