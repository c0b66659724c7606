"""Credible intervals for a network's class probabilities and tables."""

import numpy as np

from analytic.networks.averaged import AveragedPosterior
from analytic.networks.classifier import Posterior
from analytic.networks.model_average import ModelAverage
from analytic.networks.posterior import NetworkPosterior
from analytic.numerics import dirichlet
from analytic.numerics.intervals import BetaMixture, tails
from analytic.numerics.logspace import normalise
from analytic.spec import Array, Rows

DRAWS = 2000
_BLOCK_CELLS = 2**24


def class_intervals(posterior: Posterior, rows: Rows, level: float, seed: int = 1) -> Array:
    """Return the lower and upper ends, by case and class, of P(class | case, theta).

    They come from `DRAWS` independent posterior draws, the same ones for every case.
    """
    levels, classes = tails(level), len(posterior.network.classes)
    ends = np.empty((2, rows.size, classes))
    step = max(1, _BLOCK_CELLS // (DRAWS * classes))
    for start in range(0, rows.size, step):
        block, rng = rows.take(slice(start, start + step)), np.random.default_rng(seed)
        draws = [normalise(posterior.draw(rng).log_joint(block)) for _ in range(DRAWS)]
        ends[:, start : start + step] = np.quantile(draws, levels, axis=0)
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


def cell_posteriors(posterior: Posterior, name: str) -> BetaMixture:
    """Return the posterior of each cell of a node's table."""
    shares, parts = zip(*components(posterior, name), strict=True)
    weights = np.array(np.broadcast_arrays(*(part.weights[name] for part in parts)))
    return BetaMixture(np.array(shares), weights, dirichlet.rest(weights))
