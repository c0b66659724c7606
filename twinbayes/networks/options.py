"""The options of a fit: as keywords, and as the checked record that they become."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Self

from analytic.networks.structures import DEFAULT, readers_of, structure_named
from analytic.networks.structures.base import StructureOptions
from analytic.spec import InputError, Prior, require_known
from twinbayes.arguments import FilePath, Names, TableKeywords
from twinbayes.networks.record import METHODS
from twinbayes.tables.cells import Spelling
from twinbayes.tables.columns import ReadOptions
from validation.core.keywords import split
from validation.core.settings import Settings

KIND_OPTIONS = ("ignore", "categorical", "numeric", "counts", "text")


class DesignKeywords(TableKeywords, total=False):
    """The model options but ``prior``. Each is the command's flag of the same name."""

    target: str | int | None
    structure: str | None
    network: FilePath | None
    weight: str | int | None
    ignore: Names | None
    categorical: Names | None
    numeric: Names | None
    counts: Names | None
    text: Names | None
    levels: Mapping[str, Sequence[object]] | None
    bins: int | None
    numeric_prior: Mapping[str, Sequence[float]] | None
    text_predictive: str | None
    arc_prior: float | Mapping[str, float] | None
    expert: Names | None
    penalty: float | None
    root: str | int | None
    require: Names | None
    forbid: Names | None
    max_parents: int | None
    method: str | None
    seed: int | None


class FitKeywords(DesignKeywords, total=False):
    """All the model options."""

    prior: str | None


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
