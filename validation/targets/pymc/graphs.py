"""PyTensor graphs, rewritten as PyMC rewrites them and made ready to interpret.

A graph is *folded* once its constant parts are computed, *flattened* once it has no inner graphs,
and *lowered* once it has also had PyMC's rewrites, such as those for numerical stability.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.pytensorf import pregrad_inner_graphs
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import optdb
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.graph import (
    Apply,
    Constant,
    FunctionGraph,
    Op,
    clone_replace,
    graph_replace,
    node_rewriter,
)
from pytensor.graph.rewriting.basic import GraphRewriter, dfs_rewriter
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.graph.traversal import ancestors, toposort
from pytensor.scan.op import Scan
from pytensor.tensor.basic import Alloc, MakeVector
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.shape import Shape, SpecifyShape
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from analytic.numerics.quiet import SharedContext
from analytic.spec import Array
from validation.targets.pymc.interpreter import INTERPRETED as INTERPRETED
from validation.targets.pymc.interpreter import REFUSALS as REFUSALS
from validation.targets.pymc.interpreter import Interpreter, alone, function_of
from validation.targets.pymc.interpreter import uncompiled as uncompiled

# PyTensor ships no types for its variables.
type Tensor = Any
type NumpyFunction = Callable[..., list[Array]]

#: How a graph refuses a point, PyMC to build a graph, or NumPy to make a draw.
FAILURES = (*REFUSALS, RuntimeError, TypeError)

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
_ARITHMETIC = ps.Add | ps.Sub | ps.Mul | ps.Neg | ps.Cast | ps.Identity | Sum | Dot
_REARRANGING = DimShuffle | Subtensor | AdvancedSubtensor | SpecifyShape | Alloc | MakeVector
# A larger array of one repeated constant is better left to broadcasting.
_MOST_REPEATED = 1_000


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
    """Return copies of `outputs` in which `values` replace some of their ancestors."""
    return list(graph_replace(list(outputs), dict(values), strict=False))


def rewritten(outputs: Iterable[Tensor], *steps: GraphRewriter) -> list[Tensor]:
    """Return a copy to which each of the steps has been applied."""
    graph = FunctionGraph(outputs=clone_replace(list(outputs)), clone=False)
    for step in steps:
        step.rewrite(graph)
    return list(graph.outputs)


@node_rewriter([OpFromGraph])  # type: ignore[untyped-decorator]
def _inlined(_graph: object, node: Any) -> list[Tensor]:
    """Inline an inner graph, which PyTensor would compile whatever the mode of the outer one."""
    return list(inline_ofg_node(node))


_FLATTENING = dfs_rewriter(_inlined, local_check_parameter_to_ninf_switch)


def flattened(outputs: Iterable[Tensor]) -> list[Tensor]:
    """Return a copy without inner graphs, where an impossible parameter gives -inf."""
    return rewritten(map(plain, outputs), _FLATTENING)


def lowered(outputs: Iterable[Tensor]) -> list[Tensor]:
    """Return a flattened copy, as PyMC would compute it."""
    outputs = folded([*map(plain, outputs)])
    if not _may_be_stabilised(outputs):
        return outputs
    savings = dfs_rewriter(_hoisting_from_branches, _skipping_the_sigmoid_check)
    return rewritten(outputs, _AS_PYMC, pregrad_inner_graphs, _FLATTENING, savings)


def _may_be_stabilised(outputs: list[Tensor]) -> bool:
    """Whether rewriting might change any value, and so is worth its time.

    It cannot change a linear predictor, nor a single function of an input, such as exp(x).
    """
    nodes = [*toposort(outputs)]
    joined = {n for node in nodes for x in node.inputs if x.owner for n in (node, x.owner)}
    others = (node for node in nodes if node in joined or not isinstance(node.op, Elemwise))
    linear = _ARITHMETIC | _REARRANGING | RandomVariable
    return not all(isinstance(operation_of(node.outputs[0]), linear) for node in others)


def folded(outputs: list[Tensor]) -> list[Tensor]:
    """Return a copy whose constant parts are computed, in a fraction of a rewriter's time."""
    new: dict[Tensor, Tensor] = {}
    for node in toposort(outputs):
        copy = node.clone()
        copy.inputs = [new.get(each, each) for each in node.inputs]
        value = _constant_value(copy)
        results = copy.outputs if value is None else [pt.constant(value, dtype=value.dtype)]
        new.update(zip(node.outputs, results, strict=True))
    return [new.get(each, each) for each in outputs]


