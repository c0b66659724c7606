"""The log density along each entry of a variable whose entries are independent given the rest.

All entries move at once where the language shows which terms read each, or has a gradient.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from analytic.derivation.rules.base import gradients_at
from analytic.numerics.batches import batches
from analytic.numerics.coordinates import Coordinates
from analytic.probing.part import Metered, Part, one_at_a_time
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, count_of, take

# The order of the Gauss-Legendre rule that integrates a gradient between two positions.
_GAUSS_POINTS = 2
# Computing the terms without their sizes takes this share of an evaluation.
_TERMS_COST = 0.5


@dataclass(frozen=True, eq=False)
class Profiles:
    """Computes each entry's own log density: from its terms, its gradient, or one at a time.

    Attributes
    ----------
    line
        A scalar with the bounds that all entries share. Positions are on its unconstrained scale.
    sums
        For each factor that reads the variable: its index, and the matrix that adds up its terms by
        entry (None if it has one term for each entry, in order). Empty if the terms are not shown.
    """

    name: str
    line: FreeVariable
    sums: Sequence[tuple[int, sparse.csr_array | None]]
    by_gradient: bool

    @classmethod
    def of(cls, part: Part, name: str, around: Points) -> Self:
        low, high = part.variables[name].bounds
        line = FreeVariable((), "box", low[0], high[0], part.variables[name].dtype)
        if sums := _sums(part, name):
            return cls(name, line, sums, by_gradient=False)
        gradients = part.gradient(around)
        return cls(name, line, (), bool(gradients and np.isfinite(gradients[name]).all()))

    def evaluations(self, size: int) -> float:
        """Return how many evaluations one position of every entry takes."""
        return _TERMS_COST if self.sums else _GAUSS_POINTS if self.by_gradient else size

    @cached_property
    def _coordinates(self) -> Coordinates:
        return Coordinates({"x": self.line})

    def positions(self, values: Array) -> Array:
        return self._coordinates.to_free({"x": values.ravel()}).reshape(values.shape)

    def values(self, positions: Array) -> Array:
        found = self._coordinates.to_points(positions.reshape(-1, 1))["x"]
        return self.line.rounded(found.reshape(positions.shape))

    def log_jacobians(self, positions: Array) -> Array:
        return self._coordinates.log_jacobian(positions.reshape(-1, 1)).reshape(positions.shape)

    def __call__(
        self, density: Metered, points: Points, positions: Array, *, rough: bool = False
    ) -> Array:
        """Return the log densities, each entry's up to a constant, with the Jacobian.

        The axes are try, point and entry, and the tries are neighbours in increasing order.
        A `rough` result need only be right for a parabola.
        """
        if self.by_gradient:
            return self._by_gradient(density, points, positions, 1 if rough else _GAUSS_POINTS)
        by_factor = self.by_factor(density, points, self.values(positions))
        return by_factor.sum(axis=0) + self.log_jacobians(positions)

    def by_factor(self, density: Metered, points: Points, values: Array) -> Array:
        """Return the log densities of values, with a first axis for the factors that are shown."""
        if self.sums:
            return self._by_terms(density.part, points, values)
        at = {**points, self.name: values[len(values) // 2]}
        return one_at_a_time(density, at, self.name, values)[0][None]

    def _by_terms(self, part: Part, points: Points, values: Array) -> Array:
        flat, factors = values.reshape(-1, values.shape[-1]), part.source.factors
        part.effort.spend(_TERMS_COST * len(flat) * part.cost)
        logs, count = np.empty((len(self.sums), *flat.shape)), count_of(points)
        others = {name: own for name, own in points.items() if name != self.name}
        for batch in batches(len(flat), part.cost):
            at = take(others, np.arange(batch.start, batch.stop) % count)
            whole = part.embed(at | {self.name: flat[batch]})
            for own, (number, sums) in zip(logs, self.sums, strict=True):
                terms = factors[number].log_terms(whole).reshape(len(flat[batch]), -1)
                own[batch] = terms if sums is None else (sums @ terms.T).T
        return logs.reshape(-1, *values.shape)

    def _by_gradient(self, density: Metered, points: Points, positions: Array, order: int) -> Array:
        nodes, weights = np.polynomial.legendre.leggauss(order)
        halves = np.diff(positions, axis=0) / 2
        inner = positions[:-1] + np.multiply.outer(1 + nodes, halves)
        tries = [{self.name: v} for v in self.values(inner).reshape(-1, *positions.shape[1:])]
        gradients = gradients_at(density, points, tries)
        assert gradients is not None
        coordinates = Coordinates({self.name: self.line})
        derivatives = coordinates.pull_back(inner.reshape(-1, 1), gradients).reshape(inner.shape)
        # Added up from the middle, so that a far tail cannot spoil the digits of the mass.
        before, after = np.split(np.tensordot(weights, derivatives, 1) * halves, [len(halves) // 2])
        falls = -np.cumsum(before[::-1], axis=0)[::-1]
        return np.concatenate([falls, np.zeros_like(halves[:1]), np.cumsum(after, axis=0)])


def _sums(part: Part, name: str) -> list[tuple[int, sparse.csr_array | None]]:
    """Return `Profiles.sums`: nothing unless each term is seen to read at most one entry."""
    sums = []
    for number, factor in enumerate(part.source.factors):
        if name in factor.reads:
            read = factor.entries_read(name)
            if read is None or np.any((own := read[:, part.units[name]]).sum(axis=1) > 1):
                return []
            in_order = own.shape[0] == own.shape[1] == own.diagonal().sum()
            sums.append((number, None if in_order else sparse.csr_array(own.T, dtype=float)))
    return sums
