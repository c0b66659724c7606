"""Runs one check in a process of its own, under a time limit.

There a user's ``import models`` finds their own file, and a crash or a hang costs no other check.
"""

import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from twinbayes.blame import outside_cause
from twinbayes.suite.job import Job
from twinbayes.suite.keeper import SIGNALLED, run_kept
from twinbayes.suite.outcomes import BAD_INPUT, Outcome
from validation.core.interrupts import exit_code_of, terminable

_LAST_WORDS_BYTES = 2000
# How long a thread that the check left running may hold up the end of its process.
_LINGER_SECONDS = 3


def run(job: Job, seconds: float) -> Outcome:
    try:
        with TemporaryDirectory(prefix="twinbayes-", ignore_cleanup_errors=True) as folder:
            return _run_in(Path(folder), job, seconds)
    except OSError as error:
        return Outcome.broken(job.name, BAD_INPUT, f"cannot run it: {outside_cause(error)}")


def _run_in(folder: Path, job: Job, seconds: float) -> Outcome:
    question, answer = folder / "job", folder / "outcome"
    question.write_bytes(pickle.dumps(job))
    with (folder / "log").open("w+b") as log:
        command = [sys.executable, "-P", "-m", __name__, str(question), str(answer)]
        code = run_kept(command, folder, log, seconds)
        if answer.exists():
            return pickle.loads(answer.read_bytes())
        log.seek(max(log.seek(0, os.SEEK_END) - _LAST_WORDS_BYTES, 0))
        last_words = log.read().decode(errors="replace").strip()
    return Outcome.broken(job.name, BAD_INPUT, f"{last_words}\n{_ending(code, seconds)}".strip())


def _ending(code: int | None, seconds: float) -> str:
    if code is None:
        return f"it was stopped at its time limit of {seconds:g} s; set time_limit or --time-limit"
    with suppress(ValueError):
        name = signal.Signals(code - SIGNALLED).name
        hint = ", perhaps for want of memory" if name == "SIGKILL" else ""
        return f"its process was ended by {name}{hint}"
    return f"its process ended with code {code}, before it had a verdict"


def _main(question: str, answer: str) -> None:
    job: Job = pickle.loads(Path(question).read_bytes())
    with terminable():
        outcome = job.run()
    draft = Path(answer).with_suffix(".part")
    draft.write_bytes(pickle.dumps(outcome))
    draft.replace(answer)
    leaving = threading.Timer(_LINGER_SECONDS, os._exit, [0])
    leaving.daemon = True
    leaving.start()


if __name__ == "__main__":
    try:
        _main(*sys.argv[1:])
    except KeyboardInterrupt as stop:
        sys.exit(exit_code_of(stop))
    except OSError as error:
        sys.exit(outside_cause(error))
