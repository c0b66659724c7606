"""Four textbook models, each as a plain function, in NumPyro and in Stan."""

import numpy as np
import pandas as pd
from scipy.special import gammaln

from support import ROOT, shared
from twinbayes import from_function, from_numpyro, from_stan

CALLS = ROOT / "examples/languages/calls.stan"
PROGRAMS = ROOT / "tests/validation/targets/stan"
PARTS = "grid rows boxed nested spread rate branching tiny pair shifted contrasts correlations"
CENTRES = np.array([[1.0, 2, 3], [4, 5, 6]])
WEIGHTS = np.array([[2.0, 3, 4], [9, 1, 5]])
SCALE = np.array([[2.0, 0.5], [0.5, 1]])


def log_normal(x, mean, sd):
    return (-0.5 * ((x - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))).sum()


def log_gamma(x, shape, rate):
    return (shape * np.log(rate) - gammaln(shape) + (shape - 1) * np.log(x) - rate * x).sum()


def log_poisson(y, mean):
    return (y * np.log(mean) - mean - gammaln(y + 1)).sum()


def columns(name):
    table = pd.read_csv(shared(f"models/{name}.csv"))
    return [table[column].to_numpy() for column in table]


def calls(language, y=(3, 0, 5), a=2.0, b=0.5):
    y = np.array(y, dtype=int)
    if language == "Stan":
        return from_stan(CALLS, {"N": len(y), "y": y, "a": a, "b": b})
    if language == "Python":
        return from_function(
            lambda v: log_gamma(v["rate"], a, b) + log_poisson(y, v["rate"]), {"rate": "positive"}
        )
    from numpyro import distributions, sample

    def model(y):
        sample("y", distributions.Poisson(sample("rate", distributions.Gamma(a, b))), obs=y)

    return from_numpyro(model, y)


def traps(**present):
    """Some of the small Stan models that share one program."""
    data = {"centres": CENTRES, "weights": WEIGHTS, "floors": [1.5, -2], "scale": SCALE}
    has = [present.get(part, 0) for part in PARTS.split()]
    return from_stan(PROGRAMS / "traps.stan", {"has": has, **data})


def mesquite(language):
    weight, *sizes, group = columns("mesquite")
    x, y = np.column_stack([np.ones(len(group)), *np.log(sizes), group]), np.log(weight)
    if language == "Stan":
        return from_stan(PROGRAMS / "mesquite.stan", {"N": len(y), "K": 7, "X": x, "y": y})
    if language == "Python":
        variables = {"beta": ("real", 7), "sigma": "positive"}
        return from_function(lambda v: log_normal(y, x @ v["beta"], v["sigma"]), variables)
    from numpyro import sample
    from numpyro.distributions import ImproperUniform, Normal, constraints

    def model(x, y):
        beta = sample("beta", ImproperUniform(constraints.real, (), (7,)))
        sigma = sample("sigma", ImproperUniform(constraints.positive, (), ()))
        sample("y", Normal(x @ beta, sigma), obs=y)

    return from_numpyro(model, x, y=y)


def schools(language):
    """Centred as a function, and otherwise not."""
    y, sigma = columns("eight-schools")
    if language == "Stan":
        return from_stan(PROGRAMS / "schools.stan", {"J": 8, "y": y, "sigma": sigma})

    def log_density(v):
        priors = log_normal(v["mu"], 0, 5) + np.log(2 / (5 * np.pi)) - np.log1p(v["tau"] ** 2 / 25)
        return priors + log_normal(v["theta"], v["mu"], v["tau"]) + log_normal(y, v["theta"], sigma)

    if language == "Python":
        return from_function(log_density, {"mu": "real", "tau": "positive", "theta": ("real", 8)})
    from numpyro import deterministic, plate, sample
    from numpyro.distributions import HalfCauchy, Normal

    def model():
        mu, tau = sample("mu", Normal(0, 5)), sample("tau", HalfCauchy(5))
        with plate("school", 8):
            theta = deterministic("theta", mu + tau * sample("z", Normal()))
            sample("y", Normal(theta, sigma), obs=y)

    return from_numpyro(model)


def pumps(language):
    failures, time = columns("pumps")
    if language == "Stan":
        return from_stan(PROGRAMS / "pumps.stan", {"N": 10, "failures": failures, "time": time})

    def log_density(v):
        priors = -v["alpha"] + log_gamma(v["beta"], 0.1, 1)
        rates = log_gamma(v["theta"], v["alpha"], v["beta"])
        return priors + rates + log_poisson(failures, v["theta"] * time)

    if language == "Python":
        variables = {"alpha": "positive", "beta": "positive", "theta": ("positive", 10)}
        return from_function(log_density, variables)
    from numpyro import plate, sample
    from numpyro.distributions import Exponential, Gamma, Poisson

    def model():
        alpha, beta = sample("alpha", Exponential(1.0)), sample("beta", Gamma(0.1, 1.0))
        with plate("pump", 10):
            sample("y", Poisson(sample("theta", Gamma(alpha, beta)) * time), obs=failures)

    return from_numpyro(model)
