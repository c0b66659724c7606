"""Adds up the statements about a user's own model to one twin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from analytic.spec import InputError
from validation.core.check import Check, Verdict
from validation.core.draws import Draws
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.exact.claimed import LogDensity
from validation.laws.marginals import Marginal
from validation.statements import deterministics, kernels, marginals
from validation.statements.by_density import Compared
from validation.statements.claims import ONLY_DRAWS, unclaimed_note, watched, wrap_claims
from validation.statements.inquiry import Findings, Inquiry
from validation.targets.recognising import as_target
from validation.targets.target import Target

_DRAWS_PROBED = 100


@dataclass(frozen=True, eq=False)
class Statements:
    """What the user asserts, as it was given. `verify` describes the fields."""

    claims: object = None
    log_density: LogDensity | None = None


def model_twin(model: object, stated: Statements, settings: Settings) -> Twin:
    """Pair a model with all that is stated about it."""
    settings.progress("Checking the density", None)
    inquiry = Inquiry(as_target(model), settings)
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
    return parts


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

    claimed = {name for part in parts for name in part.variables}
    unclaimed = [name for name in target.variables if name not in claimed]
    joint = any(part.whole for part in parts) or (constant is not None and not unclaimed)
    # A discrete variable may rightly be certain, so it is watched only where the draws decide.
    others = [
        name
        for name, variable in target.variables.items()
        if name not in claims and (by_draws or not variable.whole)
    ]
    return Twin(
        title=f"claims about {', '.join(part.subject for part in parts)}",
        claims=[*(claim for own in claims.values() for claim in own), *watched(target, others)],
        sampler=target.sampler(settings.sampler),
        exact_checks=checks,
        checks_at_draws=partial(_at_draws, compared, target, settings),
        joint_checked=not by_draws,
        log_evidence_pymc=constant,
        scope="the claims" if refuted else _scope(joint, unclaimed, by_draws),
        notes=unclaimed_note(unclaimed),
        facts={"unclaimed": unclaimed, "joint_checked": joint},
    )


def _at_draws(
    comparisons: Sequence[Compared], target: Target, settings: Settings, draws: Draws
) -> list[Check]:
    chains, length = draws.shape
    spots = np.arange(_DRAWS_PROBED) % chains, np.linspace(0, length - 1, _DRAWS_PROBED).astype(int)
    points = {name: draws.values[name][spots].astype(float) for name in target.variables}
    return [each.at(points, settings.rng(4)) for each in comparisons if each.holds]


def _scope(joint: bool, unclaimed: Sequence[str], by_draws: Sequence[str]) -> str:
    covered = "the joint posterior" if joint else "the claimed marginals; the joint was not checked"
    if joint and unclaimed:
        covered += f" of all but {', '.join(unclaimed)}"
    if not by_draws:
        return covered
    return f"{covered}; for {', '.join(by_draws)} the draws decide, and {ONLY_DRAWS}"
