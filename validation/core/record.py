"""The fields of a result. Output reads this record; `validation.result` adds the methods."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from platform import python_version
from typing import Any

from validation.core.check import Check, Verdict
from validation.core.graph import Graph
from validation.core.ranks import Ranks
from validation.core.round import Round
from validation.core.settings import Settings
from validation.core.subject import Subject

_PACKAGES = ("twinbayes", "pymc", "pytensor", "nutpie", "arviz", "numpy", "scipy")


@dataclass(frozen=True, eq=False)
class Trace:
    """The last round of one model's sampling. `part` names the model if a result has several."""

    part: str
    round: Round


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Record:
    """A verdict and its grounds. `Result` describes the fields."""

    title: str
    verdict: Verdict
    reason: str
    resolution: float | None
    log_evidence: float | None
    log_evidence_pymc: float | None
    method: str
    scope: str
    checks: tuple[Check, ...]
    notes: tuple[str, ...]
    settings: Settings
    rounds: int
    facts: Mapping[str, Any] = field(default_factory=dict)
    summary: Mapping[str, str] = field(default_factory=dict)
    graph: Graph | None = None
    ranks: tuple[Ranks, ...] = ()
    traces: tuple[Trace, ...] = ()
    counterexample: Mapping[str, Any] | None = None
    subject: Subject = field(default_factory=Subject)
    claimed: bool = False
    given_draws: bool = False
    language: str = "PyMC"
    packages: tuple[str, ...] = ()
    #: The time that went into the checks without draws, and into drawing and testing.
    seconds: tuple[float, float] = (0.0, 0.0)

    @property
    def seed(self) -> int:
        """The seed that repeats the run."""
        return self.settings.seed

    @cached_property
    def versions(self) -> dict[str, str]:
        """The versions of Python and of the libraries that the result depends on."""
        names = (*_PACKAGES, *self.packages)
        return {"python": python_version()} | {name: version(name) for name in names}
