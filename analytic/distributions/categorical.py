"""A table of masses for each entry."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import stats

from analytic.distributions.base import Distribution
from analytic.distributions.closed_form import ClosedForm
from analytic.numerics.logspace import TINY
from analytic.spec import Array


@dataclass(frozen=True, eq=False)
class Categorical(Distribution):
    """`states` are in increasing order, and run along the last axis of `masses`."""

    states: Array
    masses: Array

    discrete = True

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        return cls(parts[0].states, np.concatenate([part.masses for part in parts]))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.masses.shape[:-1]

    @property
    def _rows(self) -> Array:
        return self.masses.reshape(-1, len(self.states))

    @cached_property
    def _cumulative(self) -> Array:
        below = np.cumsum(self._rows, axis=1)
        return np.pad(below / below[:, -1:], ((0, 0), (1, 0)))

    def moments(self) -> tuple[Array, Array]:
        mean = self.masses @ self.states
        return mean, np.sum(self.masses * (self.states - mean[..., None]) ** 2, axis=-1)

    def support(self) -> tuple[float, float]:
        return self.states[0], self.states[-1]

    def cdf_at(self, x: Array, entry: Array) -> Array:
        return self._cumulative[entry, np.searchsorted(self.states, x, side="right")]

    def pdf_at(self, x: Array, entry: Array) -> Array:
        index = np.minimum(np.searchsorted(self.states, x), len(self.states) - 1)
        return np.where(self.states[index] == x, self._rows[entry, index], 0.0)

    def ppf_at(self, q: Array, entry: Array) -> Array:
        q, entry = np.broadcast_arrays(np.maximum(q, TINY), entry)
        index = np.zeros(q.shape, dtype=int)
        for one in np.unique(entry):
            index[entry == one] = np.searchsorted(self._cumulative[one, 1:], q[entry == one])
        return self.states[np.minimum(index, len(self.states) - 1)].astype(float)

    def form(self, shape: tuple[int, ...]) -> ClosedForm:
        possible = self._rows.any(axis=0)
        states, masses = self.states[possible].astype(int), self._rows[:, possible]
        if set(states) <= {0, 1}:
            p = (masses @ states).reshape(shape)[()]
            return ClosedForm("bernoulli", {"p": p}, lambda: stats.bernoulli(p))
        parameters = {"values": states, "p": masses.reshape(*shape, -1)}
        return ClosedForm(
            "categorical",
            parameters,
            lambda: None if shape else stats.rv_discrete(values=(states, masses[0]))(),
        )
