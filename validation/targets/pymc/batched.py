"""Evaluates a PyMC model's graphs at many points, in blocks that fit the processor's cache.

Compiling gains little on the interpreter, except for a loop that may end early, which it takes
point by point. So a graph with such a loop is compiled once its steps have taken as long as
compiling will. Steps are counted, not timed, so results repeat.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from math import prod

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph.traversal import toposort
from pytensor.scan.op import Scan

from analytic.numerics.quiet import count_range_errors, quiet
from analytic.spec import Array
from analytic.spec.density import Points
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import NumpyFunction, Tensor, strict_arithmetic, uncompiled
from validation.targets.pymc.interpreter import ONE_THREAD, Interpreter
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.numpy_forms import NARROW

# Numbers in one call's arrays: few enough to stay in the processor's cache.
_BLOCK = 2**19
# About so many of the widest results are held at once.
_AT_ONCE = 6
# So many operations within loops take the interpreter about 4 seconds, as compiling does.
_COMPILED_FROM = 500_000


class Batched:
    """A function from points to named arrays, behind an axis of points. It is built on first use.

    Parameters
    ----------
    build
        Returns the lowered graphs of the results, for one point.
    refused
        What fills the results at a point where the graph raises.
    slots
        The inputs of the graphs, if they are not the model's slots.
    """

    def __init__(
        self,
        frozen: FrozenModel,
        build: Callable[[], Mapping[str, Tensor]],
        refused: float = np.nan,
        slots: Mapping[str, Tensor] | None = None,
    ) -> None:
        self._frozen, self._build, self._refused = frozen, build, refused
        self._slots, self._points_seen = slots or frozen.slots, 0

    @cached_property
    def outputs(self) -> Mapping[str, Tensor]:
        with ONE_THREAD, uncompiled():
            return self._build()

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each result at one point. If it varies, that at the start."""
        shapes = [output.type.shape for output in self.outputs.values()]
        if any(None in shape for shape in shapes):
            frozen = self._frozen
            at = {slot: np.zeros(slot.type.shape) for slot in self._slots.values()}
            at |= {slot: frozen.start[name] for name, slot in frozen.slots.items()}
            point = {slot: pt.constant(value.astype(slot.dtype)) for slot, value in at.items()}
            lengths = graphs.given([output.shape for output in self.outputs.values()], point)
            shapes = [tuple(each.tolist()) for each in frozen.evaluated(lengths)]
        return dict(zip(self.outputs, shapes, strict=True))

    @cached_property
    def cost(self) -> int:
        """About how many numbers one point touches."""
        inputs = sum(prod(slot.type.shape) for slot in self._slots.values())
        return inputs + graphs.size_of_data(self.outputs.values())

    @cached_property
    def _widest(self) -> int:
        """The most numbers in any input or result of an operation, at one point."""
        results = [each for node in toposort(self.outputs.values()) for each in node.outputs]
        shapes = [getattr(each.type, "shape", ()) for each in (*self._slots.values(), *results)]
        return max((self.cost if None in shape else prod(shape) for shape in shapes), default=1)

    @cached_property
    def _block(self) -> int:
        """The points in one call. A matrix of data that is only multiplied by takes no room."""
        return max(1, _BLOCK // max(min(self.cost, _AT_ONCE * self._widest), 1))

    @cached_property
    def _looped_operations(self) -> int:
        """How many operations one point takes in loops that may end early, at their full length."""
        loops = [node for node in toposort(self.outputs.values()) if isinstance(node.op, Scan)]
        return sum(
            int(getattr(loop.inputs[0], "data", 1)) * len(loop.op.fgraph.apply_nodes)
            for loop in loops
            if loop.op.info.as_while
        )

    @cached_property
    def _interpreted(self) -> NumpyFunction:
        return Interpreter([*self._slots.values()], [*self.outputs.values()])

    @cached_property
    def _compiled(self) -> NumpyFunction:
        slots, outputs = [*self._slots.values()], [*self.outputs.values()]
        with ONE_THREAD, uncompiled(), strict_arithmetic():
            single = pytensor.function(slots, outputs, mode="NUMBA", on_unused_input="ignore")
        return partial(_point_by_point, single)

    def restricted(self, names: Collection[str]) -> "Batched":
        """Return the function that gives only some of the results."""
        kept = {name: output for name, output in self.outputs.items() if name in names}
        whole = len(kept) == len(self.outputs)
        return self if whole else Batched(self._frozen, lambda: kept, self._refused, self._slots)

    def _inputs(self, points: Points) -> list[Array]:
        """Lay the points out so that NumPy's inner loop runs along the longer axis."""
        narrow = self._widest <= NARROW
        return [
            np.asarray(points[name], slot.dtype, order="F" if narrow and slot.ndim == 1 else "C")
            for name, slot in self._slots.items()
        ]

    def __call__(self, points: Points) -> dict[str, Array]:
        if not self.outputs:
            return {}
        with quiet(), self._frozen.naming_the_unreadable():
            batch = self._inputs(points)
            self._points_seen += len(batch[0])
            repaid = self._points_seen * self._looped_operations > _COMPILED_FROM
            results = self._in_blocks(self._compiled if repaid else self._interpreted, batch)
        return dict(zip(self.outputs, results, strict=True))

    def _in_blocks(self, function: NumpyFunction, batch: Sequence[Array]) -> list[Array]:
        """Halve a block at which the graph raises, until the points that it refuses are alone."""
        count, step = len(batch[0]), self._block
        if 0 < count <= step:
            try:
                # A result that ignores the inputs comes back once for all points.
                return [np.full((count, *each.shape[1:]), each) for each in function(*batch)]
            except graphs.REFUSALS:
                step = count // 2
        if count == 0 or step == 0:
            return [np.full((count, *shape), self._refused) for shape in self.shapes.values()]
        blocks = ([each[first : first + step] for each in batch] for first in range(0, count, step))
        parts = [self._in_blocks(function, block) for block in blocks]
        return [np.concatenate(each) for each in zip(*parts, strict=True)]

    def range_errors(self, points: Points) -> int:
        """Return how many operations overflow or underflow, which only the interpreter shows."""
        with suppress(*graphs.REFUSALS):
            return count_range_errors(partial(self._interpreted, *self._inputs(points)))
        return 0


def _point_by_point(function: NumpyFunction, *batch: Array) -> list[Array]:
    with ONE_THREAD, strict_arithmetic():
        rows = [function(*(each[row, ...] for each in batch)) for row in range(len(batch[0]))]
    return [np.array(column) for column in zip(*rows, strict=True)]
