"""Exact leave-one-out and Bayes factors, against refitting and against closed forms."""

import arviz as az
import hierarchical
import languages
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from analytic.derivation.loo import ratios
from support import shared
from twinbayes import InputError, compare_models, derive, from_stan, problems

SLOW = pytest.mark.slow
SLEEP = np.array([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4])
X = np.linspace(-1, 1, 14)
OUTLIER = 1 + 2 * X + np.random.default_rng(0).normal(0, 0.3, 14) + 6 * (X == 1)


def by_refitting(model_of, count, points=None):
    """Each is a ratio of two evidences, whose second model never sees the point."""
    whole, every = derive(model_of(np.arange(count))).log_evidence, np.arange(count)
    return [whole - derive(model_of(np.delete(every, k))).log_evidence for k in points or every]


def regression(rows, prior="half-normal"):
    with pm.Model() as model:
        sigma = (
            pm.HalfNormal("sigma", 1) if prior == "half-normal" else pm.Gamma("tau", 2, 1) ** -0.5
        )
        beta = pm.Normal("beta", 0, 5 if prior == "half-normal" else 5 * sigma, shape=2)
        pm.Normal("y", beta[0] + beta[1] * X[rows], sigma, observed=OUTLIER[rows])
    return model


def regression_by_hand(rows):
    sigma, design = np.arange(0.01, 9, 0.01), np.c_[X**0, X][rows]
    covariances = 25 * design @ design.T + np.multiply.outer(sigma**2, np.eye(len(rows)))
    logs = [stats.multivariate_normal.logpdf(OUTLIER[rows], cov=each) for each in covariances]
    return special.logsumexp(logs + stats.halfnorm.logpdf(sigma))


def test_a_gross_outlier():
    exact, every = derive(regression(np.arange(14))), np.arange(14)
    assert az.loo(exact.to_datatree(), pointwise=True).pareto_k.max() > 1
    expected = [
        regression_by_hand(every) - regression_by_hand(np.delete(every, k)) for k in (0, 6, 13)
    ]
    assert_allclose(exact.loo().elpd_i[[0, 6, 13]], expected, 0, 2e-4)


def test_a_planted_error_in_the_ratios_is_seen(monkeypatch):
    summed = ratios.LikelihoodMeans._summed
    monkeypatch.setattr(
        ratios.LikelihoodMeans, "_is_normal", lambda self, *_: np.ones(self.count, bool)
    )
    monkeypatch.setattr(ratios.LikelihoodMeans, "_summed", lambda *given: 0.9 * summed(*given))
    expected = regression_by_hand(np.arange(14)) - regression_by_hand(np.arange(1, 14))
    assert abs(derive(regression(np.arange(14))).loo().elpd_i[0] - expected) > 0.01


def test_eight_schools():
    y, sigma = languages.columns("eight-schools")

    def schools(rows):
        with pm.Model() as model:
            mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
            pm.Normal(
                "y", pm.Normal("theta", mu, tau, shape=len(rows)), sigma[rows], observed=y[rows]
            )
        return model

    assert_allclose(derive(schools(np.arange(8))).loo().elpd_i, by_refitting(schools, 8), 0, 1e-6)


def own_rates(rows):
    with pm.Model() as model:
        p = pm.Beta("p", pm.Gamma("a", 2, 1), 1, shape=len(rows))
        pm.Binomial("y", 1000, p, observed=np.array([3, 500, 998, 640])[rows])
    return model


def uniform(rows):
    with pm.Model() as model:
        pm.Uniform(
            "y", 0, pm.Pareto("top", 2, 1, initval=9), observed=np.array([2, 7, 3, 4.5])[rows]
        )
    return model


def dice(rows):
    with pm.Model() as model:
        pm.Categorical("y", pm.Dirichlet("p", np.ones(3)), observed=np.array([0, 2, 0, 0])[rows])
    return model


def orthogonal(rows):
    design = np.array([[1, 1], [1, -1], [1, 1], [1, -1]])[rows]
    with pm.Model() as model:
        pm.Normal(
            "y", design @ pm.Normal("beta", shape=2), observed=np.array([1, 0.2, 3, -1])[rows]
        )
    return model


def labels(rows):
    with pm.Model() as model:
        state = pm.Bernoulli("state", pm.Beta("p", 2, 2), shape=len(rows))
        pm.Normal("y", 4 * state, observed=np.array([0.1, 4, 1.9, -1])[rows])
    return model


def robust(rows):
    with pm.Model() as model:
        mu, sigma = pm.Normal("mu", 0, 5), pm.HalfNormal("sigma", 2)
        pm.Logistic("y", mu, sigma, observed=np.array([0.1, 0.3, 0.2, 9])[rows])
    return model


def tanks(rows):
    with pm.Model() as model:
        top = pm.DiscreteUniform("top", 1, 300, initval=100)
        pm.DiscreteUniform("y", 1, top, observed=np.array([10, 12, 11, 60])[rows])
    return model


