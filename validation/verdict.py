"""From a twin to a verdict, with retests. Nothing here knows any model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from analytic.spec import limits
from validation.core.check import Check, Verdict, worst
from validation.core.claim import Claim
from validation.core.draws import Run, Sampler
from validation.core.interrupts import interruptible
from validation.core.round import Quantity, Round
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.result import Result, Trace
from validation.sampled.measuring import measure

# Family-wise levels: a test that fails at the first is retested, and only the second convicts.
_SUSPECT = 0.01
_CONVICT = 1e-4
_TARGET_ACCEPT = (0.8, 0.9, 0.95)
_TUNE = 400

type Failures = set[tuple[Claim, int, int, bool]]


@dataclass(frozen=True)
class _Outcome:
    round: Round
    checks: list[Check]
    number: int


def judge(twin: Twin, settings: Settings) -> Result:
    """Run the twin's sampler, unless told not to, and weigh all the checks."""
    outcome = None
    if twin.sampler is not None and not settings.density_only:
        with interruptible():
            outcome = _sample_and_retest(twin, twin.sampler, settings)
    checks = list(twin.exact_checks)
    if outcome is not None:
        checks += twin.checks_at_draws(outcome.round.draws)
        checks += [*outcome.round.diagnostics, *outcome.checks]
    elif not twin.joint_checked and all(check.verdict == Verdict.AGREE for check in checks):
        detail = "the density check alone did not settle the whole joint; run it with draws"
        checks.append(
            Check(name="joint", kind="density", verdict=Verdict.INCONCLUSIVE, detail=detail)
        )
    resolution = _resolution(checks)
    return Result(
        title=twin.title,
        verdict=worst(check.verdict for check in checks),
        reason=explain(checks, resolution, outcome is not None),
        resolution=resolution,
        log_evidence=twin.log_evidence,
        log_evidence_pymc=twin.log_evidence_pymc,
        method=twin.method,
        scope=twin.scope,
        checks=tuple(checks),
        notes=tuple(twin.notes),
        facts=twin.facts,
        summary=twin.summary,
        graph=twin.graph,
        settings=settings,
        rounds=outcome.number + 1 if outcome else 0,
        traces=(Trace("", outcome.round),) if outcome else (),
    )


def combine(title: str, parts: Mapping[str, Result], further: Sequence[Check]) -> Result:
    """Return one result for a model whose parts were judged apart, with `further` checks on it."""
    checks = [*further]
    checks += [
        replace(c, name=f"{part}: {c.name}") for part, own in parts.items() for c in own.checks
    ]
    resolution = _resolution(checks)
    skipped = [
        f"{n}: {case}"
        for n, own in parts.items()
        for case in own.facts.get("monte_carlo_skipped", ())
    ]
    return replace(
        next(iter(parts.values())),
        title=title,
        verdict=worst(check.verdict for check in checks),
        reason=explain(checks, resolution),
        resolution=resolution,
        log_evidence=None,
        log_evidence_pymc=None,
        checks=tuple(checks),
        notes=tuple(f"{part}: {note}" for part, own in parts.items() for note in own.notes),
        facts={"monte_carlo_skipped": skipped},
        rounds=max(own.rounds for own in parts.values()),
        traces=tuple(
            Trace(part, trace.round) for part, own in parts.items() for trace in own.traces
        ),
    )


def _resolution(checks: Sequence[Check]) -> float | None:
    resolutions = [check.resolution for check in checks if check.resolution is not None]
    return float(np.max(resolutions)) if resolutions else None


def _sample_and_retest(twin: Twin, sampler: Sampler, settings: Settings) -> _Outcome:
    parameters = sum(len(claim.names) for claim in twin.claims if claim.kind == "parameter")
    numbers = parameters * settings.chains * settings.draws
    if twin.extendable:
        limits.SAMPLED_PARAMETERS.enforce(parameters, twin.title)
        limits.STORED_DRAWS.enforce(numbers, twin.title)
    refuted = any(check.verdict == Verdict.DISAGREE for check in twin.exact_checks)
    suspects: Failures = set()
    number = 0
    while True:
        current = _run_round(twin, sampler, settings, number)
        flagged = current.failures(_SUSPECT / max(current.tests, 1))
        if twin.extendable and not refuted:
            convicted = suspects & current.failures(_CONVICT / max(len(suspects), 1))
        else:
            flagged = convicted = current.failures(_CONVICT / max(current.tests, 1))
        checks = [
            _check(quantity, flagged, convicted if current.healthy else set(), settings.margin)
            for quantity in current.quantities
            if quantity.score is not None
        ]
        verdict = worst(check.verdict for check in (*checks, *current.diagnostics))
        exhausted = (
            number + 1 == len(_TARGET_ACCEPT)
            or numbers * 2 ** (number + 1) > limits.STORED_DRAWS.most
        )
        if verdict != Verdict.INCONCLUSIVE or refuted or not twin.extendable or exhausted:
            return _Outcome(current, checks, number)
        suspects |= flagged
        number += 1
        del current


