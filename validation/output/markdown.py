"""A summary in Markdown, for the page of a CI job."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from validation.core.check import Verdict
from validation.core.record import Record
from validation.output import notation, opening, parameters, summary, table, table_files
from validation.output.escaping import markdown_text

_ROWS_LISTED, _FAULTS_LISTED = 25, 10
# GitHub drops a summary that is larger than 1 MiB.
_MOST_BYTES = 1_000_000
_LAST_LISTED = {"inconclusive": 1, "agree": 2}
_MARKS = {"agree": "✅", "disagree": "❌"}


def _marked(verdict: str) -> str:
    return f"{_MARKS.get(verdict, '⚠️')} {verdict.capitalize()}"


def document(result: Record) -> str:
    return f"## {_marked(result.verdict)}: {markdown_text(result.title)}\n\n{body(result)}"


def body(result: Record) -> str:
    blocks = [f"{block}\n\n" for block in _blocks(result) if block]
    kept = [blocks[k] for k in _fitting(blocks, _MOST_BYTES)]
    ending = "There is no room for the rest." if len(kept) < len(blocks) else ""
    return "".join([*kept, ending]).rstrip("\n") + "\n"


def _fitting(parts: Sequence[str], room: int) -> list[int]:
    """Take each part in turn if there are still enough bytes for it, and return their places."""
    places = []
    for place, part in enumerate(parts):
        if (size := len(part.encode(errors="backslashreplace"))) <= room:
            places.append(place)
            room -= size
    return places


def _blocks(result: Record) -> Iterator[str]:
    first = opening.of(result)
    yield f"**{first.meaning}** {markdown_text(result.reason)}"
    lines = [("Model", line) for line in first.likelihood] + [
        ("Prior", line) for line in first.prior
    ]
    for answer in first.answers:
        lines += [(f"Claimed {answer.about}", line) for line in answer.claimed]
        lines += [(f"Exact {answer.about}", line) for line in answer.exact if not answer.alike]
    facts = [(label, notation.text(line)) for label, line in lines]
    yield _listed([*facts, *([("Data", first.data)] if first.data else [])])

    if first.program:
        # No run of backticks in the program can close a longer fence.
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", first.program))])
        yield f"{fence}\n{summary.printable(first.program)}\n{fence}"

    printed = table.printed(parameters.all_of(result), _ROWS_LISTED)
    if printed.rows:
        yield table_files.markdown(printed).rstrip()
    if printed.hidden:
        yield f"These are the worst. {printed.hidden:,} more parameters are not listed."
    faults = [check for check in summary.worst_first(result) if check.verdict != Verdict.AGREE]
    told = [
        (f"{c.verdict}: {c.name}", summary.describe(c, result)) for c in faults[:_FAULTS_LISTED]
    ]
    notes = [("Note", note) for note in result.notes]
    yield _listed([*told, *summary.overview(result), *notes])


def _listed(facts: Sequence[tuple[str, str]]) -> str:
    return "\n".join(
        f"- **{markdown_text(label)}:** {markdown_text(text)}" for label, text in facts
    )


def suite(title: str, verdict: str, outcomes: Sequence[tuple[str, str, str, str]]) -> str:
    """List each (name, verdict, reason, body), and then give the bodies of those that failed."""
    page = f"## {_marked(verdict)}: {markdown_text(title)}\n\n"
    page += _index(outcomes)
    parts = [
        f"\n### {_marked(outcome)}: {markdown_text(name)}\n\n{details}"
        for name, outcome, _, details in outcomes
        if details and outcome != Verdict.AGREE
    ]
    kept = [parts[k] for k in _fitting(parts, _MOST_BYTES - len(page.encode()))]
    if len(kept) < len(parts):
        kept.append("\nThere is no room for the details of the other checks.\n")
    return page + "".join(kept)


def _index(outcomes: Sequence[tuple[str, str, str, str]]) -> str:
    """Fill at most half the page with a row for each check. Those that agree are left out first."""
    rows = [
        f"| {markdown_text(name)} | {_marked(outcome)} | {markdown_text(reason)} |\n"
        for name, outcome, reason, _ in outcomes
    ]
    verdicts = [outcome for _, outcome, _, _ in outcomes]
    worst_first = sorted(range(len(rows)), key=lambda k: _LAST_LISTED.get(verdicts[k], 0))
    kept = {worst_first[k] for k in _fitting([rows[k] for k in worst_first], _MOST_BYTES // 2)}
    index = "| Check | Outcome | Reason |\n| :-- | :-- | :-- |\n"
    index += "".join(rows[k] for k in sorted(kept))
    if others := Counter(verdict for k, verdict in enumerate(verdicts) if k not in kept):
        tally = ", ".join(f"{count:,} {verdict}" for verdict, count in others.items())
        index += f"\nThere is no room to list the other checks: {tally}.\n"
    return index
