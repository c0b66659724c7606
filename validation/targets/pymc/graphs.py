"""PyTensor graphs, rewritten as PyMC rewrites them and made ready to interpret."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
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
from pytensor.graph import FunctionGraph, clone_replace, graph_replace, node_rewriter
from pytensor.graph.rewriting.basic import GraphRewriter, MergeOptimizer, dfs_rewriter
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.graph.traversal import ancestors
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Sum
from pytensor.tensor.shape import SpecifyShape

from analytic.numerics.quiet import SharedContext, quiet
from analytic.spec import Array
from validation.targets.pymc.interpreter import Interpreter

# PyTensor ships no types for its variables.
type Tensor = Any
type NumpyFunction = Callable[..., list[Array]]

#: How a graph refuses a point: an index out of range, a singular matrix or a failed assertion.
REFUSALS = (ArithmeticError, AssertionError, IndexError, ValueError)
#: Also how PyMC refuses to build a graph, or NumPy to make a draw.
FAILURES = (*REFUSALS, RuntimeError, TypeError)

INTERPRETED = Mode(linker="py", optimizer=None)
_WITHOUT_COMPILER = SharedContext(
    partial(pytensor.config.change_flags, mode=INTERPRETED, cxx="", traceback__limit=0)
)
_WITHOUT_FASTMATH = SharedContext(partial(pytensor.config.change_flags, numba__fastmath=False))
# What `pm.compile` does to a graph before it fuses the operations and writes code for them. These
# rewrites are part of the density: log(1 - sigmoid(x)) is -inf at x = 40 until it is a softplus.
_AS_PYMC = optdb.query(
    RewriteDatabaseQuery(
        include=["fast_run", "local_check_parameter_to_ninf_switch"],
        # A loop must keep all its states, since its gradient is taken afterwards.
        exclude=["BlasOpt", "cxx_only", "scan_save_mem", "scan_sit_sot_to_untraced"],
        position_cutoff=optdb.__position__["add_mul_fusion"],
    )
)


@contextmanager
def uncompiled() -> Iterator[None]:
    """Keep PyTensor quiet, and from compiling the small graphs that it runs on its own."""
    with _WITHOUT_COMPILER, quiet():
        yield


@contextmanager
def strict_arithmetic() -> Iterator[None]:
    """Compile without fastmath, whose rounding differs between fresh code and cached code.

    Numba compiles at the first call, so that call belongs in the block too.
    """
    with _WITHOUT_FASTMATH:
        yield


def plain(variable: Tensor) -> Tensor:
    """Return a tensor without the named axes that `pymc.dims` gives it."""
    return variable.values if hasattr(variable.type, "dims") else variable


def as_floats(outputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: plain(output).astype("float64") for name, output in outputs.items()}


def operation_of(tensor: Tensor) -> Any:
    """Return the operation that makes a tensor, or each of its entries. An input has None."""
    op = tensor.owner and tensor.owner.op
    return op.scalar_op if isinstance(op, Elemwise) else op


def given(outputs: Iterable[Tensor], values: Mapping[Tensor, Tensor]) -> list[Tensor]:
    return list(graph_replace(list(outputs), dict(values), strict=False))


def rewritten(outputs: Iterable[Tensor], *steps: GraphRewriter) -> list[Tensor]:
    """Return a copy to which each of the steps has been applied."""
    graph = FunctionGraph(outputs=clone_replace(list(outputs)), clone=False)
    for step in steps:
        step.rewrite(graph)
    return list(graph.outputs)


@node_rewriter([OpFromGraph])  # type: ignore[untyped-decorator]
def _inlined(_graph: object, node: Any) -> list[Tensor]:
    """An inner graph would be compiled, whatever the mode of the outer one."""
    return list(inline_ofg_node(node))


_FLATTENING = dfs_rewriter(_inlined, local_check_parameter_to_ninf_switch)


def flattened(outputs: Iterable[Tensor]) -> list[Tensor]:
    """Return a copy without inner graphs, where an impossible parameter gives -inf."""
    return rewritten(map(plain, outputs), _FLATTENING)


def lowered(outputs: Iterable[Tensor]) -> list[Tensor]:
    """Return a flattened copy, as PyMC would compute it."""
    sparing = dfs_rewriter(_after_the_switch, _without_the_sigmoid)
    return rewritten(map(plain, outputs), _AS_PYMC, pregrad_inner_graphs, _FLATTENING, sparing)


def _switched(condition: Tensor, then: Tensor, otherwise: Tensor) -> Tensor:
    operation = operation_of(then)
    if not isinstance(operation, ps.UnaryScalarOp) or operation != operation_of(otherwise):
        return pt.switch(condition, then, otherwise)
    return Elemwise(operation)(_switched(condition, *then.owner.inputs, *otherwise.owner.inputs))


@node_rewriter([Elemwise])  # type: ignore[untyped-decorator]
def _after_the_switch(_graph: object, node: Any) -> list[Tensor] | None:
    """Apply once what both branches apply, as they do a softplus for a Bernoulli's 0s and 1s."""
    if not isinstance(node.op.scalar_op, ps.Switch) or node.inputs[1].dtype != node.inputs[2].dtype:
        return None
    same = _switched(*node.inputs)
    return [same] if same.owner.op != node.op and same.type == node.outputs[0].type else None


