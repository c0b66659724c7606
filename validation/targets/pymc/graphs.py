"""PyTensor graphs as NumPy functions: rewritten as PyMC rewrites them, but not compiled."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

import numpy as np
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.pytensorf import pregrad_inner_graphs
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode, optdb
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.graph import (
    FunctionGraph,
    clone_replace,
    graph_replace,
    node_rewriter,
    vectorize_graph,
)
from pytensor.graph.rewriting.basic import GraphRewriter, MergeOptimizer, dfs_rewriter
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.graph.traversal import ancestors
from pytensor.tensor.basic import Alloc
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.math import Sum
from pytensor.tensor.rewriting.subtensor import (
    local_blockwise_inc_subtensor,
    local_blockwise_of_subtensor,
)
from pytensor.tensor.shape import SpecifyShape

from analytic.numerics.quiet import SharedContext, quiet
from analytic.spec import Array
from validation.targets.pymc.lean import lean

# PyTensor ships no types for its variables.
type Tensor = Any
type NumpyFunction = Callable[..., list[Array]]

# How a graph refuses a point: an index out of range, a singular matrix or a failed assertion.
REFUSALS = (ArithmeticError, AssertionError, IndexError, ValueError)
# Numbers in one call's arrays: few enough to stay in the processor's cache.
_BLOCK = 2**19

INTERPRETED = Mode(linker="py", optimizer=None)
_WITHOUT_COMPILER = SharedContext(
    partial(pytensor.config.change_flags, mode=INTERPRETED, cxx="", traceback__limit=0)
)
# What `pm.compile` does to a graph before it fuses the operations and writes code for them. These
# rewrites are part of the density: log(1 - sigmoid(x)) is -inf at x = 40 until it is a softplus.
_AS_PYMC = optdb.query(
    RewriteDatabaseQuery(
        include=["fast_run", "local_check_parameter_to_ninf_switch"],
        exclude=["BlasOpt", "cxx_only"],
        position_cutoff=optdb.__position__["add_mul_fusion"],
    )
)
# Slicing a batch need not go point by point.
_UNLOOPED = dfs_rewriter(local_blockwise_of_subtensor, local_blockwise_inc_subtensor)

# Operations that the interpreter would apply number by number, spelled with ones that NumPy has.
_WITH_UFUNCS: dict[type, Callable[..., Tensor]] = {
    ps.Identity: lambda x: x,
    # The bounds may cross: PyMC writes a missing one as x itself.
    ps.Clip: lambda x, low, high: pt.switch(x < low, low, pt.switch(x > high, high, x)),
    ps.Second: lambda like, x: pt.switch(pt.eq(like, like), x, x),
    ps.Softplus: lambda x: pt.maximum(x, 0) + pt.log1p(pt.exp(-abs(x))),
    ps.Log1mexp: lambda x: pt.switch(x < -0.7, pt.log1p(-pt.exp(x)), pt.log(-pt.expm1(x))),
}


@contextmanager
def uncompiled() -> Iterator[None]:
    """Keep PyTensor quiet, and from compiling the small graphs that it runs on its own."""
    with _WITHOUT_COMPILER, quiet():
        yield


def plain(variable: Tensor) -> Tensor:
    """Return a tensor without the named axes that `pymc.dims` gives it."""
    return variable.values if hasattr(variable.type, "dims") else variable


@node_rewriter([OpFromGraph])  # type: ignore[untyped-decorator]
def _inlined(_graph: object, node: Any) -> list[Tensor]:
    """An inner graph would be compiled, whatever the mode of the outer one."""
    return list(inline_ofg_node(node))


@node_rewriter([Elemwise])  # type: ignore[untyped-decorator]
def _vectorised(_graph: object, node: Any) -> list[Tensor] | None:
    if isinstance(node.op.scalar_op, ps.Add | ps.Mul) and len(node.inputs) > 2:
        # NumPy's add and multiply take two arrays.
        pair = pt.add if isinstance(node.op.scalar_op, ps.Add) else pt.mul
        return [reduce(pair, node.inputs).astype(node.outputs[0].dtype)]
    spelled = _WITH_UFUNCS.get(type(node.op.scalar_op))
    return spelled and [spelled(*node.inputs).astype(node.outputs[0].dtype)]


@node_rewriter([Blockwise])  # type: ignore[untyped-decorator]
def _solved_together(_graph: object, node: Any) -> list[Tensor] | None:
    """With one matrix for all points, their columns need one call and not a loop."""
    solve = node.op.core_op
    if not isinstance(solve, SolveTriangular) or solve.b_ndim != 2:
        return None
    matrix, sides = node.inputs
    if sides.ndim == 2 or not all(matrix.type.broadcastable[:-2]):
        return None
    columns = pt.moveaxis(sides, -2, 0)
    solved = solve(matrix[(0,) * (matrix.ndim - 2)], columns.flatten(2))
    return [pt.moveaxis(solved.reshape(columns.shape, ndim=columns.ndim), 0, -2)]


def lowered(outputs: Sequence[Tensor]) -> list[Tensor]:
    """Return a copy as PyMC would compute it, where an impossible parameter gives -inf."""
    copies = clone_replace([plain(output) for output in outputs])
    flattening = dfs_rewriter(_inlined, local_check_parameter_to_ninf_switch)
    return _rewritten(copies, [_AS_PYMC, pregrad_inner_graphs, flattening])


def _rewritten(outputs: Sequence[Tensor], steps: Sequence[GraphRewriter]) -> list[Tensor]:
    graph = FunctionGraph(outputs=list(outputs), clone=False)
    for step in steps:
        step.rewrite(graph)
    return list(graph.outputs)


def interpret(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> NumpyFunction:
    steps = [dfs_rewriter(_vectorised), MergeOptimizer(), dfs_rewriter(lean)]
    copies = _rewritten(clone_replace(list(outputs)), steps)
    return pytensor.function(list(inputs), copies, mode=INTERPRETED, on_unused_input="ignore")


def _rows(batch: Array) -> list[Array]:
    return [batch[index, ...] for index in range(len(batch))]


def looped(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> NumpyFunction:
    """Like `batched`, but a point at a time: quicker to build, and slower to run."""
    single = interpret(inputs, outputs)
    return lambda *batch: [*map(np.array, zip(*map(single, *map(_rows, batch)), strict=True))]


def batched(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> NumpyFunction:
    """Return a function whose arguments and results have a first axis of points."""
    slots = [pt.tensor(shape=(None, *slot.type.shape), dtype=slot.dtype) for slot in inputs]
    try:
        together = vectorize_graph(list(outputs), dict(zip(inputs, slots, strict=True)))
    except (NotImplementedError, TypeError, ValueError):
        # Some operations, sparse ones among them, have no batched form.
        return looped(inputs, outputs)
    function = interpret(slots, _rewritten(together, [_UNLOOPED, dfs_rewriter(_solved_together)]))

    def call(*batch: Array) -> list[Array]:
        # An output that ignores the inputs comes back without the axis of points.
        return [
            np.broadcast_to(result, (len(batch[0]), *result.shape[result.ndim - output.ndim :]))
            for result, output in zip(function(*batch), outputs, strict=True)
        ]

    return call


def in_blocks(
    function: NumpyFunction, batch: Sequence[Array], refused: Sequence[Array], cost: int
) -> list[Array]:
    """Call a batched function block by block, where one point touches `cost` numbers.

    A point at which it raises gets the values `refused`.
    """
    count, step = len(batch[0]), max(1, _BLOCK // cost)
    if 0 < count <= step:
        try:
            with uncompiled():
                return function(*batch)
        except REFUSALS:
            step = count // 2
    if count == 0 or step == 0:
        return [np.broadcast_to(value, (count, *value.shape)) for value in refused]
    blocks = ([values[first : first + step] for values in batch] for first in range(0, count, step))
    results = [in_blocks(function, block, refused, cost) for block in blocks]
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def drawing(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> NumpyFunction:
    """Return a function of a NumPy generator and `inputs` that draws the random `outputs` once.

    The model's own generators are left as they were.
    """
    seeds = {shared: shared.type() for shared in generators(outputs)}
    function = interpret([*inputs, *seeds.values()], given(outputs, seeds))
    return lambda rng, *values: function(*values, *rng.spawn(len(seeds)))


def given(outputs: Sequence[Tensor], values: dict[Tensor, Tensor]) -> list[Tensor]:
    return list(graph_replace(list(outputs), values, strict=False))


def size_of_terms(total: Tensor) -> Tensor:
    """Return the sum of the sizes of what `total` adds up, before anything cancels."""
    node = total.owner
    if node is None or not total.dtype.startswith("float"):
        return abs(total.astype("float64"))
    first, *others = node.inputs or [None]
    operation = node.op.scalar_op if isinstance(node.op, Elemwise) else node.op
    if isinstance(operation, Sum | DimShuffle | Alloc | SpecifyShape):
        return node.op(size_of_terms(first), *others)
    if isinstance(operation, ps.Add | ps.Sub | ps.Neg | ps.Identity | ps.Cast):
        return pt.add(*map(size_of_terms, node.inputs))
    if isinstance(operation, ps.Mul):
        return pt.mul(*map(size_of_terms, node.inputs))
    if isinstance(operation, ps.Switch):
        return pt.switch(first, *map(size_of_terms, others))
    return abs(total.astype("float64"))


def data_now(outputs: Sequence[Tensor]) -> dict[Tensor, Tensor]:
    """Return a constant copy of each shared value that `outputs` read, except generators."""
    shared = {variable for variable in ancestors(outputs) if hasattr(variable, "get_value")}
    return {v: v.type.make_constant(v.get_value()) for v in shared - {*generators(outputs)}}


def generators(outputs: Sequence[Tensor]) -> list[Tensor]:
    """Return the random generators that `outputs` read."""
    shared = [variable for variable in ancestors(outputs) if hasattr(variable, "get_value")]
    return [v for v in shared if isinstance(v.get_value(borrow=True), np.random.Generator)]
