"""Each kind of variable on PyMC's side: its observations, its prior and its likelihood.

Parameters and hyperparameters are arrays with a row for each condition. Hyperparameters are those
of the variable's conjugate family, such as a table's Dirichlet weights. A method that takes them
works out from them what a check needs, and owes nothing to the closed form.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy import sparse, special, stats

from analytic.spec import MISSING, Array, Frozen, Network, Node, Rows
from models.naming import safe_names
from models.tables import draw_log_dirichlet, pool, random_table

type Coords = dict[str, list[str]]
type Tensors = Mapping[str, TensorVariable]

# A Categorical takes a copy of its row for each case, which a vocabulary makes too large.
_MOST_CATEGORICAL_STATES = 200


@dataclass(frozen=True, eq=False)
class ObservedCells:
    """The table row and the value of each observation, and its case.

    A value is a state, a word, a number or a count. `factorials` holds the weighted log(count!)
    of observations that stand for many counts.
    """

    row: Array
    value: Array
    weight: Array | None
    case: Array | None = None
    factorials: Array | None = None

    @property
    def weights(self) -> Array:
        return np.ones(len(self.row)) if self.weight is None else self.weight

    def weighted(self) -> Self:
        return replace(self, weight=self.weights)


@dataclass(frozen=True, eq=False)
class VariableModel(ABC):
    """A node or a leaf, with the hyperparameters of its `prior`. `safe` has the names for PyMC."""

    network: Network
    safe: Mapping[str, str]
    node: Node
    prior: Array

    def name(self, role: str) -> str:
        """Return a name for PyMC. Each role has its own prefix, so none can collide."""
        return f"{role}_{self.safe[self.node.name]}"

    @property
    def coords(self) -> Coords:
        """The dims of the parameters. Without parents there is none for the rows."""
        parents = self.node.parents
        if len(parents) == 1 and self.node.shared_rows is None:
            return {f"state_{self.safe[parents[0]]}": list(self.network.node(parents[0]).states)}
        return {self.name("given"): self.network.row_labels(self.node)} if parents else {}

    @property
    def kind(self) -> Hashable:
        """A key that is equal for variables to which `add` gives the same graph."""
        return type(self), self.node.fixed is None, self._binary, self._wide

    @property
    def _binary(self) -> bool:
        return len(self.node.states) == 2

    @property
    def _wide(self) -> bool:
        return len(self.node.states) > _MOST_CATEGORICAL_STATES

    @property
    def labels(self) -> list[str]:
        """The name of each cell of a table, row by row."""
        return self.network.cell_labels(self.node)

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

    def _values(self, column: Array) -> tuple[Array, Array, Array | None]:
        """Return the case and value of each observation and, for words, how often each occurs."""
        case = np.flatnonzero(column != MISSING if self.node.states else ~np.isnan(column))
        return case, column if len(case) == len(column) else column[case], None

    def data(self, seen: ObservedCells) -> dict[str, Array]:
        """Return observations by their role in the likelihood."""
        # Counts and weights are floats, because PyMC would wrap an integer past 2**31.
        value_type = "int32" if self.node.states else "float64"
        roles = {"row": seen.row.astype("int32"), "value": seen.value.astype(value_type)}
        return roles if seen.weight is None else roles | {"weight": seen.weight.astype("float64")}

    @abstractmethod
    def add(self, prior: Any, data: Tensors, dims: tuple[str, ...] = ()) -> None:
        """Add the prior to the current model, and a term for each observation in `data`."""

    def _add_seen(self, data: Tensors, dist: pm.Distribution, **given: TensorVariable) -> None:
        if "weight" in data:
            terms = data["weight"] * pm.logp(dist.dist(**given), data["value"])
            pm.Potential(self.name("seen"), terms)
        else:
            dist(self.name("seen"), **given, observed=data["value"])

    @abstractmethod
    def statistics(self, seen: ObservedCells) -> Array:
        """Return the sufficient statistics, with a row for each condition."""

    @abstractmethod
    def from_statistics(self, table: Array) -> ObservedCells:
        """Return weighted observations with the same likelihood as a table of statistics."""

    @abstractmethod
    def updated(self, seen: ObservedCells) -> Array:
        """Return the hyperparameters after the observations, by the conjugate update."""

    @abstractmethod
    def describe(self, index: int) -> str:
        """Begin a sentence that gives one of the hyperparameters, counted flat."""

    @abstractmethod
    def normaliser_size(self, hyper: Array) -> float:
        """Return the size of the terms that cancel inside a density with these hyperparameters."""

    @abstractmethod
    def random_parameters(self, rng: np.random.Generator) -> Array:
        """Return parameters at which to compare densities, chosen without any posterior."""

    @abstractmethod
    def point(self, parameters: Array) -> dict[str, Array]:
        """Return parameters as values of the readable model's variables."""

    @abstractmethod
    def read(self, posterior: Mapping[str, Array]) -> Array:
        """Return the readable model's draws by chain, draw and row; of a table, their logs."""


