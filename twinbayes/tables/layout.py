"""The layout of a sheet or a delimited file: its titles, its header and its decimal mark.

The header is the early row that holds the names which the caller expects, or else the first row
that is as full as the table. There is none if that row looks like the data below it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice, zip_longest

import numpy as np

from analytic.spec import InputError, limits
from twinbayes.tables import cells
from twinbayes.tables.cells import DASHES, decimal_evidence, is_number, name_key, tidy
from twinbayes.tables.columns import Chunk, Column, refuse_repeated
from twinbayes.tables.text_files import TableFile

type TextRows = Sequence[Sequence[str]]

SAMPLE_ROWS = 400
_MOST_TITLE_ROWS = 30
# Spares most prose the slower test of being a number.
_MARK_AND_DIGIT = re.compile(r"[.,]\d|\d[.,]")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
_GAPS = frozenset({"", *cells.DEFAULT_MISSING, *cells.SPREADSHEET_ERRORS})
_DELIMITERS_MARK = {",": ".", ";": ","}


class Layout:
    """Where a table stands among the first `rows` of a file, whose numbers are `lines`.

    `body` is the index of the first data row, and `header` has the header's cells, if any.
    """

    def __init__(self, file: TableFile, rows: TextRows, lines: Sequence[int]) -> None:
        self._file, options = file, file.options
        self._decimal = options.decimal
        limits.COLUMNS.enforce(max(map(len, rows), default=0), file.source)
        rows = [[tidy(cell) for cell in row] for row in rows]
        if not any(map(filled, rows)):
            raise InputError(f"{file.source} is empty")
        # Column numbers are what a file without a header is called by; any row may hold them.
        named = named_row(rows, [name for name in options.expected if not name.isdigit()])
        top = _first_full_row(rows) if named is None or options.header is False else named
        if titles := [_shown(row) for row in rows[:top] if filled(row)]:
            file.note(f"skipped {len(titles)} line(s) above the table: {titles[0]!r}")
        numbers = [str(k + 1) for k in range(len(rows[top]))]
        has_header = options.header is not False
        if options.header is None and named is None and _is_data(rows[top:], options.expected):
            naming = f"the columns are named 1 to {len(numbers)} (--header overrides this)"
            file.note(f"the first row looks like data, so {naming}")
            has_header = False
        self.header = rows[top] if has_header else []
        self.names = [x or f"(column {k + 1})" for k, x in enumerate(self.header)] or numbers
        self.unnamed = set(self.names).difference(self.header or numbers)
        refuse_repeated(self.names, file.source, " If the file has no header, give --no-header.")
        self.body = self._body(rows, top + 1, lines) if has_header else top

    def _body(self, rows: TextRows, body: int, lines: Sequence[int]) -> int:
        """Pass a line of dashes under the header, as in Markdown, and refuse a row of units."""
        under = rows[body] if body < len(rows) else []
        if any("---" in cell for cell in under) and not "".join(under).strip("-:+"):
            self._file.note("skipped the line of dashes under the header")
            body += 1
        first = next((k for k in range(body, len(rows)) if filled(rows[k])), len(rows))
        if self._file.options.header is None and _starts_with_units(rows[first:]):
            raise InputError(
                f"{self._file.source}, line {lines[first]}: {_shown(rows[first])!r} looks like a "
                "row of units. Remove it or, if it is a case, give --header"
            )
        return body

    def find_decimal(self, columns: Iterable[Iterable[str]], delimiter: str) -> str | None:
        """Return the file's decimal mark, which its first numbers with a mark settle for good.

        The likes of 1,234 show none. The delimiter and the model then decide, unless they differ.
        """
        if self._decimal is None:
            in_turn = chain.from_iterable(zip_longest(*map(_marked_numbers, columns)))
            if numbers := set(islice(filter(None, in_turn), cells.CELLS_CONSULTED)):
                self._decimal = self._decimal_of(numbers, _DELIMITERS_MARK.get(delimiter))
        return self._decimal

    def _decimal_of(self, numbers: set[str], usual: str | None) -> str:
        """Return the mark that most `numbers` show. `usual` is the one that suits the delimiter."""
        marks = Counter(map(decimal_evidence, numbers))
        fitted_with = self._file.options.model_decimal
        if marks[","] != marks["."]:
            return "," if marks[","] > marks["."] else "."
        suggested = {mark for mark in (usual, fitted_with) if mark}
        if not marks["?,"] and ("," not in suggested or marks["."]):
            return "."
        # A point between semicolons is as often a fraction's, so the delimiter alone cannot tell.
        if len(suggested) != 1 or not (marks["?,"] or fitted_with):
            example = min(text for text in numbers if decimal_evidence(text) in ("?,", "?."))
            problem = f"{example!r} could be a fraction or thousands"
            raise InputError(f"{self._file.source}: {problem}; give --decimal")
        if not fitted_with:
            reading = "thousands" if usual == "." else "a fraction"
            self._file.note(f"a number such as 1,234 was read as {reading} (see --decimal)")
        return suggested.pop()

    def chunk(
        self, columns: Sequence[Column], start: int, lines: Sequence[int] | None, done: float
    ) -> Chunk:
        """Name the columns, and drop the copies of the header that joining files leaves behind."""
        named = dict(zip(self.names, columns, strict=True))
        size = len(columns[0].codes)
        chunk = Chunk(size, named, self._file.source, start, lines=lines, done=done)
        headed = list(zip(self.header, columns, strict=False))
        if len(headed) < 2 or any(name not in column.texts for name, column in headed):
            return chunk
        copies = np.ones(size, dtype=bool)
        for name, column in headed:
            copies &= column.spread([text == name for text in column.texts], False)
        if copies.any():
            self._file.note("skipped lines that repeat the header")
        return chunk.take(~copies)


def _marked_numbers(texts: Iterable[str]) -> Iterable[str]:
    marked = (text for text in texts if "," in text or "." in text)
    return filter(decimal_evidence, map(tidy, filter(_MARK_AND_DIGIT.search, marked)))


def _shown(row: Sequence[str]) -> str:
    return " ".join(filter(None, row))[:60]


def filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def usual_width(rows: TextRows) -> tuple[int, float]:
    """Return the commonest number of cells in a row, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if filled(row))
    width, count = max(widths.items(), key=lambda entry: entry[::-1], default=(0, 0))
    return width, count / max(widths.total(), 1)


