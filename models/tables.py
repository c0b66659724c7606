"""Tables of probabilities or of Dirichlet weights. The last axis holds the states of a row."""

import numpy as np
from scipy import special, stats

from analytic.spec import Array


def random_table(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Return a random table, well inside the simplex and unrelated to any posterior."""
    weights = np.exp(rng.uniform(-3, 3, shape))
    return weights / weights.sum(axis=-1, keepdims=True)


def draw_log_dirichlet(weights: Array, rng: np.random.Generator) -> Array:
    """Return the logs of one draw of each row, which stay apart however small the weights are."""
    gammas = stats.loggamma.rvs(weights, size=weights.shape, random_state=rng)
    return special.log_softmax(gammas, axis=-1)


def pool(table: Array, kept: Array) -> Array:
    """Return the `kept` states, and any others as one. Pooled, a Dirichlet is a Dirichlet."""
    others = np.delete(table, kept, axis=-1)
    rest = [others.sum(axis=-1, keepdims=True)] if others.size else []
    return np.concatenate([table[..., kept], *rest], axis=-1)
