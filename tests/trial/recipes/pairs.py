"""Conjugate pairs of one number, repeated over the entries of a vector.

Each `update(y, prior)` is the posterior given the rows `y`, with the prior weighted by 1 or 0.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

from trial.laws import Angle, Law, Newer, logit_beta
from trial.records import Problem
from trial.slips import data_slips


def conjugate(write, update, y, tabled=True, **slips):
    named = {name.replace("_", " "): slip for name, slip in slips.items()}
    return Problem(write, update(y, 1), data_slips(update, y) | named, tabled)


def gamma(shape, rate):
    return Law(stats.gamma, a=shape, scale=1 / rate)


def gamma_prior(dice):
    """A shape, a rate, and a value that is likely under them."""
    dice.entries()
    shape, mean = dice.positive(), dice.scale() * dice.positive(0.3, 3)
    return shape, shape / mean, mean * dice.uniform(0.7, 1.4)


def gamma_poisson(dice):
    a, b, rate = gamma_prior(dice)
    exposure = dice.positive(0.2, 20) / rate
    y = dice.rng.poisson(rate * exposure, dice.rows())

    def write(writer):
        x = writer.gamma(a, b)
        if len(y) and writer.spelling("rows", "sufficient statistics") != "rows":
            writer.observe("Poisson", y.sum(0, keepdims=True), mu=x * (exposure * len(y)))
        else:
            writer.observe("Poisson", y, mu=x * exposure)

    return conjugate(write, lambda y, w: gamma(w * a + y.sum(0), w * b + len(y) * exposure), y)


def gamma_exponential(dice):
    a, b, rate = gamma_prior(dice)
    y = dice.rng.exponential(1 / rate, dice.rows())

    def write(writer):
        x = writer.gamma(a, b)
        spelling = writer.spelling("rate", "scale", "truncated data", "sufficient statistics")
        if spelling == "rate":
            writer.observe("Exponential", y, lam=x)
        elif spelling == "scale":
            writer.observe("Exponential", y, scale=1 / x)
        elif spelling == "truncated data":
            # The wait beyond a bound has the law of the whole wait.
            start = 0.5 / rate
            writer.observe("Truncated", y + start, pm.Exponential.dist(x), lower=start)
        else:
            writer.potential(len(y) * pt.log(x) - x * y.sum(0))

    return conjugate(write, lambda y, w: gamma(w * a + len(y), w * b + y.sum(0)), y)


def gamma_censored(dice):
    a, b, rate = gamma_prior(dice)
    # A limit that float32 holds exactly stays equal to the censored values.
    limit = np.float32(dice.uniform(0.5, 2) / rate).astype(float)
    y = np.minimum(dice.rng.exponential(1 / rate, dice.rows()), limit)

    def write(writer):
        writer.spelling("censored data")
        waits = pm.Exponential.dist(writer.gamma(a, b))
        writer.observe("Censored", y, waits, lower=None, upper=limit)

    def update(y, w):
        return gamma(w * a + (y < limit).sum(0), w * b + y.sum(0))

    return conjugate(write, update, y, censoring_ignored=lambda: gamma(a + len(y), b + y.sum(0)))


def gamma_survivals(dice):
    a, b, rate = gamma_prior(dice)
    y = np.zeros(dice.rows(), dtype=int)
    time = dice.uniform(0.2, 1) / rate

    def write(writer):
        writer.spelling("1 - exp(-x)")
        writer.observe("Bernoulli", y, p=1 - pt.exp(-writer.gamma(a, b) * time))

    return conjugate(write, lambda y, w: gamma(w * a + 1 - w, w * b + len(y) * time), y)


def gamma_precision(dice):
    a, b, tau = gamma_prior(dice)
    mean = dice.location(tau**-0.5)
    y = dice.rng.normal(mean, tau**-0.5, dice.rows())

    def write(writer):
        x = writer.gamma(a, b)
        spread = {"tau": x} if writer.spelling("precision", "sd") != "sd" else {"sigma": x**-0.5}
        writer.observe("Normal", y, mu=mean, **spread)

    def update(y, w):
        return gamma(w * a + len(y) / 2, w * b + ((y - mean) ** 2).sum(0) / 2)

    return conjugate(write, update, y)


def inverse_gamma_variance(dice):
    a, _, variance = gamma_prior(dice)
    b = a * variance * dice.uniform(0.7, 1.4)
    mean = dice.location(variance**0.5)
    y = dice.rng.normal(mean, variance**0.5, dice.rows())

    def write(writer):
        x = writer.free("InverseGamma", np.shape(a), alpha=a, beta=b)
        writer.observe("Normal", y, mu=mean, **writer.spread(pt.sqrt(x)))

    def update(y, w):
        squares = ((y - mean) ** 2).sum(0)
        return Law(stats.invgamma, a=w * a + len(y) / 2, scale=w * b + squares / 2)

    return conjugate(write, update, y)


def inverse_gamma_laplace(dice):
    a, _, scale = gamma_prior(dice)
    b = a * scale * dice.uniform(0.7, 1.4)
    y = dice.rng.laplace(0, scale, dice.rows())

    def write(writer):
        x = writer.free("InverseGamma", np.shape(a), alpha=a, beta=b)
        writer.observe("Laplace", y, mu=0, b=x)

    def update(y, w):
        return Law(stats.invgamma, a=w * a + len(y), scale=w * b + np.abs(y).sum(0))

    return conjugate(write, update, y)


def observe_trials(writer, y, p):
    spelling = writer.spelling("probability", "logit", "sufficient statistics")
    if spelling == "probability":
        writer.observe("Bernoulli", y, p=p)
    elif spelling == "logit":
        writer.observe("Bernoulli", y, logit_p=pm.math.logit(p))
    else:
        writer.observe("Binomial", y.sum(0), n=len(y), p=p)


def beta_bernoulli(dice):
    dice.entries()
    a, b = dice.positive(), dice.positive()
    y = dice.rng.binomial(1, dice.choose([1e-4, 0.1, 0.5, 0.8, 0.9999]), dice.rows())

    def write(writer):
        observe_trials(writer, y, writer.beta(a, b))

    def update(y, w):
        return Law(stats.beta, a=w * a + y.sum(0), b=w * b + len(y) - y.sum(0))

    return conjugate(write, update, y)


def beta_geometric(dice):
    dice.entries()
    a, b = dice.positive(), dice.positive()
    y = dice.rng.geometric(dice.uniform(0.05, 0.9), dice.rows())

    def write(writer):
        x = writer.beta(a, b)
        if writer.spelling("trials", "failures") == "trials":
            writer.observe("Geometric", y, p=x)
        else:
            writer.observe("NegativeBinomial", y - 1, n=1, p=x)

    def update(y, w):
        return Law(stats.beta, a=w * a + len(y), b=w * b + (y - 1).sum(0))

    return conjugate(write, update, y)


def logistic_bernoulli(dice):
    """The sigmoid of a standard logistic variable is uniform."""
    dice.entries()
    y = dice.rng.binomial(1, dice.uniform(0.1, 0.9), dice.rows())

    def write(writer):
        x = writer.free("Logistic", y.shape[1:], mu=np.zeros(y.shape[1:]), s=np.ones(y.shape[1:]))
        chance = {"logit_p": x}
        if writer.spelling("logit", "sigmoid") == "sigmoid":
            chance = {"p": pt.sigmoid(x)}
        writer.observe("Bernoulli", y, **chance)

    def update(y, w):
        return Law(logit_beta, a=w + y.sum(0), b=w + len(y) - y.sum(0))

    return conjugate(write, update, y, tabled=False)


def normal_update(mean, sd, noise, y, prior):
    """The posterior mean and sd, from differences, which keep their digits far from 0."""
    precision = prior / sd**2 + len(y) / noise**2
    return mean + (y - mean).sum(0) / noise**2 / precision, precision**-0.5


def normal_mean(dice):
    dice.entries()
    scale = dice.scale()
    mean, sd = dice.location(scale), scale * dice.positive(0.3, 10)
    noise = scale * dice.positive(0.3, 3)
    y = dice.rng.normal(mean + sd * dice.uniform(-2, 2), noise, dice.rows())
    newer = dice.rng.random() < 0.25

    def write(writer):
        x = writer.free("Normal", np.shape(mean), mu=mean, **writer.spread(sd))
        if len(y) and writer.spelling("rows", "sufficient statistics") != "rows":
            average = mean + (y - mean).mean(0, keepdims=True)
            writer.observe("Normal", average, mu=x, sigma=noise / np.sqrt(len(y)))
        else:
            writer.observe("Normal", y, mu=x, **writer.spread(noise))

    def update(y, w):
        loc, scale = normal_update(mean, sd, noise, y, w)
        if newer:
            return Newer(stats.Normal, mu=loc, sigma=scale)
        return Law(stats.norm, loc=loc, scale=scale)

    return conjugate(write, update, y)


def lognormal_median(dice):
    dice.entries()
    mean = np.log(dice.scale()) + dice.uniform(-1, 1)
    sd, noise = dice.positive(0.1, 2), dice.positive(0.1, 2)
    y = dice.rng.lognormal(mean + sd * dice.uniform(-2, 2), noise, dice.rows())

    def write(writer):
        x = writer.free("LogNormal", np.shape(mean), mu=mean, sigma=sd)
        writer.observe("LogNormal", y, mu=pt.log(x), **writer.spread(noise))

    def update(y, w):
        loc, scale = normal_update(mean, sd, noise, np.log(y), w)
        return Law(stats.lognorm, s=scale, scale=np.exp(loc))

    return conjugate(write, update, y)


def von_mises_direction(dice):
    dice.entries()
    direction, strength, kappa = dice.uniform(-np.pi, np.pi), dice.positive(), dice.positive(0.5, 9)
    y = dice.rng.vonmises(direction + dice.uniform(-1, 1), kappa, dice.rows())
    start = dice.choose({-np.pi: 3, 0.0: 1})

    def write(writer):
        if start == 0:
            writer.spelling("an angle from 0")
            zeros = np.zeros_like(direction)
            x = writer.free("Uniform", zeros.shape, lower=zeros, upper=zeros + 2 * np.pi)
            writer.potential(strength * pt.cos(x - direction), "prior")
        else:
            x = writer.free("VonMises", np.shape(direction), mu=direction, kappa=strength)
        writer.observe("VonMises", y, mu=x, kappa=kappa)

    def update(y, w):
        resultant = w * strength * np.exp(1j * direction) + kappa * np.exp(1j * y).sum(0)
        loc = (np.angle(resultant) - start) % (2 * np.pi) + start
        return Angle(start, kappa=np.abs(resultant), loc=loc)

    return conjugate(write, update, y)


RECIPES = {
    gamma_poisson: 4,
    gamma_exponential: 4,
    gamma_censored: 2,
    gamma_survivals: 2,
    gamma_precision: 2,
    inverse_gamma_variance: 3,
    inverse_gamma_laplace: 1,
    beta_bernoulli: 5,
    beta_geometric: 2,
    logistic_bernoulli: 2,
    normal_mean: 6,
    lognormal_median: 2,
    von_mises_direction: 3,
}
