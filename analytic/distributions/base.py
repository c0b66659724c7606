"""The protocol that every distribution follows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from analytic.distributions.inversion import invert
from analytic.spec import Array, InputError

#: Takes values, and the flat index of the entry that each is about. The two broadcast.
type ByEntry = Callable[[Array, Array], Array]


class Distribution(ABC):
    """The marginal distribution of each entry of an array, with SciPy's method names.

    Arguments broadcast against `shape`. A moment that does not exist is inf, or NaN if it has no
    sign. A subclass writes the methods that end in ``_at``, which are `ByEntry` functions, so that
    one entry of a large array costs no more than a scalar. It gives its quantiles by `ppf_at`, or
    bounds on them by `bracket_at`.
    """

    discrete: bool = False

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def moments(self) -> tuple[Array, Array]:
        """Return each entry's mean and variance."""

    @abstractmethod
    def cdf_at(self, x: Array, entry: Array) -> Array: ...

    @abstractmethod
    def pdf_at(self, x: Array, entry: Array) -> Array: ...

    def ppf_at(self, q: Array, entry: Array) -> Array:
        return invert(self.cdf_at, q, entry, *self.bracket_at(q, entry), discrete=self.discrete)

    def bracket_at(self, q: Array, entry: Array) -> tuple[Array, Array]:
        """Return values below and above the quantiles."""
        quantiles = self.ppf_at(q, entry)
        return quantiles, quantiles

    def cdf_error_at(self, x: Array, entry: Array) -> Array:
        return np.zeros(np.shape(x))

    def support(self) -> tuple[Array | float, Array | float]:
        """Return bounds on the entries, which broadcast to `shape`."""
        return -np.inf, np.inf

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def terms(self) -> int:
        """How many terms one value of the CDF adds up, which is what it costs."""
        return 1

    def largest_cdf_error(self) -> float:
        """Return about how far the CDF may be off, where a mixture has too few components."""
        return 0.0

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """Join distributions along their first axis. Conditionals are computed in such batches."""
        raise NotImplementedError

    def thinned(self, count: int) -> "Distribution":
        """Return nearly the same distribution with at most `count` terms, which is quicker."""
        return self

    def take(self, entries: Array) -> "Distribution":
        """Return the distribution of some entries, counted flat, in the shape of `entries`."""
        return _Selection(self, entries)

    @np.errstate(all="ignore")
    def mean(self) -> Array:
        return np.reshape(self.moments()[0], self.shape)[()]

    @np.errstate(all="ignore")
    def var(self) -> Array:
        return np.reshape(self.moments()[1], self.shape)[()]

    def std(self) -> Array:
        return np.sqrt(self.var())

    def cdf(self, x: ArrayLike) -> Array:
        return self._broadcast(self.cdf_at, x)

    def pdf(self, x: ArrayLike) -> Array:
        """Return the density, or for a discrete distribution the mass."""
        return self._broadcast(self.pdf_at, x)

    def pmf(self, x: ArrayLike) -> Array:
        return self.pdf(x)

    def ppf(self, q: ArrayLike) -> Array:
        return self._broadcast(self.ppf_at, _probabilities("q", q))

    def interval(self, confidence: float = 0.95) -> tuple[Array, Array]:
        """Return the ends of the central interval that has this much of the mass."""
        mass = _probabilities("confidence", confidence)
        return self.ppf((1 - mass) / 2), self.ppf((1 + mass) / 2)

    def cdf_error(self, x: ArrayLike) -> Array:
        """Return an estimate of the error that numerical integration leaves in `cdf`."""
        return self._broadcast(self.cdf_error_at, x)

    @np.errstate(all="ignore")
    def _broadcast(self, function: ByEntry, given: ArrayLike) -> Array:
        """A NaN gives NaN, and costs nothing."""
        numbers, entries = _numbers(given), np.arange(self.size).reshape(self.shape)
        try:
            values, entries = np.broadcast_arrays(numbers, entries)
        except ValueError as error:
            raise InputError(f"give numbers that broadcast to the shape {self.shape}") from error
        result, known = np.full(values.shape, np.nan), ~np.isnan(values)
        if known.any():
            result[known] = function(values[known], entries[known])
        return result[()]


@dataclass(frozen=True, eq=False)
class _Selection(Distribution):
    whole: Distribution
    entries: Array

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.whole.discrete

    @property
    def shape(self) -> tuple[int, ...]:
        return self.entries.shape

    @property
    def terms(self) -> int:
        return self.whole.terms

    def _selected(self, values: Array | float) -> Array:
        return np.broadcast_to(values, self.whole.shape).ravel()[self.entries]

    def moments(self) -> tuple[Array, Array]:
        return self._selected(self.whole.mean()), self._selected(self.whole.var())

    def support(self) -> tuple[Array, Array]:
        low, high = self.whole.support()
        return self._selected(low), self._selected(high)

    def cdf_at(self, x: Array, entry: Array) -> Array:
        return self.whole.cdf_at(x, self.entries.ravel()[entry])

    def pdf_at(self, x: Array, entry: Array) -> Array:
        return self.whole.pdf_at(x, self.entries.ravel()[entry])

    def ppf_at(self, q: Array, entry: Array) -> Array:
        return self.whole.ppf_at(q, self.entries.ravel()[entry])

    def thinned(self, count: int) -> Distribution:
        return self.whole.thinned(count).take(self.entries)


def _numbers(given: ArrayLike) -> Array:
    try:
        return np.asarray(given).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"give a number or an array of numbers, not {given!r:.40}") from None


def _probabilities(name: str, given: ArrayLike) -> Array:
    levels = _numbers(given)
    if len(outside := levels[(levels < 0) | (levels > 1)]):
        raise InputError(f"{name} must be from 0 to 1, such as 0.95, not {outside[0]:g}")
    return levels
