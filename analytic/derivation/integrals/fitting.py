"""Fits a transport map to weighted points, by Fisher scoring with forward selection of features.

Maximum likelihood comes first. Its estimates are as noisy as a sample's, however near the map is
to the density. So the fit ends on the generalised Kullback-Leibler divergence, which adds the map's
own mass at the same points. That is a control variate: the noise vanishes with the misfit.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from analytic.derivation.integrals.transport import Shapes, TransportMap, features_of
from analytic.distributions.mixture import Weights
from analytic.spec import Array

# The chi-squared from which a feature is added. Noise is cheaper once it shrinks with the misfit.
_SIGNIFICANT, _SIGNIFICANT_WHEN_CONTROLLED = 12.0, 5.0
_POINTS_A_FEATURE, _POINTS_FOR_SHAPES = 15, 150
_MOST_STEPS, _STEP_LENGTHS = 12, (1, 0.4, 0.1)
# So many points give the Fisher information and the order of the coordinates.
_SUBSAMPLE = 2_048
# The slopes of the tails: from far heavier than an exponential's to far lighter than a Normal's.
_TAILS, _MOST_SKEW = (0.3, 2.5), 2.0
# Gains in the mean log density: the least that is worth a further step, and another order.
_SMALL_GAIN, _GAIN_OF_AN_ORDER = 0.01, 0.02
_NODES, _NODE_WEIGHTS = hermegauss(20)
_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


def normal_log_density(scores: Array) -> Array:
    return -np.einsum("kn,kn->n", scores, scores) / 2 - len(scores) * _LOG_ROOT_TWO_PI


def effective_size(weights: Array) -> float:
    """Return Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights))


class _Fit:
    """A map with a fixed whitening, and the features that each of its coordinates has so far."""

    def __init__(self, affine: TransportMap, points: Array, weights: Array, few: Array) -> None:
        self.weights, self.few, self.size = weights, few, effective_size(weights)
        self.whitened = affine.whitened(points)
        bulk = self.whitened[:, weights > 1e-3 / len(weights)]
        reach = np.array([bulk.min(axis=1), bulk.max(axis=1)])[..., None]
        self.map = replace(affine, reach=reach)
        self.features = self.map.features(self.whitened)
        self._squares = self.features**2
        last, single = features_of(len(points))
        earlier = last < np.arange(len(points))[:, None]
        # Products would double the coefficients, for little gain in a scale.
        self._allowed = np.array([earlier, earlier & single])
        self.active = np.zeros(self._allowed.shape, dtype=bool)
        self.active[..., 0] = True

    def _loss(self, found: TransportMap, log_proposal: Array | None) -> tuple[float, Array]:
        """Return the loss, and its negated slope in the map's log density at each point."""
        scores, log_jacobian = found.scores(self.whitened, self.features)
        # A light tail's log density at a stray point must not outweigh all the others.
        logs = np.fmax(normal_log_density(scores) + log_jacobian + found.log_volume, -1e3)
        logs, counted = logs - found.log_volume, logs > -1e3
        own = np.zeros(len(logs)) if log_proposal is None else np.exp(logs - log_proposal)
        return float(own.sum() - self.weights @ logs), (self.weights - own) * counted

    def _select(self, slopes: Array, terms: Array, threshold: float) -> None:
        """Add the features whose score statistics are significant, as far as the points allow."""
        statistics = np.nan_to_num(slopes**2 / (terms**2 @ self._squares.T))
        statistics = np.where(self.active, np.inf, statistics * self._allowed)
        ranks = np.argsort(np.argsort(-statistics, axis=-1), axis=-1)
        self.active |= (statistics > threshold) & (ranks < self.size / _POINTS_A_FEATURE)

    def _step(self, pulls: Array, threshold: float) -> tuple[Array, Array]:
        """Return Fisher scoring's step in the coefficients and in the shapes."""
        shapes = self.map.shapes
        residuals, log_scales = self.map.standardised(self.whitened, self.features)
        terms, inverse = np.nan_to_num(shapes.gradients(residuals) * pulls), np.exp(-log_scales)
        terms[0] *= inverse
        slopes, shape_slopes = terms[:2] @ self.features.T, terms[2:].sum(axis=-1)
        self._select(slopes, terms[:2], threshold)
        at_nodes = shapes.gradients(shapes.residuals(_NODES)[0])
        shares = _NODE_WEIGHTS / _NODE_WEIGHTS.sum()
        information = np.einsum("akn,bkn,n->kab", at_nodes, at_nodes, shares)
        steps, shape_steps = np.zeros(slopes.shape), np.zeros(shape_slopes.shape)
        free, features = 3 * (self.size > _POINTS_FOR_SHAPES), self.features[:, self.few]
        for k, (moves, stretches) in enumerate(self.active.swapaxes(0, 1)):
            ones = np.ones((free, len(self.few)))
            design = np.r_[features[moves] * inverse[k, self.few], features[stretches], ones]
            kinds = np.r_[np.repeat([0, 1], [moves.sum(), stretches.sum()]), 2 + np.arange(free)]
            fisher = design @ design.T / len(self.few) * information[k][np.ix_(kinds, kinds)]
            # Some features are nearly collinear, and so are the shapes.
            fisher += np.diag(np.diag(fisher) * (1e-5 + 1 / self.size) + 1e-12)
            step = np.linalg.solve(fisher, np.r_[slopes[:, k][self.active[:, k]], shape_slopes[:free, k]])
            steps[:, k][self.active[:, k]], shape_steps[:free, k] = np.split(step, [len(step) - free])
        return steps, shape_steps[..., None]

    def _moved(self, steps: Array, shape_steps: Array) -> TransportMap:
        old = self.map
        tail, tilt, skew = np.array(old.shapes) + shape_steps
        upper, lower = np.clip([tail + tilt, tail - tilt], *_TAILS)
        shapes = Shapes((upper + lower) / 2, (upper - lower) / 2, np.clip(skew, -_MOST_SKEW, _MOST_SKEW))
        location, log_scale = old.location + steps[0], old.log_scale + steps[1]
        return replace(old, location=location, log_scale=log_scale, shapes=shapes)

    def descend(self, log_proposal: Array | None = None) -> float:
        """Minimise the loss, and return it with Akaike's penalty."""
        threshold = _SIGNIFICANT if log_proposal is None else _SIGNIFICANT_WHEN_CONTROLLED
        loss, pulls = self._loss(self.map, log_proposal)
        for _ in range(_MOST_STEPS):
            steps, shape_steps = self._step(pulls, threshold)
            before = loss
            for length in _STEP_LENGTHS:
                tried = self._moved(length * steps, length * shape_steps)
                if (found := self._loss(tried, log_proposal))[0] < loss:
                    self.map, (loss, pulls) = tried, found
                    break
            # The misfit is of the order of the square of the total variation.
            misfit = 1.0 if log_proposal is None else 5 * np.abs(pulls).sum() ** 2
            if before - loss < _SMALL_GAIN * min(misfit, 1):
                break
        return loss + self.active.sum() / self.size


