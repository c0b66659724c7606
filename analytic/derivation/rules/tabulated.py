"""Densities on a line, each known at the points of a trapezoidal rule of its own.

The rule converges exponentially for a smooth density (Trefethen and Weideman, 2014), as
Gauss-Hermite does. Its points are `middle` + `width` x, where x is a sinh of an even grid, so it
also reaches the exponential tails of a logistic or a Poisson group.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy import special

from analytic.distributions.base import Distribution
from analytic.numerics.batches import batches
from analytic.numerics.coordinates import Coordinates
from analytic.spec import Array
from analytic.spec.density import FreeVariable

#: The size of the smallest rule.
FEWEST_POINTS = 15
# In widths: the spacing of its points in the middle, and how far out they are nearly even.
_SPACING, _EVEN_REACH = 0.75, 3.0
# A CDF's knots are finer than the rule. Each knot's log density is interpolated from a stencil.
_KNOTS_PER_POINT, _STENCIL = 3, 6
# This far below its highest point, a log density is taken as level.
_FLOOR = 600.0


def grid(count: int, finer: int = 1) -> tuple[Array, Array]:
    """Return the rule's x and its weights. More points are both closer and further out."""
    spacing = _SPACING * (FEWEST_POINTS / count) ** (2 / 3) / finer
    even = spacing * (np.arange((count - 1) * finer + 1) - (count - 1) * finer / 2)
    return _EVEN_REACH * np.sinh(even / _EVEN_REACH), spacing * np.cosh(even / _EVEN_REACH)


def _polynomial(knots: Array, values: Array, x: Array) -> tuple[Array, Array]:
    """Interpolate `values` at `knots` in Newton's form. Return the value and derivative at `x`."""
    differences, order = values.copy(), knots.shape[-1]
    for k in range(1, order):
        differences[..., k:] = np.diff(differences[..., k - 1 :]) / (
            knots[..., k:] - knots[..., :-k]
        )
    value, derivative = differences[..., -1], np.zeros(x.shape)
    for k in range(order - 2, -1, -1):
        derivative = derivative * (x - knots[..., k]) + value
        value = value * (x - knots[..., k]) + differences[..., k]
    return value, derivative


