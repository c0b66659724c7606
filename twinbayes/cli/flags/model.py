"""The options that say which model to fit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option
from typer.models import OptionInfo

from analytic.networks.structures import DEFAULT, STRUCTURES, readers_of
from analytic.spec import InputError

Repeated = list[str] | None


def _columns(text: str) -> OptionInfo:
    return Option(metavar="COL", help=f"{text} Repeat it for more.")


def _readers(option: str) -> str:
    return " and ".join(readers_of(option))


def _structures() -> str:
    *names, last = (f"{name} (the default)" if name == DEFAULT else name for name in STRUCTURES)
    return f"{', '.join(names)} or {last}."


Ignore = Annotated[Repeated, _columns("Leave a column out.")]
Categorical = Annotated[Repeated, _columns("Read a column as levels.")]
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
    numeric: Annotated[Repeated, _columns("Read a column as measurements.")] = None
    counts: Annotated[Repeated, _columns("Read a column as Poisson counts.")] = None
    text: Annotated[Repeated, _columns("Read a column as bags of words.")] = None
    levels: Annotated[Repeated, Option(metavar="COL=A,B", help="Declare levels, seen or not.")] = (
        None
    )
    bins: Bins = None
    numeric_prior: Annotated[
        Repeated, Option(metavar="COL=MEAN,SD", help="Set the scale of a numeric prior.")
    ] = None
    text_predictive: Annotated[
        Literal["exact", "plug-in"] | None, Option(help="[default: exact]")
    ] = None
    arc_prior: Annotated[
        Repeated, Option(metavar="[ARC=]P", help=f"For {_readers('arc_prior')}.  [default: 0.5]")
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

    def options(self) -> dict[str, Any]:
        """Return the options that were given, as `twinbayes.fit` takes them."""
        levels = (split_assignment(text, "COL=A,B") for text in self.levels or ())
        scales = (split_assignment(text, "COL=MEAN,SD") for text in self.numeric_prior or ())
        arcs = (text.rpartition("=") for text in self.arc_prior or ())
        given = vars(self) | {
            "levels": {name: [*map(str.strip, value.split(","))] for name, value in levels},
            "numeric_prior": {name: [*map(number, value.split(","))] for name, value in scales},
            "arc_prior": {name.strip() or "*": number(value) for name, _, value in arcs},
        }
        return {name: value for name, value in given.items() if value not in (None, [], {})}


StructureFlag = Annotated[str | None, Option(help=_structures())]
SchedulerFlag = Annotated[
    str | None, Option(metavar="local|ADDRESS", help="Spread the work over a Dask cluster.")
]
KeepRows = Annotated[
    bool | None,
    Option(help="Save the incomplete rows, which update and validate need. They are your data."),
]
Seed = Annotated[int, Option(help="The random seed.")]
Level = Annotated[float, Option(help="The level of the credible intervals.")]
