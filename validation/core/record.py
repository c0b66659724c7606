"""The fields of a result. Output reads this record; `validation.result` adds the methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from importlib.metadata import version
from math import log, prod, sqrt
from platform import python_version
from typing import Any

from validation.core.check import Check, Verdict
from validation.core.graph import Graph
from validation.core.ranks import Ranks
from validation.core.round import Round
from validation.core.settings import Settings
from validation.core.subject import Subject

_PACKAGES = ("twinbayes", "pymc", "pytensor", "nutpie", "arviz", "numpy", "scipy")
# The resolution of right draws is about so many standard errors, plus the largest of the chance
# errors of n checks, which is about sqrt(2 log n).
_ERRORS_IN_RESOLUTION = 5.5
# A little more than the diagnostics ask for.
_LEAST_ESS = 500


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CheckDescription:
    """What a `Twin` says of itself, and its result repeats. `Result` describes the other fields.

    Attributes
    ----------
    subject
        What is checked, for the report and the table.
    claimed
        Whether the claims are a user's, or have failed the density check. Output never calls
        those exact.
    compares_models
        Whether two of the user's models are compared with each other.
    ranks
        For a check over many simulations, each quantity's ranks, worst first.
    language, packages
        What the model is written in, and the libraries that this brings.
    """

    title: str
    method: str = "exact"
    scope: str = "the joint posterior, the evidence and the predictive"
    log_evidence: float | None = None
    log_evidence_pymc: float | None = None
    notes: Sequence[str] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    summary: Mapping[str, str] = field(default_factory=dict)
    graph: Graph | None = None
    subject: Subject = field(default_factory=Subject)
    claimed: bool = False
    compares_models: bool = False
    counterexample: Mapping[str, Any] | None = None
    ranks: Sequence[Ranks] = ()
    language: str = "PyMC"
    packages: tuple[str, ...] = ()

    def description(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(CheckDescription)}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Record(CheckDescription):
    """A verdict and its grounds."""

    verdict: Verdict
    reason: str
    resolution: float | None
    checks: tuple[Check, ...]
    settings: Settings
    rounds: int
    #: The last round of each model that was sampled.
    traces: tuple[Round, ...] = ()
    given_draws: bool = False
    #: The time that went into the checks without draws, and into drawing and testing.
    seconds: tuple[float, float] = (0.0, 0.0)

    @property
    def seed(self) -> int:
        """The seed that repeats the run."""
        return self.settings.seed

    def draws_needed(self, margin: float | None = None) -> int | None:
        """Return about how many draws in all a right sampler needs to meet a margin.

        That sampler is taken to mix as well as this run did. The default is the check's own margin
        or tolerance.
        """
        settings = self.settings
        if margin is not None:
            settings = replace(settings, margin=margin, tolerance=None)
        sizes = [check.ess for check in self.checks if check.ess and check.ess > 0]
        if not sizes or not self.traces:
            return None
        draws = self.traces[0].draws
        errors = _ERRORS_IN_RESOLUTION + sqrt(2 * log(len(self.checks)))
        effective = max((errors / settings.widest) ** 2 * draws.repetition, _LEAST_ESS)
        return int(float(f"{effective / min(sizes) * prod(draws.shape):.2g}"))

    @cached_property
    def versions(self) -> dict[str, str]:
        """The versions of Python and of the libraries that the result depends on."""
        names = (*_PACKAGES, *self.packages)
        return {"python": python_version()} | {name: version(name) for name in names}
