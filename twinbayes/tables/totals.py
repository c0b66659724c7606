"""Keeps totals, means and footnotes from counting as a table's cases.

A label such as ``Total`` may also be a level, so the numbers decide. Labelled rows are skipped if
each holds the sums of other rows, refused if they only seem to, and otherwise read as cases.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from analytic.spec import Array, InputError
from twinbayes.tables.cells import is_number
from twinbayes.tables.columns import Chunk, Column, Table

_WORDS = ("total", "totaal", "sum", "summe", "gesamt", "insgesamt", "итого", "合計", "合计")
_TOTAL = re.compile(
    rf"(?:grand |sub-? ?)?(?:total(?:e|es|s|t)|{'|'.join(_WORDS)}):?", re.IGNORECASE
)
# These are as often a level or a name, so only the numbers can show that they label a summary.
_COMMON_WORDS = ("all", "overall", "mean", "average", "avg")
PERHAPS_TOTAL = re.compile(
    rf"{_TOTAL.pattern}|(?:total|{'|'.join(_COMMON_WORDS)})\b.{{0,30}}|.{{0,30}} total:?",
    re.IGNORECASE,
)
_FOOTNOTE = re.compile(rf"{_TOTAL.pattern}$|[*#©].|\w+: ", re.IGNORECASE)
_IF_A_CASE = "Remove it or, if it is a case, give --keep-totals"
# More labelled rows than this are cases, which bounds the memory.
_MOST_TOTALS = 10_000
# A spreadsheet writes sums of fractions with fewer digits than they have.
_ROUNDING = 1e-7
# A person may round a summary to two digits.
_ROUNDING_BY_HAND = 0.02
# With fewer cases than this, one row is too easily the sum or the mean of the others.
_FEWEST_CASES = 3


def without_totals(table: Table) -> Table:
    """Return the table without its totals. Only a label makes it read the table again."""
    totals_by = cache(partial(_totals, table))

    def read() -> Iterator[Chunk]:
        end = None
        for whole in table.read():
            names = [n for n, x in whole.columns.items() if _labels(x, PERHAPS_TOTAL).any()]
            totals = [row for name in names for row in totals_by(name)]
            chunk = whole.take(~np.isin(whole.rows, totals)) if totals else whole
            if len(filled := np.flatnonzero(~chunk.blank_rows())):
                end = chunk, int(filled[-1])
            yield chunk
        if end and len(table.names) > 1:
            _refuse_footer(table, *end)

    return replace(table, read=read)


def _totals(table: Table, name: str) -> list[int]:
    """Return the rows that the column `name` labels as totals; none, if the label is a level."""
    doubtful = None
    for pattern in (PERHAPS_TOTAL, _TOTAL):
        found = _Suspects(table, name, partial(_labelled, name, pattern))
        # A label among no numbers can only be a level.
        if not found.rows or not (found.sums.any() or np.isfinite(found.numbers).any()):
            continue
        adds_up = found.each_adds_up()
        is_last = found.rows[-1] == found.last_row and found.counts.max() >= _FEWEST_CASES
        convincing = found.hold_the_sums() or all("total" in x.lower() for x in found.labels)
        if adds_up.all() and (pattern is _TOTAL or (is_last and convincing)):
            table.notes.append(f"{table.source}: skipped {len(found.rows)} row(s) of totals")
            return found.rows
        if pattern is _TOTAL and (len(found.rows) == 1 or adds_up.mean() >= 0.5):
            problem = "labels a total, but the row does not hold the sums of the others"
            raise InputError(f"{found.places[adds_up.argmin()]} {problem}. {_IF_A_CASE}")
        if found.hold_the_sums() or found.hold_the_means():
            doubtful = found.places[0]
    if doubtful:
        raise InputError(f"{doubtful} seems to label a summary of other rows. {_IF_A_CASE}")
    return []


def _refuse_footer(table: Table, chunk: Chunk, row: int) -> None:
    """Refuse a last row that is a footnote, or that has no label but sums up the others."""
    cells = {name: _cell(column, row) for name, column in chunk.columns.items()}
    words = {name: text for name, text in cells.items() if not is_number(text)}
    filled = [name for name, text in cells.items() if text]
    if len(filled) == 1 and _FOOTNOTE.match(cells[filled[0]]):
        where = f"{chunk.where(row, filled[0])}: {cells[filled[0]][:60]!r}"
        raise InputError(f"{where} looks like a footnote. {_IF_A_CASE}")
    if 0 < len(words) < len(cells) and not any(words.values()):
        name = next(iter(words))
        found = _Suspects(table, name, lambda part: part.rows == chunk.rows[row])
        if found.hold_the_sums() and found.counts.max() >= _FEWEST_CASES:
            problem = "the last row seems to hold the sums of the others"
            raise InputError(f"{chunk.where(row, name)}: {problem}. {_IF_A_CASE}")


class _Suspects:
    """The rows that `picks` suspects of being totals. Messages point to the column `name`.

    `numbers` has their cells, with NaN for one that is no number, and `above` the sums of the
    other rows above each. `sums`, `counts` and `largest` describe all the other rows, by column.
    """

    def __init__(self, table: Table, name: str, picks: Callable[[Chunk], Array]) -> None:
        self.rows, self.labels, self.places = list[int](), list[str](), list[str]()
        self.sums, self.counts, self.largest = np.zeros((3, len(table.names)))
        self.numbers = self.above = self.counts_above = np.zeros((0, len(table.names)))
        self.last_row = 0
        for chunk in map(Chunk.without_blanks, table.read()):
            picked = picks(chunk)
            if len(self.rows) + picked.sum() > _MOST_TOTALS:
                self.rows = []
                return
            self.rows += chunk.rows[picked].tolist()
            self.last_row = chunk.rows.max(initial=self.last_row)
            for k in np.flatnonzero(picked).tolist():
                self.labels.append(_cell(chunk.columns[name], k))
                self.places.append(f"{chunk.where(k, name)}: {self.labels[-1]!r}")
            numbers = np.column_stack([x.spread(x.numbers, np.nan) for x in chunk.columns.values()])
            # Row numbers, which pandas and R write without a name, go on counting among totals.
            numbers[:, [key in table.unnamed for key in chunk.columns]] = np.nan
            self._add(numbers, picked)

    @np.errstate(over="ignore", invalid="ignore")
    def _add(self, numbers: Array, picked: Array) -> None:
        counted = ~picked[:, None] & ~np.isnan(numbers)
        terms = np.where(counted, numbers, 0)
        sums = np.vstack([self.sums, terms]).cumsum(axis=0)
        counts = np.vstack([self.counts, counted]).cumsum(axis=0)
        self.numbers = np.vstack([self.numbers, numbers[picked]])
        self.above = np.vstack([self.above, sums[:-1][picked]])
        self.counts_above = np.vstack([self.counts_above, counts[:-1][picked]])
        self.sums, self.counts = sums[-1], counts[-1]
        self.largest = np.maximum(self.largest, np.abs(terms).max(axis=0, initial=0))

    @np.errstate(invalid="ignore")
    def each_adds_up(self) -> Array:
        """Return which rows hold the sums of their group, of all rows above, or of the table."""
        empty, groups = np.isnan(self.numbers), np.diff(self.above, axis=0, prepend=0)
        equal = [
            (np.isclose(self.numbers, expected, _ROUNDING, 0) | empty).all(axis=1)
            for expected in (groups, self.above, self.sums)
        ]
        return np.any(equal, axis=0) & ~empty.all(axis=1)

    def hold_the_sums(self) -> bool:
        """Whether in some column the rows together add up to the others, wherever they stand.

        Subtotals do so once, or twice beside a grand total, and exceed every single case.
        """
        numbers = np.nan_to_num(self.numbers)
        error = _ROUNDING_BY_HAND if len(self.rows) == 1 else _ROUNDING
        equal = [np.isclose(numbers.sum(axis=0), k * self.sums, error, 0) for k in (1, 2)]
        return bool(np.any(np.any(equal, axis=0) & (np.abs(numbers).max(axis=0) > self.largest)))

    def hold_the_means(self) -> bool:
        """Whether there is one row, and it has the means of the rows above it."""
        numbers, sums, counts = self.numbers[0], self.above[0], self.counts_above[0]
        shown = np.isfinite(numbers + sums) & (counts >= _FEWEST_CASES)
        near = np.allclose(numbers[shown], sums[shown] / counts[shown], _ROUNDING_BY_HAND, 0)
        return bool(len(self.rows) == 1 and numbers[shown].any() and near)


def _labels(column: Column, pattern: re.Pattern[str]) -> Array:
    labels = np.zeros(len(column.values), dtype=bool)
    if not isinstance(column.values, np.ndarray):
        # One search of all the text spares most columns a match for each value.
        text = "\n".join(column.values).lower()
        if any(word in text for word in (*_WORDS, *_COMMON_WORDS)):
            labels[:] = [bool(pattern.fullmatch(value)) for value in column.texts]
    return labels


def _labelled(name: str, pattern: re.Pattern[str], chunk: Chunk) -> Array:
    return chunk.columns[name].spread(_labels(chunk.columns[name], pattern), False)


def _cell(column: Column, row: int) -> str:
    return column.text(column.codes[row]) if column.codes[row] >= 0 else ""