class TableModel(VariableModel):
    """A Dirichlet row for each condition; with two states, a Beta for the second.

    A fixed node has no parameters, and its `prior` holds its probabilities.
    """

    @property
    def coords(self) -> Coords:
        return super().coords | {self.name("state"): list(self.node.states)}

    def add(self, prior: Any, data: Tensors, dims: tuple[str, ...] = ()) -> None:
        if self.node.fixed is not None:
            table = prior[..., 1] if self._binary else prior
        elif self._binary:
            table = pm.Beta(self.name("p"), prior[..., 1], prior[..., 0], dims=dims[:-1] or None)
        else:
            table = pm.Dirichlet(self.name("p"), prior, dims=dims or None)
        table = pt.atleast_Nd(table, n=1 if self._binary else 2)
        if self._wide:
            logs = pt.log(table[data["row"], data["value"]])
            pm.Potential(self.name("seen"), data.get("weight", 1) * logs)
        else:
            dist = pm.Bernoulli if self._binary else pm.Categorical
            self._add_seen(data, dist, p=table[data["row"]])

    def statistics(self, seen: ObservedCells) -> Array:
        rows, states = self.prior.shape
        counts = np.bincount(seen.row * states + seen.value, seen.weight, rows * states)
        return counts.astype(float).reshape(rows, states)

    def from_statistics(self, table: Array) -> ObservedCells:
        row, state = np.nonzero(table)
        return ObservedCells(row, state, table[row, state])

    def updated(self, seen: ObservedCells) -> Array:
        return self.prior + self.statistics(seen)

    def describe(self, index: int) -> str:
        return f"{self.labels[index]} has the weight"

    def normaliser_size(self, hyper: Array) -> float:
        totals = hyper.sum(axis=1)
        return 2 * float(abs(special.gammaln(totals[totals > 0])).sum())

    def random_parameters(self, rng: np.random.Generator) -> Array:
        return random_table(self.prior.shape, rng)

    def point(self, parameters: Array) -> dict[str, Array]:
        return {self.name("p"): parameters[..., 1] if self._binary else parameters}

    def read(self, posterior: Mapping[str, Array]) -> Array:
        draws, binary = posterior[self.name("p")], self._binary
        with np.errstate(divide="ignore"):
            logs = np.stack([np.log1p(-draws), np.log(draws)], -1) if binary else np.log(draws)
        return logs.reshape(*draws.shape[:2], *self.prior.shape)


class LeafModel(VariableModel):
    """A text, a number or a count, whose only parent can be the class."""

    @abstractmethod
    def new_column(self, rng: np.random.Generator, *, far: bool) -> Any:
        """Return the column of one new case: an ordinary one, or one far in the tails."""

    @abstractmethod
    def draw_terms(self, hyper: Array, parts: Array, case: Any, rng: np.random.Generator) -> Array:
        """Draw parameters from each of the `parts` of a mixture, whose `hyper` are by part.

        Returns the log likelihood of the column of one `case`, by draw and row.
        """


class TextModel(TableModel, LeafModel):
    """A table whose states are words, of which a case shows many."""

    def _values(self, column: sparse.csr_array) -> tuple[Array, Array, Array | None]:
        words = column.tocoo()
        return words.row, words.col, words.data

    def observe(self, rows: Rows) -> ObservedCells:
        return super().observe(rows).weighted()

    def new_column(self, rng: np.random.Generator, *, far: bool) -> sparse.csr_array:
        # Only a repeated word tells the exact predictive from the plug-in one.
        size, repeats = len(self.node.states), [30.0 if far else 2.0, 1, 1, 1, 1]
        words = rng.integers(size, size=len(repeats))
        return sparse.csr_array((repeats, (np.zeros_like(words), words)), shape=(1, size))

    def draw_terms(self, hyper: Array, parts: Array, case: Any, rng: np.random.Generator) -> Array:
        logs = draw_log_dirichlet(pool(hyper, case.indices)[parts], rng)
        return logs[..., : case.nnz] @ case.data


