"""The draws as an ArviZ DataTree."""

import numpy as np
import xarray as xr

from validation.core.draws import SAMPLE_DIMS
from validation.core.files import Destination, replacing
from validation.core.labels import spelled_out
from validation.core.record import Record
from validation.core.round import Round


def tree(result: Record) -> xr.DataTree:
    """Return the groups posterior and sample_stats; further models are groups below them."""
    first, *others = result.traces
    groups = _groups(first, "")
    for number, trace in enumerate(others, start=2):
        groups |= _groups(trace, f"part_{number}/")
    whole = xr.DataTree.from_dict(groups)
    whole.attrs |= {"verdict": str(result.verdict), "seed": str(result.seed)}
    return whole


def _plainly_labelled(posterior: xr.Dataset) -> xr.Dataset:
    """Spell out the labels that netCDF cannot hold. A MultiIndex's levels stay beside them."""
    axes = spelled_out({str(dim): posterior[dim].values for dim in posterior.dims})
    stacked = [dim for dim in axes if posterior.xindexes.is_multi(dim)]
    return posterior.reset_index(stacked).assign_coords(axes)


def storable(values: xr.Dataset) -> xr.Dataset:
    values = _plainly_labelled(values)
    # A slash would start a new group.
    slashed = [name for name in {*values.variables, *values.dims} if "/" in str(name)]
    return values.rename({name: str(name).replace("/", "\u2215") for name in slashed})


def write(tree: xr.DataTree, path: Destination) -> None:
    with replacing(path) as scratch:
        # HDF5 can crash on a full disk, so it writes to memory.
        scratch.write_bytes(tree.to_netcdf(engine="h5netcdf"))


def _groups(trace: Round, prefix: str) -> dict[str, xr.Dataset]:
    draws = trace.draws
    chains, length = draws.shape
    coords = {"chain": np.arange(chains), "draw": np.arange(length)}
    posterior = storable(draws.posterior()).assign_coords(coords)
    posterior.attrs = {"part": trace.part} if trace.part else {}
    stats = {name: (SAMPLE_DIMS, each) for name, each in draws.stats.items() if each.ndim == 2}
    return {f"{prefix}posterior": posterior, f"{prefix}sample_stats": xr.Dataset(stats, coords)}
