import numpy as np
import pymc as pm
import pytest
import textbook
from scipy import stats

from twinbayes import InputError, verify

slow = pytest.mark.slow


def verdict(model, law, **options):
    return verify(model, predictive={"y": law}, **{"density_only": True} | options).verdict


def test_the_negative_binomial_and_the_evidence_agree_and_a_plug_in_does_not():
    right = {"predictive": {"calls": stats.nbinom(10, 3.5 / 4.5)}, "log_evidence": -7.691347778002}
    result = verify(textbook.calls(), **right)
    assert (result.verdict, result.rounds, len(result.checks)) == ("agree", 0, 2)
    wrong = verify(textbook.calls(), predictive={"calls": stats.poisson(10 / 3.5)})
    assert (wrong.verdict, "mean 2.857143 and sd 1.91663" in wrong.reason) == ("disagree", True)


@slow
def test_a_plug_in_disagrees_with_100_000_counts():
    y = np.random.default_rng(0).poisson(3, 100_000)
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 0.5), observed=y)
    shape, rate = 2 + y.sum(), 0.5 + len(y)
    assert verdict(model, stats.poisson(shape / rate), density_only=False) == "disagree"
    assert verdict(model, stats.nbinom(shape, rate / (rate + 1))) == "agree"


@slow
def test_a_predictive_that_is_right_in_the_bulk_only_disagrees():
    with pm.Model() as model:
        pm.Exponential("y", pm.Gamma("rate", 2, 1), observed=[0.5, 1.5, 2])
    assert verdict(model, stats.lomax(5, scale=5)) == "agree"
    # Cut where 1e-15 of the mass is left.
    cut = verify(model, predictive={"y": stats.truncpareto(5, 1000, loc=-5, scale=5)})
    assert (cut.verdict, "in the bulk only" in cut.reason) == ("disagree", True)


@slow
def test_each_entry_that_differs_is_checked():
    with pm.Model() as model:
        pm.Binomial("y", [10, 10, 5], pm.Beta("p", 2, 3), observed=[4, 7, 1])
    assert verdict(model, stats.betabinom([10, 10, 5], 14, 16)) == "agree"
    assert verdict(model, stats.betabinom(10, 14, 16)) == "disagree"
    wrong = verify(model, predictive={"y": stats.betabinom([10, 10, 5], [14, 15, 14], 16)})
    assert wrong.reason.startswith("predictive of y[1]")
    assert "a is 14, not 15" in wrong.reason


@slow
@pytest.mark.parametrize(("noise", "expected"), [(1, "agree"), (0, "disagree")])
def test_a_regression_has_a_t_for_each_row(noise, expected):
    x, y = np.column_stack([np.ones(4), [0, 1, 2, 4.0]]), np.array([1.0, 2.5, 2.9, 5.2])
    with pm.Model() as model:
        sd = pm.InverseGamma("v", 2, 1) ** 0.5
        pm.Normal("y", x @ pm.Normal("beta", 0, sd, shape=2), sd, observed=y)
    hat = x @ np.linalg.inv(x.T @ x + np.eye(2)) @ x.T
    variance = (1 + (y @ y - y @ hat @ y) / 2) / 4
    assert (
        verdict(model, stats.t(8, hat @ y, np.sqrt(variance * (noise + np.diag(hat))))) == expected
    )


@slow
def test_rows_may_be_claimed_whole_or_entry_by_entry():
    y, cov = np.array([[1, 0], [2, 1], [0, -1], [2, 5.0]]), np.array([[1, 0.5], [0.5, 1]])
    with pm.Model() as model:
        pm.MvNormal("y", pm.MvNormal("mu", np.zeros(2), cov), cov, observed=y)
    assert verdict(model, stats.multivariate_normal([1, 1], 1.2 * cov)) == "agree"
    assert verdict(model, stats.norm(1, 1.2**0.5)) == "agree"
    assert verdict(model, stats.multivariate_normal([1, 1], 1.2 * np.eye(2))) == "disagree"


