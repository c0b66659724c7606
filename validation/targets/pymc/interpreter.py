"""Runs a PyTensor graph at many points at once, with one call of NumPy for each node.

Every value has a first axis that runs over the points. Its length is 1 where all points share the
value. A value that is no array, such as a sparse matrix or a generator, is held in a list.

A node is computed in the first of three ways that applies: by its form in `numpy_forms`, by
PyTensor's vectorised form of it, or by PyTensor's own code at one point after another. PyTensor's
interpreter is not used, since it takes several times as long and hides overflows.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode
from pytensor.graph import Apply, Constant, vectorize_graph
from pytensor.graph.traversal import toposort
from pytensor.scan.op import Scan
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import Elemwise

from analytic.numerics.quiet import SharedContext, quiet
from analytic.spec import Array
from validation.targets.pymc.numpy_forms import NoFormError, form_of

# A function, and the indices of its operands, its results and the values that it is last to read.
type _Step = tuple[Callable[..., Any], tuple[int, ...], int | slice, list[int]]

#: How a graph refuses a point: an index out of range, a singular matrix or a failed assertion.
REFUSALS = (ArithmeticError, AssertionError, IndexError, ValueError)

#: Held while PyTensor builds or runs anything: its functions and settings are unsafe to share.
ONE_THREAD = threading.RLock()
INTERPRETED = Mode(linker="py", optimizer=None)
_WITHOUT_COMPILER = SharedContext(
    partial(pytensor.config.change_flags, mode=INTERPRETED, cxx="", traceback__limit=0)
)


@contextmanager
def uncompiled() -> Iterator[None]:
    """Keep PyTensor quiet, and from compiling the small graphs that it runs on its own."""
    with _WITHOUT_COMPILER, quiet():
        yield


class Interpreter:
    """A function from batches for the `inputs` to a list of batches for the `outputs`.

    What does not depend on the inputs is computed here, and equal nodes are computed once.
    """

    def __init__(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        self._inputs, self._indices = inputs, {variable: k for k, variable in enumerate(inputs)}
        self._known: list[Any] = [None] * len(inputs)
        self._steps: list[_Step] = []
        firsts: dict[object, int] = {}
        for node in toposort(outputs, blockers=inputs):
            operands = tuple(map(self._index_of, node.inputs))
            first = firsts.setdefault((node.op, operands), len(self._known))
            self._indices |= {output: first + k for k, output in enumerate(node.outputs)}
            if first < len(self._known):
                continue
            self._known += [None] * node.nout
            function = function_of(node)
            results = first if node.nout == 1 else slice(first, first + node.nout)
            if all(self._known[k] is not None for k in operands):
                with suppress(*REFUSALS), quiet():
                    self._known[results] = function(*[self._known[k] for k in operands])
                    continue
            self._steps.append((function, operands, results, []))
        self._results = [*map(self._index_of, outputs)]
        # An array is dropped after its last use, so that the next can take its place in the cache.
        last = {k: done for _, operands, _, done in self._steps for k in operands}
        for k in last.keys() - set(self._results):
            last[k].append(k)

    def _index_of(self, variable: Any) -> int:
        if variable not in self._indices:
            index = self._indices[variable] = len(self._known)
            constant = isinstance(variable, Constant)
            self._known.append(alone(variable, variable.data) if constant else None)
            if not constant:
                # A shared variable is read at each call.
                read = partial(variable.get_value, borrow=True)
                self._steps.append((lambda: alone(variable, read()), (), index, []))
        return self._indices[variable]

    def __call__(self, *batches: Any) -> list[Any]:
        values = self._known.copy()
        values[: len(batches)] = batches
        for function, operands, results, done in self._steps:
            values[results] = function(*[values[k] for k in operands])
            for k in done:
                values[k] = None
        return [values[k] for k in self._results]

    def at_one_point(self, *values: Any) -> list[Any]:
        batches = (alone(each, value) for each, value in zip(self._inputs, values, strict=True))
        return [_at(result, 0) for result in self(*batches)]


def _is_array(variable: Any) -> bool:
    return hasattr(variable.type, "dtype") and not hasattr(variable.type, "format")


def alone(variable: Any, value: Any) -> Any:
    """Return a batch in which all points share a variable's value."""
    return np.asarray(value, variable.dtype)[None] if _is_array(variable) else [value]


def _at(batch: Any, point: int) -> Any:
    row = point if len(batch) > 1 else 0
    return batch[row] if isinstance(batch, list) else batch[row, ...]


def function_of(node: Apply) -> Callable[..., Any]:
    """Return a function of batches. It gives a list only if the node has several outputs."""
    if isinstance(node.op, Blockwise) and not node.op.batch_ndim(node):
        node = node.op.core_op.make_node(*node.inputs)
    by_pytensor, form = _ByPyTensor(node), form_of(node)
    if isinstance(node.op, OpFromGraph | Scan):
        inner = Interpreter(node.op.inner_inputs, node.op.inner_outputs)
        whole = partial(_looped, node.op, inner) if isinstance(node.op, Scan) else inner
        form = whole if node.nout > 1 else lambda *operands: whole(*operands)[0]
    if form is None:
        return by_pytensor

    def function(*operands: Any) -> Any:
        try:
            return form(*operands)
        except NoFormError:
            return by_pytensor(*operands)

    return form if isinstance(node.op, Elemwise) else function


