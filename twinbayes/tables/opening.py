"""Opens whatever a user calls a table."""

import atexit
import glob
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from analytic.spec import InputError
from twinbayes.tables.cells import name_key
from twinbayes.tables.columns import Chunk, ReadOptions, Table
from twinbayes.tables.dataset import DataPart
from twinbayes.tables.formats import open_table
from twinbayes.tables.formats.parquet_folders import files_in, partition_of, without_summaries
from twinbayes.tables.table_file import TableFile
from twinbayes.tables.text_files import open_bytes
from twinbayes.tables.totals import without_totals


class FilePart(TableFile):
    """One file, not yet opened, so that it can be sent to a worker."""

    @cached_property
    def table(self) -> Table:
        return _cleaned(_without_blank_end(open_table(self)), self.options)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "table"}


@dataclass(frozen=True, eq=False)
class MemoryPart:
    chunk: Chunk
    options: ReadOptions

    @cached_property
    def table(self) -> Table:
        return _cleaned(Table.in_memory(self.chunk), self.options)


def _cleaned(table: Table, options: ReadOptions) -> Table:
    table = _with_expected_names(table, options.expected)
    return table if options.keep_totals else without_totals(table)


def _without_blank_end(table: Table) -> Table:
    """Drop the blank rows that an editor or a spreadsheet leaves below a table."""

    def read() -> Iterator[tuple[Chunk, float]]:
        held: list[tuple[Chunk, float]] = []
        for chunk, done in table.read():
            blank = chunk.blank_rows()
            if blank.all():
                held.append((chunk, done))
                continue
            yield from held
            end = chunk.size - int(blank[::-1].argmin())
            held = [(chunk.take(slice(end, None)), done)] if blank[-1] else []
            yield chunk.take(slice(end)) if blank[-1] else chunk, done

    return replace(table, read=read)


def _with_expected_names(table: Table, expected: Sequence[str]) -> Table:
    """Rename a column such as ``freq``, if ``Freq`` is expected and no other column could be it."""
    present, wanted = set(table.names), set(expected)
    spare = [name for name in table.names if name not in wanted]
    renamed = {}
    for name in (name for name in expected if name not in present):
        alike = [other for other in spare if name_key(other) == name_key(name)]
        if len(alike) > 1:
            raise InputError(f"{table.source}: {name!r} could be any of the columns {alike}")
        if alike:
            renamed[alike[0]] = name
            table.notes.append(f"{table.source}: the column {alike[0]!r} was read as {name!r}")
            spare.remove(alike[0])
    if not renamed:
        return table

    def read() -> Iterator[tuple[Chunk, float]]:
        for chunk, done in table.read():
            columns = {renamed.get(name, name): x for name, x in chunk.columns.items()}
            yield replace(chunk, columns=columns), done

    return replace(table, names=[renamed.get(name, name) for name in table.names], read=read)


def parts_of(data: object, options: ReadOptions) -> list[DataPart]:
    """Return the parts of a DataFrame, a file, ``-``, a Parquet folder, a pattern or a list."""
    return _parts(data, options, alone=True)


def _parts(data: object, options: ReadOptions, *, alone: bool) -> list[DataPart]:
    if isinstance(data, Chunk):
        # An estimator's rows have a label each, and are all cases.
        return [MemoryPart(data, ReadOptions(keep_totals=True))]
    if isinstance(data, str | os.PathLike):
        return list(_files(os.fspath(data), options, alone=alone))
    if isinstance(data, Sequence) and data:
        alone = alone and len(data) == 1
        entries = without_summaries(data)
        return [part for entry in entries for part in _parts(entry, options, alone=alone)]
    import pandas as pd

    from twinbayes.tables.frames import columns_of

    if not isinstance(data, pd.DataFrame):
        raise InputError(f"a table must be a DataFrame or a path, not {type(data).__name__}")
    chunk = columns_of(data, [*map(str, data.columns)], options.decimal or options.model_decimal)
    return [MemoryPart(replace(chunk, decimal=options.decimal), options)]


def _files(name: str, options: ReadOptions, *, alone: bool) -> list[FilePart]:
    path = Path(name)
    if name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("nothing is piped to standard input")
        return [FilePart(_spooled(sys.stdin.buffer), "standard input", options)]
    if path.exists() and not (path.is_file() or path.is_dir()):
        with open_bytes(path, name) as (_, pipe):
            return [FilePart(_spooled(pipe), name, options)]
    # Windows shells leave patterns to the program.
    matches = [] if path.exists() else sorted(glob.glob(name, recursive=True))  # noqa: PTH207
    if not matches:
        return _at(name, options, alone=alone)
    # A pattern with ** matches both a folder and the files in it.
    found = (_at(match, options, alone=False) for match in without_summaries(matches))
    return list({part.path: part for parts in found for part in parts}.values())


def _at(name: str, options: ReadOptions, *, alone: bool) -> list[FilePart]:
    """Return a file, or a folder's files. Among others, its own path may name its partition."""
    path = Path(name)
    base = path if alone else Path()
    if path.is_dir():
        return [FilePart(**vars(file)) for file in files_in(path, options, base)]
    return [FilePart(path.absolute(), name, options, partition_of(path, base))]


def _spooled(stream: IO[bytes]) -> Path:
    """Copy a stream to a file, since fitting reads a table more than once."""
    with NamedTemporaryFile(prefix="twinbayes-", delete=False) as copy:
        atexit.register(Path(copy.name).unlink, missing_ok=True)
        shutil.copyfileobj(stream, copy)
    return Path(copy.name)
