"""A network as a statistician would write it: a prior per variable, and a term per case."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from analytic.spec import Array, Leaf, Network, Node, Rows
from models.networks.names import Names
from models.networks.observed import Observed, kind_of, observe

# A Categorical takes a copy of its row for each case, which a vocabulary makes too large.
_MOST_CATEGORICAL_STATES = 200


def readable_model(network: Network, rows: Rows) -> pm.Model:
    """Return the PyMC model of `network` given `rows`.

    The table of node X is the variable ``p_X``; with two states it is a Beta for the second. A
    numeric feature has ``mu_X`` and ``variance_X``, and a count has ``rate_X``.
    """
    return ReadableNetwork(network, observe(network, rows), Names(network)).model


def is_constant(variable: Node | Leaf) -> bool:
    """Whether a variable has one possible value, and so neither parameters nor a likelihood."""
    return len(variable.states if isinstance(variable, Node) else variable.words) == 1


class ReadableNetwork:
    """The readable model of the variables in `observed`, and the way to and from its names."""

    def __init__(self, network: Network, observed: Mapping[str, Observed], names: Names) -> None:
        network.require_proper_prior()
        self.network, self.names = network, names
        self._variables = [v for v in map(network.variable, observed) if not is_constant(v)]
        with pm.Model(model=None) as self.model:
            for variable in self._variables:
                self._add(variable, observed[variable.name])

    def _node(self, variable: Node | Leaf) -> Node:
        return variable if isinstance(variable, Node) else self.network.leaf_as_node(variable)

    def _add(self, variable: Node | Leaf, seen: Observed) -> None:
        node, kind = self._node(variable), kind_of(variable)
        data = {name: pm.Data(name, values) for name, values in self.data(variable, seen).items()}
        row, value, weight, factorials = (
            data.get(self.names.of(role, node.name))
            for role in ("row", "value", "weight", "factorials")
        )
        name, terms = self.names.of("seen", node.name), None
        family: Any
        if isinstance(variable, Leaf) and kind != "text":
            prior = {role: values[row] for role, values in self._add_leaf_prior(variable).items()}
            if kind == "numeric":
                family, arguments = (
                    pm.Normal,
                    {"mu": prior["mu"], "sigma": pt.sqrt(prior["variance"])},
                )
            else:
                family, arguments = pm.Poisson, {"mu": prior["rate"]}
                if weight is not None:
                    terms = weight * (value * pt.log(prior["rate"]) - prior["rate"]) - factorials
        else:
            table = self._add_table(node)
            family, arguments = (
                pm.Bernoulli if len(node.states) == 2 else pm.Categorical,
                {"p": table[row]},
            )
            if len(node.states) > _MOST_CATEGORICAL_STATES:
                terms = (1 if weight is None else weight) * pt.log(table[row, value])
        if terms is None and weight is None:
            family(name, **arguments, observed=value)
        else:
            pm.Potential(
                name, weight * pm.logp(family.dist(**arguments), value) if terms is None else terms
            )

    def _add_table(self, node: Node) -> Any:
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

    def _add_leaf_prior(self, leaf: Leaf) -> dict[str, Any]:
        rows = self.names.row_coords(self._node(leaf)) or {"pooled": ["all"]}
        self.model.add_coords(rows)
        dims = tuple(rows)
        if leaf.kind == "counts":
            return {"rate": pm.Gamma(self.names.of("rate", leaf.name), *leaf.prior, dims=dims)}
        mean, kappa, shape, scale = leaf.prior
        variance = pm.InverseGamma(self.names.of("variance", leaf.name), shape, scale, dims=dims)
        mu = pm.Normal(self.names.of("mu", leaf.name), mean, pt.sqrt(variance / kappa), dims=dims)
        return {"mu": mu, "variance": variance}

    def data(self, variable: Node | Leaf, seen: Observed) -> dict[str, Array]:
        """Return observations under the names that the model has for `variable`'s data."""
        kind = kind_of(variable)
        # Counts and weights are floats, because PyMC would wrap an integer past 2**31.
        roles = {
            "row": seen.row.astype("int32"),
            "value": seen.value.astype("float64" if kind in ("numeric", "counts") else "int32"),
        }
        if seen.weight is not None:
            roles["weight"] = seen.weight.astype("float64")
            if kind == "counts":
                roles["factorials"] = seen.log_factorials
        return {self.names.of(role, variable.name): values for role, values in roles.items()}

    def point(self, variable: Node | Leaf, value: Any) -> dict[str, Array]:
        """Return a table of probabilities, or a leaf's parameters, as the model's variables."""
        if isinstance(value, Mapping):
            return {self.names.of(role, variable.name): values for role, values in value.items()}
        node = self._node(variable)
        table = value if node.parents else value[0]
        return {self.names.of("p", node.name): table[..., 1] if len(node.states) == 2 else table}

    def read(self, posterior: Mapping[str, Array]) -> dict[str, Array]:
        """Return each sampled variable's draws by chain, draw and row.

        The last axis holds a table's log probabilities, or a leaf's parameters.
        """
        found = {}
        for variable in self._variables:
            name = variable.name
            if isinstance(variable, Leaf) and variable.kind != "text":
                parameters = [
                    posterior[self.names.of(role, name)] for role in LEAF_PARAMETERS[variable.kind]
                ]
                found[name] = np.stack(parameters, axis=-1)
            elif (draws := posterior.get(self.names.of("p", name))) is not None:
                node = self._node(variable)
                with np.errstate(divide="ignore"):
                    logs = np.log(draws)
                    if len(node.states) == 2:
                        logs = np.stack([np.log1p(-draws), logs], axis=-1)
                found[name] = logs.reshape(*draws.shape[:2], *self.network.shape(node))
        return found


LEAF_PARAMETERS = {"numeric": ("mu", "variance"), "counts": ("rate",)}
