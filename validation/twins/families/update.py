"""The twin of one update: a claim in any form, and every number that is printed beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from analytic.families import Family
from analytic.families.improper import member_of
from analytic.families.statistics import Statistics
from analytic.spec import Frozen, InputError
from validation.checks.posterior import Statements, model_twin
from validation.core.check import Check, Verdict, worst
from validation.core.settings import Settings
from validation.core.subject import Deferred
from validation.core.twin import Twin
from validation.mcmc.marginals import Joint, Marginal
from validation.twins.families.marginals import (
    check_claimed_marginal,
    check_own_marginals,
    marginals_of,
)
from validation.twins.families.model import (
    FamilyPrior,
    Given,
    family_model,
)
from validation.twins.families.printed import (
    Audit,
    audit_intervals,
    audit_predictive,
    entry_laws,
    new_entries,
)
from validation.twins.families.rounded import rounded_twin, roundings_of
from validation.twins.families.subject import update_subject
from validation.twins.families.twin import family_twin

#: The share of the posterior in a printed interval.
LEVEL = 0.95
PRINTED = ("intervals", "predictive mean", "predictive variance", "predictive quantiles")


def update_twin(
    prior: FamilyPrior,
    data: Given,
    claim: Family | Mapping[str, Frozen] | None,
    facts: Mapping[str, Any],
    settings: Settings,
    digits: int | None = None,
) -> Twin:
    """Check the claim, and the ``posterior``, ``intervals`` and ``predictive`` in `facts`."""
    posterior = replace(member_of(prior), **facts["posterior"])
    if isinstance(claim, Family):
        twin = rounded_twin(
            lambda rounded: _update_twin(prior, data, None if rounded else claim, facts, settings),
            claim.parameters(),
            facts["posterior"],
            digits,
            lambda: roundings_of(claim, posterior),
        )
    else:
        twin = _update_twin(prior, data, claim, facts, settings, digits)
    if claim is None:
        return twin
    verdict, rounded = worst(check.verdict for check in twin.exact_checks), bool(twin.proviso)
    subject = partial(update_subject, prior, data, posterior, claim, verdict, rounded=rounded)
    # A claim in another form is settled without draws, which then test the closed form's own.
    return replace(
        twin, subject=Deferred(subject), claimed=twin.claimed or isinstance(claim, Family)
    )


def _update_twin(
    prior: FamilyPrior,
    data: Given,
    claim: Family | Mapping[str, Frozen] | None,
    facts: Mapping[str, Any],
    settings: Settings,
    digits: int | None = None,
) -> Twin:
    posterior = replace(member_of(prior), **facts["posterior"])
    twin = family_twin(prior, data, claim if isinstance(claim, Family) else posterior, settings)
    checks, settled = list(twin.exact_checks), twin.joint_checked
    if isinstance(claim, Family) and not refuted(checks):
        derived = family_twin(prior, data, posterior, replace(settings, density_only=True))
        failed = [check for check in derived.exact_checks if check.verdict == Verdict.DISAGREE]
        checks += [replace(check, name=f"printed posterior, {check.name}") for check in failed]
    audit = Audit(unchecked=list(PRINTED))
    if settled and not refuted(checks):
        audit = Audit([check_own_marginals(posterior, settings.rng(2))])
        audit_intervals(audit, entry_laws(posterior), facts["intervals"], LEVEL)
        printed = facts["predictive"]
        audit_predictive(audit, posterior, new_entries(posterior, printed["given"]), printed)
    checks += audit.checks
    if isinstance(claim, Mapping):
        vouched = settled and not refuted(checks)
        stated, exactly = Statements(claim, digits=digits), replace(settings, density_only=True)
        direct = model_twin(family_model(prior, data), stated, exactly)
        checks = [*_claim_checks(direct, posterior if vouched else None, claim, settings), *checks]
        twin = replace(twin, proviso=direct.proviso)
    return concluded(twin, checks, audit, facts, data)


def concluded(
    twin: Twin, checks: Sequence[Check], audit: Audit, facts: Mapping[str, Any], data: Given
) -> Twin:
    """Return the twin with all its checks, saying what they have left out."""
    # Nothing is promised beside a verdict of disagree.
    unchecked = [] if refuted(checks) else audit.unchecked
    return replace(
        twin,
        exact_checks=checks,
        scope=_scope(twin.scope, unchecked, summarised=isinstance(data, Statistics)),
        facts={**twin.facts, **facts, "not_checked": unchecked},
    )


def refuted(checks: Sequence[Check]) -> bool:
    return any(check.verdict == Verdict.DISAGREE for check in checks)


def _scope(covered: str, unchecked: Sequence[str], *, summarised: bool) -> str:
    if unchecked:
        covered += f"; not checked: the printed {', '.join(unchecked)}"
    if summarised:
        covered += "; the summarising of the data into these statistics was not checked"
    return covered


def _claim_checks(
    direct: Twin,
    vouched: Family | None,
    claims: Mapping[str, Frozen],
    settings: Settings,
) -> list[Check]:
    """Check SciPy marginals against PyMC's density, or else against those that it `vouched` for."""
    if direct.joint_checked or refuted(direct.exact_checks):
        return list(direct.exact_checks)
    if vouched is None:
        detail = "the density did not settle them; claim the family's parameters instead"
        return [
            Check(name="marginals", kind="density", verdict=Verdict.INCONCLUSIVE, detail=detail)
        ]
    shapes = {name: marginal.shape for name, marginal in marginals_of(vouched).items()}
    marginals = [Marginal.of(name, claim, shapes[name]) for name, claim in claims.items()]
    for marginal in marginals:
        if len(marginal.shape) > 1 and not isinstance(marginal, Joint):
            raise InputError(f"the claim about {marginal.name!r} must be a law of matrices")
    return [check_claimed_marginal(vouched, marginal, settings.rng(3)) for marginal in marginals]
