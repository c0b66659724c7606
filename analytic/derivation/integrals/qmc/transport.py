"""A transport map between a distribution and independent standard Normal scores.

After an affine map, each coordinate has a location and a log scale that are linear in features of
the earlier ones, and a skew and two tails of its own. This is a parametric Knothe-Rosenblatt map
(Marzouk et al., 2016), or an autoregressive flow of one layer.

Arrays have a row for each coordinate and a column for each point.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from analytic.spec import Array

# A coordinate is clipped to the first before its features are taken.
_LARGEST_COORDINATE, _LARGEST_LOG_SCALE = 30.0, 12.0
# Bounds the log of the slope of h in each tail: see `Shapes`.
_LARGEST_LOG_SLOPE = 1.2
_BASIS_SIZE = 4
_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


def normal_log_density(scores: Array) -> Array:
    return -np.einsum("kn,kn->n", scores, scores) / 2 - len(scores) * _LOG_ROOT_TWO_PI


class Shapes:
    """A residual e has the score sinh(h(asinh e)), as in Jones and Pewsey (2009).

    Here h has one slope far above 0 and another far below, so one tail can be heavy and the other
    light, as those of a scale's logarithm are. `raw` has those two, unconstrained, and a skew.
    """

    def __init__(self, raw: Array) -> None:
        limited = np.tanh(raw[:2] / _LARGEST_LOG_SLOPE)
        upper, lower = slopes = np.exp(_LARGEST_LOG_SLOPE * limited)
        self._by_raw = slopes * (1 - limited**2) / 2
        self._tail, self._tilt, self._skew = (upper + lower) / 2, (upper - lower) / 2, raw[2]

    def scores(self, residuals: Array) -> tuple[Array, Array]:
        """Return the scores, and the logs of their derivatives in the residuals."""
        t = np.arcsinh(residuals)
        root = np.sqrt(1 + t * t)
        scores = np.sinh(self._tail * t + self._tilt * (root - 1) - self._skew)
        return scores, self._log_derivatives(residuals, t / root, scores)

    def residuals(self, scores: Array) -> tuple[Array, Array]:
        """Invert `scores`, and return the same logs."""
        tail, tilt = self._tail, self._tilt
        level, product = np.arcsinh(scores) + self._skew + tilt, tail**2 - tilt**2
        t = (tail * level - tilt * np.sqrt(level * level + product)) / product
        residuals = np.sinh(t)
        return residuals, self._log_derivatives(residuals, t / np.sqrt(1 + t * t), scores)

    def _log_derivatives(self, residuals: Array, side: Array, scores: Array) -> Array:
        squared = (self._tail + self._tilt * side) ** 2 * (1 + scores**2) / (1 + residuals**2)
        return np.log(squared) / 2

    def gradients(self, residuals: Array, scores: Array) -> tuple[Array, Array]:
        """Return the log density's gradients in the residuals, and in the rows of `raw`."""
        t, spread = np.arcsinh(residuals), 1 + residuals**2
        root = np.sqrt(1 + t * t)
        slope = self._tail + self._tilt * t / root
        by_level = -scores * scores * scores / np.sqrt(1 + scores**2)
        by_t = by_level * slope + self._tilt / (root * root * root * slope)
        by_tail, by_tilt = by_level * t + 1 / slope, by_level * (root - 1) + t / (root * slope)
        upper, lower = self._by_raw
        by_raw = [upper * (by_tail + by_tilt), lower * (by_tail - by_tilt), -by_level]
        return by_t / np.sqrt(spread) - residuals / spread, np.array(by_raw)


def _basis_functions(clipped: Array, squares: Array, counts: Array | int) -> Array:
    """Return four basis functions of each coordinate x, from which the features are made.

    They are x, an odd and an even function that grow only linearly, and the log of a squared
    radius, since a multivariate t's coordinates spread out together. `squares` adds up this
    coordinate and the earlier ones, `counts` in all. The constants roughly centre the functions
    under a Normal.
    """
    even, radius = np.sqrt(1 + clipped * clipped), np.log1p(squares / (3 + counts))
    return np.stack([clipped, np.arcsinh(clipped) - 0.75 * clipped, even - 1.35, radius - 0.6], 1)


class Features(NamedTuple):
    """Each feature is the product of the basis functions `first` and `second`. Number 0 is 1."""

    first: Array
    second: Array

    @staticmethod
    @cache
    def of(size: int) -> "Features":
        """Return each basis function and each product of two coordinates, ordered by `last`."""
        pairs = [(0, 0)]
        for own in range(1, _BASIS_SIZE * (size - 1), _BASIS_SIZE):
            pairs += [(own + k, 0) for k in range(_BASIS_SIZE)]
            pairs += [(own, other) for other in range(1, own + 1, _BASIS_SIZE)]
        return Features(*np.transpose(pairs))

    @property
    def last(self) -> Array:
        """The last coordinate that each reads."""
        return (self.first - 1) // _BASIS_SIZE

    def take(self, which: Array | slice) -> "Features":
        return Features(self.first[which], self.second[which])

    def at(self, basis: Array) -> Array:
        return basis[self.first] * basis[self.second]

    def pull_back(self, basis: Array, gradient: Array) -> Array:
        """Turn a gradient in the features into that in the coordinates."""
        ones, columns = np.ones(len(gradient)), np.arange(len(gradient) + 1)
        by_basis = sum(
            sparse.csc_array((ones, own, columns), (len(basis), len(ones)))
            @ (gradient * basis[other])
            for own, other in (self, self[::-1])
        )
        clipped, _, even, radius = _by_kind(basis)
        by_own, by_odd, by_even, by_radius = _by_kind(np.asarray(by_basis))
        by_squares = by_radius * np.exp(-0.6 - radius) / (4 + np.arange(len(clipped)))[:, None]
        total = by_own - 0.75 * by_odd + (by_odd + by_even * clipped) / (even + 1.35)
        total += 2 * clipped * (np.tri(len(clipped)).T @ by_squares)
        return total * (np.abs(clipped) < _LARGEST_COORDINATE)


