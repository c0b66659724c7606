"""Finds a density's mode and the spread around it, at any scale.

`climb` alternates line searches with Newton's method, which turns them to the principal axes.
From a start that may be far off in many coordinates, `find_mode` first follows the signs of the
gradient (Rprop; Riedmiller and Braun, 1993).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.numerics.matrices import correlation
from analytic.numerics.tolerances import NEGLIGIBLE_MASS, rounding
from analytic.spec import Array
from analytic.spec.density import Density, Point, Points, joined, repeated, take

#: From rows of coordinates to their log densities, or to their gradients.
type Surface = Callable[[Array], Array]

# A line is searched at these multiples of its direction: densely near 1, and from 1e-13 to 1e21.
_STEPS = np.r_[8.0 ** np.arange(-14, -2), 2.0 ** np.arange(-6, 10), 8.0 ** np.arange(4, 24)]
_MOST_ZOOMS, _MOST_SWEEPS, _MOST_SIGN_STEPS = 40, 12, 200
# With more coordinates than this, a sweep searches only along the Newton step.
_MOST_AXES_SEARCHED = 2
# With more than these, building the gradient is cheaper than differences, and a Hessian too large.
_MOST_DIFFERENCED, _MOST_IN_A_HESSIAN = 6, 100
# A rise in the log density that no longer matters to where its mass lies.
_SETTLED = 0.01
# Points times the cost of one.
_EFFORT = 2e8
_WIDEST = 1e30
# A width, relative to the position, at which few digits are left.
_FUNNEL_WIDTH = 1e-13
_BESIDE = 0.1
# Along a thin ridge that bends, each step gains little though the mode is far.
_STALLED, _MOST_STALLS = 1e-5, 3
#: A shallower dip in the log density does not separate two modes.
VALLEY = 0.3
# An ascent tries these multiples of its step, and takes differences over this share of an sd.
_LENGTHS, _DIFFERENCE, _MOST_ASCENTS = np.array([1 / 64, 1 / 8, 0.4, 1, 2.2, 6, 20]), 1e-3, 100


def _same_hill(logs: Array, start: int) -> Array:
    """Flag the points of a line that can be reached from `start` without a way down."""
    ahead, behind = (
        np.logical_and.accumulate(side > np.maximum.accumulate(side) - VALLEY)
        for side in (logs[start:], logs[start::-1])
    )
    return np.r_[behind[:0:-1], True, ahead[1:]]


def line_search(
    height: Surface, position: Array, direction: Array, *, local: bool = False
) -> tuple[Array, float]:
    """Return the highest point on a line, and the density's width there in units of `direction`.

    A `local` search crosses no valley.
    """
    steps, width = np.r_[-_STEPS[::-1], 0, _STEPS], 1.0
    for _ in range(_MOST_ZOOMS):
        logs = height(position + steps[:, None] * direction)
        logs = np.where(np.isnan(logs), -np.inf, logs)
        # On a plateau, stay near.
        within = _same_hill(logs, int(np.abs(steps).argmin())) | (not local)
        (high,) = np.nonzero(within & (logs >= logs[within].max() - 1e-3))
        best = high[np.abs(steps[high]).argmin()]
        position, steps = position + steps[best] * direction, steps - steps[best]
        fallen = logs < logs[best] - 0.5
        # At a boundary, only the side that has a density says how wide it is.
        sloping = fallen & np.isfinite(logs)
        distances = np.abs(steps[sloping if sloping.any() else fallen])
        width = float(min(distances, default=np.abs(steps).max()))
        sides = [max(best - 1, 0), min(best + 1, len(steps) - 1)]
        drops = logs[best] - logs[sides]
        resolved = np.all((drops < 0.5) | np.isinf(drops)) and np.any(drops < 0.5)
        if resolved or np.all(position + steps[sides[1]] / 16 * direction == position):
            break
        steps = np.r_[np.linspace(steps[sides[0]], 0, 13), np.linspace(0, steps[sides[1]], 13)[1:]]
    return position, width


def _derivatives(
    height: Surface, gradient: Surface | None, position: Array, basis: Array
) -> tuple[Array, Array]:
    """Return the gradient and the negated Hessian in `basis`, by central differences."""
    size, steps = len(position), basis.T / 2
    if gradient:
        slopes = gradient(position + np.r_[np.zeros((1, size)), steps, -steps]) @ basis
        curvature = slopes[1 + size :] - slopes[1 : 1 + size]
        return slopes[0], (curvature + curvature.T) / 2
    first, second = np.triu_indices(size, 1)
    steps = np.r_[steps, steps[first] + steps[second]]
    logs = height(position + np.r_[np.zeros((1, size)), steps, -steps])
    ahead, behind = np.split(logs[1:] - logs[0], 2)
    bends = -4 * (ahead + behind)
    curvature = np.diag(bends[:size])
    crossed = (bends[size:] - bends[first] - bends[second]) / 2
    curvature[first, second] = curvature[second, first] = crossed
    return (ahead - behind)[:size], curvature


def climb(
    height: Surface,
    position: Array,
    basis: Array,
    gradient: Surface | None = None,
    *,
    local: bool = False,
) -> tuple[Array, Array, bool]:
    """Go uphill from `position`, with the columns of `basis` as the first steps.

    Return the peak, a basis of principal axes that are one sd long, and whether the log density is
    concave there. If it is not, the basis has only the right orders of magnitude.
    """
    basis, top, concave = basis.copy(), -np.inf, False
    few = len(position) <= _MOST_AXES_SEARCHED
    for _ in range(_MOST_SWEEPS):
        for axis in range(len(position) if few else 0):
            position, width = line_search(height, position, basis[:, axis], local=local)
            basis[:, axis] *= width
        before, top = top, float(height(position[None])[0])
        if len(position) == 1 or not np.isfinite(top):
            return position, basis, bool(np.isfinite(top))
        slope, curvature = _derivatives(height, gradient, position, basis)
        whitened = True
        if concave := bool(np.isfinite(curvature).all()):
            values, axes = np.linalg.eigh(curvature)
            # Rounding may be all that there is of a faint curvature, so axes grow in stages.
            axes = axes / np.sqrt(np.clip(np.abs(values), 1e-4, 1e4))
            basis, concave, whitened = basis @ axes, values[0] > 0, few or abs(values[0]) > 1e-4
            if not few:
                position, _ = line_search(height, position, basis @ (slope @ axes), local=local)
        if top - before < _SETTLED and whitened:
            break
    return position, basis, concave


def ascend(
    height: Surface, starts: Array, basis: Array, arrived: Surface | None = None
) -> tuple[Array, Array]:
    """Climb from all the starts at once by BFGS, and return the ends and their heights.

    The columns of `basis` are about one sd long. A climb ends early where `arrived` is true.
    """
    count, size = starts.shape
    positions, tops = starts.copy(), height(starts) if count else np.zeros(0)
    inverses, slopes = np.tile(np.eye(size), (count, 1, 1)), np.zeros((count, size))
    steps, stalls, at_restart = np.zeros((count, size)), np.zeros(count), tops.copy()
    for _ in range(_MOST_ASCENTS + 10 * size):
        # A kink can leave a useless Hessian, so a climb starts afresh for as long as that helps.
        again = (stalls >= _MOST_STALLS) & (tops > at_restart + 1)
        inverses[again], steps[again], stalls[again] = np.eye(size), 0, 1
        at_restart[again] = tops[again]
        (k,) = np.nonzero((stalls < _MOST_STALLS) & np.isfinite(tops))
        if not len(k := k[~arrived(positions[k])] if arrived else k):
            break
        new = _slopes(height, positions[k], tops[k], basis, inverses[k])
        inverses[k], slopes[k] = _updated(inverses[k], steps[k], slopes[k] - new), new
        directions = np.matvec(inverses[k], new)
        best, lengths, reached = _step_lengths(height, positions[k], tops[k], directions, basis)
        stalls[k] = np.where(reached - tops[k] < _STALLED, stalls[k] + np.where(best, 1, 0.5), 0)
        steps[k], tops[k] = lengths[:, None] * directions, reached
        positions[k] += steps[k] @ basis.T
        # A best step at an end of the range shows that the scale is wrong.
        ends = [best == 0, lengths == _LENGTHS[-1]]
        inverses[k] *= np.select(ends, [_LENGTHS[0], _LENGTHS[-1]], 1)[:, None, None]
    return positions, tops


def _slopes(height: Surface, positions: Array, tops: Array, basis: Array, inverses: Array) -> Array:
    """Return gradients in `basis`, by differences along each climb's own principal axes."""
    variances, axes = np.linalg.eigh(inverses)
    lengths = _DIFFERENCE * np.sqrt(np.maximum(variances, 1e-14 * variances[:, -1:]))
    beside = positions[:, None] + lengths[..., None] * axes.mT @ basis.T
    rises = (
        height(beside.reshape(-1, len(basis))).reshape(positions.shape) - tops[:, None]
    ) / lengths
    return np.matvec(axes, np.where(np.isfinite(rises), rises, 0.0))


