"""`derive` on applied models: many parameters, distant modes, and the languages' constraints."""

import json

import applied
import languages
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
import textbook
from numpy.testing import assert_allclose
from scipy import special, stats

from support import shared
from twinbayes import InputError, derive, from_function, from_numpyro, from_stan, verify_draws
from twinbayes.cli import run

SLOW = pytest.mark.slow
# The log evidence; a variable, an entry, its mean and sd; and the reference's own error.
REFERENCES = {
    "garch": (-450.999990, "a0", 0, 1.470618, 0.567766, 1e-5),
    "arma": (57.2511, "phi", 0, 0.95685, 0.02292, 1e-3),
    "gp": (-27.5555, "rho", 0, 6.8935, 1.2896, 1e-3),
    "two-normals": (-2115.6831, "mu", 0, -2.73313, 0.0421, 1e-3),
    "wells": (-1964.0043, "beta", 1, -0.87890, 0.10525, 1e-3),
}
COUNTS = np.array([1, 4, 9])


def assert_near(exact, log_evidence, name, entry, mean, sd, doubt=1e-5):
    marginal, allowed = exact.marginals[name], exact.error + doubt
    assert abs(exact.log_evidence - log_evidence) < allowed
    found = np.array([np.ravel(marginal.mean())[entry], np.ravel(marginal.std())[entry]])
    assert np.all(np.abs(found - [mean, sd]) < allowed * sd)


def on_a_grid(logs, cell, values):
    """Return the log evidence, and the mean and sd of `values`."""
    shares = special.softmax(logs)
    mean = np.sum(shares * values)
    sd = np.sqrt(np.sum(shares * (values - mean) ** 2))
    return special.logsumexp(logs) + np.log(cell), mean, sd


@SLOW
@pytest.mark.parametrize("name", REFERENCES)
def test_reference_values(name):
    table = pd.read_csv(shared(f"models/{name}.csv"))
    exact = derive(getattr(applied, name.replace("-", "_"))(table))
    assert exact.method == "qmc"
    assert exact.error <= 0.002
    assert_near(exact, *REFERENCES[name])


@SLOW
def test_a_period_search_finds_the_narrow_mode():
    rng = np.random.default_rng(3)
    t = np.sort(rng.uniform(0, 1000, 100))
    y = 5 * np.sin(2 * np.pi * t / 2.9 + 1) + rng.normal(0, 0.5, 100)
    with pm.Model() as model:
        angle = 2 * np.pi * t / pm.LogNormal("P", np.log(10), 1)
        mean = pm.Normal("a", 0, 10) * pt.sin(angle) + pm.Normal("b", 0, 10) * pt.cos(angle)
        pm.Normal("y", mean, 0.5, observed=y)
    exact = derive(model)
    period = exact.marginals["P"]
    assert [period.mean(), period.std()] == pytest.approx([2.90003, 0.00007], abs=5e-6)
    assert exact.log_evidence == pytest.approx(-92.64, abs=0.005)
    for centre, verdict in ((2.9000296, "agree"), (108.88, "disagree")):
        draws = {"P": rng.normal(centre, 6.67e-5, (4, 1000))}
        assert verify_draws(draws, model=model).verdict == verdict


def test_two_distances_have_two_solutions():
    with pm.Model() as model:
        x, v = pm.Normal("x", 50, 100), pm.Normal("v", 50, 100)
        distances = pt.sqrt(pt.stack([x**2 + v**2, (x - 100) ** 2 + (v - 30) ** 2]))
        pm.Normal("seen", distances, 0.05, observed=[72, 81])
    exact = derive(model)
    assert exact.marginals["v"].mean() == pytest.approx(22.96, abs=0.005)
    assert exact.marginals["v"].cdf(0) == pytest.approx(0.4077, abs=5e-5)
    assert exact.log_evidence == pytest.approx(-10.560, abs=5e-4)


def test_too_many_modes_give_a_partial_result():
    def log_density(v):
        return 8 * np.cos(20 * v["x"]).prod() - (v["x"] ** 2).sum() / 2

    (reason,) = derive(from_function(log_density, {"x": ("real", 3)})).stopped
    assert "more than 50 modes" in reason


@SLOW
def test_a_correlation():
    y = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 20)
    with pm.Model() as model:
        pm.MvNormal("y", np.zeros(2), chol=pm.LKJCorr("C", n=2, eta=2), observed=y)
    r = np.linspace(-1, 1, 4001)[1:-1]
    squares = (np.sum(y**2) - 2 * r * (y[:, 0] @ y[:, 1])) / (1 - r**2)
    logs = -20 * np.log(2 * np.pi) - 10 * np.log(1 - r**2) - squares / 2
    log_evidence, *moments = on_a_grid(logs + stats.beta.logpdf(r, 2, 2, -1, 2), 5e-4, r)
    exact = derive(model)
    assert_near(exact, log_evidence, "C", 2, *moments)
    # The entries that the type fixes have no spread.
    assert_allclose(exact.marginals["C"].ppf(0.3)[0], [1, 0], atol=1e-12)


def zero_sum(language):
    if language == "Stan":
        return from_stan(languages.PROGRAMS / "zero_sum.stan", {"y": COUNTS})
    if language == "PyMC":
        with pm.Model() as model:
            pm.Poisson("y", pt.exp(1 + pm.ZeroSumNormal("z", 1, shape=3)), observed=COUNTS)
        return model
    import jax.numpy as jnp
    from numpyro import distributions, sample

    def generative():
        z = sample("z", distributions.ZeroSumNormal(1.0, (3,)))
        sample("y", distributions.Poisson(jnp.exp(1 + z)), obs=COUNTS)

    return from_numpyro(generative)


