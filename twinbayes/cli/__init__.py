"""The ``twinbayes`` command."""

import gc
import os
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

BAD_INPUT, INTERNAL_ERROR, INTERRUPTED = 2, 4, 130
_PIPE_CLOSED = 141


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit code. Only a verdict of disagree returns 1."""
    try:
        return _dispatch(arguments)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except Exception:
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
    from validation.core.interrupts import interruptible

    words = [*arguments] or ["--help"]
    # Typer's own main loop would turn a closed pipe or an abort into exit code 1.
    command = typer.main.get_command(app_for(words[0]))
    try:
        with advised(), interruptible(), command.make_context("twinbayes", words) as call:
            code = command.invoke(call)
            sys.stdout.flush()
            return int(code or 0)
    except typer.Exit as done:
        return done.exit_code
    except (InputError, ShadowedError) as error:
        note(str(error), "Error")
    except typer.TyperException as error:
        note(f"{error.format_message()} See twinbayes --help.", "Error")
    return BAD_INPUT


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # Importing PyMC makes millions of lasting objects, which the collector need not keep scanning.
    gc.set_threshold(200_000, 20, 20)
    code = run(sys.argv[1:])
    gc.freeze()
    sys.exit(code)
