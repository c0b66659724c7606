"""The ``twinbayes`` command: its process, and how each ending becomes an exit code."""

import atexit
import gc
import io
import os
import shutil
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from tempfile import mkdtemp
from typing import NoReturn

from twinbayes.machine import BAD_INPUT, INTERNAL_ERROR, machine_fault
from validation.core.interrupts import exit_code_of, interruptible

_PIPE_CLOSED = 141
_BUG = "Internal error: this is a bug in twinbayes, not in your input."


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit code. Only a verdict of disagree returns 1."""
    try:
        with interruptible(terminable=True):
            # Even an import can meet a fault of the machine.
            from twinbayes.cli.app import dispatch

            _provide_caches()
            return dispatch([*arguments] or ["--help"])
    except BrokenPipeError:
        return _PIPE_CLOSED
    except KeyboardInterrupt as interrupt:
        code, message = exit_code_of(interrupt), "Interrupted."
    except Exception as error:
        code, message = INTERNAL_ERROR, traceback.format_exc() + _BUG
        if cause := machine_fault(error):
            code, message = BAD_INPUT, f"Error: {cause}"
    with suppress(OSError):
        print(message, file=sys.stderr)
    return code


def _provide_caches() -> None:
    """Point the caches at a temporary folder, if the home folder cannot be written.

    PyTensor and Numba cannot be imported without a cache. A user's own setting comes first.
    """
    if any(os.access(os.path.expanduser(path), os.W_OK) for path in ("~/", "~/.pytensor")):  # noqa: PTH111
        return
    # With no temporary folder either, the commands that compile nothing can still run.
    with suppress(OSError):
        folder = mkdtemp(prefix="twinbayes-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={folder},{os.getenv('PYTENSOR_FLAGS', '')}"
        for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "MPLCONFIGDIR"):
            os.environ.setdefault(name, folder)


def main() -> NoReturn:
    # What stands in for a closed standard output refuses to be written, as that would.
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w", errors="replace")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing PyMC makes millions of lasting objects, which the collector need not keep scanning.
    gc.set_threshold(1_000_000, 20, 20)
    code = run(sys.argv[1:])
    # Python flushes both streams as it exits, and would change the exit code if that failed.
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    gc.freeze()
    sys.exit(code)
