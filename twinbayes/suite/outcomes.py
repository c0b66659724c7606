"""One check's outcome, as plain data that can cross between processes."""

import re
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analytic.spec import InputError
from twinbayes._shadowing import ShadowedError
from twinbayes.advice import advised
from validation.core.interrupts import interruptible
from validation.output import junit, summary
from validation.result import Result

BAD_INPUT, INTERNAL_ERROR = 2, 4
# Fewer than in a single report, so that a suite of dozens of checks stays small.
_PLOTTED_PARAMETERS = 2


@dataclass(frozen=True)
class Wanted:
    """What each check must leave besides its verdict."""

    report: bool = False
    plots: Path | None = None
    plot_format: str = "png"
    trace: Path | None = None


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

    @classmethod
    def broken(cls, name: str, exit_code: int, message: str) -> "Outcome":
        verdict = "bad input" if exit_code == BAD_INPUT else "internal error"
        message = summary.printable(message)
        document = {"verdict": None, "verdict_reason": verdict, "error": message}
        suite = junit.as_text(junit.broken_suite(name, message))
        return cls(name, exit_code, verdict, message.splitlines()[-1], message, document, suite)


def outcome_of(number: int, name: str, check: Callable[[], Result], wanted: Wanted) -> Outcome:
    """Run a check. Its failure, of whatever kind, must not stop the others."""
    try:
        with interruptible(), advised():
            return _record(number, name, check(), wanted)
    except (InputError, ShadowedError) as error:
        return Outcome.broken(name, BAD_INPUT, str(error))
    except Exception:
        return Outcome.broken(name, INTERNAL_ERROR, traceback.format_exc())


def _record(number: int, name: str, result: Result, wanted: Wanted) -> Outcome:
    stem, section = f"{number}-{re.sub(r'\W+', '-', name.removeprefix(f'{number} '))[:60]}", ""
    if wanted.plots:
        result.write_plots(wanted.plots / stem, wanted.plot_format)
    if wanted.trace and result.traces:
        result.write_trace(wanted.trace.with_stem(f"{wanted.trace.stem}-{stem}"))
    if wanted.report:
        from validation.output import report

        section = report.section(result, _PLOTTED_PARAMETERS, name)
    suite = junit.as_text(junit.suite(name, result))
    verdict, text, document = result.verdict, str(result), result.to_dict()
    return Outcome(
        name, verdict.exit_code, str(verdict), result.reason, text, document, suite, section
    )
