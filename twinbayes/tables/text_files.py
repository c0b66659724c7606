"""Opens a file, whatever its compression (by xopen) and its encoding (by chardet)."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import IO

import chardet
from xopen import xopen

from analytic.spec import InputError
from twinbayes.tables.columns import ReadOptions

# With more candidates than these, chardet often misreads a short table in a Western language.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Windows' pages for Cyrillic, Greek, Hebrew, Arabic, Thai, Japanese, Chinese and Korean.
_OTHER_SCRIPTS = ("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949")
# The encodings that no byte-order mark or byte pattern can prove, with their everyday names.
_GUESSED = {"cp1252": "Windows-1252", "utf-16-le": "UTF-16", "utf-16-be": "UTF-16"}
_SAVE_AGAIN = "save it as UTF-8"
_SAMPLE_BYTES = 2**23
# xopen takes three letters for bzip2, whose real signature goes on with a level and a block mark.
_NOT_BZIP2 = re.compile(rb"BZh(?![1-9](1AY&SY|\x17rE8P\x90))")


@contextmanager
def refusing(problem: str, *errors: type[Exception]) -> Iterator[None]:
    """Report a library's `errors` as bad input, led by `problem`."""
    try:
        yield
    except InputError:
        raise
    except errors as error:
        raise InputError(f"{problem}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def open_bytes(
    path: Path, source: str, if_undecodable: str = "name its --encoding"
) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Yield the decompressed stream, and the file under it, whose position shows progress."""
    unreadable = partial(refusing, f"cannot read {source}")
    # Given no name, xopen goes by the content.
    with (
        unreadable(OSError),
        path.open("rb") as named,
        open(named.fileno(), "rb", closefd=False) as raw,
    ):
        stream = raw if _NOT_BZIP2.match(raw.peek(10)) else xopen(raw, "rb", threads=0)
        # Each decompressor has errors of its own, and which are installed depends on the platform.
        with unreadable(OSError if stream is raw else Exception):
            try:
                yield stream, raw
            except UnicodeError as error:
                raise InputError(f"cannot decode {source} ({error}); {if_undecodable}") from error


def _encoding_of(content: bytes, candidates: Sequence[str]) -> str | None:
    """Return chardet's choice among the `candidates`.

    It is given small letters, since it takes a header such as ``BMI`` for an image's signature.
    """
    among = ("ascii", *candidates)
    found = chardet.detect(
        content.lower(), max_bytes=_SAMPLE_BYTES, include_encodings=among, compat_names=False
    )
    # Other letters may come after the sample.
    return "utf-8" if found["encoding"] == "ascii" else found["encoding"]


def read_text(path: Path, notes: list[str] | None = None) -> str:
    """Read a file once, since it may be a pipe. A guess at its encoding is added to `notes`.

    No option names the encoding, so a file that seems to be in another script's page is refused.
    """
    with open_bytes(path, str(path), _SAVE_AGAIN) as (stream, _):
        content = stream.read()
        encoding = _encoding_of(content, (*_ENCODINGS, *_OTHER_SCRIPTS))
        if encoding not in _ENCODINGS:
            seeming = f"seems to be in the encoding {encoding}" if encoding else "is not text"
            raise InputError(f"{path} {seeming}; {_SAVE_AGAIN}")
        if notes is not None and (guess := _GUESSED.get(encoding)):
            notes.append(f"{path} was read as {guess}; if its letters look wrong, {_SAVE_AGAIN}")
        return io.TextIOWrapper(io.BytesIO(content), encoding).read()


@dataclass(frozen=True, eq=False)
class TableFile:
    """A file that holds a table. `source` names it in messages, and `notes` grows as it is read.

    In a Parquet folder, `partition` has a value for each column that the file itself may lack.
    """

    path: Path
    source: str
    options: ReadOptions
    partition: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if (note := f"{self.source}: {text}") not in self.notes:
            self.notes.append(note)

    def starts_with(self, *signatures: bytes) -> bool:
        with open_bytes(self.path, self.source) as (stream, _):
            return stream.read(max(map(len, signatures))).startswith(signatures)

    @cached_property
    def _detected_encoding(self) -> str:
        with open_bytes(self.path, self.source) as (stream, _):
            # The byte too many tells chardet that the sample may end within a letter.
            encoding = _encoding_of(stream.read(_SAMPLE_BYTES + 1), _ENCODINGS)
        if encoding is None:
            raise InputError(f"{self.source} is not a text table, or needs its --encoding named")
        if guess := _GUESSED.get(encoding):
            self.note(f"it is not UTF-8, and was read as {guess} (see --encoding)")
        return encoding

    @contextmanager
    def open_text(self) -> Iterator[tuple[IO[str], IO[bytes]]]:
        """Yield text in which every line end has become a newline, and the file under it."""
        with open_bytes(self.path, self.source) as (stream, raw):
            yield io.TextIOWrapper(stream, self.options.encoding or self._detected_encoding), raw
