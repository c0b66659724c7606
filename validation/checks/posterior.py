"""Runs the check of each statement about a user's model, and gathers the results in a `Twin`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from analytic.probing.effort import full_effort
from analytic.spec import InputError
from validation.checks import conditionals, deterministics, evidence, kernels, marginals, predictive
from validation.checks.claims import ONLY_DRAWS, unclaimed_note, watched, wrap_claims
from validation.checks.density.claimed import LogDensity
from validation.checks.finding import Finding
from validation.checks.inquiry import Inquiry
from validation.checks.methods.derived import BOUNDED_EFFORT, some_draws
from validation.checks.methods.rounding import checked_digits, proviso
from validation.checks.subjects import ModelSubject
from validation.core.check import Check, Verdict
from validation.core.draws import Draws, Run, Sampler
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.mcmc.marginals import Marginal
from validation.targets.recognising import as_target
from validation.targets.target import Target

if TYPE_CHECKING:
    from analytic.symbolic.forms import SymbolicForm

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
    log_evidence_error: object = None
    #: Claims in symbols, each with whether it is a conditional; and what was assumed in reading.
    formulas: Sequence[tuple["SymbolicForm", bool]] | None = None
    notes: Sequence[str] | None = None

    @property
    def empty(self) -> bool:
        return all(value is None for value in vars(self).values())


def model_twin(
    model: object, stated: Statements, settings: Settings, *, explains: bool = True
) -> Twin:
    """Pair a model with all that is stated about it. `explains` is as for an `Inquiry`."""
    settings.progress("Checking the density", None)
    target = as_target(model)
    # With a predictive, an evidence or no sampler, only a derivation decides, so it gets more.
    needed = stated.predictive is not None or stated.log_evidence is not None
    needed |= target.sampler(settings.sampler) is None
    effort = full_effort(target) if needed else BOUNDED_EFFORT
    inquiry = Inquiry(target, settings, checked_digits(stated.digits), effort, explains)
    _examine(stated, inquiry)
    if not inquiry.subjects:
        raise InputError("there is no claim to verify")
    return _twin(inquiry)


def _examine(stated: Statements, inquiry: Inquiry) -> None:
    claimed = _marginals(inquiry.target, {} if stated.claims is None else stated.claims)
    free = {name: claim for name, claim in claimed.items() if name in inquiry.target.variables}
    inquiry.notes += stated.notes or ()
    if stated.formulas:
        # Defers SymPy.
        from validation.checks import formulas

        formulas.examine(stated.formulas, inquiry)
    if stated.log_density is not None:
        kernels.examine(stated.log_density, inquiry)
    if free:
        marginals.examine(free, inquiry)
    if functions := {name: claim for name, claim in claimed.items() if name not in free}:
        deterministics.examine(functions, inquiry)
    if _given(stated.conditionals):
        conditionals.examine(stated.conditionals, inquiry)
    if _given(stated.predictive):
        predictive.examine(stated.predictive, inquiry)
    if stated.log_evidence is not None:
        evidence.examine(stated.log_evidence, stated.log_evidence_error, inquiry)
    elif stated.log_evidence_error is not None:
        raise InputError("log_evidence_error is that of a claimed log_evidence, and there is none")


def _given(statement: object) -> bool:
    return bool(statement) if isinstance(statement, Mapping) else statement is not None


def _marginals(target: Target, claims: object) -> dict[str, Marginal]:
    shapes = {name: variable.shape for name, variable in target.variables.items()}
    if isinstance(claims, Mapping) and not claims.keys() <= shapes.keys():
        shapes |= target.derived_shapes
    return wrap_claims(claims, shapes)


def _twin(inquiry: Inquiry) -> Twin:
    target, settings = inquiry.target, inquiry.settings
    claims, by_draws = inquiry.claims, inquiry.by_draws
    checks = [*(finding.check for finding in inquiry.findings), *inquiry.checks]
    # Claims that multiply to the joint give the evidence, and show the posterior to be proper.
    products = (each for each in inquiry.findings if each.claims and each.constant is not None)
    constant = next((each.constant for each in products), None)
    if constant is None and inquiry.presumes_proper:
        checks += inquiry.derivation(claims).impropriety
    refuted = any(check.verdict == Verdict.DISAGREE for check in checks)
    of_posterior = len(inquiry.scopes) < len(inquiry.subjects)
    unclaimed = [name for name in target.variables if name not in inquiry.variables]
    joint = inquiry.joint or (constant is not None and not unclaimed)
    scopes = [_scope(joint, unclaimed) if of_posterior else "", *inquiry.scopes]
    if by_draws:
        scopes.append(f"for {', '.join(by_draws)} the draws decide, and {ONLY_DRAWS}")
    roundings = sorted(inquiry.roundings.values(), key=lambda rounding: -rounding.cost)
    notes = [*inquiry.notes, *(rounding.note for rounding in roundings[:_ROUNDINGS_NOTED])]
    notes += [note for note in target.notes if note not in notes]
    named = [each.name for each in inquiry.assertions]
    notes += [*unclaimed_note(unclaimed if of_posterior else (), named), *inquiry.failures]
    facts = inquiry.facts | ({"digits": inquiry.digits} if inquiry.digits else {})
    grounds = [*inquiry.scopes.values()]
    if grounds and of_posterior:
        grounds.append("the claims equal the posterior at the model's own values")
    stated, derived = inquiry.evidences
    # A discrete variable may rightly be certain, so it is watched only where the draws decide.
    others = [
        name
        for name, variable in target.variables.items()
        if name not in claims and (by_draws or not variable.discrete)
    ]
    return Twin(
        title=f"claims about {', '.join(dict.fromkeys(inquiry.subjects.values()))}",
        claims=[
            *(claim for own in claims.values() for claim in own),
            *watched(target, others, claims),
        ],
        sampler=_sampler(inquiry) if claims or joint else None,
        exact_checks=checks,
        checks_at_draws=partial(_at_draws, [] if refuted else inquiry.findings, target, settings),
        joint_checked=not by_draws,
        summary=_evidences(stated, derived if constant is None else constant),
        log_evidence=stated,
        log_evidence_pymc=derived if constant is None else constant,
        scope="the claims" if refuted else "; ".join(filter(None, scopes)),
        grounds="; ".join(grounds)
        or f"the closed form equals {target.language}'s density at every point tried",
        proviso=proviso(inquiry.digits, roundings, inquiry.harms) if inquiry.digits else "",
        notes=notes,
        facts={"unclaimed": unclaimed, "joint_checked": joint, **facts},
        counterexample=inquiry.counterexample,
        subject=_subject(inquiry),
        claimed=True,
        language=target.language,
        packages=target.packages,
    )


def _subject(inquiry: Inquiry) -> ModelSubject:
    return ModelSubject(
        target=inquiry.target,
        written=inquiry.target.written(),
        source=inquiry.fullest_derivation,
        assertions=inquiry.assertions,
        further=inquiry.answers,
        predictives=inquiry.predictives,
    )


def _evidences(claimed: float | None, derived: float | None) -> dict[str, str]:
    if claimed is None:
        return {}
    beside = "" if derived is None else f", {derived:.6f} (derived)"
    return {"log evidence": f"{claimed:.6f} (claimed){beside}"}


def _at_draws(
    findings: Sequence[Finding], target: Target, settings: Settings, draws: Draws
) -> list[Check]:
    """Repeat each density check that passed, at points that the sampler visited."""
    points = some_draws(draws, target.variables, _DRAWS_PROBED)
    return [f.at_draws(points, settings.rng(4)) for f in findings if f.holds and f.at_draws]


def _sampler(inquiry: Inquiry) -> Sampler | None:
    """Return the model's sampler, with its divergences at an undeclared bound set aside.

    A trajectory that crosses such a bound counts as divergent with any step size, which is no sign
    of bias. They are set aside only where exact checks have settled every claim.
    """
    target = inquiry.target
    if not (sampler := target.sampler(inquiry.settings.sampler)) or inquiry.by_draws:
        return sampler

    def sample(run: Run) -> Draws:
        draws = sampler(run)
        if not (np.any(draws.stats.get("diverging", False)) and _beside_a_bound(target, draws)):
            return draws
        renamed = {"diverging": "diverging_at_a_bound"}
        return replace(draws, stats={renamed.get(key, key): v for key, v in draws.stats.items()})

    return sample


def _beside_a_bound(target: Target, draws: Draws) -> bool:
    """Whether the density is zero at some draws' mirror images, on the sampler's own scale."""
    if not (transform := target.transform):
        return False
    free = transform.unconstrained(some_draws(draws, target.variables, _DRAWS_PROBED))
    mirrored = {
        name: values if target.variables[name].discrete else 2 * np.median(values, axis=0) - values
        for name, values in free.items()
    }
    return bool(np.any(target.log_density(transform.constrained(mirrored)) == -np.inf))


def _scope(joint: bool, unclaimed: Sequence[str]) -> str:
    if not joint:
        return "the claimed marginals; the joint was not checked"
    return "the joint posterior" + (f" of all but {', '.join(unclaimed)}" if unclaimed else "")
