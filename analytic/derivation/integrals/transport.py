"""A triangular transport map between a distribution and independent standard Normal scores.

After an affine whitening, each coordinate has a location and a log scale that are linear in
features of the earlier ones, and a skew and two tails of its own. This is a parametric
Knothe-Rosenblatt map (Marzouk et al., 2016), or a one-layer autoregressive flow.

Arrays have a row for each coordinate and a column for each point.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from analytic.spec import Array

# How many features are functions of one coordinate, besides its products with the earlier ones.
_SINGLES = 5
# No conditional is further than this from the width that it has in the middle, in the log.
_WIDEST = 12.0


class Shapes(NamedTuple):
    """Each residual e has the score sinh(h(asinh e)), as in Jones and Pewsey (2009).

    Here h has the slope `tail` + `tilt` far above 0 and `tail` - `tilt` far below, so one tail can
    be heavy and the other light, as those of a scale's logarithm are.
    """

    tail: Array
    tilt: Array
    skew: Array

    def scores(self, residuals: Array) -> tuple[Array, Array]:
        """Return the scores, and the logs of their slopes."""
        t = np.arcsinh(residuals)
        root = np.sqrt(1 + t * t)
        scores = np.sinh(self.tail * t + self.tilt * (root - 1) - self.skew)
        return scores, self._log_slopes(residuals, t / root, scores)

    def residuals(self, scores: Array) -> tuple[Array, Array]:
        """Invert `scores`, and return the same logs."""
        level, product = np.arcsinh(scores) + self.skew + self.tilt, self.tail**2 - self.tilt**2
        t = (self.tail * level - self.tilt * np.sqrt(level * level + product)) / product
        residuals = np.sinh(t)
        return residuals, self._log_slopes(residuals, t / np.sqrt(1 + t * t), scores)

    def _log_slopes(self, residuals: Array, side: Array, scores: Array) -> Array:
        squared = (self.tail + self.tilt * side) ** 2 * (1 + scores**2) / (1 + residuals**2)
        return np.log(squared) / 2

    def gradients(self, residuals: Array) -> Array:
        """Return the log density's gradient in the location, the log scale and the three shapes."""
        t, spread = np.arcsinh(residuals), 1 + residuals**2
        root = np.sqrt(1 + t * t)
        slope = self.tail + self.tilt * t / root
        scores = np.sinh(self.tail * t + self.tilt * (root - 1) - self.skew)
        by_level = -scores * scores * scores / np.sqrt(1 + scores**2)
        by_t = by_level * slope + self.tilt / (root * root * root * slope)
        by_location = residuals / spread - by_t / np.sqrt(spread)
        by_tail = by_level * t + 1 / slope
        by_tilt = by_level * (root - 1) + t / (root * slope)
        return np.array([by_location, by_location * residuals - 1, by_tail, by_tilt, -by_level])


def features_of(size: int) -> tuple[Array, Array]:
    """Return the last coordinate that each feature reads, and whether it is no product of two.

    The first feature is a constant.
    """
    last = np.r_[-1, np.repeat(np.arange(size - 1), _SINGLES + 1 + np.arange(size - 1))]
    return last, np.arange(len(last)) - np.searchsorted(last, last) < _SINGLES


def _ending_with(last: Array, clipped: Array) -> Array:
    """Return the features that end with `last`. `clipped` has it and the coordinates before it."""
    own = clipped[-1]
    # The coordinates of a multivariate t spread out together.
    radius = np.log1p(np.einsum("kn,kn->n", clipped, clipped) / (3 + len(clipped)))
    singles = [last, np.arcsinh(own), np.sqrt(1 + own * own), own * own * own, radius]
    return np.concatenate([singles, own * clipped])


@dataclass(frozen=True, eq=False)
class TransportMap:
    """The point is `centre` + `root` @ u, where u has the conditionals that are described above.

    Attributes
    ----------
    reach
        The range of u that the map was fitted on. Beyond it only the linear features change.
    location, log_scale
        Each coordinate's coefficients of the features.
    """

    centre: Array
    root: Array
    reach: Array
    location: Array
    log_scale: Array
    shapes: Shapes

    @classmethod
    def affine(cls, centre: Array, root: Array) -> Self:
        size = len(centre)
        none, zeros = np.zeros((size, len(features_of(size)[0]))), np.zeros((size, 1))
        return cls(centre, root, np.array([zeros, zeros]), none, none, Shapes(zeros + 1, zeros, zeros))

    @cached_property
    def _inverse(self) -> Array:
        # Rows of very different sizes would cost the inversion its digits.
        sizes = np.linalg.norm(self.root, axis=1)
        return np.linalg.inv(self.root / sizes[:, None]) / sizes

    @cached_property
    def log_volume(self) -> float:
        return float(np.linalg.slogdet(self.root)[1])

    def whitened(self, points: Array) -> Array:
        return self._inverse @ (points - self.centre[:, None])

    def unwhitened(self, whitened: Array) -> Array:
        return self.centre[:, None] + self.root @ whitened

    def features(self, whitened: Array) -> Array:
        clipped = np.clip(whitened, *self.reach)
        blocks = (_ending_with(whitened[k], clipped[: k + 1]) for k in range(len(whitened) - 1))
        return np.concatenate([np.ones((1, whitened.shape[1])), *blocks])

    def standardised(self, whitened: Array, features: Array) -> tuple[Array, Array]:
        """Return each coordinate's residual, and the log of its scale."""
        log_scales = self._limited(self.log_scale @ features, slice(None))
        return (whitened - self.location @ features) * np.exp(-log_scales), log_scales

    def _limited(self, log_scales: Array, rows: slice) -> Array:
        middle = self.log_scale[rows, :1]
        return np.clip(log_scales, middle - _WIDEST, middle + _WIDEST)

    def scores(self, whitened: Array, features: Array | None = None) -> tuple[Array, Array]:
        """Return the Normal scores, and the log Jacobian from the points to them."""
        features = self.features(whitened) if features is None else features
        residuals, log_scales = self.standardised(whitened, features)
        scores, log_slopes = self.shapes.scores(residuals)
        return scores, np.sum(log_slopes - log_scales, axis=0) - self.log_volume

    def at(self, scores: Array) -> tuple[Array, Array]:
        """Invert `scores`: return the whitened points, and the same log Jacobian."""
        residuals, log_slopes = self.shapes.residuals(scores)
        whitened, clipped = np.empty((2, *scores.shape))
        features, known = np.ones((self.location.shape[1], scores.shape[1])), 1
        for k in range(len(scores)):
            row = slice(k, k + 1)
            both = np.r_[self.location[row, :known], self.log_scale[row, :known]] @ features[:known]
            log_scale = self._limited(both[1:], row)
            whitened[row] = both[0] + np.exp(log_scale) * residuals[row]
            clipped[row] = np.clip(whitened[row], *self.reach[:, row])
            log_slopes[row] -= log_scale
            if k + 1 < len(scores):
                block = _ending_with(whitened[k], clipped[: k + 1])
                features[known : (known := known + len(block))] = block
        return whitened, log_slopes.sum(axis=0) - self.log_volume
