"""Adds up the statements about a user's own model to one twin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from analytic.probing.effort import FULL_EFFORT
from analytic.spec import InputError
from validation.checks import conditionals, deterministics, evidence, kernels, marginals, predictive
from validation.checks.claims import ONLY_DRAWS, unclaimed_note, watched, wrap_claims
from validation.checks.density.claimed import LogDensity
from validation.checks.inquiry import Findings, Inquiry
from validation.checks.methods.by_density import Compared
from validation.checks.methods.derived import BOUNDED_EFFORT
from validation.checks.methods.rounding import checked_digits, proviso
from validation.checks.subjects import ModelSubject
from validation.core.check import Check, Verdict
from validation.core.draws import Draws
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.mcmc.marginals import Marginal
from validation.targets.recognising import as_target
from validation.targets.target import Target

_DRAWS_PROBED = 100
_ROUNDINGS_NOTED = 5


@dataclass(frozen=True, eq=False)
class Statements:
    """What the user asserts, as it was given. `verify` describes the fields."""

    claims: object = None
    log_density: LogDensity | None = None
    conditionals: object = None
    predictive: object = None
    log_evidence: object = None
    digits: int | None = None

    @property
    def empty(self) -> bool:
        return all(value is None for value in vars(self).values())


def model_twin(
    model: object, stated: Statements, settings: Settings, *, explains: bool = True
) -> Twin:
    """Pair a model with all that is stated about it. `explains` is as for an `Inquiry`."""
    settings.progress("Checking the density", None)
    target = as_target(model)
    # For these two, and without a sampler, the derivation is the check itself and no mere help.
    needed = stated.predictive is not None or stated.log_evidence is not None
    needed |= target.sampler(settings.sampler) is None
    effort, digits = FULL_EFFORT if needed else BOUNDED_EFFORT, checked_digits(stated.digits)
    inquiry = Inquiry(target, settings, digits, effort, explains=explains)
    parts = _examine(stated, inquiry)
    if not parts:
        raise InputError("there is no claim to verify")
    return _twin(parts, inquiry)


def _examine(stated: Statements, inquiry: Inquiry) -> list[Findings]:
    claimed = _marginals(inquiry.target, {} if stated.claims is None else stated.claims)
    free = {name: claim for name, claim in claimed.items() if name in inquiry.target.variables}
    parts = []
    if stated.log_density is not None:
        parts.append(kernels.examine(stated.log_density, inquiry))
    if free:
        parts.append(marginals.examine(free, inquiry))
    if functions := {name: claim for name, claim in claimed.items() if name not in free}:
        parts.append(deterministics.examine(functions, inquiry))
    if _given(stated.conditionals):
        parts.append(conditionals.examine(stated.conditionals, inquiry))
    if _given(stated.predictive):
        parts.append(predictive.examine(stated.predictive, inquiry))
    if stated.log_evidence is not None:
        parts.append(evidence.examine(stated.log_evidence, inquiry))
    return parts


def _given(statement: object) -> bool:
    return bool(statement) if isinstance(statement, Mapping) else statement is not None


def _marginals(target: Target, claims: object) -> dict[str, Marginal]:
    shapes = {name: variable.shape for name, variable in target.variables.items()}
    if isinstance(claims, Mapping) and not claims.keys() <= shapes.keys():
        shapes |= target.derived_shapes
    return wrap_claims(claims, shapes)


def _twin(parts: Sequence[Findings], inquiry: Inquiry) -> Twin:
    target, settings = inquiry.target, inquiry.settings
    checks = [check for part in parts for check in part.checks]
    claims = {name: own for part in parts for name, own in part.claims.items()}
    by_draws = [name for part in parts for name in part.by_draws]
    constant = next((part.constant for part in parts if part.constant is not None), None)
    # Claims that multiply to the joint have shown it to be proper.
    if constant is None and any(part.presumes_proper for part in parts):
        checks += inquiry.derivation(claims).impropriety
    refuted = any(check.verdict == Verdict.DISAGREE for check in checks)
    compared = [] if refuted else [each for part in parts for each in part.compared]

    of_posterior = any(not part.covers for part in parts)
    claimed = {name for part in parts for name in part.variables}
    unclaimed = [name for name in target.variables if name not in claimed]
    joint = any(part.whole for part in parts) or (constant is not None and not unclaimed)
    scopes = [_scope(joint, unclaimed) if of_posterior else "", *(part.covers for part in parts)]
    if by_draws:
        scopes.append(f"for {', '.join(by_draws)} the draws decide, and {ONLY_DRAWS}")
    roundings = sorted(inquiry.roundings.values(), key=lambda rounding: -rounding.cost)
    harms = [harm for part in parts for harm in part.harms]
    notes = [note for part in parts for note in part.notes]
    notes += [rounding.note for rounding in roundings[:_ROUNDINGS_NOTED]]
    notes += [note for note in target.notes if note not in notes]
    facts = {key: value for part in parts for key, value in part.facts.items()}
    facts |= {"digits": inquiry.digits} if inquiry.digits else {}
    grounds = [part.grounds for part in parts if part.grounds]
    if grounds and of_posterior:
        grounds.append("the other claims equal the model's posterior")
    stated, derived = next((part.evidences for part in parts if part.evidences), (None, None))
    # A discrete variable may rightly be certain, so it is watched only where the draws decide.
    others = [
        name
        for name, variable in target.variables.items()
        if name not in claims and (by_draws or not variable.discrete)
    ]
    named = [each.name for part in parts for each in part.assertions]
    return Twin(
        title=f"claims about {', '.join(part.subject for part in parts)}",
        claims=[
            *(claim for own in claims.values() for claim in own),
            *watched(target, others, claims),
        ],
        sampler=target.sampler(settings.sampler) if claims or joint else None,
        exact_checks=checks,
        checks_at_draws=partial(_at_draws, compared, target, settings),
        joint_checked=not by_draws,
        summary=_evidences(stated, derived if constant is None else constant),
        log_evidence=stated,
        log_evidence_pymc=derived if constant is None else constant,
        scope="the claims" if refuted else "; ".join(filter(None, scopes)),
        grounds="; ".join(grounds)
        or f"the closed form equals {target.language}'s density at every point tried",
        proviso=proviso(inquiry.digits, roundings, harms) if inquiry.digits else "",
        notes=[*notes, *unclaimed_note(unclaimed if of_posterior else (), named), *inquiry.notes],
        facts={"unclaimed": unclaimed, "joint_checked": joint, **facts},
        subject=_subject(parts, inquiry),
        claimed=True,
        language=target.language,
        packages=target.packages,
    )


def _subject(parts: Sequence[Findings], inquiry: Inquiry) -> ModelSubject:
    return ModelSubject(
        target=inquiry.target,
        written=inquiry.target.written(),
        source=inquiry.fullest_derivation,
        assertions=[each for part in parts for each in part.assertions],
        further=[each for part in parts for each in part.answers],
        predictives=[each for part in parts for each in part.predictives],
    )


def _evidences(claimed: float | None, derived: float | None) -> dict[str, str]:
    if claimed is None:
        return {}
    beside = "" if derived is None else f", {derived:.6f} (derived)"
    return {"log evidence": f"{claimed:.6f} (claimed){beside}"}


def _at_draws(
    comparisons: Sequence[Compared], target: Target, settings: Settings, draws: Draws
) -> list[Check]:
    chains, length = draws.shape
    spots = np.arange(_DRAWS_PROBED) % chains, np.linspace(0, length - 1, _DRAWS_PROBED).astype(int)
    points = {name: draws.values[name][spots].astype(float) for name in target.variables}
    return [each.at(points, settings.rng(4)) for each in comparisons if each.holds]


def _scope(joint: bool, unclaimed: Sequence[str]) -> str:
    if not joint:
        return "the claimed marginals; the joint was not checked"
    return "the joint posterior" + (f" of all but {', '.join(unclaimed)}" if unclaimed else "")
