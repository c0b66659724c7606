"""Coded rows as a learner sees them: in blocks that may never be in memory together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

from analytic.spec import Rows, limits


class Source(Protocol):
    def reduce[Total](self, stage: str, function: Callable[[Rows], Total]) -> Total:
        """Return the sum of `function` over all the rows, block by block."""


@dataclass(frozen=True, eq=False)
class HeldRows:
    """Rows in memory. They add by merging the equal ones."""

    rows: Rows

    def reduce[Total](self, stage: str, function: Callable[[Rows], Total]) -> Total:
        return function(self.rows)

    def __add__(self, other: Self) -> Self:
        return type(self)(merged_within_limit(self.rows + other.rows))


def merged_within_limit(rows: Rows) -> Rows:
    rows = rows.merged() if rows.size else rows
    limits.HELD_CELLS.enforce(rows.size * len(rows.columns), "this fit holds rows in memory")
    return rows


def gather(source: Source) -> Rows:
    """Return the distinct rows with their weights."""
    return merged_within_limit(source.reduce("Gathering", HeldRows).rows)
