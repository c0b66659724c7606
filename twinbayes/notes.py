"""What a call has to say about its data, besides its answer."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Self

LEFT_OUT = "left-out"

_ROOT = Path(__file__).parent.parent
_OUR_FOLDERS = tuple(f"{_ROOT / package}{os.sep}" for package in ("twinbayes", "validation"))


class Note(str):
    """A note with a code, so that no logic has to read its words."""

    code: str

    @classmethod
    def of(cls, code: str, text: str) -> Self:
        note = cls(text)
        note.code = code
        return note


def with_code(code: str, notes: Iterable[str]) -> list[str]:
    return [str(note) for note in notes if isinstance(note, Note) and note.code == code]


def warn(notes: Iterable[str]) -> None:
    """Give each note as a warning that points at the user's own line."""
    for note in notes:
        warnings.warn(note, skip_file_prefixes=_OUR_FOLDERS)
