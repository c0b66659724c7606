"""Keeps totals, means and footnotes from counting as a table's cases."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from analytic.spec import Array, InputError
from twinbayes.tables.cells import is_number
from twinbayes.tables.columns import Chunk, Column, Table

_WORDS = ("total", "totale", "totals", "totaal", "sum", "summe", "gesamt", "итого", "合計", "合计")
_TOTAL = re.compile(rf"(?:grand |sub-? ?)?(?:{'|'.join(_WORDS)}):?", re.IGNORECASE)
# These are as often a level or a name, so only the sums can show that they label a total.
_PERHAPS_TOTAL = re.compile(
    rf"{_TOTAL.pattern}|all|overall|total\b.{{0,30}}|.{{0,30}} total:?", re.IGNORECASE
)
_SUMMARY = re.compile(rf"{_PERHAPS_TOTAL.pattern}|(?:mean|average|avg):?|", re.IGNORECASE)
_FOOTNOTE = re.compile(rf"{_TOTAL.pattern}$|[*#©].|\w+: ", re.IGNORECASE)
_IF_A_CASE = "Remove it or, if it is a case, give --keep-totals"
# More labelled rows than this are cases, which bounds the memory.
_MOST_TOTALS = 10_000
# A spreadsheet writes sums of fractions with fewer digits than they have.
_ROUNDING = 1e-7
# A person may round a summary to two digits.
_ROUNDING_BY_HAND = 0.02


@dataclass(frozen=True)
class _LabelledRow:
    """`numbers` has NaN for a cell that is none, and `above` sums the unlabelled rows above."""

    position: int
    where: str
    numbers: Array
    above: Array


@dataclass(frozen=True)
class _Sums:
    """A table's labelled rows, the sum and count of each column's other numbers, and its end."""

    rows: list[_LabelledRow]
    sums: Array
    counts: Array
    last: int


def labels_a_total(text: str) -> bool:
    return bool(_TOTAL.fullmatch(text))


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
        if any(word in text for word in (*_WORDS, "all")):
            labels[:] = [bool(pattern.fullmatch(value)) for value in column.texts]
    return labels


def _cell(column: Column, row: int) -> str:
    return column.text(column.codes[row]) if column.codes[row] >= 0 else ""


def _positions(chunk: Chunk) -> Array:
    return chunk.start + (np.arange(chunk.size) if chunk.positions is None else chunk.positions)


def _totals(table: Table, name: str) -> list[int]:
    """Return the rows that the column `name` labels as totals; none, if the label is a level."""
    for pattern in (_PERHAPS_TOTAL, _TOTAL):
        found = _summed(table, name, partial(_labelled, name, pattern))
        rows, sums, last = found.rows, found.sums, found.last
        # A label among no numbers can only be a level.
        if not rows or not (sums.any() or any(np.isfinite(row.numbers).any() for row in rows)):
            continue
        adds_up = _add_up(rows, sums)
        if adds_up.all() and (pattern is _TOTAL or rows[-1].position == last):
            table.notes.append(f"{table.source}: skipped {len(rows)} row(s) of totals")
            return [row.position for row in rows]
        is_level = len(rows) > 1 and adds_up.mean() < 0.5
        if pattern is _TOTAL and not is_level:
            raise InputError(
                f"{rows[adds_up.argmin()].where} labels a total, but the row does not hold the "
                f"sums of the others. {_IF_A_CASE}"
            )
    return []


def _refuse_footer(table: Table, chunk: Chunk, row: int) -> None:
    """Refuse a last row that is a footnote, or that has no plain label but sums up the others."""
    cells = {name: _cell(column, row) for name, column in chunk.columns.items()}
    words = {name: text for name, text in cells.items() if not is_number(text)}
    filled = [name for name, text in cells.items() if text]
    if len(filled) == 1 and _FOOTNOTE.match(cells[filled[0]]):
        where = f"{chunk.where(row, filled[0])}: {cells[filled[0]][:60]!r}"
        raise InputError(f"{where} looks like a footnote. {_IF_A_CASE}")
    if not 0 < len(words) < len(cells) or not all(map(_SUMMARY.fullmatch, words.values())):
        return
    position, name = _positions(chunk)[row], max(words, key=lambda name: words[name])
    found = _summed(table, name, lambda part: _positions(part) == position)
    numbers = found.rows[0].numbers
    shown = np.isfinite(numbers) & (found.counts > 2)
    numbers, sums = numbers[shown], found.sums[shown]
    # Without a label, a row near the means is just an ordinary case.
    summaries = (sums, sums / found.counts[shown]) if words[name] else (sums,)
    tolerance = _ROUNDING_BY_HAND if words[name] else _ROUNDING
    if numbers.any() and any(np.allclose(numbers, x, tolerance, 0) for x in summaries):
        problem = "the last row seems to hold the sums or means of the others"
        raise InputError(f"{chunk.where(row, name)}: {problem}. {_IF_A_CASE}")


def _labelled(name: str, pattern: re.Pattern[str], chunk: Chunk) -> Array:
    return chunk.columns[name].spread(_labels(chunk.columns[name], pattern), False)


def _summed(table: Table, name: str, label: Callable[[Chunk], Array]) -> _Sums:
    """Sum the rows that `label` does not pick. `name` is the column that messages point to."""
    rows, last = list[_LabelledRow](), 0
    sums, counts = np.zeros((2, len(table.names)))
    for whole, _ in table.read():
        chunk = whole.without_blanks()
        column, positions, labelled = chunk.columns[name], _positions(chunk), label(chunk)
        if len(rows) + labelled.sum() > _MOST_TOTALS:
            return _Sums([], sums, counts, last)
        numbers = np.column_stack([x.spread(x.numbers, np.nan) for x in chunk.columns.values()])
        # Row numbers, which pandas and R write without a name, go on counting in a row of totals.
        numbers[:, [key in table.unnamed for key in chunk.columns]] = np.nan
        with np.errstate(over="ignore", invalid="ignore"):
            terms = np.where(labelled[:, None] | np.isnan(numbers), 0, numbers)
            running = np.vstack([sums, terms]).cumsum(axis=0)
        for k in np.flatnonzero(labelled).tolist():
            where = f"{chunk.where(k, name)}: {_cell(column, k)!r}"
            rows.append(_LabelledRow(positions[k], where, numbers[k].copy(), running[k].copy()))
        sums, last = running[-1], positions.max(initial=last)
        counts += np.isfinite(numbers[~labelled]).sum(axis=0)
    return _Sums(rows, sums, counts, last)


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
