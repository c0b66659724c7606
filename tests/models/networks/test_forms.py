import doctest
import math

import numpy as np
import pytest
from scipy import integrate, stats

from models import readable_model
from models.naming import safe_names
from models.networks import model as network_model
from models.sticks import Sticks
from support import TENNIS, naive
from validation.targets.pymc.density import ModelDensity
from validation.targets.pymc.graphs import interpret


def test_the_readable_form_has_named_dims_and_a_row_per_case():
    model = readable_model(*naive(TENNIS, "PlayTennis"))
    kinds = {rv.name: rv.owner.op.name for rv in model.free_RVs}
    assert (kinds["p_Outlook"], kinds["p_Wind"]) == ("dirichlet", "beta")
    assert model.named_vars_to_dims["p_Outlook"] == ("state_PlayTennis", "state_Outlook")
    point = {"p_PlayTennis": 0.5, "p_Wind": [0.5] * 2, "p_Humidity": [0.5] * 2}
    point |= dict.fromkeys(["p_Outlook", "p_Temperature"], np.full((2, 3), 1 / 3))
    density = ModelDensity(model)
    assert density.terms(point)["seen_Outlook"].shape == (14,)
    # Four flat Dirichlet rows have density 2 each; each row has probability 1 / (2**3 * 3**2).
    assert density(point)[0] == pytest.approx(4 * math.log(2) - 14 * math.log(72))


@pytest.mark.parametrize(("prior", "counts"), [(1.0, (3, 8)), (0.2, (0, 30)), (0.3, (0, 0))])
def test_the_flat_form_integrates_to_the_beta_mean(prior, counts):
    sticks = Sticks({"x": np.full((1, 2), prior)}, {"x": np.array([counts], float)})
    model = sticks.model().build(sticks.data)
    logp = interpret(model.value_vars, [model.logp()])
    grid = np.linspace(-40, 40, 801)
    density = np.exp([logp([w])[0] for w in grid])
    first = np.exp(sticks.log_table("x", grid[:, None]))[:, 0, 0]
    mean = integrate.simpson(density * first, x=grid) / integrate.simpson(density, x=grid)
    assert mean == pytest.approx(stats.beta.mean(prior + counts[0], prior + counts[1]), rel=1e-6)


def test_safe_names_stay_distinct():
    assert len(set(safe_names(["a/b", "a_b", "a b", "a_b_2", "", "/"]).values())) == 6


def test_the_example_of_the_readable_model_runs():
    assert doctest.testmod(network_model) == (0, 3)
