"""Claims and draws for Dirichlet tables: log probabilities by chain, draw, row and state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from analytic import dirichlet
from analytic.spec import Array, Network
from models.flat import FlatModel, Sticks
from models.naming import Names
from validation.claims import Claim
from validation.draws import Derived, Draws, Run, Sampler
from validation.laws import LogitBeta
from validation.samplers import vector_sampler


def cell_logits(log_table: Array) -> Array:
    """Return each cell's logit. The others are added in log space, so 1 - p never rounds to 0."""
    others = np.full(log_table.shape, -np.inf)
    others[..., 1:] = np.logaddexp.accumulate(log_table[..., :-1], axis=-1)
    after = np.logaddexp.accumulate(log_table[..., :0:-1], axis=-1)[..., ::-1]
    others[..., :-1] = np.logaddexp(others[..., :-1], after)
    return np.asarray(log_table - others)


def tested_cells(shape: tuple[int, ...]) -> Array:
    """Return the flat indices of cells to test: of two states, the second says it all."""
    cells = np.arange(shape[0] * shape[1])
    return cells[1::2] if shape[1] == 2 else cells


def table_claim(name: str, labels: Sequence[str], weights: Array, rounded: bool) -> Claim:
    """Claim that each cell of the table `name` has the Beta marginal of Dirichlet `weights`."""
    cells = tested_cells(weights.shape)
    law = LogitBeta(weights.ravel()[cells], dirichlet.rest(weights).ravel()[cells], rounded)

    def values(draws: Draws) -> Array:
        return cell_logits(draws.values[name]).reshape(*draws.shape, -1)[..., cells]

    return Claim([labels[cell] for cell in cells], values, law)


def flat_sampler(
    model: FlatModel,
    readers: Mapping[str, Callable[[Array], Array]],
    label: Callable[[Mapping[str, Array]], xr.Dataset],
    sampler: str,
) -> Sampler:
    """Return a sampler of `model` whose draws have a value for each reader of the vector."""
    raw = vector_sampler(model.build, model.data, model.size, sampler)

    def sample(run: Run) -> Draws:
        draws = raw(run)
        values = Derived({name: partial(read, draws.values["w"]) for name, read in readers.items()})
        return replace(draws, values=values, posterior=partial(label, values))

    return sample


def table_readers(sticks: Sticks) -> dict[str, Callable[[Array], Array]]:
    return {name: partial(sticks.log_table, name) for name in sticks.names}


def labelled_tables(network: Network, values: Mapping[str, Array]) -> xr.Dataset:
    """Return named probabilities. ``long_name`` holds each column's name as it was typed."""
    names, arrays = Names(network), {}
    for node in network.nodes:
        if node.name in values:
            coords = names.row_coords(node) | names.state_coords(node)
            table = np.exp(values[node.name])
            arrays[names.of("p", node.name)] = xr.DataArray(
                table if node.parents else table[:, :, 0],
                dims=("chain", "draw", *coords),
                coords=coords,
                attrs={"long_name": node.name},
            )
    return xr.Dataset(arrays)
