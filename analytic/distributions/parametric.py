"""A family of univariate distributions, for arrays of parameters, each perhaps truncated."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from analytic.distributions.base import Distribution
from analytic.distributions.closed_form import ClosedForm, snapped
from analytic.distributions.families import FAMILIES
from analytic.numerics.logspace import special
from analytic.spec import Array, Frozen

# Normal scores for averaging over the quantiles. The trapezoid rule converges geometrically.
_SCORES = np.arange(-30, 30.1, 0.25)


@dataclass(frozen=True, eq=False)
class Parametric(Distribution):
    """The parameters and the bounds broadcast against each other.

    Attributes
    ----------
    family
        Its name in `FAMILIES`.
    domain
        The support before truncation.
    power, of_exp
        The family is that of the variable, or with `of_exp` its exponential, to this power.
    """

    parameters: tuple[Array, ...]
    low: Array | float = -np.inf
    high: Array | float = np.inf

    family: ClassVar[str]
    domain: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    power: ClassVar[int] = 1
    of_exp: ClassVar[bool] = False

    @property
    def names(self) -> tuple[str, ...]:
        return FAMILIES[self.family].names

    @property
    @abstractmethod
    def in_range(self) -> Array:
        """Whether the parameters give a distribution, before truncation."""

    @abstractmethod
    def kernel(self, x: Array) -> list[Array]:
        """Return the terms of the log density that vary with `x`."""

    @abstractmethod
    def constant(self) -> list[Array]:
        """Return the other terms, before truncation."""

    @abstractmethod
    def _tail(self, x: Array, upper: bool) -> Array:
        """Return the mass below or above `x`, before truncation."""

    @abstractmethod
    def _at(self, scores: Array) -> Array:
        """Return the quantiles at these Normal scores, before truncation."""

    @abstractmethod
    def _moments(self) -> tuple[Array, Array]: ...

    @abstractmethod
    def _scipy(self) -> Frozen: ...

    @classmethod
    def base(cls, x: Array) -> Array:
        """Return the quantity whose `power` is in the family: x, or exp(x)."""
        return np.exp(x) if cls.of_exp else x

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """Join distributions that have the same bounds along their first axis."""
        columns = zip(*(part.parameters for part in parts), strict=True)
        return replace(parts[0], parameters=tuple(map(np.concatenate, columns)))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast(*self.parameters, self.low, self.high).shape

    def support(self) -> tuple[Array, Array]:
        return np.maximum(self.low, self.domain[0]), np.minimum(self.high, self.domain[1])

    def take(self, entries: Array) -> Self:
        index = np.unravel_index(entries, self.shape) if self.shape else ()
        parameters = (np.broadcast_to(values, self.shape)[index] for values in self.parameters)
        low, high = (
            np.broadcast_to(end, self.shape)[index] if np.ndim(end) else end
            for end in (self.low, self.high)
        )
        return type(self)(tuple(parameters), low, high)

    def cdf_at(self, x: Array, entry: Array) -> Array:
        return self.take(entry).cdf(x)

    def pdf_at(self, x: Array, entry: Array) -> Array:
        return self.take(entry).pdf(x)

    def sf_at(self, x: Array, entry: Array) -> Array:
        own = self.take(entry)
        return np.exp(own._log_mass(np.clip(x, own.low, own.high), own.high) - own.log_mass)

    def logpdf_at(self, x: Array, entry: Array) -> Array:
        return self.take(entry).logpdf(x)

    def ppf_at(self, q: Array, entry: Array) -> Array:
        return self.take(entry).ppf(q)

    @cached_property
    def truncated(self) -> bool:
        return bool(np.any(self.low > self.domain[0]) or np.any(self.high < self.domain[1]))

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return np.log(self._tail(x, upper))

    def _log_mass(self, low: Array | float, high: Array | float) -> Array:
        """Subtract the smaller pair of tails, which keeps the digits."""
        ends = [np.clip(end, *self.domain) for end in (low, high)]
        below, above = ([self._log_tail(end, upper) for end in ends] for upper in (False, True))
        more, less = (np.where(above[0] < below[1], above[k], below[1 - k]) for k in (0, 1))
        return np.where(more > less, more + np.log(-np.expm1(less - more)), -np.inf)

    @cached_property
    def log_mass(self) -> Array:
        return self._log_mass(self.low, self.high) if self.truncated else np.zeros(())

    @property
    def proper(self) -> Array:
        return self.in_range & np.isfinite(self.log_mass)

    @np.errstate(all="ignore")
    def logpdf(self, x: ArrayLike) -> Array:
        x, (low, high) = np.asarray(x), self.support()
        logs = sum(self.kernel(x)) + sum(self.constant()) - self.log_mass
        return np.where((low <= x) & (x <= high) & np.isfinite(x) & ~np.isnan(logs), logs, -np.inf)

    def pdf(self, x: ArrayLike) -> Array:
        return np.exp(self.logpdf(x))

    @np.errstate(all="ignore")
    def ppf(self, q: ArrayLike) -> Array:
        return self.at(special.ndtri(q))

    @np.errstate(all="ignore")
    def cdf(self, x: ArrayLike) -> Array:
        if not self.truncated:
            return self._tail(np.clip(x, *self.domain), False)
        return np.exp(self._log_mass(self.low, np.clip(x, self.low, self.high)) - self.log_mass)

    @np.errstate(divide="ignore")
    def at(self, scores: Array) -> Array:
        """Return the quantiles at these Normal scores, which reach far into both tails."""
        if self.truncated:
            # In logs, since a bound may lie where the tail's mass underflows.
            below, above = (
                np.logaddexp(
                    special.log_ndtr(sign * scores) + self.log_mass,
                    self._log_tail(np.clip(end, *self.domain), sign < 0),
                )
                for sign, end in ((1, self.low), (-1, self.high))
            )
            scores = np.where(below < above, special.ndtri_exp(below), -special.ndtri_exp(above))
        return np.clip(self._at(scores), self.low, self.high)

    def draw(self, rng: np.random.Generator) -> Array:
        shape = np.broadcast(*self.parameters).shape
        if self.truncated:
            return self.at(rng.normal(size=shape))
        return self._scipy().rvs(size=shape, random_state=rng)

    def moments(self) -> tuple[Array, Array]:
        """Return the mean and the variance, which are inf or NaN where they do not exist."""
        mean, variance = self._moments()
        if not self.truncated:
            return np.broadcast_to(mean, self.shape), np.broadcast_to(variance, self.shape)
        middle, first, second = self.at(np.zeros(())), 0.0, 0.0
        for score, weight in zip(_SCORES, special.softmax(-(_SCORES**2) / 2), strict=True):
            gap = np.nan_to_num(self.at(np.array(score)) - middle, posinf=0.0)
            first, second = first + weight * gap, second + weight * gap * gap
        endless = np.isinf(np.minimum(self.high, self.domain[1]))
        return (
            np.where(endless & np.isinf(mean), np.inf, middle + first),
            np.where(endless & np.isinf(variance), np.inf, second - first**2),
        )

    def rows(self, which: Array | slice | int) -> Self:
        return replace(self, parameters=tuple(values[which] for values in self.parameters))

    def form(self, shape: tuple[int, ...]) -> ClosedForm:
        """Return the closed form of a variable of this shape."""
        *parameters, low, high = (
            np.reshape(values, shape)[()]
            for values in np.broadcast_arrays(*self.parameters, self.low, self.high)
        )
        if self.names[0] in ("df", "shape"):
            parameters[0] = snapped(parameters[0])
        member = replace(self, parameters=tuple(parameters), low=low, high=high)
        named = dict(zip(self.names, parameters, strict=True))
        if np.any(low > self.domain[0]):
            named["lower"] = self.base(low) ** self.power
        if np.any(high < self.domain[1]):
            named["upper"] = self.base(high) ** self.power
        return ClosedForm(self.family, named, member.freeze, self.power, self.of_exp)

    def freeze(self) -> Frozen:
        return self._wrapped(f"truncated {self.family}") if self.truncated else self._scipy()

    def _wrapped(self, title: str) -> Frozen:
        """Give SciPy's interface to a distribution that SciPy lacks."""
        # Defers SciPy's statistics, which a table's intervals do not need.
        from analytic.distributions.truncated import Truncated

        shapes = ", ".join((*(f"{name}_" for name in self.names), "lower", "upper"))
        generator = Truncated(name=title, shapes=shapes, kind=type(self))
        ends = (np.clip(end, *self.domain) for end in (self.low, self.high))
        return generator(*self.parameters, *ends)


def from_nearer_tail(scores: Array, lower: np.ufunc, upper: np.ufunc, *shapes: Array) -> Array:
    """Return quantiles by inverting the `lower` or the `upper` tail, which keeps the digits."""
    mass, below = special.ndtr(-np.abs(scores)), scores <= 0
    # Each inverse is costly, and returns at once for NaN.
    low, high = np.where(below, mass, np.nan), np.where(below, np.nan, mass)
    return np.where(below, lower(*shapes, low), upper(*shapes, high))