def _run_round(twin: Twin, sampler: Sampler, settings: Settings, number: int) -> Round:
    stage = f"Retest {number}: sampling" if number else "Sampling"
    settings.progress(stage, None)
    run = Run(
        seed=int(settings.rng(1, number).integers(2**31)),
        chains=settings.chains,
        draws=settings.draws * 2**number,
        tune=_TUNE * 2**number,
        target_accept=_TARGET_ACCEPT[number],
        progress=partial(settings.progress, stage),
    )
    draws = sampler(run)
    if twin.extendable and draws.shape != (run.chains, run.draws):
        raise RuntimeError(f"the sampler returned {draws.shape} draws, not {run.chains, run.draws}")
    return measure(twin.claims, draws, partial(settings.progress, "Testing the draws"))


def _check(quantity: Quantity, flagged: Failures, convicted: Failures, margin: float) -> Check:
    score, index, mixing = quantity.score, quantity.index, quantity.mixing
    assert score is not None
    assert quantity.claim.law is not None
    own = quantity.failures(1.0)
    test = int(np.abs(score.z[:, index]).argmax())
    z, resolution = float(score.z[test, index]), float(score.resolution[index])
    direction = quantity.claim.law.faults[test][z > 0]
    fault = f"the draws are {direction} than the closed form by {abs(z):.1f} standard errors"
    if own & flagged and quantity.claim.proven:
        verdict = Verdict.INCONCLUSIVE
        detail = f"{fault}, although the density check passed: suspect the sampler"
    elif own & convicted:
        verdict, detail = Verdict.DISAGREE, fault
    elif own & flagged:
        verdict, detail = Verdict.INCONCLUSIVE, f"{fault}, unconfirmed on healthy chains"
    elif np.isnan(z + resolution):
        verdict, detail = Verdict.INCONCLUSIVE, "the draws or the closed form are not finite"
    elif resolution > margin:
        verdict = Verdict.INCONCLUSIVE
        detail = f"the draws leave an error of {resolution:.2f} sd possible (margin {margin:g})"
    else:
        verdict, detail = Verdict.AGREE, ""
    return Check(
        name=quantity.name,
        kind=quantity.claim.kind,
        verdict=verdict,
        detail=detail,
        exact=quantity.exact,
        sampled=float(score.sampled[index]),
        error=float(score.error[index]),
        z=z,
        resolution=resolution,
        rhat=None if mixing is None else float(mixing[0]),
        ess=None if mixing is None else float(mixing[1:].min()),
    )


def explain(checks: Sequence[Check], resolution: float | None, sampled: bool = False) -> str:
    """Say in a sentence why the checks add up to their verdict."""
    verdict = worst(check.verdict for check in checks)
    if verdict == Verdict.AGREE:
        if resolution is not None:
            return (
                "No check failed, and the draws exclude any error of location or spread above "
                f"{resolution:.2f} sd."
            )
        if sampled or any(check.kind == "diagnostic" for check in checks):
            return "No check failed, and the chains are healthy."
        return "The closed form equals PyMC's density at every point tried; nothing was sampled."
    culprits = [check for check in checks if check.verdict == verdict]
    if not culprits:
        return "Nothing could be checked."
    first = culprits[0]
    if first.z is not None:
        size = (lambda c: abs(c.z)) if verdict == Verdict.DISAGREE else (lambda c: c.resolution)
        first = max((check for check in culprits if check.z is not None), key=size)
    sentence = f"{first.name}: {first.detail}."
    if verdict == Verdict.INCONCLUSIVE and first.kind != "density":
        advice = {"floating point": "the density check alone", "rounding": "more digits"}
        sentence += f" Try {advice.get(first.name, 'more draws')}."
    return sentence
