"""PyMC's own transforms of a model's variables."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import replace_rvs_by_values

from analytic.spec.density import Points, Transform
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import NumpyFunction, Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.supports import declared_transform, unconstrained


class PyMCTransform(Transform):
    """A variable whose transform is turned off takes that of its distribution."""

    def __init__(self, frozen: FrozenModel) -> None:
        self._frozen = frozen
        self.start = {name: frozen.unconstrained_start[name] for name in frozen.variables}
        self._transforms = {rv: declared_transform(frozen.model, rv) for rv in frozen.slots}
        # PyMC wants a variable of its own for each value, not an expression.
        self._free = {rv: unconstrained(frozen.model, rv).type() for rv in frozen.slots}
        self._slots = {
            rv: pt.tensor(dtype=free.dtype, shape=self.start[rv.name].shape)
            for rv, free in self._free.items()
        }

    def _of_free(self, outputs: Sequence[Tensor]) -> NumpyFunction:
        """Return expressions in the variables as a function of their unconstrained numbers."""
        model = self._frozen.model
        values = self._free | {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        transforms = dict.fromkeys(values) | self._transforms
        outputs = replace_rvs_by_values(outputs, rvs_to_values=values, rvs_to_transforms=transforms)
        filled = {
            free: free.type.filter_variable(self._slots[rv]) for rv, free in self._free.items()
        }
        outputs = self._frozen.lowered(graphs.given(outputs, filled))
        return graphs.batched([*self._slots.values()], outputs)

    @cached_property
    def _backward(self) -> NumpyFunction:
        return self._of_free([*self._slots])

    @cached_property
    def _forward(self) -> NumpyFunction:
        frozen = self._frozen
        free = [unconstrained(frozen.model, rv) for rv in frozen.slots]
        outputs = frozen.lowered(graphs.given(free, frozen.values()))
        return graphs.batched([*frozen.slots.values()], outputs)

    @cached_property
    def _jacobians(self) -> NumpyFunction:
        logs = [
            pt.zeros(()) if each is None else each.log_jac_det(self._free[rv], *rv.owner.inputs)
            for rv, each in self._transforms.items()
        ]
        return self._of_free([pt.sum(graphs.plain(log)) for log in logs])

    def constrained(self, free: Points) -> Points:
        with uncompiled():
            return _by_name(self._backward, self._slots, free)

    def unconstrained(self, points: Points) -> Points:
        with uncompiled():
            return _by_name(self._forward, self._frozen.slots, points)

    def log_jacobians(self, free: Points) -> Points:
        with uncompiled():
            return _by_name(self._jacobians, self._slots, free)


def _by_name(function: NumpyFunction, slots: Mapping[Tensor, Tensor], points: Points) -> Points:
    results = function(*(points[rv.name].astype(slot.dtype) for rv, slot in slots.items()))
    return {rv.name: np.array(each, dtype=float) for rv, each in zip(slots, results, strict=True)}
