"""Tells a fault of the user's input or machine from a bug of ours."""

import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from analytic.spec import InputError
from twinbayes._shadowing import ShadowedError
from twinbayes.machine import PACKAGES, machine_fault


def outside_cause(error: BaseException) -> str | None:
    """Return a message for the user, or None if `error` is a bug in twinbayes."""
    if isinstance(error, InputError | ShadowedError):
        return str(error) or type(error).__name__
    return machine_fault(error)


@contextmanager
def blaming(script: Path) -> Iterator[None]:
    """Make an error bad input if it passed through the user's `script`, or a module beside it.

    A check calls the user's functions long after their file has been run.
    """
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if _is_theirs(Path(frame.filename), script.parent)]
        if not theirs:
            raise
        place = f"{Path(theirs[-1].filename).name}, line {theirs[-1].lineno}"
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error


def _is_theirs(file: Path, folder: Path) -> bool:
    """A project's folder may also hold an environment, or a copy of twinbayes."""
    root = Path(__file__).parent.parent
    others = [root / package for package in PACKAGES]
    others += [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
    return file.is_relative_to(folder) and not any(map(file.is_relative_to, others))
