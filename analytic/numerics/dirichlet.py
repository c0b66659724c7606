"""Dirichlet arithmetic. The last axis holds the states; leading axes are independent rows."""

import numpy as np

from analytic.numerics.logspace import TINY, normalise, special
from analytic.spec import Array


def log_beta(weights: Array) -> Array:
    """Return log B(w) = sum(lgamma(w)) - lgamma(sum(w)) for each row."""
    return np.asarray(special.gammaln(weights).sum(axis=-1) - special.gammaln(weights.sum(axis=-1)))


def log_evidence(prior: Array, counts: Array) -> float:
    """Return log B(prior + counts) - log B(prior), summed over rows: the sequence's evidence."""
    return float(np.sum(log_beta(prior + counts) - log_beta(prior)))


def log_density(weights: Array, probabilities: Array) -> float:
    return float(special.xlogy(weights - 1, probabilities).sum() - log_beta(weights).sum())


def mean(weights: Array) -> Array:
    """Return each row's mean. A row without any weight (maximum likelihood only) is uniform."""
    totals = weights.sum(axis=-1, keepdims=True)
    uniform = np.full(weights.shape, 1 / weights.shape[-1])
    return np.asarray(np.divide(weights, totals, out=uniform, where=totals > 0))


def rest(weights: Array) -> Array:
    """Return the weight of all other cells in each cell's row: its Beta marginal's second shape.

    Adding the others keeps a tiny remainder that subtracting from a huge total would lose.
    """
    others = np.zeros_like(weights, dtype=float)
    others[..., 1:] += np.cumsum(weights[..., :-1], axis=-1)
    others[..., :-1] += np.cumsum(weights[..., :0:-1], axis=-1)[..., ::-1]
    return others


def log_cumulants(weight: Array, total: Array) -> Array:
    """Return the first three cumulants of log(theta) for cells of `weight` in rows of `total`."""
    return np.array([special.polygamma(k, weight) - special.polygamma(k, total) for k in range(3)])


def log_relative_moments(weight: Array, total: Array) -> Array:
    """Return log(E[theta^k] / E[theta]^k) for k = 2 and 3."""
    return np.cumsum([np.log1p(k / weight) - np.log1p(k / total) for k in (1, 2)], axis=0)


def draw(weights: Array, rng: np.random.Generator) -> Array:
    """Return one draw of each row. Working in logs keeps tiny weights from giving 0 / 0."""
    boosted = np.log(rng.standard_gamma(weights + 1))
    return np.maximum(normalise(boosted - rng.standard_exponential(weights.shape) / weights), TINY)
