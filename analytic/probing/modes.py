"""Finds one mode of a density and the spread around it, to centre the test points on.

From a start that may be far off in many coordinates, `find_mode` first follows the signs of the
gradient (Rprop; Riedmiller and Braun, 1993), and then takes Newton steps if the Hessian is
affordable. It scales to large models. `multistart` finds all the modes of a small one.
"""

from dataclasses import dataclass

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.numerics.matrices import correlation
from analytic.numerics.tolerances import NEGLIGIBLE_MASS, rounding
from analytic.probing.ascent import NEGLIGIBLE_RISE, climb
from analytic.spec import Array
from analytic.spec.density import Density, Point, Points, joined, repeated, take

_MOST_SIGN_STEPS = 200
# With more coordinates, building the model's gradient is cheaper than taking differences.
_MOST_DIFFERENCED = 6
_MOST_IN_A_HESSIAN = 100
# Points times the cost of one.
_EFFORT = 2e8
_WIDEST = 1e30
# A Normal's fall goes as the square of the step, so a width is corrected by nearly its root.
_WIDTH_POWER = 0.4
# A width, relative to the position, at which few digits are left.
_FUNNEL_WIDTH = 1e-13
_OFF_AXIS_WIDTHS = 0.1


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


@np.errstate(all="ignore")
def _lower_bounds(density: Density, points: Points) -> Array:
    """Return lower bounds on the log density, since rounding can make a far point look high."""
    logs, sizes = density.log_density_and_size(points)
    bounds = logs - rounding(sizes, density.epsilon)
    return np.where(np.isfinite(bounds), bounds, -np.inf)


def highest(density: Density, points: Points) -> Point | None:
    """Return the highest of the points, unless the density is zero at all of them."""
    logs = _lower_bounds(density, points)
    return take(points, int(logs.argmax())) if np.isfinite(logs).any() else None


class _Unconstrained:
    """The log density on the unconstrained scale, with the discrete variables held at `base`."""

    def __init__(self, density: Density, base: Point) -> None:
        self._density, self._base = density, base
        self.coordinates = Coordinates(density.variables)
        size = self.coordinates.size
        self.has_gradient = size > _MOST_DIFFERENCED and bool(density.gradient(repeated(base, 1)))
        self.gradient_cost = density.cost * (6 if self.has_gradient else 2 * size)
        self.finds_boundaries = 8 * size * density.cost <= _EFFORT

    def points(self, free: Array) -> dict[str, Array]:
        return repeated(self._base, len(free)) | self.coordinates.to_points(free)

    def safe_log_density(self, free: Array) -> Array:
        logs = _lower_bounds(self._density, self.points(free))
        return np.where(np.isfinite(logs), logs + self.coordinates.log_jacobian(free), -np.inf)

    def gradients(self, free: Array) -> Array:
        return self.coordinates.pull_back(free, self._density.gradient(self.points(free)) or {})

    def gradient_at(self, position: Array, steps: Array) -> Array:
        """Return the gradient at one position, or else central differences over `steps`."""
        if self.has_gradient:
            return self.gradients(position[None])[0]
        above, below = np.split(
            self.safe_log_density(position + np.r_[np.diag(steps), -np.diag(steps)]), 2
        )
        return (above - below) / (2 * steps)


@np.errstate(all="ignore")
def find_mode(density: Density, start: Point, usual: Point | None = None) -> Mode | None:
    """Climb from `start`, where the density is positive.

    There is no mode if the climb runs down a funnel: to no digits, or to less mass than there is
    at a `usual` point, which by default is the start.
    """
    usual, start = usual or start, _best_integers(density, start)
    surface = _Unconstrained(density, start)
    free = np.nan_to_num(surface.coordinates.to_free(repeated(start, 1))[0], posinf=30, neginf=-30)
    if not len(free):
        return Mode(start, free, free, None)
    free = _follow_signs(surface, free)
    widths, downhill = _widths(surface, free)
    covariance = None
    affordable = 16 * len(free) * surface.gradient_cost <= _EFFORT
    # The bijectors of simplices and matrices leave no narrow ridges.
    boxes = any(variable.support == "box" for variable in density.variables.values())
    if len(free) <= _MOST_IN_A_HESSIAN and affordable and boxes and not downhill.any():
        gradient = surface.gradients if surface.has_gradient else None
        free, basis, concave = climb(surface.safe_log_density, free, np.diag(widths), gradient)
        covariance = basis @ basis.T if concave else None
    point = _best_integers(density, take(surface.points(free[None]), 0))
    if not np.isfinite(density.log_density(repeated(point, 1))[0]):
        point = start
    mode = Mode(point, widths, downhill, covariance, surface.finds_boundaries or not downhill.any())
    return None if _in_a_funnel(density, mode, usual) else mode


