"""The density check of a conjugate family's posterior, and its diagnosis."""

import numpy as np

from analytic.families import Family, Improper
from analytic.spec.density import joined
from validation.checks.density import probes as where
from validation.checks.density.claimed import Claimed, condition_of, from_marginals, point_by_point
from validation.checks.density.evidence import evidence_check
from validation.checks.density.log_ratio import Finding, compare
from validation.checks.density.probes import Probes
from validation.checks.diagnosis.changes import changes_between, listed
from validation.checks.diagnosis.diagnose import diagnose
from validation.checks.methods.by_density import with_diagnosis
from validation.core.check import Check, Verdict
from validation.mcmc.marginals import Marginal
from validation.targets.target import Target
from validation.twins.families.model import (
    FamilyPrior,
    Given,
    why_no_evidence,
)
from validation.twins.families.predictive import hidden_size

# Each normaliser enters the two densities twice.
_USES = 4


def density_checks(
    target: Target,
    prior: FamilyPrior,
    seen: Given,
    claim: Family,
    rng: np.random.Generator,
) -> tuple[Finding, list[Check]]:
    """Compare `claim` with the model, and the constant between them with the exact evidence."""
    finding, probes = _compared(target, prior, seen, claim, rng)
    check = finding.check("joint density")
    if finding.constant is not None:
        if isinstance(prior, Improper) or why_no_evidence(prior, seen):
            return finding, [check]
        evidence = prior.log_evidence(seen)
        return finding, [check, evidence_check(evidence, finding.constant, 2 * finding.noise)]
    if finding.verdict == Verdict.INCONCLUSIVE:
        return finding, [check]

    parts, derived = [], prior.update(seen)
    changes = changes_between(claim.name, claim.parameters(), derived.parameters())
    marginals = list(_marginals(target, claim).values())
    # Our own update is the right answer only if it passes the check that the claim has failed.
    if changes and passes(target, prior, seen, derived, rng):
        parts.append(listed(changes))
    if len(marginals) == 1 and (not parts or marginals[0].family == "pareto"):
        parts.append(diagnose(target, marginals[0], finding, probes, target.start).text)
    return finding, [with_diagnosis(check, "; ".join(filter(None, parts)))]


def passes(
    target: Target, prior: FamilyPrior, seen: Given, claim: Family, rng: np.random.Generator
) -> bool:
    return _compared(target, prior, seen, claim, rng)[0].verdict == Verdict.AGREE


def _marginals(target: Target, family: Family) -> dict[str, Marginal]:
    laws = family.marginals()
    return {name: Marginal.of(name, laws[name], v.shape) for name, v in target.variables.items()}


def _compared(
    target: Target,
    prior: FamilyPrior,
    seen: Given,
    claim: Family,
    rng: np.random.Generator,
) -> tuple[Finding, Probes]:
    marginals, count = _marginals(target, claim), where.draws_for(target)
    around = where.together(
        [where.around_claim(m, target.variables[name], count, rng) for name, m in marginals.items()]
    )
    far = joined(around.far, target.scatter(count // 2, rng))
    probes = Probes(around.centre, around.bulk, far)
    # The default density is the product of the marginals, which takes a whole batch at once.
    own_density = type(claim).log_density is not Family.log_density
    of_prior = 0.0 if isinstance(prior, Improper) else abs(prior.log_normaliser())
    claimed = Claimed(
        point_by_point(claim.log_density, target.variables)
        if own_density
        else from_marginals(marginals, target.variables).log_density,
        condition=condition_of(marginals),
        hidden_size=_USES * (hidden_size(claim, seen) + of_prior),
    )
    return compare(target, claimed, probes, marginals, rng), probes
