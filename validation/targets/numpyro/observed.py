"""An observed site of a NumPyro model, and replicates of it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, count_of
from validation.targets.numpyro.model import NumPyroModel, Site, Values, batched, drawn, unwrapped
from validation.targets.numpyro.supports import irregularity
from validation.targets.target import Observed


class NumPyroObserved(Observed):
    """`typed` gives points the types that the model expects, and `cost` is the model's."""

    def __init__(
        self,
        model: NumPyroModel,
        site: Site,
        variable: FreeVariable,
        typed: Callable[[Points], Points],
        cost: int,
    ) -> None:
        self._model, self._name, self._variable, self._typed = model, site["name"], variable, typed
        self.data = np.broadcast_to(np.asarray(site["value"]), variable.shape)
        censored = "Censored" in type(unwrapped(site["fn"])).__name__
        self.normalised = not irregularity(site) and not censored
        self._unit = tuple(site["fn"].event_shape)
        self._likelihoods, self._replicates = batched(self._terms, cost), batched(self._draw, cost)

    @property
    def variable(self) -> FreeVariable:
        return self._variable

    @property
    def unit_shape(self) -> tuple[int, ...] | None:
        return self._unit if self.normalised else None

    def _terms(self, row: Values) -> Any:
        # The model runs on its own data, which later sites may read.
        point = {name: value for name, value in row.items() if name != self._name}
        distribution, value = self._model.at(point)[self._name]["fn"], row[self._name]
        terms = jnp.where(distribution.support(value), distribution.log_prob(value), -jnp.inf)
        return jnp.array(terms, ndmin=self.data.ndim - len(self._unit))

    @np.errstate(invalid="ignore")
    def log_likelihoods(self, points: Points, values: Array) -> tuple[Array, Array]:
        values = values.astype(int if self._variable.discrete else float)
        terms = self._likelihoods({**self._typed(points), self._name: values})
        return terms, np.abs(terms)

    def _draw(self, row: Values) -> Any:
        point = {name: value for name, value in row.items() if name != self._name}
        return drawn(self._model.at(point)[self._name], jax.random.key(row[self._name]))

    def simulate(self, points: Points, entries: Array, rng: np.random.Generator) -> Array | None:
        seeds = rng.integers(2**63, size=count_of(points))
        try:
            replicates = self._replicates({**self._typed(points), self._name: seeds})
        except NotImplementedError:
            return None
        return replicates.reshape(len(seeds), -1)[:, entries].astype(float)
