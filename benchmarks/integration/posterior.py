"""A posterior with a known evidence, known moments and an exact sampler.

On the unconstrained scale it is a mixture of affine images of one `Latent`, averaged over some
permutations of the coordinates. A bounded parameter depends on at most four independent latent
entries, so a product Gauss rule gives its moments. A real one may depend on all of them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .latent import Latent
from .operations import NUMPY, Array, Operations
from .reference import Reference
from .variables import Variable

ORDER = 32


@dataclass(frozen=True)
class Component:
    weight: float
    location: Array
    matrix: Array

    @cached_property
    def _inverse(self) -> tuple[Array, float]:
        return np.linalg.inv(self.matrix).T, np.log(self.weight) - np.linalg.slogdet(self.matrix)[1]

    def standardise(self, free: Any) -> tuple[Any, float]:
        """Return the latent values, and the log of the weight times the Jacobian."""
        inverse, constant = self._inverse
        return (free - self.location) @ inverse, constant


@dataclass(frozen=True)
class Posterior:
    variables: tuple[Variable, ...]
    latent: Latent
    modes: tuple[Component, ...]
    # Orders of the coordinates that the density does not tell apart, the identity among them.
    permutations: tuple[Array, ...]
    log_evidence: float

    @property
    def size(self) -> int:
        return len(self.latent.depths)

    @cached_property
    def components(self) -> list[Component]:
        return [
            Component(mode.weight / len(self.permutations), mode.location[p], mode.matrix[p])
            for mode in self.modes
            for p in self.permutations
        ]

    def component_logs(self, free: Any, ops: Operations = NUMPY) -> Any:
        """Return each component's weighted log density on the unconstrained scale, on axis 0."""
        values, constants = zip(*(each.standardise(free) for each in self.components), strict=True)
        logs = self.latent.log_density(ops.module.stack(values), ops)
        return (logs.T + np.array(constants)).T

    def unconstrain(self, values: dict[str, Any], ops: Operations = NUMPY) -> tuple[Any, Any]:
        parts = [variable.unconstrain(values[variable.name], ops) for variable in self.variables]
        order = np.argsort(np.concatenate([variable.places for variable in self.variables]))
        free = ops.module.concatenate([part for part, _ in parts], axis=-1)[..., order]
        return free, sum(log_jacobian for _, log_jacobian in parts)

    def constrain(self, free: Array) -> dict[str, Array]:
        return {each.name: each.constrain(free[:, each.places]) for each in self.variables}

    def log_density(self, values: dict[str, Any], ops: Operations = NUMPY) -> Any:
        """Return the log of prior times likelihood, at a point or a batch of them."""
        free, log_jacobian = self.unconstrain(values, ops)
        return ops.logsumexp(self.component_logs(free, ops)) + log_jacobian + self.log_evidence

    def sample_free(self, count: int, rng: np.random.Generator) -> Array:
        free = self.latent.sample(count, rng)
        weights = [each.weight for each in self.components]
        chosen = rng.choice(len(weights), size=count, p=weights)
        for index, each in enumerate(self.components):
            free[chosen == index] = each.location + free[chosen == index] @ each.matrix.T
        return free

    def reference(self, order: int = ORDER) -> Reference:
        weights = np.array([each.weight for each in self.components])
        means, sds = {}, {}
        for variable in self.variables:
            moments = np.array(
                [m for mode in self.modes for m in self._permuted_moments(variable, mode, order)]
            )
            mean = means[variable.name] = weights @ moments[:, 0]
            sds[variable.name] = np.sqrt(weights @ (moments[:, 1] + (moments[:, 0] - mean) ** 2))
        return Reference(self.log_evidence, means, sds)

    def _permuted_moments(self, variable: Variable, mode: Component, order: int) -> list[Array]:
        places = variable.places
        if not variable.entrywise:
            return [self._by_rule(variable, mode, places, order)] * len(self.permutations)
        moments = np.zeros((2, self.size))
        if variable.name == "real":
            mean, covariance = self.latent.moments(order)
            moments[0] = mode.location + mode.matrix @ mean
            moments[1] = np.diag(mode.matrix @ covariance @ mode.matrix.T)
        else:
            for place in places[:, None]:
                moments[:, place] = self._by_rule(variable, mode, place, order)
        return [moments[:, p[places]] for p in self.permutations]

    def _by_rule(self, variable: Variable, mode: Component, places: Array, order: int) -> Array:
        """Return the means and variances of the entries at these places."""
        rows = mode.matrix[places]
        used = np.flatnonzero(rows.any(axis=0))
        nodes, weights = self.latent.gauss_rule(used, order)
        values = variable.constrain(mode.location[places] + nodes @ rows[:, used].T)
        mean = weights @ values
        return np.array([mean, weights @ (values - mean) ** 2])
