"""Models for the rules that remove a block, with simulated data, in PyMC and for the reference."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator
from scipy import linalg, sparse, special, stats

from .hierarchy_grid import (
    Hierarchy,
    Integrated,
    forward_backward,
    linear_gaussian,
    on_states,
)
from .operations import Array

SCALE, LOCATION = stats.halfnorm(), stats.norm(0, 2)


def _indicators(index: Array, count: int) -> Any:
    return sparse.eye_array(count, format="csr")[index]


def _effects(mean: Any, sd: Any, count: int, centred: bool) -> Any:
    if centred:
        return pm.Normal("a", mean, sd, shape=count)
    return pm.Deterministic("a", mean + sd * pm.Normal("z", shape=count))


def _groups(rng: Generator, count: int, each: int) -> tuple[Array, Array, Array]:
    """Return each row's group and predictor, and a linear predictor with varying intercepts."""
    group, x = rng.permutation(np.arange(count * each) % count), rng.normal(size=count * each)
    return group, x, rng.normal(rng.normal(0, 0.5), rng.uniform(0.2, 1.2), count)[group] + x / 2


def mixed(rng: Generator, size: int, centred: bool = True, each: int = 10) -> Hierarchy:
    group, x, mean = _groups(rng, size, each)
    y = rng.normal(mean, rng.uniform(0.3, 1.5))
    with pm.Model() as model:
        a = _effects(pm.Normal("mu", 0, 2), pm.HalfNormal("tau"), size, centred)
        pm.Normal("y", a[group] + pm.Normal("beta", 0, 2) * x, pm.HalfNormal("sigma"), observed=y)
    design = sparse.hstack([_indicators(group, size), np.c_[0 * x, x]])

    def given(tau: float, sigma: float) -> Integrated:
        effects = [sparse.eye_array(size) / tau, np.tile([-1 / tau, 0], (size, 1))]
        root = sparse.block_array([effects, [None, np.eye(2) / 2]])
        return linear_gaussian(y, design, sigma, root, {"a": size, "mu": 1, "beta": 1})

    return Hierarchy(model, {"tau": SCALE, "sigma": SCALE}, given)


def crossed(rng: Generator, size: int) -> Hierarchy:
    other, rows = size // 2 + 4, 12 * size
    first, second = rng.integers(size, size=rows), rng.integers(other, size=rows)
    y = rng.normal(1 + rng.normal(0, 0.6, size)[first] + rng.normal(0, 0.4, other)[second], 0.8)
    with pm.Model() as model:
        a = pm.Normal("a", 0, pm.HalfNormal("sd_a"), shape=size)
        b = pm.Normal("b", 0, pm.HalfNormal("sd_b"), shape=other)
        mean = pm.Normal("mu", 0, 2) + a[first] + b[second]
        pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y)
    design = sparse.hstack([_indicators(first, size), _indicators(second, other), y[:, None] ** 0])

    def given(sd_a: float, sd_b: float, sigma: float) -> Integrated:
        root = sparse.diags_array(1 / np.repeat([sd_a, sd_b, 2], [size, other, 1]))
        return linear_gaussian(y, design, sigma, root, {"a": size, "b": other, "mu": 1})

    return Hierarchy(model, dict.fromkeys(["sd_a", "sd_b", "sigma"], SCALE), given)


def correlated_slopes(rng: Generator, size: int) -> Hierarchy:
    group, x, _ = _groups(rng, size, 12)
    true = rng.multivariate_normal([1, 0.5], [[0.8, 0.25], [0.25, 0.4]], size)[group]
    y = rng.normal(true[:, 0] + true[:, 1] * x, 0.6)
    with pm.Model() as model:
        sds = pm.Exponential.dist(1, shape=2)
        factor, _, _ = pm.LKJCholeskyCov("packed", n=2, eta=2, sd_dist=sds)
        both = pm.Normal("mu", 0, 2, shape=2) + pm.Normal("z", shape=(size, 2)) @ factor.T
        pm.Normal("y", both[group, 0] + both[group, 1] * x, pm.HalfNormal("sigma"), observed=y)
    terms, rows = np.c_[x**0, x], np.arange(len(x)).repeat(2)

    def given(first: float, second: float, r: float, sigma: float) -> Integrated:
        factor = np.array([[first, 0], [second * r, second * np.sqrt(1 - r * r)]])
        columns = (2 * group[:, None] + [0, 1]).ravel()
        design = sparse.hstack(
            [sparse.coo_array(((terms @ factor).ravel(), (rows, columns))), terms]
        )
        root = sparse.diags_array(np.r_[np.ones(2 * size), 0.5, 0.5])
        log, moments = linear_gaussian(y, design, sigma, root, {"z": 2 * size, "mu": 2})
        return log, moments | {"packed": (factor[np.tril_indices(2)], np.zeros(3))}

    priors = {"first": stats.expon(), "second": stats.expon(), "r": stats.beta(2, 2, -1, 2)}
    return Hierarchy(model, priors | {"sigma": SCALE}, given)


