"""Scans a line for all its local maxima, more densely where the log density is rough.

A period's likelihood has thousands, and the highest is narrow. A stretch is rough if its turning
points are too close for the grid to resolve them, and is then halved until they are not.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from analytic.spec import Array

#: From positions on a line to their log densities.
type Profile = Callable[[Array], Array]

_ZOOMS = 7
# The data may contradict the prior, so the grid is refined by a tempered prior.
_PRIOR_POWER = 0.4
# Turning points this few grid steps apart are unresolved, and so is a margin around them.
_UNRESOLVED_STEPS, _MARGIN_STEPS = 2, 4
# A swing is the change in the log between two turning points. It is ignored if it is tiny, or if it
# lies more than `_MOST_SWINGS` times its size below the highest point.
_LEAST_SWING, _MOST_SWINGS = 0.02, 1e3
# The share of the prior that may stay unresolved.
_ROUGH_SHARE = 1e-4
# The same if one peak stands out. More is allowed then, since towards a period of 0 the roughness
# never ends.
_SHARE_AIMED_FOR, _SHARE_ACCEPTED = 5e-3, 5e-2
_RUNNERS_UP = 10


@dataclass(frozen=True, eq=False)
class Scan:
    """A line's local maxima, the highest first. `resolved` is False if a higher one may hide."""

    positions: Array
    logs: Array
    widths: Array
    resolved: bool


def _maxima(logs: Array) -> Array:
    """Return the maxima that stand above the turning points on both sides, as rounding does not."""
    signs = np.sign(np.diff(np.fmax(logs, -np.finfo(float).max)))
    (moving,) = np.nonzero(signs)
    turns = np.r_[0, moving[1:][np.diff(signs[moving]) != 0], len(logs) - 1]
    swings = np.diff(logs[turns])
    return turns[1:-1][(swings[:-1] > _LEAST_SWING) & (swings[1:] < -_LEAST_SWING)]


def _rough(logs: Array) -> Array:
    """Flag the steps of the grid that are not resolved."""
    rises = np.diff(logs)
    turns = np.flatnonzero(rises[:-1] * rises[1:] < 0) + 1
    swings, depths = np.abs(np.diff(logs[turns])), logs.max() - logs[turns[1:]]
    matters = np.isfinite(swings) & (swings > np.maximum(_LEAST_SWING, depths / _MOST_SWINGS))
    rough = np.zeros(len(rises), dtype=bool)
    unresolved = turns[:-1][matters & (np.diff(turns) <= _UNRESOLVED_STEPS), None]
    near = unresolved + np.arange(-_MARGIN_STEPS, _MARGIN_STEPS + 2)
    rough[np.clip(near, 0, len(rises) - 1)] = True
    return rough


def _stands_out(logs: Array) -> bool:
    """Whether the highest peak leads the runners-up by more than they lead the median peak."""
    peaks = np.sort(logs[_maxima(logs)])[::-1]
    return len(peaks) > 4 * _RUNNERS_UP and peaks[0] + np.median(peaks) > 2 * peaks[_RUNNERS_UP]


def _zoomed(profile: Profile, grid: Array, logs: Array) -> tuple[Array, Array, Array]:
    """Narrow each bracket of three points around its maximum. Return positions, logs and sds."""
    rows = np.arange(len(grid))[:, None]
    for _ in range(_ZOOMS):
        drops = logs[:, 1:2] - logs[:, ::2]
        (steep,) = np.nonzero(np.any(drops > 1, axis=1))
        if not len(steep):
            break
        left, right = (np.linspace(grid[steep, k], grid[steep, k + 1], 9).T for k in (0, 1))
        finer = np.c_[left, right[:, 1:]]
        finer_logs = profile(finer.ravel()).reshape(finer.shape)
        best = finer_logs[:, 1:-1].argmax(axis=1)[:, None] + np.arange(3)
        grid[steep], logs[steep] = (each[rows[: len(steep)], best] for each in (finer, finer_logs))
    steps, drops = np.diff(grid), logs[:, 1:2] - logs[:, ::2]
    # At a boundary, only the side that has a density says how wide it is.
    falls = np.where(np.isfinite(drops), drops / steps, 0).sum(axis=1)
    widths = np.sqrt(steps.sum(axis=1) / (2 * falls))
    return grid[:, 1], logs[:, 1], np.fmin(widths, 100 * steps.sum(axis=1))


def _masses_below(grid: Array, logs: Array) -> Array:
    """Return a rough CDF on a grid, from a density's logs."""
    densities = np.exp(logs - logs.max())
    masses = np.r_[0, np.cumsum(np.minimum(densities[1:], densities[:-1]) * np.diff(grid))]
    return masses / masses[-1]


def scan(profile: Profile, log_prior: Profile, first: Array, most: int, kept: int) -> Scan:
    """Refine a `first` grid up to `most` points, and return the highest `kept` maxima."""
    grid, logs, resolved = first, profile(first), True
    if _rough(logs).any():
        log_priors = log_prior(first)
        prior = _masses_below(first, log_priors)
        tempered = _masses_below(first, _PRIOR_POWER * log_priors)
        while True:
            rough, outstanding = _rough(logs), _stands_out(logs)
            shares = np.diff(np.interp(grid, first, tempered)) * rough
            # The steps that hold most of the prior come first.
            (halved,) = np.nonzero(shares > shares.max() / 4)
            if (
                not shares.sum() > (_SHARE_AIMED_FOR if outstanding else _ROUGH_SHARE)
                or len(grid) + len(halved) > most
            ):
                break
            middles = (grid[halved] + grid[halved + 1]) / 2
            grid = np.insert(grid, halved + 1, middles)
            logs = np.insert(logs, halved + 1, profile(middles))
        left = np.diff(np.interp(grid, first, prior)) @ rough
        resolved = not left > (_SHARE_ACCEPTED if outstanding else _ROUGH_SHARE)
    maxima = _maxima(logs)
    brackets = maxima[np.argsort(-logs[maxima])[:kept], None] + np.arange(-1, 2)
    found = np.array(_zoomed(profile, grid[brackets], logs[brackets]))
    positions, peak_logs, widths = found[:, np.argsort(-found[1])]
    return Scan(positions, peak_logs, widths, resolved)
