"""The marginal posterior of a variable, entry by entry."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from analytic.distributions.mixture import Entries
from analytic.spec import Array, InputError


@dataclass(frozen=True, eq=False)
class Marginal:
    """Each entry's marginal posterior. Arguments broadcast against the variable's shape.

    A mean or a standard deviation that does not exist is inf, or NaN if it has no sign.
    """

    shape: tuple[int, ...]
    #: Which entries, counted flat, each group's marginals are about.
    pieces: Sequence[tuple[Array, Entries]]

    @property
    def discrete(self) -> bool:
        return self.pieces[0][1].discrete

    @property
    def components(self) -> int:
        """The most terms in one entry's CDF, which is what a value of it costs."""
        return max(entries.terms for _, entries in self.pieces)

    @np.errstate(all="ignore")
    def _moment(self, which: int) -> Array:
        values = np.zeros(int(np.prod(self.shape)))
        for positions, entries in self.pieces:
            values[positions] = entries.moments[which]
        return values.reshape(self.shape)[()]

    def mean(self) -> Array:
        return self._moment(0)

    def var(self) -> Array:
        return self._moment(1)

    def std(self) -> Array:
        return np.sqrt(self.var())

    @np.errstate(all="ignore")
    def _each(
        self, method: Callable[[Entries], Callable[[Array, Array], Array]], at: ArrayLike
    ) -> Array:
        numbers, index = _numbers(at), np.arange(int(np.prod(self.shape))).reshape(self.shape)
        try:
            values, index = np.broadcast_arrays(numbers, index)
        except ValueError as error:
            raise InputError(f"give numbers that broadcast to the shape {self.shape}") from error
        result = np.full(values.shape, np.nan)
        for positions, entries in self.pieces:
            own = np.isin(index, positions) & ~np.isnan(values)
            if own.any():
                result[own] = method(entries)(values[own], np.searchsorted(positions, index[own]))
        return result[()]

    def cdf(self, x: ArrayLike) -> Array:
        return self._each(lambda entries: entries.cdf, x)

    def pdf(self, x: ArrayLike) -> Array:
        """Return the density, or for a whole number the mass."""
        return self._each(lambda entries: entries.pdf, x)

    def ppf(self, q: ArrayLike) -> Array:
        return self._each(lambda entries: entries.ppf, _probabilities("q", q))

    def interval(self, confidence: float = 0.95) -> tuple[Array, Array]:
        """Return the ends of the central interval that has this much of the mass."""
        mass = _probabilities("confidence", confidence)
        return self.ppf((1 - mass) / 2), self.ppf((1 + mass) / 2)

    def cdf_error(self, x: ArrayLike) -> Array:
        """Return an estimate of the error that quadrature leaves in `cdf`."""
        return self._each(lambda entries: entries.cdf_error, x)

    @np.errstate(all="ignore")
    def roughness(self) -> float:
        """Return about how far `cdf` may be off, where the nodes are too few for it."""
        return max(entries.roughness() for _, entries in self.pieces)

    def thinned(self, count: int) -> "Marginal":
        return Marginal(self.shape, [(at, entries.thinned(count)) for at, entries in self.pieces])

    def __repr__(self) -> str:
        return f"Marginal(mean={self.mean()}, std={self.std()})"


def _numbers(given: ArrayLike) -> Array:
    try:
        return np.asarray(given).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"give a number or an array of numbers, not {given!r:.40}") from None


def _probabilities(name: str, given: ArrayLike) -> Array:
    """NaN passes, and gives NaN."""
    levels = _numbers(given)
    if len(outside := levels[(levels < 0) | (levels > 1)]):
        raise InputError(f"{name} must be from 0 to 1, such as 0.95, not {outside[0]:g}")
    return levels
