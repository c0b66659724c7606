"""A compiled Stan program with its data: the Python side of bridge.cpp."""

import ctypes
import weakref
from concurrent.futures import ThreadPoolExecutor, wait
from ctypes import c_char_p, c_double, c_long, c_void_p
from functools import partial
from pathlib import Path

import numpy as np

from analytic.spec import Array, InputError
from validation.core.draws import Run

#: What Stan writes before the variables in each draw, under PyMC's names.
STATISTICS = (
    "lp",
    "acceptance_rate",
    "step_size",
    "tree_depth",
    "n_steps",
    "diverging",
    "energy",
)
MOST_TREE_DEPTH = 10
_SECONDS_BETWEEN_REPORTS = 0.1
_ROWS, _COUNTER = (np.ctypeslib.ndpointer(kind, flags="C") for kind in (c_double, c_long))
# A C function's result, and its arguments.
type _Signature = tuple[type | None, list[type]]
_ROW_BY_ROW: _Signature = (None, [c_void_p, c_long, _ROWS, c_long, _ROWS, c_long, c_long])
_SIGNATURES: dict[str, _Signature] = {
    "last_error": (c_char_p, []),
    "construct": (c_void_p, [c_char_p]),
    "destroy": (None, [c_void_p]),
    "layout": (c_char_p, [c_void_p]),
    "log_density": _ROW_BY_ROW,
    "constrain": _ROW_BY_ROW,
    "transform": _ROW_BY_ROW,
    "sample": (
        ctypes.c_int,
        [c_void_p, *[c_long] * 4, c_double, c_long, _ROWS, c_long, _COUNTER, _COUNTER],
    ),
}


class StanLibrary:
    """Attributes
    ----------
    shapes
        Of the parameters, the transformed parameters and the generated quantities, in that order.
    owners
        The parameter that each unconstrained number belongs to.
    """

    def __init__(self, library: Path, data: str) -> None:
        self._calls = ctypes.CDLL(str(library))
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

    def rows(self, function: str, given: Array, size: int, *, option: bool = False) -> Array:
        """Call one of the bridge's functions, which makes `size` numbers of each row."""
        given, out = np.ascontiguousarray(given, dtype=float), np.empty((len(given), size))
        call = getattr(self._calls, function)
        call(self._model, len(given), given, given.shape[1], out, size, option)
        return out

    def sample(self, run: Run, size: int, threads: int) -> Array:
        """Return, by chain and draw, the `STATISTICS` and the first `size` numbers after them."""
        out = np.empty((run.chains, run.draws, len(STATISTICS) + size))
        done, stop = np.zeros((run.chains, 1), c_long), np.zeros(1, c_long)
        sample = partial(self._calls.sample, self._model, run.seed % 2**32)
        options = run.tune, run.draws, run.target_accept, MOST_TREE_DEPTH

        def run_chain(chain: int) -> None:
            if sample(chain + 1, *options, out[chain], out.shape[2], done[chain], stop):
                raise InputError(f"Stan's sampler failed: {self.last_error}")

        with ThreadPoolExecutor(threads) as pool:
            try:
                chains = [pool.submit(run_chain, chain) for chain in range(run.chains)]
                while wait(chains, _SECONDS_BETWEEN_REPORTS).not_done:
                    run.progress(done.mean() / (run.tune + run.draws))
            finally:
                stop[0] = 1
        for chain in chains:
            chain.result()
        return out
