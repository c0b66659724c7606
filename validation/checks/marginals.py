"""Claims about the marginal posteriors of free variables."""

from collections.abc import Mapping
from functools import partial

from validation.checks.assertions import Assertion
from validation.checks.claims import require_free_entries, require_same_kind
from validation.checks.finding import Finding
from validation.checks.inquiry import Inquiry
from validation.checks.methods.by_density import Examination
from validation.checks.methods.by_derivation import Derivation
from validation.core.check import Verdict
from validation.mcmc.marginals import Marginal


def examine(marginals: Mapping[str, Marginal], inquiry: Inquiry) -> None:
    target = inquiry.target
    for name, marginal in marginals.items():
        require_same_kind(marginal, discrete=target.variables[name].discrete)
        require_free_entries(marginal, target)
    derivation = inquiry.derivation(marginals)
    findings = inquiry.judged(partial(_judge, derivation, inquiry), marginals, derivation)
    reached = {name for finding in findings for name in finding.claims}
    if not inquiry.settings.density_only:
        # Where rounding leaves the density undecided about a marginal, the draws still can decide.
        findings = [finding for finding in findings if finding.verdict != Verdict.INCONCLUSIVE]
    about = {name: finding for finding in findings for name in finding.claims}
    for name, claim in marginals.items():
        shown = Assertion(name=name, shape=claim.shape, claim=claim, source=derivation)
        inquiry.add_marginal(shown, about.get(name))
    inquiry.covers(", ".join(marginals))
    inquiry.findings += findings
    inquiry.variables |= marginals.keys()
    flat_and_unclaimed = (target.variables.keys() - marginals.keys()) & target.unnormalised.keys()
    inquiry.presumes_proper |= len(reached) < len(marginals) or bool(flat_and_unclaimed)


def _judge(
    derivation: Derivation, inquiry: Inquiry, marginals: Mapping[str, Marginal]
) -> list[Finding]:
    """The density decides where a variable is independent of the rest, and else the derivation."""
    findings = Examination(derivation.target, marginals, inquiry.rng).of_marginals()
    reached = {name for finding in findings for name in finding.claims}
    dependent = (marginal for name, marginal in marginals.items() if name not in reached)
    return [*findings, *filter(None, map(derivation.judge, dependent))]
