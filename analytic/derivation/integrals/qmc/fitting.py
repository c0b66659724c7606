"""Fits a transport map to a density's values at some points, for `proposal`.

The loss is the Kullback-Leibler divergence between two sets of weights on the points: the density's
over the proposal's, and the map's over the proposal's. It is 0 for the right map whatever the
points, so its noise vanishes with the misfit, as that of maximum likelihood would not. Both sets
are tempered alike, so that many points count from the start.

Features are added by forward selection, and L-BFGS starts from the blocks of Gauss-Newton's matrix.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, optimize, special

from analytic.derivation.integrals.qmc.transport import Features, Forward, Shapes, TransportMap
from analytic.distributions.mixture import Weights
from analytic.spec import Array

# Weights are tempered until their effective size is this share of their number.
_EFFECTIVE_SHARE = 0.2
# They are always tempered somewhat, since the tails count for more in an sd than in the mass.
_HIGHEST_POWER = 0.6
# A feature is added if its score test is significant, and there are enough effective points.
_LEAST_CHI_SQUARED, _POINTS_PER_FEATURE = 9.0, 10
_MOST_STAGES, _STEPS_PER_STAGE = 4, 10
_LOSS_RATIO_TO_GO_ON = 0.8
_PRECONDITIONER_POINTS = 1_536
# The loss is robust: beyond this, a gap between two log weights counts only by its log, lest an
# outlier in a light tail outweigh all other points.
_OUTLIER_GAP = 6.0
# A gap of this many times `_OUTLIER_GAP` gets no gradient.
_IGNORED_MULTIPLE = 1e8
# In widths of the map's narrowest conditional.
_OUTLIER_DISTANCE = 200.0
# Rotations and tails are barely identified near a Normal, so their steps are damped.
_DAMPING, _LEAST_CURVATURE = 1e-3, 0.2


def effective_size(weights: Array) -> float:
    """Return Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights))


@dataclass(frozen=True, eq=False)
class TrainingPoints:
    """Points at which the density is positive, its logs, and those of their proposal."""

    points: Array
    log_density: Array
    log_proposal: Array

    @cached_property
    def power(self) -> float:
        """The exponent that tempers the importance weights."""
        logs = self.log_density - self.log_proposal
        for power in _HIGHEST_POWER * 0.8 ** np.arange(150):
            if effective_size(special.softmax(power * logs)) >= _EFFECTIVE_SHARE * len(logs):
                break
        return float(power)

    @cached_property
    def weights(self) -> Array:
        return special.softmax(self.power * (self.log_density - self.log_proposal))

    def loss(self, logs: Array) -> tuple[float, Array]:
        """Return the loss of a map that has these log densities, and its gradient in them."""
        tempered = self.power * (logs - self.log_proposal)
        tempered = np.nan_to_num(tempered, nan=-np.inf, neginf=-np.inf)
        own = np.fmax(special.log_softmax(tempered), -np.finfo(float).max)
        gaps = np.log(np.maximum(self.weights, np.finfo(float).tiny)) - own
        excess = np.maximum(gaps / _OUTLIER_GAP, 1)
        loss = self.weights @ (np.minimum(gaps, _OUTLIER_GAP) + _OUTLIER_GAP * np.log(excess))
        pulls = self.weights / excess
        by_logs = (np.exp(own) * pulls.sum() - pulls) * (excess < _IGNORED_MULTIPLE)
        return float(loss) / self.power**2, by_logs / self.power

    def without_outliers(self, found: TransportMap) -> "TrainingPoints":
        """Leave out the massless points at which a map's conditionals have become extreme.

        Its density there changes so fast that no step of any useful length would lower the loss.
        """
        coordinates = found.coordinates(self.points)
        sizes = np.abs(coordinates) * np.exp(-found.forward(coordinates).log_scales.min(axis=0))
        kept = (sizes.max(axis=0) < _OUTLIER_DISTANCE) | (self.weights > 1e-2 / len(self.weights))
        return TrainingPoints(self.points[:, kept], self.log_density[kept], self.log_proposal[kept])

    def loss_of(self, found: TransportMap) -> float:
        return self.loss(found.forward(found.coordinates(self.points)).log_density)[0]

    def principal_axes(self, before: TransportMap) -> TransportMap:
        """Return the affine map to the principal axes of the third moments, the largest first.

        A ridge bends, and a funnel widens, along one of the first, whatever the model's axes.
        """
        coordinates = before.coordinates(self.points)
        centre = coordinates @ self.weights
        offsets = coordinates - centre[:, None]
        # By QR, since a few far points can leave a covariance no digits for a factor.
        weighted = np.c_[offsets * np.sqrt(self.weights), 1e-4 * np.eye(len(centre))]
        root = np.linalg.qr(weighted.T, mode="r").T
        # Damped, lest a few points in a heavy tail decide.
        damped = 2 * np.arcsinh(np.linalg.solve(root, offsets) / 2)
        damped -= damped @ self.weights[:, None]
        third = np.array([(damped * (row * self.weights)) @ damped.T for row in damped])
        turn = np.linalg.eigh(np.tensordot(third, third, ((1, 2), (1, 2))))[1][:, ::-1]
        return TransportMap.affine(before.points(centre[:, None])[:, 0], before.root @ root @ turn)


