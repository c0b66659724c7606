"""What a few probes would miss: rare states, far pieces, narrow features and faint tails."""

import numpy as np
import pytest
from densities import Plain, derived, positive, real, whole
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from analytic.derivation.functions.marginals import function_marginals
from analytic.derivation.posterior import JointPosterior
from analytic.probing.states import in_every_state
from analytic.spec import InputError

normal = stats.norm.logpdf

# The variable, the log prior, the state that switches the mean on, and that state's probability.
GATES = {
    "one of 100": (whole(0, 99), lambda k: 0 * k - np.log(100), lambda k: k == 81, 0.01),
    "all of four": (
        whole(0, 1, 4),
        lambda k: stats.bernoulli.logpmf(k, 0.1).sum(axis=1),
        lambda k: k.all(axis=1),
        1e-4,
    ),
    "one value of a count": (
        whole(-np.inf, np.inf),
        lambda k: stats.poisson.logpmf(k, 2),
        lambda k: k == 11,
        stats.poisson.pmf(11, 2),
    ),
}


@pytest.mark.parametrize("name", GATES)
def test_a_dependence_through_one_state_is_found(name):
    variable, prior, gate, chance = GATES[name]
    found = derived(
        lambda k, mu: prior(k) + normal(mu, 0, 5) + normal(6, gate(k) * mu), k=variable, mu=real()
    )
    on, off = chance * stats.norm.pdf(6, 0, 26**0.5), (1 - chance) * stats.norm.pdf(6)
    assert found.log_evidence == pytest.approx(np.log(on + off), abs=1e-9)
    assert found.marginals["mu"].mean() == pytest.approx(on / (on + off) * 6 * 25 / 26, rel=1e-8)


def test_entries_that_interact_in_one_state_get_no_table():
    state = np.arange(13) % 3 == 0
    found = derived(lambda z: 9.0 * np.all(z == state, axis=1), z=whole(0, 1, 13))
    assert found.log_evidence == pytest.approx(np.log(2**13 - 1 + np.exp(9)), abs=1e-9)


def test_a_bound_that_moves_in_one_state_is_no_truncation():
    found = derived(
        lambda k, x: np.where((x > 0) | (k == 81), normal(x), -np.inf), k=whole(0, 99), x=real()
    )
    assert found.log_evidence == pytest.approx(np.log(99 / 2 + 1), abs=1e-7)


@pytest.mark.parametrize(
    ("middles", "half"), [([1, -1], 0.05), ([1, -1], 1e-4), ([0, 2.7, 31], 0.05), ([0, 7, -3], 0.3)]
)
def test_every_piece_of_the_support_is_found(middles, half):
    def log_density(x):
        inside = np.abs(x[:, None] - middles).min(axis=1) < half
        return np.where(inside, normal(x, 1, 30), -np.inf)

    density = Plain(log_density, x=real())
    density.start = {"x": np.array(float(middles[0]))}
    found, ends = JointPosterior.of(density), np.add.outer([-half, half], middles)
    masses = np.diff(stats.norm.cdf(ends, 1, 30), axis=0)[0]
    assert found.log_evidence == pytest.approx(np.log(masses.sum()), abs=1e-7)
    assert found.marginals["x"].mean() == pytest.approx(masses @ middles / masses.sum(), abs=1e-3)
    assert found.conditional("x", {}) is None


def test_a_hint_beyond_a_bound_shows_a_second_piece():
    def log_density(x):
        return np.where((np.abs(x) < 1) | (np.abs(x - 12345.678) < 0.01), 0.0, -np.inf)

    found = JointPosterior.of(Plain(log_density, x=real()), {"x": np.array([0.5, 12345.68])})
    assert found.log_evidence == pytest.approx(np.log(2.02), abs=1e-6)


@pytest.mark.parametrize("sd", [1e-2, 1e-6])
def test_a_conditional_narrower_than_the_grid_has_a_smooth_marginal(sd):
    found = derived(
        lambda a, b: stats.logistic.logpdf(b) + normal(a, b[:, None] * [1, -2], sd).sum(axis=1),
        a=real(2),
        b=real(),
    )
    noise, weights = special.roots_hermitenorm(20)
    x, marginal = np.array([[-3.0, 0.2], [0.01, 5]]), found.marginals["a"]
    blurred = stats.logistic(sd * noise[:, None, None], [1, 2])
    cdf, pdf = (np.average(f(x), 0, weights) for f in (blurred.cdf, blurred.pdf))
    assert_allclose([marginal.cdf(x), marginal.pdf(x)], [cdf, pdf], rtol=1e-7)
    assert_allclose(marginal.ppf(cdf), x, atol=1e-7)


