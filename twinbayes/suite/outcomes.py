"""One check's outcome, as plain data that can cross between processes."""

import re
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from twinbayes.advice import advised
from twinbayes.blame import outside_cause
from twinbayes.outputs import Outputs
from validation.core.check import Verdict
from validation.core.files import without_folders
from validation.core.interrupts import interruptible
from validation.output import junit, summary
from validation.result import Result

BAD_INPUT, INTERNAL_ERROR = 2, 4
# Fewer than in a single report, so that a suite of dozens of checks stays small.
_PLOTTED_PARAMETERS = 2
# Those of any absolute path, which a user's own exception may have. In quotes it may have spaces.
_FOLDERS = re.compile(r"""(?<=['"])/[^'"\n]*/(?=[^/'"\n]+['"])|(?<![^\s(=\[])/(?:[^/\s]+/)+""")


@dataclass(frozen=True)
class Wanted:
    """What each check must leave besides its verdict."""

    report: bool = False
    plots: Path | None = None
    trace: Path | None = None
    table: Path | None = None
    markdown: bool = False
    #: The keywords of `Result.write_plots`.
    plotting: Mapping[str, Any] = field(default_factory=dict)

    def places(self, number: int, name: str) -> tuple[Path | None, Path | None, Path | None]:
        """Return one check's own folder of plots, file of draws and table."""
        stem = f"{number}-{re.sub(r'\W+', '-', name.removeprefix(f'{number} '))[:60]}"
        trace, table = (p and p.with_stem(f"{p.stem}-{stem}") for p in (self.trace, self.table))
        return self.plots and self.plots / stem, trace, table


@dataclass(frozen=True)
class Outcome:
    name: str
    exit_code: int
    verdict: str
    reason: str
    text: str
    document: dict[str, Any]
    junit: str
    section: str = ""
    # Why its plots, its table or its draws could not be written.
    unwritten: Sequence[str] = ()
    markdown: str = ""

    @classmethod
    def broken(
        cls,
        name: str,
        exit_code: int,
        message: str,
        seconds: float = 0.0,
        inputs: Sequence[Path] = (),
    ) -> "Outcome":
        """Only `text`, which is for the terminal, says where on this machine any file is."""
        verdict = "bad input" if exit_code == BAD_INPUT else "internal error"
        # A traceback names our own files from the import path on.
        modules = [Path(folder, "module") for folder in (*sys.path, str(Path(__file__).parents[2]))]
        shared = summary.printable(_FOLDERS.sub("", without_folders(message, [*inputs, *modules])))
        document = {"verdict": None, "verdict_reason": verdict, "error": shared}
        suite = junit.as_text(junit.broken_suite(name, shared, seconds))
        reason, text = shared.splitlines()[-1], summary.printable(message)
        return cls(name, exit_code, verdict, reason, text, document, suite)


def outcome_of(
    number: int, name: str, check: Callable[[], Result], wanted: Wanted, inputs: Sequence[Path]
) -> Outcome:
    """Run a check. Its failure, of whatever kind, must not stop the others."""
    began = perf_counter()
    try:
        with interruptible(), advised():
            return _record(number, name, check(), wanted)
    except Exception as error:
        cause = outside_cause(error)
        code, message = (BAD_INPUT, cause) if cause else (INTERNAL_ERROR, traceback.format_exc())
        return Outcome.broken(name, code, message, perf_counter() - began, inputs)


def _record(number: int, name: str, result: Result, wanted: Wanted) -> Outcome:
    plots, trace, table = wanted.places(number, name)
    outputs, section, details = Outputs(), "", ""
    outputs.write(result.write_table, table)
    outputs.write(partial(result.write_plots, **wanted.plotting), plots)
    outputs.write(result.write_trace, trace if result.traces else None)
    if wanted.report:
        from validation.output import report

        section = report.section(result, _PLOTTED_PARAMETERS, name)
    if wanted.markdown and result.verdict != Verdict.AGREE:
        from validation.output import markdown

        details = markdown.body(result)
    suite = junit.as_text(junit.suite(name, result))
    return Outcome(
        name=name,
        exit_code=result.verdict.exit_code,
        verdict=str(result.verdict),
        reason=result.reason,
        text=str(result),
        document=result.to_dict(),
        junit=suite,
        section=section,
        unwritten=outputs.failures,
        markdown=details,
    )
