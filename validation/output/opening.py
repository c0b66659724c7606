"""What a report says first: the verdict in plain words, and what was checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from validation.core.check import Verdict
from validation.core.formula import Formula, Words
from validation.core.record import Record
from validation.core.subject import Answer, Subject
from validation.output.summary import computed_by

_MOST_LINES, _MOST_ANSWERS, _MOST_LINES_OF_CODE = 10, 8, 40


@dataclass(frozen=True)
class Opening:
    """`hidden` counts the answers that there was no room for."""

    meaning: str
    likelihood: Sequence[Formula]
    prior: Sequence[Formula]
    data: str
    answers: Sequence[Answer]
    hidden: int
    program: str


def of(result: Record) -> Opening:
    return about(result.subject, meaning(result))


def about(subject: Subject, meaning: str = "") -> Opening:
    # What is wrong comes first, then the other claims.
    answers = [each for each in subject.answers if each.claimed or each.exact or each.unknown]
    answers.sort(key=lambda each: (not each.claimed, each.alike))
    shown = [
        replace(each, claimed=_abridged(each.claimed), exact=_abridged(each.exact))
        for each in answers[:_MOST_ANSWERS]
    ]
    model = _abridged(subject.likelihood), _abridged(subject.prior)
    hidden = len(answers) - len(shown)
    return Opening(meaning, *model, subject.data, shown, hidden, _start_of(subject.program))


def _start_of(program: str) -> str:
    lines = program.expandtabs(4).strip().splitlines()
    if (rest := len(lines) - _MOST_LINES_OF_CODE) > 1:
        lines[-rest:] = [f"… and {rest:,} more lines"]
    return "\n".join(lines)


def _abridged(lines: Sequence[Formula]) -> Sequence[Formula]:
    if len(lines) <= _MOST_LINES:
        return lines
    rest = f"and {len(lines) - _MOST_LINES + 1:,} more"
    return [*lines[: _MOST_LINES - 1], Formula(Words("…"), "", Words(""), rest)]


def meaning(result: Record) -> str:
    """Say what the verdict means for this check, without a technical word."""
    if result.verdict == Verdict.INCONCLUSIVE:
        return "The checks could not decide. Nothing was shown wrong, but not all was shown right."
    exactly = [c for c in result.checks if c.kind in ("density", "predictive") and c.z is None]
    if result.verdict == Verdict.AGREE:
        if not exactly:
            return "The draws are as they should be, as far as this many can show."
        what = "What was claimed" if _has_claim(result) else f"The {computed_by(result)}"
        return f"{what} matches the model, in everything that was checked."
    if any(check.verdict == Verdict.DISAGREE for check in exactly):
        what = "What was claimed" if result.claimed else "A result that was checked"
        return f"{what} does not follow from the model. This does not depend on any sampler."
    if result.claimed:
        return "The draws do not follow what was claimed, so one of the two is wrong."
    return "The draws do not follow the posterior that they should."


def _has_claim(result: Record) -> bool:
    return result.claimed or any(answer.claimed for answer in result.subject.answers)
