"""The options of a fit: as keywords, and as the checked record that they become."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal, Self, get_args

from typer import Option

from analytic.networks.structures import DEFAULT, STRUCTURES, readers_of, structure_named
from analytic.networks.structures.base import StructureOptions
from analytic.spec import InputError, Prior, require_known
from twinbayes import parsing
from twinbayes.arguments import FilePath, Name, Names, TableKeywords, Texts, column
from twinbayes.parsing import Parsed
from twinbayes.tables.cells import Spelling
from twinbayes.tables.columns import ReadOptions
from validation.core.keywords import split
from validation.core.settings import Settings

Method = Literal["auto", "enumerate", "em", "mcmc", "counts"]

METHODS = get_args(Method)
KIND_OPTIONS = ("ignore", "categorical", "numeric", "counts", "text")

_STRUCTURES = f"One of {', '.join(STRUCTURES)}.  [default: {DEFAULT}]"
_NETWORK = "A structure and priors written by hand."
_PENALTY = "The prior's factor, at most 1, per arc unlike the expert's."
_METHOD = "For missing labels, missing parents and hidden nodes.  [default: auto]"
_PRIOR = "k2 (the default), jeffreys, alpha:A, bdeu:S, m:M or ml."


def _columns(text: str) -> object:
    return column(f"{text} Repeat it for more.")


def _readers(option: str) -> str:
    return " and ".join(readers_of(option))


class CategoryKeywords(TableKeywords, total=False):
    """Which columns to use as categories, and their levels."""

    target: Annotated[Name | None, column("The column to predict.")]
    weight: Annotated[Name | None, column("A column of counts.")]
    ignore: Annotated[Names | None, _columns("Leave a column out.")]
    categorical: Annotated[Names | None, _columns("Read a column as levels.")]
    levels: Annotated[
        Mapping[str, Sequence[Any]] | None,
        Option(metavar="COL=A,B", help="Declare levels, seen or not."),
        Parsed(parsing.levels),
    ]
    bins: Annotated[int | None, Option(help="Cut numeric columns into this many bins.")]


class DesignKeywords(CategoryKeywords, total=False):
    """The model options but ``prior``."""

    numeric: Annotated[Names | None, _columns("Read a column as measurements.")]
    counts: Annotated[Names | None, _columns("Read a column as Poisson counts.")]
    text: Annotated[Names | None, _columns("Read a column as bags of words.")]
    numeric_prior: Annotated[
        Mapping[str, Sequence[float]] | None,
        Option(metavar="COL=MEAN,SD", help="Set the scale of a numeric prior."),
        Parsed(parsing.numeric_priors),
    ]
    text_predictive: Annotated[Literal["exact", "plug-in"] | None, Option(help="[default: exact]")]
    structure: Annotated[str | None, Option(help=_STRUCTURES)]
    network: Annotated[FilePath | None, Option(metavar="F.toml", help=_NETWORK)]
    arc_prior: Annotated[
        float | Mapping[str, float] | None,
        Option(metavar="[ARC=]P", help=f"For {_readers('arc_prior')}.  [default: 0.5]"),
        Parsed(parsing.arc_priors),
    ]
    expert: Annotated[Texts | None, Option(metavar="ARC", help="An arc that an expert expects.")]
    penalty: Annotated[float | None, Option(help=_PENALTY)]
    root: Annotated[Name | None, column(f"For {_readers('root')}.  [default: the first feature]")]
    require: Annotated[
        Texts | None, Option(metavar="A->B", help=f"An arc that {_readers('require')} must have.")
    ]
    forbid: Annotated[
        Texts | None,
        Option(metavar="A->B", help=f"An arc that {_readers('forbid')} must not have."),
    ]
    max_parents: Annotated[
        int | None, Option(help=f"For {_readers('max_parents')}, besides the class.  [default: 2]")
    ]
    method: Annotated[Method | None, Option(help=_METHOD)]
    seed: Annotated[int | None, Option(help="The random seed.  [default: 1]")]


class FitKeywords(DesignKeywords, total=False):
    """All the model options."""

    prior: Annotated[str | None, Option(help=_PRIOR)]


@dataclass(frozen=True, kw_only=True)
class ModelOptions(StructureOptions):
    """What to fit. Each field is the command-line option of the same name."""

    target: str | None = None
    structure: str = DEFAULT
    network: FilePath | None = None
    prior: str | None = None
    weight: str | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    counts: Sequence[str] = ()
    text: Sequence[str] = ()
    levels: Mapping[str, Sequence[object]] = field(default_factory=dict)
    bins: int | None = None
    numeric_prior: Mapping[str, Sequence[float]] = field(default_factory=dict)
    text_predictive: str = "exact"
    method: str = "auto"
    seed: int = 1
    reading: ReadOptions = field(default_factory=ReadOptions)
    spelling: Spelling = field(default_factory=Spelling)

    @classmethod
    def of(cls, options: Mapping[str, object]) -> Self:
        """Build from flat keyword arguments, those of reading a file among them."""
        model, reading, spelling = split(options, cls, ReadOptions, Spelling)
        return cls(reading=ReadOptions(**reading), spelling=Spelling(**spelling), **model)

    def __post_init__(self) -> None:
        for name in (*KIND_OPTIONS, "expert", "require", "forbid"):
            object.__setattr__(self, name, _names(getattr(self, name)))
        for name in ("target", "weight", "root"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(value))
        structure, stem = structure_named(self.structure), self.structure.partition(":")[0]
        require_known("method", [self.method], METHODS)
        require_known("text predictive", [self.text_predictive], ("exact", "plug-in"))
        Prior.parse(self.prior or "k2")
        for name, least, most in (("bins", 2, 1000), ("max_parents", 0, 20), ("seed", 0, 2**64)):
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise InputError(f"{name} must be from {least} to {most}")
        if self.network and not structure.refines_written:
            raise InputError(f"a network file gives the structure, so it cannot also be {stem}")
        if structure.counts_only and self.method not in ("auto", "counts"):
            raise InputError(f"{stem} is fitted by counts only, not by {self.method}")
        super().__post_init__()

    @property
    def columns(self) -> list[str]:
        """The columns, besides the target, that the options give a role or a kind."""
        with_kind = (name for kind in KIND_OPTIONS for name in getattr(self, kind))
        return [*filter(None, [self.weight]), *with_kind]

    def unused(self) -> list[str]:
        """Return the given options that this structure does not read."""
        reads = structure_named(self.structure).reads
        others = [entry.name for entry in fields(StructureOptions) if entry.name not in reads]
        return [name for name in others if getattr(self, name) not in (None, ())]

    def refuse_unused(self) -> None:
        if unused := self.unused():
            readers = " or ".join(readers_of(unused[0]))
            raise InputError(f"{flag(unused[0])} applies to {readers} only")


def flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def split_settings(options: Mapping[str, object]) -> tuple[Settings, Mapping[str, object]]:
    """Return a check's settings, and the model options that were given. Both get the seed."""
    check, *others = split(options, Settings, ModelOptions, ReadOptions, Spelling)
    return Settings(**check), ChainMap(*others)


def _names(value: Names) -> tuple[str, ...]:
    return (str(value),) if isinstance(value, str | int) else tuple(map(str, value))
