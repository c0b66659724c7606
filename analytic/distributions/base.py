"""The protocol that every distribution follows, and one that is made of others' entries."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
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

    def sf_at(self, x: Array, entry: Array) -> Array:
        return 1 - self.cdf_at(x, entry)

    def logpdf_at(self, x: Array, entry: Array) -> Array:
        return np.log(self.pdf_at(x, entry))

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
    def stacked(cls, parts: Sequence[Self]) -> "Distribution":
        """Join distributions along their first axis. Conditionals are computed in such batches."""
        return Concatenated.in_order((sum(p.shape[0] for p in parts), *parts[0].shape[1:]), parts)

    def thinned(self, count: int) -> "Distribution":
        """Return nearly the same distribution with at most `count` terms, which is quicker."""
        return self

    def take(self, entries: Array) -> "Distribution":
        """Return the distribution of some entries, counted flat, in the shape of `entries`."""
        return Concatenated(entries.shape, [(np.arange(entries.size), self)], entries.ravel())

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

    def sf(self, x: ArrayLike) -> Array:
        return self._broadcast(self.sf_at, x)

    def logpdf(self, x: ArrayLike) -> Array:
        return self._broadcast(self.logpdf_at, x)

    def median(self) -> Array:
        return self.ppf(0.5)

    def rvs(
        self, size: int | Sequence[int] = (), random_state: int | np.random.Generator | None = None
    ) -> Array:
        """Return draws in the shape `size`, and then `shape`. Each entry is drawn on its own."""
        leading = np.atleast_1d(np.asarray(size, dtype=int))
        draws = self.ppf(np.random.default_rng(random_state).random((*leading, *self.shape)))
        return draws.astype(int) if self.discrete else draws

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


class Concatenated(Distribution):
    """A distribution whose entries come from several others.

    Each piece is some entries, counted flat, and the distribution that they come from. They are
    that one's entries in order, unless `within` gives each one's index there.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        pieces: Sequence[tuple[Array, Distribution]],
        within: Array | None = None,
    ) -> None:
        self._shape, self._pieces, self.discrete = shape, pieces, pieces[0][1].discrete
        self._piece, in_order = np.zeros((2, self.size), dtype=int)
        for number, (entries, _) in enumerate(pieces):
            self._piece[entries], in_order[entries] = number, np.arange(len(entries))
        self._within = in_order if within is None else within

    @staticmethod
    def in_order(shape: tuple[int, ...], parts: Sequence[Distribution]) -> "Concatenated":
        """Put distributions end to end."""
        entries = np.split(np.arange(prod(shape)), np.cumsum([part.size for part in parts[:-1]]))
        return Concatenated(shape, [*zip(entries, parts, strict=True)])

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def terms(self) -> int:
        return max(part.terms for _, part in self._pieces)

    def _gathered(
        self, read: Callable[[Distribution], tuple[Array | float, Array | float]]
    ) -> tuple[Array, Array]:
        values = np.zeros((2, self.size))
        for entries, part in self._pieces:
            own = self._within[entries]
            values[:, entries] = [np.broadcast_to(v, part.shape).flat[own] for v in read(part)]
        return values[0].reshape(self.shape), values[1].reshape(self.shape)

    def moments(self) -> tuple[Array, Array]:
        return self._gathered(lambda part: (part.mean(), part.var()))

    def support(self) -> tuple[Array, Array]:
        return self._gathered(lambda part: part.support())

    def _by_piece(self, method: Callable[[Distribution], ByEntry], x: Array, entry: Array) -> Array:
        x, piece, within = np.broadcast_arrays(x, self._piece[entry], self._within[entry])
        result = np.zeros(x.shape)
        for number in np.unique(piece):
            own = piece == number
            result[own] = method(self._pieces[number][1])(x[own], within[own])
        return result

    def cdf_at(self, x: Array, entry: Array) -> Array:
        return self._by_piece(lambda part: part.cdf_at, x, entry)

    def pdf_at(self, x: Array, entry: Array) -> Array:
        return self._by_piece(lambda part: part.pdf_at, x, entry)

    def ppf_at(self, q: Array, entry: Array) -> Array:
        return self._by_piece(lambda part: part.ppf_at, q, entry)

    def sf_at(self, x: Array, entry: Array) -> Array:
        return self._by_piece(lambda part: part.sf_at, x, entry)

    def logpdf_at(self, x: Array, entry: Array) -> Array:
        return self._by_piece(lambda part: part.logpdf_at, x, entry)

    def cdf_error_at(self, x: Array, entry: Array) -> Array:
        return self._by_piece(lambda part: part.cdf_error_at, x, entry)

    @np.errstate(all="ignore")
    def largest_cdf_error(self) -> float:
        return max(part.largest_cdf_error() for _, part in self._pieces)

    def thinned(self, count: int) -> Distribution:
        pieces = [(entries, part.thinned(count)) for entries, part in self._pieces]
        return Concatenated(self.shape, pieces, self._within)

    def __repr__(self) -> str:
        return f"Marginal(mean={self.mean()}, std={self.std()})"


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
