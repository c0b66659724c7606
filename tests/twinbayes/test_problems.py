"""The problems: their densities, their answers, and the faults that they catch."""

from functools import cache

import jax
import languages
import numpy as np
import pymc as pm
import pytest
from faulty_samplers import FAULTS, exact_draws, hamiltonian
from scipy import optimize, special, stats

from twinbayes import InputError, from_function, problems
from twinbayes.problems.catalogue import CATALOGUE

get = cache(problems.get)
SLOW = {"thousand-means", "random-walk", "ordered-means", "cauchy", "naive-network"}
Y, SIGMA = np.array([[28.0, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])


@pytest.fixture(autouse=True)
def _keep_jaxs_precision():
    was = jax.config.jax_enable_x64
    yield
    jax.config.update("jax_enable_x64", was)


def test_each_use_of_the_jax_density_has_double_precision():
    problem = problems.of(languages.calls("Python"))
    for _ in range(2):
        jax.config.update("jax_enable_x64", False)
        assert problem.jax_log_density(np.ones(problem.dim)).dtype == np.float64


def each_problem():
    marked = [pytest.param(n, marks=[pytest.mark.slow] * (n in SLOW)) for n in problems.names()]
    return pytest.mark.parametrize("name", marked)


@each_problem()
def test_exact_draws_agree(name):
    problem = get(name)
    assert problem.dim == CATALOGUE[name].dim == len(problem.start)
    problem.verify(exact_draws(problem, 0)).assert_agrees()


@pytest.mark.slow
@each_problem()
def test_the_density_is_pymcs_own(name):
    problem = get(name)
    x, start = exact_draws(problem, 0, 1)[0, 0], problem.model.initial_point()
    pieces = np.split(x, np.cumsum([each.size for each in start.values()])[:-1])
    point = {n: piece.reshape(start[n].shape) for n, piece in zip(start, pieces, strict=True)}
    expected = problem.model.compile_logp(mode="FAST_COMPILE")(point)
    assert problem.log_density(x) == pytest.approx(expected, rel=1e-9)
    assert problem.jax_log_density(x) == pytest.approx(expected, rel=1e-9)
    assert np.isfinite(problem.log_density(problem.start))


@pytest.mark.parametrize(
    ("name", "variable", "expected"),
    [
        ("beta-binomial", "p", stats.beta(4, 18)),
        ("rare-events", "rate", stats.gamma(0.2, scale=1 / 4)),
        ("uniform-maximum", "end", stats.pareto(8, scale=4)),
        ("student-t", "x", stats.t(3)),
        ("funnel", "v", stats.norm(0, 3)),
        ("naive-network", "p_wind", stats.beta([[3, 4], [7, 4]], [[4, 3], [4, 7]])),
    ],
)
def test_answers_that_are_known_by_hand(name, variable, expected):
    found = get(name).exact.marginals[variable]
    np.testing.assert_allclose(found.mean(), expected.mean(), atol=1e-6)
    np.testing.assert_allclose(found.std(), expected.std(), rtol=1e-6)


def centred_schools(x):
    mu, tau, theta = x[0], np.exp(x[1]), x[2:]
    prior = stats.norm.logpdf(mu, 0, 5) + stats.halfcauchy.logpdf(tau, scale=5) + x[1]
    return prior + np.sum(stats.norm.logpdf(theta, mu, tau) + stats.norm.logpdf(Y, theta, SIGMA))


def calls(x):
    rate = np.exp(x[0])
    return stats.gamma.logpdf(rate, 2, scale=2) + stats.poisson.logpmf([3, 0, 5], rate).sum() + x[0]


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        (lambda: get("eight-schools-centred"), centred_schools),
        (lambda: problems.of(languages.calls("NumPyro")), calls),
        (lambda: problems.of(languages.calls("Python")), calls),
        pytest.param(lambda: problems.of(languages.calls("Stan")), calls, marks=pytest.mark.slow),
    ],
    ids=["PyMC", "NumPyro", "Python", "Stan"],
)
def test_the_density_and_gradient_have_the_jacobian(problem, expected):
    problem = problem()
    x = np.linspace(0.5, 1.5, problem.dim)
    traced = jax.jit(jax.value_and_grad(problem.jax_log_density))(x)
    for value, gradient in [(problem.log_density(x), problem.gradient(x)), traced]:
        assert value == pytest.approx(expected(x), rel=1e-10)
        np.testing.assert_allclose(gradient, optimize.approx_fprime(x, expected), atol=1e-5)


def test_a_point_without_a_density():
    problem = get("uniform-maximum")
    assert problem.log_density_and_gradient([0.0]) == (-np.inf, 0)
    cut = problems.of(from_function(lambda v: np.log(v["x"] > 1) - v["x"], {"x": "real"}))
    assert cut.start > 1


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_sampler_is_caught(fault):
    sampler, (name, *_) = FAULTS[fault]
    assert get(name).verify(sampler(get(name), 0)).verdict == "disagree"


def test_the_same_sampler_without_its_fault_agrees():
    problem = get("standard-normal")
    problem.verify(hamiltonian(problem, 0, 0.7, 2, True)).assert_agrees()


def test_a_failure_says_what_is_off_and_how_many_draws_are_needed():
    problem = get("standard-normal")
    draws = exact_draws(problem, 0)
    with pytest.raises(AssertionError, match=r"x\[3\]: .* higher .* by 0\.(48|49|5).* sd"):
        problem.verify(draws + 0.5 * np.eye(10)[3]).assert_agrees()
    short = problem.verify(draws, margin=0.05)
    assert short.verdict == "inconclusive"
    assert f"about {short.draws_needed():,} in all, for the margin 0.05" in str(short)
    enough = exact_draws(problem, 1, short.draws_needed() // 4)
    problem.verify(enough, margin=0.05).assert_agrees()


def test_importance_weights():
    problem = get("gamma-poisson")
    x = np.random.default_rng(0).normal(0.5, 0.8, (8000, 1))
    logs = 10 * x[:, 0] - 3.5 * np.exp(x[:, 0]) - stats.norm.logpdf(x[:, 0], 0.5, 0.8)
    problem.verify(x, log_weights=logs).assert_agrees()
    problem.verify(x, weights=special.softmax(logs)).assert_agrees()
    assert problem.verify(x, log_weights=logs - x[:, 0]).verdict == "disagree"


def test_bad_input():
    problem = get("correlated-normal")
    for call, words in [
        (lambda: problems.get("eight-school"), "eight-schools"),
        (lambda: problems.names("funel"), "funnel"),
        (lambda: problem.log_density([1, 2, 3]), "shape"),
        (lambda: problem.verify(np.zeros((4, 100, 3))), "axes"),
        (lambda: problem.verify(exact_draws(problem, 0).cumsum(axis=1).swapaxes(0, 1)), "swapaxes"),
        (lambda: problem.verify(np.zeros((4, 100, 2)), weights=np.ones(400)), "shape"),
    ]:
        with pytest.raises(InputError, match=words):
            call()
    with pm.Model() as model:
        pm.Poisson("count", 3)
    with pytest.raises(InputError, match="count is discrete"):
        problems.of(model)


def test_the_command_lists_them(cli):
    assert len(problems.names()) >= 25
    assert all(name in cli("problems").out for name in problems.names())
    listed = cli("problems", "--tag", "modes").out
    assert ("minor-mode" in listed, "funnel" in listed) == (True, False)
