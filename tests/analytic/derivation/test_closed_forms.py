"""Closed forms are found whatever their scale, and nothing else is called one."""

import numpy as np
import pytest
from densities import Plain, derived, positive, real, unit, whole
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from analytic.derivation.posterior import JointPosterior
from analytic.probing.effort import Effort
from analytic.spec import InputError
from analytic.spec.density import FreeVariable

normal = stats.norm.logpdf
LEVELS = np.array([1e-5, 0.2, 0.5, 0.9, 1 - 1e-5])
SCALE = np.array([[2.0, 0.5], [0.5, 1.0]])

SCALARS = {
    "x ~ normal(mean=3, sd=2)": (stats.norm(3, 2), real()),
    "x ~ normal(mean=100000000, sd=0.001)": (stats.norm(1e8, 1e-3), real()),
    "x ~ normal(mean=0, sd=100000000)": (stats.norm(0, 1e8), real()),
    "x ~ normal(mean=0, sd=1e-08)": (stats.norm(0, 1e-8), real()),
    "x ~ normal(mean=1, sd=2, lower=-1, upper=5)": (stats.truncnorm(-1, 2, 1, 2), real()),
    "x ~ normal(mean=-50, sd=1, lower=0)": (stats.truncnorm(50, np.inf, -50), positive()),
    "x ~ gamma(shape=3, rate=100000000)": (stats.gamma(3, scale=1e-8), positive()),
    "x ~ gamma(shape=0.5, rate=1e-08)": (stats.gamma(0.5, scale=1e8), positive()),
    "x ~ gamma(shape=400039, rate=100000)": (stats.gamma(400039, scale=1e-5), positive()),
    "x ~ gamma(shape=1, rate=1, upper=3)": (stats.truncexpon(3), positive()),
    "x ~ inverse_gamma(shape=4, scale=7)": (stats.invgamma(4, scale=7), positive()),
    "x^2 ~ gamma(shape=2, rate=0.5)": (stats.chi(4), positive()),
    "x^2 ~ inverse_gamma(shape=3, scale=4)": (stats.gengamma(3, -2, scale=2), positive()),
    "x ~ lognormal(meanlog=0, sdlog=0.3)": (stats.lognorm(0.3), positive()),
    "x ~ pareto(shape=3, minimum=2)": (stats.pareto(3, scale=2), positive()),
    "x ~ beta(alpha=0.5, beta=7)": (stats.beta(0.5, 7), unit()),
}


@pytest.mark.parametrize("text", SCALARS)
def test_each_family_of_one_number(text):
    law, variable = SCALARS[text]
    found = derived(lambda x: law.logpdf(x) + 2.5, x=variable)
    assert (found.method, found.forms["x"].text("x")) == ("exact", text)
    assert found.log_evidence == pytest.approx(2.5, abs=1e-8)
    for result in (found.marginals["x"], found.forms["x"].freeze()):
        assert_allclose(result.ppf(LEVELS), law.ppf(LEVELS), rtol=1e-7, atol=1e-9 * law.std())
        assert_allclose(result.cdf(law.ppf(LEVELS)), LEVELS, rtol=1e-4)
    moments = [found.marginals["x"].mean(), found.marginals["x"].std()]
    assert_allclose(moments, [law.mean(), law.std()], 1e-6, 1e-9 * law.std())


