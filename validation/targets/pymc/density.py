"""PyMC's log density of a model, on the variables' own scales."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
from pymc.logprob.basic import conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.graph import graph_replace
from scipy import optimize

from analytic.numerics.quiet import quiet
from analytic.spec import Array
from analytic.spec.density import Point
from validation.targets.pymc.graphs import interpret, lowered

_FAR_BELOW_MODE = 1e3


def _natural_values(model: pm.Model) -> Any:
    return interpret(model.value_vars, model.replace_rvs_by_values(model.free_RVs))


def _start(model: pm.Model) -> list[Array]:
    with quiet():
        point = model.initial_point(random_seed=0)
    return [np.asarray(point[variable.name]) for variable in model.value_vars]


def _climb(model: pm.Model, start: list[Array]) -> tuple[list[Array], float]:
    """Move uphill on the model's own density, a short way; return the point and the gain."""
    logp = interpret(model.value_vars, lowered([model.logp()]))
    ends = np.cumsum([value.size for value in start])

    def values(vector: Array) -> list[Array]:
        parts = zip(np.split(vector, ends[:-1]), start, strict=True)
        return [part.reshape(like.shape).astype(like.dtype) for part, like in parts]

    def depth(vector: Array) -> float:
        try:
            return float(np.nan_to_num(-logp(*values(vector))[0], nan=1e300, posinf=1e300))
        except (ValueError, IndexError):
            return 1e300

    origin = np.concatenate([value.ravel() for value in start]).astype(float)
    with quiet():
        found = optimize.minimize(depth, origin, method="Powell", options={"maxfev": 400})
        return values(found.x), depth(origin) - found.fun


def start_near_mode(model: pm.Model) -> None:
    """Move a start that is far below the mode, from where NUTS would never arrive."""
    point, gain = _climb(model, _start(model))
    if gain > _FAR_BELOW_MODE:
        for rv, value in zip(model.free_RVs, _natural_values(model)(*point), strict=True):
            model.set_initval(rv, value)


class ModelDensity:
    """Evaluates log p(parameters, data) without Jacobians, Potentials included, term by term."""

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
        with quiet():
            return dict(zip(self._names, self._function(*arguments), strict=True))

    def __call__(self, point: Point) -> tuple[float, float]:
        """Return the log density, and the total size of its terms, which bounds the rounding."""
        try:
            terms = self.terms(point).values()
        except (pm.logprob.utils.ParameterValueError, np.linalg.LinAlgError, IndexError):
            return -np.inf, np.inf
        with np.errstate(invalid="ignore", over="ignore"):
            return float(sum(t.sum() for t in terms)), float(sum(abs(t).sum() for t in terms))
