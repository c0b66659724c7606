"""Dirichlet tables under a likelihood in which discrete unknowns are summed out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pymc as pm
import pytensor.tensor as pt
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
    """Numbers the cells of several tables, so that all their logs fit in one vector."""

    def __init__(self, priors: Mapping[str, Array]) -> None:
        self.priors = priors
        starts = np.cumsum([0, *(prior.size for prior in priors.values())])
        self.size = int(starts[-1])
        self.index = {
            name: start + np.arange(prior.size).reshape(prior.shape)
            for (name, prior), start in zip(priors.items(), starts, strict=False)
        }

    def flatten(self, tables: Mapping[str, Array]) -> Array:
        parts = [tables[name] for name in self.priors]
        return np.concatenate([part.reshape(*part.shape[:-2], -1) for part in parts], axis=-1)


@dataclass(eq=False)
class Alternatives:
    """Groups of alternatives. Each is a product of cells, and a group is their sum."""

    cells: list[Sequence[int]] = field(default_factory=list)
    offsets: list[float] = field(default_factory=list)
    groups: list[int] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)

    def add_group(
        self, alternatives: Iterable[tuple[Sequence[int], float]], weight: float = 1.0
    ) -> None:
        """Add alternatives, each as its cells and the log of a constant factor."""
        for cells, offset in alternatives:
            self.cells.append(cells)
            self.offsets.append(max(offset, _IMPOSSIBLE))
            self.groups.append(len(self.weights))
        self.weights.append(weight)

    def data(self) -> dict[str, Array]:
        lengths = [len(cells) for cells in self.cells]
        return {
            "cell": np.array([cell for cells in self.cells for cell in cells], dtype="int32"),
            "owner": np.repeat(np.arange(len(lengths)), lengths).astype("int32"),
            "offset": np.array(self.offsets, dtype=float),
            "group": np.array(self.groups, dtype="int32"),
            "weight": np.array(self.weights, dtype=float),
        }

    def log_terms(self, group: int, logs: Array) -> Array:
        """Return the log of each of a group's alternatives, after the leading axes of `logs`."""
        members = np.flatnonzero(np.array(self.groups) == group)
        return np.stack(
            [logs[..., self.cells[k]].sum(axis=-1) + self.offsets[k] for k in members], axis=-1
        )


def sum_alternatives(logs: TensorVariable, data: Mapping[str, TensorVariable]) -> TensorVariable:
    """Return the weighted log probability of each group in `Alternatives.data`."""
    terms = data["offset"][data["owner"]].inc(logs[data["cell"]])
    # Written in rising order, each group's largest term is the one that stays.
    order = pt.argsort(disconnected_grad(terms))
    peak = disconnected_grad(pt.zeros_like(data["weight"])[data["group"][order]].set(terms[order]))
    total = pt.zeros_like(peak)[data["group"]].inc(pt.exp(terms - peak[data["group"]]))
    return data["weight"] * (peak + pt.log(total))


@dataclass(frozen=True, eq=False)
class SummedModel:
    """Tables with plain `counts`, and a further `likelihood` of their logs and `data`."""

    cells: Cells
    counts: Mapping[str, Array]
    likelihood: SummedLikelihood
    data: Mapping[str, Array]

    @property
    def variable_names(self) -> dict[str, str]:
        return {name: f"p_{safe}" for name, safe in safe_names(self.cells.priors).items()}

    def readable(self) -> pm.Model:
        with pm.Model(model=None) as model:
            names = self.variable_names
            tables = [pm.Dirichlet(names[name], prior) for name, prior in self.cells.priors.items()]
            logs = pt.concatenate([pt.log(table).ravel() for table in tables])
            pm.Potential("counts", self.cells.flatten(self.counts) * logs)
            pm.Potential("summed_out", self.likelihood(logs, as_data(self.data)))
        return model

    def flat(self) -> tuple[FlatModel, Sticks]:
        sticks = Sticks(self.cells.priors, self.counts)
        # For each cell: its row's first stick, its own stick, and whether it has one.
        first, position, has_stick, start = [], [], [], 0
        for rows, states in (prior.shape for prior in self.cells.priors.values()):
            first.append(start + np.repeat(np.arange(rows) * (states - 1), states))
            position.append(np.tile(np.arange(states), rows))
            has_stick.append(position[-1] < states - 1)
            start += rows * (states - 1)
        layout = {
            "first_stick": np.concatenate(first).astype("int32"),
            "own_stick": (np.concatenate(first) + np.concatenate(position)).astype("int32"),
            "has_stick": np.concatenate(has_stick).astype(float),
        }
        data = {**sticks.data, **layout, **self.data}
        return FlatModel(_builder(self.likelihood), data, sticks.size), sticks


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
