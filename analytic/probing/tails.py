"""Whether a density's tail has a finite mass, and whether its end is real or due to rounding."""

from collections.abc import Callable
from functools import partial

import numpy as np

from analytic.numerics.tolerances import rounding
from analytic.probing.boundary import find_boundary
from analytic.probing.lines import Variables, along, moved_entries, scale_beside, with_entries
from analytic.spec import Array
from analytic.spec.density import Density, Point, Points, take

# A fall in the log that is below the first may be rounding. One above the second is real, however
# noisy the density.
_LEAST_FALL, _PLAIN_FALL = 1e-6, 0.05
# So near an end, the distance from it has lost digits, which leaves this noise in the log.
_NOISE_AT_AN_END = 1e-4
# The distances: in steps from the start, and in shares of the way back from the end. With many
# data a finite density may still rise steeply over the longer span, but not over the shorter.
_TOWARDS_INFINITY, _TOWARDS_END = np.array([1e15, 1e30]), np.array([1e-6, 1e-9, 1e-10])
# A tail is judged only this many factors of e away from the peak.
_FAR = 8.0
#: Three log densities lie on a line if the middle one is within this of the chord.
STRAIGHT = 1e-2
#: Where `is_quantised` is to look, as multiples of the position at which the density ends.
LAST_STRETCH = np.linspace(0.5, 1, 257)
# Rounding shows as second differences of this size that change sign this often.
_LEAST_ZIGZAG, _FEWEST_ZIGZAGS = 1e-3, 6
# Where overflows are counted, as fractions of the way to an edge.
_ERROR_FRACTIONS = (0.0, 0.9, 1.01)
# The lengths of the stretches before an edge that `is_quantised` is tried on.
_STRETCH_LENGTHS = (0.02, 0.2, 2.0, 20.0, 200.0)


def decays(nearer: Array, further: Array, noise: Array | float = 0.0) -> Array:
    """Whether a tail's mass is finite, from the log of density times distance at two far points.

    That product is the mass between one distance and a fixed multiple of it, so it must fall
    (Cauchy's condensation test).
    """
    return np.asarray(nearer - further > np.minimum(_LEAST_FALL + noise, _PLAIN_FALL))


def has_finite_mass(
    log_density: Callable[[Points], Array], start: Point, step: Point, variables: Variables
) -> bool:
    """Whether the density has a finite integral on the ray from `start` through `step`.

    The ray ends at infinity, at a declared bound, or where the density does.
    """
    bound = _declared_end(start, step, variables)
    reaches = _TOWARDS_INFINITY if bound is None else _TOWARDS_END * _share_beside(bound, start)
    ray = (start, step) if bound is None else (bound, start)
    far = along(*ray, reaches, variables)
    log_densities = log_density(far)
    if not np.isfinite(log_densities).all():
        beyond = take(far, int(np.isfinite(log_densities).argmin()))
        end, _ = find_boundary(
            lambda points: np.isfinite(log_density(points)), start, beyond, variables
        )
        reaches = _TOWARDS_END
        log_densities = log_density(along(end, start, reaches, variables))
    logs = log_densities + np.log(reaches)
    nearer, further = logs[:-1], logs[-1]
    # Where digits run out the end is quantised, and any of the points may lie beyond it.
    undecidable = not np.isfinite(nearer).all() or np.isnan(further)
    return bool(undecidable or decays(nearer, further, _NOISE_AT_AN_END).any())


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


def fails_to_decay(reach: Array, logs: Array, noise: Array, outermost: Array) -> Array:
    """Say for each column of `logs` whether it has yet to decay at the `outermost` nodes.

    `reach` is each node's signed distance from the peak on a log scale, in increasing order, and
    `logs` are of the integrand per unit of that. Only a power law can be extrapolated: a tail that
    bends, as a log-normal's does, may yet turn down, and a ragged one has lost its digits.
    """
    found = np.zeros(logs.shape[1], dtype=bool)
    columns = np.arange(logs.shape[1])
    for order, sign in ((slice(None), 1), (slice(None, None, -1), -1)):
        out, log_densities, sensitivity = sign * reach[order], logs[order], noise[order]
        (outer,) = np.nonzero(outermost[order] & (out > _FAR))
        if not len(outer):
            continue
        # Compare the highest outermost node with the node at about 0.85 of its distance.
        last = outer[np.argmax(log_densities[outer] - sensitivity[outer, None], axis=0)]
        inwards = np.maximum(np.searchsorted(out, 0.85 * out) - 1, 0)
        before = inwards[last]
        nearer, further = log_densities[before, columns], log_densities[last, columns]
        level = ~decays(nearer, further, 2 * (sensitivity[last] + sensitivity[before]))
        for column in np.flatnonzero(np.isfinite(nearer - further) & level):
            stretch = np.arange(before[column], last[column] + 1)
            three = np.array([inwards[inwards[stretch]], inwards[stretch], stretch])
            noises = sensitivity[three].sum(axis=0)
            found[column] |= _straight_and_level(
                out[three], log_densities[three, column], noises
            ).any()
    return found


def _straight_and_level(reach: Array, logs: Array, noise: Array) -> Array:
    """Say for each column of three nodes whether they lie on a line that does not plainly fall."""
    chord = logs[0] + (logs[2] - logs[0]) * (reach[1] - reach[0]) / (reach[2] - reach[0])
    straight = np.abs(logs[1] - chord) < np.minimum(STRAIGHT + noise, _PLAIN_FALL)
    return straight & (logs[1] - logs[2] < _PLAIN_FALL)


def is_quantised(logs: Array) -> bool:
    """Whether evenly spaced log densities begin smooth, and end in the steps that rounding leaves.

    That is how a model ends if it computes 1 - p for a p near 1. A real bound is approached
    smoothly.
    """
    if not np.isfinite(logs[: len(logs) // 2]).all():
        return False

    def zigzags(stretch: Array) -> int:
        bends = np.diff(stretch, 2)
        signs = np.sign(
            bends[np.isfinite(bends) & (np.abs(bends) > _LEAST_ZIGZAG + rounding(stretch[2:]))]
        )
        return int(np.count_nonzero(np.diff(signs)))

    return zigzags(logs[len(logs) // 2 :]) >= _FEWEST_ZIGZAGS and not zigzags(
        logs[: len(logs) // 4]
    )


def ends_out_of_range(density: Density, inside: Point, edge: Point) -> bool:
    """Whether the density ends at `edge` only because a number leaves the range of floats.

    An underflow is gradual: exp(-x) begins to lose digits at 708, and is zero from 745. Where it
    has begun at `inside` already, it is told from a harmless one by its quantisation.
    """
    line = partial(along, inside, edge, variables=density.variables)
    *before, beyond = (
        density.range_errors(line(np.array([share]))) or 0 for share in _ERROR_FRACTIONS
    )
    if beyond > min(before):
        return True
    # Python's `math` underflows silently, and then refuses the log of 0.
    if not (beyond or np.isnan(density.log_density(line(np.array(_ERROR_FRACTIONS[-1:])))[0])):
        return False
    stretches = (1 - length * (1 - LAST_STRETCH) for length in _STRETCH_LENGTHS)
    return any(is_quantised(density.log_density(line(shares))) for shares in stretches)