def _step_lengths(
    height: Surface, positions: Array, tops: Array, directions: Array, basis: Array
) -> tuple[Array, Array, Array]:
    """Return which length each step takes, or 0 for none; that length; and the height reached."""
    moves = directions @ basis.T
    # A long step on a log scale would end where rounding has made the density flat.
    reach = 1 + np.linalg.norm(basis, axis=1) + np.abs(positions) / 2
    longest = np.min(reach / np.abs(moves), axis=1, keepdims=True)
    lengths = np.minimum(_LENGTHS * np.minimum(longest, 1), longest)
    tried = (positions[:, None] + lengths[..., None] * moves[:, None]).reshape(-1, len(basis))
    logs = np.c_[tops, height(tried).reshape(lengths.shape)]
    # The longest step that still gains much, since it must pass a kink to learn of it. But none
    # goes through a valley, lest a climb leave its own mode for a known one.
    gains = logs - logs[:, :1]
    best = np.cumprod(gains[:, 1:] > np.maximum.accumulate(gains, axis=1)[:, 1:] / 2, axis=1).sum(1)
    rows = np.arange(len(best))
    return best, np.c_[0 * tops, lengths][rows, best], logs[rows, best]


def _updated(inverses: Array, steps: Array, falls: Array) -> Array:
    """Return BFGS's inverse Hessians, after steps over which the gradients fell by `falls`."""
    bends = np.vecdot(steps, falls)[:, None, None]
    across = np.eye(steps.shape[1]) - steps[..., None] * falls[:, None] / bends
    updated = across @ inverses @ across.mT + steps[..., None] * steps[:, None] / bends
    return np.where(
        (bends > 0) & np.isfinite(updated).all((1, 2), keepdims=True), updated, inverses
    )


