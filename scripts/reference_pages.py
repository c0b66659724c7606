"""Writes the parts of the manual that list what is in the code, so that they cannot go stale.

Usage: python scripts/reference_pages.py
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import typer
from typer.core import TyperCommand as Command
from typer.core import TyperOption as Parameter

from analytic.spec import limits
from twinbayes.advice import ADVICE
from twinbayes.cli.app import app_for
from twinbayes.commands.families import describe_families

DOCS = Path(__file__).resolve().parent.parent / "docs"
MARK = "<!-- What follows is written by scripts/reference_pages.py. -->\n"
SHARED_FROM = 3


def families() -> Iterator[str]:
    yield "| Family | Model | Options |\n|---|---|---|"
    for name, model, usage in describe_families():
        yield f"| `{name}` | {model} | `{usage}` |"


def stated_limits() -> Iterator[str]:
    yield "| What | At most | In | Past it |\n|---|---|---|---|"
    by_code = {limit.code: limit for limit in vars(limits).values() if type(limit) is limits.Limit}
    for code, advice in ADVICE.items():
        if limit := by_code.get(code):
            remedy = limit.remedy or advice.words
            yield f"| {limit.what} | {limit.most:,} | {advice.commands} | {remedy} |"


def _commands(group: Command, prefix: str) -> Iterator[tuple[str, Command]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def _flags(command: Command) -> dict[tuple[str, str], Parameter]:
    """Return the flags by their line in the help: how each is written, and its meaning."""
    context = typer.Context(command)
    options = (flag for flag in command.params if flag.param_type_name == "option")
    return {line: flag for flag in options if (line := flag.get_help_record(context))}


def commands() -> Iterator[str]:
    by_name = dict(_commands(typer.main.get_command(app_for()), "twinbayes"))
    uses = Counter(line for command in by_name.values() for line in _flags(command))
    shared = [line for line, count in uses.items() if count >= SHARED_FROM]
    for name, command in by_name.items():
        borrowed = [flag for line, flag in _flags(command).items() if line in shared]
        command.params = [flag for flag in command.params if flag not in borrowed]
        context = typer.Context(command, info_name=name, terminal_width=100, help_option_names=[])
        text = command.get_help(context).split("\nFamilies:")[0].rstrip()
        yield f"## {name}\n\n```text\n{text}\n```\n"
        if borrowed:
            yield f"[Shared](#shared-flags): {' '.join(f'`{flag.opts[0]}`' for flag in borrowed)}\n"
    yield "## Shared flags\n\n```text"
    formatter = context.make_formatter()
    formatter.write_dl(shared)
    yield f"{formatter.getvalue()}```"


def pages() -> dict[Path, str]:
    """Return each page with its generated part up to date."""
    parts = {"families": families, "limits": stated_limits, "cli": commands}
    paths = {DOCS / f"{name}.md": lines for name, lines in parts.items()}
    return {
        path: path.read_text().split(MARK)[0] + MARK + "\n" + "\n".join(lines()).rstrip() + "\n"
        for path, lines in paths.items()
    }


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content)
