"""Whether a density's tail has a finite mass."""

from collections.abc import Callable

import numpy as np

from analytic.spec import Array
from analytic.spec.density import Point, Points, take
from validation.exact.lines import Variables, along, edge, moved_entries, scale_beside, with_entries

# A smaller fall in the log of density times distance may come from rounding.
_LEAST_FALL = 1e-4
# The two distances: in steps from the start, and in shares of the way back from the end.
_TOWARDS_INFINITY, _TOWARDS_END = np.array([1e15, 1e30]), np.array([1e-6, 1e-10])


def has_finite_mass(
    log_density: Callable[[Points], Array], start: Point, step: Point, variables: Variables
) -> bool:
    """Whether the density has a finite integral on the ray from `start` through `step`.

    It has if density times distance falls towards infinity, or towards the point where the ray or
    the density ends. That product is the mass between one distance and a fixed multiple of it.
    """
    bound = _declared_end(start, step, variables)
    reaches = _TOWARDS_INFINITY if bound is None else _TOWARDS_END * _share_beside(bound, start)
    ray = (start, step) if bound is None else (bound, start)
    far = along(*ray, reaches, variables)
    heights = log_density(far)
    if not np.isfinite(heights).all():
        beyond = take(far, int(np.isfinite(heights).argmin()))
        end, _ = edge(lambda points: np.isfinite(log_density(points)), start, beyond, variables)
        reaches = _TOWARDS_END
        heights = log_density(along(end, start, reaches, variables))
    nearer, further = heights + np.log(reaches)
    # Where digits run out the end is ragged, and either point may lie beyond it.
    return bool(further <= nearer - _LEAST_FALL or not np.isfinite(nearer) or np.isnan(further))


def _share_beside(bound: Point, start: Point) -> float:
    """Return the share of the way from `bound` to `start` over which the density may change."""
    for name, index in moved_entries(start, bound):
        there, here = (np.ravel(point[name])[index] for point in (bound, start))
        return float(scale_beside(there, here) / abs(here - there))
    return 1.0


def _declared_end(start: Point, step: Point, variables: Variables) -> Point | None:
    """Return where a ray along one entry leaves its declared bounds, if it ever does."""
    (name, index), *others = moved_entries(start, step)
    rises = np.ravel(step[name] > start[name])[index]
    bound = np.ravel(variables[name].bounds[int(rises)])[index]
    if others or not np.isfinite(bound):
        return None
    return with_entries(start, {name: np.full(variables[name].shape, bound)}, [(name, index)])
