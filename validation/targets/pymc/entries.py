"""Which entries of a variable each term of a PyTensor graph reads."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph import Apply, Constant
from pytensor.graph.traversal import toposort
from pytensor.tensor.basic import Alloc, Join, MakeVector
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.math import All
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape
from pytensor.tensor.subtensor import (
    AdvancedIncSubtensor,
    AdvancedSubtensor,
    IncSubtensor,
    Subtensor,
)

from analytic.spec import Array
from validation.targets import entries
from validation.targets.entries import Pattern, UntraceableError, positions
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import Tensor


def pattern_of(terms: Tensor, slot: Tensor, start: Mapping[Tensor, Array]) -> Pattern:
    """Follow `slot` to `terms`. `start` has a value for every slot, which settles the shapes."""
    nodes = [*toposort([terms])]
    tensors = [*{terms, *(v for node in nodes for v in (*node.inputs, *node.outputs))}]
    tensors = [v for v in tensors if isinstance(v.type, pt.TensorType)]
    values = dict(zip(tensors, graphs.interpret([*start], tensors)(*start.values()), strict=True))
    varying, patterns = {*start}, {slot: entries.own_pattern(start[slot].size)}
    for node in nodes:
        if isinstance(node.op, Shape | Shape_i) or varying.isdisjoint(node.inputs):
            continue
        operands = [
            (patterns[operand], _sources(node, index, values, varying))
            for index, operand in enumerate(node.inputs)
            if operand in patterns
        ]
        varying.update(node.outputs)
        if operands:
            pattern = entries.propagated(operands, values[node.outputs[0]].size)
            patterns |= dict.fromkeys(node.outputs, pattern)
    return patterns.get(terms, entries.no_pattern(values[terms].size, start[slot].size))


def _sources(
    node: Apply, index: int, values: Mapping[Tensor, Array], varying: Collection[Tensor]
) -> Array:
    op, operand, result = node.op, node.inputs[index], node.outputs[0]
    if operand not in values or result not in values:
        raise UntraceableError
    shape, result_shape = values[operand].shape, values[result].shape
    if isinstance(op, Elemwise):
        return np.broadcast_to(positions(shape), result_shape)
    if isinstance(op, CAReduce):
        return entries.reduced_sources(shape, range(len(shape)) if op.axis is None else op.axis)
    if isinstance(op, AdvancedSubtensor) and op.idx_list == (0,) and index == 1:
        # The variable is the index, as are the labels of a mixture.
        if operand.dtype == "bool":
            raise UntraceableError
        padded = positions(shape).reshape(shape + (1,) * (len(result_shape) - len(shape)))
        return np.broadcast_to(padded, result_shape)
    # An operation that only moves entries about is applied to their positions.
    count = _count_moved(node)
    moved, indices = node.inputs[:count], node.inputs[count:]
    if any(each in varying for each in indices):
        raise UntraceableError
    marked = [positions(values[each].shape) * (i == index) for i, each in enumerate(moved)]
    sources = op(*map(pt.constant, marked), *indices)
    return graphs.interpret([], graphs.given([sources], _constants(values, varying)))()[0]


def _constants(values: Mapping[Tensor, Array], varying: Collection[Tensor]) -> dict[Tensor, Tensor]:
    """An index may be computed from the shape of a slot."""
    shapes = [v for v in values if v.owner and isinstance(v.owner.op, Shape | Shape_i)]
    return {v: v.type.make_constant(values[v]) for v in shapes if v.owner.inputs[0] in varying}


def _count_moved(node: Apply) -> int:
    """Return how many of the first operands have their entries moved. The rest say where to."""
    op = node.op
    if isinstance(op, Alloc | AdvancedSubtensor | DimShuffle | Reshape | SpecifyShape | Subtensor):
        return 1
    # An advanced index may repeat, and the positions that met there would be added.
    if isinstance(op, IncSubtensor) or (
        isinstance(op, AdvancedIncSubtensor) and op.set_instead_of_inc
    ):
        return 2
    if isinstance(op, Join):
        return len(node.inputs)
    raise UntraceableError


def checked_term_by_term(terms: Tensor) -> Tensor:
    """Return terms with the same sum, of which an impossible parameter spoils only its own.

    PyMC checks all of a distribution's parameters at once, so that each term reads them all.
    """
    if not isinstance(_operation(terms), ps.Switch):
        return terms
    valid, then, otherwise = terms.owner.inputs
    if not isinstance(otherwise, Constant) or np.any(otherwise.data != -np.inf):
        return terms
    if not all(valid.type.broadcastable) or then.type.shape != terms.type.shape:
        return terms
    checked = checked_term_by_term(then)
    for condition in _conjuncts(valid):
        by_term = condition.all(axis=tuple(range(terms.ndim, condition.ndim)))
        lengths = zip(reversed(by_term.type.shape), reversed(terms.type.shape), strict=False)
        fits = all(own is not None and own in (1, wanted) for own, wanted in lengths)
        checked = pt.switch(by_term if fits else by_term.all(), checked, otherwise)
    return checked


def _operation(tensor: Tensor) -> object:
    op = tensor.owner and tensor.owner.op
    return op.scalar_op if isinstance(op, Elemwise) else op


def _conjuncts(condition: Tensor) -> Iterator[Tensor]:
    """Yield the arrays whose entries must all be true for all those of `condition` to be."""
    operation = _operation(condition)
    joins = isinstance(operation, All | DimShuffle | MakeVector | ps.AND)
    if joins and condition.dtype == "bool":
        for part in condition.owner.inputs:
            yield from _conjuncts(part)
    else:
        yield condition
