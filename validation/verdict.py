"""From a twin to a verdict. Nothing here knows any model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from time import perf_counter

import numpy as np

from validation.core.check import Check, Verdict, worst
from validation.core.interrupts import interruptible
from validation.core.record import Record, Trace
from validation.core.settings import Settings
from validation.core.subject import DeferredSubject
from validation.core.twin import Twin, no_sampler


def weigh(twin: Twin, settings: Settings) -> Record:
    """Run the samplers of the twin and its parts, unless told not to, and weigh all the checks."""
    checks, notes = list(twin.exact_checks), list[str]()
    began = perf_counter()
    traces, rounds, subject = list[Trace](), 0, twin.subject
    suspect = None
    if twin.sampler is not None and not settings.density_only:
        # Defers ArviZ, which `predict` must not load.
        from validation.mcmc.retests import sample_and_retest

        with interruptible():
            sampled = sample_and_retest(twin, twin.sampler, settings)
        checks += twin.checks_at_draws(sampled.round.draws)
        checks += [*sampled.round.diagnostics, *sampled.checks]
        traces, rounds = [Trace("", sampled.round)], sampled.rounds
        subject, suspect = subject.with_draws(sampled.round.draws), sampled.suspect
    elif not (twin.joint_checked or twin.parts) and all(c.verdict == Verdict.AGREE for c in checks):
        remedy = (
            "run it with draws" if twin.sampler or not twin.claims else no_sampler(twin.language)
        )
        detail = f"the density check alone did not settle the whole joint; {remedy}"
        checks.append(
            Check(name="joint", kind="density", verdict=Verdict.INCONCLUSIVE, detail=detail)
        )

    parts = {name: weigh(part, settings) for name, part in twin.parts.items()}
    for name, part in parts.items():
        checks += [replace(check, name=f"{name}: {check.name}") for check in part.checks]
        notes += [f"{name}: {note}" for note in part.notes]
        traces += [Trace(name, trace.round) for trace in part.traces]
        rounds = max(rounds, part.rounds)

    resolutions = [check.resolution for check in checks if check.resolution is not None]
    resolution = float(np.max(resolutions)) if resolutions else None
    verdict = worst(check.verdict for check in checks)
    # Given draws come with no option that would make more of them.
    remedy = "more draws" if twin.extendable else "running the sampler for longer"
    reason = _reason(checks, resolution, twin.grounds, remedy, suspect, sampled=rounds > 0)
    return Record(
        title=twin.title,
        verdict=verdict,
        reason=f"{reason} {twin.proviso}" if twin.proviso and verdict == Verdict.AGREE else reason,
        resolution=resolution,
        log_evidence=twin.log_evidence,
        log_evidence_pymc=twin.log_evidence_pymc,
        method=twin.method,
        scope=twin.scope,
        checks=tuple(checks),
        notes=(*notes, *twin.notes),
        facts={**_facts_of(parts), **twin.facts},
        summary=twin.summary,
        graph=twin.graph,
        ranks=tuple(twin.ranks),
        counterexample=twin.counterexample,
        subject=DeferredSubject(
            lambda: subject, {name: part.subject for name, part in parts.items()}
        ),
        claimed=twin.claimed or any(part.claimed for part in parts.values()),
        language=twin.language,
        packages=twin.packages,
        settings=settings,
        seconds=(began - settings.started, perf_counter() - began),
        given_draws=not twin.extendable,
        rounds=rounds,
        traces=tuple(traces),
    )


def _facts_of(parts: Mapping[str, Record]) -> dict[str, list[str]]:
    skipped = [
        f"{name}: {case}"
        for name, part in parts.items()
        for case in part.facts.get("monte_carlo_skipped", ())
    ]
    return {"monte_carlo_skipped": skipped} if parts else {}


def _reason(
    checks: Sequence[Check],
    resolution: float | None,
    grounds: str,
    remedy: str,
    suspect: Check | None,
    *,
    sampled: bool,
) -> str:
    """Say in a sentence why the checks add up to their verdict."""
    verdict = worst(check.verdict for check in checks)
    if verdict == Verdict.AGREE:
        if resolution is not None:
            return (
                "No check failed, and the draws exclude any error of location or spread above "
                f"{resolution:.2f} sd."
            )
        if sampled:
            return "No check failed, and the chains are healthy."
        return f"{grounds[0].upper()}{grounds[1:]}; nothing was sampled."
    culprits = [check for check in checks if check.verdict == verdict]
    if not culprits:
        return "Nothing could be checked."
    culprit = culprits[0]
    if culprit.z is not None:
        tested = [check for check in culprits if check.z is not None]
        if verdict == Verdict.DISAGREE:
            # An event's probability says more than a test of a discrete variable's quantiles.
            events = [check for check in tested if check.probability and check.kind == "parameter"]
            culprit = max(events or tested, key=lambda check: abs(check.z or 0))
        else:
            culprit = suspect or max(tested, key=lambda check: check.resolution or 0)
    sentence = f"{culprit.name}: {culprit.detail}."
    if verdict == Verdict.INCONCLUSIVE and suspect and suspect is not culprit:
        sentence += f" Also, {suspect.name}: {suspect.detail}."
    if verdict == Verdict.INCONCLUSIVE and culprit.kind != "density":
        sentence += f" Try {culprit.remedy or remedy}."
    return sentence
