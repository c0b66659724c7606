"""A density's factors, and what follows from them, in each language."""

import pickle

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from languages import calls
from scipy import stats

from twinbayes import derive, from_numpyro, verify
from validation.targets.pymc.target import PyMCTarget
from validation.targets.simulator import Simulator

slow = pytest.mark.slow
both = pytest.mark.parametrize("language", ["PyMC", pytest.param("NumPyro", marks=slow)])
GROUP, COUNTS = np.array([0, 0, 2, 1]), np.array([1, 2, 3, 4])
POINTS = {"a": np.array([2.0, 3]), "theta": np.array([[1.0, 2, 3], [4, 5, 6]]), "new": np.ones(2)}


def written(language, model):
    """`model` takes a function that declares a variable, and the language's NumPy."""
    if language == "PyMC":
        with pm.Model() as built:
            model(lambda name, family, *p, **how: getattr(pm, family)(name, *p, **how), pt)
        return PyMCTarget(built)
    import jax.numpy as jnp
    from numpyro import distributions, sample

    def declare(name, family, *parameters, shape=None, observed=None):
        distribution = getattr(distributions, family)(*parameters)
        return sample(name, distribution.expand(shape) if shape else distribution, obs=observed)

    return from_numpyro(lambda: model(declare, jnp))


def grouped(declare, xp):
    a = declare("a", "Exponential", 1.0)
    theta = declare("theta", "Gamma", a, 1.0, shape=(3,))
    declare("y", "Poisson", theta[GROUP], observed=COUNTS)
    declare("new", "Gamma", a, 1.0)


def by_name(target):
    return {factor.name: factor for factor in target.factors}


def columns(factor, name):
    pattern = factor.entries_read(name)
    return None if pattern is None else [np.flatnonzero(row).tolist() for row in pattern.toarray()]


@both
def test_each_factor_has_its_variables_its_entries_and_its_terms(language):
    target = written(language, grouped)
    factors, theta = by_name(target), POINTS["theta"]
    assert {name: (factor.variable, factor.reads) for name, factor in factors.items()} == {
        "a": ("a", {"a"}),
        "theta": ("theta", {"a", "theta"}),
        "y": (None, {"theta"}),
        "new": ("new", {"a", "new"}),
    }
    terms = {name: factor.log_terms(POINTS) for name, factor in factors.items()}
    np.testing.assert_allclose(terms["y"], stats.poisson.logpmf(COUNTS, theta[:, GROUP]))
    np.testing.assert_allclose(terms["theta"], stats.gamma.logpdf(theta, POINTS["a"][:, None]))
    total = sum(each.reshape(2, -1).sum(axis=1) for each in terms.values())
    np.testing.assert_allclose(total, target.log_density(POINTS))
    assert columns(factors["y"], "theta") == [[0], [0], [2], [1]]
    assert columns(factors["y"], "a") == [[]] * 4
    assert columns(factors["theta"], "theta") == [[0], [1], [2]]
    assert columns(factors["theta"], "a") == [[0]] * 3
    assert (target.linked_to("new"), target.parents, target.barren()) == ({"a"}, {"a"}, {"new"})


def test_an_impossible_parameter_spoils_only_the_terms_that_read_it():
    likelihood = by_name(written("PyMC", grouped))["y"]
    terms = likelihood.log_terms(POINTS | {"theta": np.array([[1.0, 2, -3]] * 2)})
    assert np.isneginf(terms[0]).tolist() == [False, False, True, False]


