"""Writes the parts of the manual that list what is in the code, so that they cannot go stale.

Usage: python scripts/reference_pages.py
"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import analytic
import twinbayes
from analytic import concepts, markov
from analytic.spec import limits
from twinbayes.advice import ADVICE
from twinbayes.cli.app import app
from twinbayes.derivations.conjugate_request import describe_families

DOCS = Path(__file__).resolve().parent.parent / "docs"
MARK = "<!-- What follows is written by scripts/reference_pages.py. -->\n"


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


def commands(group: Any = None, prefix: str = "twinbayes") -> Iterator[str]:
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
            continue
        context = typer.Context(command, terminal_width=100, max_content_width=100)
        text = command.get_help(context).split("\nFamilies:")[0].rstrip()
        text = text.replace("Usage: ", f"Usage: {prefix} {name}", 1)
        yield f"## {prefix} {name}\n\n```text\n{text}\n```\n"


def _entry(name: str, thing: Any) -> str:
    signature = ""
    if inspect.isfunction(thing):
        given = inspect.signature(thing).parameters.values()
        plain = [
            p.replace(annotation=p.empty)
            for p in given
            if p.name not in ("self", "cls", "progress")
        ]
        signature = str(inspect.Signature(plain))
    text = re.sub(r"\n(Parameters|Attributes)\n-+", "", inspect.getdoc(thing) or "")
    return f"```text\n{name}{signature}\n{re.sub('(?m)^(?=.)', '    ', text)}".rstrip() + "\n```\n"


def python() -> Iterator[str]:
    for module in (
        twinbayes,
        twinbayes.hmm,
        twinbayes.hypotheses,
        analytic,
        markov,
        concepts,
        concepts.pac,
    ):
        yield f"## {module.__name__}\n"
        own = (
            n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        )
        for name in getattr(module, "__all__", [n for n in own if n[0] != "_"]):
            thing = getattr(module, name)
            if inspect.ismodule(thing):
                continue
            yield _entry(name, getattr(thing, "__func__", thing))
            for key, member in vars(thing).items() if inspect.isclass(thing) else ():
                member = getattr(member, "__func__", member)
                if (
                    key[0] != "_"
                    and (inspect.isfunction(member) or isinstance(member, property))
                    and member.__doc__
                ):
                    yield _entry(f"{name}.{key}", member)


def pages() -> dict[Path, str]:
    """Return each page with its generated part up to date."""
    parts = {"families": families, "limits": stated_limits, "cli": commands, "python": python}
    paths = {DOCS / f"{name}.md": lines for name, lines in parts.items()}
    return {
        path: path.read_text().split(MARK)[0] + MARK + "\n" + "\n".join(lines()).rstrip() + "\n"
        for path, lines in paths.items()
    }


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content)
