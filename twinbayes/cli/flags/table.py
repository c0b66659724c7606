"""The options of every command that reads a table."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from typer import Option

from twinbayes.tables.cells import Spelling
from twinbayes.tables.columns import ReadOptions

_HEADER = "Without a header, columns are named 1, 2, ..."
_QUOTES = 'Whether " encloses a cell, or is a character like any other.'
_TOTALS = "Read a row that is labelled Total as a case."
_MISSING = "What marks a missing cell; repeat it. Replaces ?, NA, null..."

KeepCase = Annotated[bool, Option("--keep-case", help="Keep Yes and yes apart.")]


@dataclass(frozen=True, kw_only=True)
class FileFlags:
    sheet: Annotated[str | None, Option(help="A workbook's sheet, by name or number.")] = None
    header: Annotated[bool | None, Option("--header/--no-header", help=_HEADER)] = None
    delimiter: Annotated[str | None, Option(help="One character, if it is not found.")] = None
    quotes: Annotated[bool | None, Option("--quotes/--no-quotes", help=_QUOTES)] = None
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")] = None
    encoding: Annotated[str | None, Option(help="Such as shift-jis, if it is not found.")] = None
    keep_totals: Annotated[bool | None, Option("--keep-totals", help=_TOTALS)] = None

    def reading(self) -> ReadOptions:
        return ReadOptions(**self.options())

    def options(self) -> dict[str, Any]:
        delimiter = {"tab": "\t", "\\t": "\t"}.get(self.delimiter or "", self.delimiter)
        given = vars(self) | {"delimiter": delimiter}
        return {name: value for name, value in given.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class SpellingFlags:
    missing: Annotated[list[str] | None, Option(metavar="TEXT", help=_MISSING)] = None
    keep_case: KeepCase = False

    def spelling(self) -> Spelling:
        return Spelling(**self.options())

    def options(self) -> dict[str, Any]:
        given = {"missing": tuple(self.missing or ()), "keep_case": self.keep_case}
        return {name: value for name, value in given.items() if value}
