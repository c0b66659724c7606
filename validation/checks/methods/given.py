"""A model with some of its variables held fixed, in any language."""

import numpy as np

from analytic.spec import Array
from analytic.spec.density import Point, Points, count_of, repeated, take
from validation.targets.target import Target


class Given(Target):
    """The target of the variables in `scattered`, which are points of them, given a `state`."""

    def __init__(self, whole: Target, state: Point, scattered: Points) -> None:
        self._whole, self._state, self._scattered = whole, state, scattered
        self.variables = {name: whole.variables[name] for name in scattered}
        self.start = {name: state[name] for name in scattered}
        self.language, self.cost, self.overhead = whole.language, whole.cost, whole.overhead

    def _filled(self, points: Points) -> Points:
        return {**repeated(self._state, count_of(points)), **points}

    def log_density(self, points: Points) -> Array:
        return self._whole.log_density(self._filled(points))

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        return self._whole.log_density_and_size(self._filled(points))

    def gradient(self, points: Points) -> Points | None:
        return self._whole.gradient(self._filled(points))

    def range_errors(self, points: Points) -> int | None:
        return self._whole.range_errors(self._filled(points))

    @property
    def epsilon(self) -> float:
        return self._whole.epsilon

    def scatter(self, count: int, rng: np.random.Generator) -> Points:
        return take(self._scattered, rng.permutation(count_of(self._scattered))[:count])
