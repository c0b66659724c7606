"""What a posterior is asked: any function of it, its table and figures, and its draws for ArviZ."""

import json
import pickle
import re

import arviz as az
import languages
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
import textbook
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from typesetting import needs_latex, typeset

from support import shared
from twinbayes import InputError, derive, from_function

SLOW = pytest.mark.slow


def two_rates():
    with pm.Model(coords={"arm": ["a&b", "=c"]}) as model:
        p = pm.Beta("p", 1, 1, dims="arm")
        pm.Binomial("y", 1000, p, observed=[100, 120], dims="arm")
        pm.Deterministic("gain", p[1] - p[0])
        pm.Deterministic("odds_ratio", p[1] / (1 - p[1]) / (p[0] / (1 - p[0])))
    return model


@pytest.fixture(scope="module")
def rates():
    return derive(two_rates())


def assert_moments(exact, name, mean, sd):
    marginal, error = exact.marginals[name], exact.errors[name]
    assert error < 2e-3
    assert_allclose([marginal.mean(), marginal.std()], [mean, sd], 0, error * sd + 1e-12)


def test_the_probability_that_b_beats_a(rates):
    assert rates.expect(lambda v: v["p"][:, 1] > v["p"][:, 0]) == pytest.approx(0.923183, abs=1e-4)
    assert rates.marginals["gain"].sf(0) == pytest.approx(0.923183, abs=1e-3)


def test_every_deterministic_has_a_marginal_within_its_error(rates):
    a, b = stats.beta(101, 901), stats.beta(121, 881)
    assert_moments(rates, "gain", b.mean() - a.mean(), np.hypot(a.std(), b.std()))
    odds, inverse = stats.betaprime(121, 881), stats.betaprime(901, 101)
    first, second = (odds.moment(k) * inverse.moment(k) for k in (1, 2))
    assert_moments(rates, "odds_ratio", first, np.sqrt(second - first**2))
    assert "odds_ratio" in str(rates)


def test_a_marginal_has_scipys_methods(rates):
    found, right = rates.marginals["p"], stats.beta([101, 121], [901, 881])
    assert_allclose(found.median(), right.median())
    assert_allclose(found.sf(0.4), right.sf(0.4), 1e-9)
    assert_allclose(found.logpdf(0.99), right.logpdf(0.99))
    draws = found.rvs(3_000, random_state=0)
    assert stats.kstest(draws[:, 1], stats.beta(121, 881).cdf).pvalue > 0.01


def test_the_bioassays_ld50():
    dose, deaths = np.array([-0.86, -0.3, -0.05, 0.73]), np.array([0, 1, 3, 5])
    with pm.Model() as model:
        alpha, beta = pm.Flat("alpha"), pm.Flat("beta")
        pm.Binomial("y", 5, logit_p=alpha + beta * dose, observed=deaths)
        pm.Deterministic("ld50", -alpha / beta)
    # With the LD50 itself as an axis, a CDF is a sum over rows of the grid.
    x, slope = np.linspace(-4, 4, 4001)[:, None], np.arange(0.025, 150, 0.05)
    logits = (slope * (dose[:, None, None] - x)).T
    masses = slope @ np.exp(np.sum(deaths * logits - 5 * np.logaddexp(0, logits), axis=-1))
    below = integrate.cumulative_trapezoid(masses, initial=0)
    levels = np.array([0.025, 0.5, 0.975])
    quantiles = np.interp(levels, below / below[-1], x[:, 0])
    assert_allclose(derive(model).marginals["ld50"].cdf(quantiles), levels, 0, 1e-3)


@SLOW
def test_the_dyes_intraclass_correlation():
    table = pd.read_csv(shared("models/dyes.csv"))
    batch, y = pd.factorize(table.iloc[:, 0])[0], table.iloc[:, -1].to_numpy(float)
    with pm.Model() as model:
        between, within = pm.HalfNormal("between", 100), pm.HalfNormal("within", 100)
        means = pm.Normal("means", pm.Normal("mu", 1500, 200), between, shape=6)
        pm.Normal("y", means[batch], within, observed=y)
        pm.Deterministic("icc", between**2 / (between**2 + within**2))
    b, w = np.meshgrid(np.arange(0.25, 500, 0.5), np.arange(15.25, 200, 0.5))
    averages = np.bincount(batch, y) / 5
    spread = b**2 + w**2 / 5
    logs = -24 * np.log(w) - np.sum((y - averages[batch]) ** 2) / (2 * w**2) - (b**2 + w**2) / 2e4
    logs -= 2.5 * np.log(spread) + 3 * averages.var() / spread
    logs += stats.norm.logpdf(averages.mean(), 1500, np.sqrt(200**2 + spread / 6))
    shares, icc = special.softmax(logs), b**2 / (b**2 + w**2)
    mean = np.sum(shares * icc)
    assert_moments(derive(model), "icc", mean, np.sqrt(np.sum(shares * (icc - mean) ** 2)))


