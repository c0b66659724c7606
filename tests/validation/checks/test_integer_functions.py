"""Claims about a Deterministic that is an event or a count."""

import re

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, stats

from twinbayes import verify, verify_draws


def by_density(model, claim, **options):
    return verify(model, {"event": claim}, density_only=True, **options)


def of_normals(function, size=2):
    with pm.Model() as model:
        pm.Deterministic("event", function(pm.Normal("x", shape=size)))
    return model


def stated_probability(result, value, claimed):
    assert result.verdict == "disagree"
    return float(re.search(rf"P\(event = {value}\) is ([\d.]+), not {claimed}", result.reason)[1])


@pytest.mark.slow
def test_the_chance_that_b_beats_a(tmp_path):
    with pm.Model() as model:
        a, b = pm.Beta("a", 1, 1), pm.Beta("b", 1, 1)
        pm.Binomial("of_a", 1000, a, observed=100)
        pm.Binomial("of_b", 1000, b, observed=120)
        pm.Deterministic("event", b > a)
    first, second = stats.beta(101, 901), stats.beta(121, 881)
    right, _ = integrate.quad(lambda x: first.pdf(x) * second.sf(x), 0, 0.3, points=[0.1])
    wrong = verify(model, {"event": stats.bernoulli(0.92)})
    assert stated_probability(wrong, 1, 0.92) == pytest.approx(right, abs=1e-4)
    wrong.write_report(tmp_path / "wrong.html")
    accepted = verify(model, {"event": stats.bernoulli(right)})
    accepted.assert_agrees()
    accepted.write_report(tmp_path / "right.html")
    by_density(model, stats.bernoulli(0.92), digits=2).assert_agrees()


def test_an_event_in_a_narrow_band():
    model = of_normals(lambda x: abs(x[0] - x[1] - 0.3) < 0.005)
    right = np.diff(stats.norm(0, 2**0.5).cdf([0.295, 0.305]))[0]
    by_density(model, stats.bernoulli(right)).assert_agrees()
    stated = stated_probability(by_density(model, stats.bernoulli(0.005)), 1, 0.005)
    assert stated == pytest.approx(right, abs=2e-4)


@pytest.mark.slow
def test_a_count_and_a_rare_event():
    count = of_normals(lambda x: (x > 0).sum(), size=3)
    by_density(count, stats.binom(3, 0.5)).assert_agrees()
    assert by_density(count, stats.binom(3, 0.502)).verdict == "disagree"
    rare = of_normals(lambda x: x[0] > 5.5)
    by_density(rare, stats.bernoulli(stats.norm.sf(5.5))).assert_agrees()


@pytest.mark.slow
def test_mass_between_the_integers_is_not_taken_for_theirs():
    halves = stats.rv_discrete(values=([0, 0.5], [0.5, 0.5]))
    assert verify(of_normals(lambda x: x[0] > 0), {"event": halves}).verdict == "disagree"


def test_draws_of_an_event_are_described_by_its_probability():
    draws = {"event": stats.bernoulli(0.9).rvs((4, 5000), random_state=0)}
    result = verify_draws(draws, {"event": stats.bernoulli(0.92)})
    assert (result.verdict, result.reason[:8]) == ("disagree", "P(event=")


def test_a_test_of_quantiles_gives_the_shares_of_the_range_that_failed():
    values = stats.norm().rvs((4, 1000), random_state=0)
    # Empties the range from the 40% to the 60% point.
    values = np.where(abs(values) < stats.norm.ppf(0.6), np.sign(values) * 0.3, values)
    result = verify_draws({"x": values}, {"x": stats.norm()})
    (quantiles,) = (check for check in result.checks if check.name == "quantiles of x")
    assert (quantiles.exact, quantiles.sampled) == pytest.approx((0.2, 0))
