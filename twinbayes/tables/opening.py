"""Opens whatever a user calls a table, and clears it of the rows that are no cases."""

import atexit
import glob
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from analytic.spec import InputError
from twinbayes.tables.cells import name_key
from twinbayes.tables.columns import Chunk, ReadOptions, Table
from twinbayes.tables.formats import format_of, parquet
from twinbayes.tables.text_files import TableFile, open_bytes
from twinbayes.tables.totals import without_totals

_SUMMARIES = ("_SUCCESS", "_metadata", "_common_metadata")


@dataclass(frozen=True, eq=False)
class DataPart:
    """A file or a frame: what one worker counts. It is sent to the worker unopened."""

    content: TableFile | Chunk
    options: ReadOptions

    @cached_property
    def table(self) -> Table:
        if isinstance(self.content, Chunk):
            table = Table.in_memory(self.content, [])
        else:
            table = format_of(self.content).open_table(self.content)
            table = replace(table, read=partial(_without_blank_end, table))
        table = _with_expected_names(table, self.options.expected)
        return table if self.options.keep_totals else without_totals(table)

    def __getstate__(self) -> dict[str, object]:
        return {"content": self.content, "options": self.options}


def _without_blank_end(table: Table) -> Iterator[Chunk]:
    """Drop the blank rows that an editor or a spreadsheet leaves below a table."""
    held: list[Chunk] = []
    for chunk in table.read():
        blank = chunk.blank_rows()
        if blank.all():
            held.append(chunk)
            continue
        yield from held
        end = chunk.size - int(blank[::-1].argmin())
        held = [chunk.take(slice(end, None))] if blank[-1] else []
        yield chunk.take(slice(end)) if blank[-1] else chunk


def _with_expected_names(table: Table, expected: Sequence[str]) -> Table:
    """Rename a column such as ``freq``, if ``Freq`` is expected and no other column could be it."""
    names, present, wanted = list(table.names), set(table.names), set(expected)
    for name in (name for name in expected if name not in present):
        alike = [x for x in names if x not in wanted and name_key(x) == name_key(name)]
        if len(alike) > 1:
            raise InputError(f"{table.source}: {name!r} could be any of the columns {alike}")
        if alike:
            names[names.index(alike[0])] = name
            table.notes.append(f"{table.source}: the column {alike[0]!r} was read as {name!r}")

    def read() -> Iterator[Chunk]:
        for chunk in table.read():
            yield replace(chunk, columns=dict(zip(names, chunk.columns.values(), strict=True)))

    return replace(table, names=names, read=read)


def parts_of(data: object, options: ReadOptions, *, alone: bool = True) -> list[DataPart]:
    """Return the parts of a DataFrame, of what `files_of` takes, or of a list of those."""
    if isinstance(data, Chunk):
        # An estimator's rows have a label each, and are all cases.
        return [DataPart(data, ReadOptions(keep_totals=True))]
    if isinstance(data, str | os.PathLike):
        return [DataPart(file, options) for file in files_of(os.fspath(data), options, alone=alone)]
    if isinstance(data, Sequence) and data:
        entries, alone = _without_summaries(data), alone and len(data) == 1
        return [part for entry in entries for part in parts_of(entry, options, alone=alone)]
    import pandas as pd

    from twinbayes.tables.frames import columns_of

    if not isinstance(data, pd.DataFrame):
        raise InputError(f"a table must be a DataFrame or a path, not {type(data).__name__}")
    chunk = columns_of(data, [*map(str, data.columns)], options.decimal or options.model_decimal)
    return [DataPart(chunk, options)]


def files_of(name: str, options: ReadOptions, *, alone: bool = True) -> list[TableFile]:
    """Return the files that a path, ``-``, a Parquet folder or a pattern stands for.

    Unless it is `alone`, the folders of the path itself may name a partition.
    """
    if name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("nothing is piped to standard input")
        return [TableFile(_spooled(sys.stdin.buffer), "standard input", options)]
    path = Path(name)
    base = path if alone else Path()
    if path.is_dir():
        return parquet.files_in(path, options, base)
    if path.exists() and not path.is_file():
        with open_bytes(path, name) as (_, pipe):
            return [TableFile(_spooled(pipe), name, options)]
    # Windows shells leave patterns to the program.
    matches = [] if path.exists() else sorted(glob.glob(name, recursive=True))  # noqa: PTH207
    # A link to nowhere matches itself, and is refused when it is opened.
    if not matches or name in matches:
        return [parquet.file_at(path, name, options, base)]
    # A pattern with ** matches both a folder and the files in it.
    paths = ("./-" if match == "-" else match for match in _without_summaries(matches))
    found = (files_of(match, options, alone=False) for match in paths)
    return list({file.path: file for files in found for file in files}.values())


def _without_summaries[Entry](entries: Sequence[Entry]) -> Sequence[Entry]:
    """Drop what Spark and Dask write beside a table's files, which ``folder/*`` also matches."""
    others = [x for x in entries if not (isinstance(x, str | Path) and Path(x).name in _SUMMARIES)]
    return others or entries


def _spooled(stream: IO[bytes]) -> Path:
    """Copy a stream to a file, since fitting reads a table more than once."""
    with NamedTemporaryFile(prefix="twinbayes-", delete=False) as copy:
        atexit.register(Path(copy.name).unlink, missing_ok=True)
        shutil.copyfileobj(stream, copy)
    return Path(copy.name)
