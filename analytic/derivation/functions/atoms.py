"""Sampled marginals that have point masses: of integers, or of a function like max(x, 0)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from analytic.distributions.base import Distribution
from analytic.distributions.categorical import Categorical
from analytic.distributions.replicated import REPLICATES, ReplicatedWeights, WeightedMarginal
from analytic.spec import Array

_FEWEST_FOR_A_DENSITY = 1_000
_VALUES_SEARCHED = 20_000


def _errors(masses: Array, count: int) -> Array:
    """Return the CDF's standard errors, from masses with the last axes replicate and state."""
    below = np.cumsum(np.insert(masses, 0, 0, axis=-1), axis=-1)
    deviations = below - below[..., -1:] * below.sum(axis=-2, keepdims=True)
    # An event that no point met may still have about one point's share.
    return np.std(deviations, axis=-2, ddof=1) * np.sqrt(REPLICATES) + 1 / count


def _by_replicate(cells: Array, count: int, weights: ReplicatedWeights) -> Array:
    sums = np.bincount(weights.replicate * count + cells, weights.fine, REPLICATES * count)
    return sums.reshape(REPLICATES, count)


@dataclass(frozen=True, eq=False)
class EstimatedTable(Categorical):
    """`errors` has a row for each entry: the error of the mass below each state, and of all."""

    errors: Array

    @classmethod
    def of(cls, values: Array, weights: ReplicatedWeights) -> Self:
        states = np.unique(values)
        cells = np.searchsorted(states, values.T)
        masses = np.array([_by_replicate(own, len(states), weights) for own in cells])
        return cls(states, masses.sum(axis=1), _errors(masses, len(values)))

    def cdf_error_at(self, x: Array, entry: Array) -> Array:
        return self.errors[entry, np.searchsorted(self.states, x, side="right")]


def at_atoms(values: Array, weights: ReplicatedWeights) -> Array:
    """Flag the values that occur in two replicates, as a continuous variable's would not."""
    rows = np.random.default_rng(0).integers(len(values), size=min(len(values), _VALUES_SEARCHED))
    some, first = values[rows], weights.replicate[rows] % 2 == 0
    return np.isin(values, np.intersect1d(some[first], some[~first]))


class EmpiricalMarginal(Distribution):
    """A scalar's weighted empirical CDF. Its density is that of the continuous part."""

    shape = ()

    def __init__(
        self, values: Array, weights: ReplicatedWeights, moments: tuple[Array, Array]
    ) -> None:
        self._values, self._weights, self._moments = values, weights, moments
        states, cells = np.unique(values, return_inverse=True)
        self._table = Categorical(states, np.bincount(cells, weights.fine))

    def moments(self) -> tuple[Array, Array]:
        return self._moments

    def cdf_at(self, x: Array, entry: Array) -> Array:
        return self._table.cdf_at(x, entry)

    def ppf_at(self, q: Array, entry: Array) -> Array:
        return self._table.ppf_at(q, entry)

    def cdf_error_at(self, x: Array, entry: Array) -> Array:
        edges, which = np.unique(x, return_inverse=True)
        masses = _by_replicate(np.searchsorted(edges, self._values), len(edges) + 1, self._weights)
        return _errors(masses, len(self._values))[1 + which].reshape(np.shape(x))

    @cached_property
    def _between(self) -> tuple[float, Distribution | None]:
        """The mass of the continuous part, and its distribution."""
        free = ~at_atoms(self._values, self._weights)
        if free.sum() < _FEWEST_FOR_A_DENSITY:
            return 0.0, None
        shares, rest = self._weights.fine * free, self._values[free]
        weights = replace(self._weights, fine=shares / shares.sum())
        margin = np.ptp(rest) / len(rest)
        ends = rest.min() - margin, rest.max() + margin
        return float(shares.sum()), WeightedMarginal(self._values, weights, self._moments, ends)

    def pdf_at(self, x: Array, entry: Array) -> Array:
        share, rest = self._between
        return share * rest.pdf_at(x, entry) if rest else np.zeros(np.shape(x))
