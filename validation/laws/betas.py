"""Laws of probabilities that are drawn as logits."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from analytic.spec import Array
from validation.laws.base import Distribution
from validation.laws.from_scipy import Continuous

# Below this log, a probability is too close to underflow for the incomplete beta function.
_LOG_TINY = -600.0


@dataclass(frozen=True, eq=False)
class LogitBeta(Distribution):
    """Beta probabilities, drawn as logits so that those within 1e-308 of 0 or 1 stay apart.

    With `rounded`, the logits came from a sampler that stored probabilities.
    """

    a: Array
    b: Array
    rounded: bool = False

    @property
    def mean(self) -> Array:
        return np.asarray(self.a / (self.a + self.b))

    def natural(self, values: Array) -> Array:
        return np.asarray(special.expit(values))

    def uniform(self, values: Array, rng: np.random.Generator) -> Array:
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
class LogitBetaMixture(Distribution):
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