class MeasureModel(LeafModel):
    """A leaf that holds a number. `roles` names its parameters, `fields` its hyperparameters."""

    roles: ClassVar[tuple[str, ...]]
    fields: ClassVar[tuple[str, ...]]

    def label(self, row: int) -> str:
        given = f" | {self.network.row_labels(self.node)[row]}" if self.node.parents else ""
        return self.node.name + given

    def describe(self, index: int) -> str:
        row, field = divmod(index, len(self.fields))
        return f"the posterior for {self.label(row)} has the {self.fields[field]}"

    def normaliser_size(self, hyper: Array) -> float:
        # The last two hyperparameters are the shape and the rate of a Gamma.
        shape, rate = hyper[:, -2:].T
        gammas = special.gammaln(shape)
        return float(np.sum(2 * abs(gammas) + abs(gammas - shape * np.log(rate))))

    def _total(self, seen: ObservedCells, values: Array) -> Array:
        return np.bincount(seen.row, values, len(self.prior)).astype(float)

    def point(self, parameters: Array) -> dict[str, Array]:
        return {self.name(role): parameters[..., k] for k, role in enumerate(self.roles)}

    def read(self, posterior: Mapping[str, Array]) -> Array:
        return np.stack([np.atleast_3d(posterior[self.name(role)]) for role in self.roles], -1)

    @abstractmethod
    def marginals(self, hyper: Array) -> dict[str, Frozen]:
        """Return each parameter's distribution, by the leading axes of `hyper`."""

    @abstractmethod
    def simulate(self, parameters: Array, rng: np.random.Generator) -> Array:
        """Draw a new value at each of the `parameters`."""


class NumericModel(MeasureModel):
    """A Normal with a Normal-Inverse-Gamma prior. Statistics: count, mean, squares about it."""

    roles, fields = ("mu", "variance"), ("mean", "kappa", "shape", "scale")

    def add(self, prior: Any, data: Tensors, dims: tuple[str, ...] = ()) -> None:
        mean, kappa, shape, scale = (prior[..., k] for k in range(len(self.fields)))
        variance = pm.InverseGamma(self.name("variance"), shape, scale, dims=dims or None)
        mu = pm.Normal(self.name("mu"), mean, pt.sqrt(variance / kappa), dims=dims or None)
        mu, variance = (pt.atleast_1d(each)[data["row"]] for each in (mu, variance))
        self._add_seen(data, pm.Normal, mu=mu, sigma=pt.sqrt(variance))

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

    def updated(self, seen: ObservedCells) -> Array:
        (mean, kappa, _, _), (count, average, squares) = self.prior.T, self.statistics(seen).T
        shift = count / (kappa + count) * (average - mean)
        spread = squares + kappa * shift * (average - mean)
        return self.prior + np.column_stack([shift, count, count / 2, spread / 2])

    @property
    def _typical(self) -> tuple[float, float]:
        """The mean and the sd that the prior expects of the data."""
        mean, _, shape, scale = self.prior[0]
        return mean, np.sqrt(scale / shape)

    def normaliser_size(self, hyper: Array) -> float:
        # A mean far from zero is rounded by more than its distance from the data is.
        (mean, sd), cases = self._typical, np.sum(hyper[:, 1] - self.prior[:, 1])
        return super().normaliser_size(hyper) + 8 * abs(cases * mean) / sd

    def random_parameters(self, rng: np.random.Generator) -> Array:
        mean, sd = self._typical
        variance = sd**2 * np.exp(rng.uniform(-2, 2, len(self.prior)))
        return np.column_stack([rng.normal(mean, np.sqrt(variance)), variance])

    def new_column(self, rng: np.random.Generator, *, far: bool) -> Array:
        mean, sd = self._typical
        return np.array([mean + sd * (1000 if far else rng.normal())])

    def marginals(self, hyper: Array) -> dict[str, Frozen]:
        mean, kappa, shape, scale = np.moveaxis(hyper, -1, 0)
        mu = stats.t(2 * shape, mean, np.sqrt(scale / (shape * kappa)))
        return {"mu": mu, "variance": stats.invgamma(shape, scale=scale)}

    def draw_terms(self, hyper: Array, parts: Array, case: Any, rng: np.random.Generator) -> Array:
        mean, kappa, shape, scale = np.moveaxis(hyper[parts], -1, 0)
        sd = np.sqrt(scale / rng.gamma(shape))
        return stats.norm.logpdf(case, rng.normal(mean, sd / np.sqrt(kappa)), sd)

    def simulate(self, parameters: Array, rng: np.random.Generator) -> Array:
        return rng.normal(parameters[..., 0], np.sqrt(parameters[..., 1]))