@node_rewriter([Elemwise])  # type: ignore[untyped-decorator]
def _without_the_sigmoid(_graph: object, node: Any) -> list[Tensor] | None:
    """It is at most 1 unless it is NaN, and to check that takes a third of a logit's time."""
    if isinstance(node.op.scalar_op, ps.LE) and isinstance(
        operation_of(node.inputs[0]), ps.Sigmoid
    ):
        (logit,), bound = node.inputs[0].owner.inputs, node.inputs[1]
        is_one = pt.get_underlying_scalar_constant_value(bound, raise_not_constant=False) == 1
        same = pt.eq(logit, logit)
        return [same] if is_one and same.type == node.outputs[0].type else None
    return None


def interpret(inputs: Iterable[Tensor], outputs: Iterable[Tensor]) -> NumpyFunction:
    with _WITHOUT_COMPILER:
        return Interpreter([*inputs], rewritten(outputs, MergeOptimizer()))


def drawing(inputs: Iterable[Tensor], outputs: list[Tensor]) -> NumpyFunction:
    """Return a function of a NumPy generator and `inputs` that draws the random `outputs` once.

    The model's own generators are left as they were.
    """
    seeds = {shared: shared.type() for shared in generators(outputs)}
    function = interpret([*inputs, *seeds.values()], given(outputs, seeds))
    return lambda rng, *values: function(*values, *rng.spawn(len(seeds)))


def size_of_terms(total: Tensor) -> Tensor:
    """Return the sum of the sizes of what `total` adds up, before anything cancels."""
    operation = operation_of(total) if total.dtype.startswith("float") else None
    inputs = total.owner.inputs if operation else []
    if isinstance(operation, Sum | DimShuffle | Alloc | SpecifyShape):
        return operation(size_of_terms(inputs[0]), *inputs[1:])
    if isinstance(operation, ps.Add | ps.Sub | ps.Neg | ps.Identity | ps.Cast):
        return pt.add(*map(size_of_terms, inputs))
    if isinstance(operation, ps.Mul):
        return pt.mul(*map(size_of_terms, inputs))
    if isinstance(operation, ps.Switch):
        return pt.switch(inputs[0], *map(size_of_terms, inputs[1:]))
    return abs(total.astype("float64"))


def size_of_data(outputs: Iterable[Tensor]) -> int:
    """Return how many numbers the constants and the shared values of a graph hold."""
    roots = [variable for variable in ancestors(outputs) if variable.owner is None]
    shared = [root.get_value(borrow=True) for root in roots if hasattr(root, "get_value")]
    return sum(map(np.size, [*shared, *(root.data for root in roots if hasattr(root, "data"))]))


def generators(outputs: Iterable[Tensor]) -> list[Tensor]:
    """Return the random generators that `outputs` read."""
    shared = [variable for variable in ancestors(outputs) if hasattr(variable, "get_value")]
    return [v for v in shared if isinstance(v.get_value(borrow=True), np.random.Generator)]


def gist(error: Exception) -> str:
    """PyTensor appends a description of the graph to an error."""
    return str(error).partition("\n")[0]
