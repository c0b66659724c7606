"""The readable model's log density, variable by variable.

A call to PyTensor costs more than a small table's arithmetic, so tables with one prior share a
graph and are evaluated many at a time.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from analytic.spec import Array
from models.networks.observed import ObservedCells
from models.networks.readable import model_of
from models.networks.variables import StackedTables, VariableModel
from validation.targets.pymc.density import ModelDensity

# In one call's largest array. A Categorical takes a copy of its row for each observation.
_MOST_NUMBERS = 2**19


class Terms(NamedTuple):
    """One variable's log density: the terms of its prior, and one for each observation."""

    prior: Array
    likelihood: Array

    @property
    def total(self) -> float:
        return float(self.prior.sum() + self.likelihood.sum())

    @property
    def size(self) -> float:
        """What bounds the rounding of the total."""
        return float(abs(self.prior).sum() + abs(self.likelihood).sum())


class VariableDensities:
    """Built for some observations, and then able to score any others."""

    def __init__(self, models: Sequence[VariableModel], seen: Mapping[str, ObservedCells]) -> None:
        varying = [model for model in models if not model.is_constant]
        self.names = [model.node.name for model in varying]
        groups = defaultdict[object, list[VariableModel]](list)
        for model in varying:
            key: object = model.node.name
            if _has_dirichlet_prior(model):
                weights = model.network.prior_weights(model.node)
                key = weights.shape, weights.tobytes(), seen[model.node.name].weight is None
            groups[key].append(model)
        self._groups = [_SharedGraph(group, seen) for group in groups.values()]

    def terms(
        self, point: Mapping[str, Array], seen: Mapping[str, ObservedCells]
    ) -> dict[str, Terms]:
        """Return the terms of the variables in `seen`, with the parameters in `point`."""
        return {name: terms for group in self._groups for name, terms in group.terms(point, seen)}


def _has_dirichlet_prior(model: VariableModel) -> bool:
    return bool(model.node.states) and model.node.fixed is None


class _SharedGraph:
    """Variables that one graph serves, `_copies` of them in a call."""

    def __init__(self, models: Sequence[VariableModel], seen: Mapping[str, ObservedCells]) -> None:
        self._names, model = [model.node.name for model in models], models[0]
        self._weighted = seen[model.node.name].weight is not None
        self._copies = 1
        if len(models) > 1:
            rows, states = model.shape
            longest = max(rows, *(len(seen[name].value) for name in self._names))
            self._copies = min(len(models), max(1, _MOST_NUMBERS // (longest * states)))
            model = StackedTables(model.network, model.safe, model.node, copies=self._copies)
        self._model, self._density = model, ModelDensity(model_of([model], seen))

    def terms(
        self, point: Mapping[str, Array], seen: Mapping[str, ObservedCells]
    ) -> Iterator[tuple[str, Terms]]:
        for names in batched((name for name in self._names if name in seen), self._copies):
            # Places left over in the stack hold a table again, with no observations.
            filled = [*names, *[names[0]] * (self._copies - len(names))]
            parameters = np.concatenate([point[name] for name in filled])
            parts = [seen[name].weighted() if self._weighted else seen[name] for name in names]
            data = self._model.data(_stacked(parts, len(point[names[0]])))
            terms = self._density.terms(self._model.point(parameters), data)
            ends = np.cumsum([len(part.value) for part in parts])
            likelihoods = np.split(terms.pop(self._model.name("seen")), ends[:-1])
            priors = np.concatenate([[], *map(np.ravel, terms.values())]).reshape(self._copies, -1)
            yield from zip(names, map(Terms, priors, likelihoods), strict=True)


def _stacked(parts: Sequence[ObservedCells], rows: int) -> ObservedCells:
    """Return the observations of several tables of this many rows as those of their stack."""
    if len(parts) == 1:
        return parts[0]
    return ObservedCells(
        np.concatenate([part.row + place * rows for place, part in enumerate(parts)]),
        np.concatenate([part.value for part in parts]),
        None if parts[0].weight is None else np.concatenate([part.weights for part in parts]),
    )
