"""A finite mixture: over a quadrature's nodes, over models, or over a prior's components."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from analytic.distributions.base import ByEntry, Distribution
from analytic.distributions.inversion import corrected
from analytic.numerics.batches import batches
from analytic.numerics.logspace import special
from analytic.spec import Array

# The lightest components, up to this mass in all, are left out of a CDF.
_NEGLIGIBLE = 1e-13
# The quantiles of this many components bracket a mixture's, in all but far tails.
_BRACKETING = 32
_FOR_A_FIRST_QUANTILE = 96
# `roughness` looks only at this many entries: those whose components are narrowest.
_ENTRIES_CHECKED = 3
# A mean is unknown if this share of it comes from the end of the range of integration.
_FROM_THE_END = 1e-3


def _average(weights: Array, values: Array) -> Array:
    return weights @ np.where(weights[:, None] > 0, values, 0.0)


def in_batches(function: ByEntry, x: Array, entry: Array, cost: int) -> Array:
    """Apply a function of vectors that holds `cost` numbers for each value, in bounded memory."""
    shape = np.broadcast_shapes(np.shape(x), np.shape(entry))
    x, entry = (np.broadcast_to(values, shape).ravel() for values in (x, entry))
    return np.concatenate([function(x[b], entry[b]) for b in batches(len(x), cost)]).reshape(shape)


@dataclass(frozen=True, eq=False)
class Weights:
    """The components' shares of the mass. Values have the axes component and entry.

    Attributes
    ----------
    coarse
        The shares by a quadrature rule of half the order. The difference estimates the error.
    outermost
        Flags the nodes at the end of the range that floating point can reach.
    diverges
        Says, for each column of positive values, whether its mean is infinite; NaN if unsure.
    """

    fine: Array
    coarse: Array
    outermost: Array
    diverges: Callable[[Array], Array] | None = None

    @classmethod
    def exact(cls, shares: Array) -> Self:
        return cls(shares, shares, np.zeros(len(shares), dtype=bool))

    def split(self, rows: Array, shares: Array) -> Self:
        """Split components into parts. Part k has ``shares[k]`` of the component ``rows[k]``."""

        def diverges(values: Array) -> Array:
            assert self.diverges
            whole = np.zeros((len(self.fine), values.shape[1]))
            np.add.at(whole, rows, shares[:, None] * values)
            return self.diverges(whole)

        return replace(
            self,
            fine=self.fine[rows] * shares,
            coarse=self.coarse[rows] * shares,
            outermost=self.outermost[rows],
            diverges=self.diverges and diverges,
        )

    def rule_errors(self, rows: Array, values: Array) -> Array:
        """Estimate the error in the averages of values at some rows, which have all the mass."""
        fine, coarse = self.fine[rows], self.coarse[rows]
        return np.abs((fine / fine.sum() - coarse / coarse.sum()) @ values)

    def moment_gap(self, at_nodes: tuple[Array, Array], moments: tuple[Array, Array]) -> float:
        """Return how far the coarse rule's means and sds are from these `moments`, in sds."""
        means, variances = (
            np.reshape(m, (len(self.fine), -1)) for m in np.broadcast_arrays(*at_nodes)
        )
        mean, variance = map(np.ravel, moments)
        scores = (means - mean) / np.sqrt(variance)
        values = np.hstack([scores, (scores**2 + variances / variance) / 2])
        gaps = self.rule_errors(rows := np.flatnonzero(self.fine > 0), values[rows])
        return float(np.max(gaps, initial=0, where=np.isfinite(gaps)))

    def _out_of_reach(self, sizes: Array, mean: Array) -> Array:
        """Flag the means of which a noticeable share comes from the outermost nodes."""
        return _average(self.fine * self.outermost, sizes) > _FROM_THE_END * mean

    def mean_of(self, sizes: Array) -> Array:
        """Average positive values: inf if the mean is infinite, NaN if it is out of reach."""
        mean = _average(self.fine, sizes)
        infinite = self.diverges(sizes) if self.diverges else False
        unknown = self._out_of_reach(sizes, mean) | np.isnan(infinite)
        return np.where(infinite == 1, np.inf, np.where(unknown, np.nan, mean))

    def moments(self, means: Array, variances: Array, signed: bool) -> tuple[Array, Array]:
        """Return a mixture's mean and variance, by the law of total variance."""
        spread = np.sqrt(np.where(np.isfinite(variances) & signed, variances, 0.0))
        mean, size = _average(self.fine, means), self.mean_of(np.abs(means) + spread)
        mean = np.where(np.isfinite(size), mean, np.nan if signed else size)
        variance = self.mean_of(variances + (means - np.nan_to_num(mean, posinf=0.0)) ** 2)
        return mean, np.where(np.isinf(size), np.inf, variance)

    def systematic_sample(self, count: int) -> Array:
        """Return the components at evenly spaced levels of the cumulative mass."""
        levels = (np.arange(count) + 0.5) / count
        return np.searchsorted(np.cumsum(self.fine), levels * self.fine.sum())


