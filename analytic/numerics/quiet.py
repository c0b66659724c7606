"""Silences the warnings of a computation in the far tails, in any number of threads."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import numpy as np


class SharedContext:
    """A change to the whole process, made by the first thread to enter and undone by the last.

    If each thread saved and restored the state itself, one would restore another's change for good.
    """

    def __init__(self, change: Callable[[], AbstractContextManager[object]]) -> None:
        self._change, self._undo = change, ExitStack()
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._undo.enter_context(self._change())
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._undo.close()


_WITHOUT_WARNINGS = SharedContext(lambda: warnings.catch_warnings(action="ignore"))


@contextmanager
def quiet() -> Iterator[None]:
    """Ignore Python's warnings and NumPy's floating-point errors."""
    with _WITHOUT_WARNINGS, np.errstate(all="ignore"):
        yield


def count_range_errors(call: Callable[[], object]) -> int:
    """Return how many of NumPy's operations overflow or underflow during `call`."""
    found: list[object] = []
    with quiet(), np.errstate(over="call", under="call", call=lambda kind, _: found.append(kind)):
        call()
    return len(found)
