"""Posteriors with a bound that the data or a truncated prior sets."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

from trial.laws import Law, Newer, truncated_beta, truncated_gamma
from trial.recipes.pairs import conjugate, gamma_prior, normal_update, observe_trials


def pareto_uniform(dice):
    dice.entries()
    a, least = dice.positive(1, 10), dice.scale() * dice.positive(0.3, 3)
    y = dice.rng.uniform(0, least * dice.uniform(0.5, 3), dice.rows())

    def write(writer):
        x = writer.free("Pareto", np.shape(a), alpha=a, m=least)
        writer.observe("Uniform", y, lower=0, upper=x)

    def update(y, w):
        bound = np.maximum(w * least, y.max(0, initial=0))
        return Law(stats.pareto, b=w * a + len(y), scale=bound)

    right = update(y, 1)
    moved = right.parameters["scale"] * dice.choose([0.5, 0.95, 1.05, 2])
    return conjugate(write, update, y, a_moved_bound=lambda: right.but(scale=moved))


def cuts(dice, whole):
    """Bounds that cut mass from the distribution `whole`, and a lower bound that is wrong."""
    share = dice.uniform(0.1, 0.5)
    low, wrong = whole.ppf(share), whole.ppf(share + dice.choose([-0.09, 0.2]))
    if dice.pick("bounds", ["lower", "both"]) == "lower":
        return low, whole.support()[1], wrong
    return low, whole.ppf(dice.uniform(0.8, 0.97)), wrong


def truncated_prior(writer, family, low, high, **parameters):
    closed = np.isfinite(high).all()
    options = ["a Potential of -inf", *["Uniform and a Potential"] * int(closed)]
    if not writer.dice.float32:
        # In single precision, PyMC itself finds no starting point for it.
        options.insert(0, "pm.Truncated")
    spelling, shape = writer.spelling(*options), np.shape(low)
    prior = getattr(pm, family).dist(**parameters)
    if spelling == "pm.Truncated":
        return pm.Truncated(writer.name, prior, lower=low, upper=high if closed else None)
    if spelling == "a Potential of -inf":
        # PyMC cannot start such a model unless it is told of a point inside.
        inside = low + 0.01 * np.minimum(high - low, abs(low))
        x = writer.free(family, shape, start=inside, **parameters)
        writer.potential(pt.switch((x >= low) & (x <= high), 0, -np.inf), "bounds")
    else:
        x = writer.free("Uniform", shape, lower=low, upper=high)
        writer.potential(pm.logp(prior, x), "prior")
    return x


def truncated_normal_mean(dice):
    dice.entries()
    scale = dice.scale()
    mean, sd = dice.location(scale), scale * dice.positive(1, 10)
    noise = scale * dice.positive(0.3, 1)
    y = dice.rng.normal(mean + sd * dice.uniform(-1, 1), noise, dice.rows())
    whole = stats.norm(*normal_update(mean, sd, noise, y, 1))
    low, high, wrong = cuts(dice, whole)

    def write(writer):
        x = truncated_prior(writer, "Normal", low, high, mu=mean, sigma=sd)
        writer.observe("Normal", y, mu=x, **writer.spread(noise))

    def update(y, w, low=low):
        loc, scale = normal_update(mean, sd, noise, y, w)
        a, b = (low - loc) / scale, (high - loc) / scale
        return Law(stats.truncnorm, a=a, b=b, loc=loc, scale=scale)

    def uncut():
        return Law(stats.norm, loc=whole.mean(), scale=whole.std())

    return conjugate(write, update, y, a_moved_bound=lambda: update(y, 1, wrong), no_bound=uncut)


def truncated_gamma_rate(dice):
    a, b, rate = gamma_prior(dice)
    y = dice.rng.exponential(1 / rate, dice.rows())
    whole = Law(stats.gamma, a=a + len(y), scale=1 / (b + y.sum(0)))
    low, high, wrong = cuts(dice, whole.frozen)

    def write(writer):
        x = truncated_prior(writer, "Gamma", low, high, alpha=a, beta=b)
        writer.observe("Exponential", y, lam=x)

    def update(y, w, low=low):
        scale = 1 / (w * b + y.sum(0))
        return Newer(truncated_gamma, a=w * a + len(y), scale=scale, low=low, high=high)

    slips = {"a_moved_bound": lambda: update(y, 1, wrong), "no_bound": lambda: whole}
    return conjugate(write, update, y, **slips)


def truncated_beta_chance(dice):
    dice.entries()
    a, b = dice.positive(1, 10), dice.positive(1, 10)
    y = dice.rng.binomial(1, a / (a + b), dice.rows())
    whole = Law(stats.beta, a=a + y.sum(0), b=b + len(y) - y.sum(0))
    low, high, wrong = cuts(dice, whole.frozen)

    def write(writer):
        observe_trials(writer, y, truncated_prior(writer, "Beta", low, high, alpha=a, beta=b))

    def update(y, w, low=low):
        hits = y.sum(0)
        return Newer(truncated_beta, a=w * a + hits, b=w * b + len(y) - hits, low=low, high=high)

    slips = {"a_moved_bound": lambda: update(y, 1, wrong), "no_bound": lambda: whole}
    return conjugate(write, update, y, **slips)


RECIPES = {
    pareto_uniform: 4,
    truncated_normal_mean: 4,
    truncated_gamma_rate: 2,
    truncated_beta_chance: 2,
}
