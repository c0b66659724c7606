"""Covariance matrices, alone or stacked on leading axes."""

import numpy as np

from analytic.spec import Array


def correlation(covariance: Array) -> Array:
    sds = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))
    return covariance / (sds[..., None] * sds[..., None, :])


def cholesky_or_nan(matrices: Array, lower: bool = True) -> Array:
    """NumPy refuses a whole batch for one matrix that has no factor. This gives that one NaN."""
    try:
        return np.linalg.cholesky(matrices, upper=not lower)
    except np.linalg.LinAlgError:
        stack = matrices.reshape(-1, *matrices.shape[-2:])
        if len(stack) == 1:
            return np.full(matrices.shape, np.nan)
        halves = [cholesky_or_nan(half, lower) for half in np.array_split(stack, 2)]
        return np.concatenate(halves).reshape(matrices.shape)