def change_point(rows):
    with pm.Model() as model:
        mean = 30 * (rows >= pm.DiscreteUniform("change", 0, 4))
        pm.Normal("y", mean, observed=np.array([0, 30, 30, -90])[rows])
    return model


def hidden_sign(rows):
    with pm.Model() as model:
        x = pm.Normal("x", 0, 3)
        pm.Normal(
            "y", x ** np.array([2, 2, 2, 1])[rows], 0.2, observed=np.array([4, 4.1, 3.9, 2])[rows]
        )
    return model


def lone_member(rows):
    with pm.Model() as model:
        means = pm.Normal("means", 0, 1e7, shape=2)[np.array([0, 0, 0, 1])[rows]]
        pm.Normal("y", means, 0.1, observed=np.array([1.3, 1.4, 1.2, 7.7])[rows])
    return model


def rows_of_two(rows):
    y = np.array([[0, 1], [2, 1.5], [-1, 0], [4, 3]])[rows]
    with pm.Model() as model:
        pm.MvNormal("y", pm.Normal("mu", shape=2), np.array([[1, 0.5], [0.5, 1]]), observed=y)
    return model


@pytest.mark.parametrize(
    "model_of",
    [
        own_rates,
        uniform,
        dice,
        orthogonal,
        labels,
        tanks,
        change_point,
        hidden_sign,
        lone_member,
        rows_of_two,
        pytest.param(robust, marks=SLOW),
    ],
)
def test_each_kind_of_block_equals_refitting(model_of):
    loo = derive(model_of(np.arange(4))).loo()
    assert_allclose(loo.elpd_i, by_refitting(model_of, 4), 0, 2e-3)
    assert loo.error_i.max() < 0.004


@SLOW
def test_the_pumps_whose_rates_have_a_long_tail_without_their_counts():
    hours = np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5])
    failures = np.array([5, 1, 5, 14, 3, 19, 1, 1, 4, 22])
    grid = np.meshgrid(np.linspace(-9, 4, 300), np.linspace(-40, 6, 600))
    alpha, beta = np.exp(grid).reshape(2, -1, 1)
    terms = stats.nbinom.logpmf(failures, alpha, beta / (beta + hours))
    logs = terms.sum(axis=1, keepdims=True) - alpha - beta + np.log(alpha * beta**0.1)
    expected = special.logsumexp(logs) - special.logsumexp(logs - terms, axis=0)
    assert_allclose(problems.get("pumps").exact.loo().elpd_i, expected, 0, 1e-6)


def test_a_likelihood_that_is_conjugate_only_together_with_a_potential():
    with pm.Model() as model:
        mu = pm.Gamma("mu", 4, 2)
        pm.StudentT("y", 3, mu=mu, sigma=1, observed=[2.0])
        pm.Potential("tilt", -pm.logp(pm.StudentT.dist(3, mu=mu), 2.0))
    x = np.linspace(1e-9, 40, 8_001)
    logs = stats.gamma.logpdf(x, 4, scale=0.5)
    expected = special.logsumexp(logs) - special.logsumexp(logs - stats.t.logpdf(2, 3, x))
    assert_allclose(derive(model).loo().elpd_i, expected, 0, 1e-5)


def test_a_vague_prior_that_one_precise_observation_swamps():
    y = np.linspace(-3, 5, 40)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mean", 0, 1e6, shape=40), 0.01, observed=y)
    assert_allclose(derive(model).loo().elpd_i, stats.norm.logpdf(y, 0, 1e6), 0, 1e-5)


def test_a_conjugate_posterior_that_is_improper_without_an_observation():
    with pm.Model() as model:
        pm.Poisson("y", pm.HalfFlat("rate"), observed=[7])
    with pytest.raises(InputError, match="without observation 0"):
        derive(model).loo()


def test_a_conjugate_variance():
    def model_of(rows):
        return regression(rows, "gamma")

    found = derive(model_of(np.arange(14))).loo().elpd_i[[0, 13]]
    assert_allclose(found, by_refitting(model_of, 14, [0, 13]), 0, 1e-5)


def seeds_by_hand(table):
    """Importance sampling, with a dense rule for each plate; the same draws serve every point."""
    rng, z = np.random.default_rng(0), np.linspace(-7, 7, 141)
    design = np.c_[np.ones(21), table["x1"], table["x2"], table["x1"] * table["x2"]]
    y, n = (table[name].to_numpy()[:, None] for name in ("germinated", "seeds"))
    root = np.linalg.cholesky(np.linalg.inv(design.T @ design))
    levels = stats.qmc.Sobol(4, rng=rng).random(2**14)
    scores = stats.t.ppf(levels, 5)
    logs, terms = [], []
    for log_tau in np.arange(-1.5, 9.6, 0.5):
        sd = np.exp(-log_tau / 2)
        width = 1.25 * np.hypot(sd, 0.36)
        alpha = [-0.55, 0.08, 1.35, -0.82] + width * scores @ root.T
        logits = (alpha @ design.T)[..., None] + sd * z
        masses = np.exp(y * logits - n * np.logaddexp(0, logits)) @ stats.norm.pdf(z) * 0.1
        terms.append(np.log(masses * special.binom(n, y)[:, 0]))
        prior = 0.001 * (log_tau - np.exp(log_tau)) - np.sum(alpha**2, axis=1) / 2e6
        logs.append(prior + 4 * np.log(width) - stats.t.logpdf(scores, 5).sum(axis=1))
    terms = np.vstack(terms)
    logs = np.concatenate(logs) + terms.sum(axis=1)
    return special.logsumexp(logs) - special.logsumexp(logs[:, None] - terms, axis=0)


