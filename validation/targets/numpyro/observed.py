"""An observed site of a NumPyro model, and replicates of it.

The model runs on its own data, which later sites may read.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from analytic.spec import Array
from analytic.spec.density import Points, count_of
from validation.targets.numpyro.model import NumPyroModel, Values
from validation.targets.numpyro.supports import drawn, is_censored
from validation.targets.target import Observed


class NumPyroObserved(Observed):
    def __init__(self, model: NumPyroModel, name: str) -> None:
        site, self.variable = model.origin[name], model.declared[name]
        self.data = np.broadcast_to(np.asarray(site["value"]), self.variable.shape)
        self.normalised = name not in model.irregularities and not is_censored(site)
        self.unit_shape = tuple(site["fn"].event_shape) if self.normalised else None

        def terms(point: Values, value: Any) -> Any:
            distribution = model.at(point)[name]["fn"]
            logs = jnp.where(distribution.support(value), distribution.log_prob(value), -jnp.inf)
            return jnp.array(logs, ndmin=self.data.ndim - distribution.event_dim)

        def replicate(point: Values, seed: Any) -> Any:
            return drawn(model.at(point)[name], jax.random.key(seed)).ravel()

        self._terms, self._replicates = model.batched(terms), model.batched(replicate)

    @np.errstate(invalid="ignore")
    def log_likelihoods(self, points: Points, values: Array) -> tuple[Array, Array]:
        terms = self._terms(points, values.astype(int if self.variable.discrete else float))
        return terms, np.abs(terms)

    def simulate(self, points: Points, entries: Array, rng: np.random.Generator) -> Array | None:
        seeds = rng.integers(2**63, size=count_of(points))
        try:
            return self._replicates(points, seeds)[:, entries].astype(float)
        except NotImplementedError:
            return None
