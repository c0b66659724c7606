"""Finds where a model's own mass lies, at any scale and without help from a claim."""

from dataclasses import dataclass

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.numerics.matrices import correlation
from analytic.numerics.tolerances import rounding
from analytic.spec import Array
from analytic.spec.density import Density, Point, Points, repeated, take

# With more numbers than this, building the gradient is cheaper than taking differences.
_MOST_DIFFERENCED = 6
_MOST_IN_A_HESSIAN = 100
_MOST_STEPS, _NEWTON_STEPS = 200, 8
# Points times the cost of one.
_EFFORT = 2e8
# A rise in the log density that no longer matters to where its mass lies.
_SETTLED = 0.01
_WIDEST = 1e30
_MULTIPLES = 2.0 ** np.arange(-6, 4)


@dataclass(frozen=True, eq=False)
class Mode:
    """A high point, and the density's extent around it in `Coordinates`.

    Attributes
    ----------
    downhill
        The side on which the mass lies, for a coordinate that has met a boundary; else 0.
    covariance
        The inverse of the curvature, if there are few coordinates and it is positive.
    reached
        False if the climb met more boundaries than it could afford to tell apart.
    """

    point: Point
    widths: Array
    downhill: Array
    covariance: Array | None
    reached: bool = True

    @property
    def condition(self) -> float:
        return 1.0 if self.covariance is None else np.linalg.cond(correlation(self.covariance))


class _Surface:
    """The log density on the unconstrained scale, with the other variables held at `base`."""

    def __init__(self, density: Density, base: Point) -> None:
        self._density, self._base = density, base
        self.coordinates = Coordinates(density.variables)
        self._has_gradient = self.coordinates.size > _MOST_DIFFERENCED and bool(
            density.gradient(repeated(base, 1))
        )
        self.gradient_cost = density.cost * (6 if self._has_gradient else 2 * self.coordinates.size)
        self.finds_boundaries = self.coordinates.size * density.cost <= _EFFORT / _NEWTON_STEPS

    def points(self, free: Array) -> dict[str, Array]:
        return repeated(self._base, len(free)) | self.coordinates.to_points(free)

    def heights(self, free: Array) -> Array:
        """Return lower bounds, since rounding can make a far point look high."""
        heights, sizes = self._density.log_density_and_size(self.points(free))
        heights = (
            heights - rounding(sizes, self._density.epsilon) + self.coordinates.log_jacobian(free)
        )
        return np.where(np.isfinite(heights), heights, -np.inf)

    def gradients(self, free: Array, steps: Array) -> Array:
        """Return the gradient at each row of `free`, or else central differences over `steps`."""
        if self._has_gradient:
            return self.coordinates.pull_back(free, self._density.gradient(self.points(free)) or {})
        moves = np.diag(steps)
        around = np.concatenate([free[:, None] + moves, free[:, None] - moves], axis=1)
        above, below = np.split(self.heights(np.concatenate(around)).reshape(len(free), -1), 2, 1)
        return (above - below) / (2 * steps)


@np.errstate(all="ignore")
def highest(density: Density, points: Points) -> Point | None:
    """Return the point that is highest beyond doubt: rounding can make a far point look high."""
    heights, sizes = density.log_density_and_size(points)
    if not np.isfinite(heights).any():
        return None
    at_least = heights - rounding(sizes, density.epsilon)
    return take(points, int(np.where(np.isfinite(at_least), at_least, -np.inf).argmax()))


@np.errstate(all="ignore")
def find_mode(density: Density, start: Point) -> Mode:
    """Climb from `start`, where the density is positive."""
    start = _best_integers(density, start)
    surface = _Surface(density, start)
    free = np.nan_to_num(surface.coordinates.to_free(repeated(start, 1))[0], posinf=30, neginf=-30)
    if not len(free):
        return Mode(start, free, free, None)
    free = _climb(surface, free)
    widths, downhill = _widths(surface, free)
    covariance = None
    affordable = 2 * len(free) * surface.gradient_cost <= _EFFORT / _NEWTON_STEPS
    # The bijectors of simplices and matrices leave no narrow ridges.
    boxes = any(variable.support == "box" for variable in density.variables.values())
    if len(free) <= _MOST_IN_A_HESSIAN and affordable and boxes and not downhill.any():
        free, covariance = _newton(surface, free, widths)
    point = _best_integers(density, take(surface.points(free[None]), 0))
    if not np.isfinite(density.log_density(repeated(point, 1))[0]):
        point = start
    return Mode(point, widths, downhill, covariance, surface.finds_boundaries or not downhill.any())


