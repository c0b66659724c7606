import math

import gibbs
import numpy as np
import pymc as pm
import pytest
import textbook
from scipy import special, stats

from twinbayes import InputError, verify

slow = pytest.mark.slow
SAMPLERS = [gibbs.semi_conjugate, gibbs.pumps, gibbs.probit, gibbs.mixture]


@slow
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_right_conditionals_agree_without_sampling(sampler):
    model, conditionals, _ = sampler()
    result = verify(model, conditionals=conditionals)
    assert (result.verdict, result.rounds) == ("agree", 0), result


@slow
@pytest.mark.parametrize("slip", ["prior", "n", "variance"])
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_slip_disagrees_and_only_its_variable_is_named(sampler, slip):
    model, conditionals, wrong = sampler(slip)
    result = verify(model, conditionals=conditionals)
    assert result.verdict == "disagree"
    assert result.reason.startswith(f"conditional of {wrong[slip]}: at ")
    assert list(result.facts["failing_states"]) == [wrong[slip]]


def test_a_failure_names_the_variable_the_parameter_and_the_state_and_spares_the_others():
    model, conditionals, _ = gibbs.semi_conjugate("n")
    result = verify(model, conditionals=conditionals)
    assert [check.verdict for check in result.checks] == ["agree", "disagree"]
    mu = result.to_dict()["failing_states"]["tau"]["mu"]
    assert f"conditional of tau: at mu = {mu:.6g}: shape is 6.5, not 11" in result.reason


@pytest.mark.parametrize(
    ("name", "bent"),
    [
        ("tau", lambda s: {"mu": abs(s["mu"])}),
        pytest.param("mu", lambda s: {"tau": min(s["tau"], 1000)}, marks=slow),
    ],
)
def test_a_conditional_that_is_right_only_at_typical_states_disagrees(name, bent):
    model, conditionals, _ = gibbs.semi_conjugate()
    claim = {name: lambda s: conditionals[name](bent(s))}
    assert verify(model, conditionals=claim).verdict == "disagree"


@slow
def test_a_conditional_that_fails_for_an_empty_class_disagrees():
    model, conditionals, _ = gibbs.mixture("empty")
    result = verify(model, conditionals={"mu": conditionals["mu"]})
    assert (result.verdict, "NaN" in result.reason) == ("disagree", True)


def test_wrong_probabilities_get_the_right_one():
    with pm.Model() as model:
        pm.Normal("y", pm.Categorical("z", [0.2, 0.8], shape=2), 1, observed=[0.5, 0.5])
    right = verify(model, conditionals={"z": lambda s: [0.2, 0.8]})
    assert (right.verdict, right.reason.startswith("Each conditional equals")) == ("agree", True)
    wrong = verify(model, conditionals={"z": lambda s: [[0.2, 0.8], [0.25, 0.75]]})
    assert "P(z[1] = 0) is 0.2, not 0.25" in wrong.reason
    with pytest.raises(InputError, match=r"must have shape \(2, 2\)"):
        verify(model, conditionals={"z": lambda s: [0.2, 0.3, 0.5]})


@slow
@pytest.mark.parametrize("discrete", [True, False])
def test_entries_that_depend_on_each_other_cannot_be_claimed_one_by_one(discrete):
    """Each claim is right for an entry while the other is 0."""
    with pm.Model() as model:
        x = pm.Bernoulli("x", 0.5, shape=2) if discrete else pm.Normal("x", shape=2)
        pm.Potential("tie", 0.5 * x[0] * x[1])
    result = verify(model, conditionals={"x": lambda s: [0.5, 0.5] if discrete else stats.norm()})
    assert (result.verdict, "depend on each other" in result.reason) == ("disagree", True)


