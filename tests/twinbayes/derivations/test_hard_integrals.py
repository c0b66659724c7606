"""Models whose tails, ridges, rounding or size are hard on the quadrature and the rules."""

import json
import tracemalloc

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, special, stats

from analytic.derivation.integrals import nodes
from analytic.numerics.rejection import rejection_sample
from trial import cases
from twinbayes import InputError, derive, verify
from validation.targets.recognising import as_target

COUNTS = np.random.default_rng(0).poisson(5, 20)
HEIGHTS = np.random.default_rng(0).normal(3, 2, 10)
LEVELS = np.array([0.025, 0.5, 0.975])


def test_a_long_tail_through_lost_digits_has_its_moments():
    with pm.Model() as model:
        pm.NegativeBinomial("y", mu=5, alpha=pm.LogNormal("k", 0, 3), observed=COUNTS)
    log_k = np.linspace(-15, 45, 6001)
    k = np.exp(log_k)
    # The ratio of gamma functions as a product, in which nothing cancels.
    logs = sum(np.log((k + j) / (k + 5)) for y in COUNTS for j in range(y))
    shares = special.softmax(logs - len(COUNTS) * k * np.log1p(5 / k) - log_k**2 / 18)
    mean, sd = shares @ k, np.sqrt(shares @ k**2 - (shares @ k) ** 2)
    assert (round(mean, 1), round(sd)) == (447.9, 18_278)
    exact = derive(model)
    assert exact.error < 1e-3
    assert exact.marginals["k"].mean() == pytest.approx(mean, rel=exact.error)
    assert exact.marginals["k"].std() == pytest.approx(sd, rel=exact.error)


def test_a_moment_beyond_the_last_digits_is_not_called_infinite():
    """The prior has all moments and the likelihood is bounded, but it cancels for a large k."""
    with pm.Model() as model:
        k = pm.LogNormal("k", 0, 4)
        terms = pm.math.gammaln(COUNTS + k) - pm.math.gammaln(k) - COUNTS * pm.math.log(k + 5)
        pm.Potential("y", terms - k * pm.math.log1p(5 / k))
    assert np.isnan(derive(model).marginals["k"].std())


def test_a_moment_that_does_not_exist_is_still_infinite():
    with pm.Model() as model:
        k = pm.HalfCauchy("k", 1)
        pm.Bernoulli("y", k / (1 + k), observed=[1, 1])
    marginal = derive(model).marginals["k"]
    assert (marginal.mean(), marginal.std()) == (np.inf, np.inf)


def gaussian_process():
    x = np.linspace(0, 10, 12)
    y = np.sin(x) + np.random.default_rng(0).normal(0, 0.3, 12)
    with pm.Model() as model:
        process = pm.gp.Marginal(cov_func=pm.gp.cov.ExpQuad(1, pm.Gamma("length", 2, 1)))
        process.marginal_likelihood("y", X=x[:, None], y=y, sigma=pm.HalfNormal("sigma", 1))
    return model, x, y


def test_a_gaussian_process():
    model, x, y = gaussian_process()
    lengths, sigmas = np.geomspace(0.01, 30, 600), np.linspace(0, 3, 6001)
    values, vectors = np.linalg.eigh(
        np.exp(-((x[:, None] - x) ** 2) / 2 / lengths[:, None, None] ** 2)
    )
    density = np.zeros(len(sigmas))
    for length, own, turned in zip(lengths, values, y @ vectors, strict=True):
        variances = own + sigmas[:, None] ** 2 + 1e-6
        logs = -np.sum(np.log(variances) + turned**2 / variances, axis=1) / 2
        density += length**2 * np.exp(logs - length - sigmas**2 / 2)
    below = integrate.cumulative_simpson(density, x=sigmas, initial=0)
    quantiles = np.interp(LEVELS, below / below[-1], sigmas)
    assert quantiles == pytest.approx([0.0050, 0.0404, 0.1863], abs=5e-5)
    sigma = derive(model).marginals["sigma"]
    assert sigma.ppf(LEVELS) == pytest.approx(quantiles, abs=1e-5)
    assert sigma.mean() == pytest.approx(integrate.simpson(density * sigmas, x=sigmas) / below[-1])


