"""Data coded for a network."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from analytic.spec.arrays import Array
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
        column: Array | None = self.columns.get(name)
        return np.full(self.size, MISSING) if column is None else column

    def take(self, which: Array | slice) -> Self:
        """Return the cases that an index, a mask or a slice picks."""
        size = len(range(self.size)[which] if isinstance(which, slice) else self._index(which))
        columns = {name: column[which] for name, column in self.columns.items()}
        return type(self)(size, columns, None if self.weights is None else self.weights[which])

    @staticmethod
    def _index(which: Array) -> Array:
        return np.flatnonzero(which) if which.dtype == bool else which
