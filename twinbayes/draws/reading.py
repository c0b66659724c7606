"""Reads whatever a user calls draws.

A table goes through `sheet`, then `chains` or `cmdstan`, which give its chains, and then `entries`,
which makes arrays of their columns. `sample_stats` finally sets the sampler's own records apart.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from analytic.spec import Array, InputError
from twinbayes.draws import cmdstan, coda, stores
from twinbayes.draws.chains import Arrangement
from twinbayes.draws.entries import Sought, gathered, side_by_side
from twinbayes.draws.sample_stats import with_statistics
from twinbayes.draws.sheet import read_sheet
from twinbayes.tables.columns import ReadOptions
from twinbayes.tables.formats import delimited, format_of
from twinbayes.tables.opening import files_of, parts_of
from twinbayes.tables.text_files import TableFile, refusing
from validation.core.files import without_folders
from validation.mcmc.mixing import FEWEST_DRAWS
from validation.targets.stored_draws import StoredDraws, equal_parts

_R_SAVES = (b"X\n\0\0", b"RDX2\n", b"RDX3\n")


def read_draws(
    source: object,
    options: ReadOptions | None = None,
    sought: Sought | None = None,
    rename: Mapping[str, str] | None = None,
) -> StoredDraws:
    """Return the draws in files, a DataFrame, a DataTree, a Dataset or a dict of arrays."""
    if isinstance(source, StoredDraws):
        return source
    sought, rename = sought or {}, rename or {}
    if not isinstance(rename, Mapping) or not all(isinstance(n, str) for n in rename.values()):
        raise InputError("rename must be a dict from names in the draws to new names")
    sought = {
        **{name: shape for name, shape in sought.items() if name not in rename.values()},
        **{old: sought.get(new) for old, new in rename.items()},
    }
    if isinstance(source, xr.DataTree | xr.Dataset):
        stored = StoredDraws.of_tree(source)
    elif isinstance(source, Mapping):
        stored = _of_arrays(source, sought)
    else:
        with refusing("cannot read the draws", OSError):
            stored = _of_tables(source, options or ReadOptions(), sought)
    stored = with_statistics(stored, sought)
    return stored.renamed(rename) if rename else stored


def _of_arrays(arrays: Mapping[str, ArrayLike], sought: Sought) -> StoredDraws:
    if not all(isinstance(name, str) for name in arrays):
        raise InputError("the keys of a dict of draws must be the variables' names")
    shapes = [
        (np.shape(values)[1:], sought[name])
        for name, values in arrays.items()
        if isinstance(values, np.ndarray) and sought.get(name) is not None
    ]
    # Independent draws come without an axis of chains, which only the model's shapes can show.
    if shapes and all(found == wanted for found, wanted in shapes):
        arrays = {name: np.expand_dims(values, 0) for name, values in arrays.items()}
    stored = StoredDraws.of_arrays(arrays)
    columns = {name: stored.posterior[name].to_numpy() for name in stored.names}
    if any(values.ndim > 2 for values in columns.values()) or sought.keys() <= columns.keys():
        return stored
    # What is sought may be there entry by entry, as in a table.
    return gathered(columns, sought, [])


def _of_tables(source: Any, options: ReadOptions, sought: Sought) -> StoredDraws:
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources or not all(isinstance(s, str | os.PathLike | pd.DataFrame) for s in sources):
        raise InputError(
            "draws must be a path, a pandas DataFrame, a list of those, a DataTree or a dict of "
            f"arrays, not {'this list' if sources is source else type(source).__name__}"
        )
    chains, files, notes = list[pd.DataFrame](), list[TableFile](), list[str]()
    for each in sources:
        is_frame = isinstance(each, pd.DataFrame)
        if not is_frame and stores.is_zarr(Path(each)):
            _require_alone(str(each), len(sources))
            return stores.read_zarr(Path(each))
        if is_frame or Path(each).is_dir():
            table, name = (_with_index(each), "the table") if is_frame else (each, str(each))
            sheet = read_sheet([part.table for part in parts_of(table, options)], name, notes)
            chains += _of_sheet(sheet, sought, notes)
        else:
            files += files_of(os.fspath(each), options)
    for file in files:
        if file.starts_with(*stores.NETCDF):
            _require_alone(file.source, len(files) + len(chains))
            return stores.read_netcdf(file)
        if file.starts_with(*_R_SAVES):
            raise InputError(f"{file.source} is in R's own format; save the draws with write.csv")
    if any(format_of(file) is delimited and coda.kind_of(file) for file in files):
        chains += coda.read_coda(files, notes)
    else:
        chains += [chain for file in files for chain in _of_file(file, sought, notes)]
    chains = [each for chain in chains for each in side_by_side(chain, sought, notes)]
    paths = [each for each in sources if not isinstance(each, pd.DataFrame)]
    notes = [without_folders(note, [*paths, *(file.source for file in files)]) for note in notes]
    stored = gathered(_stacked(chains, notes), sought, notes)
    return replace(stored, lengths=[*map(len, chains)])


def _require_alone(source: str, count: int) -> None:
    if count > 1:
        raise InputError(f"{source} holds all the chains of a run, so give no other file with it")


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Make columns of an index with names, such as xarray's chain and draw."""
    named = [name for name in frame.index.names if name is not None and name not in frame]
    return frame.reset_index(list(dict.fromkeys(named))) if named else frame


def _of_file(file: TableFile, sought: Sought, notes: list[str]) -> list[pd.DataFrame]:
    if (form := format_of(file)) is not delimited:
        return _of_sheet(read_sheet([form.open_table(file)], file.source, notes), sought, notes)
    with cmdstan.uncommented(file) as (plain, comments):
        sheet = read_sheet([format_of(plain).open_table(plain)], file.source, notes)
    if comments.by_stan:
        return [cmdstan.chain_of(sheet, comments, notes)]
    if comments.count:
        notes.append(f"{file.source}: skipped {comments.count:,} line(s) that begin with #")
    return _of_sheet(sheet, sought, notes)


def _of_sheet(sheet: pd.DataFrame, sought: Sought, notes: list[str]) -> list[pd.DataFrame]:
    # Beside no other column, an empty cell without quotes cannot be told from an empty line.
    if len(sheet.columns) == 1 and (blanks := sheet.index[-1] - len(sheet)) > 0:
        notes.append(f"{sheet.index.name}: skipped {blanks:,} empty row(s)")
    return Arrangement(cmdstan.without_a_mean(sheet, notes), sought, notes).chains()


def _stacked(chains: Sequence[pd.DataFrame], notes: list[str]) -> dict[str, Array]:
    """Return each column with the axes chain and draw. Unequal chains are joined and divided."""
    joined, lengths = pd.concat(chains, ignore_index=True), [*map(len, chains)]
    if odd := [name for name in joined if any(name not in chain for chain in chains)]:
        raise InputError(f"the chains differ in their columns: only some have {min(odd)!r}")
    if joined.empty:
        raise InputError("there are no draws: no column holds a variable's numbers")
    if min(lengths) < max(lengths):
        unequal = f"the chains have from {min(lengths):,} to {max(lengths):,} draws"
        if min(lengths) < FEWEST_DRAWS:
            raise InputError(f"{unequal}, and the shortest is too short to compare with the others")
        notes.append(f"{unequal}, so they were joined and tested in parts of equal length")
    parts = equal_parts(len(joined), len(chains))
    return {name: values.to_numpy(float)[parts] for name, values in joined.items()}