class _Stage:
    """One run of L-BFGS on a map's matrix, its shapes and its selected coefficients.

    The steps are preconditioned: `_roots` whitens each coordinate's own parameters by the
    covariance of their gradients, and `_scales` does so for the matrix. A name ``by_x`` is a
    gradient in x, and ``affine`` stands for the locations and the log scales.
    """

    def __init__(self, start: TransportMap, training: TrainingPoints) -> None:
        self.start, self.training, self.size = start, training, len(start.centre)
        self.coordinates = start.coordinates(training.points)
        every = np.arange(start.coefficients.shape[-1])
        forward = start.forward(self.coordinates, every)
        self.loss, by_logs = training.loss(forward.log_density)
        by_affine, by_shapes, by_coordinates = self._gradients(start, forward, every, by_logs != 0)
        self.active = self._selected(forward.features, by_affine * by_logs)
        self.used = np.flatnonzero(self.active.any(axis=(0, 1)))
        # The far points are rare, but have the largest gradients, so they are oversampled.
        sizes = np.mean(by_coordinates**2 * (1 + self.coordinates**2), axis=0)
        influence = np.minimum(np.abs(by_logs) / training.weights, 1)
        sizes = 1 + np.nan_to_num(sizes, posinf=0.0) * influence
        chances = np.nan_to_num(training.weights * np.minimum(sizes, 1e6))
        few = Weights.exact(chances).systematic_sample(_PRECONDITIONER_POINTS)
        factors = np.sqrt(training.weights[few] / chances[few] * chances.sum())
        by_affine, by_shapes = by_affine[..., few] * factors, by_shapes[..., few] * factors
        features = forward.features[:, few]
        self._roots = []
        for k in range(self.size):
            selected = zip(self.active[:, k], by_affine[:, k], strict=True)
            by_coefficients = [features[own] * by for own, by in selected]
            self._roots.append(_root(np.vstack([*by_coefficients, by_shapes[:, k]])))
        by_few, at = by_coordinates[:, few] * factors, self.coordinates[:, few]
        straight, crossed = by_few**2 @ (at**2).T, (by_few * at) @ (by_few * at).T
        # A matrix's symmetric part stretches, and its antisymmetric part rotates.
        curvatures = ((straight + straight.T) / 2 + np.array([crossed, -crossed])) / len(few)
        self._scales = np.maximum(curvatures, _LEAST_CURVATURE) ** -0.5

    def _gradients(
        self, found: TransportMap, forward: Forward, used: Array, counted: Array
    ) -> tuple[Array, Array, Array]:
        """Return each point's gradient in the locations and log scales, shapes and coordinates."""
        residuals, scores = (np.where(counted, x, 0) for x in (forward.residuals, forward.scores))
        by_residual, by_shapes = Shapes(found.shapes).gradients(residuals, scores)
        direct = by_residual * np.exp(-forward.log_scales)
        by_affine = np.array([-direct, -by_residual * residuals - 1])
        by_features = np.tensordot(found.coefficients[..., used], by_affine, ((0, 1), (0, 1)))
        indirect = Features.of(self.size).take(used).pull_back(forward.basis, by_features)
        return by_affine, by_shapes, direct + indirect

    def _selected(self, features: Array, terms: Array) -> Array:
        """Add the features whose score statistics are significant, as far as the points allow."""
        table, active = Features.of(self.size), self.start.coefficients != 0
        active[..., 0] = True
        earlier = table.last < np.arange(self.size)[:, None]
        # A product in a log scale would grow too fast beyond the points.
        allowed = np.array([earlier, earlier & (table.second == 0)])
        statistics = np.nan_to_num((terms @ features.T) ** 2 / (terms**2 @ (features**2).T))
        statistics = np.where(active, np.inf, statistics * allowed)
        ranks = np.argsort(np.argsort(-statistics, axis=-1), axis=-1)
        most = effective_size(self.training.weights) / _POINTS_PER_FEATURE
        return active | ((statistics > _LEAST_CHI_SQUARED) & (ranks < most))

    def _scaled_matrix_step(self, steps: Array) -> Array:
        return (self._scales[0] * (steps + steps.T) + self._scales[1] * (steps - steps.T)) / 2

    def _moved(self, steps: Array) -> tuple[TransportMap, Array]:
        """Return the map, and the matrix from the start's coordinates to its own."""
        first, *blocks = np.split(steps, np.cumsum([self.size**2, *map(len, self._roots[:-1])]))
        matrix = np.eye(self.size) + self._scaled_matrix_step(first.reshape(self.size, -1))
        coefficients, shapes = self.start.coefficients.copy(), self.start.shapes.copy()
        for k, (root, block) in enumerate(zip(self._roots, blocks, strict=True)):
            step = root @ block
            coefficients[:, k][self.active[:, k]] += step[:-3]
            shapes[:, k, 0] += step[-3:]
        root = self.start.root @ np.linalg.inv(matrix)
        return replace(self.start, root=root, coefficients=coefficients, shapes=shapes), matrix

    def _loss_and_gradient(self, steps: Array) -> tuple[float, Array]:
        found, matrix = self._moved(steps)
        forward = found.forward(matrix @ self.coordinates, self.used)
        loss, by_logs = self.training.loss(forward.log_density)
        by_affine, by_shapes, by_coordinates = self._gradients(
            found, forward, self.used, by_logs != 0
        )
        by_coefficients, by_shapes = (by_affine * by_logs) @ forward.features.T, by_shapes @ by_logs
        blocks = [
            np.r_[by_coefficients[:, k][self.active[:, k, self.used]], by_shapes[:, k]] @ root
            for k, root in enumerate(self._roots)
        ]
        # The loss ignores a constant, and so the matrix's determinant.
        by_matrix = self._scaled_matrix_step((by_coordinates * by_logs) @ self.coordinates.T)
        return loss, np.nan_to_num(np.concatenate([by_matrix.ravel(), *blocks]))

    def descend(self) -> tuple[TransportMap, float]:
        """Return the improved map and its loss."""
        # L-BFGS's first step has the length 1, and Newton's has about this.
        unit = np.sqrt(np.clip(self.loss, 1e-8, 1))

        def scaled(steps: Array) -> tuple[float, Array]:
            loss, gradient = self._loss_and_gradient(unit * steps)
            return loss / unit**2, gradient / unit

        none = np.zeros(self.size**2 + sum(map(len, self._roots)))
        options = {"maxiter": _STEPS_PER_STAGE, "maxfun": 2 * _STEPS_PER_STAGE, "ftol": 2e-4}
        found = optimize.minimize(scaled, none, jac=True, method="L-BFGS-B", options=options)
        return self._moved(unit * found.x)[0], found.fun * unit**2


def _root(gradients: Array) -> Array:
    """Return a square root of the inverse of the gradients' covariance."""
    covariance = np.cov(np.nan_to_num(gradients))
    covariance += np.diag(_DAMPING * np.diag(covariance) + 1e-6)
    return linalg.solve_triangular(np.linalg.cholesky(covariance).T, np.eye(len(covariance)))


def fitted(
    start: TransportMap, training: TrainingPoints, enough: float
) -> tuple[TransportMap, float]:
    """Return a better map and its loss. Stop early once the loss is below `enough`."""
    for _ in range(_MOST_STAGES):
        stage = _Stage(start, training.without_outliers(start))
        start, loss = stage.descend()
        if loss < enough or loss > _LOSS_RATIO_TO_GO_ON * stage.loss:
            break
    return start, training.loss_of(start)
