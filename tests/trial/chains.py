"""Draws that are not four long chains. A form turns a case's two attempts into two others."""

from dataclasses import replace

import numpy as np
import pandas as pd

from trial import storing
from trial.laws import Angle

WEIGHTS = (".log_weight", "log_weight", "log_weights__")


def forms(law):
    found = {"short": short}
    if law.name in storing.QUICK_QUANTILES:
        found["autocorrelation 0.998"] = sluggish
    if law.shape == () and not isinstance(law, Angle):
        found |= {"unequal": unequal, "weighted": weighted}
    if law.shape == () and law.name in ("norm", "gamma", "logistic", "expon"):
        found |= {"short, and 100 sd off": far_off, "unequal, with a late shift": late_shift}
    return found


def too_few(draws, *attempts):
    return [replace(each, draws={"x": draws}, excused="inconclusive") for each in attempts]


def cut(draws, dice):
    return draws[: dice.choose([1, 2, 4]), : dice.choose([20, 100, 300])]


def short(right, wrong, dice):
    return too_few(cut(right.draws["x"], dice), right, wrong)


def sluggish(right, wrong, dice):
    shape = right.draws["x"].shape
    return too_few(storing.autoregressive(right.laws["x"], 0.998, shape, dice.rng), right, wrong)


def far_off(right, _wrong, dice):
    """No effective sample size is needed to reject these."""
    dice.factors["slip"] = ["a chain far away"]
    draws = cut(right.draws["x"], dice)
    moved = draws.astype(float)
    moved[-1] += dice.choose([-100, 100]) * right.laws["x"].sd()
    return *too_few(draws, right), replace(right, draws={"x": moved})


def table(draws, lengths):
    chains = [pd.DataFrame({"chain": k, "x": draws[k, :n]}) for k, n in enumerate(lengths)]
    return pd.concat(chains, ignore_index=True)


def unequal(right, wrong, dice):
    draws = table(
        right.draws["x"], dice.rng.permutation([1000, 1000, 900, dice.choose([400, 999])])
    )
    return replace(right, draws=draws), replace(wrong, draws=draws)


def late_shift(right, _wrong, dice):
    """The fault lies beyond the length of the shortest chain."""
    dice.factors["slip"] = ["a late shift"]
    lengths, moved = [1000, 1000, 1000, 500], right.draws["x"].astype(float)
    moved[:, 500:] += 20 * right.laws["x"].sd()
    return (replace(right, draws=table(x, lengths)) for x in (right.draws["x"], moved))


def weighted(right, wrong, dice):
    """The wrong claim is most of the proposal. The rest covers any support that it lacks."""
    target, other, count = right.laws["x"], wrong.laws["x"], storing.CHAINS * storing.DRAWS
    both = [law.sample(count, dice.rng) for law in (target, other)]
    x = np.where(dice.rng.random(count) < 0.1, *both)
    proposal = np.logaddexp(np.log(0.1) + target.logpdf(x), np.log(0.9) + other.logpdf(x))
    draws = pd.DataFrame({"x": x, dice.choose(WEIGHTS): target.logpdf(x) - proposal})
    return (replace(each, draws=draws, excused="inconclusive") for each in (right, wrong))
