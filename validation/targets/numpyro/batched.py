"""Evaluates a JAX function of one point at many: by the interpreter if it can, else compiled."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from jax.extend.core import Jaxpr, jaxpr_as_fun
from jax.interpreters.partial_eval import dce_jaxpr

from analytic.spec import Array
from validation.targets.numpyro.interpreter import JaxprInterpreter
from validation.targets.numpyro.numpy_forms import NoNumPyFormError, in_full, is_plain

# A function of arrays whose first axis runs over the points, and the most points that it takes.
type _InBlocks = tuple[Callable[..., Sequence[Array]], int]

# The interpreter's arrays have about so many numbers, which stay in the processor's cache.
_INTERPRETED_NUMBERS = 2**16
# NumPy's inner loop runs over the points, and is slow on fewer.
_FEWEST_INTERPRETED = 32
# With more numbers in one point's array, compiling is soon repaid.
_WIDEST_INTERPRETED = 2**14
# Without optimisation a sampler compiles in a fifth of the time, and runs some times slower.
_UNOPTIMISED = {"xla_backend_optimization_level": 0}
# Held while a model is traced: NumPyro has one stack of handlers for all threads.
_TRACING = threading.RLock()


class BatchedProgram:
    """`function` mapped over the first axis of all its arrays. It is traced on first use.

    Parameters
    ----------
    block
        How many points it takes at a time if it is compiled. One size needs one compilation.
    often
        Whether it is called often enough to repay an optimising compiler.
    random
        Whether it makes draws, for which NumPy's generator may stand in for JAX's.
    """

    def __init__(
        self, function: Callable[..., Any], block: int, *, often: bool, random: bool
    ) -> None:
        self._function, self._block, self._often, self._random = function, block, often, random
        self._traced = cache(self._trace)

    def __call__(self, *arguments: Any) -> Any:
        leaves, tree = jax.tree.flatten(arguments)
        columns = [*map(np.asarray, leaves)]
        with jax.enable_x64(), np.errstate(all="ignore"):
            (run, block), results = self._traced(tree, *((x.shape[1:], x.dtype) for x in columns))
            count, (made, structure) = len(columns[0]), jax.tree.flatten(results)
            arrays = [np.empty((count, *each.shape), each.dtype) for each in made]
            for first in range(0, count, block):
                rows = slice(first, first + block)
                for array, part in zip(arrays, run(*(x[rows] for x in columns)), strict=True):
                    array[rows] = part
        return structure.unflatten(arrays)

    def _trace(self, tree: Any, *types: tuple[tuple[int, ...], Any]) -> tuple[_InBlocks, Any]:
        """Also return the shapes and the types of the results, for one point."""
        point = tree.unflatten([jax.ShapeDtypeStruct(*each) for each in types])
        # JAX would reuse an earlier trace of the same function, whose data may have changed.
        with _TRACING:
            program, results = jax.make_jaxpr(partial(self._function), return_shape=True)(*point)
        program, _ = dce_jaxpr(program, [True] * len(program.outvars), instantiate=True)
        with suppress(NoNumPyFormError):
            if all(map(is_plain, program.in_avals)):
                interpreter = JaxprInterpreter(program, random=self._random)
                if interpreter.widest <= _WIDEST_INTERPRETED:
                    block = max(_INTERPRETED_NUMBERS // interpreter.widest, _FEWEST_INTERPRETED)
                    return (partial(_interpreted, interpreter, program), block), results
        options = None if self._often else _UNOPTIMISED
        compiled = jax.jit(jax.vmap(jaxpr_as_fun(program)), compiler_options=options)
        return (partial(_padded, compiled, self._block), self._block), results


def _interpreted(interpreter: JaxprInterpreter, program: Jaxpr, *columns: Array) -> list[Array]:
    batches = interpreter(*(np.ascontiguousarray(np.moveaxis(x, 0, -1)) for x in columns))
    full = map(in_full, batches, (aval.shape for aval in program.out_avals))
    return [np.moveaxis(batch, -1, 0) for batch in full]


def _padded(compiled: Callable[..., Any], size: int, *columns: Array) -> list[Array]:
    """Call a function that takes `size` rows, with zeros where they run out."""
    count = len(columns[0])
    if count < size:
        spare = (np.zeros((size - count, *x.shape[1:]), x.dtype) for x in columns)
        columns = tuple(map(np.concatenate, zip(columns, spare, strict=True)))
    return [np.asarray(result)[:count] for result in compiled(*columns)]
