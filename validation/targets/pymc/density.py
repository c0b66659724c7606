"""Two tools for the built-in models: a start near the mode, and a density that takes new data."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
from pymc.pytensorf import join_nonshared_inputs
from scipy import optimize

from analytic.numerics.quiet import quiet
from analytic.spec import Array
from analytic.spec.density import Point
from validation.targets.pymc.factors import log_terms
from validation.targets.pymc.graphs import REFUSALS, interpret, lowered, uncompiled

_FAR_BELOW_MODE = 1e3


@uncompiled()
def start_near_mode(model: pm.Model) -> None:
    """Move a start that is far below the mode, from where NUTS would never arrive."""
    start = model.initial_point(random_seed=0)
    outputs = [model.logp(), *model.replace_rvs_by_values(model.free_RVs)]
    (logp, *values), vector = join_nonshared_inputs(start, outputs, model.value_vars)
    log_density = interpret([vector], lowered([logp]))

    def negative_log_density(point: Array) -> float:
        try:
            (value,) = log_density(point.astype(vector.dtype))
        except REFUSALS:
            return 1e300
        return float(np.nan_to_num(-value, nan=1e300, posinf=1e300))

    origin = np.concatenate([np.ravel(start[value.name]) for value in model.value_vars])
    found = optimize.minimize(
        negative_log_density, origin, method="Powell", options={"maxfev": 400}
    )
    if negative_log_density(origin) - found.fun > _FAR_BELOW_MODE:
        moved = interpret([vector], values)(found.x.astype(vector.dtype))
        for rv, value in zip(model.free_RVs, moved, strict=True):
            model.set_initval(rv, value)


class ModelDensity:
    """A model's terms at one point, for data of any length.

    A network has a small model for each table, so their graphs are not rewritten: that would take
    longer than all their evaluations.
    """

    def __init__(self, model: pm.Model) -> None:
        # Data become inputs, so that new cases can be scored without touching the model.
        shared = [data for data in model.data_vars if hasattr(data, "get_value")]
        self._data = {data.name: data.get_value(borrow=True) for data in shared}
        self._slots = {each: each.type() for each in (*model.free_RVs, *shared)}
        terms = log_terms(model, self._slots)
        self._names, self._function = [*terms], interpret(self._slots.values(), terms.values())

    def terms(self, point: Point, data: Mapping[str, Array] | None = None) -> dict[str, Array]:
        """Return each variable's and Potential's terms, for the model's data or other `data`."""
        values = {**self._data, **(data or {}), **point}
        arguments = [np.asarray(values[each.name], each.dtype) for each in self._slots]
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
