"""`verify_sampler` on variables that nothing depends on."""

from functools import partial

import numpy as np
import pymc as pm
import pytest
from sampler_cases import as_step, forecasts, masked, of_forecasts, of_masked

from twinbayes import verify_sampler

slow = pytest.mark.slow
each_role = pytest.mark.parametrize("role", ["sampler", "step"])
each_language = pytest.mark.parametrize("language", ["PyMC", pytest.param("NumPyro", marks=slow)])
ROUGHLY = {"simulations": 300, "margin": 0.5}


def check(model, sampler, role, **options):
    code = sampler if role == "sampler" else as_step(sampler)
    return verify_sampler(model, **{role: code}, workers=1, **options)


@each_role
@each_language
@pytest.mark.parametrize(
    ("names", "fault", "quantity"),
    [
        (("new",), "independent", "log prior of new"),
        (("a", "b"), "equal", "a - b"),
        (tuple("abcdef"), "equal", "e - f"),
    ],
)
def test_right_marginals_without_their_dependence_disagree(language, role, names, fault, quantity):
    sampler = partial(of_forecasts, names=names, fault=fault)
    result = check(forecasts(language, names), sampler, role)
    assert (result.verdict, result.reason.split(":")[0]) == ("disagree", quantity)


@each_role
@pytest.mark.parametrize("count", [2, 30])
def test_masked_values_that_share_their_noise_disagree(role, count):
    sampler = partial(of_masked, count=count, sharing=2)
    assert check(masked(count), sampler, role).verdict == "disagree"


def test_one_equal_pair_among_many_entries_disagrees():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("u"), observed=0.0)
        pm.Normal("new", model["u"], 0.3, shape=20)

    def sampler(data, rng):
        u, noise = of_forecasts(data, rng)["u"], rng.normal(size=(100, 20))
        noise[:, 1] = noise[:, 0]
        return {"u": u, "new": u[:, None] + 0.3 * noise}

    assert check(model, sampler, "sampler").reason.startswith("the least difference within new")


def unlike_scales(u):
    pm.Normal("a", u, 0.01)
    pm.Normal("b", 100 - u, 20)

    def draw(u, first, second):
        return {"a": u + 0.01 * first.normal(size=100), "b": 100 - u - 20 * second.normal(size=100)}

    return draw


def flat_densities(u):
    for name in "ab":
        pm.Uniform(name, u - 0.1, u + 0.1)
    return lambda u, *rngs: {
        n: r.uniform(u - 0.1, u + 0.1) for n, r in zip("ab", rngs, strict=True)
    }


def counts(u):
    for name in "ab":
        pm.Poisson(name, 3 + u**2)
    return lambda u, *rngs: {n: r.poisson(3 + u**2) for n, r in zip("ab", rngs, strict=True)}


@pytest.mark.parametrize("role", ["sampler", pytest.param("step", marks=slow)])
@pytest.mark.parametrize("leaves", [unlike_scales, flat_densities, counts])
def test_two_variables_drawn_with_one_seed_disagree(leaves, role):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("u"), observed=0.0)
        draw = leaves(model["u"])

    def sampler(data, rng, offset):
        u, seed = of_forecasts(data, rng)["u"], rng.integers(2**60)
        return {"u": u, **draw(u, *map(np.random.default_rng, (seed, seed + offset)))}

    check(model, partial(sampler, offset=1), role, **ROUGHLY).assert_agrees()
    assert check(model, partial(sampler, offset=0), role).verdict == "disagree"


@each_role
@each_language
def test_a_variable_that_is_left_out_need_not_fit_the_others(language, role):
    model = forecasts(language, ("a", "b"))
    result = check(model, partial(of_forecasts, names=("b",)), role, **ROUGHLY)
    result.assert_agrees()
    assert "but for a; the dependence of b;" in result.scope
    wrong = check(model, partial(of_forecasts, names=("b",), fault="independent"), role)
    assert wrong.reason.startswith("log prior of b")


def test_a_few_wild_forecasts_do_not_pass():
    def sampler(data, rng):
        draws = of_forecasts(data, rng)
        return {**draws, "new": draws["new"] + 1000 * (rng.random(100) < 0.01)}

    result = check(forecasts(), sampler, "sampler", simulations=200, margin=1)
    assert (result.verdict, result.reason.split(":")[0]) == ("inconclusive", "outliers")


def test_a_step_that_moves_a_barren_variable_must_move_it_far():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("u"), observed=0.0)
        pm.Normal("other")

    def step(state, data, rng):
        """Wrong, since `other` wanders off in the end, but too slowly to be seen."""
        return {"u": of_forecasts(data, rng)["u"][0], "other": rng.normal(state["other"], 1e-3)}

    result = verify_sampler(model, step=step, workers=1, **ROUGHLY)
    assert (result.verdict, "too short a way in other" in result.reason) == ("inconclusive", True)
