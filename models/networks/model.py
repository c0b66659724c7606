"""A network as a statistician would write it: a prior per variable, and a term per case."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pymc as pm
import xarray as xr

from analytic.spec import Array, Network, Rows
from models.networks.flat import flat_network
from models.networks.variables import (
    ObservedCells,
    TableModel,
    TextModel,
    VariableModel,
    variable_models,
)
from models.sticks import FlatModel
from models.tables import pool

#: Cases, or the statistics that a model file stores for each variable.
type NetworkData = Rows | Mapping[str, Array]

# Past this many, the rows of one cell or class become a few weighted observations.
_MOST_SEPARATE_ROWS = 20_000


def readable_model(network: Network, rows: Rows) -> pm.Model:
    """Return the PyMC model of `network` given `rows`.

    Returns
    -------
    pymc.Model
        The table of node X is the variable ``p_X``; with two states it is a Beta for the second.
        A numeric feature has ``mu_X`` and ``variance_X``, and a count has ``rate_X``.

    Examples
    --------
    >>> from analytic import Network
    >>> network = Network.naive({"play": ["no", "yes"], "sky": ["sun", "rain", "fog"]}, "play")
    >>> readable_model(network, network.code([{"play": "yes", "sky": "sun"}])).free_RVs
    [p_play, p_sky]
    """
    network.require_proper_prior()
    return NetworkModel.of(network, rows).readable()


@dataclass(frozen=True, eq=False)
class NetworkModel:
    """A network's variables and their observations, from which both PyMC forms are built."""

    variables: Mapping[str, VariableModel]
    observed: Mapping[str, ObservedCells]
    #: For each text that has been `pooled`, the words that remain apart.
    kept: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, network: Network, data: NetworkData, *, grouped: bool = False) -> Self:
        """Return the model of rows or of stored statistics.

        Many rows are replaced by a few weighted observations; with `grouped`, any number of rows
        are.
        """
        variables, observed = variable_models(network), {}
        for name, variable in variables.items():
            if not isinstance(data, Rows):
                observed[name] = variable.from_statistics(data[name])
            elif grouped or data.size > _MOST_SEPARATE_ROWS:
                statistics = variable.statistics(variable.observe(data))
                observed[name] = variable.from_statistics(statistics)
            else:
                observed[name] = variable.observe(data)
        return cls(variables, observed)

    @cached_property
    def varying(self) -> dict[str, VariableModel]:
        """The variables with a likelihood: those that have more than one possible value."""
        return {name: v for name, v in self.variables.items() if len(v.node.states) != 1}

    @cached_property
    def learned(self) -> dict[str, VariableModel]:
        """The variables with parameters."""
        return {name: v for name, v in self.varying.items() if v.node.fixed is None}

    def pooled(self, most: int) -> Self:
        """Return the model in which all but the `most` frequent words of each text are one word."""
        variables, observed, kept = dict(self.variables), dict(self.observed), {}
        for name, text in self.variables.items():
            if isinstance(text, TextModel):
                counts = text.statistics(observed[name])
                kept[name] = np.argsort(-counts.sum(axis=0), kind="stable")[:most]
                prior, words = pool(text.prior, kept[name]), text.node.states
                states = (*(words[k] for k in kept[name]), "(rare words)")[: prior.shape[1]]
                variables[name] = replace(text, node=replace(text.node, states=states), prior=prior)
                observed[name] = text.from_statistics(pool(counts, kept[name]))
        return type(self)(variables, observed, kept)

    def pool(self, name: str, weights: Array) -> Array:
        """Return the Dirichlet weights of a variable with its words as this model has them."""
        return pool(weights, self.kept[name]) if name in self.kept else weights

    def readable(self) -> pm.Model:
        with pm.Model(model=None) as model:
            for name, variable in self.varying.items():
                arrays, coords = variable.data(self.observed[name]), variable.coords
                data = {role: pm.Data(variable.name(role), arrays[role]) for role in arrays}
                model.add_coords(coords)
                prior = variable.prior if variable.node.parents else variable.prior[0]
                variable.add(prior, data, tuple(coords))
        return model

    def flat(self) -> FlatModel:
        return flat_network(self.learned, self.observed)

    def read(self, posterior: Mapping[str, Array]) -> dict[str, Array]:
        """Return the readable form's draws as the flat form's readers give theirs."""
        return {name: variable.read(posterior) for name, variable in self.learned.items()}

    def labelled(self, values: Mapping[str, Array]) -> xr.Dataset:
        """Return named parameters. ``long_name`` holds each column's name as it was typed."""
        arrays = {}
        for name, variable in self.learned.items():
            draws = values[name] if variable.node.parents else values[name][:, :, 0]
            is_table, coords = isinstance(variable, TableModel), variable.coords
            named = {variable.name("p"): np.exp(draws)} if is_table else variable.point(draws)
            for label, array in named.items():
                dims = "chain", "draw", *coords
                arrays[label] = xr.DataArray(array, coords, dims, attrs={"long_name": name})
        return xr.Dataset(arrays)
