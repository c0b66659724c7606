"""Samples a `Twin` and adds its checks up to one verdict, with the reason in a sentence.

Any check that disagrees decides. Otherwise all must agree, or the verdict is inconclusive.
Nothing here knows any model.
"""

from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter

import numpy as np

from validation.core.check import Check, Verdict, worst
from validation.core.interrupts import interruptible
from validation.core.record import Record
from validation.core.round import Round
from validation.core.settings import Settings
from validation.core.subject import DeferredSubject
from validation.core.twin import Twin, inconclusive, no_sampler


def weigh(twin: Twin, settings: Settings) -> Record:
    """Run the samplers of the twin and its parts, unless told not to, and weigh all the checks."""
    began = perf_counter()
    checks, traces, subject, suspect = list(twin.exact_checks), list[Round](), twin.subject, None
    if twin.sampler is not None and not settings.density_only:
        # Defers SciPy's statistics, which `predict` must not load.
        from validation.mcmc.retests import sample_and_retest

        with interruptible():
            last = sample_and_retest(twin, twin.sampler, settings)
        checks += [*twin.checks_at_draws(last.draws), *last.diagnostics, *last.checks]
        traces, subject, suspect = [last], subject.with_draws(last.draws), last.suspect
    elif not (twin.joint_checked or twin.parts) and all(c.verdict == Verdict.AGREE for c in checks):
        remedy = (
            "run it with draws" if twin.sampler or not twin.claims else no_sampler(twin.language)
        )
        detail = f"the density check alone did not settle the whole joint; {remedy}"
        checks.append(inconclusive("joint", "density", detail))

    parts = {name: weigh(part, settings) for name, part in twin.parts.items()}
    notes, skipped = list[str](), list[str]()
    for name, part in parts.items():
        checks += [replace(check, name=f"{name}: {check.name}") for check in part.checks]
        traces += [replace(trace, part=name) for trace in part.traces]
        notes += [f"{name}: {note}" for note in part.notes]
        skipped += [f"{name}: {case}" for case in part.facts.get("monte_carlo_skipped", ())]
    with_parts = replace(
        twin,
        notes=(*notes, *twin.notes),
        facts={"monte_carlo_skipped": skipped, **twin.facts} if parts else twin.facts,
        subject=DeferredSubject(lambda: subject, {name: p.subject for name, p in parts.items()}),
        claimed=twin.claimed or any(part.claimed for part in parts.values()),
    )

    resolutions = [check.resolution for check in checks if check.resolution is not None]
    resolution = float(np.max(resolutions)) if resolutions else None
    verdict = worst(check.verdict for check in checks)
    if verdict == Verdict.AGREE:
        reason = f"{_why_agreed(twin, resolution, traces)} {twin.proviso}".rstrip()
        if settings.tolerance and resolution:
            reason = f"{max(checks, key=lambda check: check.resolution or 0).sentence}. {reason}"
    else:
        reason = _why_not(twin, [check for check in checks if check.verdict == verdict], suspect)
    return Record(
        **with_parts.description(),
        verdict=verdict,
        reason=reason,
        resolution=resolution,
        checks=tuple(checks),
        settings=settings,
        seconds=(began - settings.started, perf_counter() - began),
        given_draws=not twin.extendable,
        rounds=max((trace.number for trace in traces), default=0),
        traces=tuple(traces),
    )


def _why_agreed(twin: Twin, resolution: float | None, traces: Sequence[Round]) -> str:
    if resolution is not None:
        return (
            "No check failed, and the draws exclude any error of location or spread above "
            f"{resolution:.2f} sd."
        )
    if traces:
        return "No check failed, and the chains are healthy."
    return f"{twin.grounds[0].upper()}{twin.grounds[1:]}; nothing was sampled."


def _why_not(twin: Twin, culprits: Sequence[Check], suspect: Check | None) -> str:
    """Quote the most telling of the checks that have the worst verdict."""
    if not culprits:
        return "Nothing could be checked."
    culprit = culprits[0]
    tested = [] if culprit.z is None else [check for check in culprits if check.z is not None]
    if culprit.verdict == Verdict.DISAGREE:
        # An event's probability says more than a test of a discrete variable's quantiles.
        events = [check for check in tested if check.probability and check.kind == "parameter"]
        # A parameter, which has chains of its own, says more than a function of several.
        own = [check for check in tested if check.ess]
        culprit = max(events or own or tested, key=lambda check: abs(check.z or 0), default=culprit)
        return f"{culprit.sentence}."
    if tested:
        culprit = suspect or max(tested, key=lambda check: check.resolution or 0)
    also = f" Also, {suspect.name}: {suspect.detail}." if suspect and suspect is not culprit else ""
    # Given draws come with no option that would make more of them.
    remedy = "more draws" if twin.extendable else "running the sampler for longer"
    advice = "" if culprit.kind == "density" else f" Try {culprit.remedy or remedy}."
    return f"{culprit.sentence}.{also}{advice}"
