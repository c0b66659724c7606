"""A summary in Markdown, for the page of a CI job."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from validation.core.check import Verdict
from validation.core.escaping import markdown_text, printable
from validation.core.record import Record
from validation.output import parameters, summary, table
from validation.output.grid import Grid
from validation.shown import notation

_FAULTS_LISTED = 10
# GitHub drops a summary that is larger than 1 MiB.
_MOST_BYTES = 1_000_000
_LAST_LISTED = {"inconclusive": 1, "agree": 2}
_MARKS = {"agree": "✅", "disagree": "❌"}


def _marked(verdict: str) -> str:
    return f"{_MARKS.get(verdict, '⚠️')} {verdict.capitalize()}"


def document(result: Record) -> str:
    return f"## {_marked(result.verdict)}: {markdown_text(result.title)}\n\n{body(result)}"


def body(result: Record) -> str:
    return _joined([block for block in _blocks(result) if block], _MOST_BYTES, "the rest")


def _fitting(parts: Sequence[str], room: int) -> Iterator[int]:
    """Take each part in turn if there are still enough bytes for it, and yield its position."""
    for position, part in enumerate(parts):
        if (size := len(part.encode(errors="backslashreplace"))) <= room:
            room -= size
            yield position


def _joined(blocks: Sequence[str], room: int, rest: str) -> str:
    """Join the blocks that fit, and say if there is no room for the `rest`."""
    kept = [blocks[k].rstrip("\n") for k in _fitting(blocks, room)]
    ending = [f"There is no room for {rest}."] if len(kept) < len(blocks) else []
    return "\n\n".join(kept + ending) + "\n"


def _blocks(result: Record) -> Iterator[str]:
    yield f"**{summary.meaning(result)}** {markdown_text(result.reason)}"
    subject, _ = summary.opening(result.subject)
    groups = [("Model", subject.likelihood), ("Prior", subject.prior)]
    for answer in subject.answers:
        groups.append((f"Claimed {answer.about}", answer.claimed))
        groups.append((f"Exact {answer.about}", () if answer.alike else answer.exact))
    facts = [(label, notation.text(line)) for label, lines in groups for line in lines]
    yield _listed([*facts, ("Data", subject.data)] if subject.data else facts)

    if subject.program:
        # No run of backticks in the program can close a longer fence.
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", subject.program))])
        yield f"{fence}\n{printable(subject.program)}\n{fence}"

    printed = table.printed(parameters.chosen(result))
    if printed.rows:
        yield printed.side_by_side().markdown()
    if printed.hidden:
        yield f"These are the worst. {printed.hidden:,} more parameters are not listed."
    notes = [("Note", note) for note in result.notes]
    yield _listed(summary.faults(result)[:_FAULTS_LISTED] + summary.overview(result) + notes)


def _listed(facts: summary.Labelled) -> str:
    return "\n".join(f"- **{markdown_text(key)}:** {markdown_text(text)}" for key, text in facts)


def suite(title: str, verdict: str, outcomes: Sequence[tuple[str, str, str, str]]) -> str:
    """List each (name, verdict, reason, body), and then give the bodies of those that failed."""
    failures = [
        f"### {_marked(outcome)}: {markdown_text(name)}\n\n{details}"
        for name, outcome, _, details in outcomes
        if details and outcome != Verdict.AGREE
    ]
    blocks = [f"## {_marked(verdict)}: {markdown_text(title)}", _index(outcomes), *failures]
    return _joined(blocks, _MOST_BYTES, "the details of the other checks")


def _index(outcomes: Sequence[tuple[str, str, str, str]]) -> str:
    """Fill at most half the page with a row for each check. Those that agree are left out first."""
    cells = [(name, _marked(outcome), reason) for name, outcome, reason, _ in outcomes]
    heads, rule, *rows, _ = (
        Grid(("Check", "Outcome", "Reason"), "lll", cells).markdown().split("\n")
    )
    verdicts = [outcome for _, outcome, _, _ in outcomes]
    worst_first = sorted(range(len(rows)), key=lambda k: _LAST_LISTED.get(verdicts[k], 0))
    kept = {worst_first[k] for k in _fitting([rows[k] for k in worst_first], _MOST_BYTES // 2)}
    index = "\n".join([heads, rule, *(rows[k] for k in sorted(kept))])
    if others := Counter(verdict for k, verdict in enumerate(verdicts) if k not in kept):
        tally = ", ".join(f"{count:,} {verdict}" for verdict, count in others.items())
        index += f"\n\nThere is no room to list the other checks: {tally}."
    return index
