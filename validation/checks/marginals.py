"""Claims about the marginal posteriors of free variables."""

from collections.abc import Mapping
from functools import partial

from validation.checks.assertions import Assertion
from validation.checks.claims import (
    proven,
    reader,
    require_free_entries,
    require_same_kind,
    unproven,
)
from validation.checks.inquiry import Findings, Inquiry
from validation.checks.methods.by_density import Examination
from validation.checks.methods.by_derivation import Derivation
from validation.checks.methods.rulings import Ruling
from validation.core.check import Verdict
from validation.mcmc.marginals import Marginal


def examine(marginals: Mapping[str, Marginal], inquiry: Inquiry) -> Findings:
    for name, marginal in marginals.items():
        require_same_kind(marginal, discrete=inquiry.target.variables[name].discrete)
        require_free_entries(marginal, inquiry.target)
    derivation = inquiry.derivation(marginals)
    rulings = inquiry.rulings(partial(_judge, derivation, inquiry), marginals, derivation)
    reached = {name for ruling in rulings for name in ruling.claims}
    if not inquiry.settings.density_only:
        # Where rounding leaves the density undecided about a marginal, the draws still can decide.
        rulings = [ruling for ruling in rulings if ruling.verdict != Verdict.INCONCLUSIVE]
    right = {
        n: m for each in rulings if each.verdict == Verdict.AGREE for n, m in each.claims.items()
    }
    verdicts = {name: ruling.verdict for ruling in rulings for name in ruling.claims}
    compared = [ruling.compared for ruling in rulings if ruling.compared]
    products = [each for each in compared if each.density is derivation.target]
    unclaimed = inquiry.target.variables.keys() - marginals.keys()
    flat_and_unclaimed = unclaimed & inquiry.target.unnormalised.keys()
    return Findings(
        subject=", ".join(marginals),
        checks=[ruling.check for ruling in rulings],
        variables=list(marginals),
        compared=compared,
        claims={
            name: proven(right[name])
            if name in right
            else unproven(m, reader(name), inquiry.digits)
            for name, m in marginals.items()
        },
        by_draws=[name for name in marginals if name not in right],
        constant=products[0].finding.constant if products else None,
        presumes_proper=len(reached) < len(marginals) or bool(flat_and_unclaimed),
        assertions=[
            Assertion(
                name=name,
                shape=claim.shape,
                claim=claim,
                verdict=verdicts.get(name),
                accepted=right.get(name),
                source=derivation,
            )
            for name, claim in marginals.items()
        ],
    )


def _judge(
    derivation: Derivation, inquiry: Inquiry, marginals: Mapping[str, Marginal]
) -> list[Ruling]:
    """The density decides where a variable is independent of the rest, and else the derivation."""
    compared = Examination(derivation.target, marginals, inquiry.rng).of_marginals()
    rulings = [Ruling.of(each, marginals) for each in compared]
    reached = {name for ruling in rulings for name in ruling.claims}
    dependent = (marginal for name, marginal in marginals.items() if name not in reached)
    return [*rulings, *filter(None, map(derivation.ruling, dependent))]
