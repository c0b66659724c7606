"""Opens whatever a user calls a table."""

import atexit
import glob
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO
from urllib.parse import unquote

from analytic.spec import InputError
from twinbayes.tables.columns import Chunk, ReadOptions, Table
from twinbayes.tables.dataset import Part
from twinbayes.tables.formats import open_table
from twinbayes.tables.table_file import TableFile
from twinbayes.tables.text_files import open_bytes
from twinbayes.tables.totals import noting_totals

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class FilePart(TableFile):
    """One file, not yet opened, so that it can be sent to a worker."""

    @cached_property
    def table(self) -> Table:
        return noting_totals(open_table(self))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "table"}


@dataclass(frozen=True, eq=False)
class MemoryPart:
    chunk: Chunk

    @cached_property
    def table(self) -> Table:
        return noting_totals(Table.in_memory(self.chunk))


def parts_of(data: object, options: ReadOptions) -> list[Part]:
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


def _spooled(stream: IO[bytes]) -> Path:
    """Copy a stream to a file, since fitting reads a table more than once."""
    with NamedTemporaryFile(prefix="twinbayes-", delete=False) as copy:
        atexit.register(Path(copy.name).unlink, missing_ok=True)
        shutil.copyfileobj(stream, copy)
    return Path(copy.name)
