"""An empirical distribution: independent draws, against which a chain is tested."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analytic.spec import Array
from validation.mcmc.base import Levels, NullDistribution
from validation.mcmc.digits import Digits
from validation.mcmc.from_scipy import still_chains
from validation.mcmc.mixing import discrete_ess

# No test rejects by fewer standard errors than about this.
_REJECTING = 6.0
_SD_OF_A_LEVEL = 0.3
_POINT_MASS = 0.98
_BINS = 60
_MANY_TIES = 0.01


def sample_slack(draws: int, sample: int) -> float:
    """Return, in sds of one draw, the gap between means that the sample's own error can explain.

    It is largest for independent draws, so it holds under any autocorrelation.
    """
    return _REJECTING * float(np.sqrt(1 / draws + 1 / sample) - np.sqrt(1 / draws))


@dataclass(frozen=True, eq=False)
class SortedSample:
    """A sample's quantities, each sorted, in rows."""

    rows: Array

    @classmethod
    def among(cls, sample: Array) -> "SortedSample":
        return cls(np.sort(sample.T, axis=1))

    def _positions(self, values: Array) -> tuple[Array, Array]:
        """Return how many of the sample lie below each value, and how many equal it."""
        pairs = list(zip(self.rows, np.moveaxis(values, -1, 0), strict=True))
        below = np.stack([row.searchsorted(own, "left") for row, own in pairs], axis=-1)
        up_to = np.stack([row.searchsorted(own, "right") for row, own in pairs], axis=-1)
        return below, up_to - below

    def levels(self, values: Array, rng: np.random.Generator) -> Array:
        """Return ranks from 0 to 1. Ties are broken at random, to keep them uniform."""
        below, equal = self._positions(values)
        return np.asarray((below + (equal + 1) * rng.random(below.shape)) / (self.size + 1))

    def mass(self, values: Array) -> Array:
        return self._positions(values)[1] / self.size

    @property
    def size(self) -> int:
        return int(self.rows.shape[1])

    @property
    def ties(self) -> Array:
        """The chance that two draws of each quantity are equal."""
        return np.asarray(self.mass(self.rows.T).mean(axis=0))


@dataclass(frozen=True, eq=False)
class Empirical(NullDistribution):
    """`sample` has the axes draw and quantity. It gets the `digits` that the draws have."""

    sample: Array
    digits: Digits

    @property
    def mean(self) -> Array:
        return np.asarray(self.sample.mean(axis=0))

    @cached_property
    def exact_sd(self) -> Array:
        return np.asarray(self.sample.std(axis=0))

    @cached_property
    def _ranks(self) -> SortedSample:
        return SortedSample.among(self.digits.rounded(self.sample))

    @cached_property
    def _blur(self) -> Array:
        """The range of levels that rounding has run together, on average."""
        return np.maximum(
            self._ranks.ties - SortedSample.among(Digits.all().rounded(self.sample)).ties, 0
        )

    def uniform(self, values: Array, rng: np.random.Generator) -> Array:
        return self._ranks.levels(self.digits.rounded(values), rng)

    def levels(self, values: Array, rng: np.random.Generator) -> Levels:
        u, count = self.uniform(values, rng), values.shape[0] * values.shape[1]
        doubt = _SD_OF_A_LEVEL * sample_slack(count, len(self.sample)) + self._blur / 2
        return Levels(np.maximum(u - doubt, 0), u, np.minimum(u + doubt, 1))

    def largest_ess(self, values: Array) -> Array:
        return np.where(self._ranks.ties > _MANY_TIES, discrete_ess(values), np.inf)

    def mixing_scale(self, values: Array, rng: np.random.Generator) -> Array:
        certain = self._ranks.mass(self.digits.rounded(values[:, :1])) >= _POINT_MASS
        return np.where(still_chains(values) & ~certain, np.nan, self.uniform(values, rng))

    def density(self, x: Array, index: int) -> Array:
        counts, edges = np.histogram(self.sample[:, index], _BINS, (x.min(), x.max()))
        heights = counts / len(self.sample) / np.diff(edges)
        return np.asarray(np.interp(x, (edges[:-1] + edges[1:]) / 2, heights))
