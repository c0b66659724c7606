"""A discrete SciPy distribution as the null hypothesis, on integers or on any other points."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import stats

from analytic.spec import Array, Frozen
from validation.mcmc.base import Levels
from validation.mcmc.digits import ARITHMETIC_SPACINGS, Digits
from validation.mcmc.from_scipy import FromScipy, still_chains
from validation.mcmc.mixing import discrete_ess

#: A chain may rightly never leave a value that has this much of the mass.
POINT_MASS = 0.98
_MOST_TERMS = 1e5
# No writer keeps fewer digits than this, so a count of 20 is not a rounded 17.
_FEWEST_DIGITS = 4
# The allowance for a sampler's arithmetic stays below this, so it never joins two counts.
_WITHIN_A_STEP = 0.25


def stored_reach(values: Array) -> Array:
    """Return how far storing may have moved each draw of a discrete variable."""
    digits = Digits.of(values)
    integers = np.all(values == np.round(values), axis=(0, 1))
    digits = replace(
        digits,
        significant=np.maximum(digits.significant, _FEWEST_DIGITS),
        last_place=np.where(integers, -np.inf, digits.last_place),
    )
    reach = digits.reach(values)
    return np.where(integers & (reach < 1), 0.0, reach)


@dataclass(frozen=True, eq=False)
class Discrete(FromScipy):
    """The randomised probability integral transform: a draw is spread over its step of the CDF.

    SciPy gives no mass to a value that is a rounding error away from a support point. So the points
    are numbered with integers, and each draw is mapped to the number of its point.
    """

    @cached_property
    def _lattice(self) -> tuple[Frozen, Array, Array | None]:
        """The distribution of the points' numbers, its ``loc``, and any table of the points."""
        if (family := getattr(self.scipy, "dist", None)) is None:
            return self.scipy, np.zeros(()), None
        keywords = dict(self.scipy.kwds)
        shapes, rest = self.scipy.args[: family.numargs], self.scipy.args[family.numargs :]
        offset = np.asarray(rest[0] if rest else keywords.pop("loc", 0), dtype=float)
        if not hasattr(family, "xk"):
            return family(*shapes, **keywords), offset, None
        numbered = stats.rv_discrete(values=(np.arange(len(family.xk)), family.pk))
        return numbered(), offset, family.xk.astype(float)

    @property
    def _numbered(self) -> Frozen:
        return self._lattice[0]

    def points(self, values: Array) -> tuple[Array, Array]:
        """Return the numbers of the first and the last point that each draw could stand for."""
        _, loc, table = self._lattice
        spacing = np.finfo(values.dtype if values.dtype.kind == "f" else float).eps
        values, offset = values.astype(float), self._flat(loc)
        size = np.abs(values) + np.abs(offset)
        reach = np.minimum(ARITHMETIC_SPACINGS * spacing * size, _WITHIN_A_STEP)
        if self.reach is not None:
            reach = reach + self.reach
        low, high = values - reach - offset, values + reach - offset
        if table is None:
            return np.ceil(low), np.floor(high)
        return table.searchsorted(low).astype(float), table.searchsorted(high, "right") - 1.0

    def mass(self, numbers: Array) -> Array:
        return self._apply(self._numbered.pmf, numbers)

    def _cdf(self, numbers: Array) -> Array:
        dist = self._numbered
        low, high = dist.support()
        top = min(numbers.max(), np.max(high))
        if self.shape or not 0 <= top - low < _MOST_TERMS:
            return self._apply(dist.cdf, numbers)
        # Where it has no formula, SciPy would add up the mass anew for every draw.
        totals = np.r_[0, dist.pmf(np.arange(low, top + 1)).cumsum()]
        return np.asarray(totals[np.clip(numbers - low + 1, 0, len(totals) - 1).astype(int)])

    def _levels(self, values: Array, rng: np.random.Generator) -> Levels:
        first, last = self.points(values)
        above = self._cdf(last)
        below = above - np.where(first == last, self.mass(last), 0)
        if (blurred := first < last).any():
            below = np.where(blurred, self._cdf(first - 1), below)
        u = above - (above - below) * rng.random(values.shape)
        return Levels(np.where(blurred, below, u), u, np.where(blurred, above, u))

    def largest_ess(self, values: Array) -> Array:
        return discrete_ess(self.points(values)[1])

    def outside(self, values: Array) -> Array:
        """Flag values that no point with any mass could have been stored as."""
        first, last = self.points(values)
        low, high = map(self._flat, self._numbered.support())
        massless = (first == last) & (self.mass(last) == 0)
        return np.asarray((first > last) | (last < low) | (first > high) | massless)

    def mixing_scale(self, values: Array, rng: np.random.Generator) -> Array:
        first, last = self.points(values)
        # A chain that never moves is stuck, unless the value that it sits on is a point mass.
        stuck = still_chains(values) & (self.mass(last[:, :1]) < POINT_MASS)
        spread = last - np.maximum(last - first + 1, 1) * rng.random(values.shape)
        return np.where(stuck | ~np.isfinite(values), np.nan, spread)