class CountModel(MeasureModel):
    """A Poisson with a Gamma prior. Statistics: events, cases, and the sum of log(count!)."""

    roles, fields = ("rate",), ("shape", "rate")

    @staticmethod
    def _factorials(seen: ObservedCells) -> Array:
        if seen.factorials is not None:
            return seen.factorials
        return seen.weights * special.gammaln(seen.value + 1.0)

    def data(self, seen: ObservedCells) -> dict[str, Array]:
        if seen.weight is None:
            return super().data(seen)
        return super().data(seen) | {"factorials": self._factorials(seen)}

    def add(self, prior: Any, data: Tensors, dims: tuple[str, ...] = ()) -> None:
        rate = pm.Gamma(self.name("rate"), prior[..., 0], prior[..., 1], dims=dims or None)
        rate = pt.atleast_1d(rate)[data["row"]]
        if "weight" in data:
            # A weighted value can be a mean of counts, which pm.Poisson would round.
            kernel = data["weight"] * (data["value"] * pt.log(rate) - rate)
            pm.Potential(self.name("seen"), kernel - data["factorials"])
        else:
            self._add_seen(data, pm.Poisson, mu=rate)

    def statistics(self, seen: ObservedCells) -> Array:
        terms = (seen.weights * seen.value, seen.weights, self._factorials(seen))
        return np.column_stack([self._total(seen, values) for values in terms])

    def from_statistics(self, table: Array) -> ObservedCells:
        (row,) = np.nonzero(table[:, 1])
        events, count, factorials = table[row].T
        return ObservedCells(row, events / count, count, factorials=factorials)

    def updated(self, seen: ObservedCells) -> Array:
        return self.prior + self.statistics(seen)[:, :2]

    def random_parameters(self, rng: np.random.Generator) -> Array:
        return np.exp(rng.uniform(-2, 3, (len(self.prior), 1)))

    def new_column(self, rng: np.random.Generator, *, far: bool) -> Array:
        return np.array([1000.0 if far else 2.0])

    def marginals(self, hyper: Array) -> dict[str, Frozen]:
        return {"rate": stats.gamma(hyper[..., 0], scale=1 / hyper[..., 1])}

    def draw_terms(self, hyper: Array, parts: Array, case: Any, rng: np.random.Generator) -> Array:
        return stats.poisson.logpmf(case, rng.gamma(hyper[parts, :, 0], 1 / hyper[parts, :, 1]))

    def simulate(self, parameters: Array, rng: np.random.Generator) -> Array:
        return rng.poisson(parameters[..., 0])


_LEAF_MODELS: dict[str, type[LeafModel]] = {
    "numeric": NumericModel,
    "counts": CountModel,
    "text": TextModel,
}


def variable_models(network: Network) -> dict[str, VariableModel]:
    """Return the model of each node, and then of each leaf."""
    safe, models = safe_names(v.name for v in network.variables), dict[str, VariableModel]()
    for node in network.nodes:
        prior = np.array(node.fixed, float) if node.fixed else network.prior_weights(node)
        models[node.name] = TableModel(network, safe, node, prior)
    for leaf in network.leaves:
        node, rows = network.leaf_as_node(leaf), network.leaf_shape(leaf)[0]
        prior = network.prior_weights(node) if leaf.words else np.tile(leaf.prior, (rows, 1))
        models[leaf.name] = _LEAF_MODELS[leaf.kind](network, safe, node, prior.astype(float))
    return models
