"""Local maximisation of a log density, at any scale, for the searches for modes.

`climb` alternates line searches with Newton's method, which turns them to the principal axes.
`ascend` runs BFGS from many starts at once. `peak_near` uses both, and returns a `Peak`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from analytic.spec import Array

#: From rows of coordinates to their log densities, or to their gradients.
type Objective = Callable[[Array], Array]

# A line is searched at these multiples of its direction: densely near 1, and from 1e-13 to 1e21.
_STEPS = np.r_[8.0 ** np.arange(-14, -2), 2.0 ** np.arange(-6, 10), 8.0 ** np.arange(4, 24)]
# A local search tries these multiples first.
_NEAR_STEPS = 2.0 ** np.arange(-6, 4)
_MOST_ZOOMS, _MOST_SWEEPS = 40, 12
# With more coordinates than this, a sweep searches only along the Newton step.
_MOST_AXES_SEARCHED = 2
#: A rise in the log density that no longer matters to where its mass lies.
NEGLIGIBLE_RISE = 0.01
# BFGS ends after several steps that gain almost nothing. One is not enough, since along a thin
# ridge that bends each step gains little though the mode is far.
_STALLED_RISE, _MOST_STALLS = 1e-5, 3
#: A shallower dip in the log density does not separate two modes.
VALLEY = 0.3
_STEP_MULTIPLES, _MOST_BFGS_STEPS = np.array([1 / 64, 1 / 8, 0.4, 1, 2.2, 6, 20]), 100
_DIFFERENCE_IN_SDS = 1e-3


def _same_basin(logs: Array, start: int) -> Array:
    """Flag the points of a line that no valley separates from the point `start`."""
    ahead, behind = (
        np.logical_and.accumulate(side > np.maximum.accumulate(side) - VALLEY)
        for side in (logs[start:], logs[start::-1])
    )
    return np.r_[behind[:0:-1], True, ahead[1:]]


def _is_enclosed(logs: Array) -> bool:
    """Whether a line's log densities are smooth at the middle, and far lower at both ends."""
    middle = len(logs) // 2
    smooth = np.isfinite(logs).all() and np.ptp(logs[middle - 1 : middle + 2]) < VALLEY
    return bool(smooth and logs[[0, -1]].max() < logs[middle] - 1)


def line_search(
    log_density: Objective, position: Array, direction: Array, *, local: bool = False
) -> tuple[Array, float]:
    """Return the highest point on a line, and the density's width there in units of `direction`.

    A `local` search crosses no valley.
    """

    def along(steps: Array) -> Array:
        return np.fmax(log_density(position + steps[:, None] * direction), -np.inf)

    steps, width = np.r_[-_NEAR_STEPS[::-1], 0, _NEAR_STEPS], 1.0
    # Far points are the most costly, and are not needed if the density falls before them.
    if not (local and _is_enclosed(logs := along(steps))):
        logs = along(steps := np.r_[-_STEPS[::-1], 0, _STEPS])
    # Move to the best point, and zoom in until its neighbours are nearly as high.
    for _ in range(_MOST_ZOOMS):
        # Of points that are about equally high, take the nearest.
        within = _same_basin(logs, int(np.abs(steps).argmin())) | (not local)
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
        logs = along(steps)
    return position, width


def _derivatives(
    log_density: Objective, gradient: Objective | None, position: Array, basis: Array
) -> tuple[Array, Array]:
    """Return the gradient and the negated Hessian in `basis`, by central differences."""
    size, steps = len(position), basis.T / 2
    if gradient:
        gradients = gradient(position + np.r_[np.zeros((1, size)), steps, -steps]) @ basis
        curvature = gradients[1 + size :] - gradients[1 : 1 + size]
        return gradients[0], (curvature + curvature.T) / 2
    first, second = np.triu_indices(size, 1)
    steps = np.r_[steps, steps[first] + steps[second]]
    logs = log_density(position + np.r_[np.zeros((1, size)), steps, -steps])
    ahead, behind = np.split(logs[1:] - logs[0], 2)
    second_differences = -4 * (ahead + behind)
    curvature = np.diag(second_differences[:size])
    crossed = (
        second_differences[size:] - second_differences[first] - second_differences[second]
    ) / 2
    curvature[first, second] = curvature[second, first] = crossed
    return (ahead - behind)[:size], curvature


