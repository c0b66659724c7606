"""Barren variables integrate to 1, so they must obstruct neither the posterior nor each other."""

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from twinbayes import derive

CHILDREN = {
    "a point mass": lambda x: pm.HurdleLogNormal("new", 0.5, x.sum(), 1),
    "no conjugacy": lambda x: pm.Gumbel("new", x.sum(), 1),
}


@pytest.mark.parametrize("child", CHILDREN)
def test_a_barren_variable_with_a_child_leaves_the_posterior_exact(child):
    with pm.Model() as model:
        x = pm.Normal("x", 0, 1, shape=3)
        pm.Normal("y", x, 1, observed=[1.0, 2.0, 3.0])
        pm.Cauchy("newer", CHILDREN[child](x), 1)
    exact = derive(model)
    assert exact.method == "exact"
    assert_allclose(exact.marginals["x"].mean(), [0.5, 1, 1.5])
    assert exact.log_evidence == pytest.approx(stats.norm(0, 2**0.5).logpdf([1, 2, 3]).sum())
    assert exact.sample(10).keys() == {"x", "new", "newer"}


def test_one_barren_variable_does_not_cost_another_its_marginal():
    with pm.Model() as model:
        x = pm.Normal("x", 0, 1)
        pm.Normal("y", x, 1, observed=1.0)
        pm.Censored("censored", pm.Normal.dist(x, 1), upper=0.5)
        pm.Laplace("alone", 3, 2)
    alone = derive(model).marginals["alone"]
    assert_allclose([alone.mean(), alone.std()], [3, 2 * np.sqrt(2)], rtol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1e-2, 1e2])
def test_a_tail_that_rounding_has_levelled_is_not_called_improper(scale):
    a, b = np.linspace(1.5, 6, 12), np.linspace(5, 2, 12)
    with pm.Model() as model:
        pm.SkewStudentT("x", a=a, b=b, mu=scale, sigma=scale)
    median = stats.jf_skew_t(a, b, scale, scale).median()
    assert_allclose(derive(model).marginals["x"].cdf(median), 0.5, atol=1e-6)


def test_a_long_vector_of_undeclared_bounds_has_its_closed_form():
    seen = np.linspace(2, 5, 90)
    with pm.Model() as model:
        x = pm.Pareto("x", 1.02, 1, shape=90)
        pm.Uniform("y", 0, x, observed=seen)
    exact = derive(model)
    assert exact.method == "exact"
    assert_allclose(exact.marginals["x"].std(), stats.pareto(2.02, scale=seen).std(), rtol=1e-7)


def test_a_prediction_that_is_not_solved_leaves_the_posterior_exact():
    """Where x has its mass, the tanh is 1, so only the model's graph shows that they depend."""
    with pm.Model() as model:
        x = pm.Normal("x", 1e6, 1)
        pm.Normal("y", x, 1, observed=1e6)
        step = pm.HalfNormal("step", pm.math.exp(pm.math.tanh(x)))
        pm.Cauchy("walk", pm.Cauchy("second", pm.Cauchy("first", 0, step), step), step)
    exact = derive(model)
    assert (exact.method, "walk" in exact.marginals) == ("exact", False)


def test_a_variable_that_is_independent_of_many_data_has_its_marginal():
    with pm.Model() as model:
        pm.Bernoulli("y", pm.Beta("x", 2, 3), observed=np.arange(1_000_000) % 10 == 0)
        pm.BetaBinomial("z", n=600, alpha=2, beta=3)
    z = derive(model).marginals["z"]
    assert_allclose([z.mean(), z.var()], stats.betabinom(600, 2, 3).stats(), rtol=1e-7)
