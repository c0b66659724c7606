"""Puts a case's two claims to twinbayes."""

import time
import traceback
from dataclasses import dataclass
from functools import lru_cache

import twinbayes
from trial.records import precision
from validation.targets.recognising import as_target

EXPECTED = {"right": "agree", "wrong": "disagree"}


@dataclass(frozen=True)
class Outcome:
    side: str  # Which of the case's claims, or which call.
    verdict: str  # Or "crash".
    reason: str
    seconds: float
    failed: bool
    details: str = ""


class Overdue(BaseException):
    """A call ran past its time limit. No `except Exception` in the code under test can hide it."""


def crash(side, error, start):
    reason = f"{type(error).__name__}: {error}"
    details = "".join(traceback.format_exception(error))
    return Outcome(side, "crash", reason, time.perf_counter() - start, True, details)


# A case's two claims share the model's graphs, which take longer to build than to run.
target_of = lru_cache(maxsize=1)(as_target)


def check(case, attempt):
    if case.model is None:
        return twinbayes.verify_draws(attempt.draws, attempt.claims, seed=case.seed)
    with precision(case.float32):
        return twinbayes.verify(
            target_of(case.model),
            attempt.claims,
            log_density=attempt.log_density,
            density_only=True,
            seed=case.seed,
        )


def judge(case, side):
    """The outcome of the case's "right" or "wrong" claim. A refusal counts as a crash."""
    start = time.perf_counter()
    try:
        result = check(case, getattr(case, side))
        details = str(result)
    except (Exception, Overdue) as error:
        return crash(side, error, start)
    failed = result.verdict not in (EXPECTED[side], "inconclusive")
    seconds = time.perf_counter() - start
    return Outcome(side, str(result.verdict), result.reason, seconds, failed, details)
