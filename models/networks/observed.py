"""The PyMC side's own indexing and counting of coded rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from analytic.spec import MISSING, Array, Leaf, Network, Node, Rows

# Past this many, the rows of one cell or class become a few weighted observations.
_MOST_SEPARATE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Observed:
    """One variable's observations: the table row and the value of each, and its case.

    A value is a state, a word, a number or a count. `factorials` holds the weighted log(count!)
    of observations that stand for many counts.
    """

    row: Array
    value: Array
    weight: Array | None
    case: Array | None = None
    factorials: Array | None = None

    @classmethod
    def of(cls, network: Network, variable: Node | Leaf, rows: Rows) -> Self:
        node = variable if isinstance(variable, Node) else network.leaf_as_node(variable)
        case, value, weight = _values(variable, rows)
        parents = [rows.codes(name)[case] for name in node.parents]
        if not (kept := np.logical_and.reduce([codes != MISSING for codes in parents])).all():
            case, value, parents = case[kept], value[kept], [codes[kept] for codes in parents]
            weight = None if weight is None else weight[kept]
        row = np.broadcast_to(network.row_of_combination(node)[tuple(parents)], value.shape)
        if rows.weights is not None:
            weight = rows.weights[case] * (1 if weight is None else weight)
        return cls(row, value, weight, case)

    @classmethod
    def from_statistics(cls, kind: str, table: Array) -> Self:
        """Return weighted observations with the same likelihood as a table of statistics."""
        if kind == "numeric":
            (row,) = np.nonzero(table[:, 0])
            count, mean, squares = table[row].T
            sd = np.sqrt(squares / count)
            return cls(np.tile(row, 2), np.r_[mean - sd, mean + sd], np.tile(count / 2, 2))
        if kind == "counts":
            (row,) = np.nonzero(table[:, 1])
            events, count, factorials = table[row].T
            return cls(row, events / count, count, factorials=factorials)
        row, state = np.nonzero(table)
        return cls(row, state, table[row, state])

    @property
    def weights(self) -> Array:
        return np.ones(len(self.row)) if self.weight is None else self.weight

    @property
    def log_factorials(self) -> Array:
        if self.factorials is not None:
            return self.factorials
        return np.asarray(self.weights * special.gammaln(self.value + 1.0))

    def statistics(self, kind: str, shape: tuple[int, int]) -> Array:
        """Return counts by row and state, or a leaf's three sums for each row."""

        def total(values: Array) -> Array:
            return np.bincount(self.row, values, shape[0]).astype(float)

        if kind == "counts":
            sums = (self.weights * self.value, self.weights, self.log_factorials)
            return np.column_stack([total(values) for values in sums])
        if kind == "numeric":
            count, origin = total(self.weights), self.value[0] if len(self.value) else 0.0
            mean = origin + total(self.weights * (self.value - origin)) / np.maximum(count, 1e-300)
            return np.column_stack(
                [count, mean, total(self.weights * (self.value - mean[self.row]) ** 2)]
            )
        table = np.zeros(shape[0] * shape[1])
        np.add.at(
            table, self.row * shape[1] + self.value, 1.0 if self.weight is None else self.weight
        )
        return table.reshape(shape)


def _values(variable: Node | Leaf, rows: Rows) -> tuple[Array, Array, Array | None]:
    """Return the case and value of each observation and, for words, how often each occurs."""
    column = rows.columns.get(variable.name)
    if column is None:
        return np.zeros(0, dtype=int), np.zeros(0, dtype=int), None
    if column.ndim == 2:
        words = column.tocoo()
        return words.row, words.col, words.data
    case = np.flatnonzero(column != MISSING if isinstance(variable, Node) else ~np.isnan(column))
    return case, column if len(case) == rows.size else column[case], None


def kind_of(variable: Node | Leaf) -> str:
    return variable.kind if isinstance(variable, Leaf) else "categorical"


def shape_of(network: Network, variable: Node | Leaf) -> tuple[int, int]:
    return network.shape(variable) if isinstance(variable, Node) else network.leaf_shape(variable)


def observe(network: Network, data: Rows | Mapping[str, Array]) -> dict[str, Observed]:
    """Return every variable's observations, from rows or from stored statistics."""
    observed = {}
    for variable in network.variables:
        kind = kind_of(variable)
        if not isinstance(data, Rows):
            observed[variable.name] = Observed.from_statistics(kind, data[variable.name])
            continue
        seen = Observed.of(network, variable, data)
        if data.size > _MOST_SEPARATE_ROWS:
            seen = Observed.from_statistics(
                kind, seen.statistics(kind, shape_of(network, variable))
            )
        observed[variable.name] = seen
    return observed
