"""The side that waits for a keeper: it starts one, gives it scripts, and holds the time limit."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from twinbayes.suite import keeper

# As in a shell, a script that a signal ended has this plus the signal's number as its code.
SIGNALLED = 128
_LAST_WORDS_BYTES = 2000
_STARTING_SECONDS = 300
_STOPPING_SECONDS = 5 * keeper.GRACE_SECONDS


class Keeper:
    """Its process starts when it is first needed, and anew after a time-out or its own death.

    The scripts find `libraries` already imported, where the system allows.
    """

    def __init__(self, libraries: Sequence[str] = ()) -> None:
        self._libraries = libraries
        self._process: subprocess.Popen[bytes] | None = None
        self._cleanup = ExitStack()

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """Yield a folder for one script, which is removed even if this process is killed."""
        with _scratch(self._home) as folder:
            yield Path(folder)

    def run(self, script: Path, folder: Path, seconds: float) -> int | None:
        """Return the script's exit code, or None if it ran out of time.

        The folder is its one argument, and holds its temporary files.
        """
        (self._home / "log").write_bytes(b"")
        if self._process and self._process.poll() is not None:
            self._stop()
        process = self._process = self._process or self._start()
        answer = None
        try:
            answer = _exit_code(process, json.dumps([str(script), str(folder)]), seconds)
        finally:
            if not answer:
                self._stop()
        if answer is None:
            return None
        # An empty answer means that the keeper has itself been killed.
        code = int(answer or process.returncode)
        return code if code >= 0 else SIGNALLED - code

    def last_words(self) -> str:
        """Return the end of what the last script wrote to standard error."""
        with (self._home / "log").open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - _LAST_WORDS_BYTES, 0))
            return log.read().decode(errors="replace").strip()

    def close(self) -> None:
        with self._cleanup:
            self._stop()

    @cached_property
    def _home(self) -> Path:
        return Path(self._cleanup.enter_context(_scratch()))

    def _start(self) -> subprocess.Popen[bytes]:
        with (self._home / "log").open("ab") as log:
            return subprocess.Popen(
                [*keeper.PYTHON, keeper.__file__, str(self._home), *self._libraries],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | {"TMPDIR": str(self._home)},
                start_new_session=True,
            )

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        with process:
            try:
                # One with no child is idle or still importing, and has nothing to put in order.
                if _descendants(process):
                    _ask(process, "", _STOPPING_SECONDS)
            finally:
                # A second interrupt cuts that wait short, and a daemon is not in the group.
                for left in _descendants(process):
                    keeper.kill(left)
                _kill_group(process.pid)
                process.kill()


def _scratch(parent: Path | None = None) -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="twinbayes-", dir=parent, ignore_cleanup_errors=True)


def _ask(process: subprocess.Popen[bytes], line: str, seconds: float) -> bytes | None:
    assert process.stdin
    assert process.stdout
    with suppress(BrokenPipeError):
        process.stdin.write(f"{line}\n".encode())
    return keeper.heard(process.stdout.fileno(), seconds)


def _exit_code(process: subprocess.Popen[bytes], request: str, seconds: float) -> bytes | None:
    """The clock starts with the script, so that a new keeper's imports cost it no time."""
    assert process.stdout
    answer = _ask(process, request, max(seconds, _STARTING_SECONDS))
    if answer == keeper.BEGUN:
        return keeper.heard(process.stdout.fileno(), seconds)
    return answer and answer.removeprefix(keeper.BEGUN)


def _descendants(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return psutil.Process(process.pid).children(recursive=True)
    return []


def _kill_group(leader: int) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