def climb(
    log_density: Objective,
    position: Array,
    basis: Array,
    gradient: Objective | None = None,
    *,
    local: bool = False,
) -> tuple[Array, Array, bool]:
    """Go uphill from `position`, with the columns of `basis` as the first steps.

    Return the peak, a basis of principal axes that are one sd long, and whether the log density is
    concave there. If it is not, the basis has only the right orders of magnitude.
    """
    basis, log_reached, concave = basis.copy(), -np.inf, False
    few = len(position) <= _MOST_AXES_SEARCHED
    for _ in range(_MOST_SWEEPS):
        for axis in range(len(position) if few else 0):
            position, width = line_search(log_density, position, basis[:, axis], local=local)
            basis[:, axis] *= width
        before, log_reached = log_reached, float(log_density(position[None])[0])
        if len(position) == 1 or not np.isfinite(log_reached):
            return position, basis, bool(np.isfinite(log_reached))
        at_position, curvature = _derivatives(log_density, gradient, position, basis)
        whitened = True
        if concave := bool(np.isfinite(curvature).all()):
            values, axes = np.linalg.eigh(curvature)
            # Rounding may be all that there is of a faint curvature, so axes grow in stages.
            axes = axes / np.sqrt(np.clip(np.abs(values), 1e-4, 1e4))
            basis, concave, whitened = basis @ axes, values[0] > 0, few or abs(values[0]) > 1e-4
            if not few:
                position, _ = line_search(
                    log_density, position, basis @ (at_position @ axes), local=local
                )
        if log_reached - before < NEGLIGIBLE_RISE and whitened:
            break
    return position, basis, concave


def ascend(
    log_density: Objective, starts: Array, basis: Array, arrived: Objective | None = None
) -> tuple[Array, Array]:
    """Climb from all the starts at once by BFGS, and return the ends and their log densities.

    The columns of `basis` are about one sd long. A climb ends early where `arrived` is true.
    """
    count, size = starts.shape
    positions, logs_reached = starts.copy(), log_density(starts) if count else np.zeros(0)
    inverse_hessians, gradients = np.tile(np.eye(size), (count, 1, 1)), np.zeros((count, size))
    steps, stalls, at_restart = np.zeros((count, size)), np.zeros(count), logs_reached.copy()
    for _ in range(_MOST_BFGS_STEPS + 10 * size):
        # A kink can leave a useless Hessian, so a climb starts afresh for as long as that helps.
        again = (stalls >= _MOST_STALLS) & (logs_reached > at_restart + 1)
        inverse_hessians[again], steps[again], stalls[again] = np.eye(size), 0, 1
        at_restart[again] = logs_reached[again]
        (k,) = np.nonzero((stalls < _MOST_STALLS) & np.isfinite(logs_reached))
        if not len(k := k[~arrived(positions[k])] if arrived else k):
            break
        new = _gradients(log_density, positions[k], logs_reached[k], basis, inverse_hessians[k])
        inverse_hessians[k] = _updated(inverse_hessians[k], steps[k], gradients[k] - new)
        gradients[k] = new
        directions = np.matvec(inverse_hessians[k], new)
        best, lengths, reached = _step_lengths(
            log_density, positions[k], logs_reached[k], directions, basis
        )
        stalls[k] = np.where(
            reached - logs_reached[k] < _STALLED_RISE, stalls[k] + np.where(best, 1, 0.5), 0
        )
        steps[k], logs_reached[k] = lengths[:, None] * directions, reached
        positions[k] += steps[k] @ basis.T
        # A best step at an end of the range shows that the scale is wrong.
        ends = [best == 0, lengths == _STEP_MULTIPLES[-1]]
        rescaling = np.select(ends, [_STEP_MULTIPLES[0], _STEP_MULTIPLES[-1]], 1)
        inverse_hessians[k] *= rescaling[:, None, None]
    return positions, logs_reached


