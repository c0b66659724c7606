"""The `Curves` of a claim, of a table's cells, and of a null hypothesis."""

import numpy as np

from analytic.distributions.dirichlet import cells_of
from analytic.distributions.scipy_adapter import as_distribution
from analytic.spec import Array, Frozen
from validation.core.claim import NullHypothesis
from validation.core.curves import Curves, DensityOf
from validation.mcmc.base import NullDistribution
from validation.mcmc.empirical import Empirical
from validation.mcmc.marginals import Joint, Marginal
from validation.shown.simulated import SimulatedDensity


def curves_of_scipy(scipy: Frozen, shape: tuple[int, ...] = ()) -> Curves:
    """The parameters broadcast to `shape`."""
    return Curves(as_distribution(scipy, shape))


def curves_of_cells(weights: Array, cells: Array) -> Curves:
    """Return the curves of some cells of a Dirichlet table, counted flat."""
    return Curves(cells_of(weights).take(cells))


def shown_entries(marginal: Marginal) -> Array:
    """Return the flat indices of the entries that `curves_of` has: of a matrix, its diagonal."""
    index = np.arange(int(np.prod(marginal.shape))).reshape(marginal.shape)
    return np.diag(index) if isinstance(marginal, Joint) and index.ndim == 2 else index.ravel()


def curves_of(marginal: Marginal) -> Curves:
    if isinstance(marginal, Joint):
        return curves_of_scipy(marginal.entries, marginal.shape[:1])
    return curves_of_scipy(marginal.scipy, marginal.shape)


def curves_of_null(dist: NullHypothesis | None) -> Curves | None:
    """Return None for a hypothesis that gives no whole distribution."""
    return dist.curves if isinstance(dist, NullDistribution) else None


def density_of_null(dist: NullHypothesis | None) -> DensityOf | None:
    if isinstance(dist, Empirical):
        return SimulatedDensity(dist.sample, discrete=not np.any(dist.sample % 1))
    return curves_of_null(dist)
