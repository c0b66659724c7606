"""Each kind of variable in PyMC: how it is counted, its prior, and its likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy import sparse, special

from analytic.spec import MISSING, Array, Network, Node, Rows
from models.naming import safe_names
from models.networks.observed import ObservedCells

#: Cases, or the statistics that a model file stores for each variable.
type NetworkData = Rows | Mapping[str, Array]
type Coords = dict[str, list[str]]

# Past this many, the rows of one cell or class become a few weighted observations.
_MOST_SEPARATE_ROWS = 20_000
# A Categorical takes a copy of its row for each case, which a vocabulary makes too large.
_MOST_CATEGORICAL_STATES = 200


@dataclass(frozen=True, eq=False)
class VariableModel(ABC):
    """A node or a leaf. Its parameters are an array with a row for each condition."""

    network: Network
    safe: Mapping[str, str]
    node: Node
    leaf_prior: tuple[float, ...] = ()

    def name(self, role: str) -> str:
        """Return a name for PyMC. Each role has its own prefix, so none can collide."""
        return f"{role}_{self.safe[self.node.name]}"

    @property
    def _row_coords(self) -> Coords:
        """The dim, if any, that runs over the rows of the parameters."""
        parents = self.node.parents
        if len(parents) == 1 and self.node.shared_rows is None:
            return {f"state_{self.safe[parents[0]]}": list(self.network.node(parents[0]).states)}
        return {self.name("given"): self.network.row_labels(self.node)} if parents else {}

    @property
    def is_constant(self) -> bool:
        """Whether it has one possible value, and so neither parameters nor a likelihood."""
        return len(self.node.states) == 1

    @property
    def shape(self) -> tuple[int, int]:
        return self.network.shape(self.node)

    def observe(self, rows: Rows) -> ObservedCells:
        """Return the observations in the cases that show the variable and all its parents."""
        column, nothing = rows.columns.get(self.node.name), np.zeros(0, dtype=int)
        case, value, weight = (nothing, nothing, None) if column is None else self._values(column)
        parents = [rows.codes(name)[case] for name in self.node.parents]
        if not (kept := np.logical_and.reduce([codes != MISSING for codes in parents])).all():
            case, value, parents = case[kept], value[kept], [codes[kept] for codes in parents]
            weight = None if weight is None else weight[kept]
        row = self.network.row_of_combination(self.node)[tuple(parents)]
        if rows.weights is not None:
            weight = rows.weights[case] * (1 if weight is None else weight)
        return ObservedCells(np.broadcast_to(row, value.shape), value, weight, case)

    def data(self, seen: ObservedCells) -> dict[str, Array]:
        """Return observations under the names that the model has for them."""
        # Counts and weights are floats, because PyMC would wrap an integer past 2**31.
        value_type = "int32" if self.node.states else "float64"
        roles = {"row": seen.row.astype("int32"), "value": seen.value.astype(value_type)}
        if seen.weight is not None:
            roles["weight"] = seen.weight.astype("float64")
        return {self.name(role): values for role, values in roles.items()}

    def add_to(self, model: pm.Model, seen: ObservedCells) -> None:
        """Add the prior, and a term for each observation."""
        with model:
            for name, values in self.data(seen).items():
                pm.Data(name, values)
            self._add(model, model[self.name("row")], model[self.name("value")])

    def _add_seen(self, model: pm.Model, dist: pm.Distribution, **given: TensorVariable) -> None:
        value, weight = model[self.name("value")], model.named_vars.get(self.name("weight"))
        if weight is None:
            dist(self.name("seen"), **given, observed=value)
        else:
            pm.Potential(self.name("seen"), weight * pm.logp(dist.dist(**given), value))

    def _values(self, column: Array) -> tuple[Array, Array, Array | None]:
        """Return the case and value of each observation and, for words, how often each occurs."""
        case = np.flatnonzero(column != MISSING if self.node.states else ~np.isnan(column))
        return case, column if len(case) == len(column) else column[case], None

    @abstractmethod
    def _add(self, model: pm.Model, row: TensorVariable, value: TensorVariable) -> None: ...

    @abstractmethod
    def statistics(self, seen: ObservedCells) -> Array:
        """Return the sufficient statistics, with a row for each condition."""

    @abstractmethod
    def from_statistics(self, table: Array) -> ObservedCells:
        """Return weighted observations with the same likelihood as a table of statistics."""

    @abstractmethod
    def point(self, parameters: Array) -> dict[str, Array]:
        """Return parameters as values of the readable model's variables."""

    @abstractmethod
    def read(self, posterior: Mapping[str, Array]) -> Array:
        """Return the readable model's draws by chain, draw and row; of a table, their logs."""

    @abstractmethod
    def labelled(self, draws: Array) -> tuple[dict[str, Array], Coords]:
        """Return what `read` gives under the names that users see, and its dims' coordinates."""