def _recursion(size: int, lags: Array, sd: float) -> Any:
    """Return the root of an autoregression, whose first entries have the sd 10."""
    bands = sparse.diags_array(
        np.r_[1, -lags] / sd, offsets=-np.arange(len(lags) + 1), shape=(size,) * 2
    )
    return sparse.vstack([sparse.eye_array(len(lags), size) / 10, bands.tocsr()[len(lags) :]])


def local_level(rng: Generator, size: int) -> Hierarchy:
    y = rng.normal(np.cumsum(rng.normal(0, rng.uniform(0.1, 0.6), size)), 0.7)
    with pm.Model() as model:
        first, step = pm.Normal.dist(0, 10), pm.HalfNormal("step")
        level = pm.GaussianRandomWalk("level", sigma=step, init_dist=first, steps=size - 1)
        pm.Normal("y", level, pm.HalfNormal("sigma"), observed=y)

    def given(step: float, sigma: float) -> Integrated:
        root = _recursion(size, np.ones(1), step)
        return linear_gaussian(y, sparse.eye_array(size), sigma, root, {"level": size})

    return Hierarchy(model, {"step": SCALE, "sigma": SCALE}, given)


def seasonal(rng: Generator, size: int) -> Hierarchy:
    """A local level, and a season whose sums over a period of 4 are noise."""
    lags, season = -np.ones(3), list(rng.normal(0, 2, 3))
    while len(season) < size:
        season.append(rng.normal(-sum(season[-3:]), 0.3))
    y = rng.normal(np.cumsum(rng.normal(0, 0.3, size)) + season, 0.7)
    with pm.Model() as model:
        first, step = pm.Normal.dist(0, 10), pm.HalfNormal("step")
        level = pm.GaussianRandomWalk("level", sigma=step, init_dist=first, steps=size - 1)
        first = pm.Normal.dist(0, 10, shape=3)
        cycle = pm.AR("season", lags, pm.HalfNormal("drift"), init_dist=first, shape=size)
        pm.Normal("y", level + cycle, pm.HalfNormal("sigma"), observed=y)
    design = sparse.hstack([sparse.eye_array(size)] * 2)

    def given(step: float, drift: float, sigma: float) -> Integrated:
        root = sparse.block_diag(
            [_recursion(size, np.ones(1), step), _recursion(size, lags, drift)]
        )
        return linear_gaussian(y, design, sigma, root, {"level": size, "season": size})

    return Hierarchy(model, dict.fromkeys(["step", "drift", "sigma"], SCALE), given)


def car(rng: Generator, size: int) -> Hierarchy:
    """A field on a square lattice. `pm.CAR` leaves out a constant, which a Potential restores."""
    side = int(np.sqrt(size))
    line, size = np.eye(side, k=1) + np.eye(side, k=-1), side * side
    near = np.kron(line, np.eye(side)) + np.kron(np.eye(side), line)
    degrees = np.diag(near.sum(axis=0))
    y = rng.normal(rng.multivariate_normal(np.ones(size), np.linalg.inv(degrees - 0.8 * near)), 0.5)
    with pm.Model() as model:
        alpha, tau = pm.Beta("alpha", 2, 2), pm.Gamma("tau", 2, 2)
        field = pm.CAR("field", np.zeros(size), near.astype(int), alpha, tau)
        pm.Potential("constant", pt.constant(np.log(np.diag(degrees) / (2 * np.pi)).sum() / 2))
        pm.Normal("y", pm.Normal("mu", 0, 2) + field, 0.5, observed=y)
    design = np.c_[np.eye(size), np.ones(size)]

    def given(alpha: float, tau: float) -> Integrated:
        root = linalg.block_diag(np.linalg.cholesky(tau * (degrees - alpha * near)).T, 0.5)
        return linear_gaussian(y, design, 0.5, root, {"field": size, "mu": 1})

    return Hierarchy(model, {"alpha": stats.beta(2, 2), "tau": stats.gamma(2, scale=0.5)}, given)


