"""Samplers and steps for small models, right and wrong, with posteriors worked out by hand.

The bugs are those of Modrák and others (2023), of mcunit and of MCMCDebugging.jl.
"""

import warnings
from functools import cache, partial

import numpy as np
import pymc as pm
from scipy import signal, stats

from twinbayes import from_numpyro
from validation.targets.pymc.target import PyMCTarget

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


@cache
def forecasts(language="PyMC", names=("new",)):
    """u ~ Normal(0, 1) is seen once with sd 1, and each of `names` is Normal(u, 0.3)."""
    if language == "NumPyro":
        from numpyro import distributions, sample

        def program():
            u = sample("u", distributions.Normal())
            sample("y", distributions.Normal(u), obs=0.0)
            for name in names:
                sample(name, distributions.Normal(u, 0.3))

        return from_numpyro(program)
    with pm.Model() as model:
        u = pm.Normal("u")
        pm.Normal("y", u, observed=0.0)
        for name in names:
            pm.Normal(name, u, 0.3)
    return PyMCTarget(model)


def of_forecasts(data, rng, names=("new",), fault=None):
    """Every marginal is right, whatever the fault."""
    u, other = rng.normal(data["y"] / 2, 0.5**0.5, (2, 100))
    centre = other if fault == "independent" else u
    draws = {name: rng.normal(centre, 0.3) for name in names}
    if fault == "equal":
        draws[names[-1]] = draws[names[-2]]
    return {"u": u, **draws}


@cache
def masked(count=2):
    """mu ~ Normal(0, 10), and y ~ Normal(mu, 1) has four values and `count` masked ones."""
    with warnings.catch_warnings(action="ignore"), pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 10), observed=np.r_[np.zeros(4), [np.nan] * count])
    return PyMCTarget(model)


def of_masked(data, rng, count=2, sharing=1):
    """Each run of `sharing` masked values has one noise."""
    mu = rng.normal(data["y_observed"].sum() / 4.01, 4.01**-0.5, 100)
    noise = rng.normal(size=(100, count // sharing)).repeat(sharing, axis=1)
    return {"mu": mu, "y_unobserved": mu[:, None] + noise}


def as_step(sampler):
    def step(state, data, rng):
        return {name: draws[0] for name, draws in sampler(data, rng).items()}

    return step


def forecast_gibbs(state, data, rng):
    """Draw u given the forecast too, and then the forecast."""
    precision = 2 + 0.3**-2
    u = rng.normal((data["y"] + state["new"] / 0.3**2) / precision, precision**-0.5)
    return {"u": u, "new": rng.normal(u, 0.3)}


# By name, a model and the keywords of `verify_sampler`.
RIGHT = {
    "independent draws": (rows, {"sampler": of_rows}),
    "autocorrelation 0.9, 1,000 draws": (rows, {"sampler": partial(of_rows, rho=0.9, draws=1000)}),
    "autocorrelation 0.9, 100 draws": (a_mean, {"sampler": partial(of_mean, rho=0.9)}),
    "a discrete model": (three_rates, {"sampler": of_rates}),
    "a systematic-scan Gibbs step": (a_sum, {"step": gibbs}),
    "Metropolis within Gibbs": (any_scale, {"step": within_gibbs}),
    "a forecast": (forecasts, {"sampler": of_forecasts}),
    "a forecast in a Gibbs step": (forecasts, {"step": forecast_gibbs}),
    "two forecasts in NumPyro": (
        partial(forecasts, "NumPyro", ("a", "b")),
        {"sampler": partial(of_forecasts, names=("a", "b"))},
    ),
    "30 masked values": (partial(masked, 30), {"sampler": partial(of_masked, count=30)}),
    "30 masked values in a step": (
        partial(masked, 30),
        {"step": as_step(partial(of_masked, count=30))},
    ),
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
