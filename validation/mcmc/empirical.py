"""An empirical distribution: independent draws, among which a chain's draws are ranked."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analytic.spec import Array
from validation.mcmc.base import Levels, NullDistribution
from validation.mcmc.digits import DOUBLES, Digits
from validation.mcmc.discrete import POINT_MASS
from validation.mcmc.from_scipy import still_chains
from validation.mcmc.mixing import discrete_ess

# About the fewest standard errors at which any test rejects.
_REJECTING = 6.0
# That of a uniform number, rounded up.
_SD_OF_A_LEVEL = 0.3
# From this chance that two draws are equal, a quantity is treated as discrete.
_MANY_TIES = 0.01


def sample_slack(draws: int, sample: int) -> float:
    """Return, in sds of one draw, the gap between means that the sample's own error can explain.

    The tests treat the sample as exact. This slack is what a two-sample test's threshold would add
    to theirs. It is largest for independent draws, so it holds under any autocorrelation.
    """
    return _REJECTING * float(np.sqrt(1 / draws + 1 / sample) - np.sqrt(1 / draws))


@dataclass(frozen=True, eq=False)
class Empirical(NullDistribution):
    """`sample` has the axes draw and quantity. It and the draws are compared at `digits`."""

    sample: Array
    digits: Digits = DOUBLES

    @cached_property
    def mean(self) -> Array:
        return self.sample.mean(axis=0)

    @cached_property
    def sds(self) -> Array:
        return self.sample.std(axis=0)

    @cached_property
    def _sorted(self) -> Array:
        return np.sort(self.digits.rounded(self.sample).T, axis=1)

    def _counts(self, values: Array) -> tuple[Array, Array]:
        """Return how many of the sample lie below each value, and how many equal it."""
        columns = np.ascontiguousarray(self.digits.rounded(values).reshape(-1, values.shape[-1]).T)
        counts = np.empty((2, *columns.shape), dtype=int)
        for k, (row, own) in enumerate(zip(self._sorted, columns, strict=True)):
            # A search for values in order is several times as quick.
            ordered = own[order := own.argsort()]
            counts[:, k, order] = row.searchsorted(ordered), row.searchsorted(ordered, "right")
        below, up_to = counts.mT.reshape(2, *values.shape)
        return below, up_to - below

    @cached_property
    def _ties(self) -> Array:
        """The chance that two draws of each quantity are equal."""
        runs = (np.unique(row, return_counts=True)[1] for row in self._sorted)
        return np.array([lengths @ lengths for lengths in runs]) / len(self.sample) ** 2

    @cached_property
    def _blur(self) -> Array:
        """The range of levels that rounding has run together, on average."""
        unrounded = self if self.digits is DOUBLES else Empirical(self.sample)
        return np.maximum(self._ties - unrounded._ties, 0)

    def ranks(self, values: Array, rng: np.random.Generator) -> Array:
        """Return ranks from 0 to 1. Ties are broken at random, to keep them uniform."""
        below, equal = self._counts(values)
        return (below + (equal + 1) * rng.random(below.shape)) / (len(self.sample) + 1)

    def levels(self, values: Array, rng: np.random.Generator) -> Levels:
        u, count = self.ranks(values, rng), values.shape[0] * values.shape[1]
        doubt = _SD_OF_A_LEVEL * sample_slack(count, len(self.sample)) + self._blur / 2
        return Levels(np.maximum(u - doubt, 0), u, np.minimum(u + doubt, 1))

    def largest_ess(self, values: Array) -> Array:
        return np.where(self._ties > _MANY_TIES, discrete_ess(values), np.inf)

    def mixing_scale(self, values: Array, rng: np.random.Generator) -> Array:
        certain = self._counts(values[:, :1])[1] >= POINT_MASS * len(self.sample)
        return np.where(still_chains(values) & ~certain, np.nan, self.ranks(values, rng))
