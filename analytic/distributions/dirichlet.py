"""The cells of Dirichlet tables, each of which is a Beta."""

import numpy as np

from analytic.distributions.base import Distribution
from analytic.distributions.bounded import Beta
from analytic.distributions.mixture import MixtureDistribution, Weights
from analytic.numerics import dirichlet
from analytic.numerics.intervals import tails
from analytic.numerics.logspace import TINY
from analytic.spec import Array


def cells_of(weights: Array) -> Beta:
    """The last axis of `weights` holds the states of a row."""
    # The only state of a row has all the mass at 1.
    return Beta((weights, np.maximum(dirichlet.rest(weights), TINY)))


def mixed_cells(shares: Array, weights: Array) -> MixtureDistribution:
    """The first axis of `weights` holds the components."""
    return MixtureDistribution(cells_of(weights), Weights.exact(shares))


def mean_and_interval(cells: Distribution, level: float) -> Array:
    """Return the means, then the low ends and the high ends of the credible intervals."""
    return np.array([cells.mean(), *map(cells.ppf, tails(level))])