@both
def test_entries_are_followed_through_slices_sums_and_labels(language):
    def model(declare, xp):
        x = declare("x", "Normal", 0.0, 1.0, shape=(3,))
        b = declare("b", "Normal", 0.0, 1.0, shape=(3, 2))
        z = declare("z", "Bernoulli", 0.5, shape=(2,))
        means = {
            "steps": x[1:] - x[:-1],
            "joined": xp.concatenate([xp.zeros(1), x[:1]]),
            "rows": (b[GROUP[1:3]] * np.array([2.0, 3])).sum(axis=1),
            "mixture": x[z],
            "pairs": b[z, z[::-1]],
            "columns": b[z[0]],
            "stacked": xp.stack([x[2], x[0]]),
            "running": xp.cumsum(x)[1:],
        }
        for name, mean in means.items():
            declare(name, "Normal", mean, 1.0, observed=np.zeros(2))

    factors = by_name(written(language, model))
    assert columns(factors["steps"], "x") == [[0, 1], [1, 2]]
    assert columns(factors["joined"], "x") == [[], [0]]
    assert columns(factors["rows"], "b") == [[0, 1], [4, 5]]
    assert columns(factors["mixture"], "z") == [[0], [1]]
    # Which mean a term reads depends on the point, and a running sum is not followed.
    assert columns(factors["mixture"], "x") == [[0, 1, 2]] * 2
    assert columns(factors["pairs"], "z") == [[0, 1], [0, 1]]
    assert {*columns(factors["columns"], "b")[1]} >= {1, 3, 5}
    assert columns(factors["columns"], "z") == [[0], [0]]
    assert columns(factors["stacked"], "x") == [[2], [0]]
    assert columns(factors["running"], "x") is None


@slow
def test_entries_are_followed_through_a_scan():
    import discrete

    factors = by_name(discrete.chain_in_numpyro(np.zeros(3), scanned=True))
    assert columns(factors["z"], "z") == [[0], [0, 1], [1, 2]]
    assert columns(factors["y"], "z") == [[0], [1], [2]]


def test_a_summed_potential_shows_its_terms():
    with pm.Model() as model:
        x = pm.Normal("x", shape=3)
        pm.Potential("walk", -0.5 * (pt.diff(x) ** 2).sum() + pt.sin(x[0]))
    factor = by_name(PyMCTarget(model))["walk"]
    assert sorted(columns(factor, "x")) == [[0], [0, 1], [1, 2]]
    assert factor.log_terms({"x": np.array([[1.0, 2, 4]])}).sum() == pytest.approx(np.sin(1) - 2.5)


def test_a_boundary_that_ties_entries_together_is_read():
    with pm.Model() as model:
        x = pm.Normal("x", 1, shape=2)
        pm.Potential("tied", pt.switch(x.sum() > 0, x, -np.inf))
    assert columns(by_name(PyMCTarget(model))["tied"], "x") == [[0, 1], [0, 1]]


@pytest.mark.filterwarnings("ignore:Data in")
def test_a_masked_entry_is_barren_unless_its_row_is_multivariate():
    with pm.Model() as model:
        mu = pm.Normal("mu", shape=2)
        pm.Normal("y", mu, observed=[1, np.nan])
        pm.MvNormal("w", mu, [[1, 0.5], [0.5, 1]], observed=[[1, np.nan]])
    assert PyMCTarget(model).barren() == {"y_unobserved"}


@pytest.mark.parametrize("language", ["Python", pytest.param("Stan", marks=slow)])
def test_a_language_without_factors_is_one(language):
    target, points = calls(language), {"rate": np.array([1.0, 2])}
    (factor,) = target.factors
    np.testing.assert_array_equal(factor.log_terms(points), target.log_density(points))
    assert (factor.reads, factor.entries_read("rate")) == ({"rate"}, None)
    assert target.unnormalised == {"rate": "hand-written density"}
    assert target.without_barren([]) is target


def with_a_prediction(declare, xp):
    rate = declare("rate", "Gamma", 2.0, 0.5)
    declare("y", "Poisson", rate, observed=np.array([3, 0, 5]))
    declare("later", "Normal", declare("next", "Poisson", rate), 1.0)


def kernel_verdict(target, log_density):
    return verify(target, log_density=log_density, density_only=True).verdict


