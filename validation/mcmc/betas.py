"""Beta distributions of probabilities that are drawn as logits.

On that scale, probabilities within 1e-308 of 0 or 1 stay apart.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from analytic.distributions.base import Concatenated, Distribution
from analytic.distributions.bounded import Beta
from analytic.distributions.mixture import MixtureDistribution, Weights
from analytic.spec import Array
from validation.mcmc.base import Levels, NullDistribution
from validation.mcmc.from_scipy import crowds_a_bound

# Below this log, a probability is too close to underflow for the incomplete beta function.
_LOG_TINY = -600.0
# The range of shapes in which the CDF is interpolated, to within 1e-6. Below it the CDF is quick
# and less smooth, and above it the slopes at the knots lose their digits.
_SMOOTH_FROM, _SMOOTH_TO = 10.0, 1e8
# In standard deviations from the centre.
_KNOTS = np.linspace(-6, 6, 97)


def logit_beta_cdf(a: Array, b: Array, logits: Array) -> Array:
    """Return the CDF at each logit, from its nearer tail; past underflow, by the leading term."""
    low = logits < 0
    near, far = np.where(low, a, b), np.where(low, b, a)
    distance = np.broadcast_to(abs(logits), near.shape)
    tail = special.betainc(near, far, special.expit(-distance))
    if (tiny := distance > -_LOG_TINY).any():
        a, b = near[tiny], far[tiny]
        tail[tiny] = np.exp(-a * distance[tiny] - np.log(a) - special.betaln(a, b))
    return np.where(low, tail, 1 - tail)


def logit_beta_pdf(a: Array, b: Array, logits: Array) -> Array:
    kernel = a * special.log_expit(logits) + b * special.log_expit(-logits)
    return np.exp(kernel - special.betaln(a, b))


def _quick_cdf(a: Array, b: Array, logits: Array) -> Array:
    """Return one Beta's CDF. Where it is smooth, a cubic Hermite spline stands in for it.

    The knots are evenly spaced, so finding a draw's interval takes no search, as it does in SciPy.
    """
    if not (_SMOOTH_FROM <= a <= _SMOOTH_TO and _SMOOTH_FROM <= b <= _SMOOTH_TO):
        return logit_beta_cdf(a, b, logits)
    knots = np.log(a / b) + np.sqrt(1 / a + 1 / b) * _KNOTS
    step = knots[1] - knots[0]
    heights, slopes = logit_beta_cdf(a, b, knots), step * logit_beta_pdf(a, b, knots)
    rise = np.diff(heights)
    cubic = slopes[:-1] + slopes[1:] - 2 * rise
    square = rise - slopes[:-1] - cubic
    position = (logits - knots[0]) / step
    inside = (position >= 0) & (position < len(rise))
    k = np.where(inside, position, 0).astype(int)
    t = position - k
    u = heights[k] + t * (slopes[k] + t * (square[k] + t * cubic[k]))
    if not inside.all():
        u[~inside] = logit_beta_cdf(a, b, logits[~inside])
    return np.clip(u, 0, 1)


class _OfLogits(NullDistribution):
    #: Whether the logits came from a sampler that stored probabilities.
    rounded: bool

    def natural(self, values: Array) -> Array:
        return special.expit(values)

    def unrepresentable(self) -> Array:
        return crowds_a_bound(self.distribution) if self.rounded else super().unrepresentable()

    def in_numbers(self, values: Array, rng: np.random.Generator) -> NullDistribution:
        return self


@dataclass(frozen=True, eq=False)
class LogitBeta(_OfLogits):
    a: Array
    b: Array
    rounded: bool = False

    @cached_property
    def distribution(self) -> Beta:
        return Beta((self.a, self.b))

    def levels(self, values: Array, rng: np.random.Generator) -> Levels:
        u = np.stack([*map(_quick_cdf, self.a, self.b, np.moveaxis(values, -1, 0))], axis=-1)
        return Levels(u, u, u)


@dataclass(frozen=True, eq=False)
class LogitBetaMixture(_OfLogits):
    """For each quantity, the shares of some Betas and those Betas."""

    parts: list[tuple[Array, LogitBeta]]
    rounded: bool = False

    @classmethod
    def of(
        cls, shares: Array, a: Array, b: Array, cells: Array, rounded: bool = False
    ) -> "LogitBetaMixture":
        """Build from shapes by component and cell, merging components that are equal in a cell."""
        shapes, parts = np.reshape([a, b], (2, len(shares), -1)), []
        for cell in cells:
            (first, second), which = np.unique(shapes[..., cell], axis=1, return_inverse=True)
            parts.append((np.bincount(which.ravel(), shares), LogitBeta(first, second)))
        return cls(parts, rounded)

    @cached_property
    def distribution(self) -> Distribution:
        cells = [MixtureDistribution(b.distribution, Weights.exact(s)) for s, b in self.parts]
        return Concatenated.in_order((len(cells),), cells)

    def levels(self, values: Array, rng: np.random.Generator) -> Levels:
        u = np.empty(values.shape)
        for k, (shares, betas) in enumerate(self.parts):
            u[..., k] = logit_beta_cdf(betas.a, betas.b, values[..., k, None]) @ shares
        return Levels(u, u, u)
