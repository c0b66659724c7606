"""Hierarchical models, time series and fields in PyMC, each from a table or a seed."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def effects(name, mean, sd, count, centred):
    if centred:
        return pm.Normal(name, mean, sd, shape=count)
    return pm.Deterministic(name, mean + sd * pm.Normal(f"{name}_z", shape=count))


def rat_growth(table, centred):
    rat, count = table["rat"].to_numpy(), table["rat"].nunique()
    with pm.Model() as model:
        a = effects("a", pm.Normal("mu_a", 0, 100), pm.HalfFlat("sd_a"), count, centred)
        b = effects("b", pm.Normal("mu_b", 0, 100), pm.HalfFlat("sd_b"), count, centred)
        mean = a[rat] + b[rat] * (table["day"].to_numpy() - 22)
        pm.Normal("weight", mean, pm.HalfFlat("sigma"), observed=table["weight"].astype(float))
    return model


def radon(table, centred):
    county, count = table["county"].to_numpy(), table["county"].nunique()
    with pm.Model() as model:
        a = effects("a", pm.Normal("mu_a", 0, 10), pm.HalfNormal("sd_a", 1), count, centred)
        b = effects("b", pm.Normal("mu_b", 0, 10), pm.HalfNormal("sd_b", 1), count, centred)
        mean = a[county] + b[county] * table["floor"].to_numpy()
        pm.Normal("log_radon", mean, pm.HalfNormal("sigma", 1), observed=table["log_radon"])
    return model


def surgical(table, centred):
    with pm.Model() as model:
        sd = pm.Gamma("tau", 0.001, 0.001) ** -0.5
        logits = effects("b", pm.Normal("mu", 0, 1000), sd, len(table), centred)
        pm.Binomial("deaths", table["operations"], logit_p=logits, observed=table["deaths"])
    return model


def seeds(table, centred):
    x1, x2 = table["x1"].to_numpy(), table["x2"].to_numpy()
    with pm.Model() as model:
        alpha, sd = pm.Normal("alpha", 0, 1000, shape=4), pm.Gamma("tau", 0.001, 0.001) ** -0.5
        mean = np.c_[np.ones(len(table)), x1, x2, x1 * x2] @ alpha
        logits = effects("b", mean, sd, len(table), centred)
        pm.Binomial("germinated", table["seeds"], logit_p=logits, observed=table["germinated"])
    return model


def poisson_gp(table, centred):
    x = table["x"].to_numpy(dtype=float)
    with pm.Model() as model:
        rho, alpha = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
        kernel = alpha**2 * pt.exp(-((x[:, None] - x) ** 2) / (2 * rho**2)) + 1e-10 * np.eye(len(x))
        if centred:
            f = pm.MvNormal("f", np.zeros(len(x)), kernel)
        else:
            f = pt.linalg.cholesky(kernel) @ pm.Normal("z", shape=len(x))
        pm.Poisson("k", pt.exp(f), observed=table["k"])
    return model


def local_level(y, period=None):
    """A random walk that is seen with noise, and a season whose sums over a period are noise."""
    with pm.Model() as model:
        first = pm.Normal.dist(0, 10)
        mean = pm.GaussianRandomWalk(
            "level", sigma=pm.HalfNormal("step", 1), init_dist=first, steps=len(y) - 1
        )
        if period:
            first = pm.Normal.dist(0, 10, shape=period - 1)
            sd, rho = pm.HalfNormal("drift", 1), -np.ones(period - 1)
            mean += pm.AR("season", rho, sd, init_dist=first, shape=len(y))
        pm.Normal("y", mean, pm.HalfNormal("sigma", 1), observed=y)
    return model


def series(count, period=None):
    rng = np.random.default_rng(count)
    y = np.cumsum(rng.normal(0, 0.3, count)) + rng.normal(0, 0.7, count)
    season = list(rng.normal(0, 2, (period or 1) - 1))
    while period and len(season) < count:
        season.append(-sum(season[1 - period :]) + rng.normal(0, 0.2))
    return y + np.array(season) if period else y


def grouped(count, rows, seed=0):
    """Return each row's group and predictor, and a linear predictor with varying intercepts."""
    rng = np.random.default_rng(seed)
    group, x = rng.permutation(np.arange(rows) % count), rng.normal(size=rows)
    return group, x, 0.3 + rng.normal(0, 0.8, count)[group] + 0.5 * x


def varying_intercepts(group, x, y, centred=True):
    """With counts of 0 and 1 it is a logistic GLMM, and otherwise a linear mixed model."""
    with pm.Model() as model:
        a = effects("a", pm.Normal("mu", 0, 2), pm.HalfNormal("tau", 1), len(set(group)), centred)
        mean = a[group] + pm.Normal("beta", 0, 2) * x
        if y.dtype == int:
            pm.Bernoulli("y", logit_p=mean, observed=y)
        else:
            pm.Normal("y", mean, pm.HalfNormal("sigma", 1), observed=y)
    return model


def crossed(first, second, y):
    """With counts it is a Poisson GLMM, and otherwise a linear mixed model."""
    with pm.Model() as model:
        a = pm.Normal("a", 0, pm.HalfNormal("sd_a", 1), shape=len(set(first)))
        b = pm.Normal("b", 0, pm.HalfNormal("sd_b", 1), shape=len(set(second)))
        mean = pm.Normal("mu", 0, 2) + a[first] + b[second]
        if y.dtype == int:
            pm.Poisson("y", pt.exp(mean), observed=y)
        else:
            pm.Normal("y", mean, pm.HalfNormal("sigma", 1), observed=y)
    return model


def correlated_slopes(group, x, y):
    with pm.Model() as model:
        sds = pm.Exponential.dist(1, shape=2)
        root, _, _ = pm.LKJCholeskyCov("packed", n=2, eta=2, sd_dist=sds)
        z = pm.Normal("z", shape=(len(set(group)), 2))
        both = pm.Normal("mu", 0, 2, shape=2) + z @ root.T
        mean = both[group, 0] + both[group, 1] * x
        pm.Normal("y", mean, pm.HalfNormal("sigma", 1), observed=y)
    return model


def lattice(side):
    line = np.eye(side, k=1) + np.eye(side, k=-1)
    return np.kron(line, np.eye(side)) + np.kron(np.eye(side), line)


def car(neighbours, y):
    with pm.Model() as model:
        alpha, tau = pm.Beta("alpha", 2, 2), pm.Gamma("tau", 2, 2)
        field = pm.CAR("field", np.zeros(len(y)), neighbours.astype(int), alpha, tau)
        pm.Normal("y", pm.Normal("mu", 0, 2) + field, 0.5, observed=y)
    return model
