"""A table is read in chunks of rows, whose columns are codes into their distinct values.

What a cell means is thus worked out once for each distinct value, and `spread` over the rows.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from analytic.numerics.tabulation import cross_tabulate
from analytic.spec import Array, InputError, limits, require_known, unknown_name
from twinbayes.tables import cells
from twinbayes.tables.cells import Spelling


@dataclass(frozen=True, eq=False)
class Column:
    """Cells as indices into `values`, with -1 for an empty cell.

    Attributes
    ----------
    values
        Strings, or an array of numbers. Some may not occur.
    literal
        Whether the values are to be taken as they are, with no respelling.
    declared
        Whether every value is a level, even if it never occurs.
    decimal
        The decimal mark that its file shows, or that was given. Without one it is a point.
    numeric
        Whether the file declares it a measurement, even if its numbers are few and whole.
    integer
        Whether the file declares its numbers integers, which they need not be.
    stored
        What the format holds for each value, if that had to be decoded: bytes, say, or a date.
    """

    codes: Array
    values: Sequence[str] | Array
    literal: bool = False
    declared: bool = False
    decimal: str | None = None
    numeric: bool = False
    integer: bool = False
    stored: Sequence[object] | Array | None = None

    @classmethod
    def of_text(cls, texts: Iterable[str], decimal: str | None = None) -> Self:
        index: dict[str, int] = {}
        codes = np.array([index.setdefault(text, len(index)) for text in texts], dtype=np.int32)
        return cls(codes, list(index), decimal=decimal)

    @cached_property
    def texts(self) -> Sequence[str]:
        if isinstance(self.values, np.ndarray):
            return [cells.label_of(value) for value in self.values]
        return self.values if self.literal else [cells.tidy(value) for value in self.values]

    def text(self, index: int) -> str:
        value = self.values[index]
        return self.texts[index] if isinstance(value, str) else cells.label_of(value)

    @cached_property
    def labels(self) -> Sequence[str]:
        if self.literal or self.declared or isinstance(self.values, np.ndarray):
            return self.texts
        return [cells.level_of(text, self.decimal or ".") for text in self.texts]

    @cached_property
    def numbers(self) -> Array:
        """Each value's number, or NaN."""
        if isinstance(self.values, np.ndarray):
            return self.values.astype(float)
        decimal = cells.own_decimal(self.texts, self.decimal or ".")
        numbers = np.array([cells.number_of(text, decimal) for text in self.texts], dtype=float)
        return np.where(np.isfinite(numbers), numbers, np.nan)

    @cached_property
    def counts(self) -> Array:
        """How often each value occurs."""
        return cross_tabulate([self.codes], [len(self.values)], None).astype(int)

    @cached_property
    def blanks(self) -> Array:
        """Which values are empty cells."""
        if isinstance(self.values, np.ndarray):
            return np.isnan(self.values)
        return self._among(set() if self.literal else {""})

    def gaps(self, spelling: Spelling) -> Array:
        """Return which values mean "missing"."""
        numbers = spelling.missing_numbers()
        if isinstance(self.values, np.ndarray):
            if self.values.dtype.kind == "f":
                # In single precision, -99.9 is another number.
                with np.errstate(over="ignore"):
                    numbers = numbers.astype(self.values.dtype)
            return self.blanks | np.isin(self.values, numbers)
        marks = spelling.missing_literals() if self.literal else {"", *spelling.missing}
        gaps = self._among({*marks, *spelling.errors})
        return gaps | np.isin(self.numbers, numbers) if len(numbers) else gaps

    def dashes(self, spelling: Spelling) -> Array:
        """Return which values mean "missing" if the others are numbers."""
        return self._among(set(spelling.dashes))

    def _among(self, marks: set[str]) -> Array:
        if isinstance(self.values, np.ndarray) or marks.isdisjoint(self.texts):
            return np.zeros(len(self.values), dtype=bool)
        return np.array([text in marks for text in self.texts])

    def number_gaps(self, spelling: Spelling) -> Array:
        """Return which values mean "missing" in a column of numbers."""
        return self.gaps(spelling) | self.dashes(spelling)

    def spread(self, per_value: ArrayLike, empty: float) -> Array:
        """Map a result for each distinct value onto the cells. An empty cell gets `empty`."""
        table = np.asarray(per_value)
        return np.append(table, np.array(empty, dtype=table.dtype)).take(self.codes)


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive rows. `start` counts the data rows before them in `source`."""

    size: int
    columns: Mapping[str, Column]
    source: str = "the table"
    start: int = 0
    #: Each row's place after `start`, if some rows were dropped.
    positions: Array | None = None
    #: How often each row counts, if the file's format says so.
    weights: Array | None = None
    #: The line or sheet row of each place after `start`, if that is known.
    lines: Sequence[int] | None = None
    #: The fraction of `source` that has been read with it.
    done: float = 1.0

    @property
    def rows(self) -> Array:
        """Each row's number among the data rows of `source`, from 1."""
        return self.start + 1 + (np.arange(self.size) if self.positions is None else self.positions)

    def column(self, name: str) -> Column:
        if name not in self.columns:
            raise unknown_name(f"column of {self.source}:", name, self.columns)
        return self.columns[name]

    def read_by(self, spelling: Spelling) -> Self:
        columns = {name: spelling.view(column) for name, column in self.columns.items()}
        return replace(self, columns=columns)

    def where(self, row: int, name: str) -> str:
        position = row if self.positions is None else int(self.positions[row])
        line = "" if self.lines is None else f", line {self.lines[position]}"
        return f"{self.source}{line}, data row {self.start + position + 1}, column {name!r}"

    def refuse(self, name: str, flagged_values: Array, rule: str) -> None:
        """Raise an error that names the first flagged value in a column, if any occurs."""
        column = self.columns[name]
        if flagged_values.any() and (rows := column.spread(flagged_values, False)).any():
            row = int(rows.argmax())
            raise InputError(f"{self.where(row, name)}: {column.text(column.codes[row])!r}: {rule}")

    def blank_rows(self) -> Array:
        blank = np.ones(self.size, dtype=bool)
        for column in self.columns.values():
            if not column.blanks.any() and column.codes.min(initial=0) >= 0:
                return np.zeros(self.size, dtype=bool)
            blank &= column.spread(column.blanks, True)
        return blank

    def without_blanks(self) -> Self:
        blank = self.blank_rows()
        return self.take(~blank) if blank.any() else self

    def take(self, which: Array | slice) -> Self:
        columns = {name: replace(x, codes=x.codes[which]) for name, x in self.columns.items()}
        positions = (np.arange(self.size) if self.positions is None else self.positions)[which]
        weights = None if self.weights is None else self.weights[which]
        size = len(positions)
        return replace(self, size=size, columns=columns, weights=weights, positions=positions)

    def unweighted(self) -> Self:
        """Return the chunk, for a reader that counts each row once."""
        if self.weights is not None:
            raise InputError(f"{self.source} gives its rows weights, which only a network can use")
        return self


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to open a table file. None leaves the choice to the reader.

    `expected` holds names that the header should have, which tell it from a title above it.
    `model_decimal` is the decimal mark of the table that a model was fitted to.
    """

    sheet: str | None = None
    header: bool | None = None
    delimiter: str | None = None
    quotes: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    keep_totals: bool = False
    expected: tuple[str, ...] = ()
    model_decimal: str | None = None

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InputError("--delimiter must be one character, or the word tab")
        require_known("decimal mark", [self.decimal or "."], (".", ","))
        try:
            b"ok".decode(self.encoding or "utf-8", "ignore")
        except (LookupError, ValueError):
            raise InputError(f"unknown encoding {self.encoding!r}") from None


@dataclass(frozen=True, eq=False)
class Table:
    """A table that can be read any number of times. `read` may add to `notes`."""

    source: str
    names: Sequence[str]
    read: Callable[[], Iterator[Chunk]]
    notes: list[str] = field(default_factory=list)
    unnamed: Collection[str] = ()

    @classmethod
    def in_memory(cls, chunk: Chunk, notes: list[str], unnamed: Collection[str] = ()) -> Self:
        return cls(chunk.source, [*chunk.columns], lambda: iter([chunk]), notes, unnamed)

    def chunks(self) -> Iterator[Chunk]:
        """Yield the chunks to a reader that counts each row once."""
        return map(Chunk.unweighted, self.read())


def refuse_repeated(names: Sequence[str], source: str, advice: str = "") -> None:
    limits.COLUMNS.enforce(len(names), source)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{source}: the column name {repeated[0]!r} is repeated.{advice}")
