"""Climbs a log density from given starts, at any scale.

`climb` alternates line searches with Newton's method, which turns them to the principal axes.
`ascend` runs BFGS from many starts at once.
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
_NEAR = 2.0 ** np.arange(-6, 4)
_MOST_ZOOMS, _MOST_SWEEPS = 40, 12
# With more coordinates than this, a sweep searches only along the Newton step.
_MOST_AXES_SEARCHED = 2
#: A rise in the log density that no longer matters to where its mass lies.
SETTLED = 0.01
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


def _is_enclosed(logs: Array) -> bool:
    """Whether a line is resolved at its middle, and falls from the hill there to both ends."""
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

    steps, width = np.r_[-_NEAR[::-1], 0, _NEAR], 1.0
    # Far points are the most costly, and are not needed if the hill ends before them.
    if not (local and _is_enclosed(logs := along(steps))):
        logs = along(steps := np.r_[-_STEPS[::-1], 0, _STEPS])
    for _ in range(_MOST_ZOOMS):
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
        logs = along(steps)
    return position, width


def _derivatives(
    log_density: Objective, gradient: Objective | None, position: Array, basis: Array
) -> tuple[Array, Array]:
    """Return the gradient and the negated Hessian in `basis`, by central differences."""
    size, steps = len(position), basis.T / 2
    if gradient:
        slopes = gradient(position + np.r_[np.zeros((1, size)), steps, -steps]) @ basis
        curvature = slopes[1 + size :] - slopes[1 : 1 + size]
        return slopes[0], (curvature + curvature.T) / 2
    first, second = np.triu_indices(size, 1)
    steps = np.r_[steps, steps[first] + steps[second]]
    logs = log_density(position + np.r_[np.zeros((1, size)), steps, -steps])
    ahead, behind = np.split(logs[1:] - logs[0], 2)
    bends = -4 * (ahead + behind)
    curvature = np.diag(bends[:size])
    crossed = (bends[size:] - bends[first] - bends[second]) / 2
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
    basis, top, concave = basis.copy(), -np.inf, False
    few = len(position) <= _MOST_AXES_SEARCHED
    for _ in range(_MOST_SWEEPS):
        for axis in range(len(position) if few else 0):
            position, width = line_search(log_density, position, basis[:, axis], local=local)
            basis[:, axis] *= width
        before, top = top, float(log_density(position[None])[0])
        if len(position) == 1 or not np.isfinite(top):
            return position, basis, bool(np.isfinite(top))
        slope, curvature = _derivatives(log_density, gradient, position, basis)
        whitened = True
        if concave := bool(np.isfinite(curvature).all()):
            values, axes = np.linalg.eigh(curvature)
            # Rounding may be all that there is of a faint curvature, so axes grow in stages.
            axes = axes / np.sqrt(np.clip(np.abs(values), 1e-4, 1e4))
            basis, concave, whitened = basis @ axes, values[0] > 0, few or abs(values[0]) > 1e-4
            if not few:
                position, _ = line_search(
                    log_density, position, basis @ (slope @ axes), local=local
                )
        if top - before < SETTLED and whitened:
            break
    return position, basis, concave


def ascend(
    log_density: Objective, starts: Array, basis: Array, arrived: Objective | None = None
) -> tuple[Array, Array]:
    """Climb from all the starts at once by BFGS, and return the ends and their heights.

    The columns of `basis` are about one sd long. A climb ends early where `arrived` is true.
    """
    count, size = starts.shape
    positions, tops = starts.copy(), log_density(starts) if count else np.zeros(0)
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
        new = _slopes(log_density, positions[k], tops[k], basis, inverses[k])
        inverses[k], slopes[k] = _updated(inverses[k], steps[k], slopes[k] - new), new
        directions = np.matvec(inverses[k], new)
        best, lengths, reached = _step_lengths(
            log_density, positions[k], tops[k], directions, basis
        )
        stalls[k] = np.where(reached - tops[k] < _STALLED, stalls[k] + np.where(best, 1, 0.5), 0)
        steps[k], tops[k] = lengths[:, None] * directions, reached
        positions[k] += steps[k] @ basis.T
        # A best step at an end of the range shows that the scale is wrong.
        ends = [best == 0, lengths == _LENGTHS[-1]]
        inverses[k] *= np.select(ends, [_LENGTHS[0], _LENGTHS[-1]], 1)[:, None, None]
    return positions, tops


def _slopes(
    log_density: Objective, positions: Array, tops: Array, basis: Array, inverses: Array
) -> Array:
    """Return gradients in `basis`, by differences along each climb's own principal axes."""
    variances, axes = np.linalg.eigh(inverses)
    lengths = _DIFFERENCE * np.sqrt(np.maximum(variances, 1e-14 * variances[:, -1:]))
    beside = positions[:, None] + lengths[..., None] * axes.mT @ basis.T
    rises = (
        log_density(beside.reshape(-1, len(basis))).reshape(positions.shape) - tops[:, None]
    ) / lengths
    return np.matvec(axes, np.where(np.isfinite(rises), rises, 0.0))


def _step_lengths(
    log_density: Objective, positions: Array, tops: Array, directions: Array, basis: Array
) -> tuple[Array, Array, Array]:
    """Return which length each step takes, or 0 for none; that length; and the height reached."""
    moves = directions @ basis.T
    # A long step on a log scale would end where rounding has made the density flat.
    reach = 1 + np.linalg.norm(basis, axis=1) + np.abs(positions) / 2
    longest = np.min(reach / np.abs(moves), axis=1, keepdims=True)
    lengths = np.minimum(_LENGTHS * np.minimum(longest, 1), longest)
    tried = (positions[:, None] + lengths[..., None] * moves[:, None]).reshape(-1, len(basis))
    logs = np.c_[tops, log_density(tried).reshape(lengths.shape)]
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
    """Climb a point's own hill. The columns of `basis` are the first steps, of any length."""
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
