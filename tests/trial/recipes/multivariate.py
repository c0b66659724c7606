"""Posteriors of a vector or a matrix whose entries depend on each other."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

from trial.laws import Joint
from trial.recipes.pairs import conjugate
from trial.records import Problem
from trial.writing import inverse


def covariance(dice, size, scale):
    """A matrix with unequal variances, in which every entry or only one pair is correlated."""
    strength = dice.choose({0.3: 2, 0.7: 4, -0.9: 2, 0.999: 1})
    place = dice.rng.permutation(size)
    correlation = strength ** np.abs(place - place[:, None])
    if dice.pick("correlated", {"all": 3, "one pair": 1}) == "one pair":
        correlation = np.where(np.maximum(place, place[:, None]) < 2, correlation, np.eye(size))
    sds = scale * dice.rng.uniform(0.5, 2, size)
    return correlation * np.outer(sds, sds)


def normal_rows(dice, mean, matrix):
    noise = dice.rng.normal(size=(dice.observations(width=len(matrix)), len(matrix)))
    return mean + noise @ np.linalg.cholesky(matrix).T


def vector_prior(dice):
    """A mean and a covariance."""
    size, scale = dice.dimension(), dice.scale()
    mean = dice.location(scale) + scale * dice.rng.normal(size=size)
    return mean, covariance(dice, size, scale), scale


def dirichlet_counts(dice):
    size = dice.dimension()
    alpha = np.exp(dice.rng.uniform(np.log(0.4), np.log(10), size))
    y = dice.rng.choice(size, dice.observations(width=1), p=dice.rng.dirichlet(alpha))

    def write(writer):
        x = writer.free("Dirichlet", (size,), a=alpha)
        if 0 < len(y) <= 30_000 and writer.dice.rng.random() < 0.6:
            writer.spelling("rows")
            writer.observe("Categorical", y, p=x)
        elif len(y):
            writer.spelling("sufficient statistics")
            writer.observe("Multinomial", np.bincount(y, minlength=size), n=len(y), p=x)

    def update(y, w):
        return Joint(stats.dirichlet, alpha=w * alpha + np.bincount(y, minlength=size))

    return conjugate(write, update, y)


def normal_vector(dice):
    mean, prior, scale = vector_prior(dice)
    noise = covariance(dice, len(mean), scale)
    y = normal_rows(dice, mean + np.linalg.cholesky(prior) @ dice.rng.normal(size=len(mean)), noise)

    def write(writer):
        x = writer.free("MvNormal", mean.shape, mu=mean, **writer.covariance(prior))
        writer.observe("MvNormal", y, mu=x, **writer.covariance(noise))

    def update(y, w):
        precision = w * inverse(prior) + len(y) * inverse(noise)
        step = np.linalg.solve(precision, np.linalg.solve(noise, (y - mean).sum(0)))
        return Joint(stats.multivariate_normal, mean=mean + step, cov=inverse(precision))

    return conjugate(write, update, y)


def regression(dice):
    size, scale = dice.dimension(), dice.scale()
    sds, noise = scale * dice.rng.uniform(1, 5, size), scale * dice.rng.uniform(0.5, 2)
    design = normal_rows(dice, 1, covariance(dice, size, 1))
    y = dice.rng.normal(design @ dice.rng.normal(0, sds), noise)

    def write(writer):
        x = writer.free("Normal", (size,), mu=np.zeros(size), **writer.spread(sds))
        # The means are tied to the rows, so that none can be added and masked.
        writer.may_mask = False
        writer.observe("Normal", y, mu=pt.dot(design, x), **writer.spread(noise))

    def update(rows, w):
        columns, y = rows[:, :-1], rows[:, -1]
        precision = w * np.diag(sds**-2) + columns.T @ columns / noise**2
        mean = np.linalg.solve(precision, columns.T @ y / noise**2)
        return Joint(stats.multivariate_normal, mean=mean, cov=inverse(precision))

    return conjugate(write, update, np.column_stack([design, y]))


def student_vector(dice):
    mean, shape, _ = vector_prior(dice)
    df = np.float64(dice.rng.uniform(3, 20))

    def write(writer):
        writer.free("MvStudentT", mean.shape, nu=df, mu=mean, scale=shape)

    def normal():
        return Joint(stats.multivariate_normal, mean=mean, cov=shape * df / (df - 2))

    right = Joint(stats.multivariate_t, loc=mean, shape=shape, df=df)
    return Problem(write, right, {"a neighbouring family": normal}, tabled=False)


def matrix_prior(dice):
    """Whole degrees of freedom, as `pm.Wishart` needs; a scatter matrix; and centred rows."""
    size = dice.dimension(10 if dice.small else 40)
    df = size + int(dice.rng.integers(4, 12))
    matrix = covariance(dice, size, np.sqrt(dice.scale()))
    return df, df * matrix, normal_rows(dice, 0, matrix)


def wishart_precision(dice):
    df, scatter, y = matrix_prior(dice)

    def write(writer):
        x = writer.free("Wishart", scatter.shape, nu=df, V=inverse(scatter))
        writer.observe("MvNormal", y, mu=np.zeros(len(scatter)), tau=x)

    def update(y, w):
        return Joint(stats.wishart, df=w * df + len(y), scale=inverse(w * scatter + y.T @ y))

    return conjugate(write, update, y)


def inverse_wishart_prior(name, df, scatter):
    """PyMC has no inverse Wishart, so a Potential reweights a Wishart, which gives the support."""
    size = len(scatter)
    x = pm.Wishart(name, nu=size + 1, V=scatter)
    # With these degrees of freedom the Wishart's kernel is its exponential factor alone.
    wishart = -pt.sum(inverse(scatter) * x) / 2
    log_determinant = 2 * pt.log(pt.diag(pt.linalg.cholesky(x))).sum()
    kernel = -(df + size + 1) / 2 * log_determinant - pt.trace(pt.linalg.solve(x, scatter)) / 2
    pm.Potential(f"{name}_prior", kernel - wishart)
    return x


def inverse_wishart_covariance(dice):
    df, scatter, y = matrix_prior(dice)

    def write(writer):
        x = inverse_wishart_prior(writer.name, df, scatter)
        writer.observe("MvNormal", y, mu=np.zeros(len(scatter)), cov=x)

    def update(y, w):
        return Joint(stats.invwishart, df=w * df + len(y), scale=w * scatter + y.T @ y)

    return conjugate(write, update, y)


RECIPES = {
    dirichlet_counts: 6,
    normal_vector: 5,
    regression: 4,
    student_vector: 2,
    wishart_precision: 3,
    inverse_wishart_covariance: 3,
}
