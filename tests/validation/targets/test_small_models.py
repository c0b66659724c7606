"""A small model is sampled without nutpie's compiler, and gives what that would."""

import numpy as np
import pymc as pm
import pytest
from pytensor.raise_op import Assert

from analytic.spec import InputError
from validation.core.draws import Run
from validation.targets.pymc.sampler import model_sampler
from validation.targets.pymc.small import is_small

RUN = Run(seed=1, chains=2, draws=2000, tune=300, target_accept=0.8, progress=lambda _: None)


def calls(counts=(3, 0, 5), **options):
    with pm.Model() as model:
        rate = pm.Gamma("rate", 2, 0.5, **options)
        pm.Poisson("calls", rate, observed=pm.Data("counts", np.array(counts)))
    return model


def test_it_draws_the_posterior_and_its_deterministics():
    with calls() as model:
        pm.Potential("tilt", -1.5 * model["rate"])
        share = pm.Uniform("share", 0, model["rate"])
        pm.Deterministic("table", share * np.array([[1, 2, 3], [4, 5, 6]]).T)
        pm.Deterministic("busy", model["rate"] > 2)
    assert is_small(model)
    values = model_sampler(model, "nutpie")(RUN).values
    assert set(values) == {"rate", "share", "table", "busy"}
    # The rate is Gamma(10, 5), with an sd of 0.63.
    assert values["rate"].mean() == pytest.approx(2, abs=0.06)
    assert values["share"].mean() == pytest.approx(1, abs=0.06)
    np.testing.assert_allclose(values["table"][..., 2, 0], 3 * values["share"])
    np.testing.assert_array_equal(values["busy"], values["rate"] > 2)


def test_vectors_and_many_data_go_to_nutpies_compiler():
    assert not is_small(calls(shape=3))
    assert not is_small(calls(counts=np.ones(5000, int)))


def test_a_density_that_raises_is_a_wall():
    with pm.Model() as model:
        x = pm.Normal("x")
        pm.Potential("tilt", Assert("too far")(0.1 * x, abs(x) < 2))
    assert 1.9 < np.abs(model_sampler(model, "nutpie")(RUN).values["x"]).max() < 2


def test_a_flat_density_is_refused_with_the_cause():
    with pm.Model() as model:
        pm.Uniform("u", 0, 1, default_transform=None)
    with pytest.raises(InputError, match="no start at which the density is finite and not flat"):
        model_sampler(model, "nutpie")(RUN)
