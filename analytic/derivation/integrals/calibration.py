"""A small subset of quasi-Monte Carlo's nodes, with weights that let it stand for all of them.

The weights reproduce the nodes' moments, so they average a polynomial exactly and a smooth function
nearly so. That is the regression estimator of a survey (Deville and Särndal, 1992).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, spatial

from analytic.distributions.mixture import Weights
from analytic.distributions.replicated import REPLICATES, ReplicatedWeights
from analytic.numerics.batches import batches
from analytic.numerics.polynomials import highest_degree, monomials
from analytic.spec import Array

_NODES_PER_TERM, _MOST_TERMS = 5, 500
# A higher one swings between the nodes, and makes large weights of both signs.
_HIGHEST_DEGREE = 8
# Beyond this many sds a coordinate grows only as its log, lest a heavy tail decide the fit.
_LINEAR_SDS = 4.0
_RANK_TOLERANCE = 1e-13
_LEAST_WEIGHT = 1e-9


def stratified_sample(coordinates: Array, chances: Array, count: int) -> Array:
    """Choose rows evenly along the leaves of a k-d tree, and so from all parts of the space."""
    leaf = len(chances) // (4 * count) + 1
    order = spatial.KDTree(np.nan_to_num(coordinates), leaf, compact_nodes=False).indices
    return order[Weights.exact(chances[order]).systematic_sample(count)]


@dataclass(frozen=True, eq=False)
class SpreadSample:
    """A stratified sample of the nodes that oversamples the tails, to fit a polynomial at.

    `chosen` are its rows, and `design` their design weights, as in a survey. `scores` has a column
    of `standardised` coordinates for every node.
    """

    standardised: Callable[[Array], Array]
    scores: Array
    degree: int
    chosen: Array
    design: Array

    @classmethod
    def of(cls, free: Array, weights: Weights, count: int, tilt: Array | float = 1) -> Self:
        free = np.where((weights.fine[:, None] > 0) & np.isfinite(free), free, 0.0)
        centre = weights.fine @ free
        root = np.linalg.qr((free - centre) * np.sqrt(weights.fine)[:, None], mode="r").T

        def standardised(rows: Array) -> Array:
            return np.arcsinh(np.linalg.solve(root, (rows - centre).T) / _LINEAR_SDS)

        scores = standardised(free)
        # The tails are oversampled, since a polynomial is least sure there.
        chances = weights.fine * tilt * (1 + np.mean((_LINEAR_SDS * scores) ** 2, axis=0)) ** 3
        chosen = stratified_sample(scores.T, chances, count)
        terms = min(count / _NODES_PER_TERM, _MOST_TERMS)
        degree = min(highest_degree(len(root), terms), _HIGHEST_DEGREE)
        return cls(standardised, scores, degree, chosen, weights.fine[chosen] / chances[chosen])

    @property
    def terms(self) -> Array:
        return monomials(self.scores[:, self.chosen], self.degree)


@dataclass(frozen=True, eq=False, kw_only=True)
class CalibratedWeights(Weights):
    """Calibrated weights for a mixture, with the few negative ones raised to about 0."""

    by_replicate: Array

    @classmethod
    def of(cls, by_replicate: Array) -> Self:
        shares = np.maximum(by_replicate.sum(axis=0), _LEAST_WEIGHT)
        shares /= shares.sum()
        return cls(shares, shares, shares < 0, by_replicate=by_replicate)

    def rule_errors(self, rows: Array, values: Array) -> Array:
        """Return the standard error, plus the bias from raising the negative weights."""
        sums = self.by_replicate[:, rows] @ (values - self.fine[rows] @ values)
        return np.std(sums, axis=0, ddof=1) * np.sqrt(REPLICATES) + np.abs(sums.sum(axis=0))


def calibrated(free: Array, weights: ReplicatedWeights, count: int) -> tuple[Array, Array]:
    """Choose up to `count` rows of coordinates. Return them, and each replicate's weights on them.

    These are jackknife pseudo-values, so their spread includes the error of having chosen few.
    """
    sample = SpreadSample.of(free, weights, count)
    terms, design, chosen = sample.terms, sample.design, sample.chosen
    moments = sum(
        monomials(sample.scores[:, rows], sample.degree) @ weights.by_replicate[:, rows].T
        for rows in batches(len(free), len(terms))
    )

    # In an orthonormal basis of the terms, leaving some nodes out takes only a small solve.
    roots = np.sqrt(design)
    # Pivoting is slow, so it is left to the small triangular factor.
    basis, upper = linalg.qr((terms * roots).T, mode="economic")
    rotation, upper, order = linalg.qr(upper, pivoting=True)
    rank = int(np.sum(np.abs(np.diag(upper)) > _RANK_TOLERANCE * abs(upper[0, 0])))
    basis = basis @ rotation[:, :rank]
    totals = linalg.solve_triangular(upper[:rank, :rank], np.asarray(moments)[order[:rank]], "T")

    def reproducing_without(replicate: int) -> Array:
        left_out = np.arange(count) % REPLICATES == replicate
        gram = (1 + _RANK_TOLERANCE) * np.eye(rank) - basis[left_out].T @ basis[left_out]
        return roots * ~left_out * (basis @ np.linalg.solve(gram, totals.sum(axis=1)))

    shares, without = roots * (basis @ totals).T, [*map(reproducing_without, range(REPLICATES))]
    shares -= (without - np.mean(without, axis=0)) * (1 - 1 / REPLICATES)
    distinct, which = np.unique(chosen, return_inverse=True)
    return distinct, np.array([np.bincount(which, own) for own in shares])
