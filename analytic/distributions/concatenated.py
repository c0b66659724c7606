"""One distribution from those of disjoint sets of entries."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from analytic.distributions.base import ByEntry, Distribution
from analytic.spec import Array


class Concatenated(Distribution):
    """Each piece is some entries, counted flat, and their distribution."""

    def __init__(
        self, shape: tuple[int, ...], pieces: Sequence[tuple[Array, Distribution]]
    ) -> None:
        self._shape, self._pieces, self.discrete = shape, pieces, pieces[0][1].discrete

    @classmethod
    def in_order(cls, shape: tuple[int, ...], parts: Sequence[Distribution]) -> Self:
        """Put distributions of equal size end to end."""
        entries = np.arange(np.prod(shape, dtype=int)).reshape(len(parts), -1)
        return cls(shape, [*zip(entries, parts, strict=True)])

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
            values[:, entries] = [np.broadcast_to(each, part.shape).ravel() for each in read(part)]
        return values[0].reshape(self.shape), values[1].reshape(self.shape)

    def moments(self) -> tuple[Array, Array]:
        return self._gathered(lambda part: (part.mean(), part.var()))

    def support(self) -> tuple[Array, Array]:
        return self._gathered(lambda part: part.support())

    @cached_property
    def _owners(self) -> tuple[Array, Array]:
        """For each entry, the piece that has it, and its index there."""
        piece, within = np.zeros((2, self.size), dtype=int)
        for number, (entries, _) in enumerate(self._pieces):
            piece[entries], within[entries] = number, np.arange(len(entries))
        return piece, within

    def _by_piece(self, method: Callable[[Distribution], ByEntry], x: Array, entry: Array) -> Array:
        x, piece, within = np.broadcast_arrays(x, *(index[entry] for index in self._owners))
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

    def cdf_error_at(self, x: Array, entry: Array) -> Array:
        return self._by_piece(lambda part: part.cdf_error_at, x, entry)

    @np.errstate(all="ignore")
    def largest_cdf_error(self) -> float:
        return max(part.largest_cdf_error() for _, part in self._pieces)

    def thinned(self, count: int) -> Distribution:
        return Concatenated(self.shape, [(at, part.thinned(count)) for at, part in self._pieces])

    def __repr__(self) -> str:
        return f"Marginal(mean={self.mean()}, std={self.std()})"
