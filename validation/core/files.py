"""Writing files so that a reader sees the old one or the new one, never a part."""

import os
import re
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from analytic.spec import InputError

type Destination = str | os.PathLike[str]


def without_folders(text: str, paths: Iterable[Destination]) -> str:
    """Call the files by their names where `text` has their absolute paths. Outputs are shared."""
    folders = {str(path).rstrip(os.sep).rpartition(os.sep)[0] for path in paths}
    for folder in sorted(filter(os.path.isabs, folders), key=len, reverse=True):
        text = re.sub(rf"(?<![\w.]){re.escape(folder + os.sep)}", "", text)
    return text


def require_writable(path: Destination, *, folder: bool = False) -> None:
    """Refuse now, before any long work, a path that could not be written afterwards."""
    if "\0" in str(path):
        raise InputError(f"cannot write {str(path)!r}: no name may hold a NUL")
    with _naming(path):
        status = _status(path)
        if status and stat.S_ISDIR(status.st_mode) != folder:
            raise InputError(f"cannot write {path}: it is {'not ' if folder else ''}a folder")
        if status and not os.access(path, os.W_OK):
            raise InputError(f"cannot write {path}: permission denied")
        if folder or not _is_stream(status):
            target = Path(os.path.realpath(path))
            _rehearse(target / "any" if folder else target)


def _status(path: Destination) -> os.stat_result | None:
    try:
        return Path(path).stat()
    except FileNotFoundError:
        return None
    except NotADirectoryError:
        parent = next(place for place in Path(path).parents if place.exists())
        raise InputError(f"cannot write {path}: {parent} is not a folder") from None


def _rehearse(target: Path) -> None:
    """Make the missing names in a scratch folder: only the file system knows which it takes."""
    nearest = next(place for place in target.parents if place.exists())
    with TemporaryDirectory(prefix=".twinbayes-", dir=nearest) as scratch:
        Path(scratch, target.relative_to(nearest)).mkdir(parents=True)


def _is_stream(status: os.stat_result | None) -> bool:
    """Whether it is a device, a pipe, or the file that standard output or error goes to."""
    return status is not None and (not stat.S_ISREG(status.st_mode) or bool(_descriptor(status)))


def _descriptor(status: os.stat_result | None) -> int | None:
    for descriptor in (1, 2):
        with suppress(OSError):
            if status and os.path.samestat(status, os.fstat(descriptor)):
                return descriptor
    return None


@contextmanager
def _naming(path: Destination) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def replacing(path: Destination) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` once the block has ended without an error."""
    require_writable(path)
    with _naming(path):
        status = _status(path)
        if _is_stream(status):
            # Such as /dev/stdout, which is written to and never replaced.
            with TemporaryDirectory() as folder:
                yield (scratch := Path(folder, "output"))
                descriptor = _descriptor(status)
                with open(descriptor or path, "wb", closefd=not descriptor) as stream:
                    stream.write(scratch.read_bytes())
        else:
            with _beside(Path(path).resolve()) as scratch:
                yield scratch


@contextmanager
def _beside(target: Path) -> Iterator[Path]:
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".twinbayes-{secrets.token_hex(6)}.part")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(text: str, path: Destination) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace", newline="")
