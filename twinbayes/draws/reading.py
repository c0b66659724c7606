"""Reads whatever a user calls draws."""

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
from twinbayes.draws.chains import Chain, chains_of, lengths_of, stacked
from twinbayes.draws.entries import gathered
from twinbayes.draws.sample_stats import with_statistics
from twinbayes.draws.sheet import Sheet, read_sheet
from twinbayes.draws.spellings import Sought, respelled, side_by_side
from twinbayes.tables.cells import number_of
from twinbayes.tables.columns import ReadOptions, Table
from twinbayes.tables.formats import FORMATS, delimited, open_table
from twinbayes.tables.opening import parts_of
from twinbayes.tables.table_file import TableFile
from validation.core.files import without_folders
from validation.targets.stored_draws import StoredDraws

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
        try:
            stored = _of_tables(source, options or ReadOptions(), sought)
        except OSError as error:
            raise InputError(f"cannot read the draws: {error.strerror or error}") from error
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
    return _of_columns(columns, sought, [])


def _of_tables(source: object, options: ReadOptions, sought: Sought) -> StoredDraws:
    is_list = isinstance(source, Sequence) and not isinstance(source, str | bytes)
    sources: list[Any] = list(source) if isinstance(source, Sequence) and is_list else [source]
    if not sources or not all(isinstance(s, str | os.PathLike | pd.DataFrame) for s in sources):
        raise InputError(
            "draws must be a path, a pandas DataFrame, a list of those, a DataTree or a dict of "
            f"arrays, not {'this list' if is_list else type(source).__name__}"
        )
    notes: list[str] = []
    chains, files = list[Chain](), list[TableFile]()
    for each in sources:
        if isinstance(each, pd.DataFrame):
            chains += _of_parts(_with_index(each), "the table", options, sought, notes)
        elif stores.is_zarr(Path(each)):
            _require_alone(str(each), len(sources))
            return stores.read_zarr(Path(each))
        elif Path(each).is_dir():
            chains += _of_parts(each, str(each), options, sought, notes)
        else:
            files += [part for part in parts_of(each, options) if isinstance(part, TableFile)]
    for file in files:
        if stores.is_netcdf(file):
            _require_alone(file.source, len(files) + len(chains))
            return stores.read_netcdf(file)
        if file.starts_with(*_R_SAVES):
            raise InputError(f"{file.source} is in R's own format; save the draws with write.csv")
    if any(_is_text(file) and (coda.is_index(file) or coda.is_chain(file)) for file in files):
        chains += coda.read_coda(files, notes)
    else:
        chains += [chain for file in files for chain in _of_file(file, sought, notes)]
    chains = [each for chain in chains for each in side_by_side(chain, sought, notes)]
    paths = [each for each in sources if not isinstance(each, pd.DataFrame)]
    notes = [without_folders(note, [*paths, *(file.source for file in files)]) for note in notes]
    stored = _of_columns(stacked(chains, notes), sought, notes)
    return replace(stored, lengths=lengths_of(chains))


def _of_columns(columns: Mapping[str, Array], sought: Sought, notes: list[str]) -> StoredDraws:
    stored = gathered(respelled(columns, sought, notes), sought, notes)
    return stored.noting(*dict.fromkeys(notes))


def _require_alone(source: str, count: int) -> None:
    if count > 1:
        raise InputError(f"{source} holds all the chains of a run, so give no other file with it")


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Make columns of an index with names, such as xarray's chain and draw."""
    named = [name for name in frame.index.names if name is not None and name not in frame]
    return frame.reset_index(list(dict.fromkeys(named))) if named else frame


def _is_text(file: TableFile) -> bool:
    return next(form for form in FORMATS if form.recognises(file)) is delimited


def _of_parts(
    data: object, source: str, options: ReadOptions, sought: Sought, notes: list[str]
) -> list[Chain]:
    tables = [part.table for part in parts_of(data, options)]
    return _of_sheet(_sheet(tables, source, notes), sought, notes)


def _of_file(file: TableFile, sought: Sought, notes: list[str]) -> list[Chain]:
    if not _is_text(file):
        return _of_sheet(_sheet([open_table(file)], file.source, notes), sought, notes)
    with cmdstan.uncommented(file) as (plain, comments):
        sheet = _sheet([open_table(plain)], file.source, notes)
    notes += file.encoding_notes()
    if comments.by_stan:
        return [cmdstan.chain_of(sheet, comments, notes)]
    if comments.count:
        notes.append(f"{file.source}: skipped {comments.count:,} line(s) that begin with #")
    return _of_sheet(sheet, sought, notes)


def _of_sheet(sheet: Sheet, sought: Sought, notes: list[str]) -> list[Chain]:
    # Beside no other column, an empty cell without quotes cannot be told from an empty line.
    if len(sheet.columns) == 1 and (blanks := sheet.rows[-1] - len(sheet.rows)) > 0:
        notes.append(f"{sheet.source}: skipped {blanks:,} empty row(s)")
    return chains_of(cmdstan.without_a_mean(sheet, notes), sought, notes)


def _sheet(tables: Sequence[Table], source: str, notes: list[str]) -> Sheet:
    if not any(np.isnan(number_of(name, ".")) for name in tables[0].names):
        raise InputError(
            f"{source} has no header that names each column. With R's write.table, give "
            "row.names=FALSE; with NumPy's savetxt, give header="
        )
    return read_sheet(tables, source, notes)
