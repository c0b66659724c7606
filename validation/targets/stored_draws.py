"""Reads draws that another sampler made."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from arviz_base import from_dict
from numpy.typing import ArrayLike

from analytic.spec import Array, InputError
from validation.core.draws import SAMPLE_DIMS, Draws, from_tree

_NETCDF_MAGIC = (b"\x89HDF", b"CDF")
_STAN_MAX_DEPTH = 10


def read_draws(source: object, seed: int) -> tuple[Draws, list[str]]:
    """Return the draws in a DataTree, a Dataset, a dict of arrays, netCDF or CmdStan CSV."""
    if isinstance(source, str | os.PathLike):
        source = [source]
    if isinstance(source, Sequence) and source:
        source = _read_files(source)
    if isinstance(source, xr.DataTree) and "posterior" not in source.children:
        source = source.to_dataset()
    if isinstance(source, xr.Dataset):
        source = xr.DataTree.from_dict({"posterior": source})
    elif isinstance(source, Mapping) and not isinstance(source, xr.DataTree):
        source = _tree(source, {})
    if not isinstance(source, xr.DataTree):
        raise InputError(
            "draws must be a DataTree, a netCDF or CmdStan CSV path, or a dict of arrays"
        )
    if not {"chain", "draw"} <= set(source["posterior"].dims):
        raise InputError("the draws need a posterior with the dims chain and draw")
    draws = from_tree(source, seed)
    if 0 in draws.shape:
        raise InputError("there are no draws")
    numeric = {
        name: values
        for name, values in draws.values.items()
        if values.dtype.kind in "biuf" and values.shape[:2] == draws.shape
    }
    if draws.shape[0] > 1:
        return replace(draws, values=numeric), []
    note = "there is one chain; its two halves were compared, which cannot reveal a missed mode"
    halved = _tree(*({n: _halves(v) for n, v in part.items()} for part in (numeric, draws.stats)))
    return from_tree(halved, seed), [note]


def _halves(values: Array) -> Array:
    half = values.shape[1] // 2
    return values[0, : 2 * half].reshape(2, half, *values.shape[2:])


def _tree(values: Mapping[str, ArrayLike], recorded: Mapping[str, Array]) -> xr.DataTree:
    if axes := values.keys() & {"chain", "draw"}:
        raise InputError(f"{axes.pop()!r} is the name of an axis; give the variable another")
    if not values:
        raise InputError("there are no draws")
    try:
        arrays = {name: np.atleast_2d(np.asarray(v, dtype=float)) for name, v in values.items()}
        if len(shapes := {array.shape[:2] for array in arrays.values()}) > 1:
            raise ValueError(f"they start with {' and '.join(map(str, sorted(shapes)))}")
        groups = {"posterior": arrays} | ({"sample_stats": dict(recorded)} if recorded else {})
        tree: xr.DataTree = from_dict(groups, sample_dims=SAMPLE_DIMS, check_conventions=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"draws must be numbers with the same axes (chain, draw, ...): {error}"
        ) from error
    return tree


def _read_files(paths: Sequence[str | os.PathLike[str]]) -> xr.DataTree:
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("a list of draws must hold CmdStan CSV paths; give arrays in a dict")
    try:
        with Path(paths[0]).open("rb") as file:
            netcdf = file.read(4).startswith(_NETCDF_MAGIC)
        if not netcdf:
            return _from_cmdstan([_read_cmdstan(Path(path)) for path in paths])
        if len(paths) > 1:
            raise ValueError("give one netCDF file")
        with xr.open_datatree(paths[0]) as tree:
            return tree.load()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read draws from {', '.join(map(str, paths))}: {error}") from error


def _read_cmdstan(path: Path) -> pd.DataFrame:
    text = path.read_text(encoding="utf-8-sig")
    chain = pd.read_csv(path, comment="#", dtype=float)
    # Saved warm-up draws stand between the header and this comment.
    before, marker, _ = text.partition("# Adaptation terminated")
    if marker:
        lines = [line for line in before.splitlines() if line.strip() and not line.startswith("#")]
        chain = chain.iloc[len(lines) - 1 :]
    if "treedepth__" in chain:
        limit = re.search(r"max_depth = (\d+)", text)
        deepest = int(limit[1]) if limit else _STAN_MAX_DEPTH
        chain = chain.assign(full_depth__=chain["treedepth__"] >= deepest)
    return chain


def _from_cmdstan(chains: Sequence[pd.DataFrame]) -> xr.DataTree:
    columns = list(chains[0].columns)
    if any(list(chain.columns) != columns or len(chain) != len(chains[0]) for chain in chains):
        raise ValueError("the chains differ in their columns or their lengths")
    stacked = np.array([chain.to_numpy(float) for chain in chains])
    table = dict(zip(columns, np.moveaxis(stacked, -1, 0), strict=True))
    stat_names = {"divergent__": "diverging", "energy__": "energy"}
    stat_names["full_depth__"] = "reached_max_treedepth"
    entries: dict[str, dict[tuple[int, ...], Array]] = defaultdict(dict)
    for column in (column for column in columns if not column.endswith("__")):
        name, *index = re.split(r"\.(?=\d)", column)
        entries[name][tuple(int(position) - 1 for position in index)] = table[column]
    values = {}
    for name, cells in entries.items():
        values[name] = np.full(
            (*stacked.shape[:2], *(np.max(list(cells), axis=0) + 1).astype(int)), np.nan
        )
        for position, draws in cells.items():
            np.moveaxis(values[name], (0, 1), (-2, -1))[position] = draws
    return _tree(values, {ours: table[stan] for stan, ours in stat_names.items() if stan in table})
