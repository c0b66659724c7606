"""NumPy functions that stand in for the operations of PyTensor's interpreter.

Its own check shapes at every call, apply some functions number by number, and hide overflows. With
them a log density takes up to three times as long, and its range errors cannot be counted.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.graph import Apply, Op, node_rewriter
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.linalg.decomposition.cholesky import Cholesky
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.subtensor import (
    AdvancedIncSubtensor,
    AdvancedSubtensor,
    Subtensor,
    unflatten_index_variables,
)

from analytic.numerics.matrices import cholesky_or_nan
from analytic.spec import Array


class _Call(Op):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Array], result_type: Any) -> None:
        self.function, self.result_type = function, result_type

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [self.result_type()])

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Array]]) -> None:
        outputs[0][0] = np.asarray(self.function(*inputs), node.outputs[0].dtype)


def _switch(condition: Array, then: Array, otherwise: Array) -> Array:
    """Usually one branch is never taken, and then no pass over the entries is needed."""
    taken = np.count_nonzero(condition)
    if 0 < taken < condition.size:
        return np.where(condition, then, otherwise)
    chosen, shape = then if taken else otherwise, np.broadcast(condition, then, otherwise).shape
    return chosen if chosen.shape == shape else np.broadcast_to(chosen, shape)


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
    ps.Second: lambda like, x: np.broadcast_arrays(like, x)[1],
    ps.Softplus: lambda x: np.maximum(x, 0) + np.log1p(np.exp(-abs(x))),
    ps.Log1mexp: lambda x: _switch(x < -0.7, np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
}


def _numpy_form(node: Apply) -> Callable[..., Array] | None:
    op, dtype = node.op, node.outputs[0].dtype
    if isinstance(op, Blockwise):
        return _batched_form(node)
    if isinstance(op, AdvancedIncSubtensor):
        adds = dtype == "float64" and not (op.set_instead_of_inc or op.ignore_duplicates)
        return partial(_scattered, op=op) if adds else None
    ufunc = getattr(np, (op.nfunc_spec or ("",))[0], None)
    if isinstance(op.scalar_op, ps.Add | ps.Mul):
        # They have any number of operands, and NumPy's take two.
        pair = partial(np.add if isinstance(op.scalar_op, ps.Add) else np.multiply, dtype=dtype)
        return lambda *operands: reduce(pair, operands)
    # Given only integers, NumPy may choose a narrower type than PyTensor does.
    if dtype != "bool" and all(operand.dtype != dtype for operand in node.inputs):
        return None
    fits = isinstance(ufunc, np.ufunc) and (ufunc.nin, ufunc.nout) == (node.nin, node.nout)
    return _ENTRYWISE.get(type(op.scalar_op), ufunc if fits else None)


@node_rewriter([AdvancedIncSubtensor, Blockwise, Elemwise])  # type: ignore[untyped-decorator]
def with_numpy(_graph: object, node: Apply) -> list[Any] | None:
    function = _numpy_form(node)
    return function and [_Call(function, node.outputs[0].type)(*node.inputs)]
