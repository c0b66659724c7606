"""A file that holds a table, as each format is given it."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO

from analytic.spec import InputError
from twinbayes.tables.columns import ReadOptions
from twinbayes.tables.text_files import GUESSED, find_encoding, open_bytes


@dataclass(frozen=True, eq=False)
class TableFile:
    """`source` names the file in messages.

    For a file of a Parquet folder, `partition` has a value for each column that the file itself may
    lack, and `notes` says what was found on the way to it.
    """

    path: Path
    source: str
    options: ReadOptions
    partition: dict[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def starts_with(self, *signatures: bytes) -> bool:
        with open_bytes(self.path, self.source) as (stream, _):
            return stream.read(max(map(len, signatures))).startswith(signatures)

    @cached_property
    def encoding(self) -> str:
        encoding = self.options.encoding or find_encoding(self.path, self.source)
        if encoding is None:
            raise InputError(f"{self.source} is not a text table, or needs its --encoding named")
        return encoding

    def encoding_notes(self) -> list[str]:
        guess = None if self.options.encoding else GUESSED.get(self.encoding)
        note = f"{self.source} is not UTF-8 and was read as {guess} (see --encoding)"
        return [note] if guess else []

    @contextmanager
    def open_text(self) -> Iterator[tuple[IO[str], IO[bytes]]]:
        """Yield text in which every line end has become a newline, and the file under it."""
        with open_bytes(self.path, self.source) as (stream, raw):
            yield io.TextIOWrapper(stream, self.encoding), raw
