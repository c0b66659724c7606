"""Applied models with three or more parameters that have no closed form."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt


def garch(table):
    y = table.y.to_numpy()
    with pm.Model() as model:
        mu, a0, a1 = pm.Flat("mu"), pm.HalfFlat("a0"), pm.Uniform("a1", 0, 1)
        beta = pm.Uniform("beta", 0, 1 - a1)
        pm.Potential("flat", pt.log(1 - a1))
        variances = pytensor.scan(
            lambda shock, before, beta: shock + beta * before,
            sequences=[a0 + a1 * (y[:-1] - mu) ** 2],
            outputs_info=[np.float64(0.25)],
            non_sequences=[beta],
            return_updates=False,
        )
        pm.Normal("y", mu, pt.sqrt(pt.concatenate([[0.25], variances])), observed=y)
    return model


def arma(table):
    y = table.y.to_numpy()
    with pm.Model() as model:
        mu, phi, theta = pm.Normal("mu", 0, 10), pm.Normal("phi", 0, 2), pm.Normal("theta", 0, 2)
        errors = pytensor.scan(
            lambda residual, before, theta: residual - theta * before,
            sequences=[y - mu - phi * pt.concatenate([[mu], y[:-1]])],
            outputs_info=[np.float64(0)],
            non_sequences=[theta],
            return_updates=False,
        )
        pm.Potential("y", pm.logp(pm.Normal.dist(0, pm.HalfCauchy("sigma", 2.5)), errors))
    return model


def gp(table):
    squares = np.subtract.outer(*[table.x.to_numpy()] * 2) ** 2
    with pm.Model() as model:
        rho, alpha = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
        noise = pm.HalfNormal("sigma", 1) * np.eye(len(table))
        covariance = alpha**2 * pt.exp(-squares / (2 * rho**2)) + noise
        pm.MvNormal("y", np.zeros(len(table)), covariance, observed=table.y)
    return model


def two_normals(table):
    ordered = pm.distributions.transforms.ordered
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 2, shape=2, transform=ordered, initval=[-1, 1])
        sigma, weight = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("weight", 5, 5)
        pm.NormalMixture("y", pt.stack([weight, 1 - weight]), mu, sigma, observed=table.y)
    return model


def wells(table):
    d, a = (table.dist - table.dist.mean()) / 100, table.arsenic - table.arsenic.mean()
    x = np.column_stack([np.ones(len(table)), d, a, d * a, table.assoc, table.educ / 4])
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=x @ pm.Flat("beta", shape=6), observed=table.switched)
    return model
