"""Runs a command, and sees that nothing which it started outlives it.

A check can hang where no Python code runs, and whoever waits for it can be killed outright. So a
third process, the keeper, stands between the two. It is this file, run as a script. It stops the
command when its standard input closes, which the system does for a parent however that ends.
"""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

# Time for a command to remove its half-written files, between being asked to stop and being killed.
_GRACE_SECONDS = 2
_PR_SET_CHILD_SUBREAPER = 36
# As in a shell, a command that a signal ended has this plus the signal's number as its code.
SIGNALLED = 128


def run_kept(command: Sequence[str], folder: Path, log: IO[bytes], seconds: float) -> int | None:
    """Return the command's exit code, or None if it ran out of time.

    Its temporary files go in `folder`, which is removed even if this process is killed.
    """
    with subprocess.Popen(
        [sys.executable, "-P", __file__, str(folder), *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=log,
        env=os.environ | {"TMPDIR": str(folder)},
        start_new_session=True,
    ) as keeper:
        try:
            return _as_in_a_shell(keeper.wait(seconds))
        except subprocess.TimeoutExpired:
            return None
        finally:
            # A fork of this process may hold the pipe open, so do not rely on closing it.
            keeper.communicate(b"stop")
            # The keeper may itself have been killed.
            _kill_group(keeper.pid)


def _as_in_a_shell(code: int) -> int:
    return code if code >= 0 else SIGNALLED - code


def _kill_group(leader: int) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def _keep(folder: str, *command: str) -> int:
    if sys.platform == "linux":
        # Orphans become the keeper's children, so that not even a daemon gets away.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    work = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    orphaned = threading.Event()

    def stop_when_told() -> None:
        if not os.read(sys.stdin.fileno(), 1):
            orphaned.set()
        work.terminate()
        threading.Event().wait(_GRACE_SECONDS)
        work.kill()

    threading.Thread(target=stop_when_told, daemon=True).start()
    # Whoever ends the keeper means the command.
    signal.signal(signal.SIGTERM, lambda *_: work.kill())
    code = work.wait()
    _kill_descendants()
    if orphaned.is_set():
        shutil.rmtree(folder, ignore_errors=True)
        _kill_group(os.getpid())
    return _as_in_a_shell(code)


def _kill_descendants() -> None:
    """Go round again for any that were started meanwhile."""
    spared: set[psutil.Process] = set()
    while left := set(psutil.Process().children(recursive=True)) - spared:
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        _, unkillable = psutil.wait_procs(left, _GRACE_SECONDS)
        spared.update(unkillable)


if __name__ == "__main__":
    sys.exit(_keep(*sys.argv[1:]))
