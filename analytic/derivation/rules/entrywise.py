"""The rule for a variable whose entries are independent given the rest, and share a family.

An exponential family's log density is linear in its one or two sufficient statistics. Three values
or two gradients give a linear system for each entry's natural parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from analytic.derivation.rules.base import DIVERGENT_REACH, Conditional, each_row, gradients_at
from analytic.distributions.base import Distribution
from analytic.distributions.bounded import VonMises
from analytic.distributions.closed_form import ClosedForm
from analytic.distributions.exponential import LOG_STEP, Exponential
from analytic.distributions.normal import Normal
from analytic.distributions.positive import Pareto
from analytic.numerics.tolerances import rounding
from analytic.probing.part import Metered, noise_of, one_at_a_time
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points

# A fit is settled if its step was within this factor of the best, and its middle within this many
# steps. It then loses few digits.
_NEAR_ENOUGH = 10.0
# On a log or logit scale, a quantile further than this from the middle may underflow in a model.
_SAFE_REACH = 25.0
# The steps of `away` at which a factor that was fitted as conjugate is checked.
_STEPS_CHECKED = (-4.0, -0.4, 1.5, 3.0)
# The largest variation in the log of a constant, and the most that rounding may move a log mean.
_CONSTANT, _LARGEST_MEAN_ERROR = 1e-9, 5e-6


@dataclass(frozen=True, eq=False, kw_only=True)
class Entrywise(Conditional):
    """A member of `kind` for each row and entry, with the parameters `first` and `second`.

    The next fit looks `step` to each side of `middle`. Both are on the family's line, which is the
    value itself, its log or its logit.
    """

    kind: type[Exponential]
    first: Array
    second: Array
    middle: Array
    step: Array

    @classmethod
    def guess(cls, kind: type[Exponential], name: str, variable: FreeVariable, x: Array) -> Self:
        middle = np.clip(kind.to_line(x[None]), -kind.reach, kind.reach)
        step = np.maximum(LOG_STEP, 1e-3 * np.abs(middle))
        unknown = np.full(middle.shape, np.nan)
        return cls(
            variables={name: variable},
            settled=np.zeros(1, dtype=bool),
            kind=kind,
            first=unknown,
            second=unknown,
            middle=middle,
            step=step,
        )

    @property
    def family(self) -> str:
        root = "square root of " if self.kind.power == 2 else ""
        log = "log of " if self.kind.of_exp else ""
        return f"{'truncated ' if self.dist.truncated else ''}{log}{root}{self.kind.family}"

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        low, high = self.variables[self.name].bounds
        return (low - np.inf, high + np.inf) if self.kind is VonMises else (low, high)

    @cached_property
    def dist(self) -> Exponential:
        return self.kind((self.first, self.second), *self._bounds)

    @property
    def proper(self) -> Array:
        return each_row(self.dist.proper)

    @property
    def divergent(self) -> Array:
        shown = self.kind.shows_improper and not self.dist.truncated
        return shown & each_row(np.isfinite(self.first + self.second)) & ~self.proper

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        low, high = (self.kind.to_line(bound) for bound in self._bounds)
        return np.maximum(low, -3 * self.kind.reach), np.minimum(high, self.kind.reach)

    def _fitting_position(self) -> tuple[Array, Array]:
        low, high = self._ends
        step = np.minimum(np.minimum(self.step, self.kind.reach), (high - low) / 4)
        return np.clip(self.middle, low + 1.25 * step, high - 1.25 * step), step

    def design(self, multiples: Array) -> Array:
        """Return values at these multiples of the step from the middle, all within the bounds."""
        middle, step = self._fitting_position()
        values = self.kind.from_line(middle + np.multiply.outer(multiples, step))
        return self.variables[self.name].rounded(values)

    def _equations(self, density: Metered, points: Points, design: Array) -> tuple[Array, ...]:
        """Return a linear system for the coefficients: its matrix, right side and rounding."""
        origin, sides = design[0], design[1:]
        tries = [{self.name: side} for side in sides]
        gradients = gradients_at(density, points, tries) if self.by_gradient else None
        if gradients is not None:
            return (
                np.array(self.kind.derivatives(sides, origin)),
                gradients[self.name],
                np.zeros(()),
            )
        logs, sizes = one_at_a_time(density, {**points, self.name: origin}, self.name, design)
        statistics = np.array(self.kind.statistics(design, origin))
        noise = noise_of(sizes[1:] + sizes[0], density)
        return statistics[:, 1:] - statistics[:, :1], logs[1:] - logs[0], noise

    def refit(self, density: Metered, points: Points) -> Self:
        design = self.design(np.array([0, 1] if self.kind is Pareto else [0, 1, -1]))
        matrix, changes, noise = self._equations(density, points, design)
        inverse = _inverse(matrix)
        natural = np.sum(inverse * changes, axis=1)
        noise = noise + 16 * noise_of(np.abs(matrix * natural[:, None]).sum(axis=0), density)
        errors = np.sum(np.abs(inverse) * noise, axis=1)
        first, second = self.kind.from_natural([*natural], [*errors], design[0], self._bounds[0])
        return self._moved_to(first, second, undefined=~each_row(np.isfinite(changes).all(axis=0)))

    def _moved_to(self, first: Array, second: Array, undefined: Array) -> Self:
        """Return the fit with these parameters, centred for the next fit and marked if settled."""
        conditional = self.kind((first, second))
        middle, step = conditional.design_centre()
        has_centre = np.isfinite(middle + step)
        fitted = replace(
            self,
            first=first,
            second=second,
            middle=np.where(has_centre, middle, self.middle),
            step=np.where(has_centre, step, self.step * self.kind.widening),
        )
        old_middle, old_step = self._fitting_position()
        middle, step = fitted._fitting_position()
        near = np.abs(middle - old_middle) <= _NEAR_ENOUGH * step
        near &= np.abs(np.log(step / old_step)) <= np.where(has_centre, np.log(_NEAR_ENOUGH), 0)
        return replace(fitted, settled=undefined | each_row(near))

    def log_means(self, log_factors: Callable[[Points], Array], entries: Array) -> Array:
        """Return the log of each factor's conditional mean, or NaN unless the factor is conjugate.

        The factors are on the last axis, and each reads one of `entries`. A conjugate factor times
        this density is a constant times another member, and that constant is the mean.
        """
        checked = (self.away(np.full(self.first.shape, step))[self.name] for step in _STEPS_CHECKED)
        design = np.array([*self.design(np.array([0, 1, -1])), *checked])
        own = self.dist.logpdf(design)[..., entries]
        factors = np.array([log_factors({self.name: x}) for x in design])
        further_axes = tuple(range(1, factors.ndim - 2))
        x, own = (np.expand_dims(each, further_axes) for each in (design[..., entries], own))
        logs, noise = factors + own, rounding(np.abs(factors) + np.abs(own))
        low, high = (bound[entries] for bound in self._bounds)
        statistics = np.array(self.kind.statistics(x, x[0]))
        fitted = slice(1, 1 + len(statistics))
        inverse = _inverse(statistics[:, fitted] - statistics[:, :1])
        natural = np.sum(inverse * (logs[fitted] - logs[0]), axis=1)
        errors = np.sum(np.abs(inverse) * (noise[fitted] + noise[0]), axis=1)

        def log_ratios(natural: Array) -> Array:
            parameters = self.kind.from_natural([*natural], [*errors], x[0], low)
            return logs - self.kind(parameters, low, high).logpdf(x)

        constants = log_ratios(natural)
        known = np.ptp(constants, axis=0) < _CONSTANT
        # A factor may cancel nearly all of a parameter, and leave little but its rounding.
        for k, error in enumerate(errors):
            moved = natural.copy()
            moved[k] += error
            known &= np.abs(log_ratios(moved)[0] - constants[0]) < _LARGEST_MEAN_ERROR
        return np.where(known, constants[0], np.nan)

    def terms(self, points: Points) -> list[Array]:
        conditional = self.dist
        constants = [
            np.where(conditional.proper, term, 0.0)
            for term in (*conditional.constant(), -conditional.log_mass)
        ]
        return [*conditional.kernel(points[self.name]), *constants]

    def _inside(self, line: Array) -> dict[str, Array]:
        """Turn positions on the line into values that lie strictly within the bounds."""
        variable = self.variables[self.name]
        values = self.kind.from_line(line if self.kind.of_exp else np.clip(line, *self._ends))
        low, high = (np.asarray(bound, variable.dtype) for bound in self._bounds)
        values = np.clip(values, np.nextafter(low, high), np.nextafter(high, low))
        return {self.name: variable.rounded(values)}

    def at(self, scores: Array) -> dict[str, Array]:
        if self.kind is VonMises:
            return self._inside(self.first + scores / np.sqrt(np.maximum(self.second, 4.5)))
        line = self.kind.to_line(self.dist.at(scores))
        # A real variable is tested wherever the fit has mass, since floating point can follow it.
        if np.isfinite(self.kind.domain[0]):
            middle, _ = self._fitting_position()
            line = np.clip(line, middle - _SAFE_REACH, middle + _SAFE_REACH)
        return self._inside(line)

    def draw(self, rng: np.random.Generator) -> dict[str, Array]:
        return {self.name: self.dist.draw(rng)}

    def quantiles(self, scores: Array, rng: np.random.Generator) -> dict[str, Array]:
        return self.draw(rng) if self.kind is VonMises else {self.name: self.dist.at(scores)}

    def away(self, steps: Array) -> dict[str, Array]:
        middle, _ = self._fitting_position()
        if self.kind is not Normal:
            # A kernel is improper only if it holds along the whole line, not just near the fit.
            everywhere = steps * self.kind.reach / DIVERGENT_REACH
            return self._inside(np.where(self.dist.in_range, middle + steps, everywhere))
        low, high = self._ends
        margin = np.minimum(self.second, (high - low) / 4)
        middle = np.clip(self.first, low + margin / 8, high - margin / 8)
        return self._inside(middle + self.second * np.sinh(steps))

    def components(self, name: str) -> Distribution:
        return self.dist

    def form(self, name: str, shape: tuple[int, ...]) -> ClosedForm:
        conditional = self.dist.rows(0)
        return (
            replace(conditional, low=0.0)
            if self.kind is Pareto and not conditional.truncated
            else conditional
        ).form(shape)


def _inverse(matrix: Array) -> Array:
    """Invert 1 x 1 or 2 x 2 systems. Both arrays begin with the axes statistic and equation."""
    if len(matrix) == 1:
        return 1 / matrix
    (a, b), (c, d) = matrix
    return np.array([[d, -c], [-b, a]]) / (a * d - b * c)
