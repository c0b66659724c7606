"""One check of a suite and its outcome, as plain data that can cross between processes."""

import re
import sys
import traceback
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from analytic.spec import InputError
from twinbayes.advice import advised
from twinbayes.commands.console import write_each
from twinbayes.commands.results import ResultFiles
from twinbayes.commands.signatures import paths_in
from twinbayes.machine import BAD_INPUT, INTERNAL_ERROR, machine_fault
from twinbayes.suite.isolated import Isolation
from validation.core.check import Verdict
from validation.core.escaping import printable
from validation.core.files import without_folders
from validation.core.interrupts import interruptible
from validation.output import junit
from validation.result import Result

# Fewer than in a single report, so that a suite of dozens of checks stays small.
_PLOTTED_PARAMETERS = 2
# The folders of an absolute path, as in a user's own exception. A quoted path may have spaces.
_FOLDERS = re.compile(r"""(?<=['"])/[^'"\n]*/(?=[^/'"\n]+['"])|(?<![^\s(=\[])/(?:[^/\s]+/)+""")


@dataclass(frozen=True)
class Outcome:
    """A verdict, with the check's part of each output that the checks share."""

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
        """Return the outcome of a check that ended in an error.

        Only its `text`, which is for the terminal, keeps the folders of files on this machine.
        """
        verdict = "bad input" if exit_code == BAD_INPUT else "internal error"
        # A traceback names our own files from the import path on.
        modules = [Path(folder, "module") for folder in (*sys.path, str(Path(__file__).parents[2]))]
        shared = printable(_FOLDERS.sub("", without_folders(message, [*inputs, *modules])))
        document = {"verdict": None, "verdict_reason": verdict, "error": shared}
        suite = junit.as_text(junit.broken_suite(name, shared, seconds))
        reason, text = shared.splitlines()[-1], printable(message)
        return cls(name, exit_code, verdict, reason, text, document, suite)


@dataclass(frozen=True)
class Job:
    """A check that is ready to run.

    Attributes
    ----------
    time_limit
        In seconds. A check that has none runs in the process that is given it.
    joint
        The outputs that the checks will share, such as ``report``.
    files
        The files that it writes by itself.
    """

    name: str
    check: partial[Result]
    time_limit: float | None
    joint: Collection[str]
    files: ResultFiles

    @property
    def inputs(self) -> list[Path]:
        return paths_in(self.check.keywords.values())

    def run(self, isolation: Isolation | None = None) -> Outcome:
        """Run the check. An error of any kind becomes its outcome, so that the others still run."""
        began = perf_counter()
        try:
            if isolation and self.time_limit:
                return isolation.call(self.run, self.time_limit)
            with interruptible(), advised():
                return self._outcome(self.check())
        except Exception as error:
            cause = str(error) if isinstance(error, InputError) else machine_fault(error)
            code, text = (BAD_INPUT, cause) if cause else (INTERNAL_ERROR, traceback.format_exc())
            return Outcome.broken(self.name, code, text, perf_counter() - began, self.inputs)

    def _outcome(self, result: Result) -> Outcome:
        section = details = ""
        if "report" in self.joint:
            from validation.output import report

            section = report.section(result.with_draws, _PLOTTED_PARAMETERS, self.name)
        if "markdown" in self.joint and result.verdict != Verdict.AGREE:
            from validation.output import markdown

            details = markdown.body(result)
        return Outcome(
            name=self.name,
            exit_code=result.verdict.exit_code,
            verdict=str(result.verdict),
            reason=result.reason,
            text=str(result),
            document=result.to_dict(),
            junit=junit.as_text(junit.suite(self.name, result)),
            section=section,
            unwritten=write_each(self.files.writers(result)),
            markdown=details,
        )
