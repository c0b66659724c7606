"""A network as a statistician would write it: a Beta or Dirichlet per node, a row per case."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from analytic.spec import Array, Network, Node, Rows
from models.naming import Names
from models.observed import Observed, observe


def readable_model(network: Network, rows: Rows) -> pm.Model:
    """Return the PyMC model of `network` given `rows`.

    The table of node X is the variable ``p_X``. With two states it is a Beta for the second.
    """
    return ReadableNetwork(network, observe(network, rows)).model


class ReadableNetwork:
    """The readable model, and the translation between its variables and tables by node."""

    def __init__(self, network: Network, observed: Mapping[str, Observed]) -> None:
        network.require_proper_prior()
        self.network = network
        self.names = Names(network)
        self._nodes = [node for node in network.nodes if len(node.states) > 1]
        with pm.Model(model=None) as self.model:
            for node in self._nodes:
                self._add_likelihood(node, self._add_prior(node), observed[node.name])

    def _add_prior(self, node: Node) -> Any:
        if node.fixed is not None:
            table = np.array(node.fixed)
            return pt.as_tensor(table[:, 1] if len(node.states) == 2 else table)
        rows, states = self.names.row_coords(node), self.names.state_coords(node)
        self.model.add_coords(rows | states)
        name = self.names.of("p", node.name)
        weights = self.network.prior_weights(node)
        weights = weights if rows else weights[0]
        if len(node.states) == 2:
            prior = pm.Beta(name, weights[..., 1], weights[..., 0], dims=tuple(rows) or None)
        else:
            prior = pm.Dirichlet(name, weights, dims=(*rows, *states))
        return prior if rows else prior[None]

    def _add_likelihood(self, node: Node, table: Any, seen: Observed) -> None:
        family = pm.Bernoulli if len(node.states) == 2 else pm.Categorical
        row = pm.Data(self.names.of("row", node.name), seen.row.astype("int32"))
        state = pm.Data(self.names.of("code", node.name), seen.state.astype("int32"))
        name = self.names.of("seen", node.name)
        if seen.weight is None:
            family(name, p=table[row], observed=state)
        else:
            # Floats, because PyMC would wrap a count past 2**31.
            weight = pm.Data(self.names.of("weight", node.name), seen.weight.astype("float64"))
            pm.Potential(name, weight * pm.logp(family.dist(p=table[row]), state))

    def point(self, tables: Mapping[str, Array]) -> dict[str, Array]:
        """Return the values of the model's variables for a table of probabilities per node."""
        values = {}
        for node in self.network.uncertain:
            table = tables[node.name] if node.parents else tables[node.name][0]
            values[self.names.of("p", node.name)] = (
                table[..., 1] if len(node.states) == 2 else table
            )
        return values

    def log_tables(self, posterior: Mapping[str, Array]) -> dict[str, Array]:
        """Return log probabilities by chain, draw, row and state for each sampled node."""
        tables = {}
        for node in self.network.uncertain:
            draws = posterior[self.names.of("p", node.name)]
            with np.errstate(divide="ignore"):
                logs = np.log(draws)
                if len(node.states) == 2:
                    logs = np.stack([np.log1p(-draws), logs], axis=-1)
            tables[node.name] = logs.reshape(*draws.shape[:2], *self.network.shape(node))
        return tables

    def data_for(self, cases: Rows) -> tuple[dict[str, Array], dict[str, Array]]:
        """Return the model's data for new `cases`, and the case behind each likelihood term."""
        data, owners = {}, {}
        for node in self._nodes:
            seen = Observed.of(self.network, node, cases)
            data[self.names.of("row", node.name)] = seen.row
            data[self.names.of("code", node.name)] = seen.state
            data[self.names.of("weight", node.name)] = np.ones(len(seen.row))
            owners[self.names.of("seen", node.name)] = np.asarray(seen.case)
        return data, owners
