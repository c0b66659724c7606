"""A table of draws in memory, before any column has a meaning.

A sheet is a DataFrame. A column holds floats, with NaN for a gap, and strings where a cell is no
number. For messages, the index numbers the rows as their source does, and bears its name.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from analytic.spec import Array, InputError, limits
from twinbayes.tables.cells import Spelling, is_number, label_of
from twinbayes.tables.columns import Column, Table

#: The column that holds the rows' names, if they are numbers.
ROW_NAMES = "(row names)"
# What R, readr, pandas and people call a column of row names that had no header.
_GIVEN_TO_ROW_NAMES = ("X", "...1", "Unnamed: 0", "index", "#")
# R writes logical values and infinities as words.
_WORDS = {"true": 1.0, "false": 0.0, "inf": np.inf, "+inf": np.inf, "-inf": -np.inf}


def read_sheet(tables: Sequence[Table], source: str, notes: list[str]) -> pd.DataFrame:
    """Read the parts of one table."""
    names, unnamed = tables[0].names, tables[0].unnamed
    if all(map(is_number, names)):
        raise InputError(
            f"{source} has no header that names each column. With R's write.table, give "
            "row.names=FALSE; with NumPy's savetxt, give header="
        )
    if any(set(table.names) != set(names) for table in tables):
        raise InputError(f"the parts of {source} differ in their columns")
    pieces, rows = [], 0
    for whole in (chunk for table in tables for chunk in table.chunks()):
        # In a frame of numbers, a row of NaN is a draw that failed.
        typed = all(isinstance(column.values, np.ndarray) for column in whole.columns.values())
        chunk = whole if typed else whole.without_blanks()
        rows += chunk.size
        limits.STORED_DRAWS.enforce(rows * len(names), source)
        pieces.append(pd.DataFrame({n: _cells(x) for n, x in chunk.columns.items()}, chunk.rows))
    notes += [note for table in tables for note in table.notes]
    if not rows:
        raise InputError(f"there are no draws in {source}")
    sheet = pd.concat(pieces).rename_axis(source)
    sheet = sheet.drop(columns=[name for name in unnamed if sheet[name].isna().all()])
    if (first := next(iter(sheet), "")) not in (*unnamed, *_GIVEN_TO_ROW_NAMES):
        return sheet
    if is_text(sheet[first]):
        return sheet.drop(columns=first)
    # A word among these numbers marks a row that is no draw, such as a total.
    counts_rows = np.all(np.diff(numbers(sheet[first])) == 1)
    return sheet.rename(columns={first: ROW_NAMES}) if counts_rows or first in unnamed else sheet


def _cells(column: Column) -> Array:
    """Every digit is kept, since the tests of draws read the format off the values."""
    if column.decimal != ",":
        # Nearly every column is plain, and this is several times as quick.
        with suppress(ValueError):
            return column.spread(np.array(column.values, dtype=float), np.nan)
    others = np.flatnonzero(np.isnan(column.numbers) & ~column.gaps(Spelling())).tolist()
    meanings = [_WORDS.get(text.casefold(), text) for text in map(column.text, others)]
    cells = column.numbers.astype(object if str in map(type, meanings) else float)
    cells[others] = meanings
    return column.spread(cells, np.nan)


def is_text(cells: pd.Series) -> bool:
    """Whether the column has words, and no number."""
    return pd.api.types.infer_dtype(cells) == "string"


def numbers(cells: pd.Series) -> Array:
    if cells.dtype != float:
        refuse(cells, np.array([isinstance(cell, str) for cell in cells]), "is not a number")
    return cells.to_numpy(float)


def refuse(cells: pd.Series, flagged: Array, fault: str) -> None:
    """Raise an error that names the first flagged cell, if there is one."""
    if flagged.any():
        row, cell = next(cells[flagged].items())
        shown = "an empty cell" if pd.isna(cell) else repr(label_of(cell)[:60])
        where = f"{cells.index.name}, data row {row}, column {cells.name!r}"
        raise InputError(f"{where}: {shown} {fault}")