def _in_a_funnel(density: Density, mode: Mode, usual: Point) -> bool:
    """Whether the mode is narrower than rounding, or has far less mass than the `usual` point."""
    surface = _Unconstrained(density, mode.point)
    free = surface.coordinates.to_free(joined(repeated(mode.point, 1), repeated(usual, 1)))
    if np.any(mode.widths < _FUNNEL_WIDTH * np.abs(free[0])):
        return True
    # On a funnel's axis the density has no bound, so it is taken a little to the side.
    steps = np.random.default_rng(0).uniform(
        -_OFF_AXIS_WIDTHS, _OFF_AXIS_WIDTHS, (8, free.shape[1])
    )
    masses = []
    for centre, widths in zip(free, (mode.widths, _widths(surface, free[1])[0]), strict=True):
        masses.append(
            surface.safe_log_density(centre + steps * widths).max() + np.log(widths).sum()
        )
    return bool(-np.inf < masses[0] < masses[1] - NEGLIGIBLE_MASS)


def _best_integers(density: Density, point: Point) -> Point:
    """Move each discrete variable by steps of every size, for as long as that helps."""
    jumps = np.r_[0, 2.0 ** np.arange(40), -(2.0 ** np.arange(40))]
    for name in (name for name, variable in density.variables.items() if variable.discrete):
        for _ in range(40):
            values = np.add.outer(jumps, point[name])
            values = np.unique(np.clip(values, *density.variables[name].bounds), axis=0)
            logs = density.log_density(repeated(point, len(values)) | {name: values})
            best = values[np.nan_to_num(logs, nan=-np.inf, posinf=-np.inf).argmax()]
            if np.array_equal(best, point[name]):
                break
            point = {**point, name: best}
    return point


def _follow_signs(surface: _Unconstrained, free: Array) -> Array:
    """Give each coordinate a step that doubles while its gradient keeps its sign, and else shrinks.

    That needs no units, and takes a few dozen steps to cross sixteen orders of magnitude.
    """
    steps, previous = np.maximum(0.1 * np.abs(free), 0.1), np.zeros(len(free))
    log_here = surface.safe_log_density(free[None])[0]
    for _ in range(int(np.clip(_EFFORT / surface.gradient_cost, 20, _MOST_SIGN_STEPS))):
        gradient = surface.gradient_at(free, steps)
        signs = np.nan_to_num(np.sign(gradient))
        turned = (signs * previous < 0) | np.isnan(gradient)
        steps = np.minimum(steps * np.select([turned, signs * previous > 0], [0.4, 2], 1), _WIDEST)
        moves = np.where(turned, 0, signs * steps)
        reached = surface.safe_log_density((free + moves)[None])[0]
        if reached == -np.inf and len(free) > 1 and surface.finds_boundaries:
            # One entry that meets a boundary must not hold the others back.
            turned |= surface.safe_log_density(free + np.diag(moves)) == -np.inf
            steps, moves = np.where(turned, steps / 2, steps), np.where(turned, 0, moves)
            reached = surface.safe_log_density((free + moves)[None])[0]
        # Steps that still grow may be far too short, and so promise little.
        settling = turned.any() or reached <= log_here
        if np.all(np.abs(gradient) * steps < NEGLIGIBLE_RISE) and settling:
            break
        if reached >= log_here:
            free, log_here, previous = free + moves, reached, np.where(turned, 0, signs)
        else:
            steps, previous = steps / 2, np.zeros(len(free))
            if np.all(steps <= 4 * np.spacing(np.abs(free))):
                break
    return free


def _widths(surface: _Unconstrained, free: Array) -> tuple[Array, Array]:
    """Return each coordinate's width, over which the density halves or ends, and `downhill`."""
    widths = np.maximum(0.01 * np.abs(free), 0.01)
    gradient = surface.gradient_at(free, 1e-6 * widths)
    # An infinite gradient is a boundary at the point itself, and the mass lies on its high side.
    downhill = np.where(np.isinf(gradient), np.sign(gradient), np.where(gradient > 0, -1.0, 1.0))
    powers, last = np.full(len(free), _WIDTH_POWER), np.ones(len(free))
    for _ in range(30):
        later = surface.gradient_at(free + downhill * widths, 1e-3 * widths)
        fall = np.nan_to_num(np.abs(later) * widths, nan=1e4, posinf=1e4)
        if np.all((fall > 0.3) & (fall < 3)):
            break
        # Where a boundary comes before the fall, a width would swing across it for ever.
        powers = np.where(
            (fall - 1) * (last - 1) < 0, powers / 2, np.minimum(1.5 * powers, _WIDTH_POWER)
        )
        widths, last = np.minimum(widths * np.clip(fall, 1e-4, 1e4) ** -powers, _WIDEST), fall
    with_bounds = surface.safe_log_density((free - downhill * widths)[None])[0] == -np.inf
    return widths, downhill * with_bounds
