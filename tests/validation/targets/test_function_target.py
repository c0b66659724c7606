"""A plain function as a model."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln

from twinbayes import InputError, derive, from_function, verify


def verdict(model, claims):
    return verify(model, claims).verdict


def test_each_support_has_its_textbook_measure():
    scale = np.array([[2.0, 0.5], [0.5, 1]])

    def log_density(v):
        sign, log_determinant = np.linalg.slogdet(v["S"])
        assert 0 <= v["p"] <= 1
        assert v["w"].min() >= 0
        assert v["w"].sum() == pytest.approx(1)
        assert np.linalg.norm(v["S"]) > 0 or sign
        spread = -5 * log_determinant - np.trace(np.linalg.solve(v["S"], scale)) / 2
        return 2 * np.log(v["p"]) + np.log(v["w"]) @ [1, 2, 3] + spread

    model = from_function(log_density, {"p": "unit", "w": ("simplex", 3), "S": ("covariance", 2)})
    claims = {
        "p": stats.beta(3, 1),
        "w": stats.dirichlet([2, 3, 4]),
        "S": stats.invwishart(7, scale),
    }
    assert verdict(model, claims) == "agree"
    assert verdict(model, claims | {"S": stats.invwishart(8, scale)}) == "disagree"


def test_a_claim_with_mass_outside_the_support_disagrees():
    model = from_function(lambda v: -((v["x"] - 2) ** 2) / 2, {"x": "positive"})
    assert verdict(model, {"x": stats.norm(2)}) == "disagree"
    assert verdict(model, {"x": stats.truncnorm(-2, np.inf, loc=2)}) == "agree"


def test_a_function_may_raise_in_a_tail_and_change_its_argument():
    def log_density(v):
        v["x"] *= 2
        return sum(math.log(x) - math.exp(math.log(x)) for x in v.pop("x"))

    model = from_function(log_density, {"x": ("positive", 2)})
    assert verdict(model, {"x": stats.gamma(2, scale=0.5)}) == "agree"


def test_terms_that_cancel_do_not_convict_a_right_claim():
    total = 3 * 10**7

    def log_density(v):
        return total * np.log(v["rate"]) - v["rate"] - gammaln(total + 1)

    model = from_function(log_density, {"rate": "positive"})
    assert verdict(model, {"rate": stats.gamma(total + 1)}) == "agree"
    assert verdict(model, {"rate": stats.gamma(total + 30)}) == "disagree"
    assert derive(model).marginals["rate"].mean() == pytest.approx(total + 1, rel=1e-8)


def test_single_precision_is_allowed_for():
    model = from_function(lambda v: np.float32(-((v["x"] - 0.1) ** 2) / 2), {"x": "real"})
    assert verdict(model, {"x": stats.norm(0.1)}) == "agree"
    assert verdict(model, {"x": stats.norm(0.11)}) == "disagree"


def test_an_improper_posterior_does_not_agree():
    model = from_function(lambda v: -(v["x"] ** 2) / 2, {"x": "real", "forgotten": "real"})
    assert verdict(model, {"x": stats.norm()}) == "disagree"


def test_what_only_draws_could_settle_is_inconclusive():
    model = from_function(lambda v: -(np.linalg.norm(v["x"]) ** 3), {"x": ("real", 4)})
    for result in (
        verify(model, {"x": stats.norm()}),
        verify(from_function(lambda v: -v["x"], {"x": "positive"})),
    ):
        assert result.verdict != "agree"
    assert "has no sampler" in result.reason


@pytest.mark.parametrize(
    ("function", "variables", "words"),
    [
        (3, {"x": "real"}, "must be a function"),
        (sum, {}, "must be a dict"),
        (sum, {"x": "postive"}, "did you mean 'positive'"),
        (sum, {"x": 3}, "should read"),
        (sum, {"x": ("real", 0)}, "whole numbers"),
        (sum, {"x": ("real", 10**12)}, "limit"),
        (sum, {"x": "simplex"}, "needs a size"),
        (sum, {"x": ("covariance", (2, 3))}, "square"),
        (lambda v: v["x"], {"x": ("real", 3)}, r"shape \(3,\); add up"),
        (lambda v: None, {"x": "real"}, "not None"),
        (lambda v: v["y"], {"x": "real"}, "KeyError.*one dict"),
        (lambda rate: np.log(rate), {"rate": "positive"}, "one dict"),
        (lambda v: v["x"] @ np.ones(2), {"x": ("real", 3)}, "ValueError"),
    ],
)
def test_bad_input_is_named(function, variables, words):
    with pytest.raises(InputError, match=words):
        from_function(function, variables)
