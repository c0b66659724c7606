"""A table that is spread over Parquet files, in folders named ``key=value``."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path, PurePath
from urllib.parse import unquote

from analytic.spec import InputError
from twinbayes.tables.columns import ReadOptions
from twinbayes.tables.formats import parquet
from twinbayes.tables.table_file import TableFile

_SUFFIXES = (".parquet", ".parq", ".pq")
_SUMMARIES = ("_SUCCESS", "_metadata", "_common_metadata")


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
    try:
        # With a schema given, Arrow only lists: it would refuse a folder for a README in it.
        found = pa.dataset.dataset(folder.absolute(), pa.schema([]), ignore_prefixes=["."]).files
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"cannot read {folder}: {error}") from error
    below = sorted(Path(name).relative_to(folder.absolute()) for name in found)
    tables, others = [], []
    for path in (folder / steps for steps in below if not _is_bookkeeping(steps)):
        file = TableFile(path.absolute(), str(path), options)
        # A damaged file must be refused, not passed over.
        if path.suffix in _SUFFIXES or parquet.recognises(file):
            tables.append((path, file))
        else:
            others.append(path.name)
    if not tables:
        raise InputError(f"{folder} is a folder without Parquet files")
    skipped = f"{folder.absolute().name}: skipped {len(others)} file(s) that are not Parquet"
    notes = [f"{skipped}, such as {others[0]!r}"] if others else []
    partitions = {file: partition_of(path, base) for path, file in tables}
    names = chain(*(parquet.open_table(file).names for file in partitions), *partitions.values())
    gaps = dict.fromkeys(names, "")
    return [replace(file, partition=gaps | own, notes=notes) for file, own in partitions.items()]


def without_summaries[Entry](entries: Sequence[Entry]) -> Sequence[Entry]:
    """Drop what Spark and Dask write beside a table's files, which ``folder/*`` also matches."""

    def is_summary(entry: Entry) -> bool:
        return isinstance(entry, str | PurePath) and PurePath(entry).name in _SUMMARIES

    return [entry for entry in entries if not is_summary(entry)] or entries


def _is_bookkeeping(steps: PurePath) -> bool:
    """Whether it is the likes of ``_SUCCESS`` or ``_temporary``. A column may be named ``_id``."""
    return any(step.startswith("_") and "=" not in step for step in steps.parts)


def partition_of(path: Path, base: Path) -> dict[str, str]:
    """Return the columns that the folders from `base` to a file name. A null is empty."""
    steps = path.parts[len(base.parts) :]
    keys = dict.fromkeys(unquote(step.partition("=")[0]) for step in steps[:-1] if "=" in step)
    if not keys:
        return {}
    import pyarrow as pa
    import pyarrow.dataset

    # As text, so that the folder month=01 gives the level that a cell 01 does.
    hive = pa.dataset.HivePartitioning(pa.schema(dict.fromkeys(keys, pa.string())))
    try:
        values = pa.dataset.get_partition_keys(hive.parse("/".join(steps)))
    except (ValueError, pa.ArrowException) as error:
        raise InputError(f"cannot read the partition of {path}: {error}") from error
    return {key: values.get(key) or "" for key in keys}
