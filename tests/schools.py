"""The eight schools, and draws of their posterior that owe nothing to twinbayes."""

import numpy as np
import pymc as pm
from scipy import integrate, signal, special

Y = np.array([28, 8, -3, 7, -1, 1, 18, 12])
SIGMA = np.array([15, 10, 16, 11, 9, 11, 10, 18])


def model(*, centred=False, mu_scale=5, tau_scale=5):
    with pm.Model() as built:
        mu, tau = pm.Normal("mu", 0, mu_scale), pm.HalfCauchy("tau", tau_scale)
        if centred:
            theta = pm.Normal("theta", mu, tau, shape=8)
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
        pm.Normal("y", theta, SIGMA, observed=Y)
    return built


def normal_chains(rng, size, autocorrelation=0.0, length=1000):
    """Return four stationary chains of independent standard Normals."""
    noise = rng.normal(size=(4, length + 200, size))
    kept = np.sqrt(1 - autocorrelation**2)
    return signal.lfilter([kept], [1, -autocorrelation], noise, axis=1)[:, 200:]


def _mu_given(tau):
    """Return its mean and precision, and the weight of each school."""
    weights = 1 / (SIGMA**2 + tau[..., None] ** 2)
    precision = 1 / 25 + weights.sum(axis=-1)
    return (weights * Y).sum(axis=-1) / precision, precision, weights


def draws(rng, autocorrelation=0.0, length=1000):
    """Draw tau by its CDF on a grid, then mu, then theta (Bayesian Data Analysis, section 5.4)."""
    grid = np.geomspace(1e-6, 1e3, 20_000)
    mean, precision, weights = _mu_given(grid)
    fit = np.log(weights).sum(axis=-1) - weights @ Y**2 + precision * mean**2 - np.log(precision)
    cdf = integrate.cumulative_trapezoid(np.exp(fit / 2) / (25 + grid**2), grid, initial=0)
    noise = normal_chains(rng, 10, autocorrelation, length)
    tau = np.interp(special.ndtr(noise[..., 0]), cdf / cdf[-1], grid)
    mean, precision, _ = _mu_given(tau)
    mu = mean + noise[..., 1] / np.sqrt(precision)
    variance = 1 / (1 / SIGMA**2 + 1 / tau[..., None] ** 2)
    theta = variance * (Y / SIGMA**2 + (mu / tau**2)[..., None]) + variance**0.5 * noise[..., 2:]
    return {"mu": mu, "tau": tau, "theta": theta}


def shuffled(values, rng):
    """Shuffle each column on its own, which keeps every marginal."""
    return {
        name: rng.permuted(v.reshape(-1, *v.shape[2:]), axis=0).reshape(v.shape)
        for name, v in values.items()
    }