@dataclass(frozen=True, eq=False)
class Peak:
    """A mode in some coordinates, and a lower Cholesky factor of the covariance around it."""

    position: Array
    root: Array
    height: float
    #: Whether the density stays level along a line, to the end of its axis.
    flat: bool = False
    #: False if the climb ended on a boundary, along which the density may yet rise.
    concave: bool = True

    @classmethod
    def of(cls, position: Array, basis: Array, height: float, *, concave: bool = True) -> Self:
        upper = np.linalg.qr(basis.T, mode="r")
        return cls(position, upper.T * np.sign(np.diag(upper)), height, concave=concave)

    @cached_property
    def log_mass(self) -> float:
        """Laplace's approximation, up to a constant."""
        return float(self.height + np.log(np.diag(self.root)).sum())

    @property
    def sds(self) -> Array:
        return np.linalg.norm(self.root, axis=1)

    def distance(self, positions: Array) -> Array:
        """Return Mahalanobis's distance of a point, or of each row."""
        return np.linalg.norm(np.linalg.solve(self.root, (positions - self.position).T), axis=0)


def peak_near(height: Surface, position: Array, basis: Array) -> Peak:
    """Climb a point's own hill. The columns of `basis` are the first steps, of any length."""
    basis = basis.copy()
    # In few dimensions, `climb` searches along the axes itself.
    for _ in range(2 * (len(position) > _MOST_AXES_SEARCHED)):
        before = position
        for axis in range(len(position)):
            position, width = line_search(height, position, basis[:, axis], local=True)
            basis[:, axis] *= width
        (position,), _ = ascend(height, position[None], basis)
        if np.abs(np.linalg.solve(basis, position - before)).max() < 1:
            break
    position, basis, concave = climb(height, position, basis, local=True)
    return Peak.of(position, basis, float(height(position[None])[0]), concave=concave)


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

    @classmethod
    def at(cls, point: Point, coordinates: Coordinates) -> Self:
        """Stand in for a mode where there is none, with unit widths."""
        return cls(point, np.ones(coordinates.size), np.zeros(coordinates.size), None)


@np.errstate(all="ignore")
def _lower_bounds(density: Density, points: Points) -> Array:
    """Return lower bounds on the log density, since rounding can make a far point look high."""
    logs, sizes = density.log_density_and_size(points)
    bounds = logs - rounding(sizes, density.epsilon)
    return np.where(np.isfinite(bounds), bounds, -np.inf)


