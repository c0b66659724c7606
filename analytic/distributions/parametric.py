"""Laws of one number, for arrays of parameters, each perhaps cut to an interval."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import special, stats

from analytic.distributions.closed_form import ClosedForm, snapped
from analytic.spec import Array, Frozen

# Normal scores for averaging over a law's quantiles. The trapezoid rule converges geometrically.
_SCORES = np.arange(-30, 30.1, 0.25)


@dataclass(frozen=True, eq=False)
class ScalarLaw(ABC):
    """The parameters and the bounds broadcast against each other."""

    parameters: tuple[Array, ...]
    low: Array | float = -np.inf
    high: Array | float = np.inf

    family: ClassVar[str]
    names: ClassVar[tuple[str, ...]]
    support: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    power: ClassVar[int] = 1

    @property
    @abstractmethod
    def in_range(self) -> Array:
        """Whether the parameters give a law, before any cut."""

    @abstractmethod
    def kernel(self, x: Array) -> list[Array]:
        """Return the terms of the log density that vary with `x`."""

    @abstractmethod
    def constant(self) -> list[Array]:
        """Return the other terms, before any cut."""

    @abstractmethod
    def _tail(self, x: Array, upper: bool) -> Array:
        """Return the mass below or above `x`, before any cut."""

    @abstractmethod
    def _inverse(self, mass: Array, upper: bool) -> Array: ...

    @abstractmethod
    def _moments(self) -> tuple[Array, Array]: ...

    @abstractmethod
    def _scipy(self) -> Frozen: ...

    @cached_property
    def cut(self) -> bool:
        return bool(np.any(self.low > self.support[0]) or np.any(self.high < self.support[1]))

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return np.log(self._tail(x, upper))

    def _log_mass(self, low: Array | float, high: Array | float) -> Array:
        """Subtract the smaller pair of tails, which keeps the digits."""
        ends = [np.clip(end, *self.support) for end in (low, high)]
        below, above = ([self._log_tail(end, upper) for end in ends] for upper in (False, True))
        more, less = (np.where(above[0] < below[1], above[k], below[1 - k]) for k in (0, 1))
        return np.where(more > less, more + np.log(-np.expm1(less - more)), -np.inf)

    @cached_property
    def log_mass(self) -> Array:
        return self._log_mass(self.low, self.high) if self.cut else np.zeros(())

    @property
    def proper(self) -> Array:
        return self.in_range & np.isfinite(self.log_mass)

    def pdf(self, x: Array) -> Array:
        inside = (x >= np.maximum(self.low, self.support[0])) & np.isfinite(x)
        inside &= x <= np.minimum(self.high, self.support[1])
        logs = sum(self.kernel(x)) + sum(self.constant()) - self.log_mass
        return np.where(inside & ~np.isnan(logs), np.exp(logs), 0.0)

    def cdf(self, x: Array) -> Array:
        if not self.cut:
            return self._tail(np.clip(x, *self.support), False)
        return np.exp(self._log_mass(self.low, np.clip(x, self.low, self.high)) - self.log_mass)

    def at(self, scores: Array) -> Array:
        """Return the quantiles at these Normal scores, which reach far into both tails."""
        below, above = special.ndtr(scores), special.ndtr(-scores)
        if self.cut:
            mass = np.exp(self.log_mass)
            below = below * mass + self._tail(np.clip(self.low, *self.support), False)
            above = above * mass + self._tail(np.clip(self.high, *self.support), True)
        # Each inverse is costly, and returns at once for NaN.
        lower = self._inverse(np.where(below <= above, below, np.nan), False)
        upper = self._inverse(np.where(below <= above, np.nan, above), True)
        return np.clip(np.where(below <= above, lower, upper), self.low, self.high)

    def draw(self, rng: np.random.Generator) -> Array:
        shape = np.broadcast(*self.parameters).shape
        if self.cut:
            return self.at(rng.normal(size=shape))
        return self._scipy().rvs(size=shape, random_state=rng)

    def moments(self) -> tuple[Array, Array]:
        """Return the mean and the variance, which are inf or NaN where they do not exist."""
        mean, variance = self._moments()
        if not self.cut:
            return mean, variance
        middle, first, second = self.at(np.zeros(())), 0.0, 0.0
        for score, weight in zip(_SCORES, special.softmax(-(_SCORES**2) / 2), strict=True):
            gap = np.nan_to_num(self.at(np.array(score)) - middle, posinf=0.0)
            first, second = first + weight * gap, second + weight * gap * gap
        endless = np.isinf(np.minimum(self.high, self.support[1]))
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
        law = replace(self, parameters=tuple(parameters), low=low, high=high)
        named = dict(zip(self.names, parameters, strict=True))
        if np.any(low > self.support[0]):
            named["lower"] = low**self.power
        if np.any(high < self.support[1]):
            named["upper"] = high**self.power
        return ClosedForm(self.family, named, law.freeze, self.power)

    def freeze(self) -> Frozen:
        if not self.cut:
            return self._scipy()
        shapes = ", ".join((*(f"{name}_" for name in self.names), "lower", "upper"))
        generator = _Truncated(name=f"truncated {self.family}", shapes=shapes, law=type(self))
        ends = (np.clip(end, *self.support) for end in (self.low, self.high))
        return generator(*self.parameters, *ends)


class _Truncated(stats.rv_continuous):  # type: ignore[misc]
    """A cut law in SciPy's interface. The last two shapes are the bounds."""

    def __init__(self, law: type[ScalarLaw], **options: object) -> None:
        self._law = law
        super().__init__(**options)

    def _updated_ctor_param(self) -> dict[str, object]:
        return {**super()._updated_ctor_param(), "law": self._law}

    def _of(self, shapes: tuple[Array, ...]) -> ScalarLaw:
        return self._law(shapes[:-2], *shapes[-2:])

    def _argcheck(self, *shapes: Array) -> Array:
        return shapes[-2] < shapes[-1]

    def _get_support(self, *shapes: Array) -> tuple[Array, ...]:
        return shapes[-2:]

    @np.errstate(all="ignore")
    def _logpdf(self, x: Array, *shapes: Array) -> Array:
        law = self._of(shapes)
        return sum(law.kernel(x)) + sum(law.constant()) - law.log_mass

    def _pdf(self, x: Array, *shapes: Array) -> Array:
        return np.exp(self._logpdf(x, *shapes))

    @np.errstate(all="ignore")
    def _cdf(self, x: Array, *shapes: Array) -> Array:
        return self._of(shapes).cdf(x)

    @np.errstate(all="ignore")
    def _ppf(self, q: Array, *shapes: Array) -> Array:
        return self._of(shapes).at(special.ndtri(q))

    @np.errstate(all="ignore")
    def _stats(self, *shapes: Array) -> tuple[Array | None, ...]:
        return *self._of(shapes).moments(), None, None
