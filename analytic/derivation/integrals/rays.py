"""Follows rays out of a posterior, since no sample shows that an integral is finite.

If the integrand fails to decay along parallel rays from several points, it does so across a tube,
and its integral is infinite.
"""

import numpy as np

from analytic.numerics.tolerances import COARSE, DEEPEST
from analytic.probing.effort import LEVEL_TAIL, Stopped, improper
from analytic.probing.modes import Peak
from analytic.probing.tails import decays
from analytic.probing.unconstrained import Unconstrained
from analytic.spec import Array
from analytic.spec.density import as_rows

# A ray is tried at these distances: absolute, for a log scale, and in sds, for the real line.
_ON_A_LOG_SCALE, _IN_SDS = (
    np.array([8.0, 12, 18, 27, 45, 70]),
    10.0 ** np.array([3, 6, 9, 14, 22, 30]),
)
ORIGINS = 2


class Rays:
    """Along each axis and each principal axis, both ways, from each of `origins`.

    `rows` has the last two points of each ray at which the density has its digits.
    """

    def __init__(self, space: Unconstrained, peak: Peak, origins: Array) -> None:
        principal = np.linalg.svd(peak.root / peak.sds[:, None])[0].T * peak.sds
        directions = np.r_[np.diag(peak.sds), principal]
        directions = np.r_[directions, -directions]
        # Where a coordinate is a logarithm, the Jacobian changes as fast as it does.
        sizes = np.abs(directions).max(axis=1, keepdims=True)
        lengths = np.sort(np.c_[_ON_A_LOG_SCALE / sizes, np.tile(_IN_SDS, (len(sizes), 1))])
        free = origins[:, None, None] + lengths[..., None] * directions[:, None]
        flat, shape = free.reshape(-1, space.size), free.shape[:-1]
        logs, noise = (each.reshape(shape) for each in space.log_density_and_noise(flat))
        stretch = np.abs(
            space.log_jacobian(flat).reshape(shape) - space.log_jacobian(origins)[:, None, None]
        )
        # A tail is judged where floating point nearly ends, or else where the digits do.
        far = (stretch > _ON_A_LOG_SCALE[-2] + 1) | (lengths >= _IN_SDS[-1])
        known = (noise < COARSE) & np.isfinite(logs) & (np.cumsum(far, axis=-1) <= 1)
        last = np.maximum(np.cumprod(known, axis=-1).sum(axis=-1, keepdims=True) - 1, 1)
        pair = last + np.array([-1, 0])

        def at_pair(values: Array) -> Array:
            return np.take_along_axis(np.broadcast_to(values, shape), pair, axis=-1)

        # Beyond a bound of the support, or a steep fall, there is no tail to judge.
        lost = np.take_along_axis(
            ~(noise < COARSE) & (logs != -np.inf), np.minimum(last + 1, shape[-1] - 1), -1
        )
        open_ended = (at_pair(far)[..., 1] | lost[..., 0]) & (at_pair(lengths)[..., 0] > 8)
        judged = np.all(at_pair(known).all(axis=-1) & open_ended, axis=0)
        # Off an axis, a coordinate that moves slowly may have yet to reach its own tail.
        on_an_axis = np.count_nonzero(directions, axis=1) == 1
        self._far = (at_pair(far)[..., 1].all(axis=0) & on_an_axis)[judged]
        self._logs = (at_pair(logs + np.log(lengths)) - peak.height)[:, judged]
        self._noise = at_pair(noise)[:, judged].sum(axis=-1)
        rows = as_rows(space.points(flat)).reshape(*shape, -1)
        self.rows = np.take_along_axis(rows, pair[..., None], axis=2)[:, judged].reshape(
            -1, rows.shape[-1]
        )
        self._require_proper(space.names)

    def _level(self, log_values: Array, deepest: float) -> Array:
        """Flag, for each ray and column of values at `rows`, a tail that does not decay."""
        logs = self._logs[..., None] + log_values.reshape(*self._logs.shape, log_values.shape[1])
        nearer, further = logs[:, :, 0], logs[:, :, 1]
        level = ~decays(nearer, further, self._noise[..., None]) & np.isfinite(nearer - further)
        return np.all(level & (further > -deepest), axis=0)

    def _require_proper(self, names: str) -> None:
        level = self._level(np.zeros((len(self.rows), 1)), np.inf)[:, 0]
        if np.any(level & self._far):
            raise improper(names, LEVEL_TAIL)
        if self._level(np.zeros((len(self.rows), 1)), DEEPEST).any():
            raise Stopped(f"the density of {names} loses its digits before a tail has decayed")

    def diverges(self, values: Array) -> Array:
        """Say for each column of values at `rows` whether its mean is infinite; NaN if unsure."""
        level = self._level(np.log(values), DEEPEST)
        return np.select([level[self._far].any(axis=0), level.any(axis=0)], [1, np.nan], 0)