@slow
@pytest.mark.parametrize(("odd", "verdict"), [(None, "agree"), (37, "disagree")])
def test_every_value_of_a_change_point_is_tried(odd, verdict):
    y, times = np.random.default_rng(0).poisson(np.repeat([3, 1], 20)), np.arange(40)
    with pm.Model() as model:
        k, rates = pm.DiscreteUniform("k", 1, 39), pm.Gamma("rates", 1, 1, shape=2)
        pm.Poisson("y", pm.math.switch(times < k, rates[0], rates[1]), observed=y)

    def of_k(s):
        means = np.where(times < np.arange(1, 40)[:, None], *s["rates"])
        return special.softmax(stats.poisson.logpmf(y, means).sum(axis=1))

    def of_rates(s):
        k = s["k"]
        shapes = [1 + y[:k].sum() + (k == odd), 1 + y[k:].sum()]
        return stats.gamma(shapes, scale=1 / np.array([1 + k, 41 - k]))

    assert verify(model, conditionals={"k": of_k, "rates": of_rates}).verdict == verdict


@slow
def test_a_funnel_does_not_leave_right_conditionals_undecided():
    y, sigma = np.array([28.0, 8, -3, 7]), np.array([15.0, 10, 16, 11])

    def of_theta(s):
        linear = y / sigma**2 + s["mu"] / s["tau"] ** 2
        return gibbs.normal(sigma**-2 + s["tau"] ** -2, linear, None)

    model = textbook.schools({"y": y, "sigma": sigma}, centred=True)
    verify(model, conditionals={"theta": of_theta}).assert_agrees()


@slow
def test_proper_conditionals_of_an_improper_posterior_do_not_agree():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("a") + pm.Flat("b"), 1, observed=1.0)
    claims = {"a": lambda s: stats.norm(1 - s["b"]), "b": lambda s: stats.norm(1 - s["a"])}
    result = verify(model, conditionals=claims)
    assert (result.verdict, "improper" in result.reason) == ("disagree", True)


@pytest.mark.parametrize(
    ("conditionals", "cause"),
    [
        ({"mu": stats.norm()}, "to functions"),
        ({"nu": lambda s: stats.norm()}, "unknown variable 'nu'"),
        ({"mu": lambda s: stats.norm(s["mu"])}, "KeyError.*dict with tau"),
        ({"mu": lambda s: 1 / 0}, "ZeroDivisionError"),
        ({"mu": lambda s: 0.5}, "SciPy distribution"),
        ({"mu": lambda s: stats.poisson(1)}, "continuous"),
    ],
)
def test_bad_conditionals_are_refused(conditionals, cause):
    with pytest.raises(InputError, match=cause):
        verify(textbook.wings(), conditionals=conditionals)


@pytest.mark.parametrize("log", [np.log, pytest.param(math.log, marks=slow)])
def test_a_conditional_that_fails_on_a_second_mode_disagrees(log):
    """Half of the mass is near b = -2, in a peak too narrow for any prior draw to hit."""
    with pm.Model() as model:
        b = pm.Normal("b", 0, tau=pm.Gamma("t", 2, 1), initval=2.0)
        pm.Normal("y", b**2, 0.003, observed=4.0)

    def of_t(s):
        return stats.gamma(2.5, scale=1 / (1 + np.exp(2 * log(s["b"])) / 2))

    result = verify(model, conditionals={"t": of_t})
    assert result.verdict == "disagree"
    assert result.facts["failing_states"]["t"]["b"] == pytest.approx(-2, abs=0.01)


@slow
def test_a_breakdown_where_there_is_no_mass_is_only_noted():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b", 0, tau=pm.Gamma("t", 2, 1), initval=2.0), 0.1, observed=2.0)

    def of_t(s):
        return stats.gamma(2.5, scale=1 / (1 + np.exp(2 * np.log(s["b"])) / 2))

    result = verify(model, conditionals={"t": of_t})
    assert (result.verdict, "breaks down" in result.notes[0]) == ("agree", True)


def test_a_wrong_shape_at_some_states_disagrees_and_names_one():
    with pm.Model() as model:
        z = pm.Categorical("z", pm.Dirichlet("w", np.ones(2)), shape=2)
        pm.Normal("y", z, 1, observed=[0.1, 0.9])
    result = verify(model, conditionals={"w": lambda s: stats.dirichlet(1 + np.bincount(s["z"]))})
    assert result.verdict == "disagree"
    assert "at z = [0, 0]: 'w' has shape (2,), but its claim has (1,)" in result.reason
