import numpy as np
import pymc as pm
import pytest
import textbook
from scipy import stats

from twinbayes import InputError, verify, verify_draws
from validation.checks.methods.rounding import Rounding, digits_right, proviso
from validation.mcmc.marginals import Marginal

slow = pytest.mark.slow


def printed(model, claims, digits):
    return verify(model, claims, digits=digits, density_only=True)


def test_three_digits_accept_a_rounding_and_no_slip():
    result = printed(textbook.calls(), {"rate": stats.gamma(10, scale=0.286)}, 3)
    assert (result.verdict, "rounded to 3 digits" in result.reason) == ("agree", True)
    assert result.facts["digits"] == 3
    slip = printed(textbook.calls(), {"rate": stats.gamma(9, scale=0.286)}, 3)
    assert (slip.verdict, "shape is 10, not 9" in slip.reason) == ("disagree", True)


@pytest.mark.parametrize(
    ("scale", "digits", "told"),
    [(0.2857143, None, "right to 7 digits."), (0.286, 4, "right to 3 digits, not 4.")],
)
def test_a_refuted_rounding_is_told_its_digits(scale, digits, told):
    result = printed(textbook.calls(), {"rate": stats.gamma(10, scale=scale)}, digits)
    assert (result.verdict, result.reason.endswith(told)) == ("disagree", True)


@pytest.mark.parametrize(
    ("claimed", "exact", "digits"),
    [
        (1.005, 1.0, 3),
        (1.0051, 1.0, 2),
        (0.0, 0.0, 15),
        (1e-9, 0.0, 0),
        (-1.0, 1.0, 0),
        (np.nan, 1.0, 0),
    ],
)
def test_the_allowance_is_five_in_the_next_place(claimed, exact, digits):
    assert digits_right(claimed, exact) == digits


@slow
def test_huge_counts_do_not_let_digits_excuse_a_wrong_family_and_the_cost_is_told():
    count = 1_561_728_394
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 1) * 1e9, observed=count)
    normal = stats.norm(count / 1e9, count**0.5 / 1e9)
    assert printed(model, {"rate": normal}, 3).verdict == "disagree"
    result = printed(model, {"rate": stats.gamma(1.56e9, scale=1e-9)}, 3)
    assert (result.verdict, "moves it by 44 sd" in result.reason) == ("agree", True)


@slow
def test_the_sampler_is_held_to_the_exact_posterior_and_not_to_its_rounding():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 1004, 1), 1, observed=[1004.0])
    verify(model, {"mu": stats.norm(1000, 0.707)}, digits=3).assert_agrees()


@slow
@pytest.mark.parametrize(("df", "verdict"), [(10, "agree"), (9, "disagree")])
def test_dependent_variables_may_be_rounded(df, verdict):
    claims = {"mu": stats.t(df, 1.81, 0.0391), "tau": stats.gamma(5, scale=13.1)}
    result = printed(textbook.wings(), claims, 3)
    assert [check.verdict for check in result.checks] == [verdict, "agree"]


@slow
def test_zeros_matrices_bounds_and_other_spellings():
    with pm.Model() as model:
        pm.MvNormal("y", pm.Normal("mu", shape=2), np.eye(2) / 2, observed=[0, 1.0])
        pm.Uniform("u", 0, pm.Pareto("top", 2, 1, initval=9), observed=[np.pi])
        pm.Poisson("n", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
    claims = {
        "mu": stats.multivariate_normal([0, 0.667], 0.333),
        "top": stats.pareto(3, scale=3.14),
        "rate": stats.chi2(20, scale=0.143),
    }
    printed(model, claims, 3).assert_agrees()
    assert (
        printed(model, claims | {"mu": stats.norm([1e-3, 0.667], 0.577)}, 3).verdict == "disagree"
    )


@slow
def test_conditionals_and_predictives_may_be_rounded():
    statements = {
        "conditionals": {"rate": lambda s: stats.gamma(10, scale=0.286)},
        "predictive": {"calls": stats.nbinom(10, 0.778)},
    }
    for digits, verdict in ((3, "agree"), (None, "disagree")):
        result = verify(textbook.calls(), digits=digits, **statements)
        assert [check.verdict for check in result.checks] == [verdict, verdict]


@pytest.mark.parametrize("digits", [0, 16, 2.5, "3", True])
def test_bad_digits_are_refused(digits):
    with pytest.raises(InputError, match="digits must be"):
        printed(textbook.calls(), {"rate": stats.gamma(10, scale=0.286)}, digits)


@pytest.mark.parametrize(
    ("claimed", "exact", "told"),
    [(1.0, 0.999, "rules out values"), (0.9999, 0.999, "by 0.63 sd"), (0.967, 0.9673, None)],
)
def test_a_rounding_is_too_coarse_if_it_changes_the_chance_of_a_rare_value(claimed, exact, told):
    text = proviso(
        3, [Rounding(*(Marginal("y", stats.bernoulli(p), ()) for p in (claimed, exact)))]
    )
    assert told in text if told else "too few" not in text


@pytest.mark.parametrize(("slip", "warned"), [(np.log(2 * np.pi), True), (0.01, False)])
def test_digits_that_cover_a_slip_in_the_evidence_are_too_few(slip, warned):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=np.zeros(500))
    right = -250 * np.log(2 * np.pi) - np.log(501) / 2
    result = verify(model, log_evidence=right + slip, digits=3)
    assert (result.verdict, "too few for the log evidence" in result.reason) == ("agree", warned)


@pytest.mark.parametrize(
    ("right", "claim", "digits", "verdict"),
    [
        (stats.poisson(12_345), stats.poisson(12_300), 3, "agree"),
        (stats.poisson(12_345), stats.poisson(12_300), 4, "disagree"),
        (stats.binom(20, 0.968), stats.binom(20, 0.97), 2, "agree"),
        (stats.binom(20, 0.968), stats.binom(19, 0.97), 2, "disagree"),
    ],
)
def test_draws_of_a_count_may_meet_a_rounded_claim(right, claim, digits, verdict):
    draws = {"k": right.rvs((4, 1000), random_state=0)}
    assert verify_draws(draws, {"k": claim}, digits=digits).verdict == verdict