def glmm(rng: Generator, size: int, centred: bool = True, counts: bool = False) -> Hierarchy:
    """Logistic or Poisson, with a varying intercept and one predictor that is 0 or 1."""
    group, x, mean = _groups(rng, size, 8)
    x = (x > 0).astype(int)
    y = rng.poisson(np.exp(mean)) if counts else rng.binomial(1, special.expit(mean))
    with pm.Model() as model:
        a = _effects(pm.Normal("mu", 0, 2), pm.HalfNormal("tau"), size, centred)
        linear = a[group] + pm.Normal("beta", 0, 2) * x
        if counts:
            pm.Poisson("y", pt.exp(linear), observed=y)
        else:
            pm.Bernoulli("y", logit_p=linear, observed=y)
    rows, sums = (np.bincount(2 * group + x, w, 2 * size).reshape(-1, 2) for w in (None, y))
    z, step = np.linspace(-8, 8, 641, retstep=True)
    log_weights, constant = stats.norm.logpdf(z) + np.log(step), special.gammaln(y + 1).sum()

    def given(mu: float, tau: float, beta: float) -> Integrated:
        linear = mu + tau * z + np.array([[0], [beta]])
        logs = sums @ linear - rows @ (np.exp(linear) if counts else np.logaddexp(0, linear))
        tops = (logs := logs + log_weights).max(axis=1, keepdims=True)
        totals = (masses := np.exp(logs - tops)).sum(axis=1, keepdims=True)
        moments = on_states(masses / totals, mu + tau * z if centred else z)
        return np.sum(np.log(totals) + tops) - constant, {"a" if centred else "z": moments}

    return Hierarchy(model, {"mu": LOCATION, "tau": SCALE, "beta": LOCATION}, given)


def latent_counts(rng: Generator, size: int) -> Hierarchy:
    """Poisson counts, whose log rate is a random walk with an unknown scale."""
    y = rng.poisson(np.exp(np.clip(2 + np.cumsum(rng.normal(0, 0.3, size)), -1, 5)))
    with pm.Model() as model:
        first, step = pm.Normal.dist(2, 1), pm.LogNormal("step", -1.2, 0.4)
        level = pm.GaussianRandomWalk("level", sigma=step, init_dist=first, steps=size - 1)
        pm.Poisson("y", pt.exp(level), observed=y)
    states, width = np.linspace(-6, 7, 651, retstep=True)
    log_emissions = stats.poisson.logpmf(y[:, None], np.exp(states))

    def given(step: float) -> Integrated:
        moves = width * stats.norm.pdf(states, states[:, None], step)
        log, shares = forward_backward(width * stats.norm.pdf(states, 2), moves, log_emissions)
        return log, {"level": on_states(shares, states)}

    return Hierarchy(model, {"step": stats.lognorm(0.4, scale=np.exp(-1.2))}, given)


def labels(rng: Generator, size: int, chain: bool = False) -> Hierarchy:
    """Two Normals, with the labels written out: independent, or a Markov chain."""
    true = np.cumsum(rng.random(size) < (0.15 if chain else 0.5)) % 2
    y = rng.normal(rng.uniform(2, 4) * true, 1)
    with pm.Model() as model:
        p = pm.Beta("p", 2, 2)
        state = pm.Bernoulli("state", 0.5 if chain else p, shape=size)
        if chain:
            changes = pt.neq(state[1:], state[:-1])
            pm.Potential("moves", pt.log(2 * pt.switch(changes, p, 1 - p)))
        pm.Normal("y", pm.Gamma("gap", 6, 2) * state, pm.LogNormal("sigma", 0, 0.3), observed=y)

    def given(p: float, gap: float, sigma: float) -> Integrated:
        logs = -(((y[:, None] - [0, gap]) / sigma) ** 2) / 2 - np.log(sigma * np.sqrt(2 * np.pi))
        if chain:
            log, shares = forward_backward(
                np.full(2, 0.5), np.array([[1 - p, p], [p, 1 - p]]), logs
            )
        else:
            logs += np.log([1 - p, p])
            log, shares = np.logaddexp(*logs.T).sum(), special.softmax(logs, axis=1)
        return log, {"state": on_states(shares, np.arange(2))}

    priors = {"p": stats.beta(2, 2), "gap": stats.gamma(6, scale=0.5), "sigma": stats.lognorm(0.3)}
    return Hierarchy(model, priors, given)


# Each kind's model, and the range of its size.
KINDS: dict[str, tuple[Callable[[Generator, int], Hierarchy], int, int]] = {
    "mixed, centred": (lambda rng, size: mixed(rng, size, True, 4), 25, 600),
    "mixed, non-centred": (lambda rng, size: mixed(rng, size, False, 4), 25, 600),
    "crossed": (crossed, 16, 40),
    "local level": (local_level, 40, 600),
    "CAR": (car, 36, 100),
    "logistic, centred": (glmm, 12, 80),
    "Poisson, non-centred": (lambda rng, size: glmm(rng, size, False, True), 12, 80),
    "latent counts": (latent_counts, 12, 60),
    "mixture": (labels, 30, 150),
    "hidden Markov": (lambda rng, size: labels(rng, size, True), 30, 80),
}


def hierarchy_kinds(seed: int) -> tuple[str, ...]:
    return ([*KINDS][seed % len(KINDS)],)


def generate_hierarchy(seed: int) -> Hierarchy:
    rng, (make, low, high) = np.random.default_rng([seed, 4]), KINDS[hierarchy_kinds(seed)[0]]
    return make(rng, int(np.exp(rng.uniform(np.log(low), np.log(high)))))
