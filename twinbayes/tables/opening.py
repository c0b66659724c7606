"""Opens whatever a user calls a table."""

import atexit
import glob
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import unquote

from analytic.spec import InputError
from twinbayes.tables import formats
from twinbayes.tables.columns import Chunk, ReadOptions, Table
from twinbayes.tables.delimited import open_delimited
from twinbayes.tables.text_files import find_encoding, open_bytes, open_text

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True, eq=False)
class FilePart:
    """One file, not yet opened, so that it can be sent to a worker."""

    path: Path
    source: str
    options: ReadOptions
    partition: dict[str, str] = field(default_factory=dict)

    @cached_property
    def table(self) -> Table:
        with open_bytes(self.path, self.source) as (stream, _):
            magic = stream.read(4)
        if magic in _WORKBOOK_MAGIC:
            return formats.open_workbook(self.path, self.source, self.options)
        if self.options.sheet is not None:
            raise InputError(f"{self.source} is not a workbook, so it has no --sheet")
        if magic == b"PAR1":
            return formats.open_parquet(self.path, self.source, self.partition)
        encoding = find_encoding(self.path, self.source, self.options.encoding)
        with open_text(self.path, self.source, encoding) as (text, _):
            arff = formats.is_arff(text.read(2**18))
        return (formats.open_arff if arff else open_delimited)(self.path, self.source, self.options)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "table"}


@dataclass(frozen=True, eq=False)
class MemoryPart:
    chunk: Chunk

    @cached_property
    def table(self) -> Table:
        return Table.in_memory(self.chunk)


type Part = FilePart | MemoryPart


def parts_of(data: Any, options: ReadOptions) -> list[Part]:
    """Return the parts of a DataFrame, a file, ``-``, a Parquet folder, a pattern or a list."""
    if isinstance(data, Chunk):
        return [MemoryPart(data)]
    if isinstance(data, str | os.PathLike):
        return list(_files(os.fspath(data), options))
    if isinstance(data, Sequence) and data:
        return [part for entry in data for part in parts_of(entry, options)]
    import pandas as pd

    from twinbayes.tables.frames import columns_of

    if not isinstance(data, pd.DataFrame):
        raise InputError(f"a table must be a DataFrame or a path, not {type(data).__name__}")
    return [MemoryPart(columns_of(data, [*map(str, data.columns)]))]


def _files(name: str, options: ReadOptions) -> Sequence[FilePart]:
    path = Path(name)
    if name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("nothing is piped to standard input")
        return [FilePart(_spooled(sys.stdin.buffer), "standard input", options)]
    if path.is_dir():
        return _folder(path, options)
    if path.exists() and not path.is_file():
        with open_bytes(path, name) as (_, pipe):
            return [FilePart(_spooled(pipe), name, options)]
    # Windows shells leave patterns to the program.
    matches = [name] if path.exists() else sorted(glob.glob(name)) or [name]  # noqa: PTH207
    return [FilePart(Path(match).absolute(), match, options) for match in matches]


def _folder(folder: Path, options: ReadOptions) -> list[FilePart]:
    parts = []
    for path in sorted(folder.rglob("*")):
        steps = path.relative_to(folder).parts
        hidden = any(step.startswith((".", "_")) and "=" not in step for step in steps)
        if path.suffix in (".parquet", ".parq", ".pq") and path.is_file() and not hidden:
            pairs = (map(unquote, step.split("=", 1)) for step in steps[:-1] if "=" in step)
            partition = {key: "" if value == _NULL_PARTITION else value for key, value in pairs}
            parts.append(FilePart(path.absolute(), str(path), options, partition))
    if not parts:
        raise InputError(f"{folder} is a folder without Parquet files")
    return parts


def _spooled(stream: Any) -> Path:
    """Copy a stream to a file, since fitting reads a table more than once."""
    with NamedTemporaryFile(prefix="twinbayes-", delete=False) as copy:
        atexit.register(Path(copy.name).unlink, missing_ok=True)
        shutil.copyfileobj(stream, copy)
    return Path(copy.name)
