"""Quadrature and sums, against laws whose answers are known."""

import itertools

import numpy as np
import pytest
from densities import derived, positive, real, unit, whole
from numpy.testing import assert_allclose
from scipy import special, stats

from analytic.probing.effort import FULL_EFFORT
from analytic.spec.density import FreeVariable

normal = stats.norm.logpdf
LEVELS = np.array([1e-4, 0.2, 0.5, 0.9, 1 - 1e-4])

LINES = {
    "a kink": (stats.laplace(3, 2), real()),
    "tiny": (stats.logistic(0, 1e-8), real()),
    "huge": (stats.logistic(0, 1e8), real()),
    "a long tail": (stats.t(2.5), real()),
    "a log scale of 1e8": (stats.weibull_min(3, scale=1e8), positive()),
    "a pole at a bound": (stats.weibull_min(0.4), positive()),
    "a triangle": (stats.triang(0.3), unit()),
    "undeclared bounds": (stats.uniform(-1, 4), real()),
}


def assert_marginal(marginal, law, accuracy=1e-6):
    found, right = [marginal.mean(), marginal.std()], [law.mean(), law.std()]
    assert_allclose(found, right, rtol=0, atol=accuracy * law.std())
    assert_allclose(marginal.cdf(law.ppf(LEVELS)), LEVELS, atol=accuracy)
    assert_allclose(law.cdf(marginal.ppf(LEVELS)), LEVELS, atol=accuracy)
    assert marginal.pdf(law.ppf(0.4)) == pytest.approx(law.pdf(law.ppf(0.4)), rel=100 * accuracy)


def assert_follows(draws, law):
    assert stats.kstest(draws, law.cdf).pvalue > 1e-4
    assert len(np.unique(draws)) > 0.9 * len(draws)


@pytest.mark.parametrize("name", LINES)
def test_one_number(name):
    law, variable = LINES[name]
    found = derived(lambda x: law.logpdf(x), x=variable)
    assert found.method == "quadrature"
    assert abs(found.log_evidence) < max(found.error, 1e-12) < 1e-8
    assert_marginal(found.marginals["x"], law)
    assert_follows(found.draw(2000, np.random.default_rng(0))["x"], law)


def test_a_narrow_peak_far_from_zero():
    law = stats.t(5, 1e8, 1e-3)
    found = derived(lambda x: law.logpdf(x), x=real())
    assert abs(found.log_evidence) < min(found.error, 1e-6)
    # The numbers near 1e8 are themselves 1e-5 sd apart.
    assert_marginal(found.marginals["x"], law, 3e-5)


@pytest.mark.parametrize(
    ("law", "variable", "mean"),
    [
        (stats.cauchy(), real(), np.nan),
        (stats.halfcauchy(), positive(), np.inf),
        (stats.t(2, 5), real(), 5),
    ],
)
def test_a_moment_that_does_not_exist_is_reported_as_such(law, variable, mean):
    marginal = derived(lambda x: law.logpdf(x), x=variable).marginals["x"]
    assert_allclose([marginal.mean(), marginal.std()], [mean, np.inf], rtol=1e-8)


def test_a_collapsed_variable_inherits_a_missing_moment():
    found = derived(
        lambda x, sd: stats.halfcauchy.logpdf(sd) + normal(x, 0, sd), x=real(), sd=positive()
    )
    assert_allclose([found.marginals["x"].mean(), found.marginals["x"].std()], [np.nan, np.inf])


def test_a_thin_ridge():
    found = derived(
        lambda a, b: stats.logistic.logpdf(a) + stats.logistic.logpdf(b, a, 0.004),
        a=real(),
        b=real(),
    )
    assert abs(found.log_evidence) < 1e-8
    assert_marginal(found.marginals["a"], stats.logistic())
    assert found.marginals["b"].std() == pytest.approx(
        np.hypot(1, 0.004) * np.pi / 3**0.5, rel=1e-7
    )
    draws = found.draw(2000, np.random.default_rng(0))
    assert_follows(draws["a"], stats.logistic())
    assert_follows(draws["b"] - draws["a"], stats.logistic(0, 0.004))


def test_a_curved_ridge():
    def log_density(a, b):
        return normal(b) + stats.logistic.logpdf(a, b**2, 0.2)

    found = derived(log_density, b=real(), a=real())
    assert abs(found.log_evidence) < 1e-7
    assert found.marginals["a"].mean() == pytest.approx(1, abs=1e-6)
    draws = found.draw(2000, np.random.default_rng(0))
    assert_follows(draws["a"] - draws["b"] ** 2, stats.logistic(0, 0.2))


def test_two_modes_that_each_look_independent():
    def log_density(a, b):
        return np.logaddexp(
            normal(a, -10) + normal(b, 10), normal(a, 10, 0.2) + normal(b, -10, 0.2)
        )

    found = derived(log_density, a=real(), b=real())
    assert found.log_evidence == pytest.approx(np.log(2), abs=1e-7)
    draws = found.draw(2000, np.random.default_rng(0))
    assert np.all(draws["a"] * draws["b"] < -40)
    assert np.mean(draws["a"] > 0) == pytest.approx(0.5, abs=0.04)


