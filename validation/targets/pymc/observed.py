"""An observed variable of a PyMC model, and replicates of it."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor.basic import Alloc

from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points
from validation.targets.pymc import graphs
from validation.targets.pymc.batched import Batched
from validation.targets.pymc.factors import irregularity
from validation.targets.pymc.graphs import Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.supports import free_variable
from validation.targets.target import Draw, Observed


class PyMCObserved(Observed):
    def __init__(self, frozen: FrozenModel, rv: Tensor, draw: Draw) -> None:
        censored = isinstance(rv.owner.op, pm.Censored)
        self.normalised = not irregularity(frozen.model, rv) and not censored
        self._frozen, self._rv, self._draw = frozen, rv, draw
        self.data = frozen.value_of(frozen.model.rvs_to_values[rv])

    @cached_property
    @uncompiled()
    def variable(self) -> FreeVariable:  # type: ignore[override]
        frozen = self._frozen
        variable = free_variable(frozen.model, self._rv, self.data.shape, frozen.data)
        return replace(variable, coords=frozen.labels[self._rv.name])

    @cached_property
    def unit_shape(self) -> tuple[int, ...] | None:  # type: ignore[override]
        with suppress(*graphs.FAILURES):
            return self.data.shape[self._likelihood.outputs["terms"].ndim :]
        return None

    @cached_property
    @uncompiled()
    def _likelihood(self) -> Batched:
        frozen, rv = self._frozen, self._rv
        axes = pm.logp(rv, rv.type(), warn_rvs=False).ndim
        # One value meets every unit's parameters, so identical units cost one term.
        slot = pt.tensor(dtype=rv.dtype, shape=self.data.shape[axes:])
        logp = pm.logp(rv, pt.shape_padleft(slot, axes), warn_rvs=False)
        logp = logp.owner.inputs[0] if isinstance(logp.owner.op, Alloc) else logp
        terms = frozen.in_slots({"terms": pt.shape_padleft(logp, axes - logp.ndim)})
        outputs = terms | {"sizes": graphs.size_of_terms(terms["terms"])}
        return Batched(frozen, lambda: outputs, -np.inf, frozen.slots | {rv.name: slot})

    def log_likelihoods(self, points: Points, values: Array) -> tuple[Array, Array]:
        results = self._likelihood({**points, self._rv.name: values})
        return results["terms"], np.abs(results["sizes"])
