"""A file that holds a table, as each format is given it."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO

from twinbayes.tables.columns import ReadOptions
from twinbayes.tables.text_files import GUESSED, find_encoding, open_bytes, open_text


@dataclass(frozen=True, eq=False)
class TableFile:
    """`source` names the file in messages. `partition` holds the columns that its folders name."""

    path: Path
    source: str
    options: ReadOptions
    partition: dict[str, str] = field(default_factory=dict)

    def starts_with(self, *signatures: bytes) -> bool:
        with open_bytes(self.path, self.source) as (stream, _):
            return stream.read(max(map(len, signatures))).startswith(signatures)

    @cached_property
    def encoding(self) -> str:
        return find_encoding(self.path, self.source, self.options.encoding)

    def encoding_notes(self) -> list[str]:
        guess = None if self.options.encoding else GUESSED.get(self.encoding)
        note = f"{self.source} is not UTF-8 and was read as {guess} (see --encoding)"
        return [note] if guess else []

    def open_text(self) -> AbstractContextManager[tuple[IO[str], IO[bytes]]]:
        return open_text(self.path, self.source, self.encoding)
