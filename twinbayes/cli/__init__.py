"""The ``twinbayes`` command."""

import atexit
import gc
import os
import shutil
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from tempfile import mkdtemp
from typing import NoReturn

from twinbayes.cli import streams
from twinbayes.machine import machine_fault
from validation.core.interrupts import exit_code_of, interruptible, terminable

BAD_INPUT, INTERNAL_ERROR = 2, 4
_PIPE_CLOSED = 141


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit code. Only a verdict of disagree returns 1."""
    try:
        with terminable():
            code = _dispatch(arguments)
            sys.stdout.flush()
            return code
    except KeyboardInterrupt as interrupt:
        print("Interrupted.", file=sys.stderr)
        return exit_code_of(interrupt)
    except BrokenPipeError:
        return _PIPE_CLOSED
    except Exception as error:
        if cause := machine_fault(error):
            print(f"Error: {cause}", file=sys.stderr)
            return BAD_INPUT
        traceback.print_exc()
        print("Internal error: this is a bug in twinbayes, not in your input.", file=sys.stderr)
        return INTERNAL_ERROR


def _dispatch(arguments: Sequence[str]) -> int:
    import typer

    from analytic.spec import InputError
    from twinbayes._shadowing import ShadowedError
    from twinbayes.advice import advised
    from twinbayes.cli.app import app_for
    from twinbayes.cli.console import note
    from twinbayes.cli.flags.groups import flags_of

    _provide_caches()
    words = [*arguments] or ["--help"]
    # Typer's own main loop would turn a closed pipe or an abort into exit code 1.
    command = typer.main.get_command(app_for(words[0]))
    try:
        with (
            advised(flags_of(command, words)),
            interruptible(),
            command.make_context("twinbayes", words) as call,
        ):
            return int(command.invoke(call) or 0)
    except typer.Exit as done:
        return done.exit_code
    except (InputError, ShadowedError) as error:
        note(str(error), "Error")
    except typer.TyperException as error:
        note(f"{error.format_message()} See twinbayes --help.", "Error")
    return BAD_INPUT


def _provide_caches() -> None:
    """PyTensor and Numba cannot be imported without a cache. A user's own setting comes first."""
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
    streams.prepare()
    # Importing PyMC makes millions of lasting objects, which the collector need not keep scanning.
    gc.set_threshold(200_000, 20, 20)
    code = run(sys.argv[1:])
    streams.drop_what_cannot_be_printed()
    gc.freeze()
    sys.exit(code)
