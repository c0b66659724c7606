"""The two things that the verdict code knows: claims, and the twin that lists them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from analytic.spec import Array
from validation.checks import Check, Kind
from validation.draws import Draws, Sampler
from validation.graphs import Graph
from validation.laws import Law


@dataclass(frozen=True, eq=False)
class Claim:
    """Named functions of the draws, and what the closed form says about them.

    `values` returns the axes chain, draw and name. Without a law, only diagnostics are run.
    A claim is `proven` when the density check has settled it, so that draws which contradict it
    show a fault of the sampler.
    """

    names: Sequence[str]
    values: Callable[[Draws], Array]
    law: Law | None
    kind: Kind = "parameter"
    proven: bool = False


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
    method
        How the claimed result was got: exact, enumerated or approximate.
    facts
        Further entries for the JSON output.
    summary
        Further labelled lines for the terminal and the report.
    """

    title: str
    claims: Sequence[Claim]
    sampler: Sampler | None
    exact_checks: Sequence[Check] = ()
    checks_at_draws: Callable[[Draws], Sequence[Check]] = lambda _draws: ()
    joint_checked: bool = False
    extendable: bool = True
    log_evidence: float | None = None
    log_evidence_pymc: float | None = None
    method: str = "exact"
    scope: str = "the joint posterior, the evidence and the predictive"
    notes: Sequence[str] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    summary: Mapping[str, str] = field(default_factory=dict)
    graph: Graph | None = None