def _around(cells: Array, order: int, count: int) -> Array:
    """Return the indices of the `order` knots that are nearest to each cell."""
    return np.clip(cells + 1 - order // 2, 0, count - order)[..., None] + np.arange(order)


@cache
def _refinement(count: int) -> tuple[Array, Array]:
    """Return the matrix that interpolates to the knots and their midpoints, and each one's cell."""
    fine = grid(count, 2 * _KNOTS_PER_POINT)[0]
    cells = np.minimum(np.arange(len(fine)) // (2 * _KNOTS_PER_POINT), count - 2)
    near = _around(cells, _STENCIL, count)
    return _polynomial(grid(count)[0][near], np.eye(count)[:, near], fine)[0], cells


@dataclass(frozen=True, eq=False)
class Tabulated(Distribution):
    """`logs` are normalised log densities of x at the rule's points, on a last axis.

    `middle` + `width` x is on the unconstrained scale of `variable`. The CDF comes from Simpson's
    rule, and is interpolated as a Normal score.
    """

    middle: Array
    width: Array
    logs: Array
    variable: FreeVariable

    @property
    def shape(self) -> tuple[int, ...]:
        return self.middle.shape

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Distribution:
        arrays = zip(*((part.middle, part.width, part.logs) for part in parts), strict=True)
        middle, width, logs = map(np.concatenate, arrays)
        return cls(middle, width, logs, parts[0].variable)

    def take(self, entries: Array) -> Distribution:
        logs = self.logs.reshape(self.size, -1)[entries]
        return Tabulated(self.middle.flat[entries], self.width.flat[entries], logs, self.variable)

    def support(self) -> tuple[Array, Array]:
        return self.variable.bounds

    @cached_property
    def _coordinates(self) -> Coordinates:
        return Coordinates({"x": self.variable})

    def _values(self, free: Array) -> Array:
        return self._coordinates.to_points(free.reshape(-1, 1))["x"].reshape(free.shape)

    def moments(self) -> tuple[Array, Array]:
        x, weights = grid(self.logs.shape[-1])
        shares = np.exp(self.logs) * weights
        values = self._values(self.middle[..., None] + self.width[..., None] * x)
        values = np.where(shares > 0, values, 0.0)
        mean = np.vecdot(shares, values)
        return mean, np.vecdot(shares, (values - mean[..., None]) ** 2)

    @cached_property
    def _knots(self) -> Array:
        return grid(self.logs.shape[-1], _KNOTS_PER_POINT)[0]

    @cached_property
    def _scores(self) -> Array:
        """The Normal scores of each CDF at the knots. They are nearly linear in x."""
        count = self.logs.shape[-1]
        (matrix, cells), weights = _refinement(count), grid(count, 2 * _KNOTS_PER_POINT)[1]
        every, found = self.logs.reshape(-1, count), []
        for rows in batches(len(every), 4 * len(cells)):
            logs = np.fmax(every[rows], -_FLOOR)
            # Beside a steep fall a polynomial overshoots.
            fine = np.clip(
                logs @ matrix, -_FLOOR, np.maximum(logs[:, :-1], logs[:, 1:])[:, cells] + 1
            )
            masses = np.exp(fine) * weights
            simpson = masses[:, :-2:2] + 4 * masses[:, 1::2] + masses[:, 2::2]
            pieces = np.hstack([masses[:, :1], simpson, masses[:, -1:]])
            below, above = np.cumsum(pieces, axis=1), np.cumsum(pieces[:, ::-1], axis=1)[:, ::-1]
            tails = np.minimum(below[:, :-1], above[:, 1:]) / below[:, -1:]
            found.append(np.where(below[:, :-1] < above[:, 1:], 1, -1) * special.ndtri(tails))
        return np.concatenate(found)

    def _score_and_derivative(self, values: Array, entry: Array) -> tuple[Array, Array]:
        values, entry = np.broadcast_arrays(np.clip(values, *self.support()), entry)
        free, knots = self._coordinates.to_free({"x": values.ravel()}), self._knots
        x = (free.reshape(entry.shape) - self.middle.flat[entry]) / self.width.flat[entry]
        cells = np.clip(np.searchsorted(knots, x) - 1, 0, len(knots) - 2)
        near = _around(cells, 4, len(knots))
        score, derivative = _polynomial(knots[near], self._scores[entry[..., None], near], x)
        score = np.clip(score, self._scores[entry, cells], self._scores[entry, cells + 1])
        stretch = np.exp(self._coordinates.log_jacobian(free)).reshape(x.shape)
        score = np.select([x <= knots[0], x >= knots[-1]], [-np.inf, np.inf], score)
        return score, np.fmax(derivative / stretch / self.width.flat[entry], 0)

    def cdf_at(self, x: Array, entry: Array) -> Array:
        return special.ndtr(self._score_and_derivative(x, entry)[0])

    def pdf_at(self, x: Array, entry: Array) -> Array:
        score, derivative = self._score_and_derivative(x, entry)
        kernel = np.where(np.isfinite(score), derivative * np.exp(-(score**2) / 2), 0)
        return kernel / np.sqrt(2 * np.pi)

    def at_scores(self, scores: Array, entry: Array) -> Array:
        """Return the quantiles that have these Normal scores."""
        scores, entry = np.broadcast_arrays(scores, entry)
        cells, knots = np.zeros(entry.shape, dtype=int), self._knots
        for step in 2 ** np.arange(len(knots).bit_length())[::-1]:
            further = np.minimum(cells + step, len(knots) - 2)
            cells = np.where(self._scores[entry, further] <= scores, further, cells)
        near = _around(cells, 4, len(knots))
        x = _polynomial(self._scores[entry[..., None], near], knots[near], scores)[0]
        x = np.fmin(np.fmax(x, knots[cells]), knots[cells + 1])
        return self._values(self.middle.flat[entry] + self.width.flat[entry] * x)

    def ppf_at(self, q: Array, entry: Array) -> Array:
        return np.select([q == 0, q == 1], self.support(), self.at_scores(special.ndtri(q), entry))
