"""`derive` against values from closed forms, or from separate quadrature."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import textbook
from families_support import example
from numpy.testing import assert_allclose
from scipy import special, stats

from analytic.families import FAMILIES
from models import readable_model
from support import TENNIS, frame_of, naive, shared
from trial import nonconjugate
from trial.deriving import derive_nonconjugate
from twinbayes import InputError, derive
from validation.twins.families.pairs import TWINS

LEVELS = np.array([1e-6, 0.1, 0.5, 0.9, 1 - 1e-6])
QUICK_FAMILIES = ("pareto-uniform", "vonmises-vonmises", "normal-inverse-wishart-mvnormal")


def table(name):
    return pd.read_csv(shared(f"models/{name}.csv"))


def assert_same_law(found, right):
    """Equal quantiles, to 1e-8, for every entry."""
    levels = LEVELS.reshape(-1, *[1] * np.ndim(right.median()))
    assert_allclose(found.ppf(levels), right.ppf(levels), rtol=1e-8, atol=1e-12)


def assert_solved(exact, method, log_evidence, **means):
    """A mean is (index, value), and is held to 1e-5 sd."""
    assert exact.method == method
    assert exact.log_evidence == pytest.approx(
        log_evidence, abs=1e-8 if method == "exact" else 1e-6
    )
    for name, (index, value) in means.items():
        marginal = exact.marginals[name]
        assert abs(marginal.mean()[index] - value) < 1e-5 * marginal.std()[index]


def test_a_censored_exponential_with_a_scale():
    with pm.Model() as model:
        waiting = pm.Exponential.dist(scale=1 / (3 * pm.Gamma("rate", mu=2, sigma=1)))
        pm.Censored("t", waiting, lower=None, upper=2, observed=[0.3, 2, 1.1, 2, 0.4])
    exact = derive(model)
    assert_solved(exact, "exact", -9.90099413)
    assert "rate ~ gamma(shape=7, rate=19.4)" in str(exact)


def test_a_logit_and_a_power_prior():
    with pm.Model() as model:
        p = pm.Uniform("p")
        pm.Bernoulli("y", logit_p=pm.math.logit(p), observed=[1, 1, 0, 1])
        pm.Potential("earlier", 0.5 * pm.logp(pm.Binomial.dist(20, p), 7))
    exact = derive(model)
    assert_solved(exact, "exact", -5.18649427)
    assert_same_law(exact.closed_forms["p"], stats.beta(7.5, 8.5))


def test_normal_gamma():
    exact = derive(textbook.wings())
    assert exact.method == "exact"
    assert_same_law(exact.closed_forms["tau"], stats.gamma(5, scale=1 / 0.07662))
    assert_same_law(exact.closed_forms["mu"], stats.t(10, 1.814, np.sqrt(0.07662 / 50)))
    assert_same_law(exact.conditional("mu", {"tau": 40}), stats.norm(1.814, 400**-0.5))


@pytest.mark.filterwarnings("ignore:Data in y contains missing")
def test_masked_observations_hide_nothing():
    seen = np.ma.masked_equal([0, 0, 1, 2, 2, 2, 2, -1, -1], -1)
    with pm.Model() as model:
        pm.Categorical("y", pm.Dirichlet("p", np.ones(3)), observed=seen)
    exact = derive(model)
    assert exact.method == "exact"
    assert_allclose(exact.closed_forms["p"].alpha, [3, 2, 5], rtol=1e-8)
    assert "conjugate" not in str(exact).split("\n  y_unobserved[0]  ")[1]
    assert_allclose(exact.marginals["y_unobserved"].cdf([0, 1]), [0.3, 0.5], rtol=1e-8)
    draws = exact.sample(400)["y"]
    assert np.all(draws[:, :7] == seen[:7].data)
    assert np.mean(draws[:, 7:] == 2) == pytest.approx(0.5, abs=0.08)


def test_a_flat_prior_with_a_bound():
    with pm.Model() as model:
        pm.Normal("y", pm.HalfFlat("mu"), 1, observed=[-0.3, 0.1, 0.2, 0.4])
    exact = derive(model)
    assert_solved(exact, "exact", -4.12596713)
    assert_same_law(exact.closed_forms["mu"], stats.truncnorm(-0.2, np.inf, 0.1, 0.5))
    assert "cannot be used in a Bayes factor" in exact.notes[0]


def test_mesquite():
    data = table("mesquite")
    x = np.c_[np.ones(len(data)), np.log(data.iloc[:, 1:6]), data.group]
    with pm.Model() as model:
        mean = x @ pm.Flat("beta", shape=7)
        pm.Normal("y", mean, pm.HalfFlat("sigma"), observed=np.log(data.weight))
    exact = derive(model)
    assert_solved(exact, "exact", -20.52623413)
    beta, sigma = exact.marginals["beta"], exact.marginals["sigma"]
    found = [exact.closed_forms["beta"].df, beta.mean()[0], beta.std()[0], sigma.mean()]
    assert_allclose(found, [38, 5.35147009, 0.17744031, 0.34058097], rtol=0, atol=1e-8)


def test_a_mixture_prior():
    with pm.Model() as model:
        parts = [pm.Beta.dist(10, 20), pm.Beta.dist(20, 10)]
        pm.Binomial("y", 10, pm.Mixture("p", [0.5, 0.5], parts), observed=3)
    assert_solved(derive(model), "quadrature", -2.05829187, p=((), 0.35213178))


def test_a_lognormal_prior():
    exact = derive(textbook.lognormal_rate())
    assert_solved(exact, "quadrature", -8.20029254, rate=((), 2.39597814))
    assert not exact.closed_forms


def test_kidiq():
    data = table("kidiq")
    with pm.Model() as model:
        beta = pm.Flat("beta", shape=2)
        mean = beta[0] + beta[1] * data.mom_iq.to_numpy()
        pm.Normal("y", mean, pm.HalfCauchy("sigma", 2.5), observed=data.kid_score)
    exact = derive(model)
    assert_solved(
        exact, "quadrature", -1881.66316084, beta=(1, 0.60997457), sigma=((), 18.27747438)
    )
    assert exact.marginals["beta"].std()[1] == pytest.approx(0.05859127, rel=1e-6)


@pytest.mark.parametrize("centred", [False, True])
def test_eight_schools(centred):
    exact = derive(textbook.schools(table("eight-schools"), centred))
    means = {"mu": ((), 4.396821), "tau": ((), 3.597705), "theta": (0, 6.211884)}
    assert_solved(exact, "quadrature", -31.31134735, **means)


@pytest.mark.slow
def test_rats():
    exact = derive(textbook.rats(table("rat-tumours")))
    assert_solved(exact, "quadrature", -161.54421190, theta=(0, 0.06356958))
    assert_solved(exact, "quadrature", -161.54421190, theta=(70, 0.21085684))
    assert exact.marginals["alpha"].mean() == exact.marginals["beta"].mean() == np.inf


def test_pumps():
    means = {"alpha": ((), 0.69716864), "beta": ((), 0.92680705), "theta": (9, 1.98983491)}
    assert_solved(derive(textbook.pumps(table("pumps"))), "quadrature", -36.57769499, **means)


def test_haldanes_prior_without_a_success_is_refused():
    with pm.Model() as model:
        p = pm.Uniform("p")
        pm.Potential("haldane", -pm.math.log(p * (1 - p)))
        pm.Binomial("y", 10, p, observed=0)
    with pytest.raises(InputError, match="improper"):
        derive(model)


@pytest.mark.parametrize("coefficients", [31, pytest.param(200, marks=pytest.mark.slow)])
def test_logistic_regression_is_partial(coefficients):
    exact = derive(textbook.logistic(coefficients))
    assert (exact.method, exact.log_evidence, exact.marginals) == ("partial", None, {})
    assert f"{coefficients} continuous parameters depend on each other" in str(exact)


@pytest.mark.parametrize(
    "name",
    [n if n in QUICK_FAMILIES else pytest.param(n, marks=pytest.mark.slow) for n in FAMILIES],
)
def test_each_familys_twin_gives_the_closed_form_written_by_hand(name):
    prior, seen = example(name, 12)
    exact = derive(TWINS[name].build(vars(prior), seen))
    assert_solved(exact, "exact", prior.log_evidence(seen))
    for variable, right in prior.update(seen).marginals().items():
        for seed in range(5):
            x = np.squeeze(right.rvs(random_state=seed))
            assert_allclose(exact.closed_forms[variable].logpdf(x), right.logpdf(x), atol=1e-8)


@pytest.mark.slow
def test_the_play_tennis_network():
    exact, days = derive(readable_model(*naive(TENNIS, "PlayTennis"))), frame_of(TENNIS)
    assert exact.method == "exact"
    assert exact.log_evidence == pytest.approx(-65.357526, abs=1e-6)
    for feature in ("Outlook", "Temperature", "Humidity", "Wind"):
        alpha = 1 + pd.crosstab(days.PlayTennis, days[feature]).to_numpy()
        found = exact.closed_forms[f"p_{feature}"]
        found = (
            [row.alpha for row in found] if alpha.shape[1] > 2 else np.transpose(found.args[::-1])
        )
        assert_allclose(found, alpha, rtol=1e-8)
    assert "p_Outlook[No] ~ dirichlet(alpha=[1, 3, 4])" in str(exact)


@pytest.mark.slow
def test_a_wishart_precision():
    y, scale = np.random.default_rng(0).normal(size=(9, 3)), np.diag([1.0, 2.0, 0.5])
    with pm.Model() as model:
        pm.MvNormal("y", np.zeros(3), tau=pm.Wishart("precision", 5, scale), observed=y)
    exact = derive(model)
    found = exact.closed_forms["precision"]
    assert (exact.method, found.df) == ("exact", pytest.approx(14, rel=1e-8))
    assert_allclose(found.scale, np.linalg.inv(np.linalg.inv(scale) + y.T @ y), rtol=1e-8)


def test_a_laplace_scale():
    with pm.Model() as model:
        pm.Laplace("y", 1, pm.InverseGamma("b", 3, 2), observed=[0.5, 3, -1])
    assert_same_law(derive(model).closed_forms["b"], stats.invgamma(6, scale=6.5))


def test_a_g_prior_regression():
    rng, g = np.random.default_rng(0), 20.0
    x = np.c_[np.ones(20), rng.normal(size=(20, 2))]
    y, inverse = x @ [1, 2, 0] + rng.normal(size=20), np.linalg.inv(x.T @ x)
    with pm.Model() as model:
        variance = pm.InverseGamma("variance", 2, 1)
        beta = pm.MvNormal("beta", np.zeros(3), cov=g * variance * inverse)
        pm.Normal("y", x @ beta, variance**0.5, observed=y)
    exact, mean = derive(model), g / (1 + g) * inverse @ x.T @ y
    scale = 1 + (y @ y - y @ x @ mean) / 2
    assert exact.method == "exact"
    assert_same_law(exact.closed_forms["variance"], stats.invgamma(12, scale=scale))
    found = exact.closed_forms["beta"]
    assert_allclose([found.df, *found.loc], [24, *mean], rtol=1e-8)
    assert_allclose(found.shape, scale / 12 * g / (1 + g) * inverse, rtol=1e-8)


def test_a_change_point():
    k, y = np.arange(100), np.random.default_rng(0).poisson(np.repeat([3, 1], [40, 60]))
    with pm.Model() as model:
        early, late = pm.Gamma("early", 2, 1), pm.Gamma("late", 2, 1)
        switched = k >= pm.DiscreteUniform("change", 0, 99)
        pm.Poisson("y", pm.math.switch(switched, late, early), observed=y)
    before = np.cumsum(y) - y
    sides = [(2 + before, 1 + k), (2 + y.sum() - before, 101 - k)]
    logs = sum(special.gammaln(a) - a * np.log(b) for a, b in sides)
    logs -= special.gammaln(y + 1).sum() + np.log(100)
    exact, weights = derive(model), special.softmax(logs)
    assert_solved(exact, "exact", special.logsumexp(logs))
    assert_allclose(exact.closed_forms["change"].pmf(k), weights, rtol=1e-8)
    assert exact.marginals["early"].mean() == pytest.approx(
        weights @ np.divide(*sides[0]), rel=1e-8
    )


@pytest.mark.parametrize("count", [50, pytest.param(10_000, marks=pytest.mark.slow)])
def test_independent_beta_binomials(count):
    model, successes, trials = textbook.beta_binomials(count)
    exact = derive(model)
    assert_solved(exact, "exact", stats.betabinom.logpmf(successes, trials, 2, 3).sum())
    assert_allclose(
        exact.closed_forms["p"].args, [2 + successes, 3 + trials - successes], rtol=1e-8
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_a_generated_model_that_is_not_conjugate_gets_no_closed_form(seed):
    outcome = derive_nonconjugate(nonconjugate.generate(seed))
    assert not outcome.failed, outcome
