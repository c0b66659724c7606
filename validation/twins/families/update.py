"""The twin of one update: a claim in any form, and every number that is printed beside it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from analytic.families import Family
from analytic.families.improper import member_of
from analytic.numerics.tolerances import EPSILON
from analytic.spec import Frozen, InputError
from validation.checks.methods.by_derivation import by_closed_form
from validation.checks.posterior import Statements, model_twin
from validation.core.check import Check, Verdict, worst
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.mcmc.marginals import Joint, Marginal
from validation.twins.families.marginals import marginals_of
from validation.twins.families.pairs import FamilyPrior
from validation.twins.families.predictive import hidden_size
from validation.twins.families.printed import refuted, with_printed_numbers
from validation.twins.families.rounded import rounded_twin
from validation.twins.families.stand_ins import Given
from validation.twins.families.twin import FamilyUpdate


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
    update = FamilyUpdate(prior, data, posterior, settings)
    if isinstance(claim, Family):
        twin = rounded_twin(update.twin, claim, facts["posterior"], [(claim, posterior)], digits)
    else:
        twin = _with_claimed_marginals(update, claim, digits) if claim else update.twin()
    if claim:
        verdict = worst(check.verdict for check in twin.exact_checks)
        subject = update.subject(claim, verdict, rounded=bool(twin.proviso))
        # A claim in another form is settled without draws, which then test the closed form's own.
        twin = replace(twin, subject=subject, claimed=twin.claimed or isinstance(claim, Family))
    return with_printed_numbers(twin, [posterior] if twin.joint_checked else [], facts, data)


def _with_claimed_marginals(
    update: FamilyUpdate, claims: Mapping[str, Frozen], digits: int | None
) -> Twin:
    """Check SciPy distributions as `verify` does, or else against the family's own marginals."""
    twin, stated = update.twin(), Statements(claims, digits=digits)
    verified = model_twin(update.target, stated, replace(update.settings, density_only=True))
    checks = verified.exact_checks
    if not (verified.joint_checked or refuted(checks)):
        sound = twin.joint_checked and not refuted(twin.exact_checks)
        checks = [
            (_by_own_marginal(update, name, claim) if sound else None) or _unsettled(name)
            for name, claim in claims.items()
        ]
    return replace(twin, exact_checks=[*checks, *twin.exact_checks], proviso=verified.proviso)


def _by_own_marginal(update: FamilyUpdate, name: str, claimed: Frozen) -> Check | None:
    right, variable = marginals_of(update.posterior)[name], update.target.variables[name]
    claim = Marginal.of(name, claimed, right.shape)
    if not isinstance(claim, Joint):
        if len(right.shape) > 1:
            raise InputError(f"the claim about {name!r} must be a distribution of matrices")
        right = Marginal(name, right.entries, right.shape)
    noise = EPSILON * hidden_size(update.posterior, update.seen)
    ruling = by_closed_form(claim, right, variable, noise, update.settings.rng(3))
    return ruling.check if ruling else None


def _unsettled(name: str) -> Check:
    detail = "the density did not settle it; claim the family's parameters instead"
    return Check(
        name=f"density of {name}", kind="density", verdict=Verdict.INCONCLUSIVE, detail=detail
    )
