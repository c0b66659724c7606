"""Calls functions in processes of their own, under a time limit.

There a user's ``import models`` finds their own file, and a crash or a hang costs no other check.
A call can hang where no Python code runs, and its caller can be killed outright, so a third process
supervises: the one worker of a loky pool, which needs no main guard in the caller's script. It
imports the slow libraries once, forks for each call, and then ends all that the call started.
"""

import atexit
import ctypes
import faulthandler
import gc
import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, wait
from contextlib import ExitStack, suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from analytic.spec import InputError
from twinbayes.machine import machine_fault
from validation.core.interrupts import exit_code_of, interruptible

# What a process gets to end by itself: once it has its answer, or has been asked to stop.
_GRACE_SECONDS = 2
# Imports count towards no call's limit, so they have one of their own.
_IMPORT_SECONDS = 300
_POLL_SECONDS = 0.02
_LAST_WORDS_BYTES = 2000
_PR_SET_CHILD_SUBREAPER = 36
# The exit code by which a fork asks to be run again in a new interpreter.
_START_AFRESH = 75


class Isolation(ExitStack):
    """The supervisor starts when it is first needed, and again if it has died.

    The calls find `libraries` already imported, where the system allows.
    """

    def __init__(self, libraries: Sequence[str] = ()) -> None:
        super().__init__()
        self._libraries = libraries
        self._pool: Executor | None = None

    def call[Value](self, function: Callable[[], Value], seconds: float) -> Value:
        """Return the function's value. If its process ends without one, `InputError` says how."""
        try:
            self._pool, supervisor = self._pool or self._start(), None
        except OSError as error:
            raise InputError(f"cannot run it: {machine_fault(error)}") from error
        with suppress(BrokenExecutor, psutil.NoSuchProcess):
            supervisor = psutil.Process(self._pool.submit(os.getpid).result())
            answer = self._pool.submit(_supervise, pickle.dumps(function), seconds)
            # A fork holds the pool's pipes open, so the pool would not see its worker die.
            while supervisor.status() != psutil.STATUS_ZOMBIE:
                if wait([answer], _GRACE_SECONDS).done:
                    return pickle.loads(answer.result())
        # The supervisor was itself killed, and has left its call running.
        if supervisor and sys.platform != "win32":
            with suppress(OSError):
                os.killpg(supervisor.pid, signal.SIGKILL)
        self._pool = None
        self.close()
        raise InputError("its supervising process died, perhaps by SIGKILL for want of memory")

    def _start(self) -> Executor:
        from joblib.externals.loky import ProcessPoolExecutor

        # A Dask worker is a daemon, which may leave no process behind, and so may not start one.
        multiprocessing.current_process().daemon = False
        scratch = tempfile.TemporaryDirectory(prefix="twinbayes-", ignore_cleanup_errors=True)
        home = self.enter_context(scratch)
        watched, held = multiprocessing.Pipe(duplex=False)
        preparation = {"initializer": _prepare, "initargs": (home, watched, self._libraries)}
        pool = self.enter_context(ProcessPoolExecutor(1, env={"TMPDIR": home}, **preparation))
        self.enter_context(held)
        return pool


def _prepare(home: str, caller: Connection, libraries: Sequence[str]) -> None:
    """Make this process the supervisor. The `caller`'s pipe closes however the caller ends."""

    def end_with_caller() -> None:
        with suppress(OSError):
            caller.poll(None)
        _end_descendants()
        shutil.rmtree(home, ignore_errors=True)
        os._exit(0)

    threading.Thread(target=end_with_caller, daemon=True).start()
    with Path(os.devnull).open("r+b") as nothing:
        for descriptor in (0, 1, 2):
            os.dup2(nothing.fileno(), descriptor)
    if sys.platform != "win32":
        # A terminal's Ctrl-C must not cut the cleaning up short.
        os.setsid()
    multiprocessing.set_start_method("spawn", force=True)
    # Other systems cannot fork, or their own libraries do not survive it.
    if sys.platform == "linux":
        # Orphans become this process's children, so that not even a daemon gets away.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        faulthandler.dump_traceback_later(_IMPORT_SECONDS, exit=True)
        gc.disable()
        # If one cannot be imported, each call is left to meet that error, or not, by itself.
        with suppress(Exception):
            for name in libraries:
                import_module(name)
            multiprocessing.set_start_method("fork", force=True)
        # Or each fork's collector would scan, and so copy, all that was imported.
        gc.freeze()
        gc.enable()
        faulthandler.cancel_dump_traceback_later()


