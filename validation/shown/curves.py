"""A distribution as `Curves`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analytic.distributions.base import Distribution
from analytic.distributions.bounded import Beta
from analytic.distributions.concatenated import Concatenated
from analytic.distributions.dirichlet import cells_of
from analytic.distributions.mixture import MixtureDistribution, Weights
from analytic.distributions.scipy_adapter import SciPyDistribution
from analytic.probing.effort import OutOfEffort, Stopped
from analytic.spec import Array, Frozen
from validation.core.claim import NullHypothesis
from validation.core.curves import TAILS, Curves
from validation.mcmc import LogitBeta, LogitBetaMixture
from validation.mcmc.from_scipy import FromScipy
from validation.mcmc.marginals import Joint, Marginal

# Values times terms, past which a mixture is shown by so many of its terms.
_MOST_TERMS, _FEWER_TERMS = 1e6, 400


@dataclass(frozen=True, eq=False)
class DistributionCurves(Curves):
    """The entries of `distribution`, counted flat. What it cannot compute is NaN."""

    distribution: Distribution
    plain: bool = False

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.distribution.discrete

    def _affordable(self, count: int) -> Distribution:
        costly = self.distribution.terms * count > _MOST_TERMS
        return self.distribution.thinned(_FEWER_TERMS) if costly else self.distribution

    def _flat(self, values: Array | float) -> Array:
        return np.broadcast_to(values, self.distribution.shape).ravel()

    @np.errstate(all="ignore")
    def __call__(self, x: Array, index: int) -> Array:
        try:
            return self._affordable(len(x)).pdf_at(x, np.full(len(x), index))
        except (Stopped, OutOfEffort):
            return np.full(len(x), np.nan)

    def bounds(self, index: int) -> tuple[float, float]:
        low, high = (self._flat(end)[index] for end in self.distribution.support())
        return low, high

    def _summarise(self) -> Sequence[Array]:
        try:
            ends = [*map(self._affordable(self.distribution.size).ppf, TAILS)]
        except (Stopped, OutOfEffort):
            ends = [np.full((), np.nan)] * 2
        return [*map(self._flat, [self.distribution.mean(), self.distribution.std(), *ends])]


def curves_of_scipy(scipy: Frozen, shape: tuple[int, ...] = ()) -> Curves:
    """The parameters broadcast to `shape`."""
    own = isinstance(scipy, Distribution) and scipy.shape == shape
    return DistributionCurves(scipy if own else SciPyDistribution(scipy, shape))


def curves_of_cells(weights: Array, cells: Array) -> Curves:
    """Return the curves of some cells of a Dirichlet table, counted flat."""
    return DistributionCurves(cells_of(weights).take(cells), plain=True)


def shown_entries(marginal: Marginal) -> Array:
    """Return the flat indices of the entries that `curves_of` has: of a matrix, its diagonal."""
    index = np.arange(int(np.prod(marginal.shape))).reshape(marginal.shape)
    return np.diag(index) if isinstance(marginal, Joint) and index.ndim == 2 else index.ravel()


def curves_of(marginal: Marginal) -> Curves:
    if isinstance(marginal, Joint):
        return curves_of_scipy(marginal.entries, marginal.shape[:1])
    return curves_of_scipy(marginal.scipy, marginal.shape)


def curves_of_null(dist: NullHypothesis | None) -> Curves | None:
    """Return None for a distribution that gives no whole distribution."""
    if isinstance(dist, LogitBeta):
        return DistributionCurves(Beta((dist.a, dist.b)), plain=True)
    if isinstance(dist, LogitBetaMixture):
        cells = [
            MixtureDistribution(Beta((betas.a, betas.b)), Weights.exact(shares))
            for shares, betas in dist.parts
        ]
        return DistributionCurves(Concatenated.in_order((len(cells),), cells), plain=True)
    return curves_of_scipy(dist.scipy, dist.shape) if isinstance(dist, FromScipy) else None
