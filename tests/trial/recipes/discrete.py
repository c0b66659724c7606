"""Discrete posteriors, by enumeration or by a known identity."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from trial.laws import Law, Table
from trial.recipes.pairs import conjugate
from trial.records import Problem
from trial.slips import swap


def hidden_state(dice):
    states, rows = dice.dimension(), dice.observations(width=1, most=30_000)
    prior = dice.rng.dirichlet(np.full(states, 2.0))
    # The means draw together as rows are added, so that several states stay likely.
    means = dice.rng.normal(0, 1.5 / np.sqrt(rows + 1), states)
    y = dice.rng.normal(means[0], 1, rows)
    order = swap(states, dice.rng)

    def write(writer):
        x = writer.free("Categorical", (), p=prior)
        writer.observe("Normal", y, mu=pt.as_tensor(means)[x], sigma=1)

    def update(y, w, order=slice(None)):
        log_weights = w * np.log(prior) + means * y.sum() - len(y) * means**2 / 2
        return Table(np.arange(states), log_weights[order])

    return conjugate(write, update, y, two_entries_swapped=lambda: update(y, 1, order))


def change_point(dice):
    length = int(dice.rng.integers(5, 120))
    before, after = dice.rng.uniform(2, 3), dice.rng.uniform(3.2, 5)
    times = np.arange(length)
    y = dice.rng.poisson(np.where(times < length // 2, before, after))
    rates = np.where(times < times[:, None], before, after)
    log_weights = stats.poisson.logpmf(y, rates).sum(axis=1)

    def write(writer):
        x = writer.free("DiscreteUniform", (), lower=0, upper=length - 1)
        # The rates are tied to the rows, so that none can be added and masked.
        writer.may_mask = False
        writer.observe("Poisson", y, mu=pt.switch(times < x, before, after))

    slips = {"off by one": lambda: Table(times + 1, log_weights)}
    return Problem(write, Table(times, log_weights), slips)


def indicators(dice):
    dice.entries()
    chance, rows = dice.uniform(0.05, 0.95), dice.rows()
    effect = dice.uniform(0.5, 2) / np.sqrt(rows[0] + 1)
    y = dice.rng.normal(effect * dice.rng.binomial(1, chance), 1, rows)

    def write(writer):
        prior = {"p": chance}
        if writer.spelling("probability", "logit") == "logit":
            prior = {"logit_p": special.logit(chance)}
        x = writer.free("Bernoulli", np.shape(chance), **prior)
        writer.observe("Normal", y, mu=effect * x, sigma=1)

    def update(y, w):
        log_odds = w * special.logit(chance) + effect * y.sum(0) - len(y) * effect**2 / 2
        return Law(stats.bernoulli, p=special.expit(log_odds))

    return conjugate(write, update, y)


def thinned_count(dice):
    """Of a Poisson number, those that were not seen are Poisson too."""
    dice.entries()
    mean, chance = dice.positive(1, 100 if dice.float32 else 1e4), dice.uniform(0.1, 0.9)
    seen = np.asarray(dice.rng.poisson(mean * chance))
    right = Law(stats.poisson, mu=mean * (1 - chance), loc=seen)

    def write(writer):
        x = writer.free("Poisson", np.shape(mean), mu=mean)
        pm.Binomial(f"{writer.name}_y", n=x, p=chance, observed=seen)

    return Problem(write, right, {"a moved bound": lambda: right.but(loc=seen + 1)}, tabled=False)


RECIPES = {hidden_state: 3, change_point: 1, indicators: 2, thinned_count: 2}