def _best_integers(density: Density, point: Point) -> Point:
    """Move each discrete variable by steps of every size, for as long as that helps."""
    jumps = np.r_[0, 2.0 ** np.arange(40), -(2.0 ** np.arange(40))]
    for name in (name for name, variable in density.variables.items() if variable.discrete):
        for _ in range(40):
            values = np.add.outer(jumps, point[name])
            values = np.unique(np.clip(values, *density.variables[name].bounds), axis=0)
            heights = density.log_density(repeated(point, len(values)) | {name: values})
            best = values[np.nan_to_num(heights, nan=-np.inf, posinf=-np.inf).argmax()]
            if np.array_equal(best, point[name]):
                break
            point = {**point, name: best}
    return point


def _climb(surface: _Surface, free: Array) -> Array:
    """Follow only the signs of the gradients, each with a step that doubles or halves (Rprop).

    That needs no units, and takes a few dozen steps to cross sixteen orders of magnitude.
    """
    steps, previous = np.maximum(0.1 * np.abs(free), 0.1), np.zeros(len(free))
    height = surface.heights(free[None])[0]
    for _ in range(int(np.clip(_EFFORT / surface.gradient_cost, 20, _MOST_STEPS))):
        gradients = surface.gradients(free[None], steps)[0]
        signs = np.nan_to_num(np.sign(gradients))
        turned = (signs * previous < 0) | np.isnan(gradients)
        steps = np.minimum(steps * np.select([turned, signs * previous > 0], [0.4, 2], 1), _WIDEST)
        moves = np.where(turned, 0, signs * steps)
        reached = surface.heights((free + moves)[None])[0]
        if reached == -np.inf and len(free) > 1 and surface.finds_boundaries:
            # One entry that meets a boundary must not hold the others back.
            turned |= surface.heights(free + np.diag(moves)) == -np.inf
            steps, moves = np.where(turned, steps / 2, steps), np.where(turned, 0, moves)
            reached = surface.heights((free + moves)[None])[0]
        # Steps that still grow may be far too short, and so promise little.
        settling = turned.any() or reached <= height
        if np.all(np.abs(gradients) * steps < _SETTLED) and settling:
            break
        if reached >= height:
            free, height, previous = free + moves, reached, np.where(turned, 0, signs)
        else:
            steps, previous = steps / 2, np.zeros(len(free))
            if np.all(steps <= 4 * np.spacing(np.abs(free))):
                break
    return free


def _widths(surface: _Surface, free: Array) -> tuple[Array, Array]:
    """Return the step along each coordinate over which the density falls by about a half."""
    widths = np.maximum(0.01 * np.abs(free), 0.01)
    gradients = surface.gradients(free[None], 1e-6 * widths)[0]
    # An infinite gradient is a boundary at the point itself, and the mass lies on its high side.
    downhill = np.where(np.isinf(gradients), np.sign(gradients), np.where(gradients > 0, -1.0, 1.0))
    for _ in range(30):
        later = surface.gradients((free + downhill * widths)[None], 1e-3 * widths)[0]
        fall = np.nan_to_num(np.abs(later) * widths, nan=1e4, posinf=1e4)
        if np.all((fall > 0.3) & (fall < 3)):
            break
        widths = np.minimum(widths * np.clip(fall, 1e-4, 1e4) ** -0.4, _WIDEST)
    with_bounds = surface.heights((free - downhill * widths)[None])[0] == -np.inf
    return widths, downhill * with_bounds


def _newton(surface: _Surface, free: Array, widths: Array) -> tuple[Array, Array | None]:
    """Cross what is left of a narrow ridge, along which single coordinates make no headway."""
    covariance, moves = None, np.diag(widths) / 10
    for _ in range(_NEWTON_STEPS):
        around = np.r_[free[None], free + moves, free - moves]
        gradients = surface.gradients(around, widths / 10) * widths
        above, below = np.split(gradients[1:], 2)
        curvature = 5 * (below - above)
        if not np.isfinite(gradients).all():
            break
        values, axes = np.linalg.eigh((curvature + curvature.T) / 2)
        inverse = (axes / np.maximum(np.abs(values), 1e-14)) @ axes.T
        covariance = inverse * np.outer(widths, widths) if values.min() > 0 else None
        trials = free + np.outer(np.r_[0, _MULTIPLES], widths * (inverse @ gradients[0]))
        heights = surface.heights(trials)
        free = trials[heights.argmax()]
        if heights.max() - heights[0] < _SETTLED:
            break
    return free, covariance