@pytest.mark.parametrize(
    "language", ["PyMC", *(pytest.param(n, marks=SLOW) for n in ("NumPyro", "Stan"))]
)
def test_effects_that_add_up_to_zero(language):
    plane = np.stack(np.meshgrid(*[np.linspace(-5, 5, 201)] * 2), axis=-1)
    z = plane @ np.array([[1, -1, 0] / np.sqrt(2), [1, 1, -2] / np.sqrt(6)])
    logs = stats.norm.logpdf(plane).sum(-1) + stats.poisson.logpmf(COUNTS, np.exp(1 + z)).sum(-1)
    log_evidence, *moments = on_a_grid(logs, 0.05**2, z[..., 2])
    assert_near(derive(zero_sum(language)), log_evidence, "z", 2, *moments)


@SLOW
def test_a_generalised_pareto():
    y = stats.genpareto.rvs(-0.2, scale=2, size=40, random_state=0)
    with pm.Model() as model:
        sigma, xi = pm.LogNormal("sigma", 0, 1), pm.Normal("xi", 0, 0.3)
        inner = 1 + xi * y / sigma
        terms = -pt.log(sigma) - (1 + 1 / xi) * pt.log(inner)
        pm.Potential("y", pt.switch(inner > 0, terms, -np.inf))
    s, x = np.meshgrid(np.arange(0.3, 9, 0.01), np.arange(-1.2, 1.5, 0.002) + 0.001)
    logs = stats.lognorm.logpdf(s, 1) + stats.norm.logpdf(x, 0, 0.3)
    logs += sum(stats.genpareto.logpdf(each, x, scale=s) for each in y)
    log_evidence, *moments = on_a_grid(logs, 2e-5, x)
    assert_near(derive(model), log_evidence, "xi", 0, *moments)


@SLOW
def test_an_overflow_where_there_is_mass_is_no_bound():
    x = np.c_[np.ones(4), [-2, -1, 1, 2], [1, -1, 0.5, 0]]
    with pm.Model() as model:
        odds = pt.exp(x @ pm.Normal("beta", 0, 1000, shape=3))
        pm.Bernoulli("y", odds / (2 + odds), observed=[0, 0, 1, 1])
    assert derive(model).method == "partial"


def decay(prior):
    t = np.arange(8.0)
    y = 3 * np.exp(-t / 2) + np.random.default_rng(0).normal(0, 0.3, 8)
    with pm.Model() as model:
        mean = pm.Logistic("height", 0, 5) * pt.exp(-prior("rate") * t)
        pm.StudentT("y", nu=5, mu=mean, sigma=pm.HalfNormal("sigma"), observed=y)
    return model


def test_a_peak_that_runs_off_along_a_level_tail_is_improper():
    with pytest.raises(InputError, match="improper"):
        derive(decay(pm.HalfFlat))


def student(prior):
    y = np.random.default_rng(0).standard_t(2, 200)
    with pm.Model() as model:
        mu, sigma = pm.Normal("mu", 0, 10), pm.HalfNormal("sigma", 3)
        pm.StudentT("y", nu=prior("nu"), mu=mu, sigma=sigma, observed=y)
    return model


@SLOW
def test_a_deep_plateau_in_the_degrees_of_freedom_is_seen():
    """The likelihood tends to a Normal's, so the prior's own tail decides."""
    assert not np.isfinite(
        derive(student(lambda name: pm.HalfCauchy(name, 5))).marginals["nu"].mean()
    )
    try:
        (reason,) = derive(student(pm.HalfFlat)).stopped
    except InputError as error:
        reason = str(error)
    assert "improper" in reason


def test_the_neck_of_a_proper_funnel_is_not_called_improper():
    with pm.Model() as model:
        effects = pm.Flat("mu") + pm.HalfFlat("tau") * pm.Normal("z", shape=3)
        pm.Binomial("y", 30, logit_p=effects, observed=[5, 15, 22])
    assert derive(model, effort=0.1).method in ("qmc", "partial")


@SLOW
def test_the_result_is_the_same_on_a_cluster():
    import distributed

    model = textbook.logistic(4)
    with distributed.Client(n_workers=2, dashboard_address=None) as client:
        with distributed.get_task_stream(client) as stream:
            there = derive(model, scheduler=client)
        assert len(stream.data) >= 16
    here = derive(model)
    assert (there.method, there.log_evidence) == (
        "qmc",
        pytest.approx(here.log_evidence, abs=1e-12),
    )
    assert_allclose(there.sample(5)["beta"], here.sample(5)["beta"], rtol=1e-10)


@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf, "small", True])
@pytest.mark.parametrize("option", ["tolerance", "effort"])
def test_an_option_must_be_a_positive_number(option, value):
    with pytest.raises(InputError, match=f"{option} must be a positive number"):
        derive(textbook.logistic(3), **{option: value})


def test_the_command_takes_a_tolerance(tmp_path, capsys):
    (tmp_path / "model.py").write_text("import textbook\nmodel = textbook.logistic(3)\n")
    written = tmp_path / "posterior.json"
    arguments = ["derive", tmp_path / "model.py", "--tolerance", "2e-4", "--json", written]
    assert run([*map(str, arguments)]) == 0
    document = json.loads(written.read_text())
    assert (document["method"], document["quadrature_error"] < 2e-4) == ("qmc", True)
    assert "by quasi-Monte Carlo" in capsys.readouterr().out
