"""A claim as a `log_density`, written as a user would with SciPy or NumPy."""

import numpy as np


def normal(x, loc, scale):
    return -0.5 * ((x - loc) / scale) ** 2


def gamma(x, a, scale):
    return np.where(x > 0, (a - 1) * np.log(x) - x / scale, -np.inf)


def inverse_gamma(x, a, scale):
    return np.where(x > 0, -(a + 1) * np.log(x) - scale / x, -np.inf)


def beta(x, a, b):
    return np.where((x > 0) & (x < 1), (a - 1) * np.log(x) + (b - 1) * np.log1p(-x), -np.inf)


def pareto(x, b, scale):
    return np.where(x >= scale, -(b + 1) * np.log(x), -np.inf)


def dirichlet(x, alpha):
    return (alpha - 1) @ np.log(x) if np.all(x > 0) else -np.inf


def multivariate_normal(x, mean, cov):
    return -0.5 * (x - mean) @ np.linalg.solve(cov, x - mean)


KERNELS = {
    "norm": normal,
    "gamma": gamma,
    "invgamma": inverse_gamma,
    "beta": beta,
    "pareto": pareto,
    "dirichlet": dirichlet,
    "multivariate_normal": multivariate_normal,
}


def writings(law):
    """The ways to write the log density of `law`, with their weights."""
    ways = {"SciPy, normalised": 1, "SciPy plus a constant": 1}
    return ways | {"a NumPy kernel": 3} if law.name in KERNELS else ways


def log_density(laws, writing):
    """The joint log density of independent variables."""

    def term(law, x):
        if writing == "a NumPy kernel" and law.name in KERNELS:
            return KERNELS[law.name](np.asarray(x), **law.parameters)
        return law.logpdf(x)

    def function(point):
        with np.errstate(all="ignore"):
            total = sum(np.sum(term(law, point[name])) for name, law in laws.items())
        return float(total) + (12.5 if writing == "SciPy plus a constant" else 0)

    return function