def _gradients(
    log_density: Objective, positions: Array, logs_reached: Array, basis: Array, inverses: Array
) -> Array:
    """Return gradients in `basis`, by differences along each climb's own principal axes."""
    variances, axes = np.linalg.eigh(inverses)
    lengths = _DIFFERENCE_IN_SDS * np.sqrt(np.maximum(variances, 1e-14 * variances[:, -1:]))
    beside = positions[:, None] + lengths[..., None] * axes.mT @ basis.T
    rises = (
        log_density(beside.reshape(-1, len(basis))).reshape(positions.shape) - logs_reached[:, None]
    ) / lengths
    return np.matvec(axes, np.where(np.isfinite(rises), rises, 0.0))


def _step_lengths(
    log_density: Objective, positions: Array, logs_reached: Array, directions: Array, basis: Array
) -> tuple[Array, Array, Array]:
    """Return each step's index among the multiples (0 for none), its length and its log density."""
    moves = directions @ basis.T
    # A long step on a log scale would end where rounding has made the density flat.
    reach = 1 + np.linalg.norm(basis, axis=1) + np.abs(positions) / 2
    longest = np.min(reach / np.abs(moves), axis=1, keepdims=True)
    lengths = np.minimum(_STEP_MULTIPLES * np.minimum(longest, 1), longest)
    tried = (positions[:, None] + lengths[..., None] * moves[:, None]).reshape(-1, len(basis))
    logs = np.c_[logs_reached, log_density(tried).reshape(lengths.shape)]
    # The longest step that still gains much, since it must pass a kink to learn of it. But none
    # goes through a valley, lest a climb leave its own mode for a known one.
    gains = logs - logs[:, :1]
    best = np.cumprod(gains[:, 1:] > np.maximum.accumulate(gains, axis=1)[:, 1:] / 2, axis=1).sum(1)
    rows = np.arange(len(best))
    return best, np.c_[0 * logs_reached, lengths][rows, best], logs[rows, best]


def _updated(inverses: Array, steps: Array, falls: Array) -> Array:
    """Return BFGS's inverse Hessians, after steps over which the gradients fell by `falls`."""
    curvatures = np.vecdot(steps, falls)[:, None, None]
    projection = np.eye(steps.shape[1]) - steps[..., None] * falls[:, None] / curvatures
    updated = projection @ inverses @ projection.mT + steps[..., None] * steps[:, None] / curvatures
    return np.where(
        (curvatures > 0) & np.isfinite(updated).all((1, 2), keepdims=True), updated, inverses
    )


@dataclass(frozen=True, eq=False)
class Peak:
    """A mode in some coordinates, and a lower Cholesky factor of the covariance around it."""

    position: Array
    root: Array
    log_density: float
    #: Whether the density stays level along a line, to the end of its axis.
    flat: bool = False
    #: False if the climb ended on a boundary, along which the density may yet rise.
    concave: bool = True

    @classmethod
    def of(cls, position: Array, basis: Array, log_density: float, *, concave: bool = True) -> Self:
        upper = np.linalg.qr(basis.T, mode="r")
        return cls(position, upper.T * np.sign(np.diag(upper)), log_density, concave=concave)

    @cached_property
    def log_mass(self) -> float:
        """Laplace's approximation, up to a constant."""
        return float(self.log_density + np.log(np.diag(self.root)).sum())

    @property
    def sds(self) -> Array:
        return np.linalg.norm(self.root, axis=1)

    def distance(self, positions: Array) -> Array:
        """Return Mahalanobis's distance of a point, or of each row."""
        return np.linalg.norm(np.linalg.solve(self.root, (positions - self.position).T), axis=0)


def peak_near(log_density: Objective, position: Array, basis: Array) -> Peak:
    """Return the mode of the basin that `position` is in. `basis` has first steps of any length."""
    basis = basis.copy()
    # In few dimensions, `climb` searches along the axes itself.
    for _ in range(2 * (len(position) > _MOST_AXES_SEARCHED)):
        before = position
        for axis in range(len(position)):
            position, width = line_search(log_density, position, basis[:, axis], local=True)
            basis[:, axis] *= width
        (position,), _ = ascend(log_density, position[None], basis)
        if np.abs(np.linalg.solve(basis, position - before)).max() < 1:
            break
    position, basis, concave = climb(log_density, position, basis, local=True)
    return Peak.of(position, basis, float(log_density(position[None])[0]), concave=concave)
