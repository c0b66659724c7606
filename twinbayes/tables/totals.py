"""Notices a row of totals, which would be counted as one more case."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from twinbayes.tables.columns import Chunk, Column, Table

_TOTALS = frozenset({"total", "totals", "grand total", "sum"})


def noting_totals(table: Table) -> Table:
    """Return the table, which now gains a note when a row that is led by ``Total`` is read."""
    first_named = next((k for k, name in enumerate(table.names) if name not in table.unnamed), 0)
    leading = table.names[: first_named + 1]

    def read() -> Iterator[tuple[Chunk, float]]:
        for chunk, done in table.read():
            for name in leading:
                for word in _totals_in(chunk.columns[name]):
                    note = f"{name}: {word!r} was read as a level; remove any row of totals"
                    if note not in table.notes:
                        table.notes.append(note)
            yield chunk, done

    return replace(table, read=read)


def _totals_in(column: Column) -> list[str]:
    if isinstance(column.values, np.ndarray):
        return []
    return sorted(_TOTALS.intersection(text.casefold().rstrip(":") for text in column.texts))
