"""A compiled Stan program with its data: the Python side of bridge.cpp."""

import ctypes
import os
import time
import weakref
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_char_p, c_double, c_long, c_void_p
from functools import partial
from math import prod
from pathlib import Path

import numpy as np

from analytic.spec import Array, InputError
from analytic.spec.density import Points, count_of

type Shapes = Mapping[str, tuple[int, ...]]

# The first limit on calls of the program's functions, which grows with the length of the data.
_FIRST_CALLS, _CALLS_A_CHARACTER = 10**6, 10
# A thread is started only for several times the work of starting it.
_SECONDS_A_THREAD, _MOST_THREADS = 5e-4, min(os.cpu_count() or 1, 4)
_ROWS, _COUNTER = (np.ctypeslib.ndpointer(kind, flags="C") for kind in (c_double, c_long))
# A C function's result, and its arguments.
type _Signature = tuple[type | None, list[type]]
_ROW_BY_ROW: _Signature = (None, [c_void_p, c_long, _ROWS, c_long, _ROWS, c_long, c_long])
_SIGNATURES: dict[str, _Signature] = {
    "last_error": (c_char_p, []),
    "construct": (c_void_p, [c_char_p]),
    "allow_calls": (None, [c_long]),
    "destroy": (None, [c_void_p]),
    "layout": (c_char_p, [c_void_p]),
    "log_density": _ROW_BY_ROW,
    "gradient": _ROW_BY_ROW,
    "free_gradient": _ROW_BY_ROW,
    "operations": _ROW_BY_ROW,
    "constrain": _ROW_BY_ROW,
    "unconstrain": _ROW_BY_ROW,
    "log_jacobians": _ROW_BY_ROW,
    "transform": _ROW_BY_ROW,
    "sample": (
        ctypes.c_int,
        [c_void_p, *[c_long] * 4, c_double, c_long, _ROWS, c_long, _COUNTER, _COUNTER],
    ),
}


class StanModel:
    """The functions of a compiled `library`, bound to the program's `data` as JSON.

    Attributes
    ----------
    shapes
        Of the parameters, the transformed parameters and the generated quantities, in that order.
    owners
        The parameter that each unconstrained number belongs to.
    most_calls
        A point that calls the program's own functions more often has an undefined density.
    """

    def __init__(self, library: Path, data: str) -> None:
        self._calls = ctypes.CDLL(str(library))
        self.most_calls = self._first_calls = _FIRST_CALLS + _CALLS_A_CHARACTER * len(data)
        self._seconds_a_row = dict[str, float]()
        for name, (returned, arguments) in _SIGNATURES.items():
            function = getattr(self._calls, name)
            function.restype, function.argtypes = returned, arguments
        self._model = self._calls.construct(data.encode())
        if not self._model:
            raise InputError(f"Stan cannot use the data: {self.last_error}")
        # A chain may still be running when the interpreter ends.
        weakref.finalize(self, self._calls.destroy, self._model).atexit = False
        *shapes, names = self._calls.layout(self._model).decode().split("\n")
        self.shapes = [tuple(map(int, line.split())) for line in shapes]
        self.owners = np.array([name.partition(".")[0] for name in names.split()])

    @property
    def last_error(self) -> str:
        """In Stan's words, from this thread's last call."""
        return self._calls.last_error().decode(errors="replace").strip()

    def call(
        self, function: str, points: Points, given: Shapes, made: Shapes, *, option: bool = False
    ) -> dict[str, Array]:
        """Call one of the bridge's functions, which takes a row of numbers and makes another."""
        count = count_of(points)
        # Stan's first index moves fastest.
        columns = [points[name].reshape(count, prod(given[name]), order="F") for name in given]
        rows = np.ascontiguousarray(np.hstack(columns), dtype=float)
        out, threads = np.empty((count, size_of(made))), self._threads_for(function, count)
        fill = partial(self._fill, function, option)
        if threads == 1:
            fill(rows, out)
            return from_rows(out, made)
        *others, last = zip(
            np.array_split(rows, threads), np.array_split(out, threads), strict=True
        )
        with ThreadPoolExecutor(threads) as pool:
            running = [pool.submit(fill, *part) for part in others]
            # This thread takes the last rows, whose error `last_error` then has.
            fill(*last)
        for each in running:
            each.result()
        return from_rows(out, made)

    def _threads_for(self, function: str, count: int) -> int:
        """Return how many threads a batch repays. The results do not depend on that."""
        seconds = count * self._seconds_a_row.get(function, 0.0)
        return max(1, min(int(seconds / _SECONDS_A_THREAD), _MOST_THREADS, count))

    def _fill(self, function: str, option: bool, rows: Array, out: Array) -> None:
        # Generated quantities may call functions far more often than the density does.
        self._calls.allow_calls(self.most_calls + self._first_calls * (function == "transform"))
        start, call = time.thread_time(), getattr(self._calls, function)
        call(self._model, len(rows), rows, rows.shape[1], out, out.shape[1], option)
        # Generated quantities may draw from one generator, row after row.
        if function != "transform":
            self._seconds_a_row[function] = (time.thread_time() - start) / max(len(rows), 1)

    def run_chain(self, *arguments: object) -> None:
        """Call the bridge's ``sample``, with its arguments after the model."""
        if self._calls.sample(self._model, *arguments):
            raise InputError(f"Stan's sampler failed: {self.last_error}")


def size_of(shapes: Shapes) -> int:
    return sum(map(prod, shapes.values()))


def from_rows(rows: Array, shapes: Shapes) -> dict[str, Array]:
    """Split the last axis, in Stan's order, into the variables."""
    *parts, _ = np.split(rows, np.cumsum([*map(prod, shapes.values())], dtype=int), axis=-1)
    return {
        name: np.ascontiguousarray(part.reshape(*rows.shape[:-1], *shape, order="F"))
        for (name, shape), part in zip(shapes.items(), parts, strict=True)
    }
