"""Example priors and data for every family in the catalogue."""

from functools import cache

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from analytic.families import FAMILIES
from analytic.spec.observations import Observations
from validation.targets.pymc_graphs import INTERPRETED
from validation.twins.families.pairs import TWINS


@cache
def example(name, size):
    """Return the family's example prior, and data that PyMC simulates under one draw from it."""
    return _with_data(FAMILIES[name](**FAMILIES[name].example), size, 0)


def example_of_size(name, width, size, seed=0):
    """Return the same, with vectors and matrices of the given width."""
    family = FAMILIES[name]
    wide = {"reals": np.zeros(width), "positives": np.ones(width), "matrix": np.eye(width)}
    fields = {
        key: wide.get(domain, family.example[key]) for key, domain in family.domains().items()
    }
    if "df" in fields:
        fields["df"] = width + 2
    return _with_data(family(**fields), size, seed)


def _with_data(prior, size, seed):
    name, rng = prior.name, np.random.default_rng(seed)
    makers = {
        "trials": lambda: rng.integers(1, 9, size).astype(float),
        "exposure": lambda: rng.integers(1, 5, size) / 2,
        "predictors": lambda: np.c_[np.ones(size), rng.normal(size=(size, prior.width - 1))],
    }
    conditions = {key: makers[key]() for key in prior.conditions if key in makers}
    like = Observations(np.full((size, prior.width), 2.0), **conditions)
    truth = {key: np.squeeze(law.rvs(random_state=rng)) for key, law in prior.marginals().items()}
    tiled = {key: pt.as_tensor(np.broadcast_to(v, (size, *v.shape))) for key, v in truth.items()}
    values = pm.draw(
        TWINS[name].new_data(tiled, vars(prior), like), random_seed=seed + 1, mode=INTERPRETED
    )
    return prior, prior.observations(values, **conditions)
