"""What a call has to say about its data, besides its answer."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

#: How a note begins if it says that columns were not used.
LEFT_OUT = "left out"

_ROOT = Path(__file__).parent.parent
_OUR_FOLDERS = tuple(f"{_ROOT / package}{os.sep}" for package in ("twinbayes", "validation"))


def warn(notes: Iterable[str]) -> None:
    """Give each note as a warning that points at the user's own line."""
    for note in notes:
        warnings.warn(note, skip_file_prefixes=_OUR_FOLDERS)
