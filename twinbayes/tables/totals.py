"""Takes rows of totals out of a table, in which they would count as cases."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from analytic.spec import Array, InputError
from twinbayes.tables.columns import Chunk, Column, Table

_WORDS = ("total", "totale", "totals", "totaal", "sum", "summe", "gesamt", "итого", "合計", "合计")
_TOTAL = re.compile(rf"(?:grand |sub-? ?)?(?:{'|'.join(_WORDS)}):?", re.IGNORECASE)
# These are as often a level or a name, so only the sums can show that they label a total.
_PERHAPS_TOTAL = re.compile(
    rf"{_TOTAL.pattern}|all|overall|total\b.{{0,30}}|.{{0,30}} total:?", re.IGNORECASE
)
# More labelled rows than this are cases, which bounds the memory.
_MOST_TOTALS = 10_000
# A spreadsheet writes sums of fractions with fewer digits than they have.
_ROUNDING = 1e-7


@dataclass(frozen=True)
class _LabelledRow:
    """`numbers` has NaN for a cell that is none, and `above` sums the unlabelled rows above."""

    position: int
    where: str
    numbers: Array
    above: Array


def labels_a_total(text: str) -> bool:
    return bool(_TOTAL.fullmatch(text))


def without_totals(table: Table) -> Table:
    """Return the table without its totals. Only a label makes it read the table again."""
    totals_by = cache(lambda name: _totals(table, name))

    def read() -> Iterator[tuple[Chunk, float]]:
        for chunk, done in table.read():
            names = [n for n, x in chunk.columns.items() if _labels(x, _PERHAPS_TOTAL).any()]
            totals = [position for name in names for position in totals_by(name)]
            yield chunk.take(~np.isin(_positions(chunk), totals)) if totals else chunk, done

    return replace(table, read=read)


def _labels(column: Column, pattern: re.Pattern[str]) -> Array:
    labels = np.zeros(len(column.values), dtype=bool)
    if not isinstance(column.values, np.ndarray):
        # One search of all the text spares most columns a match for each value.
        text = "\n".join(column.values).lower()
        if any(word in text for word in (*_WORDS, "all")):
            labels[:] = [bool(pattern.fullmatch(value)) for value in column.texts]
    return labels


def _positions(chunk: Chunk) -> Array:
    return chunk.start + (np.arange(chunk.size) if chunk.positions is None else chunk.positions)


def _totals(table: Table, name: str) -> list[int]:
    """Return the rows that the column `name` labels as totals; none, if the label is a level."""
    for pattern in (_PERHAPS_TOTAL, _TOTAL):
        rows, sums, last = _labelled_rows(table, name, pattern)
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
                "sums of the others. Remove it or, if it is a case, give --keep-totals"
            )
    return []


def _labelled_rows(
    table: Table, name: str, pattern: re.Pattern[str]
) -> tuple[list[_LabelledRow], Array, int]:
    """Return the labelled rows, the sums of all others, and the position of the last row."""
    rows, sums, last = list[_LabelledRow](), np.zeros(len(table.names)), 0
    for whole, _ in table.read():
        chunk = whole.without_blanks()
        column, positions = chunk.columns[name], _positions(chunk)
        labelled = column.spread(_labels(column, pattern), False)
        if len(rows) + labelled.sum() > _MOST_TOTALS:
            return [], sums, last
        numbers = np.column_stack([x.spread(x.numbers, np.nan) for x in chunk.columns.values()])
        # Row numbers, which pandas and R write without a name, go on counting in a row of totals.
        numbers[:, [key in table.unnamed for key in chunk.columns]] = np.nan
        with np.errstate(over="ignore", invalid="ignore"):
            terms = np.where(labelled[:, None] | np.isnan(numbers), 0, numbers)
            running = np.vstack([sums, terms]).cumsum(axis=0)
        for k in np.flatnonzero(labelled).tolist():
            where = f"{chunk.where(k, name)}: {column.text(column.codes[k])!r}"
            rows.append(_LabelledRow(positions[k], where, numbers[k].copy(), running[k].copy()))
        sums, last = running[-1], positions.max(initial=last)
    return rows, sums, last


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
