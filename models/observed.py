"""The PyMC side's own indexing and counting of coded rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from analytic.spec import MISSING, Array, Network, Node, Rows

# Past this many, repeats of one cell become a single weighted observation.
_MOST_SEPARATE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Observed:
    """One node's observations: the table row and state of each, and the case it came from."""

    row: Array
    state: Array
    weight: Array | None
    case: Array | None = None

    @classmethod
    def of(cls, network: Network, node: Node, rows: Rows) -> Self:
        family = [rows.codes(name) for name in (*node.parents, node.name)]
        case = np.flatnonzero(np.logical_and.reduce([column != MISSING for column in family]))
        *parents, state = (column if len(case) == rows.size else column[case] for column in family)
        row = np.broadcast_to(network.row_of_combination(node)[tuple(parents)], state.shape)
        return cls(row, state, None if rows.weights is None else rows.weights[case], case)

    @classmethod
    def from_counts(cls, counts: Array) -> Self:
        row, state = np.nonzero(counts)
        return cls(row, state, counts[row, state])

    def counts(self, shape: tuple[int, int]) -> Array:
        table = np.zeros(shape[0] * shape[1])
        np.add.at(
            table, self.row * shape[1] + self.state, 1.0 if self.weight is None else self.weight
        )
        return table.reshape(shape)


def observe(network: Network, rows: Rows) -> dict[str, Observed]:
    """Return every node's observations, row by row unless there are very many."""
    observed = {}
    for node in network.nodes:
        seen = Observed.of(network, node, rows)
        if rows.size > _MOST_SEPARATE_ROWS:
            seen = Observed.from_counts(seen.counts(network.shape(node)))
        observed[node.name] = seen
    return observed