def test_an_angle_and_rows_of_a_simplex():
    alpha = np.array([[3, 0.5, 5], [1, 1, 200]])
    found = derived(
        lambda angle, p: 3 * np.cos(angle - 1) + np.sum((alpha - 1) * np.log(p), axis=(1, 2)),
        angle=FreeVariable((), "circle", -np.pi, np.pi),
        p=FreeVariable((2, 3), "simplex", 0.0, 1.0),
    )
    assert found.forms["angle"].text("a") == "a ~ vonmises(direction=1, concentration=3)"
    assert_allclose(found.forms["p"].parameters["alpha"], alpha, rtol=1e-9)
    betas = special.gammaln(alpha).sum() - special.gammaln(alpha.sum(axis=1)).sum()
    assert found.log_evidence == pytest.approx(betas + np.log(2 * np.pi * special.i0(3)), abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("law", [stats.wishart(7.5, SCALE), stats.invwishart(9.5, SCALE)])
def test_a_matrix_and_each_of_its_entries(law):
    def log_density(x):
        usable = np.linalg.eigvalsh(x)[:, 0] > 0
        logs = law.logpdf(np.where(usable[:, None, None], x, SCALE).T)
        return np.where(usable, logs, -np.inf)

    found = derived(log_density, x=FreeVariable((2, 2), "covariance"))
    frozen, marginal = found.forms["x"].freeze(), found.marginals["x"]
    assert type(frozen) is type(law)
    assert_allclose([frozen.df, *frozen.scale.ravel()], [law.df, *SCALE.ravel()], rtol=1e-9)
    assert_allclose([marginal.mean(), marginal.var()], [law.mean(), law.var()], rtol=1e-9)
    for draws in (
        law.rvs(20_000, random_state=0),
        found.draw(20_000, np.random.default_rng(0))["x"],
    ):
        assert_allclose(np.mean(draws < marginal.ppf(0.2), axis=0), 0.2, atol=0.01)


def test_a_normal_block_with_a_correlation_near_one():
    rho = 0.99999
    found = derived(
        lambda a, b: normal(a, 1e3, 1) + normal(b, rho * a, np.sqrt(1 - rho**2)), a=real(), b=real()
    )
    assert found.log_evidence == pytest.approx(0, abs=1e-8)
    assert_allclose([found.marginals["b"].mean(), found.marginals["b"].std()], [1e3 * rho, 1], 1e-8)
    draws = found.draw(4000, np.random.default_rng(0))
    assert np.std(draws["b"] - rho * draws["a"]) == pytest.approx(np.sqrt(1 - rho**2), rel=0.05)


def test_each_mean_is_a_t_by_its_own_variance():
    shape, scale = np.array([2.0, 3.5]), np.array([1.0, 8.0])
    found = derived(
        lambda m, v: stats.invgamma.logpdf(v, shape, scale=scale) + normal(m, 1, np.sqrt(v / 4)),
        m=real(2),
        v=positive(2),
    )
    assert found.method == "exact"
    right = [2 * shape, [1, 1], np.sqrt(scale / shape / 4)]
    assert_allclose(found.forms["m"].freeze().args, right, rtol=1e-9)


def test_a_mean_that_moves_with_its_variance_is_no_t():
    found = derived(
        lambda m, v: stats.invgamma.logpdf(v, 4) + normal(m, 1e-3 * v, np.sqrt(v)),
        m=real(),
        v=positive(),
    )
    assert (found.method, list(found.forms)) == ("quadrature", ["v"])
    assert found.marginals["m"].mean() == pytest.approx(1e-3 / 3, rel=1e-6)


NEAR_MISSES = {
    "t with 1e3 df": (lambda x: stats.t.logpdf(x, 1e3), real()),
    "t with 1e8 df": (lambda x: -(1e8 + 1) / 2 * np.log1p(x**2 / 1e8), real()),
    "a slight kink": (lambda x: normal(x) - 1e-6 * np.abs(x - 0.3), real()),
    "a step in the tail": (lambda x: normal(x) + 1e-3 * (x > 5), real()),
    "a gap": (lambda x: np.where(np.abs(x - 1) < 0.1, -np.inf, normal(x)), real()),
    "a second mode": (lambda x: np.logaddexp(normal(x), normal(x, 100, 0.5)), real()),
    "a power near one": (lambda x: 4 * np.log(x) - x**1.00001, positive()),
    "a prior under many counts": (lambda x: 1e6 * (np.log(x) - x) - np.log(x) ** 2, positive()),
    "an imperfect test": (lambda x: 3 * np.log(x + 1e-7) + 5 * np.log1p(-x), unit()),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_goes_to_quadrature(name):
    function, variable = NEAR_MISSES[name]
    found = derived(function, x=variable)
    assert (found.method, found.forms) == ("quadrature", {})


def test_digits_lost_far_from_the_mass_do_not_hide_a_closed_form():
    found = derived(lambda x: 9 * np.log(x) + 20 * np.log(1 - (1 - np.exp(-x))), x=positive())
    assert found.forms["x"].text("x") == "x ~ gamma(shape=10, rate=20)"


def test_one_near_miss_among_many_entries_is_noticed():
    found = derived(lambda x: normal(x).sum(axis=1) - 1e-6 * x[:, 7] ** 4, x=real(12))
    assert (found.method, found.forms) == ("quadrature", {})


def test_a_family_that_fails_in_one_rare_state_is_noticed():
    found = derived(
        lambda k, x: np.where(k == 37, stats.laplace.logpdf(x), normal(x)), k=whole(0, 59), x=real()
    )
    assert found.method == "quadrature"
    assert found.marginals["x"].var() == pytest.approx(61 / 60, rel=1e-8)


def test_a_narrow_far_mode_is_found_from_a_hint():
    density = Plain(lambda x: np.logaddexp(normal(x), normal(x, 1e5, 1e-3)), x=real())
    found = JointPosterior.of(density, {"x": np.array([1e5 + 1e-3])})
    assert found.marginals["x"].mean() == pytest.approx(5e4, rel=1e-6)


def test_a_bound_that_moves_is_no_truncation():
    found = derived(
        lambda a, b: np.where(a < b, normal(a) + normal(b), -np.inf), a=real(), b=real()
    )
    assert (found.method, found.forms) == ("quadrature", {})
    assert found.log_evidence == pytest.approx(np.log(0.5), abs=1e-6)
    assert found.marginals["b"].mean() == pytest.approx(np.pi**-0.5, abs=1e-5)
    conditional = found.conditional("a", {"b": np.array(0.5)})
    assert conditional.text("a") == "a ~ normal(mean=0, sd=1, upper=0.5)"


IMPROPER = {
    "Haldane": (lambda p: -np.log(p) + 9 * np.log1p(-p), {"p": unit()}),
    "one entry of many": (lambda p: np.log(p) * [1, -1, 2], {"p": unit(3)}),
    "no rate": (lambda x: 2 * np.log(x), {"x": positive()}),
    "flat": (lambda x: 0 * x, {"x": real()}),
    "a ridge": (lambda a: normal(a.sum(axis=1)) + normal(a[:, 0]), {"a": real(3)}),
    "separation": (lambda x: -np.logaddexp(0, -x), {"x": real()}),
    "a harmonic tail": (lambda x: -np.log1p(np.abs(x)), {"x": real()}),
    "a harmonic sum": (lambda n: -np.log(n), {"n": whole(1, np.inf)}),
    "a funnel's neck": (
        lambda x, sd: normal(x, 0, sd) + normal(x, 3) - np.log(sd),
        {"x": real(), "sd": positive()},
    ),
    "a variance of one point": (
        lambda m, v: normal(1, m, np.sqrt(v)) - np.log(v),
        {"m": real(), "v": positive()},
    ),
    "a ridge that is not normal": (
        lambda a, b: stats.logistic.logpdf(a - b),
        {"a": real(), "b": real()},
    ),
}


@pytest.mark.parametrize("name", IMPROPER)
def test_an_improper_posterior_is_refused(name):
    function, variables = IMPROPER[name]
    with pytest.raises(InputError, match="improper"):
        derived(function, **variables)


def test_a_tail_that_falls_very_slowly_is_not_called_improper():
    assert derived(lambda x: -0.999 * np.log(x) - x, x=positive()).method == "exact"
    found = derived(lambda x: -1.001 * np.log1p(x), x=positive())
    assert found.unsolved[0].reason.endswith("a tail is too long for floating point")


def test_a_partial_result_keeps_what_is_solved():
    def log_density(rate, x, sd):
        coupled = stats.logistic.logpdf(np.diff(x, prepend=0, axis=1)).sum(axis=1)
        return 2 * np.log(rate) - rate + coupled - sd * (1 + np.abs(x).sum(axis=1))

    found = derived(log_density, rate=positive(), x=real(31), sd=positive())
    (group,) = found.unsolved
    assert (found.method, found.log_evidence, list(found.marginals)) == ("partial", None, ["rate"])
    assert group.conditionals["sd"].family == "gamma"
    assert group.reason.startswith("31 continuous parameters")


def test_the_effort_is_bounded_and_the_same_every_time():
    density = Plain(lambda a, b: stats.t.logpdf(a, 4) + stats.t.logpdf(b, 4, a), a=real(), b=real())
    efforts = [Effort(1e6), Effort(1e6)]
    for effort in efforts:
        assert "limit of 1e+06" in JointPosterior.of(density, None, effort).unsolved[0].reason
    assert efforts[0].spent == efforts[1].spent <= 1e6


def test_a_cut_gamma_has_the_moments_of_its_integral():
    found = derived(lambda x: 3 * np.log(x) - x, x=FreeVariable((), low=1.0, high=5.0))
    total, first = (integrate.quad(lambda x, k=k: x**k * np.exp(-x), 1, 5)[0] for k in (3, 4))
    assert found.log_evidence == pytest.approx(np.log(total), abs=1e-10)
    assert found.marginals["x"].mean() == pytest.approx(first / total, rel=1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_a_closed_form_on_the_edge_of_a_moment_lacks_it(seed):
    """Four points with flat priors leave a t with 2 degrees of freedom, and a shape of 1."""
    y = np.random.default_rng(seed).normal(size=4)
    found = derived(lambda m, s: normal(y, m[:, None], s[:, None]), m=real(), s=positive())
    assert found.forms["m"].freeze().std() == np.inf
    assert found.forms["s"].parameters["shape"] == 1


def test_a_log_gamma_is_tested_where_it_has_its_mass():
    """The two are the same line for hundreds of units, and then part."""

    def log_density(x):
        return 1e-6 * x - np.exp(x) - np.maximum(-x - 1e5, 0) * 1e-5

    below, above = np.exp(-0.1) / 1.1e-5, -np.expm1(-0.1) * 1e6
    found = derived(log_density, x=real())
    assert found.log_evidence == pytest.approx(np.log(below + above), abs=1e-4)


def test_an_exponential_tail_at_a_huge_scale_is_not_taken_for_a_flat_line():
    scale = 1e13
    truth = stats.exponnorm(10, -8 * scale, 0.3 * scale)
    model = Plain(lambda x: truth.logpdf(x), x=real())
    model.start = {"x": np.array(truth.mean())}
    found = JointPosterior.of(model).marginals["x"]
    assert_allclose([found.mean(), found.std()], [truth.mean(), truth.std()], rtol=1e-8)


@pytest.mark.parametrize("seed", range(6))
def test_a_flat_ridge_is_seen_however_its_direction_is_rounded(seed, monkeypatch):
    eigh, rng = np.linalg.eigh, np.random.default_rng(seed)

    def rounded_otherwise(matrix):
        return [each * (1 + 2.2e-16 * rng.integers(-1, 2, each.shape)) for each in eigh(matrix)]

    monkeypatch.setattr(np.linalg, "eigh", rounded_otherwise)
    function, variables = IMPROPER["a ridge that is not normal"]
    with pytest.raises(InputError, match="flat along a line"):
        derived(function, **variables)
