"""What every format says of a result, in words, and the text that a terminal shows."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from validation.core.check import Check, Verdict
from validation.core.escaping import printable
from validation.core.formula import Formula, Words
from validation.core.record import Record
from validation.core.subject import StatedSubject, Subject

#: Lines that each have a label, such as ``("Log evidence", "-7.69")``.
type Labelled = list[tuple[str, str]]

WORST_FIRST = (Verdict.DISAGREE, Verdict.INCONCLUSIVE, Verdict.AGREE, None)
_KINDS = {
    "density": "Density",
    "diagnostic": "Diagnostics",
    "parameter": "Parameters",
    "predictive": "Predictives",
    "calibration": "Calibration",
}
# What was checked, by the result's method, where that is no closed form of the posterior.
_COMPUTED_BY = {
    "quadrature": "quadrature",
    "qmc": "quasi-Monte Carlo",
    "partial": "derivation",
    "approximate": "likelihood",
}
_FAULTS_LISTED, _MOST_FORMULAS, _MOST_ANSWERS, _MOST_LINES_OF_CODE = 5, 10, 8, 40


def _computed_by(result: Record) -> str:
    """Name the method without calling it exact, which a result that is refuted may not be."""
    return _COMPUTED_BY.get(result.method, "closed form")


def tested_side(result: Record) -> str:
    """Return what to call the side that the checks' `exact` values come from."""
    return "claimed" if result.claimed else _computed_by(result)


def meaning(result: Record) -> str:
    """Say what the verdict means for this check, without a technical word."""
    if result.verdict == Verdict.INCONCLUSIVE:
        return "The checks could not decide. Nothing was shown wrong, but not all was shown right."
    if result.compares_models:
        have = "have" if result.verdict == Verdict.AGREE else "do not have"
        return f"The two models {have} the same posterior."
    exactly = [c for c in result.checks if c.kind in ("density", "predictive") and c.z is None]
    if result.verdict == Verdict.AGREE:
        if result.settings.tolerance:
            return "Each location and spread is as close to the right one as was asked."
        if not exactly:
            return "The draws are as they should be, as far as this many can show."
        claimed = result.claimed or any(answer.claimed for answer in result.subject.answers)
        what = "What was claimed" if claimed else f"The {_computed_by(result)}"
        return f"{what} matches the model, in everything that was checked."
    if any(check.verdict == Verdict.DISAGREE for check in exactly):
        what = "What was claimed" if result.claimed else "A result that was checked"
        return f"{what} does not follow from the model. This does not depend on any sampler."
    if result.claimed:
        return "The draws do not follow what was claimed, so one of the two is wrong."
    return "The draws do not follow the posterior that they should."


def opening(subject: Subject) -> tuple[StatedSubject, int]:
    """Abridge the model and the answers for the top of a page. Count the answers left out."""
    # What is wrong comes first, then the other claims.
    answers = [each for each in subject.answers if each.claimed or each.exact or each.unknown]
    answers.sort(key=lambda each: (not each.claimed, each.alike))
    shown = [
        replace(each, claimed=_abridged(each.claimed), exact=_abridged(each.exact))
        for each in answers[:_MOST_ANSWERS]
    ]
    code = subject.program.expandtabs(4).strip().splitlines()
    if (rest := len(code) - _MOST_LINES_OF_CODE) > 1:
        code[-rest:] = [f"… and {rest:,} more lines"]
    likelihood, prior = _abridged(subject.likelihood), _abridged(subject.prior)
    abridged = StatedSubject(likelihood, prior, subject.data, shown, program="\n".join(code))
    return abridged, len(answers) - len(shown)


def _abridged(lines: Sequence[Formula]) -> Sequence[Formula]:
    if len(lines) <= _MOST_FORMULAS:
        return lines
    rest = f"and {len(lines) - _MOST_FORMULAS + 1:,} more"
    return [*lines[: _MOST_FORMULAS - 1], Formula(Words("…"), "", Words(""), rest)]


