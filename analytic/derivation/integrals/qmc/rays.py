"""Follows each axis out of a posterior, since no sample shows that an integral is finite.

If the integrand fails to decay along parallel rays from several points, it does so across a tube,
and its integral is infinite.
"""

from typing import NamedTuple

import numpy as np

from analytic.derivation.integrals.quadrature.plane import LOG_LIMIT, REAL_LIMIT
from analytic.numerics.tolerances import COARSE, DEEPEST, NEGLIGIBLE_MASS
from analytic.probing.ascent import Peak, ascend
from analytic.probing.effort import LEVEL_TAIL, Stopped, improper
from analytic.probing.tails import STRAIGHT, decays
from analytic.probing.unconstrained import Unconstrained
from analytic.spec import Array
from analytic.spec.density import as_rows, repeated

# A ray is tried at these distances: absolute on a log scale, and in sds on the real line.
_ON_A_LOG_SCALE = np.array([5.0, 8, 12, 16, 20, 25, 32, 45, 70])
_IN_SDS = 10.0 ** np.array([2, 4, 6, 9, 12, 15, 19, 24, 30])
_PARALLEL_RAYS = 2
# A tail that falls faster than this power has every moment that is asked for.
_STEEP_POWER = 4.0


class _Tail(NamedTuple):
    """The last three points of some parallel rays. Arrays have the axes ray and point.

    Attributes
    ----------
    rows
        The variables' values at the points.
    reach
        The logs of the variable's distances, in which a power law is a straight line.
    logs
        Those of the density per unit of `reach`.
    noise, depth
        The rounding in `logs`, and how far the tail lies below the peak.
    complete
        Whether the rays went as far as floating point can. If not, the density lost its digits.
    passing
        Whether they lie far below the peak, beside no ridge that stays high.
    """

    rows: Array
    reach: Array
    logs: Array
    noise: float
    depth: float
    complete: bool
    irrelevant: bool

    def diverges(self, log_values: Array) -> Array:
        """Say for each column of values at `rows` whether its mean is infinite; NaN if unsure."""
        logs = self.logs[..., None] + log_values.reshape(*self.logs.shape, -1)
        first, middle, last = np.moveaxis(logs, 1, 0)
        share = np.diff(self.reach)[0] / np.ptp(self.reach)
        straight = np.abs(first + share * (last - first) - middle) < STRAIGHT + self.noise
        # A power law is level if it is so within the bend that was allowed.
        fall = np.where(straight & (not self.complete), STRAIGHT, 0) + self.noise
        level = np.all(~decays(middle, last, fall) & np.isfinite(middle - last), axis=0)
        # Far below the peak, a tail that bends may only be passing another mode's.
        bent = float(not self.irrelevant) if self.complete else np.nan
        return np.select([level & straight.all(axis=0), level], [1, bent], 0)


def _tail(space: Unconstrained, peak: Peak, origins: Array, direction: Array) -> _Tail | None:
    """Follow an axis, unless it ends at a bound or the density falls steeply along it."""
    probes = origins[0] + np.outer(_ON_A_LOG_SCALE[[3, 5]], direction)
    # Only the axis of a bounded parameter has a Jacobian that varies.
    logarithmic = not np.isclose(*space.log_jacobian(probes))
    lengths = _ON_A_LOG_SCALE if logarithmic else _IN_SDS * np.abs(direction @ peak.sds)
    reach = lengths if logarithmic else np.log(lengths)
    free = origins[:, None] + lengths[:, None] * direction
    found = space.log_density_and_noise(free.reshape(-1, space.size))
    logs, noise = (each.reshape(len(origins), -1) for each in found)
    known = int(np.cumprod(np.all(np.isfinite(logs) & (noise < COARSE), axis=0)).sum())
    at_a_bound = known < len(lengths) and np.all(logs[:, known] == -np.inf)
    if known < 3 or at_a_bound:
        return None
    last = slice(known - 3, known)
    logs = logs[:, last] + (0 if logarithmic else reach[last])
    if np.all(np.diff(logs)[:, -1] < -_STEEP_POWER * np.diff(reach[last])[-1]):
        return None

    # So far out, the other coordinates have their mass elsewhere, so they are maximised over.
    def highest_beside(held: Array) -> float:
        def across(others: Array) -> Array:
            return space.safe_log_density(np.where(direction != 0, held, others))

        return float(ascend(across, held[None], np.diag(peak.sds))[1][0])

    depth, irrelevant = peak.log_density - logs[:, -1].max(), False
    if not depth < DEEPEST:
        nearer, _, further = free[0, last]
        depth = min(depth, peak.log_density - (ridge_log := highest_beside(nearer)))
        stretch = 0 if logarithmic else np.ptp(reach[last])
        irrelevant = (
            not depth < DEEPEST or highest_beside(further) + stretch < ridge_log - NEGLIGIBLE_MASS
        )
    rows = as_rows(space.points(free[:, last].reshape(-1, space.size)))
    rounding = float(noise[:, last].sum(axis=1).max())
    return _Tail(rows, reach[last], logs, rounding, depth, known == len(lengths), irrelevant)


class Rays:
    """Raises if the posterior is improper. Else `rows` has tail points, to judge moments at."""

    def __init__(self, space: Unconstrained, peak: Peak) -> None:
        values = as_rows(space.points(peak.position[None]))
        sizes = np.abs(values[values != 0])
        # A climb runs off along a level tail, but also into the neck of a proper funnel.
        if ran_off := np.any((sizes > REAL_LIMIT) | (sizes < np.exp(-LOG_LIMIT))):
            start = space.locate(repeated(space.density.start, 1))
            peak = Peak(start[0], np.eye(space.size), float(space.safe_log_density(start)[0]))
        beside = np.random.default_rng(0).normal(size=(_PARALLEL_RAYS, space.size))
        origins = peak.position + beside @ peak.root.T / (2 * np.sqrt(space.size))
        axes = np.r_[np.eye(space.size), -np.eye(space.size)]
        tails = [tail for axis in axes if (tail := _tail(space, peak, origins, axis))]
        masses = [tail.diverges(np.zeros((len(tail.rows), 1)))[0] for tail in tails]
        if 1 in masses:
            raise improper(space.names, LEVEL_TAIL)
        if ran_off or np.isnan(masses).any():
            sign = "has no mode" if ran_off else "loses its digits before a tail decays"
            raise Stopped(f"the density of {space.names} {sign}, so it may be improper")
        self._tails = [tail for tail in tails if tail.depth < DEEPEST]
        self.rows = np.vstack([values[:0], *(tail.rows for tail in self._tails)])

    def diverges(self, values: Array) -> Array:
        """Say for each column of values at `rows` whether its mean is infinite; NaN if unsure."""
        logs = np.log(values).reshape(len(self._tails), 3 * _PARALLEL_RAYS, values.shape[1])
        found = np.reshape(
            [t.diverges(own) for t, own in zip(self._tails, logs, strict=True)],
            (-1, values.shape[1]),
        )
        return np.select([np.any(found == 1, axis=0), np.isnan(found).any(axis=0)], [1, np.nan], 0)
