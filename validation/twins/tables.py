"""Claims and draws for Dirichlet tables: log probabilities by chain, draw, row and state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from analytic.numerics import dirichlet
from analytic.spec import Array, Network, Node
from models.networks.names import Names
from models.networks.readable import LEAF_PARAMETERS
from models.sticks import FlatModel
from models.summed import SummedModel
from validation.core.claim import Claim
from validation.core.draws import Derived, Draws, Run, Sampler
from validation.core.settings import Settings
from validation.laws import Law, LogitBeta
from validation.targets.samplers import model_sampler, vector_sampler

type Values = Mapping[str, Array]
type Label = Callable[[Values], xr.Dataset]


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


def spread_table(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Return a random table, well inside the simplex and unrelated to any posterior."""
    weights = np.exp(rng.uniform(-3, 3, shape))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def cells_claim(name: str, labels: Sequence[str], shape: tuple[int, ...], law: Law | None) -> Claim:
    """Claim that the logits of the `tested_cells` of the table `name` follow `law`."""
    cells = tested_cells(shape)

    def values(draws: Draws) -> Array:
        return cell_logits(draws.values[name]).reshape(*draws.shape, -1)[..., cells]

    return Claim([labels[cell] for cell in cells], values, law)


def table_claim(name: str, labels: Sequence[str], weights: Array, rounded: bool) -> Claim:
    """Claim that each cell of the table `name` has the Beta marginal of Dirichlet `weights`."""
    cells = tested_cells(weights.shape)
    law = LogitBeta(weights.ravel()[cells], dirichlet.rest(weights).ravel()[cells], rounded)
    return cells_claim(name, labels, weights.shape, law)


def reading(raw: Sampler, read: Callable[[Values], Values], label: Label) -> Sampler:
    """Return a sampler whose values are what `read` makes of those of `raw`."""

    def sample(run: Run) -> Draws:
        draws = raw(run)
        values = read(draws.values)
        return replace(draws, values=values, posterior=partial(label, values))

    return sample


def flat_sampler(
    model: FlatModel, readers: Mapping[str, Callable[[Array], Array]], label: Label, sampler: str
) -> Sampler:
    """Return a sampler of `model` whose draws have a value for each reader of the vector."""

    def read(raw: Values) -> Values:
        return Derived({name: partial(reader, raw["w"]) for name, reader in readers.items()})

    return reading(vector_sampler(model.build, model.data, model.size, sampler), read, label)


def summed_sampler(model: SummedModel, settings: Settings) -> Sampler:
    names = model.variable_names

    def label(values: Values) -> xr.Dataset:
        dims = {
            own: ("chain", "draw", f"row_{name}", f"state_{name}") for own, name in names.items()
        }
        return xr.Dataset(
            {
                name: (dims[own], np.exp(values[own]), {"long_name": own})
                for own, name in names.items()
            }
        )

    if settings.form == "flat":
        flat, sticks = model.flat()
        return flat_sampler(flat, sticks.readers(), label, settings.sampler)
    raw = model_sampler(model.readable(), settings.sampler)
    return reading(
        raw, lambda values: {own: np.log(values[name]) for own, name in names.items()}, label
    )


def labelled_network(network: Network, values: Values) -> xr.Dataset:
    """Return named parameters. ``long_name`` holds each column's name as it was typed."""
    names, arrays = Names(network), {}
    for variable in (variable for variable in network.variables if variable.name in values):
        node = variable if isinstance(variable, Node) else network.leaf_as_node(variable)
        drawn = values[node.name] if node.parents else values[node.name][:, :, 0]
        coords, roles = names.row_coords(node), {}
        if isinstance(variable, Node):
            coords, roles = coords | names.state_coords(node), {"p": np.exp(drawn)}
        else:
            roles = dict(
                zip(LEAF_PARAMETERS[variable.kind], np.moveaxis(drawn, -1, 0), strict=True)
            )
        for role, array in roles.items():
            arrays[names.of(role, node.name)] = xr.DataArray(
                array,
                dims=("chain", "draw", *coords),
                coords=coords,
                attrs={"long_name": node.name},
            )
    return xr.Dataset(arrays)