@both
def test_barren_variables_are_left_out_of_a_kernel_and_drawn_after_a_derivation(language):
    target = written(language, with_a_prediction)
    assert kernel_verdict(target, lambda v: 9 * np.log(v["rate"]) - 3.5 * v["rate"]) == "agree"
    assert kernel_verdict(target, lambda v: 8 * np.log(v["rate"]) - 3.5 * v["rate"]) == "disagree"
    rates = {"rate": np.repeat([1.0, 30], 1000)}
    later = target.with_barren(rates, np.random.default_rng(0))["later"].reshape(2, -1)
    np.testing.assert_allclose(later.mean(axis=1), [1, 30], atol=0.6)
    np.testing.assert_allclose(later.var(axis=1), [2, 31], rtol=0.2)


@slow
def test_numpyro_derives_the_closed_form_beside_a_prediction():
    def model(declare, xp):
        rate = declare("rate", "Gamma", 2.0, 0.5)
        declare("y", "Poisson", rate, observed=np.array([3, 0, 5]))
        declare("noisy", "StudentT", 4.0, rate, 1.0, shape=(5,))

    exact = derive(written("NumPyro", model))
    assert "rate ~ gamma(shape=10, rate=3.5)" in str(exact)
    assert exact.log_evidence == pytest.approx(-7.691347778)


@both
def test_a_barren_child_still_rules_out_its_impossible_parameters(language):
    def model(declare, xp):
        declare("y", "Normal", declare("mu", "Normal", 0.0, 1.0), 1.0, observed=0.0)
        declare("child", "Uniform", -1.0, declare("top", "Normal", 0.0, 1.0))

    target = written(language, model).without_barren(["mu"])
    assert set(target.variables) == {"mu", "top"}
    logs = target.log_density({"mu": np.zeros(2), "top": np.array([-2.0, 1])})
    assert logs == pytest.approx([-np.inf, stats.norm.logpdf([0, 0, 1]).sum()])


@slow
def test_numpyro_keeps_a_child_that_has_a_density_at_impossible_parameters():
    def model(declare, xp):
        shape = declare("shape", "Normal", 3.0, 1.0)
        declare("unchecked", "Gamma", shape, 1.0)
        declare("sound", "Gamma", 1 + shape**2, 1.0)

    assert set(written("NumPyro", model).without_barren(["shape"]).variables) == {
        "shape",
        "unchecked",
    }


@slow
def test_numpyro_finds_a_barren_variable_within_a_scan():
    import cloudpickle
    from numpyro import distributions, sample
    from numpyro.contrib.control_flow import scan

    def step(before, seen):
        state = sample("state", distributions.Normal(before))
        sample("y", distributions.Normal(state), obs=seen)
        sample("replicate", distributions.Normal(state))
        return state, None

    target = from_numpyro(lambda: scan(step, 0.0, np.ones(3)))
    assert Simulator(target).barren == {"replicate"}
    smaller = pickle.loads(cloudpickle.dumps(target.without_barren([])))
    expected = stats.norm.logpdf([0, 0, 0, 1, 1, 1]).sum()
    assert smaller.log_density({"state": np.zeros((1, 3))}) == pytest.approx(expected)


def test_a_logit_normal_is_normalised_though_pymc_builds_it_as_a_custom_distribution():
    with pm.Model() as model:
        rate = pm.Gamma("rate", 2, 1)
        pm.Poisson("y", rate, observed=[1, 2])
        pm.LogitNormal("share", rate, 30)
    verify(model, {"rate": stats.gamma(5, scale=1 / 3)}, density_only=True).assert_agrees()
    wrong = verify(model, {"rate": stats.gamma(6, scale=1 / 3)}, density_only=True)
    assert wrong.verdict == "disagree"


@pytest.mark.parametrize(("shape", "verdict"), [(5, "agree"), (6, "disagree")])
def test_a_variable_that_pymc_cannot_start_is_started_at_a_draw(shape, verdict):
    """PyMC rounds five expected counts of 0.6 up to 1, and takes the excess of 2 from one."""
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 1), observed=[1, 2])
        pm.Multinomial("counts", 3, np.full(5, 0.2))
    with pytest.raises(AssertionError, match="support_point"):
        model.initial_point()
    claim = {"rate": stats.gamma(shape, scale=1 / 3)}
    assert verify(model, claim, density_only=True).verdict == verdict
