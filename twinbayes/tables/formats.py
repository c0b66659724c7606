"""Workbooks, ARFF and Parquet."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from analytic.spec import InputError, limits, unknown_name
from twinbayes.tables import layout
from twinbayes.tables.cells import label_of
from twinbayes.tables.columns import Chunk, Column, ReadOptions, Table
from twinbayes.tables.delimited import find_decimal
from twinbayes.tables.text_files import read_text

PARQUET_CELLS = 2**21
_SAMPLE_ROWS = 400


def _sheet_text(cell: Any) -> str:
    return str(cell).upper() if isinstance(cell, bool) else label_of(cell)


def open_workbook(path: Path, source: str, options: ReadOptions) -> Table:
    """Read the named sheet; by default the first with an expected column, or with anything."""
    import python_calamine as calamine

    limits.WHOLE_FILE_BYTES.enforce(path.stat().st_size, source)
    try:
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        names = book.sheet_names
        if options.sheet is not None:
            by_number = {str(number): name for number, name in enumerate(names, start=1)}
            chosen = options.sheet if options.sheet in names else by_number.get(options.sheet)
            if chosen is None:
                raise unknown_name("sheet", options.sheet, names)
        else:
            chosen = max(names, key=lambda name: _promise(book, name, options))
        typed = book.get_sheet_by_name(chosen).to_python()
    except calamine.CalamineError as error:
        raise InputError(f"cannot read {source} as a workbook: {error}") from error
    rows = [[_sheet_text(cell) for cell in row] for row in typed]
    found = layout.find_layout(rows[:_SAMPLE_ROWS], options, source)
    if options.sheet is None and len(names) > 1:
        found.notes.append(f"{source}: read the sheet {chosen!r} of {names} (see --sheet)")
    written = [[cell for cell in row if isinstance(cell, str)] for row in typed[:_SAMPLE_ROWS]]
    decimal = options.decimal or find_decimal(written, ",", source, found.notes)
    body = [
        [
            text.replace(".", decimal) if isinstance(cell, float) else text
            for cell, text in zip(*pair, strict=True)
        ]
        for pair in zip(typed[found.body :], rows[found.body :], strict=True)
    ]
    columns = {
        name: Column.of_text((row[k] for row in body), decimal)
        for k, name in enumerate(found.names)
    }
    return Table.in_memory(
        Chunk(len(body), columns, source), notes=found.notes, unnamed=found.unnamed
    )


def _promise(book: Any, name: str, options: ReadOptions) -> tuple[bool, bool]:
    top = [[*map(_sheet_text, row)] for row in book.get_sheet_by_name(name).to_python(nrows=40)]
    return layout.named_row(top, options.expected) is not None, any(map(layout.filled, top))


def is_arff(start: str) -> bool:
    return bool(re.match(r"(?:\s*%.*\n)*\s*@relation\b", start, re.IGNORECASE))


def open_arff(path: Path, source: str, options: ReadOptions) -> Table:
    import arff

    limits.WHOLE_FILE_BYTES.enforce(path.stat().st_size, source)
    head, marker, body = (
        *re.split(r"(?im)^(\s*@data)", read_text(path, source, options.encoding), maxsplit=1),
        "",
        "",
    )[:3]
    # Weka reads tabs, dates and ranges in a header; the library does not.
    head = re.sub(r"(?im)^\s*(@\w+)\s+", r"\1 ", head)
    head = re.sub(r"(?im)^(@attribute \S+)\s+date\b.*", r"\1 string", head)
    head = re.sub(r"(?im)^(@attribute .*\s(?:real|integer|numeric))\s*\[.*", r"\1", head)
    try:
        loaded = arff.loads(f"{head}\n{marker.strip()}{body}", encode_nominal=True)
    except (arff.ArffException, ValueError, IndexError) as error:
        raise InputError(f"cannot read {source} as ARFF: {error}") from error
    columns = {}
    for position, (name, kind) in enumerate(loaded["attributes"]):
        values = [row[position] for row in loaded["data"]]
        if isinstance(kind, list):
            codes = np.array([-1 if value is None else value for value in values], dtype=np.int32)
            columns[name] = Column(
                codes, [str(level) for level in kind], literal=True, declared=True
            )
        else:
            columns[name] = Column.of_text("" if v is None else label_of(v) for v in values)
    return Table.in_memory(Chunk(len(loaded["data"]), columns, source))


def open_parquet(path: Path, source: str, partition: dict[str, str]) -> Table:
    """`partition` holds the columns that a folder name gives, the same in every row."""
    import pyarrow as pa
    import pyarrow.parquet

    def unreadable(error: Exception) -> InputError:
        return InputError(f"cannot read {source} as Parquet: {error}")

    try:
        schema = pa.parquet.read_schema(path)
    except (OSError, pa.ArrowException) as error:
        raise unreadable(error) from error
    names = [
        name
        for name in schema.names
        if not re.fullmatch(r"__(index_level_\d+|null_dask_index)__", name)
    ]
    layout.refuse_repeated(names, source)
    declared = {field.name for field in schema if pa.types.is_dictionary(field.type)}
    constant = {name: value for name, value in partition.items() if name not in names}

    def read() -> Iterator[tuple[Chunk, float]]:
        start = 0
        try:
            with pa.parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
                for batch in file.iter_batches(max(1, PARQUET_CELLS // len(names)), columns=names):
                    columns = {n: _arrow_column(batch[n], n in declared) for n in names}
                    zeros = np.zeros(len(batch), np.int32)
                    columns |= {name: Column(zeros, [value]) for name, value in constant.items()}
                    chunk = Chunk(len(batch), columns, source, start)
                    start += len(batch)
                    yield chunk, start / file.metadata.num_rows
        except (OSError, pa.ArrowException) as error:
            raise unreadable(error) from error

    return Table(source, [*names, *constant], read)


def _arrow_column(array: Any, declared: bool) -> Column:
    import pyarrow as pa

    if pa.types.is_nested(array.type):
        array = pa.array([None if v is None else str(v) for v in array.to_pylist()], pa.string())
    if pa.types.is_null(array.type):
        return Column(np.full(len(array), -1), [])
    coded = array if declared else array.dictionary_encode()
    codes, kind = coded.indices.fill_null(-1).to_numpy(), coded.dictionary.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        column = Column(codes, coded.dictionary.to_numpy(zero_copy_only=False))
    else:
        column = Column(codes, [_sheet_text(value) for value in coded.dictionary.to_pylist()])
    return replace(column, declared=declared)