class MixtureDistribution(Distribution):
    """The first axis of `components` is the one that is mixed over."""

    def __init__(self, components: Distribution, weights: Weights) -> None:
        self.components, self.weights, self.discrete = components, weights, components.discrete

    @property
    def shape(self) -> tuple[int, ...]:
        return self.components.shape[1:]

    def _index(self, components: Array, entry: Array) -> Array:
        """Return where `components` has each entry, behind an axis for some of the components."""
        return np.add.outer(components * self.size, entry)

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        means, variances = (np.reshape(m, (-1, self.size)) for m in self.components.moments())
        signed = bool(np.any(np.less(self.components.support()[0], 0)))
        return self.weights.moments(means, variances, signed)

    def moments(self) -> tuple[Array, Array]:
        return self._moments

    def support(self) -> tuple[Array, Array]:
        possible = self.weights.fine > 0
        low, high = (np.broadcast_to(e, self.components.shape) for e in self.components.support())
        return low[possible].min(axis=0), high[possible].max(axis=0)

    @cached_property
    def _kept(self) -> Array:
        order = np.argsort(self.weights.fine)
        return np.sort(order[np.cumsum(self.weights.fine[order]) > _NEGLIGIBLE])

    @cached_property
    def _spanning(self) -> Array:
        """A few components from across the mass."""
        return np.unique(self.weights.systematic_sample(_BRACKETING))

    @property
    def terms(self) -> int:
        return len(self._kept)

    def _mixed(self, function: ByEntry, x: Array, entry: Array) -> Array:
        shares = self.weights.fine[self._kept] / self.weights.fine[self._kept].sum()

        def average(x: Array, entry: Array) -> Array:
            return shares @ function(x, self._index(self._kept, entry))

        return in_batches(average, x, entry, 4 * len(shares))

    def cdf_at(self, x: Array, entry: Array) -> Array:
        return np.clip(self._mixed(self.components.cdf_at, x, entry), 0, 1)

    def pdf_at(self, x: Array, entry: Array) -> Array:
        return self._mixed(self.components.pdf_at, x, entry)

    def sf_at(self, x: Array, entry: Array) -> Array:
        """Only a single component knows its tail to more digits than the CDF has."""
        if self.terms > 1:
            return super().sf_at(x, entry)
        return self.components.sf_at(x, self._kept[0] * self.size + entry)

    def logpdf_at(self, x: Array, entry: Array) -> Array:
        if self.terms > 1:
            return super().logpdf_at(x, entry)
        return self.components.logpdf_at(x, self._kept[0] * self.size + entry)

    def cdf_error_at(self, x: Array, entry: Array) -> Array:
        def errors(x: Array, entry: Array) -> Array:
            levels = self.components.cdf_at(x, self._index(self._kept, entry))
            return self.weights.rule_errors(self._kept, levels)

        return in_batches(errors, x, entry, 4 * len(self._kept))

    def quantiles_across(self, q: Array | float, entry: Array) -> Array:
        """Return the quantiles of a few components from across the mass, on a first axis."""
        return self.components.bracket_at(np.asarray(q), self._index(self._spanning, entry))[1]

    def largest_cdf_error(self) -> float:
        return 0.0 if np.array_equal(self.weights.fine, self.weights.coarse) else self.roughness

    @cached_property
    def roughness(self) -> float:
        """The largest error of the CDF, in the entries whose components are narrowest."""
        few = self.components.take(self._index(self._spanning, np.arange(self.size)))
        widths = np.min(few.var(), axis=0) / np.var(few.mean(), axis=0)
        narrowest = np.argsort(np.nan_to_num(widths, posinf=np.inf))[:_ENTRIES_CHECKED]
        quantiles = self.quantiles_across(special.ndtr(1.0), narrowest)
        between = (0.6 * quantiles[:-1] + 0.4 * quantiles[1:])[::3]
        x = np.vstack([quantiles[::3], between])
        return float(MixtureDistribution.cdf_error_at(self, x, narrowest).max())

    def _between(self, components: Array, q: Array, entry: Array) -> tuple[Array, Array]:
        low, high = self.components.bracket_at(q, self._index(components, entry))
        return low.min(axis=0), high.max(axis=0)

    def bracket_at(self, q: Array, entry: Array) -> tuple[Array, Array]:
        """A mixture's quantile lies among those of its components, and mostly among a few."""
        shape = np.broadcast_shapes(np.shape(q), np.shape(entry))
        q, entry = (np.broadcast_to(values, shape).ravel() for values in (q, entry))
        low, high = self._between(self._spanning, q, entry)
        if self.terms > len(self._spanning):
            (missed,) = np.nonzero((self.cdf_at(low, entry) >= q) | (self.cdf_at(high, entry) < q))
            for block in batches(len(missed), 4 * len(self._kept)) if len(missed) else ():
                at = missed[block]
                low[at], high[at] = self._between(self._kept, q[at], entry[at])
        return low.reshape(shape), high.reshape(shape)

    def ppf_at(self, q: Array, entry: Array) -> Array:
        """A few components give nearly the quantile, and all of them then only correct it."""
        if self.discrete or self.terms < 4 * _FOR_A_FIRST_QUANTILE:
            return super().ppf_at(q, entry)
        shape = np.broadcast_shapes(np.shape(q), np.shape(entry))
        q, entry = (np.broadcast_to(values, shape).ravel() for values in (q, entry))
        few = MixtureDistribution.thinned(self, _FOR_A_FIRST_QUANTILE)
        near = few.ppf_at(q, entry)
        x = corrected(self.cdf_at, q, entry, near, few.pdf_at(near, entry))
        if (failed := np.isnan(x)).any():
            x[failed] = super().ppf_at(q[failed], entry[failed])
        return x.reshape(shape)

    def thinned(self, count: int) -> Distribution:
        if len(self._kept) <= count:
            return self
        repeats = np.bincount(self.weights.systematic_sample(count), None, len(self.weights.fine))
        return MixtureDistribution(self.components, Weights.exact(repeats / count))
