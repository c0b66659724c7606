"""Dirichlet tables as one vector of independent Betas, by stick-breaking.

In a row, each state but the last takes a share of the probability that the earlier states left.
That share, a "stick", is Beta(taken, left): the Dirichlet weight of its own state, and that of the
states after it. The graph is the same for every table, so its compiled form comes from PyTensor's
cache.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from analytic.spec import Array


@dataclass(frozen=True, eq=False)
class FlatModel:
    """A model with one free vector, ``w``, whose graph depends on `build` and not on `data`."""

    build: Callable[[Mapping[str, Array]], pm.Model]
    data: Mapping[str, Array]
    size: int
    #: For each variable, how to read its parameters from the sampled vector.
    readers: Mapping[str, Callable[[Array], Array]]


class Sticks:
    """Dirichlet rows, broken into sticks: each state takes a Beta share of what is left.

    The sampler sees each stick's logit centred and scaled. That is a change of variable with its
    Jacobian, so it affects the speed of sampling and never the distribution.
    """

    def __init__(self, priors: Mapping[str, Array], counts: Mapping[str, Array]) -> None:
        self._shapes = {name: prior.shape for name, prior in priors.items()}
        ends = np.cumsum([rows * (states - 1) for rows, states in self._shapes.values()])
        self._spans = {
            name: slice(start, end)
            for name, start, end in zip(priors, [0, *ends], ends, strict=False)
        }
        prior_taken, prior_left = _taken_and_left(priors)
        count_taken, count_left = _taken_and_left({name: counts[name] for name in priors})
        self.data = {
            "prior_taken": prior_taken,
            "prior_left": prior_left,
            "count_taken": count_taken,
            "count_left": count_left,
        } | scaling(prior_taken + count_taken, prior_left + count_left)

    def model(self) -> FlatModel:
        readers = {name: partial(self.log_table, name) for name in self._shapes}
        return FlatModel(_stick_model, self.data, len(self.data["centre"]), readers)

    def log_table(self, name: str, w: Array) -> Array:
        """Return a table's log probabilities by row and state, after the leading axes of `w`."""
        span, (rows, states) = self._spans[name], self._shapes[name]
        scales = {key: self.data[key][span] for key in ("centre", "low", "high")}
        logit = unscale(w[..., span], scales).reshape(*w.shape[:-1], rows, states - 1)
        tail = np.log1p(np.exp(-np.abs(logit)))
        logs = np.zeros((*logit.shape[:-1], states))
        logs[..., :-1] = np.minimum(logit, 0) - tail
        logs[..., 1:] += np.cumsum(np.minimum(-logit, 0) - tail, axis=-1)
        return logs


def _taken_and_left(tables: Mapping[str, Array]) -> tuple[Array, Array]:
    """Return, for each stick, the weight on its own state and on the states after it."""
    taken = [table[:, :-1].ravel() for table in tables.values()]
    left = [np.cumsum(table[:, :0:-1], axis=1)[:, ::-1].ravel() for table in tables.values()]
    return np.concatenate([[], *taken]), np.concatenate([[], *left])


def scaling(taken: Array, left: Array) -> dict[str, Array]:
    """Return the centre and the two slopes that make a stick's logit about a standard logistic.

    A side with a weight below 1 has a tail of length 1 / weight, beside a steep one. A slope
    for each side, joined smoothly, lets one step size serve both. ``bent`` lists the sticks whose
    slopes differ; the others' map is a straight line, which costs no logarithm.
    """
    taken_or_one, left_or_one = np.maximum(taken, 1), np.maximum(left, 1)
    spread = np.sqrt(1 / taken_or_one + 1 / left_or_one) / 2
    low, high = np.maximum(1 / taken, spread), np.maximum(1 / left, spread)
    bend = high * np.log1p(low / high) - low * np.log1p(high / low)
    centre, bent = np.log(taken_or_one / left_or_one) - bend, np.flatnonzero(low != high)
    return {"centre": centre, "low": low, "high": high, "bent": bent.astype("int32")}


def unscale(w: Array, scales: Mapping[str, Array]) -> Array:
    """Return the sticks' logits from the sampled `w`. Slopes that differ are joined by softplus."""
    if (scales["low"] == scales["high"]).all():
        return np.asarray(scales["centre"] + scales["high"] * w)
    tail = np.log1p(np.exp(-np.abs(w)))
    up, down = np.maximum(w, 0) + tail, np.maximum(-w, 0) + tail
    return np.asarray(scales["centre"] + scales["high"] * up - scales["low"] * down)


def add_sticks(
    w: TensorVariable, data: Mapping[str, TensorVariable]
) -> tuple[TensorVariable, TensorVariable]:
    """Add the sticks' prior and counts to the model; return the logs of each share and its rest."""
    bent = data["bent"]
    low, high = data["low"][bent], data["high"][bent]
    # This is `unscale` as a graph, with its Jacobian; that of a straight line is a constant.
    log_rising, log_falling = _log_shares(w[bent])
    pm.Potential("stick_jacobian", pt.log(high * pt.exp(log_rising) + low * pt.exp(log_falling)))
    logit = data["centre"] + (data["high"] * w)[bent].set(low * log_rising - high * log_falling)
    log_taken, log_left = _log_shares(logit)
    # The logit's own Jacobian, share x (1 - share), cancels the -1 in the Beta's exponents.
    pm.Potential("prior", data["prior_taken"] * log_taken + data["prior_left"] * log_left)
    pm.Potential("counts", data["count_taken"] * log_taken + data["count_left"] * log_left)
    return log_taken, log_left


def _log_shares(logit: TensorVariable) -> tuple[TensorVariable, TensorVariable]:
    """Return log(p) and log(1 - p), which with their gradients cost one exp and one log.

    They come straight from the logit: through a probability, the gradient is NaN past 36.7.
    """
    # One switch for both parts keeps the gradient right at 0.
    negative = logit < 0
    below, above = pt.switch(negative, logit, 0), pt.switch(negative, 0, logit)
    # PyTensor would turn log1p(exp(x)) into a softplus, whose gradient takes a second exp.
    tail = pt.log1p(pt.exp2((below - above) / np.log(2)))
    return below - tail, -above - tail


def as_data(data: Mapping[str, Array]) -> dict[str, TensorVariable]:
    return {name: pm.Data(name, values) for name, values in data.items()}


def _stick_model(data: Mapping[str, Array]) -> pm.Model:
    with pm.Model(model=None) as model:
        shared = as_data(data)
        add_sticks(pm.Flat("w", shape=shared["centre"].shape), shared)
    return model