def test_a_function_of_sampled_nodes_and_of_a_barren_variable():
    with pm.Model() as model:
        x = pm.Logistic("x", shape=3)
        pm.Potential("tie", -((x.sum() - 1) ** 2) * 1e-9)
        later = pm.Normal("later", x[0], 2)
        pm.Deterministic("total", x.sum())
        pm.Deterministic("doubled", 2 * later)
    exact = derive(model)
    assert_moments(exact, "total", 0, np.pi)
    sd = 2 * np.sqrt(4 + np.pi**2 / 3)
    assert exact.marginals["doubled"].std() == pytest.approx(sd, exact.errors["doubled"])
    assert exact.errors["doubled"] < 0.05


def test_a_mean_that_does_not_exist_is_not_a_number():
    exact = derive(from_function(lambda v: -(v["x"] ** 2).sum() / 2, {"x": ("real", 2)}))
    ratio, _ = exact.marginal_of(lambda v: v["x"][:, 0] / v["x"][:, 1])
    assert np.isnan([ratio.mean(), ratio.std()]).all()
    assert ratio.ppf(0.75) == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda v: v["q"], "unknown variable 'q'"),
        (lambda v: v["p"].mean(), "one for each draw"),
        (lambda v: v["p"][1] > v["p"][0], "one for each draw"),
        (lambda v: np.log(v["gain"]), "undefined"),
        (lambda v: v["gain"] / v["gain"].sum(), "mixes the draws"),
        ("gain", "give a function"),
    ],
)
def test_a_bad_question_is_refused(rates, function, words):
    with pytest.raises(InputError, match=words):
        rates.expect(function)


def test_an_undefined_deterministic_is_named():
    with pm.Model() as model:
        pm.Deterministic("root", pt.sqrt(pm.Normal("x")))
    assert "root is undefined" in derive(model).notes[0]


def test_the_table_and_its_files(rates, tmp_path):
    table = rates.table()
    assert list(table.index) == ["p[a&b]", "p[=c]", "gain", "odds_ratio"]
    right = stats.beta(121, 881)
    expected = [right.mean(), right.std(), *right.ppf([0.025, 0.5, 0.975]), 0]
    assert_allclose(table.loc["p[=c]"], expected)
    for ending in ("csv", "md"):
        rates.write_table(tmp_path / f"t.{ending}")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "t.csv", index_col=0), table)
    assert "Verdict" not in (tmp_path / "t.md").read_text()


@SLOW
def test_a_large_mixture_has_the_same_intervals_in_each_table(tmp_path):
    y, n = np.random.default_rng(0).normal(0, 1.5, 400), np.arange(400) % 5 + 1.0
    with pm.Model() as model:
        theta = pm.Normal("theta", 0, pm.HalfNormal("tau", 2), shape=400)
        pm.Normal("y", theta, pm.HalfNormal("sigma", 2) / n**0.5, observed=y)
    exact = derive(model)
    exact.write_table(tmp_path / "t.md")
    ends = np.array(re.findall(r"\[(\S+), (\S+)\]", (tmp_path / "t.md").read_text()), float)
    assert_allclose(ends, exact.table()[["2.5%", "97.5%"]], rtol=0, atol=5e-4)


@needs_latex
def test_the_table_is_typeset(rates, tmp_path):
    rates.write_table(tmp_path / "t.tex")
    page = tmp_path / "page.tex"
    page.write_text("\\documentclass{article}\\begin{document}\\input{t}\\end{document}")
    assert "0.12076" in typeset(page)


def test_a_plot_has_the_prior_and_the_posterior(rates):
    prior, posterior = rates.plot("p[=c]").lines
    x, heights = posterior.get_data()
    assert_allclose(heights, stats.beta.pdf(x, 121, 881), 1e-6)
    assert_allclose(prior.get_ydata(), 1)
    assert len(rates.plot("p").get_yticklabels()) == 2
    pyplot.close("all")


def test_a_pickle_gives_the_same_answers(rates):
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(rates))))
    assert (str(copy), copy.log_evidence) == (str(rates), rates.log_evidence)
    assert "_derived" not in vars(copy)
    pd.testing.assert_frame_equal(copy.table(), rates.table())


