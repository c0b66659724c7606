"""The arguments that many public functions share.

An option is declared once, as a keyword. Its annotation also makes it a flag and a suite's key.
"""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict

from typer import Option
from typer.models import OptionInfo

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

type FilePath = str | os.PathLike[str]
type TableData = pd.DataFrame | FilePath | Sequence[pd.DataFrame | FilePath]
type Scheduler = str | Client | None
# A column may be named by its number.
type Name = str | int
type Names = Name | Sequence[Name]
type Texts = str | Sequence[str]
# One case: a value by column, or a likelihood by column and state.
type Given = Mapping[str, object]
type Soft = Mapping[str, Mapping[str, float] | Mapping[int, float]]

KeepCase = Annotated[bool | None, Option("--keep-case", help="Keep Yes and yes apart.")]

_HEADER = "Without a header, columns are named 1, 2, ..."
_QUOTES = 'Whether " encloses a cell, or is a character like any other.'
_TOTALS = "Read a row that is labelled Total as a case."
_MISSING = "What marks a missing cell; repeat it. Replaces ?, NA, null..."
_SEQUENCE = "Each row's sequence; without --symbol, a whole sequence: a a b."


def column(text: str) -> OptionInfo:
    """Return a flag that names a column."""
    return Option(metavar="COL", help=text)


class FileKeywords(TypedDict, total=False):
    """How to open a table file. None leaves the choice to the reader."""

    sheet: Annotated[str | None, Option(help="A workbook's sheet, by name or number.")]
    header: Annotated[bool | None, Option("--header/--no-header", help=_HEADER)]
    delimiter: Annotated[str | None, Option(help="One character, if it is not found.")]
    quotes: Annotated[bool | None, Option("--quotes/--no-quotes", help=_QUOTES)]
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")]
    encoding: Annotated[str | None, Option(help="Such as shift-jis, if it is not found.")]
    keep_totals: Annotated[bool | None, Option("--keep-totals", help=_TOTALS)]


class SpellingKeywords(TypedDict, total=False):
    """What marks a missing cell, and whether ``Yes`` and ``yes`` differ."""

    missing: Annotated[Texts | None, Option(metavar="TEXT", help=_MISSING)]
    keep_case: KeepCase


class TableKeywords(FileKeywords, SpellingKeywords, total=False):
    """The keywords of every function that reads a table of cases."""


class SequenceKeywords(FileKeywords, total=False):
    """Which columns hold the sequences, and how to open a file."""

    symbol: Annotated[str | None, column("Each step's symbol, with a row per step.")]
    sequence: Annotated[str | None, column(_SEQUENCE)]
    state: Annotated[str | None, column("The states, where they were observed.")]
