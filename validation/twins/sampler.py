"""Samples a built-in model in either PyMC form. Claims read the same values from both."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import xarray as xr

from analytic.spec import Array
from models.networks.model import NetworkModel
from models.sticks import FlatModel
from models.summed import SummedModel
from validation.core.draws import ComputedValues, Draws, Run, Sampler
from validation.core.settings import Settings
from validation.targets.pymc.sampler import model_sampler, vector_sampler

type Values = Mapping[str, Array]
type Labeller = Callable[[Values], xr.Dataset]

#: The first random stream for simulated data; the lower ones belong to the tests of the draws.
SIMULATION = 2**31


def sampler_of(model: NetworkModel | SummedModel, settings: Settings) -> Sampler:
    """Return a sampler of the form that `settings` ask for, whose draws are named by variable."""
    if settings.form == "flat":
        return flat_sampler(model.flat(), model.labelled, settings.sampler)
    raw = model_sampler(model.readable(), settings.sampler)
    return partial(_sample, raw, model.read, model.labelled)


def flat_sampler(model: FlatModel, label: Labeller, sampler: str) -> Sampler:
    """Return a sampler of `model` whose draws have a value for each reader of the vector."""

    def read(raw: Values) -> Values:
        return ComputedValues({n: partial(reader, raw["w"]) for n, reader in model.readers.items()})

    raw = vector_sampler(model.build, model.data, model.size, sampler)
    return partial(_sample, raw, read, label)


def _sample(raw: Sampler, read: Callable[[Values], Values], label: Labeller, run: Run) -> Draws:
    draws = raw(run)
    values = read(draws.values)
    return replace(draws, values=values, posterior=partial(label, values))
