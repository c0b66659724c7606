"""PyMC's log density of a model, on the variables' own scales."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pymc.logprob.basic import conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.compile.mode import Mode
from pytensor.graph import graph_replace

from analytic.spec import Array

type Point = Mapping[str, Any]


def interpret(inputs: list[Any], outputs: list[Any]) -> Any:
    """Return a function of the graph that needs no compiler: it is called only a few times."""
    mode = Mode(linker="py", optimizer=None)
    return pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore")


class ModelDensity:
    """Evaluates log p(parameters, data) without Jacobians, Potentials included."""

    def __init__(self, model: pm.Model) -> None:
        self._free = {rv.name: rv.type(name=rv.name) for rv in model.free_RVs}
        values = {rv: self._free[rv.name] for rv in model.free_RVs}
        values |= {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        logps = conditional_logp(values, warn_rvs=False) if values else {}
        potentials = replace_rvs_by_values(model.potentials, rvs_to_values=values)
        self._names = [variable.name for variable in (*values, *model.potentials)]
        # Data become inputs, so that new cases can be scored without touching the model.
        shared = [data for data in model.data_vars if hasattr(data, "get_value")]
        self._data = {data.name: data.get_value(borrow=True) for data in shared}
        slots = {data: data.type() for data in shared}
        terms = [*(logps[value] for value in values.values()), *potentials]
        outputs: Any = graph_replace(terms, slots, strict=False) if slots else terms
        self._function = interpret([*self._free.values(), *slots.values()], outputs)

    def terms(self, point: Point, data: Mapping[str, Array] | None = None) -> dict[str, Array]:
        """Return each variable's and Potential's terms, for the model's data or other `data`."""
        arguments = [np.asarray(point[name], slot.dtype) for name, slot in self._free.items()]
        arguments += [
            np.asarray((data or {}).get(name, own), own.dtype) for name, own in self._data.items()
        ]
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return dict(zip(self._names, self._function(*arguments), strict=True))

    def __call__(self, point: Point) -> tuple[float, float]:
        """Return the log density, and the total size of its terms, which bounds the rounding."""
        try:
            terms = self.terms(point).values()
        except (pm.logprob.utils.ParameterValueError, np.linalg.LinAlgError):
            return -np.inf, np.inf
        with np.errstate(invalid="ignore", over="ignore"):
            return float(sum(t.sum() for t in terms)), float(sum(abs(t).sum() for t in terms))
