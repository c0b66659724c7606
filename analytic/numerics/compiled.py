"""Numba's decorator, with the options that every compiled loop here needs."""

from collections.abc import Callable

from numba import njit


def compiled[Function: Callable[..., object]](function: Function) -> Function:
    """Compile once for each machine. Threads may run it together, and 1 / 0 is inf as in NumPy."""
    return njit(cache=True, nogil=True, error_model="numpy")(function)
