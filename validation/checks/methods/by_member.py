"""Whether a refuted claim is a rounding of the member of its family that is exactly right.

No check is ever loosened. The exact member must pass in full, so `digits` cannot excuse a wrong
family, however close large counts bring it.
"""

from collections.abc import Callable, Mapping

from validation.checks.finding import Finding
from validation.checks.methods.rounding import FEWEST_TOLD, Rounding, shortfall
from validation.core.check import Verdict
from validation.mcmc.marginals import Marginal

type Judge = Callable[[Mapping[str, Marginal]], list[Finding]]


def allowing_digits(
    judge: Judge, claims: Mapping[str, Marginal], digits: int | None
) -> tuple[list[Finding], list[Rounding]]:
    """Judge the claims, and then those members. Also return the roundings that were accepted."""
    findings, roundings = judge(claims), dict[str, Rounding]()
    for finding in findings:
        if finding.refutes and (member := finding.member()):
            rounding = Rounding(claims[member.name], member)
            # A comparison of CDFs has no diagnosis of its own, so any member is worth naming.
            if not finding.at_draws or rounding.digits >= min(digits or FEWEST_TOLD, FEWEST_TOLD):
                roundings[member.name] = rounding
    if not roundings:
        return findings, []
    again = judge({**claims, **{name: each.exact for name, each in roundings.items()}})
    close_enough = digits and all(each.digits >= digits for each in roundings.values())
    if close_enough and not any(each.refutes for each in again):
        return again, [roundings[n] for each in again for n in each.claims if n in roundings]
    confirmed = {name for each in again if each.holds for name in each.claims}

    def reconsidered(finding: Finding) -> Finding:
        name = next(iter(finding.claims))
        if name not in roundings or name not in confirmed:
            return finding
        rounding = roundings[name]
        if digits and rounding.digits >= digits:
            return Finding(Verdict.AGREE, rounding.note, finding.name, {name: rounding.exact})
        changes = None if finding.at_draws else rounding.changes
        return finding.adding(changes, shortfall(rounding.digits, digits))

    return [*map(reconsidered, findings)], []
