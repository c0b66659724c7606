"""An exact result paired with its model: all that the verdict code knows of either."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from validation.core.check import Check, Kind, Verdict
from validation.core.claim import Claim
from validation.core.draws import Draws, Sampler
from validation.core.record import CheckDescription


@dataclass(frozen=True, kw_only=True, eq=False)
class Twin(CheckDescription):
    """The checks that needed no sampling, and the claims that a sampler's draws must satisfy.

    Attributes
    ----------
    claims
        What the sampler's draws must satisfy.
    exact_checks
        The checks that needed no draws, which have been run already.
    checks_at_draws
        Further exact checks, at points that the sampler found.
    joint_checked
        Whether the exact checks cover all that is claimed, so that ``agree`` needs no draws.
    sampler
        None when nothing is left to sample.
    extendable
        False when the sampler can only return the same draws again.
    tests_sampler
        Whether the sampler is what is checked, so that draws which differ are its fault.
    grounds
        What ``agree`` rests on when nothing is sampled.
    proviso
        A sentence that qualifies ``agree``, and follows its reason.
    parts
        Models that are judged one by one, by name. `exact_checks` then tie them together.
    """

    claims: Sequence[Claim] = ()
    sampler: Sampler | None = None
    exact_checks: Sequence[Check] = ()
    checks_at_draws: Callable[[Draws], Sequence[Check]] = lambda _draws: ()
    joint_checked: bool = False
    extendable: bool = True
    tests_sampler: bool = False
    grounds: str = "the closed form equals PyMC's density at every point tried"
    proviso: str = ""
    parts: Mapping[str, "Twin"] = field(default_factory=dict)


def inconclusive(name: str, kind: Kind, detail: str, remedy: str = "") -> Check:
    return Check(name=name, kind=kind, verdict=Verdict.INCONCLUSIVE, detail=detail, remedy=remedy)


def no_sampler(language: str) -> str:
    return f"this {language} model has no sampler, so test draws of your own against it"
