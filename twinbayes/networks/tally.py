"""What is kept of the data: counts that add, and the rows that cannot be counted."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self

import numpy as np

from analytic.networks import incomplete
from analytic.networks.posterior import NetworkPosterior
from analytic.spec import Network, Rows, limits

_NO_ROWS = Rows(0, {})


class Source(Protocol):
    def reduce[Total](self, stage: str, function: Callable[[Rows], Total]) -> Total:
        """Return the sum of `function` over all the rows, block by block."""


@dataclass(frozen=True)
class HeldRows:
    rows: Rows

    def reduce[Total](self, stage: str, function: Callable[[Rows], Total]) -> Total:
        return function(self.rows)


@dataclass(frozen=True, eq=False)
class Tally:
    """All that is kept of the data. Tallies add.

    Attributes
    ----------
    members
        The counts under each network; only AODE has several.
    incomplete
        The distinct rows that would break conjugacy, which `members` then leave out.
    gaps
        By node, the number of rows in which it is unobserved above something observed.
    """

    members: tuple[NetworkPosterior, ...]
    rows: float
    incomplete: Rows = _NO_ROWS
    gaps: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, networks: Sequence[Network], keep_incomplete: bool, rows: Rows) -> Self:
        weights = np.broadcast_to(1.0 if rows.weights is None else rows.weights, rows.size)
        found = {
            name: gap
            for network in networks
            for name, gap in incomplete.gaps(network, rows).items()
        }
        gaps = Counter({name: weights[gap].sum() for name, gap in found.items()})
        counted, kept = (
            incomplete.split(networks[0], rows) if keep_incomplete and found else (rows, _NO_ROWS)
        )
        members = tuple(NetworkPosterior.fit(network, counted) for network in networks)
        return cls(members, rows.total, kept, +gaps)

    def __add__(self, other: Self) -> Self:
        members = tuple(one + two for one, two in zip(self.members, other.members, strict=True))
        kept = self.incomplete + other.incomplete
        return type(self)(
            members, self.rows + other.rows, _within_limit(kept), self.gaps + other.gaps
        )


def _within_limit(rows: Rows) -> Rows:
    rows = rows.merged() if rows.size else rows
    limits.HELD_CELLS.enforce(rows.size * len(rows.columns), "this fit holds rows in memory")
    return rows


@dataclass(frozen=True, eq=False)
class _Gathered:
    rows: Rows

    def __add__(self, other: Self) -> Self:
        return type(self)(_within_limit(self.rows + other.rows))


def gather(source: Source) -> Rows:
    """Return the distinct rows with their weights."""
    return _within_limit(source.reduce("Gathering", _Gathered).rows)


def all_rows(source: Source) -> Rows:
    """Return every row in order, for work that needs them in memory."""
    return source.reduce("Reading", _same)


def _same(rows: Rows) -> Rows:
    return rows
