"""Writing files so that a reader sees the old one or the new one, never a part."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from analytic.spec import InputError

type Destination = str | os.PathLike[str]


def require_writable(path: Destination, *, folder: bool = False) -> None:
    """Refuse now, before any long work, a path that could not be written afterwards."""
    target = Path(path)
    if target.exists() and target.is_dir() != folder:
        raise InputError(f"cannot write {path}: it is {'not ' if folder else ''}a folder")
    parent = next(place for place in target.absolute().parents if place.exists())
    if not parent.is_dir():
        raise InputError(f"cannot write {path}: {parent} is not a folder")
    if not os.access(target if target.exists() else parent, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied")


@contextmanager
def replacing(path: Destination) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` once the block has ended without an error."""
    require_writable(path)
    try:
        if Path(path).exists() and not Path(path).is_file():
            # A device or a pipe, such as /dev/stdout, is written to and never replaced.
            with TemporaryDirectory() as folder:
                yield (scratch := Path(folder, "output"))
                Path(path).write_bytes(scratch.read_bytes())
        else:
            with _beside(Path(path).resolve()) as scratch:
                yield scratch
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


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
