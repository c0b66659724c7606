"""Which entries of a variable each term of a PyTensor graph reads."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from math import prod

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph import Apply, Constant
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor import subtensor
from pytensor.tensor.basic import Alloc, Join, MakeVector, ScalarFromTensor
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.math import All, Sum
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape

from analytic.spec import Array
from validation.targets import entries
from validation.targets.entries import Pattern, Traced, positions
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import Tensor, operation_of, uncompiled
from validation.targets.pymc.model import FrozenModel

_SELECTING = subtensor.Subtensor | subtensor.AdvancedSubtensor


def entries_read(frozen: FrozenModel, terms: Tensor, name: str) -> Pattern | None:
    """Follow a variable's slot to `terms`. The values at the start settle the shapes."""
    start = {each: frozen.start[each].astype(slot.dtype) for each, slot in frozen.slots.items()}
    with uncompiled(), suppress(*graphs.REFUSALS):
        return entries.followed(partial(_walk, terms, [*frozen.slots.values()]), start, name)
    return None


def _walk(terms: Tensor, slots: Sequence[Tensor], inputs: Sequence[Traced]) -> Traced:
    nodes = [*toposort([terms])]
    results = [result for node in nodes for result in node.outputs]
    arrays = graphs.interpret(slots, results)(*(each.array for each in inputs))
    traced = {v: Traced(v.data) for v in ancestors([terms]) if isinstance(v, Constant)}
    traced |= dict(zip([*slots, *results], [*inputs, *map(Traced, arrays)], strict=True))
    for node in nodes:
        if isinstance(node.op, Shape | Shape_i):
            continue
        operands = [traced[each] for each in node.inputs]
        for result in node.outputs:
            array = traced[result].array
            sources = partial(_sources, node, operands, np.shape(array))
            traced[result] = entries.result_of(operands, array, sources)
    return traced[terms]


def _sources(node: Apply, operands: Sequence[Traced], shape: tuple[int, ...], index: int) -> Array:
    op, operand, tensor = node.op, operands[index], node.inputs[index]
    if isinstance(op, Elemwise | ScalarFromTensor):
        return np.broadcast_to(positions(operand), shape)
    if isinstance(op, CAReduce):
        return entries.reduced_sources(operand, range(tensor.ndim) if op.axis is None else op.axis)
    if isinstance(op, MakeVector):
        return np.arange(len(operands)) == index
    if isinstance(op, _SELECTING) and any(each.varies for each in operands[1:]):
        return _chosen_sources(op.idx_list, operands, index)
    moved = _count_moved(node)
    arrays = entries.marked(operands, moved, index)
    others = zip(node.inputs[moved:], arrays[moved:], strict=True)
    indices = [each.type.make_constant(array) for each, array in others]
    return graphs.interpret([], [op(*map(pt.constant, arrays[:moved]), *indices)])()[0]


def _chosen_sources(layout: Sequence[int | slice], operands: Sequence[Traced], index: int) -> Array:
    """Return the sources of a selection whose indices are variables, such as labels."""
    table, *indices = operands
    axes = {each: axis for axis, each in enumerate(layout) if isinstance(each, int)}
    chosen = {k: axes.get(k, -1) for k, each in enumerate(indices) if each.varies}
    if -1 in chosen.values() or any(np.asarray(each.array).dtype == bool for each in indices):
        raise entries.UntraceableError
    at = [np.zeros_like(each.array) if each.varies else each.array for each in indices]
    shape = [*np.shape(table.array)]
    if index:
        # Along this index's axis, a table that holds each position gives them back.
        at[index - 1], axis = positions(operands[index]).astype(int), axes[index - 1]
        shape[axis] = at[index - 1].size + 1
        marks = np.broadcast_to(np.indices(shape, sparse=True)[axis], shape)
    else:
        # Any entry along those axes may be the one that is selected.
        free = tuple(chosen.values())
        entries.require_few(max(map(np.size, at)) * prod(shape[axis] for axis in free))
        marks = np.expand_dims(entries.reduced_sources(table, free), free)
    return np.asarray(marks[subtensor.indices_from_subtensor(at, layout)])


def _count_moved(node: Apply) -> int:
    """Return how many of the first operands only have their entries moved about."""
    op = node.op
    if isinstance(op, _SELECTING | Alloc | DimShuffle | Reshape | SpecifyShape):
        return 1
    # An advanced index may repeat, and the positions that met there would be added.
    if isinstance(op, subtensor.IncSubtensor) or getattr(op, "set_instead_of_inc", False):
        return 2
    return len(node.inputs) if isinstance(op, Join) else 0


def unsummed(terms: Tensor) -> Tensor:
    """Return terms with the same sum, of which each reads as little as the graph allows."""
    return _checked_term_by_term(terms if terms.ndim else _summands(terms))


def _summands(total: Tensor) -> Tensor:
    """Undo the sums that make one number of a Potential."""
    operation, inputs = operation_of(total), total.owner.inputs if total.owner else []
    if isinstance(operation, Sum):
        return _checked_term_by_term(inputs[0])
    parts = [*map(_summands, inputs)] if isinstance(operation, ps.Add | ps.Mul) else []
    if not (arrays := sum(part.ndim > 0 for part in parts)):
        return total
    if isinstance(operation, ps.Add):
        return pt.concatenate([part.ravel() for part in parts])
    return pt.mul(*parts) if arrays == 1 else total


def _checked_term_by_term(terms: Tensor) -> Tensor:
    """Return terms with the same sum, of which an impossible parameter spoils only its own.

    PyMC checks all of a distribution's parameters at once, so that each term reads them all.
    """
    if not isinstance(operation_of(terms), ps.Switch):
        return terms
    valid, then, otherwise = terms.owner.inputs
    if not isinstance(otherwise, Constant) or np.any(otherwise.data != -np.inf):
        return terms
    if not all(valid.type.broadcastable) or then.type.shape != terms.type.shape:
        return terms
    checked = _checked_term_by_term(then)
    for condition in _conjuncts(valid):
        by_term = condition.all(axis=tuple(range(terms.ndim, condition.ndim)))
        # Rewriting drops the axes of length 1 that lined a parameter up with the terms.
        padded = (pt.shape_padright(by_term, k) for k in range(terms.ndim - by_term.ndim + 1))
        fitting = next((each for each in padded if _broadcasts(each, terms)), by_term.all())
        checked = pt.switch(fitting, checked, otherwise)
    return checked


def _broadcasts(tensor: Tensor, to: Tensor) -> bool:
    lengths = zip(reversed(tensor.type.shape), reversed(to.type.shape), strict=False)
    return all(own is not None and own in (1, wanted) for own, wanted in lengths)


def _conjuncts(condition: Tensor) -> Iterator[Tensor]:
    """Yield the arrays whose entries must all be true for all those of `condition` to be."""
    joins = isinstance(operation_of(condition), All | DimShuffle | MakeVector | ps.AND)
    if joins and condition.dtype == "bool":
        for part in condition.owner.inputs:
            yield from _conjuncts(part)
    else:
        yield condition
