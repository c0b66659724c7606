"""Dirichlet tables under a likelihood in which discrete unknowns are summed out.

NUTS cannot sample a missing label or a hidden state. So the probability of what was observed is
written as a sum over the unknowns' values, each term a product of table cells.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.gradient import disconnected_grad
from pytensor.tensor import TensorVariable

from analytic.spec import Array
from models.naming import safe_names
from models.sticks import FlatModel, Sticks, add_sticks, as_data

#: Builds log likelihood terms from the logs of all cells, and from the model's data.
type SummedLikelihood = Callable[[TensorVariable, Mapping[str, TensorVariable]], TensorVariable]

# The log of an impossible alternative: finite, since -inf would make the gradient NaN.
_IMPOSSIBLE = -1e200


class Cells:
    """Numbers the cells and the rows of several tables, so that all cells fit in one vector."""

    def __init__(self, priors: Mapping[str, Array]) -> None:
        self.priors = priors
        starts = np.cumsum([0, *(prior.size for prior in priors.values())])
        self.size = int(starts[-1])
        self.index = {
            name: start + np.arange(prior.size).reshape(prior.shape)
            for (name, prior), start in zip(priors.items(), starts, strict=False)
        }
        #: The first cell of each row, and the row of each cell.
        self.first = np.concatenate([index[:, 0] for index in self.index.values()])
        self.row = np.searchsorted(self.first, np.arange(self.size), "right") - 1

    def flatten(self, tables: Mapping[str, Array]) -> Array:
        parts = [tables[name] for name in self.priors]
        return np.concatenate([part.reshape(*part.shape[:-2], -1) for part in parts], axis=-1)


@dataclass(frozen=True, eq=False)
class Alternatives:
    """A probability as a sum. Each term is a constant times the product of some `cells`.

    In a likelihood, the sum is raised to the power `weight`.
    """

    cells: Sequence[Sequence[int] | Array]
    log_constants: Sequence[float] | Array
    weight: float = 1.0

    def log_terms(self, logs: Array) -> Array:
        """Return the log of each term, after the leading axes of the cells' `logs`."""
        products = np.stack([logs[..., used].sum(axis=-1) for used in self.cells], axis=-1)
        return products + self.log_constants


def data_of_sums(sums: Sequence[Alternatives]) -> dict[str, Array]:
    """Return the data with which `sum_alternatives` is the likelihood of `sums`."""
    products = [used for each in sums for used in each.cells]
    return {
        "cell": np.array([cell for used in products for cell in used], dtype="int32"),
        "owner": np.repeat(np.arange(len(products), dtype="int32"), [*map(len, products)]),
        "offset": np.maximum(np.concatenate([each.log_constants for each in sums]), _IMPOSSIBLE),
        "group": np.repeat(np.arange(len(sums), dtype="int32"), [len(s.cells) for s in sums]),
        "weight": np.array([each.weight for each in sums], dtype=float),
    }


def sum_alternatives(logs: TensorVariable, data: Mapping[str, TensorVariable]) -> TensorVariable:
    """Return the weighted log of each sum."""
    terms = data["offset"][data["owner"]].inc(logs[data["cell"]])
    # A log-sum-exp by group. Written in rising order, each group's largest term is its peak.
    order = pt.argsort(disconnected_grad(terms))
    peak = disconnected_grad(pt.zeros_like(data["weight"])[data["group"][order]].set(terms[order]))
    total = pt.zeros_like(peak)[data["group"]].inc(pt.exp(terms - peak[data["group"]]))
    return data["weight"] * (peak + pt.log(total))


@dataclass(frozen=True, eq=False)
class SummedModel:
    """Tables with plain `counts`, and a further `likelihood` of their logs and `data`."""

    cells: Cells
    counts: Mapping[str, Array]
    data: Mapping[str, Array]
    likelihood: SummedLikelihood = sum_alternatives

    @cached_property
    def names(self) -> dict[str, str]:
        """Each table's name in PyMC."""
        return {name: f"p_{safe}" for name, safe in safe_names(self.cells.priors).items()}

    def readable(self) -> pm.Model:
        with pm.Model(model=None) as model:
            tables = [pm.Dirichlet(self.names[n], prior) for n, prior in self.cells.priors.items()]
            logs = pt.concatenate([pt.log(table).ravel() for table in tables])
            pm.Potential("counts", self.cells.flatten(self.counts) * logs)
            pm.Potential("summed_out", self.likelihood(logs, as_data(self.data)))
        return model

    def flat(self) -> FlatModel:
        sticks, row = Sticks(self.cells.priors, self.counts).model(), self.cells.row
        # The last cell of a row has no stick, so each row puts the sticks one behind the cells.
        layout = {
            "first_stick": (self.cells.first[row] - row).astype("int32"),
            "own_stick": (np.arange(len(row)) - row).astype("int32"),
            "has_stick": np.append(np.diff(row) == 0, 0.0),
        }
        data = {**sticks.data, **layout, **self.data}
        return replace(sticks, build=_builder(self.likelihood), data=data)

    def read(self, posterior: Mapping[str, Array]) -> dict[str, Array]:
        """Return the readable form's draws as the flat form's readers give theirs: in logs."""
        return {table: np.log(posterior[name]) for table, name in self.names.items()}

    def labelled(self, values: Mapping[str, Array]) -> xr.Dataset:
        arrays = {}
        for table, name in self.names.items():
            dims = "chain", "draw", f"row_{name}", f"state_{name}"
            arrays[name] = dims, np.exp(values[table]), {"long_name": table}
        return xr.Dataset(arrays)


@cache
def _builder(likelihood: SummedLikelihood) -> Callable[[Mapping[str, Array]], pm.Model]:
    def build(arrays: Mapping[str, Array]) -> pm.Model:
        with pm.Model(model=None) as model:
            data = as_data(arrays)
            log_taken, log_left = add_sticks(pm.Flat("w", shape=data["centre"].shape), data)
            # A cell takes its own stick's share of what the earlier sticks in its row left.
            left = pt.concatenate([[0.0], pt.cumsum(log_left)])
            share = pt.concatenate([log_taken, [0.0]])[data["own_stick"]] * data["has_stick"]
            logs = share + left[data["own_stick"]] - left[data["first_stick"]]
            pm.Potential("summed_out", likelihood(logs, data))
        return model

    return build
