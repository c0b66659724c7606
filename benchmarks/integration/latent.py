"""A vector with curved ridges and a funnel, whose mean and covariance are 2-D integrals.

Its first two entries are the parents. Each other entry is noise times a function of the first
parent, plus a function of both.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from .laws import Law, SoftplusChi
from .operations import NUMPY, Array, Operations

PARENTS = 2
BENDS = 4


@dataclass(frozen=True)
class Latent:
    # The law of the leading entries: the parents, then the noise of the bounded parameters.
    leading: SoftplusChi
    # The laws of the other entries, in order, each with its size.
    others: tuple[tuple[Law, int], ...]
    # Each entry's coefficient of the first parent in its log scale; 0 for the leading entries.
    depths: Array
    # (BENDS, entries): the coefficients of `_curves` in the locations; 0 for the leading entries.
    bends: Array

    def _location(self, values: Any, ops: Operations) -> Any:
        return ops.module.stack(_curves(values[..., 0], values[..., 1], ops), axis=-1) @ self.bends

    def _log_scale(self, values: Any, ops: Operations) -> Any:
        # Linear over the posterior, but slower far out, where the scale would overflow.
        return 4 * ops.module.arcsinh(values[..., :1] / 4) * self.depths

    def log_density(self, values: Any, ops: Operations) -> Any:
        noise, total = values, 0.0
        if self.bends.any():
            noise = noise - self._location(values, ops)
        if self.depths.any():
            log_scale = self._log_scale(values, ops)
            noise, total = noise * ops.module.exp(-log_scale), -log_scale.sum(axis=-1)
        start = 0
        for law, size in ((self.leading, len(self.leading.df)), *self.others):
            total = total + law.log_density(noise[..., start : start + size], ops)
            start += size
        return total

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        laws = (self.leading, *(law for law, _ in self.others))
        noise = np.hstack([law.sample(count, rng) for law in laws])
        return self._location(noise, NUMPY) + np.exp(self._log_scale(noise, NUMPY)) * noise

    def gauss_rule(self, entries: Array, order: int) -> tuple[Array, Array]:
        """Return the product rule over some of the leading entries, which are independent."""
        nodes, weights = zip(*(self.leading.gauss_rule(i, order) for i in entries), strict=True)
        points = np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(-1, len(entries))
        return points, reduce(np.multiply.outer, weights).ravel()

    def moments(self, order: int) -> tuple[Array, Array]:
        """Return the mean and the covariance, by the law of total variance given the parents."""
        parents, weights = self.gauss_rule(np.arange(PARENTS), 2 * order)
        means = self._location(parents, NUMPY)
        means[:, :PARENTS] = parents
        variances = weights @ np.exp(2 * self._log_scale(parents, NUMPY))
        variances[:PARENTS] = 0
        mean = weights @ means
        return mean, (means - mean).T * weights @ (means - mean) + np.diag(variances)


def _curves(first: Any, second: Any, ops: Operations) -> list[Any]:
    """Two parabolas, a saddle and an S, over the posterior. Far out they grow only linearly."""
    xp = ops.module
    return [
        18 * (xp.sqrt(1 + first * first / 9) - 1),
        18 * (xp.sqrt(1 + second * second / 9) - 1),
        first * second / xp.sqrt(1 + (first * first + second * second) / 16),
        4 * (second - 2 * xp.arcsinh(second / 2)),
    ]
