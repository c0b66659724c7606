"""The options of a fit, as keyword arguments."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from analytic.spec import InputError, Prior, unknown_name
from twinbayes.tables.cells import Spelling
from twinbayes.tables.columns import ReadOptions

STRUCTURES = (
    "naive",
    "independent",
    "averaged",
    "tan",
    "kdb:K",
    "aode",
    "augmented",
    "context",
    "hierarchical",
)
METHODS = ("auto", "enumerate", "em", "mcmc", "counts")
KIND_OPTIONS = ("ignore", "categorical", "numeric", "counts", "text")
_ONLY_WITH = {
    "arc_prior": ("averaged", "augmented"),
    "expert": ("averaged", "augmented"),
    "penalty": ("averaged", "augmented"),
    "root": ("tan", "context"),
    "require": ("augmented",),
    "forbid": ("augmented",),
    "max_parents": ("augmented",),
}


def take_fields(group: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Remove from `options`, and return, those that are fields of the dataclass `group`."""
    taken = {
        entry.name: options.pop(entry.name) for entry in fields(group) if entry.name in options
    }
    return {name: value for name, value in taken.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """What to fit. Each field is the command-line option of the same name."""

    target: str | None = None
    structure: str = "naive"
    network: str | os.PathLike[str] | None = None
    prior: str | None = None
    weight: str | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    counts: Sequence[str] = ()
    text: Sequence[str] = ()
    levels: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    bins: int | None = None
    numeric_prior: Mapping[str, Sequence[float]] = field(default_factory=dict)
    text_predictive: str = "exact"
    arc_prior: float | Mapping[str, float] | None = None
    expert: Sequence[str] = ()
    penalty: float | None = None
    root: str | None = None
    require: Sequence[str] = ()
    forbid: Sequence[str] = ()
    max_parents: int | None = None
    method: str = "auto"
    seed: int = 1
    reading: ReadOptions = field(default_factory=ReadOptions)
    spelling: Spelling = field(default_factory=Spelling)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Build from flat keyword arguments, those of reading a file among them."""
        rest = dict(options)
        reading, spelling = (
            ReadOptions(**take_fields(ReadOptions, rest)),
            take_fields(Spelling, rest),
        )
        own = take_fields(cls, rest)
        for name in rest:
            raise unknown_name("option", name, [entry.name for entry in fields(cls)])
        return cls(reading=reading, spelling=Spelling(**spelling), **own)

    def __post_init__(self) -> None:
        for name in (*KIND_OPTIONS, "expert", "require", "forbid"):
            object.__setattr__(self, name, _names(getattr(self, name)))
        for name in ("target", "weight", "root"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(value))
        kind, _, k = self.structure.partition(":")
        if self.structure not in STRUCTURES and not (kind == "kdb" and k.isdecimal()):
            raise unknown_name("structure", self.structure, STRUCTURES)
        if self.structure == "kdb:K":
            raise InputError("kdb needs a number, as in kdb:2")
        if self.method not in METHODS:
            raise unknown_name("method", self.method, METHODS)
        if self.text_predictive not in ("exact", "plug-in"):
            raise unknown_name("text predictive", self.text_predictive, ("exact", "plug-in"))
        Prior.parse(self.prior or "k2")
        for name, least, most in (("bins", 2, 1000), ("max_parents", 0, 20), ("seed", 0, 2**64)):
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise InputError(f"{name} must be from {least} to {most}")
        if self.network and kind not in ("naive", "context", "hierarchical"):
            raise InputError(f"a network file gives the structure, so it cannot also be {kind}")
        if kind in ("averaged", "aode") and self.method not in ("auto", "counts"):
            raise InputError(f"{kind} is fitted by counts only, not by {self.method}")
        if self.expert and self.penalty is None:
            raise InputError("an expert's structure needs a penalty")
        if self.penalty is not None and not 0 < self.penalty <= 1:
            raise InputError(f"the penalty must be above 0 and at most 1, not {self.penalty:g}")
        if self.penalty is not None and self.arc_prior is not None:
            raise InputError("give either arc priors or a penalty")

    def unused(self) -> dict[str, Sequence[str]]:
        """Return the given options that this structure does not read, with those that do."""
        given = (name for name in _ONLY_WITH if getattr(self, name) not in (None, ()))
        return {name: _ONLY_WITH[name] for name in given if self.structure not in _ONLY_WITH[name]}


def _names(value: Any) -> tuple[str, ...]:
    return (str(value),) if isinstance(value, str | int) else tuple(map(str, value))
