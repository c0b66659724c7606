"""Stan's own transforms of a program's parameters."""

from collections.abc import Sequence

import numpy as np

from analytic.spec.density import Points, Transform, count_of
from validation.targets.stan.model import Shapes, StanModel, as_rows, from_rows, size_of


class StanTransform(Transform):
    """Where Stan refuses a point, all the results are NaN.

    `shapes` has the parameters that are not empty, and `constrained` all that Stan transforms.
    """

    def __init__(self, model: StanModel, shapes: Shapes, constrained: Sequence[str]) -> None:
        self._model, self._shapes, self._constrained = model, shapes, constrained
        self._free = {name: (int(np.sum(model.owners == name)),) for name in shapes}
        self.start = {name: np.zeros(shape) for name, shape in self._free.items()}

    def constrained(self, free: Points) -> Points:
        rows = self._model.rows("constrain", as_rows(free, self._free), size_of(self._shapes))
        return from_rows(rows, self._shapes)

    def unconstrained(self, points: Points) -> Points:
        rows = self._model.rows("unconstrain", as_rows(points, self._shapes), size_of(self._free))
        return from_rows(rows, self._free)

    def log_jacobians(self, free: Points) -> Points:
        rows = self._model.rows("log_jacobians", as_rows(free, self._free), len(self._constrained))
        logs = dict(zip(self._constrained, rows.T, strict=True))
        return {name: logs.get(name, np.zeros(count_of(free))) for name in self._shapes}
