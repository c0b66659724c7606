"""What is kept of the data: counts that add, and the rows that cannot be counted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from analytic.networks import incomplete
from analytic.networks.posterior import NetworkPosterior
from analytic.networks.structures.source import merged_within_limit
from analytic.spec import Network, Rows

_NO_ROWS = Rows(0, {})


@dataclass(frozen=True, eq=False)
class Tally:
    """All that is kept of the data. Tallies add.

    Attributes
    ----------
    members
        The counts under each network; only an ensemble has several.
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
        by_network = (incomplete.gaps(network, rows) for network in networks)
        masks = {name: gap for gaps in by_network for name, gap in gaps.items()}
        gaps = Counter({name: weights[gap].sum() for name, gap in masks.items()})
        counted, kept = rows, _NO_ROWS
        if keep_incomplete and masks:
            counted, kept = incomplete.split(networks[0], rows)
        members = tuple(NetworkPosterior.fit(network, counted) for network in networks)
        return cls(members, rows.total, kept, +gaps)

    def __add__(self, other: Self) -> Self:
        members = tuple(one + two for one, two in zip(self.members, other.members, strict=True))
        kept = merged_within_limit(self.incomplete + other.incomplete)
        return type(self)(members, self.rows + other.rows, kept, self.gaps + other.gaps)
