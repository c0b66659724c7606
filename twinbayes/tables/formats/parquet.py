"""Parquet, a batch of rows at a time."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from analytic.spec import InputError
from twinbayes.tables.cells import typed_text
from twinbayes.tables.columns import Chunk, Column, Table
from twinbayes.tables.layout import refuse_repeated
from twinbayes.tables.table_file import TableFile

if TYPE_CHECKING:
    import pyarrow as pa

PARQUET_CELLS = 2**21
_FRAME_INDEX = re.compile(r"__(index_level_\d+|null_dask_index)__")


def recognises(file: TableFile) -> bool:
    return file.starts_with(b"PAR1")


def open_table(file: TableFile) -> Table:
    import pyarrow as pa
    import pyarrow.parquet

    def unreadable(error: Exception) -> InputError:
        return InputError(f"cannot read {file.source} as Parquet: {error}")

    try:
        schema = pa.parquet.read_schema(file.path)
        dtypes = _pandas_dtypes(schema)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise unreadable(error) from error
    names = [name for name in schema.names if not _FRAME_INDEX.fullmatch(name)]
    refuse_repeated(names, file.source)
    if not names:
        raise InputError(f"{file.source} has no columns")
    constant = {name: value for name, value in file.partition.items() if name not in names}

    def read() -> Iterator[tuple[Chunk, float]]:
        start, size = 0, max(1, PARQUET_CELLS // len(names))
        try:
            with pa.parquet.ParquetFile(file.path, pre_buffer=False, buffer_size=2**16) as stored:
                for batch in stored.iter_batches(size, columns=names):
                    columns = {n: _column(batch[n], schema.field(n), dtypes.get(n)) for n in names}
                    zeros = np.zeros(len(batch), np.int32)
                    columns |= {name: Column(zeros, [value]) for name, value in constant.items()}
                    chunk = Chunk(len(batch), columns, file.source, start)
                    start += len(batch)
                    yield chunk, start / stored.metadata.num_rows
        except (OSError, OverflowError, ValueError, pa.ArrowException) as error:
            raise unreadable(error) from error

    return Table(file.source, [*names, *constant], read, [*file.notes])


def _pandas_dtypes(schema: "pa.Schema") -> dict[str, str]:
    """Return the columns of periods and intervals, which only pandas can spell."""
    columns = (schema.pandas_metadata or {}).get("columns", [])
    dtypes = {column.get("field_name"): str(column.get("numpy_type")) for column in columns}
    return {name: x for name, x in dtypes.items() if x.startswith(("period[", "interval["))}


def _column(array: "pa.Array", field: "pa.Field", pandas_dtype: str | None) -> Column:
    import pyarrow as pa

    is_extension = isinstance(array.type, pa.BaseExtensionType)
    stored = array.storage if is_extension else array
    column = _arrow_column(stored, declared=pa.types.is_dictionary(field.type))
    if not (is_extension or pandas_dtype):
        return column
    # Each distinct value is spelled from the first row that has it.
    codes, rows = np.unique(column.codes, return_index=True)
    examples = array.take(rows[codes >= 0])
    if pandas_dtype:
        import pandas as pd

        values = pd.api.types.pandas_dtype(pandas_dtype).__from_arrow__(examples)
    else:
        values = examples.to_pylist()
    storage = column.values if column.stored is None else column.stored
    return replace(column, values=[*map(typed_text, values)], stored=storage)


def _arrow_column(array: "pa.Array", declared: bool) -> Column:
    import pyarrow as pa

    if pa.types.is_nested(array.type):
        array = pa.array([None if v is None else str(v) for v in array.to_pylist()], pa.string())
    if pa.types.is_null(array.type):
        return Column(np.full(len(array), -1), [])
    if pa.types.is_float16(array.type):
        array = array.cast(pa.float32())
    coded = array if declared else array.dictionary_encode()
    codes, kind = coded.indices.fill_null(-1).to_numpy(), coded.dictionary.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return Column(codes, coded.dictionary.to_numpy(zero_copy_only=False), declared=declared)
    stored = coded.dictionary.to_pylist()
    if not (pa.types.is_binary(kind) or pa.types.is_large_binary(kind)):
        return Column(codes, [*map(typed_text, stored)], declared=declared)
    # Impala and early Hive store text as plain bytes.
    decoded = [value.decode(errors="backslashreplace") for value in stored]
    return Column(codes, decoded, declared=declared, stored=stored)
