"""Textbook models in PyMC. Those that take a table read a public data set."""

import numpy as np
import pymc as pm

WINGS = np.array([1.64, 1.70, 1.72, 1.74, 1.82, 1.82, 1.82, 1.90, 2.08])


def calls():
    with pm.Model() as model:
        pm.Poisson("calls", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
    return model


def wings():
    with pm.Model() as model:
        tau = pm.Gamma("tau", 0.5, 0.005)
        pm.Normal("y", pm.Normal("mu", 1.9, tau=tau), tau=tau, observed=WINGS)
    return model


def lognormal_rate():
    with pm.Model() as model:
        pm.Poisson("y", pm.LogNormal("rate", 0, 1), observed=[3, 0, 5])
    return model


def logistic(coefficients, rows=60):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(rows, coefficients)), rng.integers(2, size=rows)
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=x @ pm.Normal("beta", shape=coefficients), observed=y)
    return model


def beta_binomials(count):
    rng = np.random.default_rng(0)
    trials = rng.integers(1, 50, count)
    successes = rng.binomial(trials, 0.3)
    with pm.Model() as model:
        pm.Binomial("y", trials, pm.Beta("p", 2, 3, shape=count), observed=successes)
    return model, successes, trials


def schools(table, centred=False):
    y, sigma = (np.asarray(table[column], float) for column in ("y", "sigma"))
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, shape=len(y))
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=len(y)))
        pm.Normal("y", theta, sigma, observed=y)
    return model


def rats(table):
    with pm.Model() as model:
        alpha, beta = pm.HalfFlat("alpha"), pm.HalfFlat("beta")
        pm.Potential("prior", -2.5 * pm.math.log(alpha + beta))
        theta = pm.Beta("theta", alpha, beta, shape=len(table["rats"]))
        pm.Binomial("y", np.asarray(table["rats"]), theta, observed=np.asarray(table["tumours"]))
    return model


def pumps(table):
    with pm.Model() as model:
        alpha, beta = pm.Exponential("alpha", 1), pm.Gamma("beta", 0.1, 1)
        theta = pm.Gamma("theta", alpha, beta, shape=len(table["time"]))
        pm.Poisson("y", theta * np.asarray(table["time"]), observed=np.asarray(table["failures"]))
    return model
