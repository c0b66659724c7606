"""Models whose density overflows or saturates as it is written, and not as PyMC computes it."""

import math

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import integrate, special, stats

from twinbayes import InputError, derive, from_function, verify

RING = np.roll(np.eye(4, dtype=int), 1, axis=0) + np.roll(np.eye(4, dtype=int), -1, axis=0)


def moments(log_density, low, high):
    """The mean, the sd and the log integral, by Simpson's rule."""
    grid = np.linspace(low, high, 4001)
    logs = np.array([log_density(b) for b in grid])
    weights = np.exp(logs - logs.max())
    total, first, second = (integrate.simpson(weights * grid**k, x=grid) for k in range(3))
    return first / total, np.sqrt(second / total - (first / total) ** 2), np.log(total) + logs.max()


def assert_moments(model, log_density, low, high):
    exact, (mean, sd, _) = derive(model), moments(log_density, low, high)
    assert exact.marginals["b"].mean() == pytest.approx(mean, abs=1e-5 * sd)
    assert exact.marginals["b"].std() == pytest.approx(sd, rel=1e-5)
    return exact


def choices_by_year():
    rng = np.random.default_rng(0)
    year = rng.integers(1995, 2005, (60, 3))
    y = np.array([rng.choice(3, p=special.softmax(0.5 * row)) for row in year])
    with pm.Model() as model:
        e = pt.exp(pm.Normal("b", 0, 1) * year)
        pm.Categorical("y", p=e / e.sum(axis=1, keepdims=True), observed=y)
    return model, lambda b: special.log_softmax(b * year, 1)[range(60), y].sum() - b**2 / 2


def test_a_softmax_of_years():
    exact = assert_moments(*choices_by_year(), -0.5, 1.5)
    assert exact.marginals["b"].mean() == pytest.approx(0.514, abs=5e-4)
    assert exact.marginals["b"].std() == pytest.approx(0.105, abs=5e-4)


@pytest.mark.slow
def test_nuts_agrees_on_a_softmax_of_years():
    verify(choices_by_year()[0]).assert_agrees()


def test_a_log_sum_of_exponentials_of_prices():
    prices = np.array([[900.0, 904, 899], [1500, 1497, 1501], [1203, 1200, 1201]])
    with pm.Model() as model:
        utility = pm.Normal("b", 0, 2) * prices
        pm.Potential("choices", utility[:, 0] - pt.log(pt.exp(utility).sum(axis=1)))
        pm.Deterministic("share", pt.exp(utility[0]) / pt.exp(utility[0]).sum())
    log_density = lambda b: special.log_softmax(b * prices, 1)[:, 0].sum() - b**2 / 8  # noqa: E731
    draws = assert_moments(model, log_density, -12, 12).sample(200, seed=1)
    assert draws["share"] == pytest.approx(special.softmax(np.outer(draws["b"], prices[0]), 1))


def logistic_with_outlier(rows, outlier, prior):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    y = rng.binomial(1, special.expit(x))
    x[0], y[0] = outlier, 0
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=prior("b") * x, observed=y)
    return model, lambda b: special.log_expit((2 * y - 1) * b * x).sum()


def test_one_outlier_in_a_logistic_regression():
    model, likelihood = logistic_with_outlier(2000, 99, pm.Normal)
    for variance, verdict in [(1, "agree"), (2, "disagree")]:
        claim = lambda v, s=variance: likelihood(v["b"]) - v["b"] ** 2 / (2 * s)  # noqa: E731
        assert verify(model, log_density=claim, density_only=True).verdict == verdict


def test_a_gross_outlier_leaves_the_posterior_proper():
    assert_moments(*logistic_with_outlier(5000, 999, pm.Flat), -0.1, 0.5)


def test_an_outlier_among_binomial_counts():
    dose, hits = np.array([-1, 0, 1, 400.0]), np.array([120, 500, 880, 999])
    with pm.Model() as model:
        pm.Binomial("y", 1000, logit_p=pm.Flat("b") * dose, observed=hits)

    def log_density(b):
        return hits @ special.log_expit(b * dose) + (1000 - hits) @ special.log_expit(-b * dose)

    assert_moments(model, log_density, 0.1, 1.2)


