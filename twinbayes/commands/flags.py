"""The flags that several commands share. One that is None was not given, and is not passed on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option
from typer.models import OptionInfo

from analytic.networks.structures import DEFAULT, STRUCTURES, readers_of
from twinbayes import parsing
from twinbayes.commands.signatures import Output, Parsed
from validation.core.settings import Settings

Repeated = list[str] | None

TableIn = Annotated[Path, Argument(metavar="TABLE")]
ModelOut = Annotated[
    Path, Option("--output", "-o", metavar="MODEL.json", help="Where to write the model."), Output()
]
JsonFile = Annotated[Path | None, Option(metavar="F", help="Write the result as JSON."), Output()]
Report = Annotated[Path | None, Option(metavar="F.html", help="Write an HTML report."), Output()]
CsvFile = Annotated[
    Path | None,
    Option("--output", "-o", metavar="F.csv", help="[default: standard output]"),
    Output(),
]
Seed = Annotated[int, Option(help="The random seed.")]
Level = Annotated[float, Option(help="The level of the credible intervals.")]
Observations = Annotated[Repeated, Option(metavar="COL=VALUE", help="An observation; repeat it.")]
KeepCase = Annotated[bool | None, Option("--keep-case", help="Keep Yes and yes apart.")]
Cluster = Annotated[
    str | None, Option(metavar="local|ADDRESS", help="Spread the work over a Dask cluster.")
]


def _setting(name: str, text: str) -> OptionInfo:
    return Option(help=f"{text}  [default: {getattr(Settings, name)}]")


@dataclass(frozen=True, kw_only=True)
class CheckFlags:
    """The check options, which become `Settings`."""

    seed: Annotated[int | None, _setting("seed", "The random seed.")] = None
    draws: Annotated[int | None, _setting("draws", "Draws per chain; a retest doubles them.")] = (
        None
    )
    chains: Annotated[int | None, _setting("chains", "The number of chains.")] = None
    sampler: Annotated[Literal["nutpie", "pymc"] | None, _setting("sampler", "Whose NUTS.")] = None
    form: Annotated[
        Literal["flat", "readable"] | None, _setting("form", "Which PyMC form to sample.")
    ] = None
    margin: Annotated[
        float | None, _setting("margin", "The coarsest resolution that can agree, in sds.")
    ] = None
    density_only: Annotated[
        bool | None, Option("--density-only", help="Check without sampling.")
    ] = None


_HEADER = "Without a header, columns are named 1, 2, ..."
_DELIMITER = "One character, if it is not found."
_QUOTES = 'Whether " encloses a cell, or is a character like any other.'
_TOTALS = "Read a row that is labelled Total as a case."
_MISSING = "What marks a missing cell; repeat it. Replaces ?, NA, null..."


def _with_tab(delimiter: str | None) -> str | None:
    return "\t" if delimiter in ("tab", "\\t") else delimiter


@dataclass(frozen=True, kw_only=True)
class FileFlags:
    """How to open a table file."""

    sheet: Annotated[str | None, Option(help="A workbook's sheet, by name or number.")] = None
    header: Annotated[bool | None, Option("--header/--no-header", help=_HEADER)] = None
    delimiter: Annotated[str | None, Option(help=_DELIMITER, callback=_with_tab)] = None
    quotes: Annotated[bool | None, Option("--quotes/--no-quotes", help=_QUOTES)] = None
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")] = None
    encoding: Annotated[str | None, Option(help="Such as shift-jis, if it is not found.")] = None
    keep_totals: Annotated[bool | None, Option("--keep-totals", help=_TOTALS)] = None


@dataclass(frozen=True, kw_only=True)
class TableFlags(FileFlags):
    """How to open a table of cases, and how to read its cells."""

    missing: Annotated[Repeated, Option(metavar="TEXT", help=_MISSING)] = None
    keep_case: KeepCase = None


def _columns(text: str) -> OptionInfo:
    return Option(metavar="COL", help=f"{text} Repeat it for more.")


def _readers(option: str) -> str:
    return " and ".join(readers_of(option))


def _structures() -> str:
    *names, last = (f"{name} (the default)" if name == DEFAULT else name for name in STRUCTURES)
    return f"{', '.join(names)} or {last}."


Structure = Annotated[str | None, Option(help=_structures())]
Ignore = Annotated[Repeated, _columns("Leave a column out.")]
Categorical = Annotated[Repeated, _columns("Read a column as levels.")]
Bins = Annotated[int | None, Option(help="Cut numeric columns into this many bins.")]


@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    """Which network to fit, besides its structure."""

    target: Annotated[str | None, Option(metavar="COL", help="The column to predict.")] = None
    network: Annotated[
        Path | None, Option(metavar="F.toml", help="A structure and priors written by hand.")
    ] = None
    prior: Annotated[
        str | None, Option(help="k2 (the default), jeffreys, alpha:A, bdeu:S, m:M or ml.")
    ] = None
    weight: Annotated[str | None, Option(metavar="COL", help="A column of counts.")] = None
    ignore: Ignore = None
    categorical: Categorical = None
    numeric: Annotated[Repeated, _columns("Read a column as measurements.")] = None
    counts: Annotated[Repeated, _columns("Read a column as Poisson counts.")] = None
    text: Annotated[Repeated, _columns("Read a column as bags of words.")] = None
    levels: Annotated[
        dict[str, list[Any]] | None,
        Option(metavar="COL=A,B", help="Declare levels, seen or not."),
        Parsed(parsing.levels),
    ] = None
    bins: Bins = None
    numeric_prior: Annotated[
        dict[str, list[float]] | None,
        Option(metavar="COL=MEAN,SD", help="Set the scale of a numeric prior."),
        Parsed(parsing.numeric_priors),
    ] = None
    text_predictive: Annotated[
        Literal["exact", "plug-in"] | None, Option(help="[default: exact]")
    ] = None
    arc_prior: Annotated[
        float | dict[str, float] | None,
        Option(metavar="[ARC=]P", help=f"For {_readers('arc_prior')}.  [default: 0.5]"),
        Parsed(parsing.arc_priors),
    ] = None
    expert: Annotated[Repeated, Option(metavar="ARC", help="An arc that an expert expects.")] = None
    penalty: Annotated[
        float | None, Option(help="The prior's factor, at most 1, per arc unlike the expert's.")
    ] = None
    root: Annotated[
        str | None,
        Option(metavar="COL", help=f"For {_readers('root')}.  [default: the first feature]"),
    ] = None
    require: Annotated[
        Repeated, Option(metavar="A->B", help=f"An arc that {_readers('require')} must have.")
    ] = None
    forbid: Annotated[
        Repeated, Option(metavar="A->B", help=f"An arc that {_readers('forbid')} must not have.")
    ] = None
    max_parents: Annotated[
        int | None, Option(help=f"For {_readers('max_parents')}, besides the class.  [default: 2]")
    ] = None
    method: Annotated[
        Literal["auto", "enumerate", "em", "mcmc", "counts"] | None,
        Option(help="For missing labels, missing parents and hidden nodes.  [default: auto]"),
    ] = None


_DRAWS_FILE = (
    "Test these draws, and sample nothing: a table, CmdStan's CSV, CODA, netCDF or zarr. "
    "Repeat it, or quote a pattern."
)
_RENAME = "Give a variable of the draws the name that the check has for it; repeat it."
DrawsFile = Annotated[list[Path] | None, Option(metavar="FILE", help=_DRAWS_FILE)]
Rename = Annotated[
    dict[str, str] | None, Option(metavar="OLD=NEW", help=_RENAME), Parsed(parsing.new_names)
]


def _pairs(text: str) -> OptionInfo:
    return Option(metavar="NAME=VALUE,...", help=text)


_PRIOR = _pairs(
    "The prior's parameters, or reference, jeffreys, flat or haldane. For a mixture, repeat it "
    "with a weight=."
)
_DATA = Option(metavar="<str>", help="Inline data: 3,0,5 or, for rows, '1,2;3,4'.")
_SUMMARY = _pairs("Sufficient statistics in place of the data.")
_KNOWN = _pairs(
    "Known parameters. Trials, exposure, sd, censored and weights may be a list or a column."
)
_CLAIM = _pairs("Posterior parameters that you derived; for a mixture, once for each component.")
_Fields = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class FamilyFlags:
    """A conjugate family, its prior and its data: inline, in columns of a table, or a summary."""

    family: Annotated[str, Argument(help="Such as gamma-poisson; all are listed below.")]
    table: Annotated[Path | None, Argument(help="A table, or - for standard input.")] = None
    prior: Annotated[str | _Fields | list[_Fields], _PRIOR, Parsed(parsing.prior)]
    data: Annotated[list[Any] | None, _DATA, Parsed(parsing.data)] = None
    summary: Annotated[_Fields | None, _SUMMARY, Parsed(parsing.parameters)] = None
    column: Annotated[Repeated, Option(help="The data's column; repeat for rows.")] = None
    known: Annotated[_Fields | None, _KNOWN, Parsed(parsing.parameters)] = None
    claim: Annotated[_Fields | list[_Fields] | None, _CLAIM, Parsed(parsing.components)] = None
    digits: Annotated[int | None, Option(help="Take the claim as rounded to so many.")] = None
    predictor: Annotated[Repeated, Option(help="A regression's column; repeat it.")] = None
    intercept: Annotated[bool, Option(help="Whether a regression has one.")] = True
    draws_file: DrawsFile = None
    rename: Rename = None
