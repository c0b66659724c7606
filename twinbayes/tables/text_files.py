"""Opens a file as text, whatever its compression and encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from analytic.spec import InputError

_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SCAN_BYTES = 2**20


@contextmanager
def open_bytes(path: Path, source: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Yield the decompressed stream, and the file under it, whose position shows progress."""
    try:
        with path.open("rb") as raw:
            start = raw.peek(8)
            openers = [call for magic, call in _DECOMPRESSORS.items() if start.startswith(magic)]
            yield (openers[0](raw) if openers else raw), raw
    except UnicodeError as error:
        raise InputError(f"cannot decode {source} ({error}); name its --encoding") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(
            f"cannot read {source}: {getattr(error, 'strerror', 0) or error}"
        ) from error


def find_encoding(path: Path, source: str, given: str | None = None) -> str:
    """Go by the byte order mark; without one, by the first bytes that are not ASCII."""
    if given:
        try:
            b"ok".decode(given, "ignore")
        except LookupError:
            raise InputError(f"unknown encoding {given!r}") from None
        return given
    with open_bytes(path, source) as (stream, _):
        block = stream.read(_SCAN_BYTES)
        for mark, encoding in _MARKS.items():
            if block.startswith(mark):
                return encoding
        if b"\0" in block[:1024]:
            even, odd = block[:1024:2].count(0), block[1:1024:2].count(0)
            if min(even, odd) > max(even, odd) / 10 or max(even, odd) < len(block[:1024]) / 40:
                raise InputError(f"{source} has NUL bytes, so it is not a text table")
            return "utf-16-le" if odd > even else "utf-16-be"
        while block.isascii() and block:
            block = stream.read(_SCAN_BYTES)
        try:
            codecs.getincrementaldecoder("utf-8")().decode(block + stream.read(4))
        except UnicodeDecodeError:
            return "cp1252"
        return "utf-8"


@contextmanager
def open_text(path: Path, source: str, encoding: str) -> Iterator[tuple[IO[str], IO[bytes]]]:
    """Yield text in which every kind of line end has become a newline."""
    with open_bytes(path, source) as (stream, raw):
        yield io.TextIOWrapper(stream, encoding), raw


def read_text(path: Path, source: str | None = None, encoding: str | None = None) -> str:
    source = source or str(path)
    with open_text(path, source, find_encoding(path, source, encoding)) as (text, _):
        return text.read()
