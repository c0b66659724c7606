"""Puts the outcome of a trial into checks and words."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from analytic.spec.density import Point
from validation.checks.methods.derived import listed
from validation.core.check import Check, Verdict
from validation.core.twin import Twin
from validation.studies.calibration.answers import Failure
from validation.studies.calibration.quantities import Quantities
from validation.studies.calibration.trial import FALSE_ALARMS, RankTally, Trial

_LONGEST_DATA = 200
# Right code nearly always agrees once this many standard errors fit within the margin.
_ERRORS_IN_MARGIN = 7.5


def failed(twin: Twin, failure: Failure) -> Twin:
    number, seed = failure.seed[1] + 1, failure.seed
    start = f", starting from {_spelled(failure.state)}" if failure.state else ""
    check = Check(
        name="step" if failure.state else "sampler",
        kind="calibration",
        verdict=failure.verdict,
        detail=f"{failure.detail} in simulation {number:,}, on {_spelled(failure.data)}{start}",
    )
    call = {"data": failure.data, "state": failure.state, "seed": seed}
    return replace(
        twin,
        exact_checks=[check],
        scope="the call that failed",
        counterexample=failure.data,
        facts={"simulations": number, "counterexample": failure.data, "failure": call},
        notes=[f"that call's rng was numpy.random.default_rng({seed})"],
    )


def _spelled(point: Point) -> str:
    text = ", ".join(f"{name}={values.tolist()}" for name, values in point.items())
    return textwrap.shorten(text[: 2 * _LONGEST_DATA], _LONGEST_DATA, placeholder=" ...")


def tallied(twin: Twin, trial: Trial, tally: RankTally, margin: float) -> Twin:
    checks = dict(_checks(trial, tally, margin))
    worst_first = sorted(
        checks, key=lambda k: (checks[k].verdict != Verdict.DISAGREE, -abs(checks[k].z or 0))
    )
    # A doubt comes first, since more simulations would not lift it.
    doubts = () if trial.rejections(tally).any() else trial.doubts(tally, margin)
    return replace(
        twin,
        exact_checks=[*doubts, *checks.values()],
        scope=_scope(trial.quantities, trial.unchecked(tally)),
        ranks=[trial.ranks(tally, quantity) for quantity in worst_first],
        notes=[*_notes(tally)],
        facts={"simulations": tally.count, "false_alarm_rate": FALSE_ALARMS},
        summary={
            "simulations": f"{tally.count:,}, {trial.effort(tally)}, seed {trial.seed}",
            "false alarms": f"at most {FALSE_ALARMS:.1%}, over all quantities and looks",
        },
    )


def _checks(trial: Trial, tally: RankTally, margin: float) -> Iterator[tuple[int, Check]]:
    """Yield the index of each quantity that counts, and the check of its most telling test."""
    rejections, z, resolutions = trial.rejections(tally), tally.z("tested"), trial.resolution(tally)
    stopped = rejections.any()
    needed = 100 * math.ceil(max(2 * tally.count, (_ERRORS_IN_MARGIN / margin) ** 2) / 100)
    for k in np.flatnonzero(trial.checked(tally)).tolist():
        rejected, resolution = rejections[:, k], float(resolutions[k])
        test = int(np.argmax(abs(z[:, k]) * (rejected if rejected.any() else 1)))
        verdict, detail, remedy = Verdict.INCONCLUSIVE, "", ""
        if rejected.any():
            finding = trial.findings[test][int(z[test, k] > 0)]
            verdict, detail = Verdict.DISAGREE, f"{finding}, as {tally.count:,} simulations show"
        elif resolution <= margin:
            verdict = Verdict.AGREE
        elif stopped:
            detail = f"not settled when the run stopped (z = {z[test, k]:.1f})"
        else:
            detail = f"an error of {resolution:.2f} sd is still possible"
            remedy = f"about {needed:,} simulations, or a wider margin"
        check = Check(
            name=trial.quantities.names[k],
            kind="calibration",
            verdict=verdict,
            detail=detail,
            remedy=remedy,
            z=float(z[test, k]),
            resolution=resolution,
        )
        yield k, check


def _scope(quantities: Quantities, unchecked: list[str]) -> str:
    some = "all" if quantities.terms == quantities.term_count else f"{quantities.terms} of the"
    barren = [name for name in quantities.barren if name not in unchecked]
    parts = [
        f"the parameters but for {', '.join(unchecked)}" if unchecked else "every parameter",
        "products" if quantities.products else "",
        f"the dependence of {listed(barren, 1)}" if barren else "",
        "the log prior, likelihood and density",
        f"{some} {quantities.term_count:,} observations' terms" if quantities.terms else "",
    ]
    return f"{'; '.join(filter(None, parts))}; on average over data sets from the prior"


def _notes(tally: RankTally) -> Iterator[str]:
    if tally.redrawn:
        cause = tally.redrawn.most_common(1)[0][0]
        yield (
            f"{tally.redrawn.total():,} data sets were beyond floating point ({cause}), "
            "and others took their place"
        )
    if tally.total.get("seeded") == 0:
        yield (
            "the sampler never used rng, so this result may not repeat; "
            "a fixed seed of its own would make its Monte Carlo error look like a fault"
        )
    if divergences := tally.total.get("divergences", 0):
        yield f"{divergences:,} of {tally.total['draws']:,} draws diverged"