class CategoricalModel(VariableModel):
    """A Dirichlet row for each condition; with two states, a Beta for the second."""

    def statistics(self, seen: ObservedCells) -> Array:
        rows, states = self.shape
        counts = np.bincount(seen.row * states + seen.value, seen.weight, rows * states)
        return counts.astype(float).reshape(rows, states)

    def from_statistics(self, table: Array) -> ObservedCells:
        row, state = np.nonzero(table)
        return ObservedCells(row, state, table[row, state])

    @property
    def _binary(self) -> bool:
        return len(self.node.states) == 2

    def _add(self, model: pm.Model, row: TensorVariable, value: TensorVariable) -> None:
        table = self._add_table(model)
        if len(self.node.states) > _MOST_CATEGORICAL_STATES:
            weight = model.named_vars.get(self.name("weight"), 1)
            pm.Potential(self.name("seen"), weight * pt.log(table[row, value]))
        else:
            self._add_seen(model, pm.Bernoulli if self._binary else pm.Categorical, p=table[row])

    def _add_table(self, model: pm.Model) -> TensorVariable:
        if self.node.fixed is not None:
            table = np.array(self.node.fixed)
            return pt.as_tensor(table[:, 1] if self._binary else table)
        rows, states = self._row_coords, {self.name("state"): list(self.node.states)}
        model.add_coords(rows | states)
        weights, dims = self.network.prior_weights(self.node), (*rows, *states)
        prior = self._add_prior(weights if rows else weights[0], dims)
        return prior if rows else prior[None]

    def _add_prior(self, weights: Array, dims: tuple[str, ...] = ()) -> TensorVariable:
        if self._binary:
            return pm.Beta(self.name("p"), weights[..., 1], weights[..., 0], dims=dims[:-1] or None)
        return pm.Dirichlet(self.name("p"), weights, dims=dims or None)

    def point(self, parameters: Array) -> dict[str, Array]:
        table = parameters if self.node.parents else parameters[0]
        return {self.name("p"): table[..., 1] if self._binary else table}

    def read(self, posterior: Mapping[str, Array]) -> Array:
        draws, binary = posterior[self.name("p")], self._binary
        with np.errstate(divide="ignore"):
            logs = np.stack([np.log1p(-draws), np.log(draws)], -1) if binary else np.log(draws)
        return logs.reshape(*draws.shape[:2], *self.shape)

    def labelled(self, draws: Array) -> tuple[dict[str, Array], Coords]:
        states = {self.name("state"): list(self.node.states)}
        return {self.name("p"): np.exp(draws)}, self._row_coords | states


@dataclass(frozen=True, eq=False)
class StackedTables(CategoricalModel):
    """Several tables with one prior, as one table that has the rows of each in turn."""

    copies: int = 1

    def _add_table(self, model: pm.Model) -> TensorVariable:
        return self._add_prior(np.tile(self.network.prior_weights(self.node), (self.copies, 1)))

    def point(self, parameters: Array) -> dict[str, Array]:
        return {self.name("p"): parameters[..., 1] if self._binary else parameters}


class TextModel(CategoricalModel):
    """A table whose states are words, of which a case shows many."""

    def _values(self, column: sparse.csr_array) -> tuple[Array, Array, Array | None]:
        words = column.tocoo()
        return words.row, words.col, words.data

    def observe(self, rows: Rows) -> ObservedCells:
        return super().observe(rows).weighted()


class MeasureModel(VariableModel):
    """A leaf that holds a number, with the parameters in `roles` for each class."""

    roles: ClassVar[tuple[str, ...]]

    def _total(self, seen: ObservedCells, values: Array) -> Array:
        return np.bincount(seen.row, values, self.shape[0]).astype(float)

    def _add_dims(self, model: pm.Model) -> tuple[str, ...]:
        rows = self._row_coords or {"pooled": ["all"]}
        model.add_coords(rows)
        return tuple(rows)

    def point(self, parameters: Array) -> dict[str, Array]:
        return {self.name(role): parameters[..., k] for k, role in enumerate(self.roles)}

    def read(self, posterior: Mapping[str, Array]) -> Array:
        return np.stack([posterior[self.name(role)] for role in self.roles], axis=-1)

    def labelled(self, draws: Array) -> tuple[dict[str, Array], Coords]:
        return self.point(draws), self._row_coords