def _by_kind(basis: Array) -> Array:
    """Return the basis functions with the axes kind, coordinate and point."""
    return basis[1:].reshape(-1, _BASIS_SIZE, basis.shape[1]).swapaxes(0, 1)


class Forward(NamedTuple):
    """The steps from coordinates to scores, and the log Jacobian of them all."""

    basis: Array
    features: Array
    log_scales: Array
    residuals: Array
    scores: Array
    log_jacobian: Array

    @property
    def log_density(self) -> Array:
        return normal_log_density(self.scores) + self.log_jacobian


@dataclass(frozen=True, eq=False)
class TransportMap:
    """A point is `centre` + `root` @ its coordinates.

    Attributes
    ----------
    coefficients
        Of the location and of the log scale, for each coordinate and each of `Features.of`.
    shapes
        What `Shapes` takes.
    """

    centre: Array
    root: Array
    coefficients: Array
    shapes: Array

    @classmethod
    def affine(cls, centre: Array, root: Array) -> Self:
        size = len(centre)
        return cls(
            centre, root, np.zeros((2, size, len(Features.of(size).first))), np.zeros((3, size, 1))
        )

    @classmethod
    def of_moments(cls, points: Array, weights: Array, first: Sequence[int]) -> Self:
        """Return the affine map with the points' mean and covariance. Some rows come `first`."""
        centre, order = points @ weights, [*dict.fromkeys([*first, *range(len(points))])]
        offsets = (points - centre[:, None]) * np.sqrt(weights)
        return cls.affine(centre, np.linalg.qr(offsets[order].T, mode="r").T[np.argsort(order)])

    @cached_property
    def log_volume(self) -> float:
        return float(np.linalg.slogdet(self.root)[1])

    @cached_property
    def _inverse(self) -> Array:
        # Rows of very different sizes would cost the inversion its digits.
        sizes = np.linalg.norm(self.root, axis=1)
        return np.linalg.inv(self.root / sizes[:, None]) / sizes

    def coordinates(self, points: Array) -> Array:
        return self._inverse @ (points - self.centre[:, None])

    def points(self, coordinates: Array) -> Array:
        return self.centre[:, None] + self.root @ coordinates

    @cached_property
    def used(self) -> Array:
        """The features that have a coefficient, and the constant."""
        return np.union1d(0, np.flatnonzero(self.coefficients.any(axis=(0, 1))))

    def forward(self, coordinates: Array, used: Array | None = None) -> Forward:
        """Return the Normal scores. `used` may list more features than the map needs."""
        used, (size, count) = self.used if used is None else used, coordinates.shape
        clipped = np.clip(coordinates, -_LARGEST_COORDINATE, _LARGEST_COORDINATE)
        basis = _basis_functions(clipped, np.tri(size) @ clipped**2, 1 + np.arange(size)[:, None])
        basis = np.r_[np.ones((1, count)), basis.reshape(-1, count)]
        features = Features.of(size).take(used).at(basis)
        locations, log_scales = self.coefficients[..., used] @ features
        log_scales = np.clip(log_scales, -_LARGEST_LOG_SCALE, _LARGEST_LOG_SCALE)
        residuals = (coordinates - locations) * np.exp(-log_scales)
        scores, log_derivatives = Shapes(self.shapes).scores(residuals)
        log_jacobian = np.sum(log_derivatives - log_scales, axis=0) - self.log_volume
        return Forward(basis, features, log_scales, residuals, scores, log_jacobian)

    def inverse(self, scores: Array) -> tuple[Array, Array]:
        """Return the coordinates that have these scores, and the same log Jacobian as `forward`."""
        (size, count), coefficients = scores.shape, self.coefficients[..., self.used]
        table = Features.of(size).take(self.used)
        ends = np.searchsorted(table.last, np.arange(size + 1))
        coordinates, log_derivatives = Shapes(self.shapes).residuals(scores)
        basis, features = np.ones((1 + _BASIS_SIZE * size, count)), np.ones((len(self.used), count))
        squares = np.zeros((1, count))
        # In order, since a coordinate's location and scale depend on those before it.
        for k in range(size):
            location, log_scale = coefficients[:, k, : ends[k]] @ features[: ends[k]]
            log_scale = np.clip(log_scale, -_LARGEST_LOG_SCALE, _LARGEST_LOG_SCALE)
            coordinates[k] = location + np.exp(log_scale) * coordinates[k]
            log_derivatives[k] -= log_scale
            clipped = np.clip(coordinates[k : k + 1], -_LARGEST_COORDINATE, _LARGEST_COORDINATE)
            squares += clipped**2
            own = _basis_functions(clipped, squares, k + 1)[0]
            basis[1 + _BASIS_SIZE * k :][:_BASIS_SIZE] = own
            features[ends[k] : ends[k + 1]] = table.take(slice(*ends[k : k + 2])).at(basis)
        return coordinates, log_derivatives.sum(axis=0) - self.log_volume
