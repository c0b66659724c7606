"""Runs Python scripts one at a time, and sees that nothing which one started outlives it.

A script can hang where no Python code runs, and whoever waits for it can be killed outright. So a
third process, the keeper, stands between the two. It is this file, run as a script. Each line of
its standard input names a script and a folder, and it answers with `BEGUN` and then the script's
exit code. An empty line stops the script. So does the end of the input, which comes however the
waiting process ends.

On Linux the keeper imports the slow libraries once, and forks for each script. It runs no script's
code itself, so every fork starts from the same state.
"""

import ctypes
import gc
import json
import os
import runpy
import shutil
import signal
import sys
import tempfile
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

import psutil

PYTHON = (sys.executable, "-P")
# Time for a script to remove its half-written files, between being asked to stop and being killed.
GRACE_SECONDS = 2
BEGUN = b"."
_POLL_SECONDS = 0.02
_PR_SET_CHILD_SUBREAPER = 36
# The exit code by which a fork asks to be run again in a new interpreter.
_START_AFRESH = 75


def heard(pipe: int, seconds: float) -> bytes | None:
    """Return what comes within the time: None if nothing does, and no bytes if the pipe closes."""
    deadline = time.monotonic() + seconds
    # Windows cannot wait on a pipe with a time limit, so ask again and again.
    os.set_blocking(pipe, False)
    try:
        while True:
            with suppress(BlockingIOError):
                return os.read(pipe, 64)
            if time.monotonic() >= deadline:
                return None
            time.sleep(_POLL_SECONDS)
    finally:
        os.set_blocking(pipe, True)


def _keep(home: str, *libraries: str) -> None:
    # No library or script may read the requests, or write among the answers.
    requests, answers = os.dup(0), os.dup(1)
    with open(os.devnull, "r+b") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
        os.dup2(nothing.fileno(), 1)
    if sys.platform == "linux":
        # Orphans become the keeper's children, so that not even a daemon gets away.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # Other systems cannot fork, or their own libraries do not survive it.
    forking = sys.platform == "linux" and bool(libraries) and _loaded(libraries)

    lines = os.fdopen(requests, "rb", buffering=0, closefd=False)
    while line := lines.readline().strip():
        script, folder = json.loads(line)
        with suppress(BrokenPipeError):
            os.write(answers, BEGUN)
        code = _START_AFRESH
        if forking:
            code = _watched(_forked(script, folder, (requests, answers)), requests)
        if code == _START_AFRESH:
            environment = os.environ | {"TMPDIR": folder}
            code = _watched(psutil.Popen([*PYTHON, script, folder], env=environment), requests)
        with suppress(BrokenPipeError):
            os.write(answers, b"%d" % code)
    shutil.rmtree(home, ignore_errors=True)


def _loaded(libraries: Sequence[str]) -> bool:
    """If one cannot be imported, each script is left to meet that error, or not, by itself."""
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
    return True


def _forked(script: str, folder: str, private: Sequence[int]) -> psutil.Process:
    with warnings.catch_warnings():
        # The only threads are those of OpenBLAS and jemalloc, which both prepare for a fork.
        warnings.simplefilter("ignore", DeprecationWarning)
        pid = os.fork()
    if pid == 0:
        for descriptor in private:
            os.close(descriptor)
        _become(script, folder)
    return psutil.Process(pid)


def _become(script: str, folder: str) -> NoReturn:
    """Run the script as a new interpreter would."""
    os.environ["TMPDIR"] = tempfile.tempdir = folder
    # Python's own generator reseeds itself in a fork.
    if generator := sys.modules.get("numpy.random"):
        generator.seed()
    own = os.getpid()

    def notice_settings(event: str, arguments: tuple[Any, ...]) -> None:
        """PyTensor read its settings as it was imported, so it would ignore a script's."""
        changes = event in ("os.putenv", "os.unsetenv")
        if changes and arguments[0].startswith(b"PYTENSOR") and os.getpid() == own:
            os._exit(_START_AFRESH)

    sys.addaudithook(notice_settings)
    sys.argv = [script, folder]
    runpy.run_path(script, run_name="__main__")
    sys.exit()


def _watched(work: psutil.Process, requests: int) -> int:
    """Return its exit code, once it has ended or been stopped, and all that it started has too."""
    # Whoever ends the keeper means the script.
    previous = signal.signal(signal.SIGTERM, lambda *_: kill(work))
    while (code := _code(work, _POLL_SECONDS)) is None:
        if heard(requests, 0) is not None:
            work.terminate()
            if _code(work, GRACE_SECONDS) is None:
                work.kill()
    signal.signal(signal.SIGTERM, previous)
    _kill_descendants()
    return code


def _code(work: psutil.Process, seconds: float) -> int | None:
    with suppress(psutil.TimeoutExpired):
        return work.wait(seconds)
    return None


def kill(process: psutil.Process) -> None:
    with suppress(psutil.Error):
        process.kill()


def _kill_descendants() -> None:
    """Go round again for any that were started meanwhile."""
    spared: set[psutil.Process] = set()
    while left := set(psutil.Process().children(recursive=True)) - spared:
        for process in left:
            kill(process)
        _, unkillable = psutil.wait_procs(left, GRACE_SECONDS)
        spared.update(unkillable)


if __name__ == "__main__":
    _keep(*sys.argv[1:])
