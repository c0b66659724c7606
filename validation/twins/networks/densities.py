"""The readable model's log density, variable by variable.

Building a graph, and calling it, both cost more than a small table's arithmetic. So variables of
one kind share a graph, and many at a time are stacked into one that has the rows of each in turn.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
import pymc as pm

from analytic.spec import Array
from models.networks.model import NetworkModel
from models.sticks import as_data
from validation.targets.pymc.density import ModelDensity

type Points = Sequence[Mapping[str, Array]]

# In one call's largest array. A Categorical takes a copy of its row for each observation.
_MOST_NUMBERS = 2**19


class Terms(NamedTuple):
    """One variable's log density by point: its prior's terms, and one for each observation."""

    prior: Array
    likelihood: Array


class SharedGraph:
    """The density of variables of one kind. It can score other observations and priors."""

    def __init__(self, model: NetworkModel, names: Sequence[str]) -> None:
        self._first, seen = model.variables[names[0]], model.observed[names[0]]
        self._weighted = seen.weight is not None
        with pm.Model(model=None) as graph:
            self._first.add(pm.Data("prior", self._first.prior), as_data(self._first.data(seen)))
        self._density, self._stacks = ModelDensity(graph), list[Sequence[str]]()
        by_width = defaultdict[int, list[str]](list)
        for name in names:
            by_width[model.variables[name].prior.shape[1]].append(name)
        for width, alike in by_width.items():
            longest = max(len(model.variables[n].prior) + len(model.observed[n].row) for n in alike)
            self._stacks += batched(alike, max(1, _MOST_NUMBERS // (longest * width)))

    def terms(self, model: NetworkModel, points: Points) -> Iterator[tuple[str, Terms]]:
        """Yield the terms of those of its variables that `model` has observations for."""
        for stack in self._stacks:
            if names := [name for name in stack if name in model.observed]:
                yield from zip(names, self._stacked(model, names, points), strict=True)

    def _stacked(self, model: NetworkModel, names: list[str], points: Points) -> Iterator[Terms]:
        priors = [model.variables[name].prior for name in names]
        seen = [model.observed[name] for name in names]
        parts = [self._first.data(each.weighted() if self._weighted else each) for each in seen]
        data = {role: np.concatenate([part[role] for part in parts]) for role in parts[0]}
        starts, sizes = np.cumsum([0, *map(len, priors[:-1])]), [len(each.row) for each in seen]
        data |= {"prior": np.concatenate(priors), "row": data["row"] + starts.repeat(sizes)}
        by_row, by_observation = [], []
        for point in points:
            parameters = self._first.point(np.concatenate([point[name] for name in names]))
            terms = self._density.terms(parameters, data)
            by_observation.append(terms.pop(self._first.name("seen")))
            by_row.append(np.reshape([*terms.values()], (-1, len(data["prior"]))))
        of_priors = np.dsplit(np.array(by_row), starts[1:])
        likelihoods = np.hsplit(np.array(by_observation), np.cumsum(sizes)[:-1])
        return map(Terms, (own.reshape(len(points), -1) for own in of_priors), likelihoods)


def shared_graphs(model: NetworkModel) -> list[SharedGraph]:
    groups = defaultdict[Hashable, list[str]](list)
    for name, variable in model.varying.items():
        groups[variable.kind, model.observed[name].weight is None].append(name)
    return [SharedGraph(model, names) for names in groups.values()]
