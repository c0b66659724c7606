"""Replaces a bounded parameter's log or logit by the Normal score of its marginal.

Under a vague prior, the log of a precision has a peak, a long plateau and then a cliff. A transport
map's few shape parameters cannot follow that, but a histogram of a first sample can. The map is
then fitted on the new scale, as a copula is. Real parameters keep their scale, since their linear
relations matter more than their marginals.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np
from scipy import ndimage, special
from scipy.interpolate import PchipInterpolator

from analytic.probing.unconstrained import Unconstrained
from analytic.spec import Array
from analytic.spec.density import Points

# The histogram's edges in sds of the sample, and the sd of the kernel that smooths it, in bins.
_EDGES, _BANDWIDTH = np.linspace(-12, 12, 481), 3.0
# A logistic distribution gets this share of the marginal, since the sample may have missed a tail.
_DEFENSIVE_SHARE = 1e-4
# A marginal within this Kullback-Leibler divergence of a Normal keeps its scale.
_NEARLY_NORMAL = 0.01


class _MonotoneSpline:
    """An increasing function through some knots, which continues as a line beyond them."""

    def __init__(self, x: Array, y: Array) -> None:
        self._spline, self._ends = PchipInterpolator(x, y), x[[0, -1]]

    def __call__(self, x: Array) -> tuple[Array, Array]:
        """Return the values and their derivatives."""
        within = np.clip(x, *self._ends)
        derivatives = self._spline(within, 1)
        return self._spline(within) + derivatives * (x - within), derivatives


def _quantiles(values: Array, weights: Array) -> tuple[Array, Array] | None:
    """Return Normal scores and the quantiles that have them, unless the values are near Normal."""
    mean = weights @ values
    sd = np.sqrt(weights @ (values - mean) ** 2)
    masses = np.histogram((values - mean) / sd, _EDGES, weights=weights)[0]
    masses = ndimage.gaussian_filter1d(masses, _BANDWIDTH, mode="constant")
    normal = np.maximum(np.diff(special.ndtr(_EDGES)), _DEFENSIVE_SHARE**2)
    if not special.kl_div(masses, normal).sum() > _NEARLY_NORMAL:
        return None
    below = np.cumsum(masses + _DEFENSIVE_SHARE * np.diff(special.expit(_EDGES)))
    return special.ndtri(below[:-1] / below[-1]), mean + sd * _EDGES[1:-1]


class Rescaled(Unconstrained):
    """`space`, with some coordinates replaced. `knots` has their scores and old values."""

    def __init__(self, space: Unconstrained, knots: Mapping[int, tuple[Array, Array]]) -> None:
        super().__init__(space.density)
        self._space, self.error = space, space.error
        self._to_old = {k: _MonotoneSpline(scores, old) for k, (scores, old) in knots.items()}
        self._to_new = {k: _MonotoneSpline(old, scores) for k, (scores, old) in knots.items()}

    @classmethod
    def of(cls, space: Unconstrained, free: Array, weights: Array) -> Self | None:
        """Fit the scales to weighted rows of coordinates. Return None if none needs changing."""
        middle = weights @ free
        # Only the transform of a bounded parameter has a Jacobian that varies.
        log_jacobians = space.log_jacobian(np.r_[[middle], middle + np.eye(space.size)])
        bounded = np.flatnonzero(log_jacobians[1:] != log_jacobians[0]).tolist()
        knots = {k: found for k in bounded if (found := _quantiles(free[:, k], weights))}
        return cls(space, knots) if knots else None

    @property
    def changed(self) -> list[int]:
        return [*self._to_old]

    @property
    def cost(self) -> float:
        return self._space.cost

    def _old(self, free: Array) -> tuple[Array, Array]:
        """Return the coordinates of `space`, and the log Jacobian of the change."""
        old, log_jacobian = free.copy(), np.zeros(len(free))
        for k, spline in self._to_old.items():
            old[:, k], derivatives = spline(free[:, k])
            log_jacobian += np.log(derivatives)
        return old, log_jacobian

    def points(self, free: Array) -> dict[str, Array]:
        return self._space.points(self._old(free)[0])

    def locate(self, points: Points) -> Array:
        """Between the knots this inverts `points` only nearly. No weight depends on it."""
        free = self._space.locate(points)
        for k, spline in self._to_new.items():
            free[:, k] = spline(free[:, k])[0]
        return free

    def log_jacobian(self, free: Array) -> Array:
        old, of_change = self._old(free)
        return self._space.log_jacobian(old) + of_change

    def log_density_and_noise(
        self, free: Array, points: Points | None = None
    ) -> tuple[Array, Array]:
        old, of_change = self._old(free)
        logs, noise = self._space.log_density_and_noise(old, points)
        return logs + of_change, noise
