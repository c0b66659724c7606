"""A whole network as one vector: the sticks of its tables, then the parameters of its leaves."""

from collections.abc import Mapping
from functools import partial
from types import ModuleType

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from analytic.spec import Array, Network
from models.networks.observed import ObservedCells
from models.networks.variables import CountModel, NumericModel, variable_models
from models.sticks import FlatModel, Readers, Sticks, add_sticks, as_data


def flat_network(
    network: Network, observed: Mapping[str, ObservedCells]
) -> tuple[FlatModel, Readers]:
    """Return the model of a network without text, and how to read each variable from ``w``."""
    variables = variable_models(network)
    statistics = {name: variable.statistics(observed[name]) for name, variable in variables.items()}
    priors = {node.name: network.prior_weights(node) for node in network.uncertain}
    sticks = Sticks(priors, statistics)
    if not network.leaves:
        return sticks.model(), sticks.readers()
    data, readers, size = dict(sticks.data), sticks.readers(), sticks.size
    for kind, (fields, read) in _LEAVES.items():
        names, rows = fields.split(), list[Array]()
        for leaf in network.leaves:
            if isinstance(variables[leaf.name], kind):
                span = slice(len(rows), len(rows) + len(statistics[leaf.name]))
                readers[leaf.name] = partial(read, span, data)
                rows += [np.r_[leaf.prior, row] for row in statistics[leaf.name]]
        data.update(zip(names, np.reshape(rows, (-1, len(names))).T.copy(), strict=True))
        size += len(rows) * len(kind.roles)
    return FlatModel(_mixed_model, data, size), readers


def _normal(w: Array, data: Mapping[str, Array], math: ModuleType) -> tuple[Array, Array]:
    """Centre and scale the Normals' part of `w`, with NumPy or with PyTensor as `math`.

    Returns the log variance, and the mean's shift from the prior's, which keeps its digits.
    """
    first, normals = data["centre"].shape[0], data["mean"].shape[0]
    w_variance = w[..., first : first + normals]
    w_mu = w[..., first + normals : first + 2 * normals]
    shape, kappa = data["shape"] + data["count"] / 2, data["kappa"] + data["count"]
    gap = data["average"] - data["mean"]
    spread = data["scale"] + (data["squares"] + data["count"] * data["kappa"] / kappa * gap**2) / 2
    log_variance = math.log(spread / shape) + w_variance / shape**0.5
    shift = data["count"] / kappa * gap + math.exp(log_variance / 2) / kappa**0.5 * w_mu
    return log_variance, shift


def _log_rate(w: Array, data: Mapping[str, Array], math: ModuleType) -> Array:
    w_rate = w[..., data["centre"].shape[0] + 2 * data["mean"].shape[0] :]
    events = data["gamma_shape"] + data["events"]
    return math.log(events / (data["gamma_rate"] + data["cases"])) + w_rate / events**0.5


def _read_normal(span: slice, data: Mapping[str, Array], w: Array) -> Array:
    log_variance, shift = _normal(w, data, np)
    return np.stack([data["mean"] + shift, np.exp(log_variance)], axis=-1)[..., span, :]


def _read_rate(span: slice, data: Mapping[str, Array], w: Array) -> Array:
    return np.exp(_log_rate(w, data, np)[..., span, None])


# For each kind of leaf: the names of its prior's numbers and its statistics, and its reader.
_LEAVES = {
    NumericModel: ("mean kappa shape scale count average squares", _read_normal),
    CountModel: ("gamma_shape gamma_rate events cases factorials", _read_rate),
}


def _mixed_model(arrays: Mapping[str, Array]) -> pm.Model:
    with pm.Model(model=None) as model:
        data = as_data(arrays)
        sticks = data["centre"].shape[0]
        w = pm.Flat("w", shape=(sticks + 2 * data["mean"].shape[0] + data["events"].shape[0],))
        add_sticks(w[:sticks], data)
        (log_variance, shift), log_rate = _normal(w, data, pt), _log_rate(w, data, pt)
        precision, rate = pt.exp(-log_variance), pt.exp(log_rate)
        prior_squares = data["scale"] + data["kappa"] * shift**2 / 2
        squares = data["squares"] + data["count"] * (shift - (data["average"] - data["mean"])) ** 2
        terms = {
            "normal_prior": -(data["shape"] + 1.5) * log_variance - prior_squares * precision,
            "normal_data": -(data["count"] * log_variance + squares * precision) / 2,
            "normal_jacobian": 1.5 * log_variance,
            "gamma_prior": (data["gamma_shape"] - 1) * log_rate - data["gamma_rate"] * rate,
            "poisson_data": data["events"] * log_rate - data["cases"] * rate,
            "gamma_jacobian": log_rate,
        }
        for name, term in terms.items():
            pm.Potential(name, term)
    return model
