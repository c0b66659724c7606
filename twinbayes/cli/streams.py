"""Standard output and error, which may be closed, full, or unable to show a character."""

import io
import os
import sys
from contextlib import suppress
from typing import TextIO

_ESCAPED = "backslashreplace"


class _Results(io.TextIOWrapper):
    """Standard output, whose errors name it."""

    def write(self, text: str) -> int:
        try:
            return super().write(text)
        except OSError as error:
            error.filename = "standard output"
            raise

    def flush(self) -> None:
        try:
            super().flush()
        except OSError as error:
            error.filename = "standard output"
            raise


class _Remarks(io.TextIOWrapper):
    """Standard error. A remark that cannot be shown must not cost the result."""

    def write(self, text: str) -> int:
        with suppress(OSError):
            super().write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            super().flush()


def prepare() -> None:
    # What stands in for a closed standard output refuses to be written, as that would.
    sys.stdout = _rewrapped(sys.stdout, _Results, os.O_RDONLY)
    sys.stderr = _rewrapped(sys.stderr, _Remarks, os.O_WRONLY)


def _rewrapped(stream: TextIO | None, kind: type[io.TextIOWrapper], if_closed: int) -> TextIO:
    if stream is None:
        return kind(os.fdopen(os.open(os.devnull, if_closed), "wb"), errors=_ESCAPED)
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    return kind(
        stream.buffer,
        stream.encoding,
        _ESCAPED,
        line_buffering=stream.line_buffering,
        write_through=stream.write_through,
    )


def drop_what_cannot_be_printed() -> None:
    """Python flushes standard output as it exits, and would change the exit code if that failed."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
