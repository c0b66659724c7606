"""An observed variable of a PyMC model, and replicates of it."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.tensor.basic import Alloc

from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, count_of, take
from validation.targets.pymc import graphs
from validation.targets.pymc.factors import is_normalised
from validation.targets.pymc.graphs import NumpyFunction, Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.supports import free_variable
from validation.targets.target import Observed

# How PyMC refuses a graph, or a graph refuses a point.
_REFUSALS = (*graphs.REFUSALS, RuntimeError, TypeError)


class PyMCObserved(Observed):
    def __init__(self, frozen: FrozenModel, rv: Tensor) -> None:
        censored = isinstance(rv.owner.op, pm.Censored)
        self.normalised = is_normalised(frozen.model, rv) and not censored
        self._frozen, self._rv = frozen, rv
        self._others = frozen.values()
        with uncompiled():
            data = frozen.lowered([self._others.pop(rv)])
            self.data = np.asarray(graphs.interpret([], data)()[0])

    @cached_property
    def variable(self) -> FreeVariable:
        frozen = self._frozen
        with uncompiled():
            variable = free_variable(frozen.model, self._rv, self.data.shape, frozen.data)
        return replace(variable, coords=frozen.labels[self._rv.name])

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
                given = replace_rvs_by_values([logp], rvs_to_values=self._others)
                (terms,) = self._frozen.lowered(given)
                inputs = [*self._frozen.slots.values(), slot]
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
                terms, sizes = function(*self._frozen.inputs(points), values.astype(self._rv.dtype))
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
            drawn = self._frozen.lowered(graphs.given([self._rv], self._others))
            given = self._frozen.inputs(points)
            try:
                draw = graphs.drawing([*self._frozen.slots.values()], drawn)
                replicates = (
                    draw(rng, *(values[row, ...] for values in given))[0]
                    for row in range(count_of(points))
                )
                return np.array([np.ravel(each)[entries] for each in replicates], dtype=float)
            except _REFUSALS:
                return None
