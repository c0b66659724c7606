"""Other models that are made from a `Target`, in any language."""

from dataclasses import replace

import numpy as np

from analytic.derivation.posterior import JointPosterior
from analytic.numerics.batches import batches
from analytic.probing.held import Held
from analytic.probing.support import with_bounds
from analytic.spec import Array
from analytic.spec.density import Point, Points, count_of, repeated, take
from validation.targets.target import Observed, Target


class Given(Held, Target):
    """A target with some variables fixed at `state`. `scattered` are points of the others."""

    def __init__(self, whole: Target, state: Point, scattered: Points) -> None:
        super().__init__(whole, list(scattered), state)
        self._scattered, self.language, self.overhead = scattered, whole.language, whole.overhead

    def scatter(self, count: int, rng: np.random.Generator) -> Points:
        return take(self._scattered, rng.permutation(count_of(self._scattered))[:count])


class Replicated(Target):
    """A target with one more unknown, `name`: a replicate of one unit of an observed variable.

    Its marginal posterior is the predictive. `scattered` are points of the target. The bounds
    that its `posterior` has shown are declared, since beside a replicate they are harder to find.
    """

    def __init__(
        self,
        whole: Target,
        posterior: JointPosterior,
        observed: Observed,
        unit: tuple[int, ...],
        name: str,
        scattered: Points,
    ) -> None:
        self._whole, self._observed, self._unit, self._name = whole, observed, unit, name
        self._scattered = scattered
        self.language, self.overhead = whole.language, whole.overhead
        low, high = (bound[unit] for bound in observed.variable.bounds)
        variable = replace(observed.variable, shape=low.shape, low=low, high=high, coords={})
        self.variables = {**with_bounds(whole.variables, posterior.bounds), name: variable}
        self.start = {**posterior.whole.base, name: np.asarray(observed.data[unit], dtype=float)}
        start = repeated(self.start, 1)
        self.cost = whole.cost + observed.log_likelihoods(start, start[name])[0].size

    def log_density(self, points: Points) -> Array:
        return self.log_density_and_size(points)[0]

    @np.errstate(all="ignore")
    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        logs, sizes = self._whole.log_density_and_size(points)
        blocks = batches(count_of(points), self.cost)
        own, own_sizes = np.concatenate([self._terms(take(points, b)) for b in blocks], axis=1)
        return np.where(logs == -np.inf, -np.inf, logs + own), sizes + own_sizes

    def _terms(self, points: Points) -> Array:
        if not count_of(points):
            return np.zeros((2, 0))
        units = self._observed.data.shape[: len(self._unit)]
        columns = self._observed.log_likelihoods(points, points[self._name])
        spread = (np.broadcast_to(column, (len(column), *units)) for column in columns)
        return np.array([np.moveaxis(column, 0, -1)[self._unit] for column in spread])

    def scatter(self, count: int, rng: np.random.Generator) -> Points:
        points = take(self._scattered, rng.permutation(count_of(self._scattered))[:count])
        return repeated(self.start, count_of(points)) | points
