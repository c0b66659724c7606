"""Where output goes: results to standard output and files, and notes to standard error."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from analytic.spec import InputError
from twinbayes.arguments import FilePath
from twinbayes.machine import machine_fault
from twinbayes.progress import progress_bar
from validation.core.escaping import printable
from validation.core.files import replacing

# Each file's path, or None if it is not wanted, and the function of that path that writes it.
type Writers = Mapping[FilePath | None, Callable[[Any], object]]


def notes(messages: Iterable[str], kind: str = "Note") -> None:
    """Print to standard error. If that fails, the command goes on to give its result."""
    with suppress(OSError):
        for message in messages:
            print(f"{kind}: {printable(message)}", file=sys.stderr)


@contextmanager
def stream_to(path: Path | None) -> Iterator[TextIO]:
    """Yield a file that will replace `path`, or else standard output, whose errors name it."""
    if path:
        with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            yield file
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Or a terminal would take a system call for each of a million rows.
        sys.stdout.reconfigure(write_through=False, line_buffering=False)
    try:
        yield sys.stdout
        sys.stdout.flush()
    except OSError as error:
        error.filename = error.filename or "standard output"
        raise


def say(result: object) -> None:
    with stream_to(None) as stream:
        print(printable(str(result)), file=stream)


def write_each(writers: Writers) -> list[str]:
    """Write every file that can be written, and return a message for each of the others."""
    failures = []
    for path in filter(None, writers):
        try:
            writers[path](path)
        except InputError as error:
            failures.append(str(error))
        except Exception as error:
            if not (cause := machine_fault(error)):
                raise
            failures.append(f"cannot write {path}: {cause}")
    return failures


def deliver(result: object, writers: Writers) -> None:
    """Write the files and print the result. A file that cannot be written costs nothing else."""
    with progress_bar(shown=any(writers)) as progress:
        progress("Writing", None)
        failures = write_each(writers)
    say(result)
    if failures:
        raise InputError("; ".join(failures))
