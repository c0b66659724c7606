"""The draws as an ArviZ DataTree."""

import re
from typing import Any

import numpy as np
import xarray as xr

from validation.core.record import Record, Trace


def tree(result: Record) -> xr.DataTree:
    """Return the groups posterior and sample_stats; further models are groups below them."""
    first, *others = result.traces
    groups = _groups(first, "")
    for number, trace in enumerate(others, start=2):
        groups |= _groups(trace, f"part_{number}/")
    whole = xr.DataTree.from_dict(groups)
    whole.attrs |= {"verdict": str(result.verdict), "seed": str(result.seed)}
    return whole


def _groups(trace: Trace, prefix: str) -> dict[str, Any]:
    draws = trace.round.draws
    chains, length = draws.shape
    coords = {"chain": np.arange(chains), "draw": np.arange(length)}
    posterior = draws.posterior().assign_coords(coords)
    # A slash would start a new group.
    slashed = [name for name in {*posterior.variables, *posterior.dims} if "/" in str(name)]
    posterior = posterior.rename({name: re.sub("/", "\u2215", name) for name in slashed})
    posterior.attrs = {"part": trace.part} if trace.part else {}
    stats = {name: (("chain", "draw"), v) for name, v in draws.stats.items() if v.ndim == 2}
    return {f"{prefix}posterior": posterior, f"{prefix}sample_stats": xr.Dataset(stats, coords)}
