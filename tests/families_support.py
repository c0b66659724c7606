"""Example priors and data for every family in the catalogue."""

from dataclasses import replace
from functools import cache

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

from analytic.families import FAMILIES, FamilyMixture, Summary, named_prior
from analytic.spec.observations import Observations
from validation.targets.pymc.graphs import INTERPRETED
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


def each_family(*quick, among=FAMILIES):
    """Return the names as test parameters. All but the `quick` ones are slow."""
    return [pytest.param(name, marks=[pytest.mark.slow] * (name not in quick)) for name in among]


# The quick ones stand for each kind of variable and of data.
EVERY_FAMILY = each_family(
    "beta-binomial",
    "dirichlet-categorical",
    "gamma-poisson",
    "inverse-wishart-mvnormal",
    "mvnormal-mvnormal",
    "normal-gamma-normal",
    "normal-inverse-gamma-regression",
    "pareto-uniform",
)


def known_of(prior):
    return {key: value for key, value in vars(prior).items() if key.startswith("known_")}


def named(name, label):
    """Return the prior of that name, with the known fields and the width of the example."""
    prior = example(name, 30)[0]
    return named_prior(type(prior), label, width=prior.width, **known_of(prior))


def tilted(prior):
    """Return a mixture of the prior and another member of its family."""
    other = replace(prior, **{key: 1.7 * value for key, value in prior.parameters().items()})
    return FamilyMixture.of([prior, other], [0.3, 0.7])


def summary_of(prior, seen, form):
    """Work out with NumPy what a book would report of these data."""
    x, design = seen.values, seen.predictors
    sizes = [c for c in (seen.trials, seen.exposure) if c is not None]
    statistics = {
        "n": lambda: sizes[0].sum() if sizes else len(x),
        "sum": x.sum,
        "mean": lambda: x.mean(axis=0),
        "sd": lambda: x.std(ddof=1),
        "cov": lambda: np.cov(x.T),
        "max": x.max,
        "squares": lambda: np.sum((x - prior.known_mean) ** 2),
        "counts": lambda: x.sum(axis=0) if x.ndim == 2 else np.bincount(x.astype(int), None, 3),
        "sum_inverse": lambda: np.sum(1 / x),
        "sum_log": lambda: np.log(x).sum(),
        "sum_power": lambda: np.sum(x**prior.known_shape),
        "sum_cos": lambda: np.cos(x).sum(),
        "sum_sin": lambda: np.sin(x).sum(),
        "mean_log": lambda: np.log(x).mean(),
        "sd_log": lambda: np.log(x).std(ddof=1),
        "xtx": lambda: design.T @ design,
        "xty": lambda: design.T @ x,
        "yty": lambda: x @ x,
    }
    return Summary(**{key: statistics[key]() for key in form})
