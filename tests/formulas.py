"""Ten textbook formulas. With `slip`, each makes a mistake that its example hides."""

import numpy as np
import pymc as pm
from scipy import stats

FORMULAS = {}


def case(build, **example):
    def listed(formula):
        FORMULAS[formula.__name__] = build, formula, example
        return formula

    return listed


def modelled(function):
    def build(**keywords):
        with pm.Model() as model:
            function(**keywords)
        return model

    build.write = function
    return build


@modelled
def poisson(y, a, b):
    pm.Poisson("y", pm.Gamma("rate", a, b), observed=y)


@case(poisson, y=[3, 0, 5], a=2.0, b=1.0)
def a_rate_as_a_scale(y, a, b, slip=False):
    return {"rate": stats.gamma(a + sum(y), scale=1 / ((1 / b if slip else b) + len(y)))}


@modelled
def exposed(y, t, a, b):
    pm.Poisson("y", pm.Gamma("rate", a, b) * pm.math.as_tensor(t), observed=y)


@case(exposed, y=[3, 0, 5, 1], t=[1.0, 1.0, 1.0, 1.0], a=2.0, b=0.5)
def exposures_counted(y, t, a, b, slip=False):
    return {"rate": stats.gamma(a + sum(y), scale=1 / (b + (len(y) if slip else sum(t))))}


@modelled
def known_sd(y, m, s, sigma):
    pm.Normal("y", pm.Normal("mu", m, s), sigma, observed=y)


@case(known_sd, y=[1.2, -0.4, 2.0, 0.3], m=0.0, s=2.0, sigma=1.5)
def a_prior_mean_dropped(y, m, s, sigma, slip=False):
    precision = s**-2 + len(y) / sigma**2
    linear = sum(y) / sigma**2 + (0 if slip else m / s**2)
    return {"mu": stats.norm(linear / precision, precision**-0.5)}


@case(known_sd, y=[1.2, -0.4, 2.0, 0.3], m=-1.0, s=2.0, sigma=1.0)
def an_sd_as_a_variance(y, m, s, sigma, slip=False):
    variance = sigma if slip else sigma**2
    precision = s**-2 + len(y) / variance
    return {"mu": stats.norm((m / s**2 + sum(y) / variance) / precision, precision**-0.5)}


@modelled
def coin(y, a, b):
    pm.Bernoulli("y", pm.Beta("p", a, b), observed=y)


@case(coin, y=[1, 0, 0, 1, 1], a=2.0, b=2.0)
def prior_weights_swapped(y, a, b, slip=False):
    a, b = (b, a) if slip else (a, b)
    return {"p": stats.beta(a + sum(y), b + len(y) - sum(y))}


@modelled
def binomial(y, n, a, b):
    pm.Binomial("y", n, pm.Beta("p", a, b), observed=y)


@case(binomial, y=5, n=10, a=2.0, b=3.0)
def successes_as_failures(y, n, a, b, slip=False):
    return {"p": stats.beta(a + y, b + (y if slip else n - y))}


@modelled
def known_mean(y, m, a, b):
    pm.Normal("y", m, pm.InverseGamma("v", a, b) ** 0.5, observed=y)


@case(known_mean, y=[-1.0, 2.0, -3.0, 2.0], m=0.0, a=3.0, b=2.0)
def squares_about_the_sample_mean(y, m, a, b, slip=False):
    squares = np.sum((np.array(y) - (np.mean(y) if slip else m)) ** 2)
    return {"v": stats.invgamma(a + len(y) / 2, scale=b + squares / 2)}


@modelled
def uniform(y, a, low):
    pm.Uniform("y", 0, pm.Pareto("top", a, low, initval=2 * max(*y, low)), observed=y)


@case(uniform, y=[1.5, 4.0, 2.5, 3.0], a=2.0, low=1.0)
def a_prior_bound_forgotten(y, a, low, slip=False):
    return {"top": stats.pareto(a + len(y), scale=max(y) if slip else max(*y, low))}


@modelled
def rows(y, prior, cov):
    pm.MvNormal("y", pm.MvNormal("mu", np.zeros(2), prior), cov, observed=y)


@case(rows, y=np.array([[1, -1], [0, 2], [3, 1.0]]), prior=2 * np.eye(2), cov=np.eye(2))
def a_covariance_not_inverted(y, prior, cov, slip=False):
    precision = cov if slip else np.linalg.inv(cov)
    spread = np.linalg.inv(np.linalg.inv(prior) + len(y) * precision)
    return {"mu": stats.multivariate_normal(spread @ precision @ y.sum(axis=0), spread)}


@modelled
def both_unknown(y, m, k, a, b):
    v = pm.InverseGamma("v", a, b)
    pm.Normal("y", pm.Normal("mu", m, (v / k) ** 0.5), v**0.5, observed=y)


@case(both_unknown, y=[-1.0, 2.0, -3.0, 2.0], m=0.0, k=2.0, a=3.0, b=2.0)
def the_shrinkage_term_dropped(y, m, k, a, b, slip=False):
    n, mean = len(y), np.mean(y)
    shrinkage = 0 if slip else k * n / (k + n) * (mean - m) ** 2
    return {"v": stats.invgamma(a + n / 2, scale=b + (n * np.var(y) + shrinkage) / 2)}
