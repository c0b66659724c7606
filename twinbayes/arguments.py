"""The types of the arguments that many public functions share."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypedDict

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

type FilePath = str | os.PathLike[str]
type TableData = pd.DataFrame | FilePath | Sequence[pd.DataFrame | FilePath]
type Scheduler = str | Client | None
# A column may be named by its number.
type Names = str | int | Sequence[str | int]
# One case: a value by column, or a likelihood by column and state.
type Given = Mapping[str, object]
type Soft = Mapping[str, Mapping[str, float] | Mapping[int, float]]


class FileKeywords(TypedDict, total=False):
    """How to open a table file. None leaves the choice to the reader."""

    sheet: str | None
    header: bool | None
    delimiter: str | None
    quotes: bool | None
    decimal: str | None
    encoding: str | None
    keep_totals: bool | None


class SpellingKeywords(TypedDict, total=False):
    """What marks a missing cell, and whether ``Yes`` and ``yes`` differ."""

    missing: str | Sequence[str] | None
    keep_case: bool | None


class TableKeywords(FileKeywords, SpellingKeywords, total=False):
    """The keywords of every function that reads a table of cases."""
