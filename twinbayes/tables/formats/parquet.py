"""Parquet: a file, read a batch of rows at a time, or a folder with ``key=value`` partitions."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import numpy as np

from analytic.spec import InputError
from twinbayes.tables.cells import typed_text
from twinbayes.tables.columns import Chunk, Column, ReadOptions, Table, refuse_repeated
from twinbayes.tables.text_files import TableFile, refusing

if TYPE_CHECKING:
    import pyarrow as pa

PARQUET_CELLS = 2**21
_FRAME_INDEX = re.compile(r"__(index_level_\d+|null_dask_index)__")
_SUFFIXES = (".parquet", ".parq", ".pq")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def recognises(file: TableFile) -> bool:
    return file.starts_with(b"PAR1")


def _reading(source: object) -> AbstractContextManager[None]:
    from pyarrow import ArrowException

    errors = OSError, OverflowError, ValueError, ArrowException
    return refusing(f"cannot read {source} as Parquet", *errors)


def open_table(file: TableFile) -> Table:
    from pyarrow.parquet import ParquetFile, read_schema

    with _reading(file.source):
        schema = read_schema(file.path)
        described = (schema.pandas_metadata or {}).get("columns", [])
    dtypes = {column.get("field_name"): str(column.get("numpy_type")) for column in described}
    names = [name for name in schema.names if not _FRAME_INDEX.fullmatch(name)]
    refuse_repeated(names, file.source)
    if not names:
        raise InputError(f"{file.source} has no columns")
    constant = {name: value for name, value in file.partition.items() if name not in names}

    def read() -> Iterator[Chunk]:
        start, size = 0, max(1, PARQUET_CELLS // len(names))
        with (
            _reading(file.source),
            ParquetFile(file.path, buffer_size=2**16, pre_buffer=False) as stored,
        ):
            for batch in stored.iter_batches(size, columns=names):
                columns = {name: _column(batch[name], dtypes.get(name, "")) for name in names}
                zeros = np.zeros(len(batch), np.int32)
                columns |= {name: Column(zeros, [value]) for name, value in constant.items()}
                done = (start + len(batch)) / stored.metadata.num_rows
                yield Chunk(len(batch), columns, file.source, start, done=done)
                start += len(batch)

    return Table(file.source, [*names, *constant], read, file.notes)


def _column(array: "pa.Array", pandas_dtype: str) -> Column:
    """Code a column by the values that are stored, and spell those as pandas would show them."""
    import pyarrow as pa

    is_extension = isinstance(array.type, pa.BaseExtensionType)
    plain = array.storage if is_extension else array
    if pa.types.is_nested(plain.type) or pa.types.is_null(plain.type):
        plain = pa.array([None if x is None else str(x) for x in plain.to_pylist()], pa.string())
    elif pa.types.is_float16(plain.type):
        plain = plain.cast(pa.float32())
    declared = pa.types.is_dictionary(array.type)
    coded = plain if declared else plain.dictionary_encode()
    codes, distinct = coded.indices.fill_null(-1).to_numpy(), coded.dictionary
    are_numbers = pa.types.is_integer(distinct.type) or pa.types.is_floating(distinct.type)
    shown = stored = distinct.to_numpy() if are_numbers else distinct.to_pylist()
    if (needs_pandas := pandas_dtype.startswith(("period[", "interval["))) or is_extension:
        from pandas.api import types

        # Each distinct value is spelled from the first row that has it.
        found, rows = np.unique(codes, return_index=True)
        examples = array.take(rows[found >= 0])
        dtype = types.pandas_dtype(pandas_dtype) if needs_pandas else None
        shown = dtype.__from_arrow__(examples) if dtype else examples.to_pylist()
    elif are_numbers:
        return Column(codes, stored, declared=declared)
    elif distinct.type in (pa.binary(), pa.large_binary()):
        # Impala and early Hive store text as plain bytes.
        shown = [value.decode(errors="backslashreplace") for value in stored]
    return Column(codes, [*map(typed_text, shown)], declared=declared, stored=stored)


def files_in(folder: Path, options: ReadOptions, base: Path) -> list[TableFile]:
    """Return the files that Arrow finds, each with the partition that its path below `base` names.

    As in Arrow, a file that lacks a partition, or a column of another file, has no values in it.
    """
    import pyarrow as pa
    import pyarrow.dataset

    if (folder / "_delta_log").is_dir():
        raise InputError(
            f"{folder} is a Delta table, whose files also hold rows that it has replaced; "
            "write its current rows as plain Parquet"
        )
    with _reading(folder):
        # With a schema given, Arrow only lists: it would refuse a folder for a README in it.
        found = pa.dataset.dataset(folder.absolute(), pa.schema([]), ignore_prefixes=["."]).files
    files, others = [], []
    for below in sorted(Path(name).relative_to(folder.absolute()) for name in found):
        # The likes of _SUCCESS and _temporary hold no rows, but a column may be named _id.
        if any(step.startswith("_") and "=" not in step for step in below.parts):
            continue
        file = file_at(folder / below, str(folder / below), options, base)
        # A damaged file must be refused, not passed over.
        if below.suffix in _SUFFIXES or recognises(file):
            files.append(file)
        else:
            others.append(below.name)
    if not files:
        raise InputError(f"{folder} is a folder without Parquet files")
    if others:
        skipped = f"{folder.absolute().name}: skipped {len(others)} file(s) that are not Parquet"
        files[0].notes.append(f"{skipped}, such as {others[0]!r}")
    own = (open_table(replace(file, partition={})).names for file in files)
    gaps = dict.fromkeys(chain(*own, *(file.partition for file in files)), "")
    return [replace(file, partition=gaps | file.partition) for file in files]


def file_at(path: Path, source: str, options: ReadOptions, base: Path) -> TableFile:
    """Return a file with the partition that the folders between `base` and it name.

    The values stay text, so that the folder ``month=01`` gives the level that a cell 01 does.
    """
    pairs = (step.split("=", 1) for step in path.parts[len(base.parts) : -1] if "=" in step)
    partition = {unquote(key): "" if x == _NULL_PARTITION else unquote(x) for key, x in pairs}
    return TableFile(path.absolute(), source, options, partition)
