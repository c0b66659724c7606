"""Which entries of a variable each term of a PyTensor graph reads."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph import Apply, Constant
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor import subtensor
from pytensor.tensor.basic import Alloc, Join, MakeVector
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.math import All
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
    if isinstance(op, Elemwise):
        return np.broadcast_to(positions(operand), shape)
    if isinstance(op, CAReduce):
        return entries.reduced_sources(operand, range(tensor.ndim) if op.axis is None else op.axis)
    by_label = isinstance(op, subtensor.AdvancedSubtensor) and op.idx_list == (0,)
    if by_label and index == 1 and tensor.dtype != "bool":
        # The variable is the index, as are the labels of a mixture.
        padded = np.expand_dims(positions(operand), tuple(range(tensor.ndim, len(shape))))
        return np.broadcast_to(padded, shape)
    moved = _count_moved(node)
    arrays = entries.marked(operands, moved, index)
    others = zip(node.inputs[moved:], arrays[moved:], strict=True)
    indices = [each.type.make_constant(array) for each, array in others]
    return graphs.interpret([], [op(*map(pt.constant, arrays[:moved]), *indices)])()[0]


def _count_moved(node: Apply) -> int:
    """Return how many of the first operands only have their entries moved about."""
    op = node.op
    if isinstance(op, _SELECTING | Alloc | DimShuffle | Reshape | SpecifyShape):
        return 1
    # An advanced index may repeat, and the positions that met there would be added.
    if isinstance(op, subtensor.IncSubtensor) or getattr(op, "set_instead_of_inc", False):
        return 2
    return len(node.inputs) if isinstance(op, Join) else 0


def checked_term_by_term(terms: Tensor) -> Tensor:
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
    checked = checked_term_by_term(then)
    for condition in _conjuncts(valid):
        by_term = condition.all(axis=tuple(range(terms.ndim, condition.ndim)))
        lengths = zip(reversed(by_term.type.shape), reversed(terms.type.shape), strict=False)
        fits = all(own is not None and own in (1, wanted) for own, wanted in lengths)
        checked = pt.switch(by_term if fits else by_term.all(), checked, otherwise)
    return checked


def _conjuncts(condition: Tensor) -> Iterator[Tensor]:
    """Yield the arrays whose entries must all be true for all those of `condition` to be."""
    joins = isinstance(operation_of(condition), All | DimShuffle | MakeVector | ps.AND)
    if joins and condition.dtype == "bool":
        for part in condition.owner.inputs:
            yield from _conjuncts(part)
    else:
        yield condition