def test_arviz_takes_the_draws(rates):
    tree = rates.to_datatree()
    assert list(az.summary(tree).index) == list(rates.table().index)
    p, y = tree.posterior["p"].to_numpy(), np.array([100, 120])
    assert_allclose(tree.log_likelihood["y"], stats.binom.logpmf(y, 1000, p))
    assert_allclose(tree.log_prior["p"], 0, atol=1e-12)
    assert tree.observed_data["y"].sel(arm="=c") == 120
    assert_allclose(tree.posterior_predictive["y"].mean(["chain", "draw"]), y + 0.8, 0, 1)


@SLOW
def test_arvizs_own_analyses_run():
    y = np.random.default_rng(0).normal(1, 2, 30)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 5, 0.5), pm.HalfNormal("sigma", 3), observed=y)
    exact = derive(model)
    tree = exact.to_datatree()
    assert az.loo(tree).elpd == pytest.approx(exact.loo().elpd, abs=0.1)
    assert "conflict" in az.psense_summary(tree).loc["mu", "diagnosis"]
    assert az.plot_forest(tree).viz
    assert az.plot_ppc_dist(tree).viz
    assert list(az.compare({"exact": exact.loo(), "psis": az.loo(tree, pointwise=True)}).index)
    pyplot.close("all")


@SLOW
@pytest.mark.parametrize(("language", "groups"), [("NumPyro", 5), ("Python", 1), ("Stan", 1)])
def test_each_language_gives_the_groups_that_it_can(language, groups):
    assert len(derive(languages.calls(language)).to_datatree(100).children) == groups


def test_the_command_writes_each_file(cli, tmp_path):
    (tmp_path / "m.py").write_text("from textbook import wings as model")
    files = ["--table", "t.md", "--trace", "t.nc", "--plots", "plots", "--report", "r.html"]
    assert cli("derive", "m.py", *files, "--json", "r.json").code == 0
    mean = json.loads((tmp_path / "r.json").read_text())["variables"]["mu"]["mean"]
    assert az.from_netcdf(tmp_path / "t.nc").posterior["mu"].mean() == pytest.approx(mean, 0.01)
    assert mean == pytest.approx(derive(textbook.wings()).marginals["mu"].mean())
    assert len(list((tmp_path / "plots").glob("posterior-*.png"))) == 2
    assert (tmp_path / "r.html").read_text().count("<img") == 3


def test_an_event_of_a_predictive_far_from_the_start():
    with pm.Model() as model:
        rate = pm.Gamma("rate", 1, 1)
        pm.Poisson("y", rate, observed=[30, 36, 35])
        pm.Deterministic("over", pm.Poisson("new", rate) > 30)
    exact = derive(model)
    marginal, expected = exact.marginals["over"], stats.nbinom.sf(30, 102, 0.8)
    assert marginal.mean() == pytest.approx(expected, abs=exact.errors["over"])
    assert exact.errors["over"] < 0.03
    assert az.summary(exact.to_datatree()).loc["over", "ess_bulk"]


def test_point_masses_keep_their_place():
    with pm.Model() as model:
        x = pm.Normal("x")
        pm.Deterministic("positive_part", pt.maximum(x, 0))
        pm.Deterministic("price", pt.where(x > 1, 9.99, 4.99))
    found = derive(model).marginals
    assert_allclose(found["positive_part"].ppf([0.025, 0.4, 0.975]), [0, 0, 1.959964], 0, 1e-3)
    assert_allclose(found["positive_part"].cdf([-1e-9, 0]), [0, 0.5], 0, 1e-4)
    assert found["positive_part"].pdf(1) == pytest.approx(stats.norm.pdf(1), 0.03)
    assert found["price"].interval() == (4.99, 9.99)


def test_a_function_that_jumps_in_a_hyperparameter_is_not_taken_for_smooth():
    with pm.Model() as model:
        tau = pm.HalfNormal("tau")
        mu = pm.Normal("mu", 0, tau)
        pm.Normal("y", mu, 1, observed=1.0)
        pm.Deterministic("jump", mu + 10 * (tau > 1))
        pm.Deterministic("rare", pt.where(tau > 2.6, mu**2, mu))
    exact, t = derive(model), np.arange(0.00005, 9, 0.0001)
    shares = special.softmax(stats.norm.logpdf(1, 0, np.hypot(1, t)) - t**2 / 2)
    mean = variance = t**2 / (1 + t**2)
    means = {"jump": mean + 10 * (t > 1), "rare": np.where(t > 2.6, mean**2 + variance, mean)}
    for name, given_tau in means.items():
        marginal, error = exact.marginals[name], exact.errors[name]
        assert marginal.mean() == pytest.approx(shares @ given_tau, abs=error * marginal.std())
        assert error < 2e-3
