"""Ancestral sampling of a NumPyro model: each variable is drawn given its parents."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import numpy as np
from numpyro import prng_key

from analytic.spec import InputError
from analytic.spec.density import Points, count_of
from validation.targets.numpyro.model import (
    NumPyroModel,
    Site,
    Values,
    batched,
    drawn,
    is_free,
    origin,
)
from validation.targets.numpyro.supports import irregularity

# Each point's seed goes with its values, under this name.
_SEED = "__seed__"


def completed(
    model: NumPyroModel,
    points: Points,
    missing: Collection[str],
    cost: int,
    rng: np.random.Generator,
) -> Points:
    """Return a draw of each `missing` variable, given the others in `points`."""

    def draw(site: Site) -> Any:
        try:
            return drawn(site, prng_key())
        except NotImplementedError as error:
            raise InputError(f"NumPyro has no way to draw {site['name']}") from error

    seeds = rng.integers(2**31, size=count_of(points))
    return batched(_sampler(model, missing, draw), cost)({**points, _SEED: seeds})


def from_prior(
    model: NumPyroModel, names: Collection[str], count: int, cost: int, rng: np.random.Generator
) -> Points:
    """Return points in which a variable that cannot be drawn is at its origin."""

    def draw(site: Site) -> Any:
        # Some distributions have a density, and no way to draw from it.
        with suppress(NotImplementedError):
            if not irregularity(site):
                return drawn(site, prng_key())
        return origin(site)

    seeds = rng.integers(2**31, size=count)
    return batched(_sampler(model, names, draw), cost, often=False)({_SEED: seeds})


def _sampler(
    model: NumPyroModel, names: Collection[str], draw: Callable[[Site], Any]
) -> Callable[[Values], Values]:
    def sample(row: Values) -> Values:
        def choose(site: Site) -> Any:
            return draw(site) if is_free(site) and site["name"] in names else row.get(site["name"])

        sites = model.sites(choose, row[_SEED])
        return {name: sites[name]["value"].astype(float) for name in names}

    return sample