@slow
@pytest.mark.parametrize("seed", range(3))
def test_a_table_of_probabilities_may_be_rounded(seed):
    with pm.Model() as model:
        pm.Categorical("y", pm.Dirichlet("p", [1, 1, 1]), observed=[0, 2, 2])
    table = stats.rv_discrete(values=([0, 1, 2], [0.333, 0.167, 0.5]))()
    assert verdict(model, table, seed=seed) == "disagree"
    assert verdict(model, table, seed=seed, digits=3) == "agree"


@slow
@pytest.mark.parametrize(("chance", "expected"), [(0.5, "agree"), (0.7, "disagree")])
def test_without_a_derivation_the_draws_decide(chance, expected):
    """The data and the prior are symmetric, so each outcome has a chance of a half."""
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=pm.StudentT("b", 4, shape=40).sum(), observed=[0, 1, 1, 0])
    result = verify(model, predictive={"y": stats.bernoulli(chance)})
    assert (result.verdict, result.rounds > 0) == (expected, True)
    assert verdict(model, stats.bernoulli(chance)) == "inconclusive"


@slow
def test_a_likelihood_without_its_constant_has_no_predictive():
    with pm.Model() as model:
        mu = pm.Normal("mu")
        pm.CustomDist("y", mu, logp=lambda y, mu: y * mu - y**2 / 2, observed=[0.0, 1.0])
    assert verdict(model, stats.norm(1, 2**0.5)) == "inconclusive"


@pytest.mark.parametrize(
    ("predictive", "cause"),
    [
        (stats.poisson(1), "must be a dict"),
        ({"rate": stats.poisson(1)}, "unknown observed variable"),
        ({"calls": stats.norm()}, "discrete"),
        ({"calls": stats.poisson([1, 2])}, "has shape"),
    ],
)
def test_a_bad_predictive_is_refused(predictive, cause):
    with pytest.raises(InputError, match=cause):
        verify(textbook.calls(), predictive=predictive)


def test_masked_data_have_a_predictive_under_their_own_name():
    with pm.Model() as model, pytest.warns(pm.exceptions.ImputationWarning):
        pm.Poisson("y", pm.Gamma("r", 2, 0.5), observed=np.ma.masked_equal([3, 0, -1, 5], -1))
    assert verdict(model, stats.nbinom(10, 3.5 / 4.5)) == "agree"
    with pytest.raises(InputError, match="'y_observed', which has the 3 others"):
        verdict(model, stats.nbinom([10] * 4, 3.5 / 4.5))


def test_a_joint_law_of_counts_is_refused_with_what_to_claim_instead():
    with pm.Model() as model:
        pm.Multinomial("y", 5, pm.Dirichlet("p", np.ones(3)), observed=[3, 0, 2])
    with pytest.raises(InputError, match=r"joint distribution of counts.*betabinom"):
        verdict(model, stats.dirichlet_multinomial([4, 1, 3], 5))


@slow
def test_only_the_known_digits_of_a_quadrature_are_told():
    """The top is Pareto(5, 4), so a replicate has mean 5/2 and sd 1.624466."""
    with pm.Model() as model:
        pm.Uniform("y", 0, pm.Pareto("top", 2, 1, initval=9), observed=[1, 4.0, 2])
    assert "mean 2.5 and sd 1.6." in verify(model, predictive={"y": stats.uniform(0, 5)}).reason


@slow
@pytest.mark.parametrize(("shape", "expected"), [(8, "agree"), (7, "disagree")])
def test_a_bound_that_the_data_set_leaves_nothing_inconclusive(shape, expected):
    """The top is Pareto(8, 4.7). A new value is uniform up to 4.7, or else Pareto as well."""
    with pm.Model() as model:
        top = pm.Pareto("top", 3, 2, initval=9)
        pm.Uniform("y", 0, top, observed=[3.1, 4.7, 2.2, 0.9, 4.1])
    parts = [stats.Uniform(a=0, b=4.7), stats.make_distribution(stats.pareto)(b=shape) * 4.7]
    new = stats.Mixture(parts, weights=np.array([shape, 1]) / (shape + 1))
    result = verify(model, {"top": stats.pareto(8, scale=4.7)}, predictive={"y": new})
    assert result.verdict == expected
