"""Opens a file as text, whatever its compression and encoding.

chardet and xopen are imported where they are used: predicting one case needs neither.
"""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from analytic.spec import InputError

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# Those that neither a mark nor the bytes themselves can prove, by their everyday names.
GUESSED = {"cp1252": "Windows-1252", "utf-16-le": "UTF-16", "utf-16-be": "UTF-16"}
_SAMPLE_BYTES = 2**20
_ASCII = bytes(range(128))
# xopen takes three letters for bzip2, whose real signature goes on with a level and a block mark.
_NOT_BZIP2 = re.compile(rb"BZh(?![1-9](1AY&SY|\x17rE8P\x90))")


@contextmanager
def open_bytes(path: Path, source: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Yield the decompressed stream, and the file under it, whose position shows progress."""
    from xopen import xopen

    compressed = False
    try:
        # Given no name, xopen goes by the content.
        with path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as raw:
            stream = raw if _NOT_BZIP2.match(raw.peek(10)) else xopen(raw, "rb", threads=0)
            compressed = stream is not raw
            yield stream, raw
    except UnicodeError as error:
        raise InputError(f"cannot decode {source} ({error}); name its --encoding") from error
    except Exception as error:
        # Each decompressor has errors of its own, and which are installed depends on the platform.
        if isinstance(error, InputError) or not (compressed or isinstance(error, OSError)):
            raise
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {source}: {cause}") from error


def find_encoding(path: Path, source: str, given: str | None = None) -> str:
    """Return `given`, or else the encoding of the file's first bytes that are not ASCII text."""
    if given:
        try:
            b"ok".decode(given, "ignore")
        except LookupError:
            raise InputError(f"unknown encoding {given!r}") from None
        return given
    with open_bytes(path, source) as (stream, _):
        sample = stream.read(_SAMPLE_BYTES)
        if b"\0" in sample[:1024] and not sample.startswith(_WIDE_MARKS):
            return _byte_order(sample[:1024], source)
        while sample and sample.isascii():
            sample = stream.read(_SAMPLE_BYTES)
        # The ASCII says nothing, and chardet could take a header for a binary file's signature.
        sample = sample.lstrip(_ASCII) + stream.read(4)
    if not sample:
        return "utf-8"
    import chardet

    guess = chardet.detect(
        sample, max_bytes=len(sample), include_encodings=_ENCODINGS, compat_names=False
    )
    return guess["encoding"] or "cp1252"


def _byte_order(start: bytes, source: str) -> str:
    """Tell UTF-16 without a mark by its NULs. chardet looks for words, which a table may lack."""
    even, odd = start[::2].count(0), start[1::2].count(0)
    if min(even, odd) > max(even, odd) / 10 or max(even, odd) < len(start) / 40:
        raise InputError(f"{source} has NUL bytes, so it is not a text table")
    return "utf-16-le" if odd > even else "utf-16-be"


def read_text(path: Path, source: str | None = None, encoding: str | None = None) -> str:
    source = source or str(path)
    with open_bytes(path, source) as (stream, _):
        return io.TextIOWrapper(stream, find_encoding(path, source, encoding)).read()
