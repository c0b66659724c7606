"""Puts a case's two claims to twinbayes."""

import time
import traceback
from dataclasses import dataclass
from functools import lru_cache

import twinbayes
from trial.records import precision
from validation.targets.recognising import as_target

EXPECTED = {"right": "agree", "wrong": "disagree"}
# The largest share of the claims that may be unsettled.
MOST_UNSETTLED = 0.01


@dataclass(frozen=True)
class Outcome:
    side: str  # Which of the case's claims, or which call.
    verdict: str  # Or "crash".
    reason: str
    seconds: float
    failed: bool
    details: str = ""
    unsettled: bool = False  # Inconclusive, although there was enough to decide by.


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
    """The outcome of the "right" or "wrong" claim. A refusal without an excuse is a crash."""
    start, attempt = time.perf_counter(), getattr(case, side)
    try:
        result = check(case, attempt)
        verdict, reason, details = str(result.verdict), result.reason, str(result)
    except (Exception, Overdue) as error:
        return crash(side, error, start)
    failed = verdict not in (EXPECTED[side], "inconclusive")
    unsettled = verdict == "inconclusive" != attempt.excused
    return Outcome(side, verdict, reason, time.perf_counter() - start, failed, details, unsettled)