def test_a_long_thin_normal_needs_no_quadrature():
    found = derived(
        lambda a, b: normal(a, 0, 1e4) + normal(b, 0, 1e4) + normal(a + b, 1.5, 0.007),
        a=real(),
        b=real(),
    )
    assert found.method == "exact"
    assert found.marginals["a"].ppf(0.025) == pytest.approx(stats.norm.ppf(0.025, 0.75, 5e7**0.5))


def rounded_off(x):
    """Tends to 0, until 1 - p has no digits left."""
    return np.log((1 - x / (1 + x)) * x)


ENDLESS = {
    "cut off by rounding": (rounded_off, positive()),
    "cut off by rounding, on a log link": (lambda x: rounded_off(np.exp(x)), real()),
    "far below the peak": (lambda x: np.logaddexp(normal(x), -2000), real()),
    "far below the peak, in a sum": (lambda x: np.logaddexp(-x, -2000), whole(0, np.inf)),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_a_level_tail_is_improper(name):
    function, variable = ENDLESS[name]
    with pytest.raises(InputError, match="improper"):
        derived(function, x=variable)


def test_a_tail_that_rounding_cuts_off_still_has_no_mean():
    """The density is x / (1 + x)^3."""
    found = derived(lambda x: rounded_off(x) - 2 * np.log1p(x), x=positive())
    assert found.log_evidence == pytest.approx(np.log(0.5), abs=1e-8)
    assert found.marginals["x"].mean() == np.inf


def test_mass_beyond_the_models_digits_is_not_dropped():
    found = derived(lambda x: rounded_off(np.exp(x)) + normal(x, 0, 100), x=real())
    assert "loses its digits" in found.unsolved[0].reason


def test_an_edge_that_rounding_makes_is_no_bound():
    found = derived(lambda x: np.log(1 - special.expit(x)) + normal(x), x=real())
    assert not found.bounds
    assert found.log_evidence == pytest.approx(np.log(0.5), abs=1e-9)


@pytest.mark.parametrize("law", [stats.norm(), stats.logistic()], ids=["normal", "logistic"])
@pytest.mark.parametrize("level", [0.03, 0.39, 0.777])
def test_a_hole_with_a_thousandth_of_the_mass_is_found(law, level):
    low, high = law.ppf([level, level + 1e-3])
    found = derived(lambda x: np.where((low < x) & (x < high), -np.inf, law.logpdf(x)), x=real())
    assert found.log_evidence == pytest.approx(np.log(0.999), abs=1e-8)


def test_a_function_that_is_linear_nearly_everywhere_is_not_called_normal():
    found = derived(lambda x, k: normal(x) + 0 * k, x=real(), k=whole(0, 999))

    def functions(at):
        x, k = at["x"], at["k"]
        return {"line": 2 * x + 1, "bump": x + (np.abs(x - 0.3) < 0.01), "state": x + (k == 81)}

    linear = function_marginals(found, functions, aim=0, effort=0)
    assert {name: each.distribution.std() for name, each in linear.items()} == pytest.approx(
        {"line": 2}
    )


@pytest.mark.parametrize("shape", [1e-3, 0.03])
def test_a_vague_gamma_prior_with_mass_below_the_smallest_number(shape):
    found = derived(lambda x: (shape - 1) * np.log(x) - 4 * np.log1p(x), x=positive())
    law, marginal = stats.betaprime(shape, 4 - shape), found.marginals["x"]
    assert found.log_evidence == pytest.approx(special.betaln(shape, 4 - shape), abs=1e-8)
    assert_allclose([marginal.mean(), marginal.std()], [law.mean(), law.std()], rtol=1e-7)
    assert_allclose(marginal.cdf([1e-200, 0.1]), law.cdf([1e-200, 0.1]), atol=1e-8)


def test_a_vague_lognormal_prior():
    found = derived(lambda x: stats.lognorm.logpdf(x, 100) - 2 * x, x=positive())
    above = integrate.quad(lambda y: stats.norm.pdf(y, 0, 100) * np.exp(-2 * np.exp(y)), -40, 6)[0]
    assert found.log_evidence == pytest.approx(np.log(stats.norm.cdf(-0.4) + above), abs=1e-8)


def test_a_quadrature_that_fails_says_why():
    found = derived(lambda x: np.where(np.abs(x - 1) < 0.3, np.nan, -np.abs(x)), x=real())
    assert found.unsolved[0].reason.endswith("undefined, or has lost its digits, where it has mass")


def test_the_states_of_a_large_model_fit_in_memory():
    visits = {"k": np.zeros((2, 1)), "x": np.zeros((2, 10_000))}
    variables = {"k": whole(0, 3000, 1), "x": real(10_000)}
    points = in_every_state(variables, visits, 1e4, np.random.default_rng(0))
    assert (points["k"].min(), points["k"].max()) == (0, 3000)
    assert points["x"].size <= 1e6
