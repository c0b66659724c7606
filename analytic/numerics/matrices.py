"""Covariance matrices, alone or stacked on leading axes."""

import numpy as np

from analytic.spec import Array


def correlation(covariance: Array) -> Array:
    sds = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))
    return covariance / (sds[..., None] * sds[..., None, :])