def _gain_if_last(points: Array, k: int) -> float:
    """Return about what a coordinate's conditional gains from the others' squares and a scale."""
    own, others = points[k], np.r_[np.ones((1, points.shape[1])), np.delete(points, k, axis=0)]

    def residuals(values: Array, design: Array) -> Array:
        gram = design @ design.T + 1e-9 * np.eye(len(design))
        return values - np.linalg.solve(gram, design @ values) @ design

    linear, curved = residuals(own, others), residuals(own, np.r_[others, others[1:] ** 2])
    sizes = np.log(np.abs(curved) + 1e-3 * curved.std())
    scaled = curved * np.exp(residuals(sizes, others) - sizes + sizes.mean())
    return float(np.log(linear.std() / curved.std() * np.abs(curved).mean() / np.abs(scaled).mean()))


def _order(points: Array, size: float) -> list[int]:
    """Put last, one by one, the coordinate that gains most from following the others."""
    first, last = [*range(len(points))], list[int]()
    while len(first) > 1:
        gains = [_gain_if_last(points[first], k) for k in range(len(first))]
        if not max(gains) > _GAIN_OF_AN_ORDER + 3 * len(first) / min(size, _SUBSAMPLE):
            break
        last.insert(0, first.pop(int(np.argmax(gains))))
    return first + last


def _roots(offsets: Array, root: Array, size: float, *, rotated: bool) -> Iterator[Array]:
    """Yield square roots of the covariance, in whose coordinates the map may be triangular.

    A ridge or a skew along no axis shows in the principal directions of the third moments.
    """
    order = _order(offsets / np.linalg.norm(root, axis=1)[:, None], size)
    yield root @ np.linalg.qr(root[order].T)[0]
    if rotated:
        whitened = np.linalg.solve(root, offsets)
        # Damped, lest a few points in a heavy tail decide.
        damped = 2 * np.arcsinh(whitened / 2)
        damped -= damped.mean(axis=1, keepdims=True)
        third = np.array([(damped * row) @ damped.T for row in damped]).reshape(len(root), -1)
        turn = np.linalg.eigh(third @ third.T)[1][:, ::-1]
        yield root @ turn[:, _order(turn.T @ whitened, size)]


def fitted_map(
    before: TransportMap, points: Array, weights: Array, log_proposal: Array | None, *, hard: bool
) -> TransportMap:
    """Return a map for points whose weights add up to 1.

    Parameters
    ----------
    log_proposal
        The log of their number times the density that they were drawn from, unless the weights
        were tempered.
    hard
        Whether `before` fits so poorly that other coordinates are worth trying.
    """
    # Points that matter neither to the density nor to the map only cost time.
    kept = (weights > 1e-6 / len(weights)) | (log_proposal is not None)
    points, weights = points[:, kept], weights[kept]
    centre, size = points @ weights, effective_size(weights)
    whitened = before.whitened(points) - before.whitened(centre[:, None])
    covariance = (whitened * weights) @ whitened.T
    # Few points make a covariance too narrow in some direction, so it is shrunk.
    share = len(centre) / (len(centre) + size)
    covariance += share * (np.diag(np.diag(covariance) + 1e-6) - covariance)
    root = before.root @ np.linalg.cholesky(covariance)
    few = Weights.exact(weights).systematic_sample(_SUBSAMPLE)
    roots = _roots(points[:, few] - centre[:, None], root, size, rotated=hard)
    fits = [_Fit(TransportMap.affine(centre, each), points, weights, few) for each in roots]
    best = min(fits, key=lambda fit: fit.descend())
    if log_proposal is not None:
        best.descend(log_proposal)
    return best.map