def test_a_logit_inside_a_scan():
    x, y = np.array([0.5, -1, 300, 2]), np.array([1, 0, 0, 1])

    def step(x, y, total, b):
        return total + pt.switch(y, pt.log(pt.sigmoid(b * x)), pt.log(1 - pt.sigmoid(b * x)))

    with pm.Model() as model:
        b, rows = pm.Normal("b", 20, 0.25), [pt.constant(x), pt.constant(y)]
        totals = pytensor.scan(step, rows, pt.zeros(()), b, return_updates=False)
        pm.Potential("likelihood", totals[-1])
    assert_moments(
        model, lambda b: special.log_expit((2 * y - 1) * b * x).sum() - 8 * (b - 20) ** 2, -2, 4
    )


def separated(prior, chance):
    x = np.array([-2, -1, -0.5, 0.5, 1, 2])
    with pm.Model() as model:
        pm.Bernoulli("y", chance(prior("b") * x), observed=x > 0)
    return model, lambda b: special.log_expit(b * abs(x)).sum()


CHANCES = [lambda e: pt.exp(e) / (1 + pt.exp(e)), lambda e: 1 - 1 / (1 + pt.exp(e))]


@pytest.mark.parametrize("chance", CHANCES)
def test_separated_data_under_a_wide_prior(chance):
    model, _ = separated(lambda name: pm.Normal(name, 0, 1000), chance)
    marginal = derive(model).marginals["b"]
    assert (marginal.mean(), marginal.std()) == pytest.approx((800, 602), abs=0.6)


@pytest.mark.parametrize("chance", CHANCES)
def test_separated_data_under_a_flat_prior(chance):
    with pytest.raises(InputError, match="improper"):
        derive(separated(pm.Flat, chance)[0])


def test_an_overflow_that_pymc_keeps_is_no_bound():
    def chance(e):
        return pt.exp(e) / (2 + pt.exp(e))

    exact = derive(separated(lambda name: pm.Normal(name, 0, 1000), chance)[0])
    assert exact.method == "partial"
    assert "overflows" in exact.stopped[0]
    assert derive(separated(pm.Flat, chance)[0]).method == "partial"
    model, _ = separated(lambda name: pm.Normal(name, 0, 10), chance)
    x, shift = np.array([-2, -1, -0.5, 0.5, 1, 2]), np.log(2)
    log_density = lambda b: special.log_expit(np.sign(x) * (b * x - shift)).sum() - b**2 / 200  # noqa: E731
    assert_moments(model, log_density, -10, 90)


@pytest.mark.parametrize("x", [[-3, -1, -0.4, 0.7, 1.5], [-1, 2], [-1, 3]])
def test_an_overflow_is_seen_wherever_it_falls(x):
    with pm.Model() as model:
        e = pt.exp(pm.Normal("b", 0, 1000) * np.array(x))
        pm.Bernoulli("y", e / (2 + e), observed=np.array(x) > 0)
    assert derive(model).method == "partial"


def test_an_overflow_does_not_make_a_proper_posterior_improper():
    with pm.Model() as model:
        power = np.array([0.1, 0.3, 3, 10]) ** pm.HalfNormal("b", 300)
        pm.Bernoulli("y", power / (1 + power), observed=[0, 0, 1, 1])
    assert derive(model).method == "partial"


@pytest.mark.parametrize("spike", [0.0, 1.5])
def test_a_spike_and_slab_prior_is_refused(spike):
    with pm.Model() as model:
        b = pm.Mixture("b", [0.5, 0.5], [pm.DiracDelta.dist(spike), pm.Normal.dist(0, 3)])
        pm.Normal("y", b, 1, observed=1)
    with pytest.raises(InputError, match="b has a point mass"):
        derive(model)


@pytest.mark.parametrize("exp", [np.exp, math.exp])
def test_an_overflow_in_a_function_is_no_bound(exp):
    def log_density(v):
        return np.log(exp(v["b"]) / (1 + exp(v["b"]))) - (v["b"] / 1000) ** 2 / 2

    assert derive(from_function(log_density, {"b": "real"})).method == "partial"


@pytest.mark.parametrize("library", [np, math])
@pytest.mark.parametrize(("mean", "sd"), [(500, 200), (725, 20), (740, 3), (-3000, 4000)])
def test_a_gradual_underflow_is_no_bound(library, mean, sd):
    """The first two terms cancel, until exp(-x) is 0 from x = 745."""

    def log_density(v):
        x = max(v["x"], 0.0)
        return library.log(library.exp(-x)) + x - ((v["x"] - mean) / sd) ** 2 / 2

    assert derive(from_function(log_density, {"x": "real"})).method == "partial"


