"""Puts the outcome of a trial into checks and words."""

import math
import textwrap
from dataclasses import replace

import numpy as np

from analytic.spec.density import Point
from validation.core.check import Check, Verdict
from validation.core.twin import Twin
from validation.studies.calibration.answers import Failure
from validation.studies.calibration.of_sampler import OwnSampler, SamplerTrial
from validation.studies.calibration.of_step import StepTrial
from validation.studies.calibration.trial import FALSE_ALARMS, Trial, TrialTally, first_of

_LONGEST_DATA = 200
# Right code nearly always agrees once this many standard errors fit within the margin.
_ERRORS_IN_MARGIN = 7.5


def title(trial: Trial, language: str) -> str:
    subject = "a transition step"
    if isinstance(trial, SamplerTrial):
        own = isinstance(trial.sampler, OwnSampler)
        subject = f"{language}'s own sampler" if own else "a sampler"
    return f"{subject}, on simulated data"


def _twin(title: str, checks: list[Check], scope: str) -> Twin:
    return Twin(
        title=title, exact_checks=checks, joint_checked=True, method="simulated", scope=scope
    )


def unsampled(title: str) -> Twin:
    check = Check(
        name="sampler",
        kind="calibration",
        verdict=Verdict.INCONCLUSIVE,
        detail="no density check can judge a sampler",
        remedy="it with draws",
    )
    return _twin(title, [check], "nothing")


def failed(title: str, failure: Failure) -> Twin:
    assert failure.data is not None
    number = failure.seed[1] + 1
    start = f", starting from {_spelled(failure.state)}" if failure.state else ""
    check = Check(
        name="step" if failure.state else "sampler",
        kind="calibration",
        verdict=failure.verdict,
        detail=f"{failure.detail} in simulation {number:,}, on {_spelled(failure.data)}{start}",
    )
    facts = {"data": failure.data, "state": failure.state, "seed": [*failure.seed]}
    return replace(
        _twin(title, [check], "the call that failed"),
        counterexample=failure.data,
        facts={"simulations": number, "counterexample": failure.data, "failure": facts},
        notes=[f"that call's rng was numpy.random.default_rng({[*failure.seed]})"],
    )


def _spelled(point: Point) -> str:
    text = ", ".join(f"{name}={values.tolist()}" for name, values in point.items())
    return textwrap.shorten(text[: 2 * _LONGEST_DATA], _LONGEST_DATA, placeholder=" ...")


def tallied(title: str, trial: Trial, tally: TrialTally, margin: float) -> Twin:
    rejected, checked = tally.rejections().any(), tally.checked()
    checks = {place: check for place, check in enumerate(_checks(tally, margin)) if checked[place]}
    worst_first = sorted(
        checks, key=lambda k: (checks[k].verdict != Verdict.DISAGREE, -abs(checks[k].z or 0))
    )
    # A doubt comes first, since more simulations would not lift it.
    doubts = [] if rejected else tally.doubts(margin)
    twin = _twin(title, [*doubts, *checks.values()], _scope(trial, tally.unchecked()))
    if isinstance(trial, StepTrial):
        twin = replace(twin, proviso=f"That is after {trial.steps:,} steps from the posterior.")
    effort = _effort(trial, tally)
    return replace(
        twin,
        ranks=[tally.ranks(place) for place in worst_first],
        notes=_notes(tally),
        facts={"simulations": tally.count, "false_alarm_rate": FALSE_ALARMS},
        summary={
            "simulations": f"{tally.count:,}, {effort}, seed {trial.seed}",
            "false alarms": f"at most {FALSE_ALARMS:.1%}, over all quantities and looks",
        },
    )


def _checks(tally: TrialTally, margin: float) -> list[Check]:
    rejections, z, resolutions = tally.rejections(), tally.tested.z, tally.resolution()
    stopped, checks = rejections.any(), []
    needed = 100 * math.ceil(max(2 * tally.count, (_ERRORS_IN_MARGIN / margin) ** 2) / 100)
    for place, name in enumerate(tally.quantities.names):
        rejected, resolution = rejections[:, place], float(resolutions[place])
        test = int(np.argmax(abs(z[:, place]) * (rejected if rejected.any() else 1)))
        check = Check(
            name=name,
            kind="calibration",
            verdict=Verdict.AGREE,
            z=float(z[test, place]),
            resolution=resolution,
        )
        if rejected.any():
            finding = tally.findings[test][int(z[test, place] > 0)]
            detail = f"{finding}, as {tally.count:,} simulations show"
            check = replace(check, verdict=Verdict.DISAGREE, detail=detail)
        elif stopped and not resolution <= margin:
            detail = f"not settled when the run stopped (z = {check.z:.1f})"
            check = replace(check, verdict=Verdict.INCONCLUSIVE, detail=detail)
        elif not resolution <= margin:
            detail = f"an error of {resolution:.2f} sd is still possible"
            remedy = f"about {needed:,} simulations, or a wider margin"
            check = replace(check, verdict=Verdict.INCONCLUSIVE, detail=detail, remedy=remedy)
        checks.append(check)
    return checks


def _effort(trial: Trial, tally: TrialTally) -> str:
    if isinstance(trial, StepTrial):
        return f"each of {trial.steps:,} steps"
    assert isinstance(trial, SamplerTrial)
    draws = f"{tally.totals['draws'] / tally.count / trial.runs:,.0f} draws"
    return f"each of {draws}" if trial.runs == 1 else f"retested with {trial.runs} runs of {draws}"


def _scope(trial: Trial, unchecked: list[str]) -> str:
    quantities = trial.quantities
    terms = len(quantities.terms)
    some = "all" if terms == quantities.term_count else f"{terms} of the"
    barren = [name for name in quantities.barren.variables if name not in unchecked]
    parts = [
        f"the parameters but for {', '.join(unchecked)}" if unchecked else "every parameter",
        "products" if quantities.pairs.size else "",
        f"the dependence of {first_of(barren)}" if barren else "",
        "the log prior, likelihood and density",
        f"{some} {quantities.term_count:,} observations' terms" if terms else "",
    ]
    return f"{'; '.join(filter(None, parts))}; on average over data sets from the prior"


def _notes(tally: TrialTally) -> list[str]:
    notes = []
    if tally.redrawn:
        cause = tally.redrawn.most_common(1)[0][0]
        notes.append(
            f"{tally.redrawn.total():,} data sets were beyond floating point ({cause}), "
            "and others took their place"
        )
    if tally.totals.get("seeded") == 0:
        notes.append(
            "the sampler never used rng, so this result may not repeat; "
            "a fixed seed of its own would make its Monte Carlo error look like a fault"
        )
    if divergences := tally.totals.get("divergences", 0):
        notes.append(f"{divergences:,} of {tally.totals['draws']:,} draws diverged")
    return notes