class _ByPyTensor:
    """A node's function of batches, from what PyTensor knows of its operation."""

    def __init__(self, node: Apply) -> None:
        self._node, self._vectorised = node, cache(partial(_vectorised, node))

    def __call__(self, *operands: Any) -> Any:
        varying = tuple(len(each) > 1 for each in operands)
        with ONE_THREAD:
            together = self._vectorised(varying) if any(varying) else None
            if together is None:
                results = self._point_by_point(operands)
        if together is not None:
            given = (x[None] if own else x for x, own in zip(operands, varying, strict=True))
            made = zip(together(*given), self._node.outputs, strict=True)
            results = [x[0] if x.ndim > output.ndim + 1 else x for x, output in made]
        return results if len(results) > 1 else results[0]

    def _point_by_point(self, operands: Sequence[Any]) -> list[Any]:
        node, count, rows = self._node, max(map(len, operands), default=1), []
        # PyTensor draws from a copy of a generator, so each point needs one of its own.
        operands = [
            x[0].spawn(count) if count > 1 and isinstance(x[0], np.random.Generator) else x
            for x in operands
        ]
        for point in range(count):
            rows.append(self._performed(*(_at(each, point) for each in operands)))
            if point and [*map(np.shape, rows[point])] != [*map(np.shape, rows[0])]:
                raise ValueError("the shapes of the results differ between the points")
        return [
            np.array(column, output.dtype) if _is_array(output) else [*column]
            for output, column in zip(node.outputs, zip(*rows, strict=True), strict=True)
        ]

    @cached_property
    @uncompiled()
    def _performed(self) -> Callable[..., list[Any]]:
        node = self._node
        storage: dict[Any, list[Any]] = {v: [None] for v in (*node.inputs, *node.outputs)}
        thunk = node.op.make_thunk(node, storage, {v: [True] for v in storage}, [], impl="py")

        def function(*operands: Any) -> list[Any]:
            for variable, operand in zip(node.inputs, operands, strict=True):
                storage[variable][0] = operand
            thunk()
            results = [storage[variable][0] for variable in node.outputs]
            for cell in storage.values():
                cell[0] = None
            return results

        return function


@uncompiled()
def _vectorised(node: Apply, varying: Sequence[bool]) -> Interpreter | None:
    """Return a function of one point, whose `varying` operands have a further first axis."""
    # An operation may need to see that an operand, such as an axis, is a constant.
    inputs = [v.clone() if isinstance(v, Constant) else v.type() for v in node.inputs]
    changing = [v for v, varies in zip(inputs, varying, strict=True) if varies]
    if isinstance(node.op, Scan) or not all(map(_is_array, (*changing, *node.outputs))):
        return None
    batches = {v: pt.tensor(dtype=v.dtype, shape=(None, *v.type.shape)) for v in changing}
    try:
        outputs = vectorize_graph(node.op.make_node(*inputs).outputs, batches)
    except (NotImplementedError, TypeError, ValueError):
        return None
    return Interpreter([batches.get(v, v) for v in inputs], outputs)


def _looped(op: Scan, step: Interpreter, *given: Any) -> list[Array]:
    """Run a loop for all points at once.

    In PyTensor's terms, a `mitmot` is a buffer that a gradient reads and writes, a `mitsot` or
    `sitsot` a state that reads its own past at some lags (taps), and a `nitsot` an output only.
    """
    info, lengths = op.info, given[0]
    # Without a step, only PyTensor knows the shapes of the results.
    if info.as_while or info.n_untraced_sit_sot or len(lengths) > 1 or not lengths[0]:
        raise NoFormError
    sequences = [np.ascontiguousarray(x.swapaxes(0, 1)) for x in op.outer_seqs(given)]
    others = op.outer_non_seqs(given)
    # A gradient's buffers are read and written in place. Other states are only added to.
    buffers = [[*each.swapaxes(0, 1)] for each in op.outer_mitmot(given)]
    starts = [*op.outer_mitsot(given), *op.outer_sitsot(given)]
    lags = info.tap_array[info.n_mit_mot :]
    series = [[*each.swapaxes(0, 1)[: -min(own)]] for each, own in zip(starts, lags, strict=True)]
    series += [[] for _ in range(info.n_nit_sot)]
    reads, writes = (
        [
            (buffer, tap - min(read))
            for buffer, read, own in zip(buffers, info.mit_mot_in_slices, taps, strict=True)
            for tap in own
        ]
        for taps in (info.mit_mot_in_slices, info.mit_mot_out_slices)
    )
    lagged = [(states, lag) for states, own in zip(series, lags, strict=False) for lag in own]
    for t in range(lengths[0]):
        results = step(
            *[each[t] for each in sequences],
            *[buffer[t + tap] for buffer, tap in reads],
            *[states[lag] for states, lag in lagged],
            *others,
        )
        for (buffer, tap), result in zip(writes, results, strict=False):
            buffer[t + tap] = result
        for states, result in zip(series, results[len(writes) :], strict=True):
            states.append(result)
    # The buffer of a series may be longer than the loop.
    for states, start in zip(series, starts, strict=False):
        states += [np.zeros_like(states[0])] * (start.shape[1] - len(states))
    return [*map(_over_time, (*buffers, *series))]


def _over_time(batches: Sequence[Array]) -> Array:
    """Stack a loop's batches along a second axis."""
    shape, dtype = (
        max(batch.shape for batch in batches),
        np.result_type(*{b.dtype for b in batches}),
    )
    stacked = np.empty((len(batches), *shape), dtype)
    for time, batch in enumerate(batches):
        stacked[time] = batch
    return np.ascontiguousarray(stacked.swapaxes(0, 1))