def test_a_matrix_without_a_factor_spoils_no_other_point_of_its_batch():
    y, rhos = np.array([0.3, -1.0]), np.array([0.5, 2.0, -0.9, -3.0, 0.0])
    with pm.Model() as model:
        cov = np.eye(2) + pm.Flat("rho") * (1 - np.eye(2))
        pm.MvNormal("y", np.zeros(2), cov=cov, observed=y)
    right = [
        stats.multivariate_normal(cov=[[1, r], [r, 1]]).logpdf(y) if abs(r) < 1 else -np.inf
        for r in rhos
    ]
    assert as_target(model).log_density({"rho": rhos}) == pytest.approx(right)


def product_of_shares():
    with pm.Model() as model:
        pm.Binomial("y", 10_000, pm.Beta("p", 1, 1) * pm.Beta("s", 1, 1), observed=300)
    return model


def test_draws_along_a_bent_ridge():
    """The product has the density Beta(301, 9701) times -log, and given it log p is uniform."""
    exact = derive(product_of_shares())
    tracemalloc.start()
    draws = exact.sample(4000, seed=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    grid = np.linspace(0.015, 0.05, 4001)
    below = np.cumsum(-np.log(grid) * stats.beta(301, 9701).pdf(grid))
    product = draws["p"] * draws["s"]
    assert stats.kstest(np.interp(product, grid, below / below[-1]), "uniform").pvalue > 1e-3
    assert stats.kstest(np.log(draws["p"]) / np.log(product), "uniform").pvalue > 1e-3


@pytest.mark.parametrize("count", [1, 3_000])
def test_rejection_from_a_poor_proposal_keeps_its_batches_small(count):
    sizes = []

    def propose(size, rng):
        sizes.append(size)
        x = rng.uniform(-500, 500, size)
        return x, np.exp(-(x**2) / 2)

    draws = rejection_sample(propose, count, np.random.default_rng(0), 1e-4)
    assert draws.shape == (count,)
    assert max(sizes) <= 50_000
    # In order of priority, the first half would be narrower.
    assert stats.kstest(draws[: count // 2 + 1], "norm").pvalue > 1e-3
    assert stats.kstest(draws, "norm").pvalue > 1e-3


def weibull():
    with pm.Model() as model:
        pm.Weibull("y", pm.HalfNormal("a", 3), pm.LogNormal("b", 0, 2), observed=np.abs(HEIGHTS))
    return model


def test_a_result_runs_no_quadrature_when_it_is_queried(monkeypatch):
    exact = derive(weibull())
    monkeypatch.setattr(nodes, "Quadrature", None)
    assert "undefined" not in str(exact)
    assert np.isfinite(exact.marginals["b"].ppf(LEVELS)).all()


@pytest.mark.parametrize("planted", ["total", "moments"])
def test_two_orders_of_integration_must_agree(monkeypatch, planted):
    class Faulty(nodes.Quadrature):
        def __init__(self, plane, hints):
            super().__init__(plane, hints)
            if plane.axes[0][0] == "b" and planted == "total":
                self.log_total += 1e-4
            elif plane.axes[0][0] == "b":
                self.free = self.free + 1e-4

    right = derive(weibull())
    monkeypatch.setattr(nodes, "Quadrature", Faulty)
    exact = derive(weibull())
    assert (right.method, exact.method) == ("quadrature", "qmc")
    assert abs(exact.log_evidence - right.log_evidence) < exact.error


@pytest.mark.parametrize(
    ("multiple", "form"),
    [
        (1, "exp(x)^2 ~ inverse_gamma(shape=4.5,"),
        (0.5, "exp(x) ~ inverse_gamma(shape=4.5,"),
        (-0.5, "exp(x) ~ gamma(shape=4.5,"),
        (-1, "exp(x)^2 ~ gamma(shape=4.5,"),
    ],
)
def test_flat_priors_on_a_mean_and_a_log_scale(multiple, form, tmp_path):
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), pm.math.exp(multiple * pm.Flat("x")), observed=HEIGHTS)
    exact, squares = derive(model), 10 * HEIGHTS.var()
    assert exact.method == "exact"
    assert form in str(exact)
    assert "mu ~ t(df=9," in str(exact)
    t = stats.t(9, HEIGHTS.mean(), stats.sem(HEIGHTS))
    assert exact.closed_forms["mu"].ppf(LEVELS) == pytest.approx(t.ppf(LEVELS))
    variance = stats.invgamma(4.5, scale=squares / 2)
    x = np.sort(np.log(variance.ppf(LEVELS)) / (2 * multiple))
    for found in (exact.marginals["x"], exact.closed_forms["x"]):
        assert found.ppf(LEVELS) == pytest.approx(x)
        assert found.cdf(x) == pytest.approx(LEVELS)
        assert found.mean() == pytest.approx(variance.expect(np.log) / (2 * multiple))
    assert stats.kstest(exact.sample(seed=1)["x"], exact.closed_forms["x"].cdf).pvalue > 1e-3
    evidence = special.gamma(4.5) / (np.pi * squares) ** 4.5 / np.sqrt(10) / abs(2 * multiple)
    assert exact.log_evidence == pytest.approx(np.log(evidence))
    assert r"\exp(" in exact._repr_latex_()
    exact.write_report(tmp_path / "exact.html")
    exact.write_json(tmp_path / "exact.json")
    assert json.loads((tmp_path / "exact.json").read_text())["variables"]["x"]["of_exp"]


def test_a_claim_about_a_log_rate():
    with pm.Model() as model:
        pm.Poisson("y", pm.math.exp(pm.Flat("x")), observed=[3, 0, 5])
    assert "exp(x) ~ gamma(shape=8, rate=3)" in str(derive(model))
    for shape, verdict in ((8, "agree"), (9, "disagree")):
        claim = {"x": stats.loggamma(shape, loc=-np.log(3))}
        assert verify(model, claim, density_only=True).verdict == verdict


def test_a_bounded_log_rate():
    with pm.Model() as model:
        pm.Poisson("y", pm.math.exp(pm.Uniform("x", 0, 1)), observed=[3, 0, 5])
    exact, gamma = derive(model), stats.gamma(8, scale=1 / 3)
    assert "exp(x) ~ gamma(shape=8, rate=3, lower=1, upper=2.71828" in str(exact)
    mean = gamma.expect(np.log, lb=1, ub=np.e, conditional=True)
    assert exact.marginals["x"].mean() == pytest.approx(mean)


def test_the_log_of_a_vague_gamma_has_quantiles_whose_exponentials_underflow():
    with pm.Model() as model:
        x = pm.Flat("x")
        pm.Potential("prior", 1e-3 * x - pm.math.exp(x))
    marginal, right = derive(model).marginals["x"], stats.loggamma(1e-3)
    assert marginal.ppf(LEVELS) == pytest.approx(right.ppf(LEVELS))
    assert marginal.cdf(right.ppf(LEVELS)) == pytest.approx(LEVELS)


def test_a_flat_log_rate_without_an_event_is_improper():
    with pm.Model() as model:
        pm.Poisson("y", pm.math.exp(pm.Flat("x")), observed=[0, 0])
    with pytest.raises(InputError, match="improper"):
        derive(model)


@pytest.mark.slow
def test_a_million_counts():
    y = np.random.default_rng(0).poisson(3, 10**6)
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 1), observed=y)
    exact = derive(model)
    assert exact.method == "exact"
    assert f"rate ~ gamma(shape={2 + y.sum()}, rate=1000001)" in str(exact)


@pytest.mark.slow
def test_a_million_rows_of_two_parameters():
    y = np.random.default_rng(0).normal(3, 2, 10**6)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 10), pm.HalfNormal("sigma", 5), observed=y)
    exact = derive(model)
    assert exact.method == "quadrature"
    assert exact.marginals["mu"].mean() == pytest.approx(y.mean(), abs=1e-6)
    assert exact.marginals["mu"].std() == pytest.approx(stats.sem(y), rel=1e-5)


@pytest.mark.slow
def test_five_hundred_coefficients_are_given_up_early():
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        logits = rng.normal(size=(2_000, 500)) @ pm.Normal("b", 0, 1, shape=500)
        pm.Bernoulli("y", logit_p=logits, observed=rng.random(2_000) < 0.5)
    exact = derive(model)
    assert exact.method == "partial"
    assert "500 continuous parameters" in exact.stopped[0]


def test_a_steep_tail_does_not_pass_for_a_gamma_beyond_the_range_of_floats():
    case = cases.generate(901269)
    x, right = derive(case.model).marginals["x"], case.truth["x"]
    assert (x.mean() - right.mean(), x.std()) == pytest.approx((0, right.sd()), abs=1e-4)
