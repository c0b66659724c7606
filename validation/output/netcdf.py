"""A check's draws, or those of a derived posterior, as an ArviZ DataTree."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from analytic.spec import Array
from analytic.spec.density import Points
from validation.checks.methods.derived import Derived
from validation.core.draws import SAMPLE_DIMS
from validation.core.files import Destination, replacing
from validation.core.labels import spelled_out
from validation.core.record import Record
from validation.targets.target import Target

_CHAINS = 4


def of_result(result: Record) -> xr.DataTree:
    """Return the groups posterior and sample_stats; further models are groups below them."""
    groups = {}
    for number, trace in enumerate(result.traces, start=1):
        prefix, draws = f"part_{number}/" if number > 1 else "", trace.draws
        coords = dict(zip(SAMPLE_DIMS, map(np.arange, draws.shape), strict=True))
        posterior = groups[f"{prefix}posterior"] = _storable(draws.posterior()).assign_coords(
            coords
        )
        posterior.attrs = {"part": trace.part} if trace.part else {}
        stats = {name: (SAMPLE_DIMS, each) for name, each in draws.stats.items() if each.ndim == 2}
        groups[f"{prefix}sample_stats"] = xr.Dataset(stats, coords)
    whole = xr.DataTree.from_dict(groups)
    whole.attrs |= {"verdict": str(result.verdict), "seed": str(result.seed)}
    return whole


def _coords(target: Target, name: str) -> Mapping[str, Sequence[object]]:
    if name in target.observed:
        return target.observed[name].variable.coords
    return target.variables[name].coords if name in target.variables else target.coords_of(name)


def labelled(target: Target, name: str, values: Array, leading: Sequence[str] = ()) -> xr.DataArray:
    """Name the axes of a variable's values. Log densities may have only the first of them."""
    shape = values.shape[len(leading) :]
    axes = [*_coords(target, name).items()][: len(shape)]
    if tuple(len(labels) for _, labels in axes) != shape or len(dict(axes)) < len(shape):
        axes = [(f"{name}_dim_{k}", range(size)) for k, size in enumerate(shape)]
    coords = {
        dim: np.fromiter(labels, object) if isinstance(labels[0], tuple) else [*labels]
        for dim, labels in axes
        if len(labels)
    }
    return xr.DataArray(values, coords, [*leading, *dict(axes)])


def _predictive(target: Target, points: Points, rng: np.random.Generator) -> Points:
    found = {}
    for name, seen in target.observed.items():
        if (values := seen.simulate(points, np.arange(seen.data.size), rng)) is not None:
            found[name] = values.reshape(len(values), *seen.data.shape).astype(
                int if seen.variable.discrete else float
            )
    return found


def of_posterior(derived: Derived, draws: int, rng: np.random.Generator) -> xr.DataTree:
    """The draws are independent. They are put in four chains if they divide, as ArviZ expects."""
    target, drawn = derived.target, derived.draw(draws, rng)
    groups: dict[str, Points] = {"posterior": drawn}
    if not derived.core.unsolved:
        points = {name: drawn[name].astype(float) for name in target.variables}
        groups["posterior_predictive"] = _predictive(target, points, rng)
        groups["log_likelihood"] = target.log_likelihoods(points)
        groups["log_prior"] = target.log_priors(points)
    chains = 1 if draws % _CHAINS else _CHAINS
    numbers = {"chain": np.arange(chains), "draw": np.arange(draws // chains)}

    def by_chain(name: str, values: Array) -> xr.DataArray:
        # ArviZ cannot summarise truth values.
        values = values.astype(int) if values.dtype == bool else values
        shape = chains, draws // chains, *values.shape[1:]
        return labelled(target, name, values.reshape(shape), SAMPLE_DIMS)

    sets = {
        group: xr.Dataset({name: by_chain(name, v) for name, v in own.items()}, numbers)
        for group, own in groups.items()
        if own
    }
    if observed := {n: labelled(target, n, each.data) for n, each in target.observed.items()}:
        sets["observed_data"] = xr.Dataset(observed)
    attributes = {"inference_library": "twinbayes", "method": derived.method}
    return xr.DataTree.from_dict(
        {g: _storable(each).assign_attrs(attributes) for g, each in sets.items()}
    )


def _storable(values: xr.Dataset) -> xr.Dataset:
    """Spell out the labels that netCDF cannot hold. A MultiIndex's levels stay beside them."""
    axes = spelled_out({str(dim): values[dim].values for dim in values.dims})
    stacked = [dim for dim in axes if values.xindexes.is_multi(dim)]
    values = values.reset_index(stacked).assign_coords(axes)
    # A slash would start a new group.
    slashed = [name for name in {*values.variables, *values.dims} if "/" in str(name)]
    return values.rename({name: str(name).replace("/", "\u2215") for name in slashed})


def write(tree: xr.DataTree, path: Destination) -> None:
    with replacing(path) as scratch:
        # HDF5 can crash on a full disk, so it writes to memory.
        scratch.write_bytes(tree.to_netcdf(engine="h5netcdf"))
