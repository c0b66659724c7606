"""Runs a PyTensor graph node by node, with one call of NumPy for each where there is one.

PyTensor's own interpreter checks shapes at every call, applies some functions number by number,
and hides overflows. It takes several times as long, and its range errors cannot be counted.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from math import prod
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph import Apply, Constant, vectorize_graph
from pytensor.graph.traversal import toposort
from pytensor.scan.op import Scan
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.linalg.decomposition.cholesky import Cholesky
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.math import Dot
from pytensor.tensor.subtensor import (
    AdvancedIncSubtensor,
    AdvancedSubtensor,
    Subtensor,
    unflatten_index_variables,
)
from pytensor.tensor.type import TensorType

from analytic.numerics.matrices import cholesky_or_nan
from analytic.spec import Array

# Up to this length, an axis is reduced slice by slice. NumPy would restart its loop for each row.
_SHORT = 8


class Interpreter:
    """A function from arrays for the `inputs` to a list of arrays for the `outputs`."""

    def __init__(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        nodes = [*toposort(outputs, blockers=inputs)]
        used = [*inputs, *(v for node in nodes for v in (*node.inputs, *node.outputs)), *outputs]
        place = {variable: k for k, variable in enumerate(dict.fromkeys(used))}
        roots = [v for v in [*place][len(inputs) :] if v.owner is None]
        self._shared = [(place[v], v) for v in roots if not isinstance(v, Constant)]
        self._constants: list[Any] = [v.data if isinstance(v, Constant) else None for v in place]
        self._types = [v.dtype if isinstance(v.type, TensorType) else None for v in inputs]
        self._results = [place[v] for v in outputs]
        # An array is dropped after its last use, so that the next can take its place in the cache.
        last = {v: node for node in nodes for v in node.inputs} | dict.fromkeys(outputs)
        self._steps = [
            (
                _function_of(node),
                [place[v] for v in node.inputs],
                slice(place[node.outputs[0]], place[node.outputs[-1]] + 1),
                [place[v] for v in node.inputs if last[v] is node],
            )
            for node in nodes
        ]

    def __call__(self, *arguments: Any) -> list[Array]:
        values = self._constants.copy()
        for k, (given, dtype) in enumerate(zip(arguments, self._types, strict=True)):
            values[k] = np.asarray(given, dtype) if dtype else given
        for k, shared in self._shared:
            values[k] = shared.get_value(borrow=True)
        for function, operands, results, done in self._steps:
            values[results] = function(*[values[k] for k in operands])
            for k in done:
                values[k] = None
        return [values[k] for k in self._results]


def _switch(condition: Array, then: Array, otherwise: Array) -> Array:
    """Usually one branch is never taken, and then no pass over the entries is needed."""
    taken = np.count_nonzero(condition)
    if 0 < taken < condition.size:
        return np.where(condition, then, otherwise)
    return _spread(then if taken else otherwise, condition, then, otherwise)


def _spread(x: Array, *others: Array) -> Array:
    shape = np.broadcast(x, *others).shape
    return x if x.shape == shape else np.broadcast_to(x, shape)


def _product(left: Array, right: Array) -> Array:
    """With one matrix for all points, their rows or columns need one product and not a loop."""
    if right.size == prod(right.shape[-2:]) and left.size:
        rows = left.reshape(-1, left.shape[-1]) @ right.reshape(right.shape[-2:])
        return rows.reshape(*left.shape[:-1], right.shape[-1])
    if left.size == prod(left.shape[-2:]) and right.shape[-1] == 1 and right.size:
        return _product(right.mT, left.mT).mT
    return left @ right


def _pick(tables: Array, *indices: Array, batch: int) -> Array:
    """Index the first axes behind the `batch` axes, with indices of its own for each point."""
    own = [*np.indices(tables.shape[:batch], sparse=True), *indices]
    axes = max(each.ndim for each in own)
    return tables[*(np.expand_dims(i, tuple(range(batch, batch + axes - i.ndim))) for i in own)]


def _scattered(into: Array, values: Array, *indices: Array, op: AdvancedIncSubtensor) -> Array:
    """Add values at indices that may repeat, several times as fast as `np.add.at` does."""
    places = np.arange(into.size).reshape(into.shape)
    places = places[tuple(unflatten_index_variables(indices, op.idx_list))]
    added = np.bincount(places.ravel(), np.broadcast_to(values, places.shape).ravel(), into.size)
    return into + added.reshape(into.shape)


def _substitute(matrices: Array, sides: Array, solve: SolveTriangular) -> Array:
    """Solve triangular systems a row at a time, for the whole batch at once."""
    columns = sides if solve.b_ndim == 2 else sides[..., None]
    batch = np.broadcast_shapes(matrices.shape[:-2], columns.shape[:-2])
    solved = np.zeros(batch + columns.shape[-2:], np.result_type(matrices, sides, np.float32))
    diagonal = np.where(solve.unit_diagonal, 1, np.diagonal(matrices, axis1=-2, axis2=-1))
    for row in range(columns.shape[-2])[:: 1 if solve.lower else -1]:
        known = slice(row) if solve.lower else slice(row + 1, None)
        taken = matrices[..., row, None, known] @ solved[..., known, :]
        solved[..., row, :] = (columns[..., row, :] - taken[..., 0, :]) / diagonal[..., row, None]
    solved = np.where(diagonal.all(axis=-1)[..., None, None], solved, np.nan)
    return solved if solve.b_ndim == 2 else solved[..., 0]


def _batched_form(node: Apply) -> Callable[..., Array] | None:
    op, indices = node.op.core_op, node.inputs[1:]
    if isinstance(op, Dot):
        return _product
    if isinstance(op, Cholesky):
        return partial(cholesky_or_nan, lower=op.lower)
    if isinstance(op, SolveTriangular):
        return partial(_substitute, solve=op)
    selects = isinstance(op, Subtensor | AdvancedSubtensor) and op.idx_list == (
        *range(len(indices)),
    )
    by_number = selects and all(each.dtype != "bool" for each in indices)
    return partial(_pick, batch=node.op.batch_ndim(node)) if by_number else None


# The operations on each entry that are no single ufunc.
_ENTRYWISE: dict[type, Callable[..., Array]] = {
    ps.Switch: _switch,
    ps.Identity: np.asarray,
    # The bounds may cross: PyMC writes a missing one as x itself.
    ps.Clip: lambda x, low, high: _switch(x < low, low, _switch(x > high, high, x)),
    ps.Second: lambda like, x: _spread(x, like),
    ps.Softplus: lambda x: np.maximum(x, 0) + np.log1p(np.exp(-abs(x))),
    ps.Log1mexp: lambda x: _switch(x < -0.7, np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
}


def _reduced(x: Array, *, op: CAReduce, ufunc: np.ufunc, dtype: str) -> Array:
    if op.axis == (x.ndim - 1,) and 1 < x.shape[-1] <= _SHORT < x.size:
        return reduce(partial(ufunc, dtype=dtype), (x[..., k] for k in range(x.shape[-1])))
    return np.asarray(ufunc.reduce(x, op.axis, dtype))


def _shuffling(op: DimShuffle) -> Callable[[Array], Array]:
    """The dropped axes come last in the transposition."""
    key = (*(None if axis == "x" else slice(None) for axis in op.new_order), *[0] * len(op.drop))
    order = (*op.shuffle, *op.drop)
    return lambda x: x.transpose(order)[key]


def _looped(op: Scan, step: Interpreter, *inputs: Array) -> list[Array]:
    """Run a loop for all points at once. Each input has an axis of points first."""
    info, count = op.info, max(map(len, inputs))
    given = [np.broadcast_to(each, (count, *each.shape[1:])) for each in inputs]
    sequences, others = (
        [each.swapaxes(0, 1) for each in op.outer_seqs(given)],
        op.outer_non_seqs(given),
    )
    # A gradient's buffers are read and written in place. Other states are only added to.
    buffers = [[*each.swapaxes(0, 1)] for each in op.outer_mitmot(given)]
    starts, lags = (
        [*op.outer_mitsot(given), *op.outer_sitsot(given)],
        info.tap_array[info.n_mit_mot :],
    )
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
    for t in range(inputs[0].item()):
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
    return [np.stack(each, axis=1) for each in (*buffers, *series)]


def _loop_form(node: Apply) -> Callable[..., list[Array]] | None:
    """A loop that may end early, or whose length differs between points, has none."""
    op = node.op.core_op
    lengths = [node.inputs[0], *op.outer_nitsot(node.inputs)]
    fixed = all(each.type.broadcastable == (True,) for each in lengths)
    if op.info.as_while or op.info.n_untraced_sit_sot or not (fixed and op.inner_inputs):
        return None
    batches = {v: pt.tensor(dtype=v.dtype, shape=(None, *v.type.shape)) for v in op.inner_inputs}
    try:
        results = vectorize_graph([*op.inner_outputs], batches)
    except (NotImplementedError, TypeError, ValueError):
        return None
    count = next(iter(batches.values())).shape[0]
    results = [
        new if new.ndim > old.ndim else pt.alloc(new, count, *new.shape)
        for old, new in zip(op.inner_outputs, results, strict=True)
    ]
    return partial(_looped, op, Interpreter([*batches.values()], results))


def _numpy_form(node: Apply) -> Callable[..., Array] | None:
    op = node.op
    if isinstance(op, Blockwise):
        return _batched_form(node)
    if isinstance(op, DimShuffle):
        return _shuffling(op)
    if not isinstance(op, AdvancedIncSubtensor | CAReduce | Elemwise):
        return None
    dtype = node.outputs[0].dtype
    if isinstance(op, AdvancedIncSubtensor):
        adds = dtype == "float64" and not (op.set_instead_of_inc or op.ignore_duplicates)
        return partial(_scattered, op=op) if adds else None
    if isinstance(op, CAReduce):
        plain = op.ufunc.types != ["OO->O"] and dtype == node.inputs[0].dtype
        return (
            partial(_reduced, op=op, ufunc=op.ufunc, dtype=op.acc_dtype or dtype) if plain else None
        )
    ufunc = getattr(np, (op.nfunc_spec or ("",))[0], None)
    if isinstance(op.scalar_op, ps.Add | ps.Mul):
        # They have any number of operands, and NumPy's take two.
        pair = partial(np.add if isinstance(op.scalar_op, ps.Add) else np.multiply, dtype=dtype)
        return pair if node.nin == 2 else lambda *operands: reduce(pair, operands)
    if isinstance(op.scalar_op, ps.Cast):
        return np.asarray
    # Given only integers, NumPy may choose a narrower type than PyTensor does.
    if dtype != "bool" and all(operand.dtype != dtype for operand in node.inputs):
        return None
    fits = isinstance(ufunc, np.ufunc) and (ufunc.nin, ufunc.nout) == (node.nin, node.nout)
    return _ENTRYWISE.get(type(op.scalar_op), ufunc if fits else None)


def _performed(node: Apply) -> Callable[..., list[Any]]:
    """Return PyTensor's own way to compute a node."""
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


def _function_of(node: Apply) -> Callable[..., Sequence[Any]]:
    if isinstance(node.op, Blockwise) and isinstance(node.op.core_op, Scan):
        if looped := _loop_form(node):
            # Without a step, only PyTensor knows the shapes of the results.
            plain = cache(partial(_performed, node))
            return lambda steps, *rest: (looped if steps.item() else plain())(steps, *rest)
        return _performed(node)
    if (function := _numpy_form(node)) is None:
        return _performed(node)
    dtype = np.dtype(node.outputs[0].dtype)
    return lambda *operands: (np.asarray(function(*operands), dtype),)
