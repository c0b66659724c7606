"""The options that say which model to fit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from analytic.spec import InputError

Names = list[str] | None


def _columns(text: str) -> Any:
    return Option(metavar="COL", help=f"{text} Repeat it for more.")


Ignore = Annotated[Names, _columns("Leave a column out.")]
Categorical = Annotated[Names, _columns("Read a column as levels.")]
Bins = Annotated[int | None, Option(help="Cut numeric columns into this many bins.")]


def split_assignment(text: str, shape: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{text!r} should read {shape}")
    return name.strip(), value.strip()


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{text!r} is not a number") from None


@dataclass(frozen=True, kw_only=True)
class ModelFlags:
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
    numeric: Annotated[Names, _columns("Read a column as measurements.")] = None
    counts: Annotated[Names, _columns("Read a column as Poisson counts.")] = None
    text: Annotated[Names, _columns("Read a column as bags of words.")] = None
    levels: Annotated[Names, Option(metavar="COL=A,B", help="Declare levels, seen or not.")] = None
    bins: Bins = None
    numeric_prior: Annotated[
        Names, Option(metavar="COL=MEAN,SD", help="Set the scale of a numeric prior.")
    ] = None
    text_predictive: Annotated[
        Literal["exact", "plug-in"] | None, Option(help="[default: exact]")
    ] = None
    arc_prior: Annotated[
        Names, Option(metavar="[ARC=]P", help="For averaged and augmented.  [default: 0.5]")
    ] = None
    expert: Annotated[Names, Option(metavar="ARC", help="An arc that an expert expects.")] = None
    penalty: Annotated[
        float | None, Option(help="The prior's factor, at most 1, per arc unlike the expert's.")
    ] = None
    root: Annotated[
        str | None, Option(metavar="COL", help="For tan.  [default: the first feature]")
    ] = None
    require: Annotated[Names, Option(metavar="A->B", help="An arc that augmented must have.")] = (
        None
    )
    forbid: Annotated[
        Names, Option(metavar="A->B", help="An arc that augmented must not have.")
    ] = None
    max_parents: Annotated[
        int | None, Option(help="For augmented, besides the class.  [default: 2]")
    ] = None
    method: Annotated[
        Literal["auto", "enumerate", "em", "mcmc", "counts"] | None,
        Option(help="For missing labels, missing parents and hidden nodes.  [default: auto]"),
    ] = None

    def options(self) -> dict[str, Any]:
        """Return the options that were given, as `twinbayes.fit` takes them."""
        levels = (split_assignment(text, "COL=A,B") for text in self.levels or ())
        scales = (split_assignment(text, "COL=MEAN,SD") for text in self.numeric_prior or ())
        arcs = (text.rpartition("=") for text in self.arc_prior or ())
        given = vars(self) | {
            "levels": {
                name: [level.strip() for level in value.split(",")] for name, value in levels
            },
            "numeric_prior": {name: [*map(number, value.split(","))] for name, value in scales},
            "arc_prior": {name.strip() or "*": number(value) for name, _, value in arcs},
        }
        return {name: value for name, value in given.items() if value not in (None, [], {})}


Structure = Annotated[
    str | None,
    Option(
        help=(
            "naive (the default), independent, averaged, tan, kdb:K, aode, "
            "augmented, context or hierarchical."
        )
    ),
]
Scheduler = Annotated[
    str | None, Option(metavar="local|ADDRESS", help="Spread the work over a Dask cluster.")
]
Seed = Annotated[int, Option(help="The random seed.")]
JsonFile = Annotated[Path | None, Option(metavar="F", help="Write the result as JSON.")]
PlotFile = Annotated[Path | None, Option(metavar="F.png", help="Write a figure: png, svg or pdf.")]
CsvFile = Annotated[
    Path | None, Option("--output", "-o", metavar="F.csv", help="[default: standard output]")
]
Level = Annotated[float, Option(help="The level of the credible intervals.")]
