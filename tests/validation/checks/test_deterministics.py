import numpy as np
import pymc as pm
import pytest
from scipy import integrate, stats

from twinbayes import verify

slow = pytest.mark.slow


def two_rates():
    """The rates are Gamma(5, 2) and Gamma(10, 2)."""
    with pm.Model() as model:
        rates = pm.Gamma("rates", 2, 1, shape=2)
        pm.Poisson("y", rates, observed=[3, 8])
        pm.Deterministic("ratio", rates[0] / rates[1])
        pm.Deterministic("difference", rates[0] - rates[1])
        pm.Deterministic("waits", 1 / rates)
    return model


class Difference(stats.rv_continuous):
    def _cdf(self, x):
        first, second = stats.gamma(5, scale=0.5), stats.gamma(10, scale=0.5)
        return integrate.quad_vec(lambda r: first.cdf(x + r) * second.pdf(r), 0, 40)[0]

    def _ppf(self, q):
        return stats.norm(-2.5, 1.9).ppf(q)


@pytest.mark.parametrize(
    ("name", "claim", "verdict"),
    [
        ("ratio", stats.betaprime(5, 10), "agree"),
        ("difference", stats.norm(-2.5, 15**0.5 / 2), "disagree"),
        pytest.param("difference", Difference(), "agree", marks=slow),
        pytest.param("ratio", stats.betaprime(5, 10.001), "disagree", marks=slow),
        pytest.param("waits", stats.invgamma([5, 10], scale=2), "agree", marks=slow),
        pytest.param("waits", stats.invgamma([5, 10.001], scale=2), "disagree", marks=slow),
    ],
)
def test_a_function_of_the_posterior_is_settled_without_draws(name, claim, verdict):
    assert verify(two_rates(), {name: claim}, density_only=True).verdict == verdict


@slow
@pytest.mark.parametrize(
    ("scale", "digits", "verdict"),
    [(1, None, "agree"), (1.0004, None, "disagree"), (1.0004, 4, "agree")],
)
def test_a_function_of_dependent_variables(scale, digits, verdict):
    """Given tau, mu is Normal(1, precision 2 tau)."""
    with pm.Model() as model:
        tau = pm.Gamma("tau", 2, 1)
        mu = pm.Normal("mu", 0, tau=tau)
        pm.Normal("y", mu, tau=tau, observed=2.0)
        pm.Deterministic("score", (mu - 1) * (2 * tau) ** 0.5)
    claims = {"score": stats.norm(0, scale)}
    assert verify(model, claims, digits=digits, density_only=True).verdict == verdict


@slow
@pytest.mark.parametrize(("scale", "verdict"), [(0.5, "agree"), (0.52, "disagree")])
def test_a_function_that_turns_back_is_tested_on_independent_draws(scale, verdict):
    with pm.Model() as model:
        x = pm.Normal("x")
        pm.Normal("y", x, 1, observed=0.0)
        pm.Deterministic("square", x**2)
    result = verify(model, {"square": stats.chi2(1, scale=scale)})
    assert (result.verdict, result.rounds) == (verdict, 0)
    assert result.resolution < 0.05


@slow
@pytest.mark.parametrize(("variance", "verdict"), [(1.5, "agree"), (0.5, "disagree")])
def test_a_function_of_a_variable_that_nothing_depends_on(variance, verdict):
    with pm.Model() as model:
        x = pm.Normal("x")
        pm.Normal("y", x, 1, observed=0.0)
        pm.Deterministic("next", x + pm.Normal("noise"))
    claims = {"next": stats.norm(0, np.sqrt(variance))}
    assert verify(model, claims, density_only=True).verdict == verdict


@pytest.mark.parametrize(
    ("claim", "digits", "verdict"),
    [
        (stats.bernoulli(0.97), 2, "agree"),
        pytest.param(stats.bernoulli(0.97), 4, "disagree", marks=slow),
        pytest.param(stats.bernoulli(0.91), 2, "disagree", marks=slow),
        pytest.param(stats.binom(1, 0.967), 3, "agree", marks=slow),
        pytest.param(stats.poisson(0.97), 2, "disagree", marks=slow),
    ],
)
def test_a_probability_may_be_rounded(claim, digits, verdict):
    """P(a > b) = P(Beta(9, 3) > 1/2) = 1981 / 2048 = 0.96729."""
    with pm.Model() as model:
        pm.Deterministic("more", pm.Gamma("a", 9, 3) > pm.Gamma("b", 3, 3))
    assert verify(model, {"more": claim}, digits=digits).verdict == verdict
