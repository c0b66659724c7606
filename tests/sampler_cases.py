"""Samplers and steps for small models, right and wrong, with posteriors worked out by hand.

The bugs are those of Modrák and others (2023), of mcunit and of MCMCDebugging.jl.
"""

from functools import cache, partial

import numpy as np
import pymc as pm
from scipy import signal, stats

from validation.targets.pymc_target import PyMCTarget

S = np.array([[1, 0.8], [0.8, 1]])
ROOT_OF_S = np.linalg.cholesky(S)


@cache
def rows(count=3):
    with pm.Model() as model:
        pm.MvNormal("y", pm.MvNormal("mu", np.zeros(2), S), S, observed=np.zeros((count, 2)))
    return PyMCTarget(model)


def of_rows(data, rng, used=slice(None), root=ROOT_OF_S, bias=0.0, rho=0.0, draws=100):
    """Given n rows, mu is Normal(their sum / (n + 1), S / (n + 1))."""
    y, noise = data["y"][used], autocorrelated(rng, (draws, 2), rho)
    mean = y.sum(axis=0) / (len(y) + 1) + bias * rng.normal(size=2)
    return {"mu": mean + noise @ root.T / np.sqrt(len(y) + 1)}


def autocorrelated(rng, shape, rho):
    """A stationary chain of standard Normals."""
    shocks = rng.normal(size=shape)
    shocks[1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], shocks, axis=0)


@cache
def a_sum():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10), 0.1**0.5, observed=0.0)
    return PyMCTarget(model)


def gibbs(state, data, rng, prior=100.0, noise=0.1):
    """A systematic scan, which is not reversible. It changes its argument, as such steps do."""
    variance = 1 / (1 / prior + 1 / noise)
    for name, other in ("ab", "ba"):
        state[name] = rng.normal(variance * (data["y"] - state[other]) / noise, variance**0.5)
    return state


@cache
def coin():
    with pm.Model() as model:
        pm.Binomial("x", 3, pm.Beta("p", 2, 3), observed=1)
    return PyMCTarget(model)


def of_coin(data, rng, extra=0):
    x = min(3, data["x"] + extra)
    return {"p": rng.beta(2 + x, 6 - x, 100)}


def coin_step(state, data, rng, extra=0):
    x = min(3, data["x"] + extra)
    return {"p": rng.beta(2 + x, 6 - x)}


WEIGHTS, RATES = np.array([0.6, 0.3, 0.1]), np.array([1.0, 2.0, 4.0])


@cache
def three_rates():
    with pm.Model() as model:
        pm.Poisson("y", 2.0 ** pm.Categorical("k", WEIGHTS), observed=[0, 0])
    return PyMCTarget(model)


def of_rates(data, rng, weights=WEIGHTS):
    posterior = weights * RATES ** data["y"].sum() * np.exp(-2 * RATES)
    return {"k": rng.choice(3, 100, p=posterior / posterior.sum())}


@cache
def a_mean():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 10), 1, observed=np.zeros(4))
    return PyMCTarget(model)


def of_mean(data, rng, shift=0.0, stretch=1.0, rho=0.0, draws=100):
    """The errors are in posterior standard deviations."""
    noise = shift + stretch * autocorrelated(rng, draws, rho)
    return {"mu": data["y"].sum() / 4.01 + noise / 4.01**0.5}


def mean_step(state, data, rng, **errors):
    return {"mu": of_mean(data, rng, draws=1, **errors)["mu"][0]}


def skewed(data, rng):
    """Its mean and its variance are right."""
    return {"mu": data["y"].sum() / 4.01 + stats.expon(-1).rvs(100, rng) / 4.01**0.5}


@cache
def any_scale():
    """The posterior of mu is a thousand times as wide for some data sets as for others."""
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 1000), pm.LogNormal("sd", 0, 2), observed=np.zeros(8))
    return PyMCTarget(model)


def within_gibbs(state, data, rng, shift=0.0):
    """Draw mu from its conditional, and then make a Metropolis move in the log of sd."""
    y, sd = data["y"], state["sd"]
    precision = 1e-6 + len(y) / sd**2
    mu = y.sum() / sd**2 / precision + (shift + rng.normal()) / precision**0.5
    squares = ((y - mu) ** 2).sum()

    def log_density(sd):
        return -len(y) * np.log(sd) - squares / sd**2 / 2 - np.log(sd) ** 2 / 8

    proposed = sd * np.exp(rng.normal(0, 0.6))
    accepted = np.log(rng.random()) < log_density(proposed) - log_density(sd)
    return {"mu": mu, "sd": proposed if accepted else sd}


# By name, a model and the keywords of `verify_sampler`.
RIGHT = {
    "independent draws": (rows, {"sampler": of_rows}),
    "autocorrelation 0.9, 1,000 draws": (rows, {"sampler": partial(of_rows, rho=0.9, draws=1000)}),
    "autocorrelation 0.9, 100 draws": (a_mean, {"sampler": partial(of_mean, rho=0.9)}),
    "a discrete model": (three_rates, {"sampler": of_rates}),
    "a systematic-scan Gibbs step": (a_sum, {"step": gibbs}),
    "Metropolis within Gibbs": (any_scale, {"step": within_gibbs}),
}
PUBLISHED_BUGS = {
    "returns the prior": (rows, {"sampler": partial(of_rows, used=slice(0))}),
    "drops the first of 3 rows": (rows, {"sampler": partial(of_rows, used=slice(1, None))}),
    "loses the correlation": (rows, {"sampler": partial(of_rows, root=np.eye(2))}),
    "a bias of sd 0.3 for each data set": (rows, {"sampler": partial(of_rows, bias=0.3)}),
    "drops the first of 20 rows": (
        partial(rows, 20),
        {"sampler": partial(of_rows, used=slice(1, None))},
    ),
    "Gibbs with sds for variances": (a_sum, {"step": partial(gibbs, prior=10, noise=0.1**0.5)}),
    "a step that counts one more success": (coin, {"step": partial(coin_step, extra=1)}),
}
