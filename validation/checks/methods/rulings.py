"""An exact check of claimed distributions, and its allowance for numbers as they are printed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

from validation.checks.diagnosis.members import fitted_to_density
from validation.checks.methods.by_density import Compared
from validation.checks.methods.rounding import FEWEST_TOLD, Rounding, shortfall
from validation.core.check import Check, Verdict
from validation.mcmc.marginals import Joint, Marginal


@dataclass(frozen=True, eq=False)
class Ruling:
    """One exact check.

    Attributes
    ----------
    claims
        What it is about. A rounded claim that was accepted has given way to the exact one.
    member
        For a single claim that is refuted, finds the member of its family that may be right.
    roundings
        The claims that were accepted as rounded.
    """

    claims: Mapping[str, Marginal]
    check: Check
    compared: Compared | None = None
    member: Callable[[], Marginal | None] = lambda: None
    roundings: tuple[Rounding, ...] = ()

    @classmethod
    def of(cls, compared: Compared, claims: Mapping[str, Marginal]) -> Self:
        own = {name: claims[name] for name in compared.density.variables}

        def member() -> Marginal | None:
            (claim,), centre = own.values(), compared.finding.centre or compared.density.start
            if isinstance(claim, Joint) and not compared.diagnosis.same_family:
                # The diagnosis has made this very fit, and it failed.
                return None
            return fitted_to_density(claim, compared.density, compared.probes, centre)

        return cls(own, compared.check, compared, member)

    @property
    def verdict(self) -> Verdict:
        return self.check.verdict

    def adding(self, detail: str | None) -> Self:
        if not detail:
            return self
        return replace(self, check=replace(self.check, detail=f"{self.check.detail}; {detail}"))


type Judge = Callable[[Mapping[str, Marginal]], list[Ruling]]


def allowing_digits(
    judge: Judge, claims: Mapping[str, Marginal], digits: int | None
) -> list[Ruling]:
    """Judge the claims, and then the exact members that the refuted ones may be roundings of.

    No check is ever loosened: the exact member must pass in full, so `digits` cannot excuse a wrong
    family, however close large counts bring it.
    """
    rulings, roundings = judge(claims), dict[str, Rounding]()
    for ruling in rulings:
        if ruling.verdict == Verdict.DISAGREE and (member := ruling.member()):
            rounding = Rounding(claims[member.name], member)
            # A comparison of CDFs has no diagnosis of its own, so any member is worth naming.
            if not ruling.compared or rounding.digits >= min(digits or FEWEST_TOLD, FEWEST_TOLD):
                roundings[member.name] = rounding
    if not roundings:
        return rulings
    again = judge({**claims, **{name: each.exact for name, each in roundings.items()}})
    confirmed = {name for each in again if each.verdict == Verdict.AGREE for name in each.claims}
    close_enough = digits and all(each.digits >= digits for each in roundings.values())
    if close_enough and all(each.verdict != Verdict.DISAGREE for each in again):
        return [
            replace(each, roundings=tuple(roundings[n] for n in each.claims if n in roundings))
            for each in again
        ]

    def reconsidered(ruling: Ruling) -> Ruling:
        name = next(iter(ruling.claims))
        if name not in roundings or name not in confirmed:
            return ruling
        rounding = roundings[name]
        if not digits or rounding.digits < digits:
            named = ruling if ruling.compared else ruling.adding(rounding.changes)
            return named.adding(shortfall(rounding.digits, digits))
        check = replace(ruling.check, verdict=Verdict.AGREE, detail=rounding.note)
        return Ruling({name: rounding.exact}, check)

    return [*map(reconsidered, rulings)]
