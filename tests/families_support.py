"""Example priors and data for every family in the catalogue."""

from functools import cache

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from analytic.families import FAMILIES
from analytic.spec.observations import Observations
from validation.targets.pymc_density import INTERPRETED
from validation.twins.families.pairs import TWINS


@cache
def example(name, size):
    """Return the family's example prior, and data that PyMC simulates under one draw from it."""
    prior = FAMILIES[name](**FAMILIES[name].example)
    rng = np.random.default_rng(0)
    makers = {
        "trials": lambda: rng.integers(1, 9, size).astype(float),
        "exposure": lambda: rng.integers(1, 5, size) / 2,
        "predictors": lambda: np.c_[np.ones(size), rng.normal(size=(size, prior.width - 1))],
    }
    conditions = {key: makers[key]() for key in prior.conditions}
    like = Observations(np.full((size, prior.width), 2.0), **conditions)
    truth = {key: np.squeeze(law.rvs(random_state=rng)) for key, law in prior.marginals().items()}
    tiled = {key: pt.as_tensor(np.broadcast_to(v, (size, *v.shape))) for key, v in truth.items()}
    values = pm.draw(
        TWINS[name].new_data(tiled, vars(prior), like), random_seed=1, mode=INTERPRETED
    )
    return prior, prior.observations(values, **conditions)
