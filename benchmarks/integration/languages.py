"""Writes a generated posterior as a model that twinbayes takes."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from validation.targets.function import FunctionTarget

from .generator import Case
from .operations import Array, Operations
from .posterior import Posterior
from .variables import Variable

PYTENSOR = Operations(pt, pt.softplus, lambda logs: pt.logsumexp(logs, axis=0))
_SUPPORTS = {"real": "real", "positive": "positive", "interval": "unit", "simplex": "simplex"}
_BATCH = 2048


class BatchedFunction(FunctionTarget):
    """What `from_function` makes, but called on many points at once.

    `from_function` makes a Python call for each point, which would take most of the trial's time.
    """

    def __init__(self, posterior: Posterior) -> None:
        self._posterior = posterior
        supports = {v.name: (_SUPPORTS[v.name], v.size) for v in posterior.variables}
        super().__init__(posterior.log_density, supports)

    def _evaluate(self, points: Any) -> Array:
        columns = {name: np.asarray(points[name], dtype=float) for name in self.variables}
        inside = np.all([_inside(v, columns[v.name]) for v in self._posterior.variables], axis=0)
        logs, rows = np.full(len(inside), -np.inf), np.flatnonzero(inside)
        for start in range(0, len(rows), _BATCH):
            some = rows[start : start + _BATCH]
            logs[some] = self._posterior.log_density({n: c[some] for n, c in columns.items()})
        return logs


def _inside(variable: Variable, values: Array) -> Array:
    inside = np.isfinite(values)
    if variable.name != "real":
        inside &= values > 0
    if variable.name == "interval":
        inside &= values < 1
    if variable.name == "simplex":
        inside &= np.abs(values.sum(axis=-1, keepdims=True) - 1) <= 1e-8
    return inside.all(axis=-1)


def model_of(case: Case) -> Any:
    return (pymc_model if case.language == "pymc" else BatchedFunction)(case.posterior)


def pymc_model(posterior: Posterior) -> pm.Model:
    """Give each variable a weak proper prior, and put the rest of the density in a Potential."""
    with pm.Model() as model:
        values = {v.name: _prior(v, posterior) for v in posterior.variables}
        log_prior = sum(pm.logp(value, value).sum() for value in values.values())
        pm.Potential("likelihood", posterior.log_density(values, PYTENSOR) - log_prior)
    return model


def _prior(variable: Variable, posterior: Posterior) -> Any:
    # The tails are polynomial, so that taking the prior out again loses no digits.
    name, size = variable.name, variable.size
    locations = np.array([each.location[variable.places] for each in posterior.components])
    match name:
        case "positive":
            return pm.HalfStudentT(name, nu=4, sigma=np.exp(locations.max(axis=0)) * 2)
        case "interval":
            return pm.Uniform(name, variable.low, variable.high, shape=size)
        case "simplex":
            return pm.Dirichlet(name, np.ones(size))
        case "ordered":
            ordered = pm.distributions.transforms.ordered
            start = np.arange(size, dtype=float)
            return pm.StudentT(name, nu=4, sigma=5, shape=size, transform=ordered, initval=start)
    return pm.StudentT(name, nu=4, sigma=np.maximum(np.abs(locations).max(axis=0), 1))
