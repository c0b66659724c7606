"""Log-space helpers that keep SciPy out of the start-up time of a prediction."""

import numpy as np

from analytic.spec import Array
from analytic.spec.arrays import Deferred

#: Stands in for a probability or a total of 0 that is about to be logged or divided by.
TINY = 1e-300

special = Deferred("scipy.special")
stats = Deferred("scipy.stats")


def log(values: Array) -> Array:
    """Return the log, with log(0) = -inf and no warning."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(values))


def log_bessel(x: Array | float) -> Array:
    """Return log I0(x), without overflow."""
    return np.log(special.i0e(x)) + x


def log_sum(values: Array, axis: int | tuple[int, ...] = -1) -> Array:
    """Return log(sum(exp(values))) along `axis`, without underflow."""
    peak = np.max(values, axis=axis, keepdims=True)
    peak = np.where(np.isfinite(peak), peak, 0.0)
    return np.asarray(log(np.exp(values - peak).sum(axis=axis)) + np.squeeze(peak, axis=axis))


def normalise(log_weights: Array) -> Array:
    """Return probabilities proportional to exp(`log_weights`) along the last axis."""
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