@pytest.mark.parametrize(("sd", "verdict"), [(100, "agree"), (1000, "inconclusive")])
def test_an_underflow_rejects_no_claim(sd, verdict):
    """PyMC refuses a concentration of 0, which exp(b) is below -745."""
    y = np.array([-3.0, -1.0, 1.2, 2.9])
    with pm.Model() as model:
        pm.VonMises("y", 0, pt.exp(pm.Normal("b", 0, sd)), observed=y)

    def kernel(v):
        return stats.vonmises.logpdf(y, np.exp(v["b"])).sum() - (v["b"] / sd) ** 2 / 2

    assert verify(model, log_density=kernel, density_only=True).verdict == verdict
    assert derive(model).method == {100: "quadrature", 1000: "partial"}[sd]


def test_a_conditional_autoregression():
    y, precision = np.array([0.5, -1, 2, 0.3]), 2 * (2 * np.eye(4) - 0.5 * RING)
    with pm.Model() as model:
        pm.Normal("y", pm.CAR("phi", np.zeros(4), RING, 0.5, 2.0), 1, observed=y)
    exact, cov = derive(model), np.linalg.inv(precision + np.eye(4))
    assert exact.marginals["phi"].mean() == pytest.approx(cov @ y)
    assert "not be normalised" in str(exact)
    claim = {"phi": stats.multivariate_normal(cov @ y, cov)}
    verify(model, claim, density_only=True).assert_agrees()


def test_an_observed_conditional_autoregression():
    y = np.array([0.5, -1, 2, 0.3])
    with pm.Model() as model:
        pm.CAR("y", np.zeros(4), RING, 0.5, pm.Gamma("tau", 2, 1), observed=y)
    exact, rate = derive(model), 1 + y @ (2 * np.eye(4) - 0.5 * RING) @ y / 2
    assert exact.marginals["tau"].mean() == pytest.approx(4 / rate)
    assert "not be normalised" in str(exact)


def walk(name, b, **options):
    return pm.GaussianRandomWalk(name, b, 1, init_dist=pm.Flat.dist(), steps=3, **options)


def autoregression(name, b, **options):
    return pm.AR(name, b[None], 1, init_dist=pm.Flat.dist(), steps=3, **options)


def flat_component(name, b, **options):
    parts = [pm.Flat.dist(), pm.Normal.dist(b)]
    return pm.Mixture(name, [0.1, 0.9], parts, shape=4, **options)


@pytest.mark.parametrize("series", [walk, autoregression, flat_component])
def test_a_flat_part_of_an_unobserved_variable_is_improper(series):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b"), observed=1)
        series("x", pt.constant(0.5))
    with pytest.raises(InputError, match="improper"):
        derive(model)


@pytest.mark.parametrize("series", [walk, autoregression, flat_component])
def test_a_flat_part_of_an_observed_variable_is_a_flat_prior(series):
    with pm.Model() as model:
        series("y", pm.Normal("b"), observed=[0.1, 0.7, 1.1, 2.0])
    assert "flat prior (y)" in str(derive(model))


def test_a_boundary_is_examined_with_another_variable_collapsed():
    """The top is Pareto(5, 4), so a new value has the mean 5/2. Its bound moves with the top."""
    with pm.Model() as model:
        top = pm.Pareto("top", 5, 4, initval=9)
        new = pm.Flat("new", initval=1)
        pm.Potential("uniform", pm.logp(pm.Uniform.dist(0, top), new))
    assert derive(model).marginals["new"].mean() == pytest.approx(2.5, rel=1e-6)


def test_the_gradient_of_a_scan_that_joins_arrays():
    x = np.arange(5.0)

    def step(factor, past, parts):
        return pt.concatenate([past[1:], (parts.sum() * factor)[None]])

    with pm.Model() as model:
        parts = pm.Normal("parts", shape=40)
        lags = pytensor.scan(step, pt.as_tensor(x), pt.zeros(3), parts, return_updates=False)
        pm.Normal("y", lags[:, -1], 1, observed=x)
    expected = stats.multivariate_normal.logpdf(x, cov=40 * np.outer(x, x) + np.eye(5))
    assert derive(model).log_evidence == pytest.approx(expected)
