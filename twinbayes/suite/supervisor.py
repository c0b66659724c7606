"""A script that runs each pickled call in a `multiprocessing.Process`, under a time limit.

A call can hang where no Python code runs, and its caller can be killed outright, so a third process
has to clean up. Each line of its input names a call's folder, and it answers with the exit code.
An empty line stops it, and so does the end of the input, which comes however the caller ends.

A pool, such as pebble's or joblib's, would leave a call's own child processes running, and cannot
start within a Dask worker.
"""

import atexit
import ctypes
import faulthandler
import gc
import json
import multiprocessing
import os
import pickle
import shutil
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import IO, Any

import psutil

from validation.core.interrupts import exit_code_of, terminable

# What a process gets to end by itself: once it has its answer, or has been asked to stop.
_GRACE_SECONDS = 2
# Imports count towards no call's limit, so they have one of their own.
_IMPORT_SECONDS = 300
_POLL_SECONDS = 0.02
_PR_SET_CHILD_SUBREAPER = 36
# The exit code by which a fork asks to be run again in a new interpreter.
_START_AFRESH = 75


def _supervise(home: str, *libraries: str) -> None:
    # No library or call may read the requests, or write among the answers.
    requests, answers = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
    with Path(os.devnull).open("r+b") as nothing:
        os.dup2(nothing.fileno(), 0)
        os.dup2(nothing.fileno(), 1)
    if sys.platform == "linux":
        os.register_at_fork(after_in_child=answers.close)
        # Orphans become this process's children, so that not even a daemon gets away.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # Other systems cannot fork, or their own libraries do not survive it.
    method = "fork" if sys.platform == "linux" and libraries and _imported(libraries) else "spawn"
    # The only threads are those of OpenBLAS and jemalloc, which both prepare for a fork; and
    # multiprocessing's tracker is killed with each call's descendants, and restarts.
    warnings.filterwarnings("ignore", module="multiprocessing")

    with suppress(BrokenPipeError):
        while line := requests.readline().strip():
            folder, seconds = json.loads(line)
            run = partial(_exit_code, folder, seconds, partial(_asks_to_stop, requests))
            if (code := run(method)) == _START_AFRESH:
                code = run("spawn")
            answers.write(f"{json.dumps(code)}\n".encode())
    shutil.rmtree(home, ignore_errors=True)


def _imported(libraries: Sequence[str]) -> bool:
    """If one cannot be imported, each call is left to meet that error, or not, by itself."""
    faulthandler.dump_traceback_later(_IMPORT_SECONDS, exit=True)
    gc.disable()
    try:
        for name in libraries:
            import_module(name)
    except Exception:
        return False
    finally:
        # Or each fork's collector would scan, and so copy, all that was imported.
        gc.freeze()
        gc.enable()
        faulthandler.cancel_dump_traceback_later()
    return True


def _asks_to_stop(requests: IO[bytes]) -> bool:
    """While a call runs, nothing else can come. Windows cannot `select` a pipe."""
    os.set_blocking(requests.fileno(), False)
    received: bytes | None = requests.read(1)
    os.set_blocking(requests.fileno(), True)
    return received is not None


def _exit_code(folder: str, seconds: float, stopped: Callable[[], bool], method: str) -> int | None:
    """Run one call, and then end all that it started. One that had to be stopped gives None."""
    context: Any = multiprocessing.get_context(method)
    process = context.Process(target=_answer, args=(folder, method))
    process.start()
    _wait(process, seconds, stopped)
    code = process.exitcode
    process.terminate()
    _wait(process, _GRACE_SECONDS)
    process.kill()
    process.join()
    _kill_descendants()
    return code


def _wait(
    process: BaseProcess, seconds: float, stopped: Callable[[], bool] = lambda: False
) -> None:
    """`join` would outwait its limit if the process had closed its descriptors."""
    deadline = time.monotonic() + seconds
    while process.is_alive() and time.monotonic() < deadline and not stopped():
        time.sleep(_POLL_SECONDS)


def _kill_descendants() -> None:
    """Go round again for any that were started meanwhile."""
    unkillable: set[psutil.Process] = set()
    while left := set(psutil.Process().children(recursive=True)) - unkillable:
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        unkillable.update(psutil.wait_procs(left, _GRACE_SECONDS)[1])


def _answer(folder: str, method: str) -> None:
    """Make the call that is pickled in `folder`, and leave its value there."""
    os.environ["TMPDIR"] = tempfile.tempdir = folder
    if method == "fork":
        # Python's own generator reseeds itself in a fork.
        if generator := sys.modules.get("numpy.random"):
            generator.seed()
        sys.addaudithook(partial(_restart_on_new_settings, os.getpid()))
    try:
        with terminable():
            value = pickle.loads(Path(folder, "call").read_bytes())()
    except KeyboardInterrupt as interrupt:
        sys.exit(exit_code_of(interrupt))
    (draft := Path(folder, "value.part")).write_bytes(pickle.dumps(value))
    draft.replace(Path(folder, "value"))
    # A thread that the call left running must not hold up the end.
    leaving = threading.Timer(_GRACE_SECONDS, os._exit, [0])
    leaving.daemon = True
    leaving.start()
    # multiprocessing would end a fork without them.
    atexit._run_exitfuncs()


def _restart_on_new_settings(fork: int, event: str, arguments: tuple[Any, ...]) -> None:
    """PyTensor read its settings as it was imported, so it would ignore a call's."""
    changes = event in ("os.putenv", "os.unsetenv")
    if changes and arguments[0].startswith(b"PYTENSOR") and os.getpid() == fork:
        os._exit(_START_AFRESH)


if __name__ == "__main__":
    _supervise(*sys.argv[1:])
