"""Credible intervals for a network's class probabilities, tables, leaves and odds ratios."""

import numpy as np

from analytic.distributions.base import Distribution
from analytic.distributions.dirichlet import cells_of, mixed_cells
from analytic.distributions.scipy_adapter import SciPyMixture
from analytic.networks.averaged import AveragedPosterior
from analytic.networks.classifier import Posterior
from analytic.networks.leaves import FamilyLeaf, TextPosterior
from analytic.networks.model_average import ModelAverage
from analytic.networks.posterior import NetworkPosterior
from analytic.numerics import dirichlet
from analytic.numerics.intervals import OddsRatio, tails
from analytic.numerics.logspace import TINY, log, normalise
from analytic.spec import Array, Node, Rows

DRAWS = 2000
_BLOCK_CELLS = 2**24
_TOP_WORDS = 12


def class_intervals(
    posterior: Posterior, rows: Rows, level: float, seed: int = 1, draws: int = DRAWS
) -> Array:
    """Return the lower and upper ends, by case and class, of P(class | case, theta).

    They come from independent posterior `draws`, the same ones for every case.
    """
    levels, classes = tails(level), len(posterior.network.classes)
    ends = np.empty((2, rows.size, classes))
    step = max(1, _BLOCK_CELLS // (draws * classes))
    for start in range(0, rows.size, step):
        block, rng = rows.take(slice(start, start + step)), np.random.default_rng(seed)
        drawn = [normalise(posterior.draw(rng).log_joint(block)) for _ in range(draws)]
        ends[:, start : start + step] = np.quantile(drawn, levels, axis=0)
    return ends


def components(posterior: Posterior, name: str) -> list[tuple[float, NetworkPosterior]]:
    """Return the conjugate posteriors whose mixture is the posterior of one node or leaf."""
    if isinstance(posterior, AveragedPosterior):
        kept = posterior.arc_posterior.get(name, 1.0)
        return [(kept, posterior.with_arcs), (1 - kept, posterior.without_arcs)]
    if isinstance(posterior, ModelAverage):
        return list(zip(posterior.mixture.weights, posterior.mixture.components, strict=True))
    assert isinstance(posterior, NetworkPosterior)
    return [(1.0, posterior)]


def cell_posteriors(posterior: Posterior, name: str) -> Distribution:
    """Return the posterior of each cell of a node's table."""
    shares, parts = zip(*components(posterior, name), strict=True)
    weights = np.array(np.broadcast_arrays(*(part.weights[name] for part in parts)))
    return mixed_cells(np.array(shares), weights)


def leaf_quantiles(posterior: Posterior, name: str, row: int, level: float) -> dict[str, Array]:
    """Return the low end, the median and the high end of each parameter in one row of a leaf."""
    shares, parts = zip(*components(posterior, name), strict=True)
    dists = []
    for leaf in (part.leaves[name] for part in parts):
        assert isinstance(leaf, FamilyLeaf)
        # Without its arc, a leaf has one row for all classes.
        dists.append(leaf.families[min(row, len(leaf.families) - 1)].marginals())
    levels, logs = np.insert(tails(level), 1, 0.5), log(np.array(shares))
    return {key: SciPyMixture([dist[key] for dist in dists], logs).ppf(levels) for key in dists[0]}


def distinctive_words(posterior: Posterior, name: str) -> tuple[Array, Distribution]:
    """Return the words that are most over-represented in each row, and their posteriors.

    Both are those of the likeliest component, which may have one row for all classes.
    """
    text = max(components(posterior, name), key=lambda part: part[0])[1].leaves[name]
    assert isinstance(text, TextPosterior)
    # Under maximum likelihood a row can have no weight at all, and is then uniform.
    weights = np.where(text.weights.any(axis=1, keepdims=True), text.weights, TINY)
    # A word is ranked by its term in the row's Kullback-Leibler divergence from the mean row.
    lift = means = dirichlet.mean(weights)
    if len(means) > 1:
        lift = means * np.log(np.maximum(means, TINY) / means.mean(axis=0))
    words = np.argsort(-lift, axis=1, kind="stable")[:, :_TOP_WORDS]
    return words, cells_of(weights).take(words + weights.shape[1] * np.arange(len(words))[:, None])


def has_odds_ratios(posterior: Posterior, node: Node) -> bool:
    """Whether the node has a learned row for each of several classes, independent of the rest."""
    network = posterior.network
    mixed = isinstance(posterior, ModelAverage) and len(posterior.mixture.components) > 1
    row_per_class = node.parents == (network.target,) and not node.shared_rows
    varies = min(len(node.states), len(network.classes)) > 1 and node.fixed is None
    return row_per_class and varies and not mixed


def odds_ratio(posterior: Posterior, name: str, state: int, row: int, level: float) -> OddsRatio:
    """Return the odds of a state against the others in one class, over those in the first."""
    share, part = components(posterior, name)[0]
    weights = part.weights[name][[row, 0]]
    pairs = np.column_stack([weights[:, state], dirichlet.rest(weights)[:, state]])
    return OddsRatio.of(pairs, level, float(log(np.array(share))))
