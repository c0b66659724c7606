"""Draws are matched with a model's variables, and none that they hold goes untested."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

from analytic.spec.density import FreeVariable
from twinbayes import InputError, verify_draws
from twinbayes.draws.reading import read_draws
from validation.checks.draws.matching import matched

MU, NOISE = np.random.default_rng(0).normal(size=(2, 4, 500))


def test_a_name_in_another_case_is_refused_and_tested_once_renamed():
    with pm.Model() as model:
        pm.Normal("mu")
        pm.HalfNormal("sigma")
    draws = {"mu": MU, "Sigma": 100 * abs(NOISE)}
    with pytest.raises(InputError, match="--rename Sigma=sigma"):
        verify_draws(draws, model=model)
    assert verify_draws(draws, model=model, rename={"Sigma": "sigma"}).verdict == "disagree"
    assert verify_draws(draws, model=model, rename={"Sigma": "other"}).verdict == "agree"


def match(columns, name, variable):
    frame = pd.DataFrame({"mu": MU[0], **dict.fromkeys(columns, NOISE[0])})
    variables = {"mu": FreeVariable(), name: variable}
    return matched(read_draws(frame, sought={n: v.shape for n, v in variables.items()}), variables)


@pytest.mark.parametrize(
    ("columns", "name", "shape"),
    [
        (["sigma.y"], "sigma_y", ()),
        (["lambda"], "lambda_", ()),
        (["\N{GREEK SMALL LETTER LAMDA}"], "lambda", ()),
        (["Theta[1]", "Theta[2]"], "theta", (2,)),
        (["Theta_1", "Theta_2"], "theta", (2,)),
        (["L[1,1]", "L[2,1]", "L[2,2]"], "L", (2, 2)),
    ],
)
def test_other_near_misses_are_refused(columns, name, shape):
    with pytest.raises(InputError, match=f"where the model has '{name}'.*--rename"):
        match(columns, name, FreeVariable(shape))


@pytest.mark.parametrize(
    ("columns", "held"), [(["sigma2", "sigma_a"], ["mu"]), (["sigma", "Sigma"], ["mu", "sigma"])]
)
def test_other_variables_with_like_names_are_left_alone(columns, held):
    assert match(columns, "sigma", FreeVariable()).names == held


def test_labels_that_contradict_the_positions_are_refused():
    variable = FreeVariable((3,), coords={"town": ["Oslo", "Bergen", "Tromsø"]})
    with pytest.raises(InputError, match="Bergen is in another place"):
        match(["b[Bergen]", "b[Oslo]", "b[Tromso]"], "b", variable)
    assert match(["b[oslo]", "b[Bergen]", "b[Tromso]"], "b", variable).names == ["mu", "b"]
