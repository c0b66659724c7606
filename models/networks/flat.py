"""A whole network as one vector: the sticks of its tables, then the parameters of its leaves.

A leaf's parameters are centred and scaled by its conjugate update. That is a change of variable
with its Jacobian, so it affects the speed of sampling and never the distribution.
"""

from collections.abc import Mapping
from functools import partial
from types import ModuleType

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from analytic.spec import Array
from models.networks.variables import (
    CountModel,
    NumericModel,
    ObservedCells,
    TableModel,
    VariableModel,
)
from models.sticks import FlatModel, Sticks, add_sticks, as_data


def flat_network(
    variables: Mapping[str, VariableModel], observed: Mapping[str, ObservedCells]
) -> FlatModel:
    statistics = {name: variable.statistics(observed[name]) for name, variable in variables.items()}
    priors = {name: v.prior for name, v in variables.items() if isinstance(v, TableModel)}
    sticks = Sticks(priors, statistics).model()
    if len(priors) == len(variables):
        return sticks
    data, readers, size = dict(sticks.data), dict(sticks.readers), sticks.size
    for kind, (columns, read) in _LEAVES.items():
        rows = list[Array]()
        for name, leaf in variables.items():
            if isinstance(leaf, kind):
                readers[name] = partial(read, slice(len(rows), len(rows) + len(leaf.prior)), data)
                rows += list(np.c_[leaf.prior, statistics[name], leaf.updated(observed[name])])
        names = columns.split()
        data.update(zip(names, np.reshape(rows, (-1, len(names))).T.copy(), strict=True))
        size += len(rows) * len(kind.roles)
    return FlatModel(_mixed_model, data, size, readers)


def _normal(w: Array, data: Mapping[str, Array], math: ModuleType) -> tuple[Array, Array]:
    """Centre and scale the Normals' part of `w`, with NumPy or with PyTensor as `math`.

    Returns the log variance, and the mean's shift from the prior's, which keeps its digits.
    """
    first, normals = data["centre"].shape[0], data["mean"].shape[0]
    w_variance = w[..., first : first + normals]
    w_mu = w[..., first + normals : first + 2 * normals]
    log_variance = math.log(data["scale_n"] / data["shape_n"]) + w_variance / data["shape_n"] ** 0.5
    sd = math.exp(log_variance / 2) / data["kappa_n"] ** 0.5
    return log_variance, (data["mean_n"] - data["mean"]) + sd * w_mu


def _log_rate(w: Array, data: Mapping[str, Array], math: ModuleType) -> Array:
    w_rate = w[..., data["centre"].shape[0] + 2 * data["mean"].shape[0] :]
    return math.log(data["alpha_n"] / data["beta_n"]) + w_rate / data["alpha_n"] ** 0.5


def _read_normal(span: slice, data: Mapping[str, Array], w: Array) -> Array:
    log_variance, shift = _normal(w, data, np)
    return np.stack([data["mean"] + shift, np.exp(log_variance)], axis=-1)[..., span, :]


def _read_rate(span: slice, data: Mapping[str, Array], w: Array) -> Array:
    return np.exp(_log_rate(w, data, np)[..., span, None])


# For each kind of leaf: the names of its prior, its statistics and its update, and its reader.
# A name that ends in _n is a hyperparameter after the update.
_LEAVES = {
    NumericModel: (
        "mean kappa shape scale count average squares mean_n kappa_n shape_n scale_n",
        _read_normal,
    ),
    CountModel: ("alpha beta events cases factorials alpha_n beta_n", _read_rate),
}


def _mixed_model(arrays: Mapping[str, Array]) -> pm.Model:
    """Return the model of tables and leaves, with the leaves' terms written on their statistics.

    ``w`` holds the sticks, the Normals' log variances, their means, and the Poissons' log rates.
    """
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
            "gamma_prior": (data["alpha"] - 1) * log_rate - data["beta"] * rate,
            "poisson_data": data["events"] * log_rate - data["cases"] * rate,
            "gamma_jacobian": log_rate,
        }
        for name, term in terms.items():
            pm.Potential(name, term)
    return model
