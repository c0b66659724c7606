"""An observed variable of a PyMC model, and replicates of it."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.tensor.basic import Alloc

from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, count_of, take
from validation.targets import pymc_graphs as graphs
from validation.targets.pymc_graphs import NumpyFunction, Tensor, uncompiled
from validation.targets.pymc_supports import free_variable
from validation.targets.target import Observed

# How PyMC refuses a graph, or a graph refuses a point.
_REFUSALS = (ArithmeticError, AssertionError, IndexError, RuntimeError, TypeError, ValueError)


class PyMCObserved(Observed):
    """`slots` are the free variables' inputs, and `values` stand in for every random variable."""

    def __init__(
        self,
        model: pm.Model,
        rv: Tensor,
        slots: Mapping[Tensor, Tensor],
        values: Mapping[Tensor, Tensor],
        *,
        normalised: bool,
    ) -> None:
        self.normalised = normalised and not isinstance(rv.owner.op, pm.Censored)
        self._model, self._rv, self._slots = model, rv, slots
        self._others = {other: value for other, value in values.items() if other is not rv}
        with uncompiled():
            self.data = np.asarray(graphs.interpret([], graphs.lowered([values[rv]]))()[0])

    @cached_property
    def variable(self) -> FreeVariable:
        with uncompiled():
            return free_variable(self._model, self._rv, self.data.shape)

    def _inputs(self, points: Points) -> list[Array]:
        return [points[rv.name].astype(rv.dtype) for rv in self._slots]

    @cached_property
    def _likelihood(self) -> tuple[tuple[int, ...], NumpyFunction] | None:
        rv, shape = self._rv, self.data.shape
        try:
            with uncompiled():
                axes = pm.logp(rv, rv.type(), warn_rvs=False).ndim
                # One value meets every unit's parameters, so identical units cost one term.
                slot = pt.tensor(dtype=rv.dtype, shape=shape[axes:])
                logp = pm.logp(rv, pt.shape_padleft(slot, axes), warn_rvs=False)
                logp = logp.owner.inputs[0] if isinstance(logp.owner.op, Alloc) else logp
                logp = pt.shape_padleft(logp, axes - logp.ndim)
                (terms,) = graphs.lowered(replace_rvs_by_values([logp], rvs_to_values=self._others))
                inputs = [*self._slots.values(), slot]
                return shape[axes:], graphs.batched(inputs, [terms, graphs.size_of_terms(terms)])
        except _REFUSALS:
            return None

    @property
    def unit_shape(self) -> tuple[int, ...] | None:
        return self._likelihood and self._likelihood[0]

    def log_likelihoods(self, points: Points, values: Array) -> tuple[Array, Array]:
        assert self._likelihood
        unit, function = self._likelihood
        try:
            with uncompiled():
                terms, sizes = function(*self._inputs(points), values.astype(self._rv.dtype))
            return terms, sizes
        except _REFUSALS:
            units = self.data.shape[: self.data.ndim - len(unit)]
        if len(values) == 1:
            return np.full((1, *units), -np.inf), np.full((1, *units), np.inf)
        halves = (slice(len(values) // 2), slice(len(values) // 2, None))
        results = [self.log_likelihoods(take(points, half), values[half]) for half in halves]
        terms, sizes = (
            np.concatenate([np.broadcast_to(half, (len(half), *units)) for half in column])
            for column in zip(*results, strict=True)
        )
        return terms, sizes

    def simulate(self, points: Points, entries: Array, rng: np.random.Generator) -> Array | None:
        with uncompiled():
            drawn = graphs.lowered(graphs.given([self._rv], self._others))
            given = self._inputs(points)
            try:
                draw = graphs.drawing([*self._slots.values()], drawn)
                replicates = (
                    draw(rng, *(values[row, ...] for values in given))[0]
                    for row in range(count_of(points))
                )
                return np.array([np.ravel(each)[entries] for each in replicates], dtype=float)
            except _REFUSALS:
                return None
