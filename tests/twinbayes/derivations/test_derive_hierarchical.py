"""`derive` on models whose effects, states or fields are removed as a block."""

import hierarchical
import languages
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from analytic.derivation.integrals import calibration, streaming
from analytic.derivation.rules import hessian
from benchmarks.integration import hierarchies
from support import shared
from twinbayes import derive, from_function, from_numpyro, from_stan, verify_draws

SLOW = pytest.mark.slow
# The log evidence; some entries' means and sds; and the reference's own error.
REFERENCES = {
    "rat-growth": (
        -567.37159,
        {("sigma", 0): (6.111908, 0.466252), ("mu_b", 0): (6.185707,)},
        2e-5,
    ),
    "radon": (-1061.74958, {("sd_a", 0): (0.324263, 0.045267), ("mu_b", 0): (-0.648725,)}, 2e-5),
    "surgical": (-53.881976, {("mu", 0): (-2.553775, 0.153617)}, 2e-5),
    "seeds": (-93.8620, {("alpha", 2): (1.3530, 0.2736)}, 1e-3),
    "gp": (-47.6220, {("rho", 0): (5.6634, 0.677), ("alpha", 0): (2.9204,)}, 1e-3),
}


def table(name):
    return pd.read_csv(shared(f"models/{name}.csv"))


def assert_reference(exact, name):
    log_evidence, entries, doubt = REFERENCES[name]
    assert exact.error <= 0.002
    assert abs(exact.log_evidence - log_evidence) < exact.error + doubt
    for (variable, entry), expected in entries.items():
        marginal = exact.marginals[variable]
        found = np.ravel(marginal.mean())[entry], np.ravel(marginal.std())[entry]
        assert_allclose(found[: len(expected)], expected, 0, (exact.error + doubt) * found[1])


def assert_within_its_error(hierarchy):
    reference, exact = hierarchy.reference(), derive(hierarchy.model)
    error, quantity = reference.worst_error(reference.read(exact))
    assert error < exact.error + 1e-6, quantity
    return exact


def seeded(make, *arguments):
    return make(np.random.default_rng(0), *arguments)


@SLOW
@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("name", REFERENCES)
def test_reference_values(name, centred):
    build = {"rat-growth": "rat_growth", "gp": "poisson_gp"}.get(name, name)
    assert_reference(derive(getattr(hierarchical, build)(table(name), centred)), name)


@SLOW
def test_an_integral_for_each_group_in_stan():
    data = {name: column.to_numpy() for name, column in table("surgical").items()}
    data = {"N": 12, "operations": data["operations"], "deaths": data["deaths"]}
    assert_reference(derive(from_stan(languages.PROGRAMS / "hospitals.stan", data)), "surgical")


@SLOW
def test_a_sparse_block_in_numpyro():
    from numpyro import sample
    from numpyro.distributions import HalfNormal, Normal

    def model(county, floor, y):
        a, b = (
            sample(
                name,
                Normal(sample(f"mu_{name}", Normal(0, 10)), sample(f"sd_{name}", HalfNormal(1))),
                sample_shape=(county.max() + 1,),
            )
            for name in "ab"
        )
        sample("y", Normal(a[county] + b[county] * floor, sample("sigma", HalfNormal(1))), obs=y)

    columns = (table("radon")[name].to_numpy() for name in ("county", "floor", "log_radon"))
    assert_reference(derive(from_numpyro(model, *columns)), "radon")


def test_a_function_gets_a_sparse_block():
    y = np.cumsum(np.random.default_rng(0).normal(size=30))

    def log_density(v):
        steps = np.diff(v["x"], prepend=0)
        return languages.log_normal(steps, 0, 1) + languages.log_normal(y, v["x"], 2)

    exact = derive(from_function(log_density, {"x": ("real", 30)}))
    prior = np.minimum.outer(*[np.arange(1, 31)] * 2)
    marginal = stats.multivariate_normal(cov=prior + 4 * np.eye(30))
    assert "sparse Cholesky" in str(exact)
    assert exact.log_evidence == pytest.approx(marginal.logpdf(y), abs=1e-8)
    assert_allclose(exact.marginals["x"].mean(), prior @ np.linalg.solve(marginal.cov, y), 1e-7)


