"""A closed form paired with its model: all that the verdict code knows of either."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from validation.core.check import Check
from validation.core.claim import Claim
from validation.core.draws import Draws, Sampler
from validation.core.graph import Graph
from validation.core.ranks import Ranks
from validation.core.subject import Subject


@dataclass(frozen=True, kw_only=True, eq=False)
class Twin:
    """A closed form paired with its PyMC model.

    Attributes
    ----------
    exact_checks
        The density and predictive checks that needed no sampling.
    checks_at_draws
        Further exact checks, at points that the sampler found.
    joint_checked
        Whether those covered the whole joint posterior, finely enough to stand without draws.
    sampler
        None when nothing is left to sample.
    extendable
        False when the sampler can only return the same draws again.
    tests_sampler
        Whether the sampler is what is checked, so that draws which differ are its fault.
    method
        How the claimed result was got: exact, enumerated or approximate.
    grounds
        What ``agree`` rests on when nothing is sampled.
    proviso
        A sentence that qualifies ``agree``, and follows its reason.
    facts
        Further entries for the JSON output.
    summary
        Further labelled lines for the terminal and the report.
    subject
        What is checked, for the report and the table.
    claimed
        Whether the `claims` are a user's, or have failed the density check. Output never
        calls those exact.
    counterexample
        For a check over many cases, the smallest one that fails.
    ranks
        For a check over many simulations, each quantity's ranks, worst first.
    language, packages
        What the model is written in, and the libraries that this brings.
    parts
        Models that are judged one by one, by name. `exact_checks` then tie them together.
    """

    title: str
    claims: Sequence[Claim] = ()
    sampler: Sampler | None = None
    exact_checks: Sequence[Check] = ()
    checks_at_draws: Callable[[Draws], Sequence[Check]] = lambda _draws: ()
    joint_checked: bool = False
    extendable: bool = True
    tests_sampler: bool = False
    log_evidence: float | None = None
    log_evidence_pymc: float | None = None
    method: str = "exact"
    scope: str = "the joint posterior, the evidence and the predictive"
    grounds: str = "the closed form equals PyMC's density at every point tried"
    proviso: str = ""
    notes: Sequence[str] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    summary: Mapping[str, str] = field(default_factory=dict)
    graph: Graph | None = None
    subject: Subject = field(default_factory=Subject)
    claimed: bool = False
    counterexample: Mapping[str, Any] | None = None
    ranks: Sequence[Ranks] = ()
    language: str = "PyMC"
    packages: tuple[str, ...] = ()
    parts: Mapping[str, "Twin"] = field(default_factory=dict)


def no_sampler(language: str) -> str:
    return f"this {language} model has no sampler, so test draws of your own against it"
