import numpy as np
import pymc as pm
import pytest
import textbook
from scipy import special, stats

from twinbayes import InputError, verify

slow = pytest.mark.slow
CALLS = -7.691347778002


def trials():
    with pm.Model() as model:
        pm.Binomial("y", [5, 20], pm.Beta("p", 2, 3), observed=[1, 11])
    return model


def means():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=np.arange(11.0) - 4)
    return model


MEANS = stats.multivariate_normal(np.zeros(11), np.eye(11) + 1).logpdf(np.arange(11.0) - 4)


@pytest.mark.parametrize(
    ("model", "claimed", "cause"),
    [
        (textbook.calls, CALLS + np.log(6 * 120), "without the factorials 1/y! of calls"),
        (textbook.calls, -7.691348, "right to 8 digits"),
        (trials, special.betaln(14, 16) - special.betaln(2, 3), "without the binomial coefficient"),
        (means, round(MEANS + 5.5 * np.log(2 * np.pi), 3), "without the factor (2 pi)^(-n/2)"),
        pytest.param(textbook.calls, CALLS / np.log(10), "base 10", marks=slow),
    ],
)
def test_a_wrong_evidence_gets_its_likely_cause(model, claimed, cause):
    result = verify(model(), log_evidence=claimed)
    assert (result.verdict, cause in result.reason) == ("disagree", True), result.reason


def test_a_gap_that_shows_no_cause_is_given_none():
    assert "looks like" not in verify(textbook.calls(), log_evidence=-5.123456).reason


@slow
@pytest.mark.parametrize(
    ("model", "claimed", "digits", "verdict"),
    [
        (textbook.calls, -7.69, 3, "agree"),
        (textbook.calls, -7.64, 3, "disagree"),
        (means, MEANS, None, "agree"),
        (textbook.lognormal_rate, -8.20029254, None, "agree"),
        (textbook.lognormal_rate, -8.2004, None, "disagree"),
        (lambda: textbook.logistic(31), -50.0, None, "inconclusive"),
    ],
)
def test_verdicts(model, claimed, digits, verdict):
    assert verify(model(), log_evidence=claimed, digits=digits).verdict == verdict


@slow
def test_a_flat_prior_is_noted_and_an_improper_posterior_disagrees():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), 1, observed=0.0)
    result = verify(model, log_evidence=0.0)
    assert (result.verdict, "Bayes factor" in result.notes[0]) == ("agree", True)
    with model:
        pm.Flat("nu")
    assert "improper" in verify(model, log_evidence=0.0).reason


@pytest.mark.parametrize("claimed", [np.nan, -np.inf, "-7.7", [1.0, 2.0], True])
def test_an_evidence_that_is_no_number_is_refused(claimed):
    with pytest.raises(InputError, match="one finite number"):
        verify(textbook.calls(), log_evidence=claimed)


@slow
@pytest.mark.parametrize("wrong", [None, "claims", "log_density", "conditionals", "predictive"])
def test_all_statements_combine_and_none_hides_another(wrong):
    def shape(statement):
        return 9 if statement == wrong else 10

    result = verify(
        textbook.calls(),
        {"rate": stats.gamma(shape("claims"), scale=1 / 3.5)},
        log_density=lambda x: stats.gamma(shape("log_density"), scale=1 / 3.5).logpdf(x["rate"]),
        conditionals={"rate": lambda s: stats.gamma(shape("conditionals"), scale=1 / 3.5)},
        predictive={"calls": stats.nbinom(shape("predictive"), 3.5 / 4.5)},
        log_evidence=CALLS,
        density_only=True,
    )
    assert [check.verdict for check in result.checks].count("agree") == (4 if wrong else 5)
    assert result.verdict == ("disagree" if wrong else "agree")


def test_the_output_says_which_evidence_was_claimed_and_what_agreement_rests_on():
    wrong = str(verify(textbook.calls(), log_evidence=-1.11))
    assert "-1.110000 (claimed), -7.691348 (derived)" in wrong
    assert not any(word in wrong for word in ("(exact)", "PyMC", "closed form"))
    right = verify(textbook.calls(), log_evidence=CALLS)
    assert right.reason == "The claimed log evidence equals the derived one; nothing was sampled."
