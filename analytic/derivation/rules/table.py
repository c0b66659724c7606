"""Integers whose entries are independent given the rest: a table of masses for each."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from analytic.derivation.rules.base import Conditional, each_row
from analytic.distributions.base import Distribution
from analytic.distributions.categorical import Categorical
from analytic.distributions.closed_form import ClosedForm
from analytic.probing.part import Metered, one_at_a_time
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points


@dataclass(frozen=True, eq=False, kw_only=True)
class DiscreteConditional(Conditional):
    """`log_masses` has the axes row, entry and state. States count up from the least bound."""

    log_masses: Array

    family = "categorical"

    @classmethod
    def guess(cls, name: str, variable: FreeVariable) -> Self:
        states = int(np.max(variable.high) - np.min(variable.low)) + 1
        log_masses = np.zeros((1, variable.size, states))
        return cls(variables={name: variable}, settled=np.zeros(1, bool), log_masses=log_masses)

    @property
    def _states(self) -> Array:
        return np.min(self.variables[self.name].low) + np.arange(self.log_masses.shape[-1])

    @property
    def proper(self) -> Array:
        return each_row(~np.isnan(self.log_masses))

    @property
    def footprint(self) -> int:
        return 4 * self.log_masses[0].size

    def refit(self, density: Metered, points: Points) -> Self:
        tries = self._states[:, None, None] + np.zeros(self.log_masses.shape[:2])
        logs = np.moveaxis(one_at_a_time(density, points, self.name, tries)[0], 0, -1)
        log_masses = logs - special.logsumexp(logs, axis=-1, keepdims=True)
        return replace(self, settled=np.ones(len(self), dtype=bool), log_masses=log_masses)

    def terms(self, points: Points) -> list[Array]:
        index = np.clip(np.round(points[self.name] - self._states[0]), 0, len(self._states) - 1)
        return [np.take_along_axis(self.log_masses, index.astype(int)[..., None], axis=-1)]

    def at(self, scores: Array) -> dict[str, Array]:
        below = np.cumsum(np.exp(self.log_masses), axis=-1)
        index = np.sum(below < special.ndtr(scores)[..., None] * below[..., -1:], axis=-1)
        return {self.name: self._states[index]}

    def away(self, steps: Array) -> dict[str, Array]:
        likeliest = self.log_masses.argmax(axis=-1)
        return {self.name: self._states[(likeliest + steps.astype(int)) % len(self._states)]}

    def components(self, name: str) -> Distribution:
        return Categorical(self._states, np.exp(self.log_masses))

    def form(self, name: str, shape: tuple[int, ...]) -> ClosedForm:
        return Categorical(self._states, np.exp(self.log_masses[0])).form(shape)