class NumericModel(MeasureModel):
    """A Normal with a Normal-Inverse-Gamma prior. Statistics: count, mean, squares about it."""

    roles = ("mu", "variance")

    def statistics(self, seen: ObservedCells) -> Array:
        # Sums are taken from the first value, which keeps their digits far from zero.
        count, origin = self._total(seen, seen.weights), seen.value[0] if len(seen.value) else 0.0
        sums = self._total(seen, seen.weights * (seen.value - origin))
        mean = origin + sums / np.where(count > 0, count, 1)
        squares = self._total(seen, seen.weights * (seen.value - mean[seen.row]) ** 2)
        return np.column_stack([count, mean, squares])

    def from_statistics(self, table: Array) -> ObservedCells:
        (row,) = np.nonzero(table[:, 0])
        count, mean, squares = table[row].T
        sd = np.sqrt(squares / count)
        return ObservedCells(np.tile(row, 2), np.r_[mean - sd, mean + sd], np.tile(count / 2, 2))

    def _add(self, model: pm.Model, row: TensorVariable, value: TensorVariable) -> None:
        (mean, kappa, shape, scale), dims = self.leaf_prior, self._add_dims(model)
        variance = pm.InverseGamma(self.name("variance"), shape, scale, dims=dims)
        mu = pm.Normal(self.name("mu"), mean, pt.sqrt(variance / kappa), dims=dims)
        self._add_seen(model, pm.Normal, mu=mu[row], sigma=pt.sqrt(variance[row]))


class CountModel(MeasureModel):
    """A Poisson with a Gamma prior. Statistics: events, cases, and the sum of log(count!)."""

    roles = ("rate",)

    @staticmethod
    def _factorials(seen: ObservedCells) -> Array:
        if seen.factorials is not None:
            return seen.factorials
        return seen.weights * special.gammaln(seen.value + 1.0)

    def statistics(self, seen: ObservedCells) -> Array:
        terms = (seen.weights * seen.value, seen.weights, self._factorials(seen))
        return np.column_stack([self._total(seen, values) for values in terms])

    def from_statistics(self, table: Array) -> ObservedCells:
        (row,) = np.nonzero(table[:, 1])
        events, count, factorials = table[row].T
        return ObservedCells(row, events / count, count, factorials=factorials)

    def data(self, seen: ObservedCells) -> dict[str, Array]:
        if seen.weight is None:
            return super().data(seen)
        return super().data(seen) | {self.name("factorials"): self._factorials(seen)}

    def _add(self, model: pm.Model, row: TensorVariable, value: TensorVariable) -> None:
        rate = pm.Gamma(self.name("rate"), *self.leaf_prior, dims=self._add_dims(model))[row]
        if self.name("weight") in model.named_vars:
            # A weighted value can be a mean of counts, which pm.Poisson would round.
            kernel = model[self.name("weight")] * (value * pt.log(rate) - rate)
            pm.Potential(self.name("seen"), kernel - model[self.name("factorials")])
        else:
            self._add_seen(model, pm.Poisson, mu=rate)


_LEAF_MODELS: dict[str, type[VariableModel]] = {
    "numeric": NumericModel,
    "counts": CountModel,
    "text": TextModel,
}


def variable_models(network: Network) -> dict[str, VariableModel]:
    safe = safe_names(variable.name for variable in network.variables)
    return {node.name: CategoricalModel(network, safe, node) for node in network.nodes} | {
        leaf.name: _LEAF_MODELS[leaf.kind](network, safe, network.leaf_as_node(leaf), leaf.prior)
        for leaf in network.leaves
    }


def observe(
    network: Network, data: NetworkData, *, grouped: bool = False
) -> dict[str, ObservedCells]:
    """Return every variable's observations, from rows or from stored statistics.

    With `grouped`, even a few rows become weighted observations.
    """

    def observations(variable: VariableModel) -> ObservedCells:
        if not isinstance(data, Rows):
            return variable.from_statistics(data[variable.node.name])
        if grouped or data.size > _MOST_SEPARATE_ROWS:
            return variable.from_statistics(variable.statistics(variable.observe(data)))
        return variable.observe(data)

    return {name: observations(variable) for name, variable in variable_models(network).items()}