def highest(density: Density, points: Points) -> Point | None:
    """Return the highest of the points, unless the density is zero at all of them."""
    heights = _lower_bounds(density, points)
    return take(points, int(heights.argmax())) if np.isfinite(heights).any() else None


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

    def heights(self, free: Array) -> Array:
        logs = _lower_bounds(self._density, self.points(free))
        return np.where(np.isfinite(logs), logs + self.coordinates.log_jacobian(free), -np.inf)

    def gradients(self, free: Array) -> Array:
        return self.coordinates.pull_back(free, self._density.gradient(self.points(free)) or {})

    def slopes(self, position: Array, steps: Array) -> Array:
        """Return the gradient at one position, or else central differences over `steps`."""
        if self.has_gradient:
            return self.gradients(position[None])[0]
        above, below = np.split(self.heights(position + np.r_[np.diag(steps), -np.diag(steps)]), 2)
        return (above - below) / (2 * steps)


@np.errstate(all="ignore")
def find_mode(density: Density, start: Point) -> Mode:
    """Climb from `start`, where the density is positive."""
    start = _best_integers(density, start)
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
        free, basis, concave = climb(surface.heights, free, np.diag(widths), gradient)
        covariance = basis @ basis.T if concave else None
    point = _best_integers(density, take(surface.points(free[None]), 0))
    if not np.isfinite(density.log_density(repeated(point, 1))[0]):
        point = start
    return Mode(point, widths, downhill, covariance, surface.finds_boundaries or not downhill.any())


@np.errstate(all="ignore")
def in_a_funnel(density: Density, mode: Mode, start: Point) -> bool:
    """Whether the climb has run down a funnel: to no digits, or to less mass than at `start`."""
    surface = _Unconstrained(density, mode.point)
    free = surface.coordinates.to_free(joined(repeated(mode.point, 1), repeated(start, 1)))
    if not free.size or np.any(mode.widths < _FUNNEL_WIDTH * np.abs(free[0])):
        return bool(free.size)
    # On a funnel's axis the height has no bound, so it is taken a little to the side.
    steps, masses = np.random.default_rng(0).uniform(-_BESIDE, _BESIDE, (8, free.shape[1])), []
    for centre, widths in zip(free, (mode.widths, _widths(surface, free[1])[0]), strict=True):
        masses.append(surface.heights(centre + steps * widths).max() + np.log(widths).sum())
    return bool(-np.inf < masses[0] < masses[1] - NEGLIGIBLE_MASS)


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


def _follow_signs(surface: _Unconstrained, free: Array) -> Array:
    """Give each coordinate a step that doubles while its gradient keeps its sign, and else shrinks.

    That needs no units, and takes a few dozen steps to cross sixteen orders of magnitude.
    """
    steps, previous = np.maximum(0.1 * np.abs(free), 0.1), np.zeros(len(free))
    height = surface.heights(free[None])[0]
    for _ in range(int(np.clip(_EFFORT / surface.gradient_cost, 20, _MOST_SIGN_STEPS))):
        slopes = surface.slopes(free, steps)
        signs = np.nan_to_num(np.sign(slopes))
        turned = (signs * previous < 0) | np.isnan(slopes)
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
        if np.all(np.abs(slopes) * steps < _SETTLED) and settling:
            break
        if reached >= height:
            free, height, previous = free + moves, reached, np.where(turned, 0, signs)
        else:
            steps, previous = steps / 2, np.zeros(len(free))
            if np.all(steps <= 4 * np.spacing(np.abs(free))):
                break
    return free


def _widths(surface: _Unconstrained, free: Array) -> tuple[Array, Array]:
    """Return the step along each coordinate over which the density about halves, and `downhill`."""
    widths = np.maximum(0.01 * np.abs(free), 0.01)
    slopes = surface.slopes(free, 1e-6 * widths)
    # An infinite gradient is a boundary at the point itself, and the mass lies on its high side.
    downhill = np.where(np.isinf(slopes), np.sign(slopes), np.where(slopes > 0, -1.0, 1.0))
    for _ in range(30):
        later = surface.slopes(free + downhill * widths, 1e-3 * widths)
        fall = np.nan_to_num(np.abs(later) * widths, nan=1e4, posinf=1e4)
        if np.all((fall > 0.3) & (fall < 3)):
            break
        widths = np.minimum(widths * np.clip(fall, 1e-4, 1e4) ** -0.4, _WIDEST)
    with_bounds = surface.heights((free - downhill * widths)[None])[0] == -np.inf
    return widths, downhill * with_bounds
