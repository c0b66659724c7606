"""Four Gibbs samplers, with their conditionals worked out by hand, and slips to plant in them."""

import numpy as np
import pymc as pm
from scipy import stats

Y = np.array([1.64, 1.70, 1.72, 1.74, 1.82, 1.82, 1.82, 1.90, 2.08])


def normal(precision, linear, slip):
    """Return the Normal whose log density is linear x - precision x^2 / 2."""
    return stats.norm(linear / precision, precision ** (-1 if slip == "variance" else -0.5))


def semi_conjugate(slip=None):
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 1.9, 0.5), pm.Gamma("tau", 2, 0.1)
        pm.Normal("y", mu, tau=tau, observed=Y)

    def of_mu(s):
        prior = 0 if slip == "prior" else 1.9 * 4
        return normal(4 + len(Y) * s["tau"], prior + s["tau"] * Y.sum(), slip)

    def of_tau(s):
        shape = 2 + len(Y) / (1 if slip == "n" else 2)
        return stats.gamma(shape, scale=1 / (0.1 + ((Y - s["mu"]) ** 2).sum() / 2))

    return model, {"mu": of_mu, "tau": of_tau}, {"prior": "mu", "n": "tau", "variance": "mu"}


def pumps(slip=None):
    """With no Normal in the model, its slips are the nearest: a count doubled, a scale squared."""
    rng = np.random.default_rng(0)
    time = rng.uniform(1, 100, 10)
    failures = rng.poisson(0.2 * time)
    with pm.Model() as model:
        beta = pm.Gamma("beta", 0.1, 1)
        pm.Poisson("y", pm.Gamma("theta", 0.5, beta, shape=10) * time, observed=failures)

    def of_theta(s):
        rate = time + s["beta"]
        return stats.gamma(0.5 + failures, scale=rate ** (-2 if slip == "variance" else -1))

    def of_beta(s):
        rate = s["theta"].sum() + (0 if slip == "prior" else 1)
        return stats.gamma(0.1 + 10 / (1 if slip == "n" else 2), scale=1 / rate)

    wrong = {"prior": "beta", "n": "beta", "variance": "theta"}
    return model, {"theta": of_theta, "beta": of_beta}, wrong


def probit(slip=None, rows=30):
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(rows), rng.normal(size=rows)])
    y = x @ [0.3, 1] + rng.normal(size=rows) > 0
    with pm.Model() as model:
        tau = pm.Gamma("tau", 2, 2)
        beta = pm.Normal("beta", 0, tau=tau, shape=2)
        z = pm.Normal("z", x @ beta, 1)
        pm.Potential("signs", pm.math.switch(pm.math.eq(z > 0, y), 0, -np.inf))

    def of_beta(s):
        cov = np.linalg.inv(x.T @ x + (0 if slip == "prior" else s["tau"]) * np.eye(2))
        spread = cov @ cov if slip == "variance" else cov
        return stats.multivariate_normal(cov @ x.T @ s["z"], spread)

    def of_z(s):
        mean = x @ s["beta"]
        return stats.truncnorm(np.where(y, -mean, -np.inf), np.where(y, np.inf, -mean), loc=mean)

    def of_tau(s):
        shape = 2 + 2 / (1 if slip == "n" else 2)
        return stats.gamma(shape, scale=1 / (2 + s["beta"] @ s["beta"] / 2))

    wrong = {"prior": "beta", "n": "tau", "variance": "beta"}
    return model, {"beta": of_beta, "z": of_z, "tau": of_tau}, wrong


def mixture(slip=None, rows=40):
    rng = np.random.default_rng(0)
    y = rng.normal(rng.choice([-2, 3], rows), 1)
    with pm.Model() as model:
        w, tau = pm.Dirichlet("w", [1, 2]), pm.Gamma("tau", 2, 2)
        mu = pm.Normal("mu", 1, 5, shape=2)
        z = pm.Categorical("z", w, shape=rows)
        pm.Normal("y", mu[z], tau=tau, observed=y)

    def of_z(s):
        weights = s["w"] * stats.norm.pdf(y[:, None], s["mu"], s["tau"] ** -0.5)
        return weights / weights.sum(axis=1, keepdims=True)

    def of_mu(s):
        counts, sums = np.bincount(s["z"], minlength=2), np.bincount(s["z"], y, 2)
        if slip == "empty":
            sums = counts * np.array([y[s["z"] == k].mean() for k in (0, 1)])
        prior = 0 if slip == "prior" else 1 / 25
        return normal(1 / 25 + counts * s["tau"], prior + s["tau"] * sums, slip)

    def of_tau(s):
        shape = 2 + rows / (1 if slip == "n" else 2)
        return stats.gamma(shape, scale=1 / (2 + ((y - s["mu"][s["z"]]) ** 2).sum() / 2))

    def of_w(s):
        return stats.dirichlet(np.add([1, 2], np.bincount(s["z"], minlength=2)))

    wrong = {"prior": "mu", "n": "tau", "variance": "mu"}
    return model, {"z": of_z, "mu": of_mu, "tau": of_tau, "w": of_w}, wrong