def _early(rows: TextRows) -> list[tuple[int, Sequence[str]]]:
    """Return the rows that could be the header, with their places. Blank ones are no titles."""
    return [*islice(((k, row) for k, row in enumerate(rows) if filled(row)), _MOST_TITLE_ROWS)]


def named_row(rows: TextRows, expected: Sequence[str]) -> int | None:
    """Return the early row that holds the most of the `expected` names, if any does."""
    wanted, keys = set(expected), set(map(name_key, expected))
    scores = [
        (
            # Names in any spelling count first. Ties go to a row that is no lone title, then to
            # exact names, then to the earlier row.
            len(keys & {name_key(tidy(cell)) for cell in set(row)}),
            min(filled(row), 2),
            len(wanted & set(map(tidy, set(row)))),
            -index,
        )
        for index, row in _early(rows)
    ]
    best = max(scores, default=(0,))
    return -best[-1] if best[0] else None


def _first_full_row(rows: TextRows) -> int:
    width, _ = usual_width(rows)
    most = max(filled(row) for row in rows)
    # A title has fewer cells than the table, or is padded to its width with empty ones.
    for index, row in _early(rows):
        if len(row) >= min(width, most) and filled(row) >= min(most, max(2, most / 2)):
            return index
    return next(index for index, row in enumerate(rows) if filled(row))


def _is_data(rows: TextRows, expected: Sequence[str]) -> bool:
    """Whether every cell of the first row recurs in its column, or is a number above numbers."""
    first = rows[0]
    if len(expected) > 1 and all(map(str.isdigit, expected)):
        # The model's columns are numbers, so only those very numbers, in order, are a header.
        return first != [x for x in expected if x in first] or len(first) < len(expected) - 1
    others = [row for row in rows if len(row) == len(first) and row != first]
    numbered = [[str(start + k) for k in range(len(first))] for start in (0, 1)]
    if not others or (first in numbered and len(first) > 1):
        return False
    columns = zip(first, map(set, zip(*others, strict=True)), strict=True)
    return all(x in below or (is_number(x) and any(map(is_number, below))) for x, below in columns)


def _starts_with_units(rows: TextRows) -> bool:
    """Whether the first row has no number or level of its columns, and stands above numbers."""
    if len(rows) < 2 or len(rows[0]) < 2 or any(map(is_number, rows[0])):
        return False
    above_numbers, others = [], []
    for k, cell in enumerate(rows[0]):
        if cell in _GAPS:
            continue
        below = {row[k] for row in rows[1:] if k < len(row)} - _GAPS
        if cell in below and cell not in DASHES:
            return False
        numbers = below.difference(DASHES)
        if len(numbers) > 1 and all(map(is_number, numbers)):
            above_numbers.append(cell)
        elif cell in below:
            return False
        else:
            others.append(cell)
    if all(cell in DASHES or _BRACKETED.fullmatch(cell) for cell in others):
        return bool(above_numbers) or len(others) > 1
    # Beside other words, a dash is a missing number.
    return any(cell not in DASHES for cell in above_numbers)