def _constant_value(node: Apply) -> Array | None:
    op, operands = node.op, node.inputs
    if isinstance(op, Shape) and None not in (shape := getattr(operands[0].type, "shape", [None])):
        return np.array(shape, "int64")
    simple = isinstance(op, Elemwise | CAReduce | _REARRANGING) and node.nout == 1
    if simple and all(isinstance(each, Constant) for each in operands):
        # What leaves the range of a float may yet be cancelled, as in log(exp(x)).
        with suppress(*REFUSALS), np.errstate(all="ignore", over="raise", under="raise"):
            value = function_of(node)(*(alone(each, each.data) for each in operands))[0, ...]
            return None if isinstance(op, Alloc) and value.size > _MOST_REPEATED else value.copy()
    return None


def _switched(condition: Tensor, then: Tensor, otherwise: Tensor) -> Tensor:
    """Return switch(c, f(a), f(b)) as f(switch(c, a, b)), as deeply as that applies."""
    operation = operation_of(then)
    if isinstance(operation, ps.Neg) and then.owner.inputs == [otherwise]:
        return pt.switch(condition, -1, 1).astype(otherwise.dtype) * otherwise
    if not isinstance(operation, ps.UnaryScalarOp) or operation != operation_of(otherwise):
        return pt.switch(condition, then, otherwise)
    return Elemwise(operation)(_switched(condition, *then.owner.inputs, *otherwise.owner.inputs))


@node_rewriter([Elemwise])  # type: ignore[untyped-decorator]
def _hoisting_from_branches(_graph: object, node: Any) -> list[Tensor] | None:
    """Apply once a function that both branches apply, as a Bernoulli's do a softplus."""
    if not isinstance(node.op.scalar_op, ps.Switch) or node.inputs[1].dtype != node.inputs[2].dtype:
        return None
    same = _switched(*node.inputs)
    return [same] if same.owner.op != node.op and same.type == node.outputs[0].type else None


@node_rewriter([Elemwise])  # type: ignore[untyped-decorator]
def _skipping_the_sigmoid_check(_graph: object, node: Any) -> list[Tensor] | None:
    """Replace sigmoid(x) <= 1 by x == x. Both fail only for NaN, and the first is costly."""
    if isinstance(node.op.scalar_op, ps.LE) and isinstance(
        operation_of(node.inputs[0]), ps.Sigmoid
    ):
        (logit,), bound = node.inputs[0].owner.inputs, node.inputs[1]
        is_one = pt.get_underlying_scalar_constant_value(bound, raise_not_constant=False) == 1
        same = pt.eq(logit, logit)
        return [same] if is_one and same.type == node.outputs[0].type else None
    return None


def interpret(inputs: Iterable[Tensor], outputs: Iterable[Tensor]) -> NumpyFunction:
    """Return a function of one point."""
    return Interpreter([*inputs], [*outputs]).at_one_point


def drawing(inputs: Iterable[Tensor], outputs: list[Tensor]) -> NumpyFunction:
    """Return a function of a NumPy generator, a count and batches of `inputs`, which draws so many.

    The model's own generators are left as they were.
    """
    seeds = generators(outputs)
    function = Interpreter([*inputs, *seeds], outputs)

    def draw(rng: np.random.Generator, count: int, *batches: Array) -> list[Array]:
        try:
            results = function(*batches, *([each] * count for each in rng.spawn(len(seeds))))
        except ValueError:
            if count == 1:
                raise
            # Some draws cannot be made together: those by rejection take unequal numbers of steps.
            rows = [draw(rng, 1, *(each[k, None] for each in batches)) for k in range(count)]
            results = [*map(np.concatenate, zip(*rows, strict=True))]
        return [np.broadcast_to(each, (count, *each.shape[1:])) for each in results]

    return draw


def has_loop(outputs: Iterable[Tensor]) -> bool:
    return any(isinstance(op, Scan) for op in operations(outputs))


def operations(outputs: Iterable[Tensor]) -> Iterator[Op]:
    """Yield the operations of a graph, and those within them."""
    for node in toposort(outputs):
        yield (op := getattr(node.op, "core_op", node.op))
        yield from operations(getattr(op, "inner_outputs", ()))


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
    """Return an error's first line, without the description of the graph that PyTensor appends."""
    return str(error).partition("\n")[0]
