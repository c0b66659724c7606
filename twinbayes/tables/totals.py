"""Keeps totals, means and footnotes from counting as a table's cases."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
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
_PERHAPS_TOTAL = re.compile(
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


@dataclass(frozen=True)
class _LabelledRow:
    """`numbers` has NaN for a cell that is none, and the unlabelled rows above are summed up."""

    position: int
    label: str
    where: str
    numbers: Array
    above: Array
    means_above: Array


@dataclass(frozen=True)
class _Sums:
    """A table's labelled rows, a summary of each column's other numbers, and its end."""

    rows: list[_LabelledRow]
    sums: Array
    counts: Array
    largest: Array
    last: int

    @property
    def hold_the_sums(self) -> bool:
        """Whether in some column the labelled rows add up to the others, wherever they stand.

        Subtotals do so once, or twice beside a grand total, and exceed every single case.
        """
        numbers = np.nan_to_num([row.numbers for row in self.rows])
        error = _ROUNDING_BY_HAND if len(self.rows) == 1 else _ROUNDING
        equal = [np.isclose(numbers.sum(axis=0), k * self.sums, error, 0) for k in (1, 2)]
        return bool(np.any(np.any(equal, axis=0) & (np.abs(numbers).max(axis=0) > self.largest)))

    @property
    def hold_the_means(self) -> bool:
        """Whether a lone labelled row has the means of the rows above it."""
        row, *others = self.rows
        shown = np.isfinite(row.numbers + row.means_above)
        near = np.allclose(row.numbers[shown], row.means_above[shown], _ROUNDING_BY_HAND, 0)
        return bool(not others and row.numbers[shown].any() and near)


def labels_a_total(text: str) -> bool:
    return bool(_PERHAPS_TOTAL.fullmatch(text))


def without_totals(table: Table) -> Table:
    """Return the table without its totals. Only a label makes it read the table again."""
    totals_by = cache(lambda name: _totals(table, name))

    def read() -> Iterator[tuple[Chunk, float]]:
        end = None
        for whole, done in table.read():
            names = [n for n, x in whole.columns.items() if _labels(x, _PERHAPS_TOTAL).any()]
            totals = [position for name in names for position in totals_by(name)]
            chunk = whole.take(~np.isin(_positions(whole), totals)) if totals else whole
            if len(filled := np.flatnonzero(~chunk.blank_rows())):
                end = chunk, int(filled[-1])
            yield chunk, done
        if end and len(table.names) > 1:
            _refuse_footer(table, *end)

    return replace(table, read=read)


def _labels(column: Column, pattern: re.Pattern[str]) -> Array:
    labels = np.zeros(len(column.values), dtype=bool)
    if not isinstance(column.values, np.ndarray):
        # One search of all the text spares most columns a match for each value.
        text = "\n".join(column.values).lower()
        if any(word in text for word in (*_WORDS, *_COMMON_WORDS)):
            labels[:] = [bool(pattern.fullmatch(value)) for value in column.texts]
    return labels


def _cell(column: Column, row: int) -> str:
    return column.text(column.codes[row]) if column.codes[row] >= 0 else ""


def _positions(chunk: Chunk) -> Array:
    return chunk.start + (np.arange(chunk.size) if chunk.positions is None else chunk.positions)


def _totals(table: Table, name: str) -> list[int]:
    """Return the rows that the column `name` labels as totals; none, if the label is a level.

    Rows are skipped if each holds the sums, and refused if they only seem to.
    """
    doubtful = None
    for pattern in (_PERHAPS_TOTAL, _TOTAL):
        found = _summed(table, name, partial(_labelled, name, pattern))
        rows, sums = found.rows, found.sums
        # A label among no numbers can only be a level.
        if not rows or not (sums.any() or any(np.isfinite(row.numbers).any() for row in rows)):
            continue
        adds_up = _add_up(rows, sums)
        closes = rows[-1].position == found.last and found.counts.max() >= _FEWEST_CASES
        telling = found.hold_the_sums or all("total" in row.label.lower() for row in rows)
        if adds_up.all() and (pattern is _TOTAL or (closes and telling)):
            table.notes.append(f"{table.source}: skipped {len(rows)} row(s) of totals")
            return [row.position for row in rows]
        if pattern is _TOTAL and (len(rows) == 1 or adds_up.mean() >= 0.5):
            raise InputError(
                f"{rows[adds_up.argmin()].where} labels a total, but the row does not hold the "
                f"sums of the others. {_IF_A_CASE}"
            )
        if found.hold_the_sums or found.hold_the_means:
            doubtful = rows[0]
    if doubtful:
        raise InputError(f"{doubtful.where} seems to label a summary of other rows. {_IF_A_CASE}")
    return []


def _refuse_footer(table: Table, chunk: Chunk, row: int) -> None:
    """Refuse a last row that is a footnote, or that has no label but sums up the others."""
    cells = {name: _cell(column, row) for name, column in chunk.columns.items()}
    words = {name: text for name, text in cells.items() if not is_number(text)}
    filled = [name for name, text in cells.items() if text]
    if len(filled) == 1 and _FOOTNOTE.match(cells[filled[0]]):
        where = f"{chunk.where(row, filled[0])}: {cells[filled[0]][:60]!r}"
        raise InputError(f"{where} looks like a footnote. {_IF_A_CASE}")
    if not 0 < len(words) < len(cells) or any(words.values()):
        return
    position, name = _positions(chunk)[row], next(iter(words))
    found = _summed(table, name, lambda part: _positions(part) == position)
    if found.hold_the_sums and found.counts.max() >= _FEWEST_CASES:
        problem = "the last row seems to hold the sums of the others"
        raise InputError(f"{chunk.where(row, name)}: {problem}. {_IF_A_CASE}")


def _labelled(name: str, pattern: re.Pattern[str], chunk: Chunk) -> Array:
    return chunk.columns[name].spread(_labels(chunk.columns[name], pattern), False)


def _summed(table: Table, name: str, label: Callable[[Chunk], Array]) -> _Sums:
    """Sum the rows that `label` does not pick. `name` is the column that messages point to."""
    rows, last = list[_LabelledRow](), 0
    sums, counts, largest = np.zeros((3, len(table.names)))
    for whole, _ in table.read():
        chunk = whole.without_blanks()
        column, positions, labelled = chunk.columns[name], _positions(chunk), label(chunk)
        if len(rows) + labelled.sum() > _MOST_TOTALS:
            return _Sums([], sums, counts, largest, last)
        numbers = np.column_stack([x.spread(x.numbers, np.nan) for x in chunk.columns.values()])
        # Row numbers, which pandas and R write without a name, go on counting in a row of totals.
        numbers[:, [key in table.unnamed for key in chunk.columns]] = np.nan
        with np.errstate(over="ignore", invalid="ignore"):
            counted = ~labelled[:, None] & ~np.isnan(numbers)
            terms = np.where(counted, numbers, 0)
            running = np.vstack([sums, terms]).cumsum(axis=0)
            seen = np.vstack([counts, counted]).cumsum(axis=0)
        for k in np.flatnonzero(labelled).tolist():
            where = f"{chunk.where(k, name)}: {_cell(column, k)!r}"
            means = running[k] / np.where(seen[k] < _FEWEST_CASES, np.nan, seen[k])
            own, above = numbers[k].copy(), running[k].copy()
            rows.append(_LabelledRow(positions[k], _cell(column, k), where, own, above, means))
        sums, counts, last = running[-1], seen[-1], positions.max(initial=last)
        largest = np.maximum(largest, np.abs(terms).max(axis=0, initial=0))
    return _Sums(rows, sums, counts, largest, last)


def _add_up(rows: list[_LabelledRow], sums: Array) -> Array:
    """Return which rows hold the sums of their group, of all rows above, or of the whole table."""
    numbers, above = np.array([row.numbers for row in rows]), np.array([row.above for row in rows])
    with np.errstate(invalid="ignore"):
        groups = np.diff(above, axis=0, prepend=0)
    equal = [
        (np.isclose(numbers, expected, _ROUNDING, 0) | np.isnan(numbers)).all(axis=1)
        for expected in (groups, above, sums)
    ]
    return np.asarray(np.any(equal, axis=0) & ~np.isnan(numbers).all(axis=1))
