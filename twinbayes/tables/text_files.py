"""Opens a file as text, whatever its compression and encoding.

chardet and xopen are imported where they are used: predicting one case needs neither.
"""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from analytic.spec import InputError

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# With more candidates than these, chardet often misreads a short table in a Western language.
_ENCODINGS = (*_UNICODE, "cp1252")
# Windows' pages for Cyrillic, Greek, Hebrew, Arabic, Thai, Japanese, Chinese and Korean.
_OTHER_SCRIPTS = ("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949")
# Those that neither a mark nor the bytes themselves can prove, by their everyday names.
GUESSED = {"cp1252": "Windows-1252", "utf-16-le": "UTF-16", "utf-16-be": "UTF-16"}
_SAVE_AGAIN = "save it as UTF-8"
_SAMPLE_BYTES = 2**20
# Bytes that say nothing about the encoding. NUL is not one: it is half of a letter in UTF-16.
_PLAIN = bytes(range(1, 128))
# xopen takes three letters for bzip2, whose real signature goes on with a level and a block mark.
_NOT_BZIP2 = re.compile(rb"BZh(?![1-9](1AY&SY|\x17rE8P\x90))")


@contextmanager
def open_bytes(
    path: Path, source: str, if_undecodable: str = "name its --encoding"
) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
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
        raise InputError(f"cannot decode {source} ({error}); {if_undecodable}") from error
    except Exception as error:
        # Each decompressor has errors of its own, and which are installed depends on the platform.
        if isinstance(error, InputError) or not (compressed or isinstance(error, OSError)):
            raise
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {source}: {cause}") from error


def find_encoding(path: Path, source: str) -> str | None:
    """Return a table's likeliest encoding, or None if it is not text in any that is looked for."""
    return _likeliest(_sample(path, source), _ENCODINGS)


def _likeliest(sample: bytes, candidates: Sequence[str]) -> str | None:
    if not sample.lstrip(_PLAIN):
        return "utf-8"
    import chardet

    guess = chardet.detect(
        sample, max_bytes=len(sample), include_encodings=candidates, compat_names=False
    )
    return guess["encoding"]


def _sample(path: Path, source: str) -> bytes:
    """Return the bytes from the first pair that is not plain ASCII, if there is one.

    They may come late, and chardet would take a header such as ``BMI`` for an image's signature.
    """
    with open_bytes(path, source) as (stream, _):
        while block := stream.read(_SAMPLE_BYTES):
            if rest := len(block.lstrip(_PLAIN)):
                start = (len(block) - rest) // 2 * 2
                return block[start:] + stream.read(start + 4)
    return b""


def read_text(path: Path, notes: list[str] | None = None) -> str:
    """Read a file once, since it may be a pipe. A guess at its encoding is added to `notes`."""
    with open_bytes(path, str(path), _SAVE_AGAIN) as (stream, _):
        content = stream.read()
        encoding = _document_encoding(content, path)
        if notes is not None and (guess := GUESSED.get(encoding)):
            notes.append(f"{path} was read as {guess}; if its letters look wrong, {_SAVE_AGAIN}")
        return io.TextIOWrapper(io.BytesIO(content), encoding).read()


def _document_encoding(content: bytes, path: Path) -> str:
    """No option names it, so a file that seems to be in another script's code page is refused."""
    encoding = _likeliest(content, (*_ENCODINGS, *_OTHER_SCRIPTS))
    if encoding not in _ENCODINGS:
        seeming = f"seems to be in the encoding {encoding}" if encoding else "is not text"
        raise InputError(f"{path} {seeming}; {_SAVE_AGAIN}")
    return encoding
