"""A table of draws in memory, before any column has a meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from analytic.spec import Array, InputError, limits
from twinbayes.tables.cells import Spelling, label_of
from twinbayes.tables.columns import Column, Table

# R writes logical values and infinities as words.
_WORDS = {"true": 1.0, "false": 0.0, "inf": np.inf, "+inf": np.inf, "-inf": -np.inf}
# What R, readr, pandas and people call a column of row names that had no header.
_ROW_NAMES = ("X", "...1", "Unnamed: 0", "index", "#")


@dataclass(frozen=True, eq=False)
class Sheet:
    """A column is of floats, with NaN for a gap; or of objects, if some cell is not a number.

    `rows` numbers the rows as the source does, for messages.
    """

    source: str
    columns: Mapping[str, Array]
    rows: Array
    row_names: Array | None = None

    def take(self, which: Array | slice) -> Self:
        return replace(
            self,
            columns={name: cells[which] for name, cells in self.columns.items()},
            rows=self.rows[which],
            row_names=None if self.row_names is None else self.row_names[which],
        )

    def without(self, *names: str | None) -> Self:
        return replace(self, columns={n: c for n, c in self.columns.items() if n not in names})

    def is_text(self, name: str) -> bool:
        """Whether the column has words, and no number."""
        cells = self.columns[name]
        return cells.dtype == object and all(isinstance(c, str) or np.isnan(c) for c in cells)

    def refuse(self, name: str, flagged: Array, fault: str) -> None:
        if flagged.any():
            row = int(flagged.argmax())
            cell = self.columns[name][row]
            shown = "an empty cell" if pd.isna(cell) else repr(label_of(cell)[:60])
            where = f"{self.source}, data row {self.rows[row]}, column {name!r}"
            raise InputError(f"{where}: {shown} {fault}")

    def numbers(self, name: str) -> Array:
        cells = self.columns[name]
        if cells.dtype == object:
            self.refuse(name, np.array([isinstance(c, str) for c in cells]), "is not a number")
        return cells.astype(float, copy=False)

    def labels(self, name: str) -> tuple[Array, list[str]]:
        """Return each row's number among the column's values, or -1; and those values as text."""
        codes, distinct = pd.factorize(self.columns[name])
        return codes, [label_of(value) for value in distinct]


def read_sheet(tables: Sequence[Table], source: str, notes: list[str]) -> Sheet:
    """Read the parts of one table."""
    first = tables[0]
    if any(set(table.names) != set(first.names) for table in tables):
        raise InputError(f"the parts of {source} differ in their columns")
    parts: dict[str, list[Array]] = {name: [np.zeros(0)] for name in first.names}
    rows = [np.zeros(0, dtype=int)]
    for table in tables:
        for chunk in table.chunks():
            # In a frame of numbers, a row of NaN is a draw that failed.
            typed = all(isinstance(column.values, np.ndarray) for column in chunk.columns.values())
            kept = ~chunk.blank_rows() | typed
            rows.append(chunk.start + 1 + np.flatnonzero(kept))
            limits.STORED_DRAWS.enforce(sum(map(len, rows)) * len(parts), source)
            for name, pieces in parts.items():
                pieces.append(_cells(chunk.columns[name])[kept])
        notes += table.notes
    columns = {name: np.concatenate(pieces) for name, pieces in parts.items()}
    sheet = Sheet(source, columns, np.concatenate(rows))
    if not len(sheet.rows):
        raise InputError(f"there are no draws in {source}")
    empty = [name for name in first.unnamed if pd.isna(columns[name]).all()]
    return _with_row_names(sheet.without(*empty), first.unnamed)


def _with_row_names(sheet: Sheet, unnamed: frozenset[str]) -> Sheet:
    name = next(iter(sheet.columns), "")
    if name not in unnamed and name not in _ROW_NAMES:
        return sheet
    if sheet.is_text(name):
        return sheet.without(name)
    # A word among these numbers marks a row that is no draw, such as a total.
    numbers = sheet.numbers(name)
    if name in unnamed or np.all(np.diff(numbers) == 1):
        return replace(sheet.without(name), row_names=numbers)
    return sheet


def _cells(column: Column) -> Array:
    """Every digit is kept, since the tests of draws read the format off the values."""
    if isinstance(column.values, np.ndarray):
        return column.spread(column.numbers, np.nan)
    if column.decimal == ".":
        try:
            # Nearly every column is plain, and this is several times as quick.
            return column.spread(np.array(column.values, dtype=float), np.nan)
        except ValueError:
            pass
    numbers, texts = column.numbers.copy(), column.texts
    others = np.flatnonzero(np.isnan(numbers) & ~column.gaps(Spelling())).tolist()
    numbers[others] = [_WORDS.get(texts[k].casefold(), np.nan) for k in others]
    words = [k for k in others if np.isnan(numbers[k])]
    if not words:
        return column.spread(numbers, np.nan)
    cells = numbers.astype(object)
    cells[words] = [texts[k] for k in words]
    return column.spread(cells, np.nan)