def describe(check: Check, result: Record) -> str:
    if check.exact is None or check.sampled is None:
        return check.detail
    other = result.language if check.z is None else "draws"
    return f"{check.detail}; {tested_side(result)} {check.exact:.8g}, {other} {check.sampled:.8g}"


def worst_first(result: Record) -> list[Check]:
    """Return the checks with failures first, then by the size of their test statistic."""

    def badness(check: Check) -> tuple[int, float]:
        # An exact check has no statistic: it passes or fails outright.
        outright = 0.0 if check.verdict == Verdict.AGREE else math.inf
        return WORST_FIRST.index(check.verdict), -(outright if check.z is None else abs(check.z))

    return sorted(result.checks, key=badness)


def is_told(check: Check, result: Record) -> bool:
    """Whether the result's reason already states this check's failure."""
    return check.verdict != Verdict.AGREE and check.sentence in result.reason


def faults(result: Record) -> Labelled:
    """Describe the checks that did not agree, except those that the reason already states."""
    return [
        (f"{check.verdict}: {check.name}", describe(check, result))
        for check in worst_first(result)
        if check.verdict != Verdict.AGREE and not is_told(check, result)
    ]


def _counted(tally: Counter[Verdict]) -> str:
    """A parameter has several tests, so the count says that it is of tests."""
    tests = f"{tally.total():,} test{'s' if tally.total() > 1 else ''}"
    if len(tally) == 1:
        return f"{tests}: {', '.join(tally)}"
    return f"{tests}: {', '.join(f'{n:,} {verdict}' for verdict, n in tally.items())}"


def _limit(result: Record) -> str:
    settings = result.settings
    return f"{'tolerance' if settings.tolerance else 'margin'} {settings.widest:g}"


def overview(result: Record) -> Labelled:
    """Count the tests, and give the evidence, the resolution, the draws and the scope."""
    lines = [(name[0].upper() + name[1:], text) for name, text in result.summary.items()]
    for kind, label in _KINDS.items():
        if tally := Counter(check.verdict for check in result.checks if check.kind == kind):
            lines.append((label, _counted(tally)))
    method = _computed_by(result) if result.verdict == Verdict.DISAGREE else result.method
    evidences = {method: result.log_evidence, result.language: result.log_evidence_pymc}
    known = [f"{value:.6f} ({name})" for name, value in evidences.items() if value is not None]
    if known and "log evidence" not in result.summary:
        lines.append(("Log evidence", ", ".join(known)))
    if (resolution := result.resolution) is not None:
        lines.append(("Resolution", f"{resolution:.3f} sd ({_limit(result)})"))
    if result.traces:
        chains, draws = result.traces[0].draws.shape
        retests = f", after {result.rounds - 1} retest(s)" if result.rounds > 1 else ""
        lines.append(("Draws", f"{chains} chains x {draws:,}, seed {result.seed}{retests}"))
    if result.given_draws and result.verdict != Verdict.AGREE and (count := result.draws_needed()):
        lines.append(("Draws needed", f"about {count:,} in all, for the {_limit(result)}"))
    return [*lines, ("Covers", result.scope)]


def aligned(lines: Labelled) -> list[str]:
    return [f"  {label:<13} {value}" for label, value in lines]


def paragraphs(*blocks: Sequence[str]) -> str:
    """Join the blocks of lines that are not empty, for a terminal."""
    return printable("\n\n".join("\n".join(block) for block in blocks if block))


def text(result: Record) -> str:
    told = [f"  {label}: {fault}" for label, fault in faults(result)]
    if (rest := len(told) - _FAULTS_LISTED) > 0:
        told[-rest:] = [f"  ... and {rest:,} more"]
    heading = [f"{result.verdict.upper()}: {result.title}", result.reason]
    notes = [f"  Note: {note}" for note in result.notes]
    return paragraphs(heading, aligned(overview(result)), told, notes)