def test_a_simplex_of_three():
    """The sum of three Dirichlet kernels, whose marginals are sums of Betas."""
    found = derived(
        lambda p: np.log(p).sum(axis=1) + np.log(p @ [1, 2, 5]),
        p=FreeVariable((3,), "simplex", 0.0, 1.0),
    )
    shares = np.array([1, 2, 5]) / 8
    right = shares * stats.beta.cdf(0.3, 3, 4) + (1 - shares) * stats.beta.cdf(0.3, 2, 5)
    assert_allclose(found.marginals["p"].cdf(0.3), right, atol=1e-6)
    assert found.log_evidence == pytest.approx(np.log(8 * 2 / 720), abs=1e-7)


def test_independent_entries_are_integrated_one_by_one():
    law = stats.logistic(np.arange(5), 2)
    found = derived(lambda x: law.logpdf(x), x=real(5))
    assert (len(found.solved), found.log_evidence) == (5, pytest.approx(0, abs=1e-9))
    assert_allclose(found.marginals["x"].ppf(0.8), law.ppf(0.8), rtol=1e-8)


def test_a_collapsed_variable_is_a_mixture_over_the_nodes():
    """An exponential variance makes a Normal a Laplace."""
    found = derived(lambda x, v: -v / 2 + normal(x, 0, np.sqrt(v)), x=real(), v=positive())
    assert_marginal(found.marginals["x"], stats.laplace())
    assert_follows(found.draw(2000, np.random.default_rng(0))["x"], stats.laplace())


def test_three_discrete_variables_against_enumeration():
    def log_density(a, b, c):
        return np.where(a + b + c == 3, -np.inf, 0.3 * a * b - 0.2 * c + 2.0 * (a * b * c == 6))

    found = derived(log_density, a=whole(0, 1), b=whole(0, 2), c=whole(1, 3))
    states = np.array([*itertools.product(range(2), range(3), range(1, 4))])
    logs = log_density(*states.T)
    assert (found.method, found.log_evidence) == ("exact", pytest.approx(special.logsumexp(logs)))
    assert_allclose([m.mean() for m in found.marginals.values()], special.softmax(logs) @ states)
    assert np.all(sum(found.draw(500, np.random.default_rng(0)).values()) != 3)


def test_a_count_without_a_bound():
    """Given 5 of a Poisson number, the unseen rest is Poisson too."""
    found = derived(
        lambda n: stats.poisson.logpmf(n, 3000) + stats.binom.logpmf(5, n, 0.002),
        n=whole(-np.inf, np.inf),
    )
    right = stats.poisson(2994, loc=5)
    assert found.log_evidence == pytest.approx(stats.poisson.logpmf(5, 6), abs=1e-9)
    assert_allclose(found.marginals["n"].ppf(LEVELS), right.ppf(LEVELS))
    assert found.marginals["n"].std() == pytest.approx(right.std(), rel=1e-9)


def test_a_sum_that_is_too_long_is_refused():
    found = derived(lambda n: -1.5 * np.log(n), n=whole(1, np.inf))
    assert "needs more than 1,048,576 terms" in found.unsolved[0].reason


def test_many_labels_are_summed_out_one_by_one():
    y = np.random.default_rng(0).normal(np.repeat([0, 3], 15))
    found = derived(
        lambda z, w: normal(y, 3 * z) + np.log(np.where(z == 1, w[:, None], 1 - w[:, None])),
        z=whole(0, 1, 30),
        w=unit(),
    )
    w, weights = special.roots_sh_legendre(40)
    second = np.outer(w, stats.norm.pdf(y, 3))
    either = second + np.outer(1 - w, stats.norm.pdf(y))
    masses = weights * either.prod(axis=1)
    assert found.log_evidence == pytest.approx(np.log(masses.sum()), abs=1e-9)
    assert_allclose(
        found.marginals["z"].mean(), masses @ (second / either) / masses.sum(), atol=1e-9
    )


def test_a_sum_inside_an_integral():
    found = derived(
        lambda k, x: stats.logistic.logpdf(x, k) + k * np.log(3), k=whole(0, 1), x=real()
    )
    assert_allclose([found.marginals[n].mean() for n in "kx"], 0.75, rtol=1e-8)
    draws = found.draw(2000, np.random.default_rng(0))
    assert_follows(draws["x"] - draws["k"], stats.logistic())


def test_independent_counts_are_summed_one_by_one():
    rates = np.array([3, 9, 20, 14])
    found = derived(lambda n: stats.poisson.logpmf(n, rates), n=whole(-np.inf, np.inf, 4))
    assert_allclose(found.marginals["n"].mean(), rates, rtol=1e-10)
    assert len(found.solved) == 4


def chained(x):
    return stats.logistic.logpdf(np.diff(x, prepend=0, axis=1))


PAST_A_LIMIT = {
    "31 continuous parameters": (chained, real(31)),
    "2,001 continuous parameters": (lambda x: -(np.cumsum(x, axis=1) ** 2), real(2001)),
    "more than 1,048,576 terms": (chained, whole(0, 1, 21)),
}


@pytest.mark.slow
@pytest.mark.parametrize("words", PAST_A_LIMIT)
def test_a_stated_limit_is_met_with_little_effort(words):
    function, variable = PAST_A_LIMIT[words]
    found = derived(function, x=variable)
    assert words in found.unsolved[0].reason
    assert found.whole.effort.spent < FULL_EFFORT / 20
