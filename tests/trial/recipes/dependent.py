"""Two variables that depend on each other, so that their marginals do not multiply to the joint.

The rows are few enough that each wrong answer is far from the right one by its form alone: a
Normal for a t, half a unit of shape less, or a product for a joint.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

from trial.laws import Joint, Law, Newer, two_normals
from trial.records import Dependent
from trial.writing import inverse


def chain(first, conditional):
    """The joint log density and a sampler of s ~ `first` and x ~ `conditional(s)`."""

    def joint(point):
        log_density = first.logpdf(point["s"])
        if not np.isfinite(log_density):
            return -np.inf
        return log_density + conditional(point["s"]).logpdf(point["x"])

    def sample(rng):
        s = first.sample(2, rng)[0]
        return {"s": s, "x": conditional(s).sample(2, rng)[0]}

    return joint, sample


def product(marginals):
    return lambda point: sum(law.logpdf(point[name]) for name, law in marginals.items())


def unknown_noise(dice, design, scale, centre):
    """Regression on `design`, whose coefficients' prior variance is a multiple of the noise's."""
    rows, size = design.shape
    a, k = dice.positive(2.5, 9), dice.positive(0.1, 3)
    b = a * scale**2
    y = design @ dice.rng.normal(centre, scale, size) + dice.rng.normal(0, scale, rows)
    as_precision = dice.pick("noise", ["variance", "precision"]) == "precision"

    def write(writer):
        sd = pm.Gamma("s", a, b) ** -0.5 if as_precision else pm.InverseGamma("s", a, b) ** 0.5
        x = pm.Normal("x", centre, sd / np.sqrt(k), shape=() if size == 1 else size)
        writer.observe("Normal", y, mu=pt.dot(design, pt.atleast_1d(x)), **writer.spread(sd))

    def update(design, y):
        spread = inverse(k * np.eye(size) + design.T @ design)
        residuals = y - design.sum(axis=1) * centre
        step = spread @ design.T @ residuals
        shape = a + len(y) / 2
        rate = b + (np.sum((residuals - design @ step) ** 2) + k * step @ step) / 2
        noise = Law(stats.invgamma, a=shape, scale=rate)
        if as_precision:
            noise = Law(stats.gamma, a=shape, scale=1 / rate)

        def conditional(s):
            return normal(centre + step, spread / s if as_precision else spread * s)

        return {"s": noise, "x": t(centre + step, spread * rate / shape, 2 * shape)}, conditional

    marginals, conditional = update(design, y)
    joint, sample = chain(marginals["s"], conditional)
    fewer_df = marginals["x"].but(df=marginals["x"].parameters["df"] - 2)
    wrong_marginals = {
        "a conditional for the marginal": marginals | {"x": conditional(marginals["s"].mean())},
        "a mistyped parameter": marginals | {"x": fewer_df},
    }
    wrong_joints = {"a lost correlation": product(marginals)}
    if rows:
        dropped, dropped_conditional = update(design[:-1], y[:-1])
        wrong_marginals["one observation dropped"] = dropped
        wrong_joints["one observation dropped"] = chain(dropped["s"], dropped_conditional)[0]
    return Dependent(write, marginals, joint, sample, wrong_marginals, wrong_joints)


def normal(mean, matrix):
    if len(mean) == 1:
        return Law(stats.norm, loc=mean[0], scale=np.sqrt(matrix[0, 0]))
    return Joint(stats.multivariate_normal, mean=mean, cov=matrix)


def t(mean, matrix, df):
    if len(mean) == 1:
        return Law(stats.t, df=df, loc=mean[0], scale=np.sqrt(matrix[0, 0]))
    return Joint(stats.multivariate_t, loc=mean, shape=matrix, df=df)


def normal_with_unknown_noise(dice):
    scale = dice.scale()
    design = np.ones((dice.observations(most=1000), 1))
    return unknown_noise(dice, design, scale, dice.location(scale))


def regression_with_unknown_noise(dice):
    design = dice.rng.normal(0.5, 1, (dice.observations(most=1000), dice.dimension()))
    return unknown_noise(dice, design, dice.scale(), 0.0)


def rare_component(dice):
    """A few points can easily share the switch's value, and then a conditional looks right."""
    scale, weight = dice.scale(), np.float64(dice.choose([0.01, 0.1, 0.5]))
    mean, gap = dice.location(scale), scale * dice.uniform(2, 6)

    def write(_writer):
        pm.Normal("x", mean + gap * pm.Bernoulli("s", weight), scale)

    def conditional(s):
        return Law(stats.norm, loc=mean + gap * s, scale=scale)

    mixture = Newer(two_normals, first=mean, second=mean + gap, sigma=scale, weight=weight)
    marginals = {"s": Law(stats.bernoulli, p=weight), "x": mixture}
    joint, sample = chain(marginals["s"], conditional)
    wrong_marginals = {"a conditional for the marginal": {"x": conditional(0)}}
    wrong_joints = {"a lost correlation": product(marginals)}
    return Dependent(write, marginals, joint, sample, wrong_marginals, wrong_joints)


RECIPES = {normal_with_unknown_noise: 3, regression_with_unknown_noise: 2, rare_component: 2}
