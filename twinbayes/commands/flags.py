"""The flags that several commands share. One that is None was not given, and is not passed on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from typer import Argument, Option
from typer.models import OptionInfo

from twinbayes import parsing
from twinbayes.commands.signatures import Output
from twinbayes.parsing import Parsed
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
Level = Annotated[float, Option(help="The level of the credible intervals.")]
Observations = Annotated[Repeated, Option(metavar="COL=VALUE", help="An observation; repeat it.")]
Cluster = Annotated[
    str | None, Option(metavar="local|ADDRESS", help="Spread the work over a Dask cluster.")
]


def _setting(name: str, text: str) -> OptionInfo:
    return Option(help=f"{text}  [default: {getattr(Settings, name)}]")


class CheckFlags(TypedDict, total=False):
    """The check options, which become `Settings`."""

    seed: Annotated[int | None, _setting("seed", "The random seed.")]
    draws: Annotated[int | None, _setting("draws", "Draws per chain; a retest doubles them.")]
    chains: Annotated[int | None, _setting("chains", "The number of chains.")]
    sampler: Annotated[Literal["nutpie", "pymc"] | None, _setting("sampler", "Whose NUTS.")]
    form: Annotated[
        Literal["flat", "readable"] | None, _setting("form", "Which PyMC form to sample.")
    ]
    margin: Annotated[
        float | None, _setting("margin", "The coarsest resolution that can agree, in sds.")
    ]
    density_only: Annotated[bool | None, Option("--density-only", help="Check without sampling.")]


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
