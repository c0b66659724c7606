"""Finds the header and the decimal mark in the first rows of a sheet or a delimited file."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from analytic.spec import InputError, limits
from twinbayes.tables.cells import (
    DASHES,
    DEFAULT_MISSING,
    SPREADSHEET_ERRORS,
    decimal_evidence,
    is_number,
    name_key,
    tidy,
)
from twinbayes.tables.columns import Chunk, ReadOptions

type TextRows = Sequence[Sequence[str]]

SAMPLE_ROWS = 400
_MOST_TITLE_ROWS = 30
# Spares most prose the slower test of being a number.
_MARK_AND_DIGIT = re.compile(r"[.,]\d|\d[.,]")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
_GAPS = frozenset({"", *DEFAULT_MISSING, *SPREADSHEET_ERRORS})
_DELIMITERS_MARK = {",": ".", ";": ","}


@dataclass(frozen=True)
class Layout:
    """`body` is the index of the first data row; `header` is the header's cells, if any."""

    names: list[str]
    body: int
    header: list[str] | None
    unnamed: frozenset[str]
    notes: list[str]

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def without_headers(self, chunk: Chunk) -> Chunk:
        """Drop copies of the header, which joining files or pasting pages leaves behind."""
        if self.header is None or len(self.header) < 2:
            return chunk
        copies = np.ones(chunk.size, dtype=bool)
        for name, column in zip(self.header, chunk.columns.values(), strict=True):
            if name not in column.texts:
                return chunk
            copies &= column.spread([text == name for text in column.texts], False)
        if copies.any():
            self.note(f"{chunk.source}: skipped lines that repeat the header")
        return chunk.take(~copies)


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
            len(keys & {name_key(tidy(cell)) for cell in row}),
            min(filled(row), 2),
            len(wanted & set(map(tidy, row))),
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


def _looks_like_data(first: Sequence[str], others: TextRows) -> bool:
    """Whether every cell of `first` recurs in its column, or is a number above numbers."""
    others = [row for row in others if len(row) == len(first) and list(row) != list(first)]
    numbered = [[str(start + k) for k in range(len(first))] for start in (0, 1)]
    if not others or (list(first) in numbered and len(first) > 1):
        return False
    columns = zip(first, map(set, zip(*others, strict=True)), strict=True)
    return all(x in below or (is_number(x) and any(map(is_number, below))) for x, below in columns)


def find_layout(
    rows: TextRows, options: ReadOptions, source: str, line_numbers: Sequence[int] = ()
) -> Layout:
    limits.COLUMNS.enforce(max(map(len, rows), default=0), source)
    rows = [[tidy(cell) for cell in row] for row in rows]
    if not any(map(filled, rows)):
        raise InputError(f"{source} is empty")
    # Column numbers are what a file without a header is called by; any row may hold them.
    named = named_row(rows, [name for name in options.expected if not name.isdigit()])
    top = _first_full_row(rows) if named is None or options.header is False else named
    notes = []
    if skipped := [" ".join(filter(None, row)) for row in rows[:top] if filled(row)]:
        example = skipped[0][:60]
        notes.append(f"{source}: skipped {len(skipped)} line(s) above the table: {example!r}")
    first = list(rows[top])
    headless = options.header is None and named is None
    if headless and len(options.expected) > 1 and all(map(str.isdigit, options.expected)):
        # The model's columns are numbers, so only those very numbers, in order, are a header.
        in_order = first == [name for name in options.expected if name in first]
        headless = not in_order or len(first) < len(options.expected) - 1
    elif headless:
        headless = _looks_like_data(first, rows[top + 1 :])
    if headless:
        naming = f"the columns are named 1 to {len(first)} (--header overrides this)"
        notes.append(f"{source}: the first row looks like data, so {naming}")
    if headless or options.header is False:
        return Layout([str(k + 1) for k in range(len(first))], top, None, frozenset(), notes)
    names = [name or f"(column {k + 1})" for k, name in enumerate(first)]
    refuse_repeated(names, source, " If the file has no header, give --no-header.")
    unnamed = frozenset(name for name, cell in zip(names, first, strict=True) if not cell)
    if is_ruled := top + 1 < len(rows) and _is_rule(rows[top + 1]):
        notes.append(f"{source}: skipped the line of dashes under the header")
    body = next((k for k in range(top + 1 + is_ruled, len(rows)) if filled(rows[k])), len(rows))
    if options.header is None and _starts_with_units(rows[body:]):
        units = " ".join(filter(None, rows[body]))[:60]
        raise InputError(
            f"{source}, line {line_numbers[body] if line_numbers else body + 1}: {units!r} looks "
            "like a row of units. Remove it or, if it is a case, give --header"
        )
    return Layout(names, top + 1 + is_ruled, first, unnamed, notes)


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


def _is_rule(row: Sequence[str]) -> bool:
    """Whether it underlines a header, as in Markdown or a database's output."""
    return any("---" in cell for cell in row) and not "".join(row).strip("-:+")


def refuse_repeated(names: Sequence[str], source: str, advice: str = "") -> None:
    limits.COLUMNS.enforce(len(names), source)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{source}: the column name {repeated[0]!r} is repeated.{advice}")


def find_decimal(
    cells: Iterable[str], delimiter: str, model_decimal: str | None, source: str, layout: Layout
) -> str | None:
    """Return the decimal mark that the cells show, or None if no cell is a number with a mark.

    The likes of 1,234 show none. The delimiter and the model then decide, unless they differ.
    """
    marked = {cell for cell in cells if "," in cell or "." in cell}
    texts = {tidy(cell) for cell in marked if _MARK_AND_DIGIT.search(cell)}
    marks = Counter(filter(None, map(decimal_evidence, texts)))
    if not marks:
        return None
    if marks[","] != marks["."]:
        return "," if marks[","] > marks["."] else "."
    if not (marks["?,"] or marks["?."]):
        return "."
    suggested = {_DELIMITERS_MARK.get(delimiter), model_decimal} - {None}
    if not marks["?,"] and ("," not in suggested or marks["."]):
        return "."
    # A point between semicolons is as often a fraction's, so the delimiter alone cannot tell.
    if len(suggested) != 1 or not (marks["?,"] or model_decimal):
        example = min(text for text in texts if decimal_evidence(text) in ("?,", "?."))
        raise InputError(f"{source}: {example!r} could be a fraction or thousands; give --decimal")
    (decimal,) = suggested
    if not model_decimal:
        reading = "thousands" if decimal == "." else "a fraction"
        layout.note(f"{source}: a number such as 1,234 was read as {reading} (see --decimal)")
    return decimal
