"""Models of one or two numbers whose posterior is in no family that `derive` knows.

Each recipe adds its variables to the open model. It returns their supports, and the same density
written with SciPy, constants included, for arrays of values.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from trial.dice import Dice
from trial.quadrature import Reference, integrate


@dataclass(frozen=True)
class Nonconjugate:
    seed: int
    factors: dict[str, list[str]]
    model: pm.Model
    log_density: Callable
    reference: Reference
    # A finite mixture of conjugate posteriors may be called exact, but has no single closed form.
    finite_sum: bool


def normal_data(rng, x):
    """Observe a few rows around `x`, and return their log likelihood and the rows."""
    y = rng.normal(rng.uniform(-2, 2), 1, rng.integers(1, 9))
    pm.Normal("y", x, 1.0, observed=y)
    return (lambda x: sum(stats.norm.logpdf(row, x) for row in y)), y


def poisson_data(rng, x):
    y = rng.poisson(rng.uniform(1, 8), rng.integers(1, 9))
    pm.Poisson("y", x, observed=y)
    return lambda x: sum(stats.poisson.logpmf(row, x) for row in y)


def binomial_data(rng, p):
    trials = rng.integers(5, 60)
    hits = rng.integers(2, trials - 1)
    pm.Binomial("y", trials, p, observed=hits)
    return lambda p: stats.binom.logpmf(hits, trials, p)


def student_prior(dice):
    df, sd = np.float64(dice.pick("df", ["3", "30", "1000"])), dice.positive(0.5, 2)
    likelihood, _ = normal_data(dice.rng, pm.StudentT("x", nu=df, mu=0, sigma=sd))
    return {"x": "real"}, lambda x: stats.t.logpdf(x, df, 0, sd) + likelihood(x)


def laplace_prior(dice):
    # One noisy row leaves mass on both sides of the prior's kink.
    scale, y = dice.positive(0.5, 50), dice.uniform(-2, 2)
    pm.Normal("y", pm.Laplace("x", 0, scale), 1.0, observed=y)
    return {"x": "real"}, lambda x: stats.laplace.logpdf(x, 0, scale) + stats.norm.logpdf(y, x)


def gamma_with_extra_factor(dice):
    a, b = dice.positive(1, 9), dice.positive(0.3, 3)
    size = np.float64(dice.pick("extra factor", ["1e-5", "1e-3", "1e-1"]))
    x = pm.Gamma("x", a, b)
    pm.Potential("extra", -size * x**2)
    likelihood = poisson_data(dice.rng, x)

    def log_density(x):
        return stats.gamma.logpdf(x, a, scale=1 / b) - size * x**2 + likelihood(x)

    return {"x": "positive"}, log_density


def lognormal_rate(dice):
    mean, sd = dice.uniform(0, 2), dice.positive(0.2, 3)
    likelihood = poisson_data(dice.rng, pm.LogNormal("x", mean, sd))

    def log_density(x):
        return stats.lognorm.logpdf(x, sd, scale=np.exp(mean)) + likelihood(x)

    return {"x": "positive"}, log_density


def far_component(dice):
    weight = np.float64(dice.pick("far weight", ["1e-4", "1e-2"]))
    gap = dice.uniform(6, 12) * dice.choose([-1, 1])
    pm.NormalMixture("x", w=[1 - weight, weight], mu=np.array([0, gap]), sigma=np.ones(2))

    def log_density(x):
        near, far = stats.norm.logpdf(x), stats.norm.logpdf(x, gap)
        return np.logaddexp(np.log1p(-weight) + near, np.log(weight) + far)

    return {"x": "real"}, log_density


def kink_in_the_tail(dice):
    sd, side = dice.positive(0.5, 3), dice.choose([-1, 1])
    x = pm.Normal("x", 0, sd)
    likelihood, y = normal_data(dice.rng, x)
    precision = sd**-2 + len(y)
    kink = y.sum() / precision + side * 4 / np.sqrt(precision)
    pm.Potential("kink", -pt.maximum(side * (x - kink), 0))

    def log_density(x):
        return stats.norm.logpdf(x, 0, sd) + likelihood(x) - np.maximum(side * (x - kink), 0)

    return {"x": "real"}, log_density


def ripple(dice):
    sd, height = dice.positive(0.5, 3), np.float64(dice.pick("ripple", ["1e-4", "1e-1"]))
    x = pm.Normal("x", 0, sd)
    pm.Potential("ripple", height * pt.sin(5 * x))
    return {"x": "real"}, lambda x: stats.norm.logpdf(x, 0, sd) + height * np.sin(5 * x)


def misread_trials(dice):
    a, b = dice.positive(1, 9), dice.positive(1, 9)
    error = np.float64(dice.pick("misread", ["1e-4", "1e-2"]))
    likelihood = binomial_data(dice.rng, error + (1 - 2 * error) * pm.Beta("x", a, b))

    def log_density(x):
        return stats.beta.logpdf(x, a, b) + likelihood(error + (1 - 2 * error) * x)

    return {"x": "unit"}, log_density


def normal_logit(dice):
    sd = dice.positive(0.5, 3)
    likelihood = binomial_data(dice.rng, pt.sigmoid(pm.Normal("x", 0, sd)))
    return {"x": "real"}, lambda x: stats.norm.logpdf(x, 0, sd) + likelihood(special.expit(x))


def independent_mean_and_sd(dice):
    """The mean is conjugate given the sd, but neither marginal has a closed form."""
    sd, scale = dice.positive(1, 5), dice.positive(0.5, 3)
    y = dice.rng.normal(1, 1.5, dice.rng.integers(6, 15))
    pm.Normal("y", pm.Normal("x", 0, sd), pm.HalfCauchy("s", scale), observed=y)

    def log_density(x, s):
        prior = stats.norm.logpdf(x, 0, sd) + stats.halfcauchy.logpdf(s, scale=scale)
        return prior + sum(stats.norm.logpdf(row, x, s) for row in y)

    return {"x": "real", "s": "positive"}, log_density


def logistic_regression(dice):
    sd, dose = dice.positive(1, 3), dice.rng.normal(0.5, 1, dice.rng.integers(4, 15))
    y = dice.rng.binomial(1, special.expit(dose))
    pm.Bernoulli("y", logit_p=pm.Normal("x", 0, sd) + pm.Normal("s", 0, sd) * dose, observed=y)

    def log_density(x, s):
        signs = 2 * y - 1
        terms = (special.log_expit(sign * (x + s * d)) for sign, d in zip(signs, dose, strict=True))
        return stats.norm.logpdf(x, 0, sd) + stats.norm.logpdf(s, 0, sd) + sum(terms)

    return {"x": "real", "s": "real"}, log_density


def gamma_shape_and_rate(dice):
    mean, y = dice.positive(1, 5), dice.rng.gamma(3, 0.5, dice.rng.integers(4, 12))
    pm.Gamma("y", pm.Exponential("x", scale=mean), pm.Exponential("s", scale=mean), observed=y)

    def log_density(x, s):
        prior = stats.expon.logpdf(x, scale=mean) + stats.expon.logpdf(s, scale=mean)
        return prior + sum(stats.gamma.logpdf(row, x, scale=1 / s) for row in y)

    return {"x": "positive", "s": "positive"}, log_density


RECIPES = [
    *(student_prior, laplace_prior, gamma_with_extra_factor, lognormal_rate, far_component),
    *(kink_in_the_tail, ripple, misread_trials, normal_logit),
    *(independent_mean_and_sd, logistic_regression, gamma_shape_and_rate),
]
# The Laplace prior gives two truncated Normals, a kink likewise, and misreading a sum of Betas.
FINITE_SUMS = {far_component, laplace_prior, kink_in_the_tail, misread_trials}


def generate(seed):
    dice = Dice(seed)
    recipe = dice.choose(RECIPES)
    dice.note("not conjugate", recipe.__name__)
    with pm.Model() as model:
        supports, log_density = recipe(dice)
    reference = integrate(log_density, supports)
    factors = dict(dice.factors)
    return Nonconjugate(seed, factors, model, log_density, reference, recipe in FINITE_SUMS)
