"""References for hierarchical models: the trapezoidal rule over a few hyperparameters.

The rest is integrated at each node by the textbook's method for that model, in SciPy.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, sparse, special
from scipy.sparse.linalg import splu

from .operations import Array
from .reference import Reference

#: The log likelihood of some hyperparameters, and each other variable's means and variances.
type Integrated = tuple[float, dict[str, tuple[Array, Array]]]

# Of a larger variable, only so many entries are compared.
_COMPARED = 12
# The step, and the reach in sds, for each number of hyperparameters.
_GRIDS = {1: (0.1, 60), 2: (0.25, 300), 3: (0.6, 40), 4: (0.9, 7)}
_NO_MASS = 26.0


def compared(size: int) -> Array:
    return np.unique(np.linspace(0, size - 1, _COMPARED).astype(int))


@dataclass(frozen=True)
class Hierarchy:
    """`priors` has a SciPy distribution for each hyperparameter, and `given` takes their values."""

    model: Any
    priors: Mapping[str, Any]
    given: Callable[..., Integrated]

    def _at(self, free: Array) -> Integrated:
        values, log_prior = {}, 0.0
        for x, (name, prior) in zip(free, self.priors.items(), strict=True):
            low, high = prior.support()
            if np.isfinite(high):
                value = low + (high - low) * special.expit(x)
                log_prior += np.log(high - low) + special.log_expit(x) + special.log_expit(-x)
            else:
                value = np.exp(x) if low == 0 else x
                log_prior += x * (low == 0)
            values[name], log_prior = value, log_prior + prior.logpdf(value)
        if not log_prior > -200:
            return -np.inf, {}
        log_likelihood, moments = self.given(**values)
        named = {n: (v, 0.0) for n, v in values.items() if n in self.model.named_vars}
        return log_prior + log_likelihood, named | moments

    @np.errstate(all="ignore")
    def reference(self) -> Reference:
        """Walk over a lattice from the mode, for as long as there is mass."""
        size = len(self.priors)
        mode = optimize.minimize(lambda x: -self._at(x)[0], np.zeros(size), method="Powell").x
        sds = _sds(lambda x: self._at(x)[0], mode)
        step, reach = _GRIDS[size]
        nodes, waiting, top = {}, [(0,) * size], self._at(mode)[0]
        while waiting:
            if (index := waiting.pop()) in nodes:
                continue
            even = step * np.array(index) / 3
            log, moments = self._at(mode + 3 * sds * np.sinh(even))
            nodes[index] = log + np.log(step * sds * np.cosh(even)).sum(), moments
            if log > top - _NO_MASS + 3 * size and 3 * np.sinh(np.abs(even).max()) < reach:
                waiting += map(tuple, index + np.r_[np.eye(size), -np.eye(size)].astype(int))
        logs, moments = zip(*(node for node in nodes.values() if node[0] > -np.inf), strict=True)
        shares, means, sds_of = special.softmax(logs), {}, {}
        for name in moments[0]:
            first, second = (np.array([np.ravel(m[name][k]) for m in moments]) for k in (0, 1))
            means[name] = shares @ first
            sds_of[name] = np.sqrt(shares @ (second + (first - means[name]) ** 2))
        return Reference(float(special.logsumexp(logs)), means, sds_of, compared)


def _sds(log_density: Callable[[Array], float], mode: Array) -> Array:
    """Return each coordinate's sd given the others, but at most a half."""
    top, steps = log_density(mode), 0.01 * np.eye(len(mode))
    bends = np.array([2 * top - log_density(mode + s) - log_density(mode - s) for s in steps])
    return 0.01 / np.sqrt(np.maximum(bends, 4e-4))


def linear_gaussian(
    y: Array, design: Any, noise: float, root: Any, sizes: Mapping[str, int]
) -> Integrated:
    """For y ~ Normal(design x, noise), where the entries of `root` x are standard Normal.

    `root` is triangular, and `sizes` names the parts of x.
    """
    design, root = sparse.csc_array(design), sparse.csc_array(root)
    try:
        factors = splu(sparse.csc_array(root.T @ root + design.T @ design / noise**2))
    except RuntimeError:
        return -np.inf, {}
    mean = factors.solve(design.T @ y / noise**2)
    squares = np.sum((y - design @ mean) ** 2) / noise**2 + np.sum((root @ mean) ** 2)
    log = np.log(np.abs(root.diagonal())).sum() - np.log(np.abs(factors.U.diagonal())).sum() / 2
    log -= squares / 2 + len(y) * np.log(2 * np.pi * noise**2) / 2
    moments, first = {}, 0
    for name, size in sizes.items():
        own, first = first + compared(size), first + size
        units = np.arange(len(mean))[:, None] == own
        moments[name] = mean[own], factors.solve(units.astype(float))[own, np.arange(len(own))]
    return log, moments


def on_states(shares: Array, values: Array) -> tuple[Array, Array]:
    """Return the means and variances of some entries, from their masses on these values."""
    shares = shares[compared(len(shares))]
    means = shares @ values
    return means, np.sum(shares * (values - means[:, None]) ** 2, axis=1)


def forward_backward(first: Array, moves: Array, log_emissions: Array) -> tuple[float, Array]:
    """Return a hidden Markov chain's log likelihood, and each step's masses."""
    tops = log_emissions.max(axis=1, keepdims=True)
    emissions = np.exp(log_emissions - tops)
    filtered, log, predicted = np.zeros(emissions.shape), tops.sum(), first
    for step, emission in enumerate(emissions):
        joint = predicted * emission
        filtered[step], log = joint / joint.sum(), log + np.log(joint.sum())
        predicted = filtered[step] @ moves
    behind = np.ones(len(first))
    for step in range(len(emissions) - 2, -1, -1):
        behind = moves @ (emissions[step + 1] * behind)
        behind /= behind.max()
        filtered[step] *= behind / (filtered[step] @ behind)
    return log, filtered
