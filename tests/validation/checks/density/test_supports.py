"""Bounds, constraints, point masses and gaps in the data, each with an answer known by hand."""

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import special, stats
from verdicts import assert_always

from twinbayes import InputError, derive, verify, verify_draws

NONE, ORDERED = -np.inf, pm.distributions.transforms.ordered


def test_a_kernel_may_leave_out_the_bound_itself():
    with pm.Model() as model:
        pm.HalfNormal("t")
    assert_always("agree", model, None, lambda x: -(x["t"] ** 2) / 2 if x["t"] > 0 else NONE)
    with pm.Model() as model:
        pm.Binomial("y", 10, pm.Beta("p", 1, 1), observed=0)
    assert_always("agree", model, None, lambda x: 0 * np.log(x["p"]) + 10 * np.log1p(-x["p"]))


def test_a_point_on_a_wall_does_not_hide_what_lies_behind():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("t"), observed=4)
    kernel = stats.norm(4).logpdf
    assert_always("disagree", model, None, lambda x: kernel(x["t"]) if x["t"] > 0 else NONE)


def test_a_forgotten_order_of_positive_values():
    with pm.Model() as model:
        pm.Gamma("t", 3, 1, shape=2, transform=ORDERED, initval=[1, 2])

    def unordered(x):
        return np.sum(2 * np.log(x["t"]) - x["t"])

    assert_always("disagree", model, None, unordered)
    assert_always("agree", model, None, lambda x: unordered(x) if x["t"][0] < x["t"][1] else NONE)


def test_a_forgotten_sign_on_a_surface():
    with pm.Model() as model:
        t = pm.ZeroSumNormal("t", shape=3, initval=[0.5, 0, -0.5])
        pm.Potential("sign", pm.math.switch(t[0] > 0, 0, NONE))
    assert_always("disagree", model, None, lambda x: -(x["t"] @ x["t"]) / 2)
    assert_always("agree", model, None, lambda x: -(x["t"] @ x["t"]) / 2 if x["t"][0] > 0 else NONE)


def test_switches_with_a_fixed_total():
    weights = np.linspace(-2, 2, 14)
    with pm.Model() as model:
        z = pm.Bernoulli("z", 0.5, shape=14, initval=1 * (weights < -1.5))
        pm.Potential("two", pm.math.switch(pm.math.eq(z.sum(), 2), 0, NONE))
        pm.Normal("y", z @ weights, observed=1)

    def kernel(x, power=1):
        return -power * (x["z"] @ weights - 1) ** 2 / 2 if x["z"].sum() == 2 else NONE

    assert_always("agree", model, None, kernel)
    assert_always("disagree", model, None, lambda x: kernel(x, power=0))


def test_a_censored_unknown_has_a_point_mass():
    with pm.Model() as model:
        pm.Censored("x", pm.Exponential.dist(1), lower=None, upper=2)
    assert_always("disagree", model, {"x": stats.truncexpon(2)}, says="point mass at 2")
    with pytest.raises(InputError, match="x has a point mass"):
        derive(model)


@pytest.mark.parametrize(("a", "b", "verdict"), [(8, 14, "agree"), (7, 13, "disagree")])
def test_a_users_own_density_must_integrate_to_one(a, b, verdict):
    class Mine(stats.rv_continuous):
        def _pdf(self, p):
            return p**7 * (1 - p) ** 13 / special.beta(a, b)

        def _ppf(self, level):
            return stats.beta.ppf(level, 8, 14)

    with pm.Model() as model:
        pm.Binomial("y", 20, pm.Beta("p", 1, 1), observed=7)
    assert_always(verdict, model, {"p": Mine(a=0, b=1)()})


@pytest.mark.parametrize(("total", "verdict"), [(55, "agree"), (45, "disagree")])
def test_a_users_own_masses_must_add_up_to_one(total, verdict):
    class Mine(stats.rv_discrete):
        def _pmf(self, k):
            return k / total

    with pm.Model() as model:
        pm.Potential("weight", pm.math.log(pm.DiscreteUniform("k", 1, 10)))
    assert_always(verdict, model, {"k": Mine(a=1, b=10)()})


def test_the_hour_of_the_day():
    hour = 24 / (2 * np.pi)
    with pm.Model() as model:
        pm.Potential("pull", 4 * pm.math.cos((pm.Uniform("h", 0, 24) - 12) / hour))
    right, wrong = (stats.vonmises(4, loc, scale=hour) for loc in (12, 13))
    assert_always("agree", model, {"h": right})
    assert_always("disagree", model, {"h": stats.vonmises(4, 12, hour / 2)})
    draws = {"h": 12 + hour * np.random.default_rng(0).vonmises(0, 4, (4, 1000))}
    assert [verify_draws(draws, {"h": c}).verdict for c in (right, wrong)] == ["agree", "disagree"]


