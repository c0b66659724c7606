"""Tails that floating point cuts off before the posterior has ended.

`stop_short_of_rounding` tells such a cut from a real bound, and `Continued` extrapolates past one.
"""

import numpy as np
from numpy.polynomial import Polynomial

from analytic.derivation.integrals.quadrature.plane import LOG_LIMIT, Plane
from analytic.numerics.tolerances import NEGLIGIBLE_MASS
from analytic.probing.ascent import Peak
from analytic.probing.boundary import find_boundaries
from analytic.probing.effort import LEVEL_TAIL, Stopped, improper
from analytic.probing.part import Part, filled
from analytic.probing.tails import LAST_STRETCH, STRAIGHT, decays, ends_out_of_range, is_quantised
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, take

_EDGE_GRID_POINTS, _TAIL_FIT_POINTS = 128, 64
# Of the distance between two grid points. The density is only looked at well inside its end.
_PRECISION = 1e-3
# How far a tail is continued, on the log scale.
_CONTINUED_RANGE = 1e9


def _along(peak: Peak, axis: int, positions: Array) -> Array:
    free = np.tile(peak.position, (len(positions), 1))
    free[:, axis] = positions
    return free


def _profile(plane: Plane, peak: Peak, axis: int, positions: Array) -> Array:
    """Return the log density at `positions` on one axis through the peak."""
    return plane.log_density(_along(peak, axis, positions), peak.log_density)[0]


def _out_of_range(plane: Plane, peak: Peak, axis: int, edge: float) -> bool:
    points = plane.points(_along(peak, axis, np.array([peak.position[axis], edge])))
    points = filled(plane.density, points, 2)
    return ends_out_of_range(plane.density, take(points, 0), take(points, 1))


def _edge(plane: Plane, peak: Peak, axis: int, end: float) -> float | None:
    """Return where the density first drops to zero, between the peak and `end`."""
    middle, width = peak.position[axis], peak.root[axis, axis]
    t = np.linspace(0, np.arcsinh((end - middle) / width), _EDGE_GRID_POINTS)
    positions = middle + width * np.sinh(t)

    def positive(points: Points) -> Array:
        return _profile(plane, peak, axis, points["t"]) != -np.inf

    if not (last := int(positive({"t": positions}).argmin())):
        return None
    inside, outside = {"t": positions[[last - 1]]}, {"t": positions[[last]]}
    found, _ = find_boundaries(positive, inside, outside, {"t": FreeVariable()}, _PRECISION)
    return float(found["t"][0])


def stop_short_of_rounding(plane: Plane, peak: Peak) -> None:
    """Deal with tails that rounding or overflow cuts off, which would pass for real bounds.

    Such a tail is judged where it is still smooth. If it is a power law, its axis is ended there,
    so that its moments are judged too.
    """
    for (side, axis), end in np.ndenumerate(plane.ends):
        edge = _edge(plane, peak, axis, end)
        if edge is None or edge * end < 0:
            continue
        logs = _profile(plane, peak, axis, edge * LAST_STRETCH)
        if not is_quantised(logs):
            # Nothing is known of the density past an overflow, not even that it stays level.
            has_mass = logs[-1] > peak.log_density - NEGLIGIBLE_MASS
            if has_mass and _out_of_range(plane, peak, axis, edge):
                raise Stopped(f"the model overflows or underflows where {plane.names} has mass")
            continue
        quarter = len(logs) // 4
        first, middle, last = logs[[0, quarter // 2, quarter]]
        straight = abs(first - 2 * middle + last) < STRAIGHT
        # Far below the peak, a level stretch may be a single step of the quantisation.
        if straight and not decays(first, last) and first > peak.log_density - NEGLIGIBLE_MASS:
            raise improper(plane.names, LEVEL_TAIL)
        if straight and not plane.real[axis]:
            plane.ends[side, axis] = edge * LAST_STRETCH[quarter]
        elif np.nanmax(logs[2 * quarter :]) > peak.log_density - NEGLIGIBLE_MASS:
            raise Stopped(f"the model loses its digits where {plane.names} has mass")


class Continued(Plane):
    """One positive parameter, whose density is extrapolated below the smallest float.

    A vague prior can leave much of the mass there. On the log scale the tail must be a line or a
    parabola, as a gamma's or a log-normal's is. Its points all count as the smallest number.
    """

    def __init__(self, plane: Plane, tail: Polynomial, noise: float) -> None:
        super().__init__(plane.density)
        self._plane, self._tail, self._noise = plane, tail, noise
        self.ends = np.array([[-_CONTINUED_RANGE], plane.ends[1]])

    @classmethod
    def of(cls, plane: Plane) -> "Continued | None":
        """Return the plane with its lower tail extrapolated, if a line or a parabola fits that."""
        # A conditional that was collapsed could not be continued with it.
        if len(plane.axes) > 1 or plane.low[0] != 0 or not isinstance(plane.density, Part):
            return None
        positions = np.linspace(plane.ends[0, 0], -LOG_LIMIT, _TAIL_FIT_POINTS)
        logs, noise = plane.log_density(positions[:, None], -np.inf)
        allowed = 10 * (noise.max() + plane.density.epsilon * LOG_LIMIT)
        for degree in (1, 2) if np.isfinite(logs).all() else ():
            tail = Polynomial.fit(positions, logs, degree)
            if np.abs(tail(positions) - logs).max() < allowed:
                return cls(plane, tail, allowed)
        return None

    def near_the_ends(self, free: Array) -> Array:
        return np.where(free < 0, free < -_CONTINUED_RANGE / 2, super().near_the_ends(free))

    def points(self, free: Array) -> dict[str, Array]:
        return super().points(np.maximum(free, np.log(np.finfo(float).tiny)))

    def log_density(self, free: Array, peak_log: float) -> tuple[Array, Array]:
        logs, noise = self._plane.log_density(free, peak_log)
        # In lengths of the stretch that was fitted, by which its error grows.
        beyond = (self._plane.ends[0, 0] - free[:, 0]) / np.ptp(self._tail.domain)
        grown = self._noise * (1 + beyond) ** self._tail.degree()
        extrapolated = np.where(beyond > 0, self._tail(free[:, 0]), logs)
        return extrapolated, np.where(beyond > 0, grown, noise)