@SLOW
def test_the_seeds():
    table = pd.read_csv(shared("models/seeds.csv"))
    loo = derive(hierarchical.seeds(table, centred=True)).loo()
    assert_allclose(loo.elpd_i, seeds_by_hand(table), 0, 2e-3)


@pytest.mark.parametrize("language", [pytest.param(n, marks=SLOW) for n in ("Stan", "NumPyro")])
def test_other_languages(language):
    y = np.array([3, 0, 5])
    stan = language == "Stan" and from_stan(languages.PROGRAMS / "counts.stan", {"N": 3, "y": y})
    expected = stats.nbinom.logpmf(y, 2 + 8 - y, 2.5 / 3.5)
    assert_allclose(derive(stan or languages.calls(language)).loo().elpd_i, expected, 1e-6)


def test_a_function_has_no_observations():
    with pytest.raises(InputError, match="only their sum"):
        derive(languages.calls("Python")).loo()


def sleep(effect, y=SLEEP):
    with pm.Model() as model:
        sigma = pt.exp(pm.Flat("log_sigma"))
        mean = sigma * pm.Cauchy("delta", 0, np.sqrt(2) / 2) if effect else 0
        pm.Normal("y", mean, sigma, observed=y)
    return model


def test_the_sleep_datas_bayes_factor_needs_the_users_word():
    posteriors = {"null": derive(sleep(False)), "effect": derive(sleep(True))}
    stated, unstated = compare_models(posteriors, normalised=True), compare_models(posteriors)
    assert np.exp(stated.loc["effect", "log_bayes_factor"]) == pytest.approx(17.2589, abs=1e-4)
    assert stated.loc["effect", "probability"] == pytest.approx(17.2589 / 18.2589, abs=1e-6)
    assert unstated[["log_bayes_factor", "probability"]].isna().all(axis=None)
    assert "flat prior (log_sigma)" in unstated.loc["null", "note"]
    assert unstated.loc["effect", "elpd_loo"] > unstated.loc["null", "elpd_loo"]


def test_models_of_different_data_are_refused():
    with pytest.raises(InputError, match="different data"):
        compare_models({"null": sleep(False), "logged": sleep(True, np.log1p(SLEEP))})
    with pytest.raises(InputError, match="different data"):
        compare_models({"a": sleep(True, SLEEP + 1e7), "b": sleep(True, SLEEP + 1e7 + 1)})


def test_a_point_hypothesis():
    models = {"fair": pm.Model(), "unknown": pm.Model()}
    with models["fair"]:
        pm.Binomial("heads", 20, 0.5, observed=16)
    with models["unknown"]:
        pm.Binomial("heads", 20, pm.Beta("p", 1, 1), observed=16)
    assert_allclose(np.exp(compare_models(models)["log_evidence"]), [4845 / 2**20, 1 / 21])
    assert not models["fair"].free_RVs


def test_a_prior_that_the_likelihood_cuts_off_gives_no_bayes_factor():
    def scale(prior):
        with pm.Model() as model:
            pm.Normal("y", 0, prior("s", initval=1), observed=[0.3, -1])
        return model

    compared = compare_models({"half": scale(pm.HalfNormal), "whole": scale(pm.Normal)})
    assert np.isnan(compared.loc["whole", "log_bayes_factor"])
    assert "cut off" in compared.loc["whole", "note"]


def test_the_command(cli, tmp_path):
    for name, a in (("flat", 1), ("near_half", 50)):
        (tmp_path / f"{name}.py").write_text(
            "import pymc as pm\nwith pm.Model() as model:\n"
            f"    pm.Binomial('y', 10, pm.Beta('p', {a}, {a}), observed=[9, 7])\n"
        )
    done = cli("compare-models", "flat.py", "near_half.py", "--table", "t.csv")
    expected = special.betaln(66, 54) - special.betaln(50, 50) - special.betaln(17, 5)
    assert (done.code, f"{expected:.4f}" in done.out) == (0, True)
    table = pd.read_csv(tmp_path / "t.csv", index_col=0)
    assert table.loc["near_half", "log_bayes_factor"] == pytest.approx(expected)
    assert cli("compare-models", "flat.py").code == 2
