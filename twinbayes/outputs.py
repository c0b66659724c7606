"""The files that one command or call writes."""

from collections.abc import Callable
from typing import Self

from analytic.spec import InputError
from twinbayes.machine import machine_fault


class Outputs:
    """Writes several files, so that one that cannot be written costs none of the others.

    As a context manager, it ends by raising one `InputError` that names them all.
    """

    def __init__(self) -> None:
        self.failures: list[str] = []

    def write[Place](self, writer: Callable[[Place], object], path: Place | None) -> None:
        """Call `writer` with the path, if there is one."""
        if path:
            try:
                writer(path)
            except InputError as error:
                self.failures.append(str(error))
            except Exception as error:
                if not (cause := machine_fault(error)):
                    raise
                self.failures.append(f"cannot write {path}: {cause}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.failures and kind is None:
            raise InputError("; ".join(self.failures))
