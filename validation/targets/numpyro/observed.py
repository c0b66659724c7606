"""An observed site of a NumPyro model, and replicates of it.

The model runs on its own data, which later sites may read.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np

from analytic.spec import Array
from analytic.spec.density import Points
from validation.targets.numpyro.model import NumPyroModel, Values
from validation.targets.numpyro.supports import is_censored
from validation.targets.target import Draw, Observed


class NumPyroObserved(Observed):
    def __init__(self, model: NumPyroModel, name: str, draw: Draw) -> None:
        site, self.variable = model.origin[name], model.declared[name]
        self.data = np.broadcast_to(np.asarray(site["value"]), self.variable.shape)
        self.normalised = name not in model.irregularities and not is_censored(site)
        self.unit_shape = tuple(site["fn"].event_shape) if self.normalised else None

        def terms(point: Values, value: Any) -> Any:
            distribution = model.at(point)[name]["fn"]
            logs = jnp.where(distribution.support(value), distribution.log_prob(value), -jnp.inf)
            return jnp.array(logs, ndmin=self.data.ndim - distribution.event_dim)

        self._terms, self._draw = model.batched(terms), draw

    @np.errstate(invalid="ignore")
    def log_likelihoods(self, points: Points, values: Array) -> tuple[Array, Array]:
        terms = self._terms(points, values.astype(int if self.variable.discrete else float))
        return terms, np.abs(terms)
