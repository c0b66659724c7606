import numpy as np
import pymc as pm
import pytest
from scipy import stats

from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.prior import prior_draws


def two_levels():
    return pm.Normal("x", pm.Normal("group", pm.Normal("top"), shape=3)[[0, 2, 2]], shape=3)


def after_a_loop():
    walk = pm.AR("walk", [1.0], 1, init_dist=pm.Normal.dist(), steps=1)
    return pm.Normal("x", walk[-1])


def of_many_rows():
    return pm.Normal(
        "x", (pm.Normal("slope") * np.linspace(0, 2**0.5, 20_000)).cumsum()[-1] / 10_000
    )


@pytest.mark.parametrize("build", [two_levels, after_a_loop, of_many_rows])
def test_each_draw_has_parents_of_its_own(build):
    with pm.Model() as model:
        build()
    frozen = FrozenModel(model)
    draws = prior_draws(frozen, frozen.model["x"])
    assert stats.kstest(draws[:, -1], stats.norm(0, 3**0.5).cdf).pvalue > 1e-3
