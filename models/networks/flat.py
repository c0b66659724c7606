"""A whole network as one vector: the sticks of its tables, then the parameters of its leaves."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from analytic.spec import Array, Leaf, Network
from models.networks.observed import Observed
from models.sticks import FlatModel, Sticks, add_sticks, as_data

type Readers = dict[str, Callable[[Array], Array]]

_NORMAL = ("mean", "kappa", "shape", "scale", "count", "average", "squares")
_POISSON = ("gamma_shape", "gamma_rate", "events", "cases")


def flat_network(network: Network, observed: Mapping[str, Observed]) -> tuple[FlatModel, Readers]:
    """Return the model of a network without text, and how to read each variable from ``w``."""
    nodes = network.uncertain
    sticks = Sticks(
        {node.name: network.prior_weights(node) for node in nodes},
        {
            node.name: observed[node.name].statistics("categorical", network.shape(node))
            for node in nodes
        },
    )
    if not network.leaves:
        return sticks.model(), sticks.readers()
    columns: dict[str, list[Array]] = {"numeric": [], "counts": []}
    spans = {}
    for leaf in network.leaves:
        statistics = observed[leaf.name].statistics(leaf.kind, network.leaf_shape(leaf))
        start = len(columns[leaf.kind])
        columns[leaf.kind] += [np.r_[leaf.prior, row] for row in statistics]
        spans[leaf] = slice(start, len(columns[leaf.kind]))
    normal = dict(zip(_NORMAL, np.reshape(columns["numeric"], (-1, 7)).T.copy(), strict=True))
    poisson = dict(zip(_POISSON, np.reshape(columns["counts"], (-1, 5)).T.copy(), strict=False))
    data = sticks.data | normal | poisson
    size = sticks.size + 2 * len(columns["numeric"]) + len(columns["counts"])
    readers = {leaf.name: partial(_read_leaf, leaf, span, data) for leaf, span in spans.items()}
    return FlatModel(_mixed_model, data, size), sticks.readers() | readers


def _leaf_parameters(w: Array, data: Mapping[str, Array], math: Any) -> dict[str, Array]:
    """Centre and scale the leaves' part of `w`, with NumPy or with PyTensor as `math`."""
    log, exp = math.log, math.exp
    first, normals = data["centre"].shape[0], data["mean"].shape[0]
    w_variance, w_mu = (
        w[..., first : first + normals],
        w[..., first + normals : first + 2 * normals],
    )
    shape, kappa = data["shape"] + data["count"] / 2, data["kappa"] + data["count"]
    gap = data["average"] - data["mean"]
    spread = data["scale"] + (data["squares"] + data["count"] * data["kappa"] / kappa * gap**2) / 2
    log_variance = log(spread / shape) + w_variance / shape**0.5
    # The mean is held as its distance from the prior's, which keeps its digits far from zero.
    shift = data["count"] / kappa * gap + exp(log_variance / 2) / kappa**0.5 * w_mu
    events = data["gamma_shape"] + data["events"]
    log_rate = (
        log(events / (data["gamma_rate"] + data["cases"]))
        + w[..., first + 2 * normals :] / events**0.5
    )
    return {"log_variance": log_variance, "shift": shift, "gap": gap, "log_rate": log_rate}


def _read_leaf(leaf: Leaf, span: slice, data: Mapping[str, Array], w: Array) -> Array:
    found = _leaf_parameters(w, data, np)
    if leaf.kind == "counts":
        return np.exp(found["log_rate"][..., span, None])
    return np.stack([data["mean"] + found["shift"], np.exp(found["log_variance"])], axis=-1)[
        ..., span, :
    ]


def _mixed_model(arrays: Mapping[str, Array]) -> pm.Model:
    with pm.Model(model=None) as model:
        data = as_data(arrays)
        sticks = data["centre"].shape[0]
        w = pm.Flat("w", shape=(sticks + 2 * data["mean"].shape[0] + data["events"].shape[0],))
        add_sticks(w[:sticks], data)
        found = _leaf_parameters(w, data, pt)
        log_variance, shift, log_rate = found["log_variance"], found["shift"], found["log_rate"]
        precision, rate = pt.exp(-log_variance), pt.exp(log_rate)
        prior_squares = data["scale"] + data["kappa"] * shift**2 / 2
        pm.Potential(
            "normal_prior", -(data["shape"] + 1.5) * log_variance - prior_squares * precision
        )
        squares = data["squares"] + data["count"] * (shift - found["gap"]) ** 2
        pm.Potential("normal_data", -(data["count"] * log_variance + squares * precision) / 2)
        pm.Potential("normal_jacobian", 1.5 * log_variance)
        pm.Potential(
            "gamma_prior", (data["gamma_shape"] - 1) * log_rate - data["gamma_rate"] * rate
        )
        pm.Potential("poisson_data", data["events"] * log_rate - data["cases"] * rate)
        pm.Potential("gamma_jacobian", log_rate)
    return model
