"""Cases coded for a network, with a column for each node or leaf, and sources of such cases."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from analytic.spec import limits
from analytic.spec.arrays import Array, sparse
from analytic.spec.errors import InputError

MISSING = -1


@dataclass(frozen=True, eq=False)
class Rows:
    """Cases by column. A column that is absent was never observed.

    Attributes
    ----------
    size
        The number of cases.
    columns
        For a node, the index of its state in each case, or `MISSING`. For a leaf, numbers with
        NaN where missing, or a sparse matrix of word counts.
    weights
        How many times each case occurred; once if None.
    """

    size: int
    columns: Mapping[str, Any]
    weights: Array | None = None

    def __post_init__(self) -> None:
        for name, column in self.columns.items():
            if column.shape[0] != self.size:
                raise InputError(f"{name!r} has {column.shape[0]} values for {self.size} rows")
        if self.weights is not None:
            if self.weights.shape != (self.size,):
                raise InputError(f"the weights have shape {self.weights.shape}, not ({self.size},)")
            if not np.all(np.isfinite(self.weights) & (self.weights >= 0)):
                raise InputError("row weights must be finite and not negative")

    @property
    def total(self) -> float:
        """The number of cases, with weights counted."""
        return float(self.size if self.weights is None else self.weights.sum())

    @property
    def frequencies(self) -> Array:
        """The weights, or 1 for each case."""
        return np.broadcast_to(1.0, self.size) if self.weights is None else self.weights

    def codes(self, name: str) -> Array:
        return self.columns[name] if name in self.columns else np.full(self.size, MISSING)

    def take(self, which: Array | slice) -> Self:
        """Return the cases that an index, a mask or a slice picks."""
        weights = self.frequencies[which]
        columns = {name: column[which] for name, column in self.columns.items()}
        return type(self)(len(weights), columns, None if self.weights is None else weights)

    def shows(self, name: str) -> Array:
        """Return the cases in which a leaf is observed."""
        column = self.columns[name]
        return np.asarray(np.diff(column.indptr) > 0 if column.ndim == 2 else ~np.isnan(column))

    def __add__(self, other: Self) -> Self:
        """Return the cases of both."""
        if not (self.size and other.size):
            return self if self.size else other
        parts, columns = (self, other), {}
        for name, like in {**other.columns, **self.columns}.items():
            both = [part._column_like(name, like) for part in parts]
            columns[name] = np.concatenate(both) if like.ndim == 1 else sparse.vstack(both, "csr")
        weights = np.concatenate([self.frequencies, other.frequencies])
        return type(self)(len(weights), columns, weights)

    def merged(self) -> Self:
        """Return the distinct cases, weighted by how often they occur, unless that is 0."""
        # Each case becomes one number, with a digit for each column.
        key = np.zeros(self.size, dtype=np.int64)
        for column in self.columns.values():
            values = np.arange(self.size) if column.ndim == 2 else column
            is_coded = values.dtype.kind == "i"
            digits = values + 1 if is_coded else np.unique(values, return_inverse=True)[1]
            if key.max(initial=0) > 2**30:
                key = np.unique(key, return_inverse=True)[1]
            key = key * (int(digits.max(initial=0)) + 1) + digits
        _, first, key = np.unique(key, return_index=True, return_inverse=True)
        totals = np.bincount(key, self.frequencies)
        distinct = self.take(first[totals > 0])
        return type(self)(distinct.size, distinct.columns, totals[totals > 0])

    def reduce[Total](self, stage: str, function: Callable[["Rows"], Total], *_: object) -> Total:
        """Rows in memory are a `Source` of one block."""
        return function(self)

    def _column_like(self, name: str, like: Array) -> Array:
        """Return the column, or one of the same kind as `like` in which nothing is observed."""
        if name in self.columns:
            return self.columns[name]
        if like.ndim == 2:
            return sparse.csr_array((self.size, like.shape[1]))
        return np.full(self.size, np.nan if like.dtype.kind == "f" else MISSING, like.dtype)


NO_ROWS = Rows(0, {})


class Source(Protocol):
    """Coded rows as a learner sees them: in blocks that may never be in memory together."""

    def reduce[Total](
        self, stage: str, function: Callable[[Rows], Total], add: Callable[..., Total] = ..., /
    ) -> Total:
        """Return the sum of `function` over the blocks, by `add` or else by ``+``."""


def held_together(*parts: Rows) -> Rows:
    """Return the distinct cases of all `parts`, unless they are too many to keep in memory."""
    rows = sum(parts, NO_ROWS)
    rows = rows.merged() if rows.size else rows
    limits.HELD_CELLS.enforce(rows.size * len(rows.columns), "this fit holds rows in memory")
    return rows
