"""Densities in plain NumPy, for tests of the derivation."""

import numpy as np

from analytic.derivation.posterior import JointPosterior
from analytic.spec.density import Density, FreeVariable


def real(*shape):
    return FreeVariable(shape)


def positive(*shape):
    return FreeVariable(shape, low=0.0)


def unit(*shape):
    return FreeVariable(shape, low=0.0, high=1.0)


def whole(low, high, *shape):
    return FreeVariable(shape, "discrete", low, high, "int64")


def start_of(variable):
    if variable.support == "simplex":
        return np.full(variable.shape, 1 / variable.shape[-1])
    if variable.support == "covariance":
        return np.eye(variable.shape[-1]) + np.zeros(variable.shape)
    low, high = variable.bounds
    with np.errstate(invalid="ignore"):
        both = np.isfinite(low) & np.isfinite(high)
        x = np.select(
            [both, np.isfinite(low), np.isfinite(high)], [(low + high) / 2, low + 1, high - 1]
        )
    return variable.rounded(x)


class Plain(Density):
    """`function` gets each variable as a keyword, with a first axis of points."""

    def __init__(self, function, **variables):
        self.function, self.variables = function, variables
        self.start = {name: start_of(variable) for name, variable in variables.items()}
        self.cost = 10 + sum(variable.size for variable in variables.values())

    @np.errstate(all="ignore")
    def log_density(self, points):
        logs = self.function(**points)
        logs = logs.reshape(len(logs), -1).sum(axis=1)
        for name, variable in self.variables.items():
            outside = (points[name] < variable.low) | (points[name] > variable.high)
            logs = np.where(outside.reshape(len(logs), -1).any(axis=1), -np.inf, logs)
        return logs


def derived(function, **variables):
    return JointPosterior.of(Plain(function, **variables))
