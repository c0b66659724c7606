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

from twinbayes.blame import outside_cause
from twinbayes.suite.job import Job
from twinbayes.suite.keeping import SIGNALLED, Keeper
from twinbayes.suite.outcomes import BAD_INPUT, Outcome
from validation.core.interrupts import exit_code_of, terminable

# Importing these takes several times as long as checking a small model's density. They must not
# import our package `models`, which would hide the user's.
LIBRARIES = (
    "pymc",
    "twinbayes.suite.job",
    "validation.statements.posterior",
    "validation.targets.pymc.target",
)
# How long a thread that the check left running may hold up the end of its process.
_LINGER_SECONDS = 3


def run(job: Job, seconds: float, keeper: Keeper) -> Outcome:
    try:
        with keeper.folder() as folder:
            (folder / "job").write_bytes(pickle.dumps(job))
            code = keeper.run(Path(__file__), folder, seconds)
            if (folder / "outcome").exists():
                return pickle.loads((folder / "outcome").read_bytes())
            message = f"{keeper.last_words()}\n{_ending(code, seconds)}".strip()
    except OSError as error:
        message = f"cannot run it: {outside_cause(error)}"
    return Outcome.broken(job.name, BAD_INPUT, message, inputs=job.inputs)


def _ending(code: int | None, seconds: float) -> str:
    if code is None:
        return f"it was stopped at its time limit of {seconds:g} s; set time_limit or --time-limit"
    with suppress(ValueError):
        name = signal.Signals(code - SIGNALLED).name
        hint = ", perhaps for want of memory" if name == "SIGKILL" else ""
        return f"its process was ended by {name}{hint}"
    return f"its process ended with code {code}, before it had a verdict"


def _main(folder: Path) -> None:
    job: Job = pickle.loads((folder / "job").read_bytes())
    with terminable():
        outcome = job.run()
    draft = folder / "outcome.part"
    draft.write_bytes(pickle.dumps(outcome))
    draft.replace(folder / "outcome")
    leaving = threading.Timer(_LINGER_SECONDS, os._exit, [0])
    leaving.daemon = True
    leaving.start()


if __name__ == "__main__":
    try:
        _main(Path(sys.argv[1]))
    except KeyboardInterrupt as stop:
        sys.exit(exit_code_of(stop))
    except OSError as error:
        sys.exit(outside_cause(error))