@pytest.mark.filterwarnings("ignore:Data in y")
def test_a_gap_in_censored_or_multivariate_data():
    with pm.Model() as model:
        normal = pm.Normal.dist(pm.Normal("mu"))
        pm.Censored("y", normal, lower=0, upper=None, observed=[1, 2, np.nan])
    assert_always("agree", model, {"mu": stats.norm(1, 3**-0.5)})
    assert_always("disagree", model, {"mu": stats.norm(0.75, 0.5)})
    with pm.Model() as model:
        rows = np.array([[1, np.nan], [2, 3]])
        pm.MvNormal("y", pm.Normal("mu") * np.ones(2), [[1, 0.8], [0.8, 1]], observed=rows)
    precision = 2 + 2 / 1.8
    right = stats.norm((1 + 5 / 1.8) / precision, precision**-0.5)
    verify(model, {"mu": right}, density_only=True).assert_agrees()


def test_a_discrete_unknown_in_single_precision():
    with pytensor.config.change_flags(floatX="float32"):
        with pm.Model() as model:
            pm.Normal("y", 0.7 * pm.Bernoulli("z", 0.3), observed=1.1)
        log_odds = special.logit(0.3) + 0.7 * 1.1 - 0.7**2 / 2
        assert_always("agree", model, {"z": stats.bernoulli(special.expit(log_odds))})
        assert_always("disagree", model, {"z": stats.bernoulli(special.expit(log_odds + 0.01))})


def test_a_precision_in_tiny_units_is_proper():
    y = 1e-8 * np.array([1.0, 3, 2])
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), tau=pm.Gamma("tau", 2, 1e-16), observed=y)

    def kernel(x):
        return 2.5 * np.log(x["tau"]) - x["tau"] * (1e-16 + np.sum((y - x["mu"]) ** 2) / 2)

    assert_always("agree", model, None, kernel)


def test_haldanes_prior_on_a_simplex():
    with pm.Model() as model:
        p = pm.Dirichlet("p", np.ones(3))
        pm.Potential("haldane", -pm.math.log(p).sum())
        pm.Categorical("y", p, observed=[0, 1, 1, 2])
    assert_always("agree", model, {"p": stats.dirichlet([1, 2, 1])})
    assert_always("disagree", model, {"p": stats.dirichlet([2, 3, 2])})


def test_a_geometric_kernel_that_starts_at_zero():
    with pm.Model() as model:
        pm.Geometric("k", 0.3)
    assert_always("disagree", model, None, lambda x: stats.geom.logpmf(x["k"], 0.3, loc=-1))
    assert_always("agree", model, None, lambda x: x["k"] * np.log(0.7))


@pytest.mark.slow
def test_ordered_normals_are_proper():
    with pm.Model() as model:
        pm.Normal("t", shape=6, transform=ORDERED, initval=np.arange(6.0))

    def kernel(x):
        return -(x["t"] @ x["t"]) / 2 if np.all(np.diff(x["t"]) > 0) else NONE

    verify(model, {}, log_density=kernel, density_only=True).assert_agrees()


def test_an_improper_variable_beside_the_claim():
    for data, verdict in (([1.0], "disagree"), ([1.0, 2, 3], "agree")):
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("a"), observed=2)
            pm.Normal("w", 0, pm.HalfFlat("s"), observed=data)
        assert verify(model, {"a": stats.norm(1, 0.5**0.5)}, density_only=True).verdict == verdict


@pytest.mark.parametrize("slip", [0, -0.1, 0.1])
def test_one_undeclared_bound_among_many_in_a_kernel(slip):
    low = np.linspace(-1, 1, 60)
    with pm.Model() as model:
        x = pm.Normal("x", shape=60, initval=low + 0.1)
        pm.Potential("cut", pm.math.switch(x > low, 0, NONE))
    claimed = low + slip * (np.arange(60) == 7)

    def kernel(point):
        return np.where(point["x"] > claimed, -(point["x"] ** 2) / 2, NONE).sum()

    result = verify(model, {}, log_density=kernel, density_only=True)
    assert result.verdict == ("disagree" if slip else "agree")
    assert ("x[7]" in result.reason) == bool(slip)


@pytest.mark.parametrize("rate", [3e7, 1e8])
def test_a_density_that_rises_steeply_to_a_finite_value_at_a_bound_is_proper(rate):
    def kernel(x):
        return -rate * x["x"] * (1 - x["x"]) * (1.5 - x["x"]) if 0 <= x["x"] <= 1 else -np.inf

    with pm.Model() as model:
        x = pm.Uniform("x", initval=0.9)
        pm.Potential("steep", -rate * x * (1 - x) * (1.5 - x))
    assert verify(model, log_density=kernel, density_only=True).verdict == "agree"
