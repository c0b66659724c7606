"""Whether a variable is independent of the rest, so that its conditional is its marginal."""

import numpy as np

from analytic.numerics.tolerances import rounding
from analytic.probing.points import Probes, cycled, tame
from analytic.spec import Array
from analytic.spec.density import Density, Point, Points, count_of, joined, repeated

_FEWEST_SHOWN = 8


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

    @property
    def epsilon(self) -> float:
        return self._whole.epsilon


@np.errstate(all="ignore")
def separates(
    density: Density,
    name: str,
    probes: Probes,
    base: Point,
    rng: np.random.Generator,
    *,
    by_entry: bool,
) -> bool:
    """Whether the log density is shown to be a term in `name` plus a term in the other variables.

    With `by_entry`, its entries must also separate from each other. `base` has a positive density.
    """
    if len(density.variables) == 1 and not by_entry:
        return True
    far = tame(probes.far, density.variables)
    typical = cycled(probes.bulk, count_of(far))
    # Every far value of either side meets an ordinary value of the other.
    crossed = [{**far, name: typical[name]}, {**typical, name: far[name]}]
    points = joined(probes.bulk, far, *(crossed if len(density.variables) > 1 else ()))
    count = count_of(points)
    # Any two entries land on different sides of a random split half of the time.
    moved = rng.random(points[name].shape) < 0.5 if by_entry else np.array(True)
    own = repeated(base, count) | {name: np.where(moved, points[name], base[name])}
    rest = {**points, name: np.where(moved, base[name], points[name])}
    corners = [
        density.log_density_and_size(each) for each in (points, own, rest, repeated(base, 1))
    ]
    (both, first, second, neither), sizes = zip(*corners, strict=True)

    alive = np.isfinite(first) & np.isfinite(second)
    if np.any(alive != np.isfinite(both)) or alive.sum() < _FEWEST_SHOWN:
        return False
    mixed_differences = np.abs(both - first - second + neither)
    return bool(np.all((mixed_differences <= rounding(sum(sizes), density.epsilon))[alive]))
