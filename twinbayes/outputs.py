"""Writes several files, so that one that cannot be written costs none of the others."""

from collections.abc import Callable, Mapping
from typing import Any

from analytic.spec import InputError
from twinbayes.arguments import FilePath
from twinbayes.machine import machine_fault

# Each file's path, or None if it is not wanted, and the function of that path that writes it.
type Writers = Mapping[FilePath | None, Callable[[Any], object]]


def write_each(writers: Writers) -> list[str]:
    """Return a message for each file that could not be written."""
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
