"""NumPyro's own transforms of a model's variables: `biject_to` of each support."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import biject_to
from numpyro.distributions.transforms import IdentityTransform

from analytic.spec.density import Points, Transform
from validation.targets.numpyro.model import NumPyroModel, Site, Values, batched


class NumPyroTransform(Transform):
    """`sites` are those of the free variables at the origin, and `cost` is the model's."""

    def __init__(self, model: NumPyroModel, sites: Mapping[str, Site], cost: int) -> None:
        self._model = model
        with jax.enable_x64():
            self.start = {name: _start(site) for name, site in sites.items()}
        self._types = {name: site["value"].dtype for name, site in sites.items()}
        self._backward = batched(self._values, cost, often=False)
        self._forward = batched(self._free, cost, often=False)
        self._jacobians = batched(self._log_jacobians, cost)

    def _sites(self, free: Values) -> dict[str, Site]:
        def choose(site: Site) -> Any:
            return _bijection(site)(free[site["name"]]) if site["name"] in free else None

        return self._model.sites(choose)

    def _values(self, free: Values) -> Values:
        sites = self._sites(free)
        return {name: sites[name]["value"].astype(float) for name in free}

    def _free(self, point: Values) -> Values:
        sites = self._model.at(point)
        return {name: _bijection(sites[name]).inv(point[name]).astype(float) for name in point}

    def _log_jacobians(self, free: Values) -> Values:
        sites = self._sites(free)
        logs = {
            n: _bijection(sites[n]).log_abs_det_jacobian(free[n], sites[n]["value"]) for n in free
        }
        return {name: jnp.sum(each).astype(float) for name, each in logs.items()}

    def _typed(self, points: Points) -> Points:
        """An integer may serve the model as an index."""
        return {name: np.asarray(points[name]).astype(kind) for name, kind in self._types.items()}

    def constrained(self, free: Points) -> Points:
        return self._backward(self._typed(free))

    def unconstrained(self, points: Points) -> Points:
        return self._forward(self._typed(points))

    def log_jacobians(self, free: Points) -> Points:
        return self._jacobians(self._typed(free))


def _bijection(site: Site) -> Any:
    support = site["fn"].support
    return IdentityTransform() if support.is_discrete else biject_to(support)


def _start(site: Site) -> Any:
    if site["fn"].support.is_discrete:
        return np.asarray(site["value"], dtype=float)
    return np.zeros(_bijection(site).inverse_shape(site["value"].shape))
