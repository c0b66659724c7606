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
# The data may contradict the prior, so the scan goes by this power of it.
_TEMPERED = 0.4
# Turning points so few steps apart are not resolved, and nor are so many steps beside them.
_TOO_CLOSE, _BESIDE = 2, 4
# A smaller swing in the log is no feature. A hidden peak may stand so many swings high.
_LEAST_SWING, _MOST_SWINGS = 0.02, 1e3
# The share of the prior that may stay rough. If one peak stands out, the scan aims for the second
# and accepts the third, since towards a period of 0 the roughness never ends.
_ROUGH, _AIM, _ACCEPTED = 1e-4, 5e-3, 5e-2
_RIVALS = 10


@dataclass(frozen=True, eq=False)
class Scan:
    """A line's local maxima, the highest first. `resolved` is False if a higher one may hide."""

    positions: Array
    heights: Array
    widths: Array
    resolved: bool


def _maxima(heights: Array) -> Array:
    """Return the maxima that stand above the turning points on both sides, as rounding does not."""
    signs = np.sign(np.diff(np.fmax(heights, -np.finfo(float).max)))
    (moving,) = np.nonzero(signs)
    turns = np.r_[0, moving[1:][np.diff(signs[moving]) != 0], len(heights) - 1]
    swings = np.diff(heights[turns])
    return turns[1:-1][(swings[:-1] > _LEAST_SWING) & (swings[1:] < -_LEAST_SWING)]


def _rough(heights: Array) -> Array:
    """Flag the steps of the grid that are not resolved."""
    rises = np.diff(heights)
    turns = np.flatnonzero(rises[:-1] * rises[1:] < 0) + 1
    swings, depths = np.abs(np.diff(heights[turns])), heights.max() - heights[turns[1:]]
    felt = np.isfinite(swings) & (swings > np.maximum(_LEAST_SWING, depths / _MOST_SWINGS))
    rough = np.zeros(len(rises), dtype=bool)
    near = turns[:-1][felt & (np.diff(turns) <= _TOO_CLOSE), None] + np.arange(
        -_BESIDE, _BESIDE + 2
    )
    rough[np.clip(near, 0, len(rises) - 1)] = True
    return rough


def _stands_out(heights: Array) -> bool:
    """Whether the highest peak is further above its rivals than they are above the usual one."""
    peaks = np.sort(heights[_maxima(heights)])[::-1]
    return len(peaks) > 4 * _RIVALS and peaks[0] + np.median(peaks) > 2 * peaks[_RIVALS]


def _zoomed(profile: Profile, grid: Array, heights: Array) -> tuple[Array, Array, Array]:
    """Narrow brackets, rows of three points, until the middle is nearly level with both ends."""
    rows = np.arange(len(grid))[:, None]
    for _ in range(_ZOOMS):
        drops = heights[:, 1:2] - heights[:, ::2]
        (steep,) = np.nonzero(np.any(drops > 1, axis=1))
        if not len(steep):
            break
        left, right = (np.linspace(grid[steep, k], grid[steep, k + 1], 9).T for k in (0, 1))
        finer = np.c_[left, right[:, 1:]]
        logs = profile(finer.ravel()).reshape(finer.shape)
        best = logs[:, 1:-1].argmax(axis=1)[:, None] + np.arange(3)
        grid[steep], heights[steep] = (each[rows[: len(steep)], best] for each in (finer, logs))
    steps, drops = np.diff(grid), heights[:, 1:2] - heights[:, ::2]
    # At a boundary, only the side that has a density says how wide it is.
    slopes = np.where(np.isfinite(drops), drops / steps, 0).sum(axis=1)
    widths = np.sqrt(steps.sum(axis=1) / (2 * slopes))
    return grid[:, 1], heights[:, 1], np.fmin(widths, 100 * steps.sum(axis=1))


def _masses_below(grid: Array, logs: Array) -> Array:
    """Return a rough CDF on a grid, from a density's logs."""
    heights = np.exp(logs - logs.max())
    masses = np.r_[0, np.cumsum(np.minimum(heights[1:], heights[:-1]) * np.diff(grid))]
    return masses / masses[-1]


def scan(profile: Profile, log_prior: Profile, first: Array, most: int, kept: int) -> Scan:
    """Refine a `first` grid up to `most` points, and return the highest `kept` maxima."""
    grid, heights, resolved = first, profile(first), True
    if _rough(heights).any():
        logs = log_prior(first)
        prior, tempered = _masses_below(first, logs), _masses_below(first, _TEMPERED * logs)
        while True:
            rough, outstanding = _rough(heights), _stands_out(heights)
            shares = np.diff(np.interp(grid, first, tempered)) * rough
            # The steps that hold most of the prior come first.
            (halved,) = np.nonzero(shares > shares.max() / 4)
            if (
                not shares.sum() > (_AIM if outstanding else _ROUGH)
                or len(grid) + len(halved) > most
            ):
                break
            middles = (grid[halved] + grid[halved + 1]) / 2
            grid = np.insert(grid, halved + 1, middles)
            heights = np.insert(heights, halved + 1, profile(middles))
        left = np.diff(np.interp(grid, first, prior)) @ rough
        resolved = not left > (_ACCEPTED if outstanding else _ROUGH)
    maxima = _maxima(heights)
    brackets = maxima[np.argsort(-heights[maxima])[:kept], None] + np.arange(-1, 2)
    found = np.array(_zoomed(profile, grid[brackets], heights[brackets]))
    positions, tops, widths = found[:, np.argsort(-found[1])]
    return Scan(positions, tops, widths, resolved)
