"""Claims about the marginal posteriors of free variables."""

from collections.abc import Mapping

from validation.core.check import Verdict
from validation.laws.marginals import Marginal
from validation.statements.by_density import Examination
from validation.statements.claims import require_same_kind, tested
from validation.statements.inquiry import Findings, Inquiry


def examine(marginals: Mapping[str, Marginal], inquiry: Inquiry) -> Findings:
    for name, marginal in marginals.items():
        require_same_kind(marginal, whole=inquiry.target.variables[name].whole)
    derivation = inquiry.derivation(marginals)
    examination = Examination(derivation.target, marginals, inquiry.rng)
    compared = examination.of_marginals()
    constant = examination.product.finding.constant if examination.product else None
    reached = {name for each in compared for name in each.density.variables}
    dependent = {name: marginal for name, marginal in marginals.items() if name not in reached}
    settled = derivation.settle(dependent)
    compared = [derivation.answered(each) for each in (*compared, *settled.compared)]
    if not inquiry.settings.density_only:
        # Where rounding leaves the density undecided about a marginal, the draws still can decide.
        compared = [each for each in compared if each.finding.verdict != Verdict.INCONCLUSIVE]
    proven = {name for each in compared if each.holds for name in each.density.variables}
    proven |= {name for name, check in settled.checks.items() if check.verdict == Verdict.AGREE}
    return Findings(
        subject=", ".join(marginals),
        checks=[*(each.check for each in compared), *settled.checks.values()],
        variables=list(marginals),
        compared=compared,
        claims={name: tested(m, proven=name in proven) for name, m in marginals.items()},
        by_draws=[name for name in marginals if name not in proven],
        constant=constant,
        presumes_proper=bool(dependent),
    )
