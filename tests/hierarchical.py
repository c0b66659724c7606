"""The hierarchical models that have reference values, in PyMC, each from its table."""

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
