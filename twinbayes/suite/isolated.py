"""Calls functions in processes of their own, through `supervisor.py`.

There a user's ``import models`` finds their own file, and a crash or a hang costs no other check.
"""

import json
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from analytic.spec import InputError
from twinbayes.suite import supervisor

_LAST_WORDS_BYTES = 2000
# Several times what the supervisor allows a call that it stops.
_STOPPING_SECONDS = 10


class Isolation:
    """The supervisor starts when it is first needed, and again if it has died.

    The calls find `libraries` already imported, where the system allows.
    """

    def __init__(self, libraries: Sequence[str] = ()) -> None:
        self._libraries = libraries
        self._supervisor: subprocess.Popen[bytes] | None = None
        self._cleanup = ExitStack()

    def call[Value](self, function: Callable[[], Value], seconds: float) -> Value:
        """Return the function's value. If its process ends without one, `InputError` says how."""
        with _scratch(self._home) as folder:
            Path(folder, "call").write_bytes(pickle.dumps(function))
            (self._home / "log").write_bytes(b"")
            code = self._exit_code(folder, seconds)
            if (value := Path(folder, "value")).exists():
                return pickle.loads(value.read_bytes())
        raise InputError(f"{self._last_words()}\n{_ending(code, seconds)}".strip())

    def close(self) -> None:
        with self._cleanup:
            self._stop()

    @cached_property
    def _home(self) -> Path:
        """The supervisor removes this folder if this process is killed."""
        return Path(self._cleanup.enter_context(_scratch()))

    def _exit_code(self, folder: str, seconds: float) -> int | None:
        if self._supervisor is None or self._supervisor.poll() is not None:
            self._stop()
            self._supervisor = self._start()
        process = self._supervisor
        assert process.stdin
        assert process.stdout
        answer = b""
        try:
            process.stdin.write(f"{json.dumps([folder, seconds])}\n".encode())
            answer = process.stdout.readline()
        finally:
            if not answer:
                self._stop()
        return json.loads(answer) if answer else process.returncode

    def _start(self) -> subprocess.Popen[bytes]:
        with (self._home / "log").open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-P", supervisor.__file__, self._home, *self._libraries],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | {"TMPDIR": str(self._home)},
                start_new_session=True,
            )

    def _stop(self) -> None:
        """If an interrupt cuts this short, the supervisor still cleans up by itself."""
        process, self._supervisor = self._supervisor, None
        if process is None:
            return
        with suppress(subprocess.TimeoutExpired, psutil.Error):
            # One with no child is idle or still importing, and has nothing to put in order.
            if psutil.Process(process.pid).children():
                process.communicate(b"\n", _STOPPING_SECONDS)
        # A supervisor that was itself killed has left its call running.
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        with process:
            process.kill()

    def _last_words(self) -> str:
        """Return the end of what the last call wrote to standard error."""
        with (self._home / "log").open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - _LAST_WORDS_BYTES, 0))
            return log.read().decode(errors="replace").strip()


def _scratch(parent: Path | None = None) -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="twinbayes-", dir=parent, ignore_cleanup_errors=True)


def _ending(code: int | None, seconds: float) -> str:
    if code is None:
        return f"it was stopped at its time limit of {seconds:g} s; set time_limit or --time-limit"
    with suppress(ValueError):
        name = signal.Signals(-code).name
        hint = ", perhaps for want of memory" if name == "SIGKILL" else ""
        return f"its process was ended by {name}{hint}"
    return f"its process ended with code {code}, before it had a verdict"
