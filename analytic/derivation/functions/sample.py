"""Weighted points of a whole posterior, by randomised quasi-Monte Carlo (Owen, 1997).

It assumes no smoothness, so a function may jump: independent scramblings of Sobol' points give
independent estimates, whose spread is their error.
"""

import numpy as np
from scipy import special, stats

from analytic.derivation.integrals.nodes import Nodes
from analytic.derivation.integrals.qmc.proposal import sobol, widening
from analytic.derivation.posterior import JointPosterior
from analytic.distributions.replicated import REPLICATES, ReplicatedWeights
from analytic.spec import Array
from analytic.spec.density import Points, repeated, take

# Nodes are chosen by this power of their weights, so that the tails keep many.
_TEMPERED = 0.7


def _scores_of(nodes: Nodes) -> int:
    """Return how many Normal scores it takes to choose a value of the variables that were left."""
    return nodes.from_uniforms[0] if nodes.from_uniforms else min(len(nodes.points), 1)


def _left(
    nodes: Nodes, scores: Array, replicate: int, rng: np.random.Generator
) -> tuple[Points, Array | float]:
    """Return values of the variables that were left, and their weights."""
    weights, levels = nodes.weights, special.ndtr(scores)
    if nodes.from_uniforms:
        return nodes.from_uniforms[1](levels)
    if isinstance(weights, ReplicatedWeights):
        shares = REPLICATES * weights.fine * (weights.replicate == replicate)
    elif nodes.points and nodes.error is None:
        shares = weights.fine
    else:
        # A sum inside a quadrature has too few nodes along each axis to stand for it.
        return nodes.draw(len(scores), rng), 1.0
    (rows,) = np.nonzero(shares)
    rows = rows[np.argsort(next(iter(nodes.points.values())).reshape(len(shares), -1)[rows, 0])]
    chances = shares[rows] ** _TEMPERED / np.sum(shares[rows] ** _TEMPERED)
    chosen = np.minimum(np.searchsorted(np.cumsum(chances), levels[:, 0]), len(rows) - 1)
    return take(nodes.points, rows[chosen]), shares[rows[chosen]] / chances[chosen]


def weighted_points(
    posterior: JointPosterior, replicate: int, first: int, count: int
) -> tuple[Points, Array]:
    """Return a range of one replicate's points, of the solved variables, and their weights."""
    groups, rng = posterior.solved, np.random.default_rng([5, replicate, first])
    sizes = [size for g in groups for size in (_scores_of(g.nodes), g.collapsed_scores)]
    size = min(sum(sizes), stats.qmc.Sobol.MAXDIM)
    scores = special.ndtri(sobol(size, first, count, (5, replicate)).T)
    scores = np.hstack([scores, rng.normal(size=(count, sum(sizes) - size))])
    # The scores are drawn too wide, and importance weights correct that.
    scale = widening(sum(sizes))
    weights = np.exp(np.sum(np.log(scale) + scores**2 * (1 - scale**2) / 2, axis=1))
    parts = np.split(scale * scores, np.cumsum(sizes)[:-1], axis=1)
    points = repeated(posterior.whole.base, count)
    for group, of_left, of_blocks in zip(groups, parts[::2], parts[1::2], strict=True):
        left, factors = _left(group.nodes, of_left, replicate, rng)
        points = group.part.embed(group.completed(left, of_blocks, rng), points)
        weights = weights * factors
    return {name: points[name] for name in posterior.groups_of}, weights
