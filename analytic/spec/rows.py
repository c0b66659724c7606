"""Data coded for a network."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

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

    def codes(self, name: str) -> Array:
        return self.columns[name] if name in self.columns else np.full(self.size, MISSING)

    def take(self, which: Array | slice) -> Self:
        """Return the cases that an index, a mask or a slice picks."""
        size = len(range(self.size)[which] if isinstance(which, slice) else _positions(which))
        columns = {name: column[which] for name, column in self.columns.items()}
        return type(self)(size, columns, None if self.weights is None else self.weights[which])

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
        weights = [np.ones(part.size) if part.weights is None else part.weights for part in parts]
        return type(self)(self.size + other.size, columns, np.concatenate(weights))

    def merged(self) -> Self:
        """Return the distinct cases, weighted by how often they occur, unless that is 0."""
        weights = np.ones(self.size) if self.weights is None else self.weights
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
        totals = np.bincount(key, weights)
        distinct = self.take(first[totals > 0])
        return type(self)(distinct.size, distinct.columns, totals[totals > 0])

    def _column_like(self, name: str, like: Array) -> Array:
        """Return the column, or one of the same kind as `like` in which nothing is observed."""
        if name in self.columns:
            return self.columns[name]
        if like.ndim == 2:
            return sparse.csr_array((self.size, like.shape[1]))
        return np.full(self.size, np.nan if like.dtype.kind == "f" else MISSING, like.dtype)


def _positions(which: Array) -> Array:
    return np.flatnonzero(which) if which.dtype == bool else which