@pytest.mark.parametrize(
    "arguments",
    [
        (hierarchies.mixed, 400, False),
        *(
            pytest.param(each, marks=SLOW)
            for each in [
                (hierarchies.mixed, 3_000),
                (hierarchies.crossed, 40),
                (hierarchies.correlated_slopes, 40),
                (hierarchies.glmm, 200),
                (hierarchies.glmm, 200, False),
                (hierarchies.local_level, 1_000),
                (hierarchies.seasonal, 1_000),
                (hierarchies.car, 225),
                (hierarchies.latent_counts, 40),
            ]
        ),
    ],
    ids=lambda each: "-".join([each[0].__name__, *map(str, each[1:])]),
)
def test_against_separate_code(arguments):
    assert len(str(assert_within_its_error(seeded(*arguments))).splitlines()) < 40


def test_weights_that_belong_to_other_nodes_are_noticed_and_all_nodes_are_used(monkeypatch):
    real = streaming.calibrated

    def of_other_nodes(free, weights, count):
        rows, shares = real(free, weights, count)
        return np.argsort(free[:, 0])[rows // 2], shares

    monkeypatch.setattr(streaming, "calibrated", of_other_nodes)
    assert assert_within_its_error(seeded(hierarchies.local_level, 300)).error < 0.002


def test_a_wrong_pattern_gives_no_wrong_number(monkeypatch):
    def diagonal(density, variables, *_):
        size = sum(variable.size for variable in variables.values())
        return hessian._flags(np.arange(size), np.arange(size), (size, size))

    monkeypatch.setattr(hessian, "_dependence", diagonal)
    y = np.arange(30.0)
    with pm.Model() as model:
        level = pm.GaussianRandomWalk("level", init_dist=pm.Normal.dist(), steps=29)
        pm.Normal("y", level, 1, observed=y)
    exact, prior = derive(model), np.minimum.outer(y + 1, y + 1)
    assert "sparse" not in str(exact)
    assert exact.log_evidence == pytest.approx(
        stats.multivariate_normal.logpdf(y, cov=prior + np.eye(30))
    )


def test_a_block_with_two_modes_gets_no_laplace_approximation():
    with pm.Model() as model:
        step, first = pm.HalfNormal("step"), pm.Normal.dist(0, 3)
        level = pm.GaussianRandomWalk("level", sigma=step, init_dist=first, steps=39)
        pm.Normal("y", level**2, 0.5, observed=np.full(40, 4.0))
    assert derive(model).method == "partial"


@pytest.mark.parametrize("knot", [58, 61, 64])
def test_groups_that_depend_on_each_other_only_where_the_mass_is(knot):
    """Near the start, and in much of the mass, the last term is 0."""
    with pm.Model() as model:
        x = pm.Logistic("x", 30, 1, shape=500, initval=np.zeros(500))
        pm.Potential("tie", -(pt.maximum(x[0] + x[1] - knot, 0) ** 2))
    assert derive(model).method == "partial"


@SLOW
def test_crossed_effects_in_a_glmm_agree_with_nuts_and_moved_draws_do_not():
    rng = np.random.default_rng(0)
    first, second = rng.integers(20, size=400), rng.integers(12, size=400)
    y = rng.poisson(np.exp(1 + rng.normal(0, 0.5, 20)[first] + rng.normal(0, 0.4, 12)[second]))
    with pm.Model() as model:
        a = pm.Normal("a", 0, pm.HalfNormal("sd_a"), shape=20)
        b = pm.Normal("b", 0, pm.HalfNormal("sd_b"), shape=12)
        pm.Poisson("y", pt.exp(pm.Normal("mu", 0, 2) + a[first] + b[second]), observed=y)
        trace = pm.sample(5_000, chains=4, cores=1, random_seed=1, progressbar=False)
    draws = {name: values.to_numpy() for name, values in trace.posterior.items()}
    assert verify_draws(draws, model=model).verdict == "agree"
    moved = draws | {"sd_a": 1.05 * draws["sd_a"]}
    assert verify_draws(moved, model=model).verdict == "disagree"


@pytest.mark.parametrize(
    "arguments",
    [(hierarchies.local_level, 300), pytest.param((hierarchies.glmm, 30), marks=SLOW)],
    ids=["sparse", "groups"],
)
def test_the_draws_and_quantiles_of_a_block_suit_its_moments(arguments):
    hierarchy = seeded(*arguments)
    exact, reference = derive(hierarchy.model), hierarchy.reference()
    name = "level" if "level" in exact.marginals else "a"
    marginal, draws = exact.marginals[name], exact.sample(2_000)[name]
    compared = draws[:, reference.entries(marginal.size)]
    assert_allclose(
        (compared.mean(axis=0) - reference.means[name]) / reference.sds[name], 0, 0, 0.1
    )
    assert_allclose(compared.std(axis=0), reference.sds[name], 0.08)
    assert np.mean(draws < marginal.ppf(0.1)) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("count", [40, pytest.param(6, marks=SLOW)])
def test_a_second_mode_of_a_groups_effect_is_not_left_out(count):
    y = np.linspace(3, 6, count)
    with pm.Model() as model:
        pm.Normal(
            "y", pm.Normal("u", pm.Normal("mu", 0, 0.5), 2, shape=count) ** 2, 0.1, observed=y
        )
    assert derive(model, effort=0.2).method == "partial"


def test_effects_whose_tails_are_convex():
    law = stats.t(8, scale=0.1)
    y = np.random.default_rng(1).normal(0.5, 1.5, 40)
    with pm.Model() as model:
        pm.Normal(
            "y", pm.Normal("mu", 0, 2) + pm.StudentT("u", nu=8, sigma=0.1, shape=40), 1, observed=y
        )
    mu, u, gaps = np.linspace(-2, 3, 251), np.linspace(-15, 15, 3_001), np.linspace(-9, 9, 901)
    marginal = np.log(stats.norm.pdf(gaps[:, None] - u) @ law.pdf(u) * 0.01)
    logs = np.interp(y - mu[:, None], gaps, marginal).sum(axis=1) + stats.norm.logpdf(mu, 0, 2)
    exact = derive(model)
    assert exact.log_evidence == pytest.approx(
        special.logsumexp(logs) + np.log(0.02), abs=exact.error + 2e-3
    )


def test_an_sd_that_comes_from_a_light_ridge():
    """As the rate nears 1 the curve becomes a line, and its two coefficients grow without end."""
    x = np.linspace(1, 30, 27)
    y = 2.65 - 0.87**x + np.random.default_rng(0).normal(0, 0.09, 27)
    with pm.Model() as model:
        top, drop = pm.Normal("top", 0, 1000), pm.Normal("drop", 0, 1000)
        mean = top - drop * pm.Uniform("rate", 0.5, 1) ** x
        pm.Normal("y", mean, pm.Gamma("tau", 1e-4, 1e-4) ** -0.5, observed=y)
    u, tau = np.linspace(-12, 18, 1501), np.exp(np.linspace(1, 7.5, 131))[:, None]
    design = np.stack(np.broadcast_arrays(1.0, -((0.5 + special.expit(u)[:, None] / 2) ** x)), -1)
    covariance = np.linalg.inv(tau[..., None, None] * (design.mT @ design) + 1e-6 * np.eye(2))
    means = np.matvec(covariance, tau[..., None] * (y @ design))
    squares = tau * np.sum((y - np.matvec(design, means)) ** 2, -1) + 1e-6 * np.sum(means**2, -1)
    logs = (13.5 + 1e-4) * np.log(tau) - 1e-4 * tau + np.linalg.slogdet(covariance)[1] / 2
    shares = special.softmax(logs - squares / 2 + special.log_expit(u) + special.log_expit(-u))
    offsets = means[..., 1] - np.sum(shares * means[..., 1])
    sd, exact = np.sqrt(np.sum(shares * (offsets**2 + covariance[..., 1, 1]))), derive(model)
    assert exact.error < 1e-3
    assert exact.marginals["drop"].std() == pytest.approx(sd, exact.error + 1e-7)


def test_a_cdf_from_calibrated_nodes_is_within_its_error():
    rng = np.random.default_rng(0)
    y = rng.normal(rng.normal(0, 0.5, 300), 1, (2, 300))
    with pm.Model() as model:
        theta = pm.Normal("theta", 0, pm.HalfNormal("tau", 1), shape=300)
        pm.Normal("y", theta, pm.HalfNormal("sigma", 1), observed=y)
    exact = derive(model)
    (group,), means = exact._derived.core.solved, y.mean(axis=0)
    assert isinstance(group.marginals["theta"].weights, calibration.CalibratedWeights)
    # A grid over both scales, given which each group's mean and difference are Normal.
    tau, sigma = map(np.ravel, np.meshgrid(np.linspace(0.005, 1, 100), np.linspace(0.75, 1.3, 56)))
    total = tau**2 + sigma**2 / 2
    logs = -(
        tau**2 + sigma**2 + np.sum(means**2) / total + np.sum(np.diff(y.T) ** 2) / 2 / sigma**2
    )
    shares = special.softmax(logs / 2 - 150 * np.log(total * sigma**2))
    kept, x = (tau**2 / total)[:, None], means / 3 + 0.4
    expected = shares @ stats.norm.cdf(x, kept * means, np.sqrt(kept / 2) * sigma[:, None])
    marginal = exact.marginals["theta"]
    assert np.all(np.abs(marginal.cdf(x) - expected) < 4 * marginal.cdf_error(x) + 1e-5)
    assert marginal.cdf_error(x).max() < 0.002