def _supervise(call: bytes, seconds: float, method: str | None = None) -> bytes:
    """Return the pickled value of a pickled call, once all that it started has been ended."""
    context: Any = multiprocessing.get_context(method)
    # A TemporaryDirectory would be removed as the fork exits.
    folder = Path(tempfile.mkdtemp())
    try:
        process = context.Process(target=_answer, args=(call, folder))
        process.start()
        code = _exit_code(process, seconds)
        _end_descendants()
        if (folder / "value").exists():
            return (folder / "value").read_bytes()
        if code == _START_AFRESH and context.get_start_method() == "fork":
            return _supervise(call, seconds, "spawn")
        with (folder / "log").open("a+b") as log:
            log.seek(max(log.tell() - _LAST_WORDS_BYTES, 0))
            last_words = log.read().decode(errors="replace").strip()
        raise InputError(f"{last_words}\n{_ending(code, seconds)}".strip())
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _exit_code(process: multiprocessing.process.BaseProcess, seconds: float) -> int | None:
    """Wait for a process, and return its exit code, or None if it still runs after `seconds`.

    This polls, since `join` overruns its timeout if the process has closed its descriptors.
    """
    deadline = time.monotonic() + seconds
    while process.exitcode is None and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return process.exitcode


def _end_descendants() -> None:
    """End every process below this one, and any that they start meanwhile.

    The call's own process is first asked to end, so that it can clean up.
    """
    for call in multiprocessing.active_children():
        call.terminate()
        _exit_code(call, _GRACE_SECONDS)
        call.kill()
        call.join()
    unkillable: set[psutil.Process] = set()
    while left := set(psutil.Process().children(recursive=True)) - unkillable:
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        unkillable.update(psutil.wait_procs(left, _GRACE_SECONDS)[1])


def _ending(code: int | None, seconds: float) -> str:
    if code is None:
        return f"it was stopped at its time limit of {seconds:g} s; set time_limit or --time-limit"
    with suppress(ValueError):
        name = signal.Signals(-code).name
        hint = ", perhaps for want of memory" if name == "SIGKILL" else ""
        return f"its process was ended by {name}{hint}"
    return f"its process ended with code {code}, before it had a verdict"


def _answer(call: bytes, folder: Path) -> None:
    """Make the call, in its own process, and leave its value and its standard error in `folder`."""
    os.environ["TMPDIR"] = tempfile.tempdir = str(folder)
    with (folder / "log").open("ab") as log:
        os.dup2(log.fileno(), 2)
    if multiprocessing.get_start_method() == "fork":
        # Python's own generator reseeds itself in a fork.
        import_module("numpy.random").seed()
        sys.addaudithook(partial(_restart_on_new_settings, os.getpid()))
    try:
        with interruptible(terminable=True):
            returned = pickle.loads(call)()
    except KeyboardInterrupt as interrupt:
        sys.exit(exit_code_of(interrupt))
    (draft := folder / "value.part").write_bytes(pickle.dumps(returned))
    draft.replace(folder / "value")
    # A thread that the call left running must not hold up the end.
    faulthandler.dump_traceback_later(_GRACE_SECONDS, exit=True)
    # multiprocessing would end a fork without Python's own two steps.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()


def _restart_on_new_settings(fork: int, event: str, arguments: tuple[Any, ...]) -> None:
    """An audit hook that ends a fork which changes PyTensor's settings, to be run again afresh.

    PyTensor read its settings when the supervisor imported it, so it would ignore the call's.
    """
    changes = event in ("os.putenv", "os.unsetenv")
    if changes and arguments[0].startswith(b"PYTENSOR") and os.getpid() == fork:
        os._exit(_START_AFRESH)
