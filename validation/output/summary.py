"""The short text summary."""

import math
import re
from collections import Counter

from validation.core.check import Check, Verdict
from validation.core.record import Record

_KINDS = {
    "density": "Density",
    "diagnostic": "Diagnostics",
    "parameter": "Parameters",
    "predictive": "Predictives",
    "calibration": "Calibration",
}
_FAULTS_LISTED = 5
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ufffe\uffff]")


def printable(text: str) -> str:
    """Return `text` with control characters spelled out, so that it cannot drive a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def tested_side(result: Record) -> str:
    """Return what to call the side that the checks' `exact` values come from."""
    return "claimed" if result.claimed else computed_by(result)


def computed_by(result: Record) -> str:
    """Name the method without calling it exact, which a result that is refuted may not be."""
    return "quadrature" if result.method == "quadrature" else "closed form"


def describe(check: Check, result: Record) -> str:
    if check.exact is None or check.sampled is None:
        return check.detail
    other = result.language if check.z is None else "draws"
    return f"{check.detail}; {tested_side(result)} {check.exact:.8g}, {other} {check.sampled:.8g}"


def worst_first(result: Record) -> list[Check]:
    """Return the checks with failures first, then by the size of their test statistic."""
    rank = [Verdict.DISAGREE, Verdict.INCONCLUSIVE, Verdict.AGREE]

    def size(check: Check) -> float:
        if check.z is not None:
            return abs(check.z)
        # An exact check has no statistic: it passes or fails outright.
        return 0.0 if check.verdict == Verdict.AGREE else math.inf

    return sorted(result.checks, key=lambda check: (rank.index(check.verdict), -size(check)))


def _counted(tally: Counter[Verdict]) -> str:
    """A parameter has several tests, so the count says that it is of tests."""
    tests = f"{tally.total():,} test{'s' if tally.total() > 1 else ''}"
    if len(tally) == 1:
        return f"{tests}: {', '.join(tally)}"
    return f"{tests}: {', '.join(f'{n:,} {verdict}' for verdict, n in tally.items())}"


def overview(result: Record) -> list[tuple[str, str]]:
    """Return the labelled lines that the terminal and the report share."""
    lines = [(name[0].upper() + name[1:], text) for name, text in result.summary.items()]
    for kind, label in _KINDS.items():
        if tally := Counter(check.verdict for check in result.checks if check.kind == kind):
            lines.append((label, _counted(tally)))
    refuted = result.verdict == Verdict.DISAGREE
    evidences = {
        computed_by(result) if refuted else result.method: result.log_evidence,
        result.language: result.log_evidence_pymc,
    }
    known = [f"{value:.6f} ({name})" for name, value in evidences.items() if value is not None]
    if known and "log evidence" not in result.summary:
        lines.append(("Log evidence", ", ".join(known)))
    if result.resolution is not None:
        lines.append(
            ("Resolution", f"{result.resolution:.3f} sd (margin {result.settings.margin:g})")
        )
    if result.traces:
        chains, draws = result.traces[0].draws.shape
        retests = f", after {result.rounds - 1} retest(s)" if result.rounds > 1 else ""
        lines.append(("Draws", f"{chains} chains x {draws:,}, seed {result.seed}{retests}"))
    return [*lines, ("Covers", result.scope)]


def text(result: Record) -> str:
    lines = [f"{result.verdict.upper()}: {result.title}", result.reason, ""]
    lines += [f"  {label:<13} {value}" for label, value in overview(result)]
    faults = [check for check in worst_first(result) if check.verdict != Verdict.AGREE]
    # The reason has told the first already.
    if faults := [c for c in faults if f"{c.name}: {c.detail}" not in result.reason]:
        lines.append("")
        lines += [
            f"  {c.verdict}: {c.name}: {describe(c, result)}" for c in faults[:_FAULTS_LISTED]
        ]
        if len(faults) > _FAULTS_LISTED:
            lines.append(f"  ... and {len(faults) - _FAULTS_LISTED:,} more")
    if result.notes:
        lines += ["", *(f"  Note: {note}" for note in result.notes)]
    return printable("\n".join(lines))
