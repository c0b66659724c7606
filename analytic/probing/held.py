"""A density with some of its variables held fixed."""

from analytic.spec import Array
from analytic.spec.density import Density, Point, Points, count_of, repeated


class Held(Density):
    """A density of some variables, with the others held at their values in `base`."""

    def __init__(self, whole: Density, names: list[str], base: Point) -> None:
        self._whole, self._base = whole, base
        self.variables = {name: whole.variables[name] for name in names}
        self.start, self.cost = {name: base[name] for name in names}, whole.cost

    def _filled(self, points: Points) -> Points:
        return {**repeated(self._base, count_of(points)), **points}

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
