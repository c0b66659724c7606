"""Operations for PyTensor's interpreter that do no more than call NumPy.

Its own check shapes at every call, and pass over all of a switch's entries even where one branch is
never taken. With them a log density takes up to three times as long.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.graph import Apply, Op, node_rewriter
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.subtensor import Subtensor

from analytic.spec import Array


class _Call(Op):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Array], result_type: Any) -> None:
        self.function, self.result_type = function, result_type

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [self.result_type()])

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Array]]) -> None:
        outputs[0][0] = np.asarray(self.function(*inputs), node.outputs[0].dtype)


def _switch(condition: Array, then: Array, otherwise: Array) -> Array:
    taken = np.count_nonzero(condition)
    if 0 < taken < condition.size:
        return np.where(condition, then, otherwise)
    chosen, shape = then if taken else otherwise, np.broadcast(condition, then, otherwise).shape
    return chosen if chosen.shape == shape else np.broadcast_to(chosen, shape)


def _pick(tables: Array, indices: Array) -> Array:
    """Index the first axis behind those of the batch, with an index for each point."""
    padded = indices.reshape(*indices.shape, *[1] * (tables.ndim - indices.ndim))
    return np.take_along_axis(tables, padded, indices.ndim).squeeze(indices.ndim)


def _numpy_form(node: Apply) -> Callable[..., Array] | None:
    op, dtype = node.op, node.outputs[0].dtype
    if isinstance(op, Blockwise):
        indexes = isinstance(op.core_op, Subtensor) and op.core_op.idx_list == (0,)
        return _pick if indexes else None
    if isinstance(op.scalar_op, ps.Switch):
        return _switch
    if isinstance(op.scalar_op, ps.Add) and node.nin == 1:
        # The interpreter would add a sum of one term up number by number.
        return np.asarray
    ufunc = getattr(np, (op.nfunc_spec or ("",))[0], None)
    # Given only integers, NumPy may choose a narrower type than PyTensor does.
    same_type = dtype == "bool" or any(operand.dtype == dtype for operand in node.inputs)
    fits = isinstance(ufunc, np.ufunc) and (ufunc.nin, ufunc.nout) == (node.nin, node.nout)
    return ufunc if fits and same_type else None


@node_rewriter([Blockwise, Elemwise])  # type: ignore[untyped-decorator]
def lean(_graph: object, node: Apply) -> list[Any] | None:
    function = _numpy_form(node)
    return function and [_Call(function, node.outputs[0].type)(*node.inputs)]
