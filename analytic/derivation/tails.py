"""Whether an integral is infinite, going by the last of its tail that can be computed."""

import numpy as np

from analytic.numerics.tolerances import rounding
from analytic.spec import Array

# A tail is judged only this many factors of e away from the peak.
_FAR = 8.0
# However noisy, a fall by this much over the last stretch is a fall.
_PLAIN_FALL = 0.05
#: Where `is_ragged` is to look, as multiples of the place at which the density ends.
LAST_STRETCH = np.linspace(0.5, 1, 257)
# Steps of this size in the log, up and down so many times, are rounding.
_STEP, _ZIGZAGS = 1e-3, 6


def fails_to_fall(reach: Array, logs: Array, noise: Array, rim: Array) -> Array:
    """Say for each column of `logs` whether it is level, or rising, where it meets the rim.

    `reach` is each node's signed distance from the peak on a log scale, in increasing order, and
    `logs` are of the integrand per unit of that.
    """
    found = np.zeros(logs.shape[1], dtype=bool)
    columns = np.arange(logs.shape[1])
    for order, sign in ((slice(None), 1), (slice(None, None, -1), -1)):
        out, heights, blur = sign * reach[order], logs[order], noise[order]
        (outer,) = np.nonzero(rim[order] & (out > _FAR))
        if not len(outer):
            continue
        last = outer[np.argmax(heights[outer] - blur[outer, None], axis=0)]
        before = np.maximum(np.searchsorted(out, 0.85 * out[last]) - 1, 0)
        allowed = np.minimum(1e-6 + 2 * (blur[last] + blur[before]), _PLAIN_FALL)
        fall = heights[before, columns] - heights[last, columns]
        found |= np.isfinite(fall) & (fall <= allowed)
    return found


def is_ragged(logs: Array) -> bool:
    """Whether evenly spaced log densities begin smooth, and end in the steps that rounding leaves.

    So a model ends that computes 1 - p for a p near 1. A real bound is approached smoothly.
    """
    if not np.isfinite(logs[: len(logs) // 2]).all():
        return False

    def zigzags(stretch: Array) -> int:
        bends = np.diff(stretch, 2)
        signs = np.sign(bends[np.isfinite(bends) & (np.abs(bends) > _STEP + rounding(stretch[2:]))])
        return int(np.count_nonzero(np.diff(signs)))

    return zigzags(logs[len(logs) // 2 :]) >= _ZIGZAGS and not zigzags(logs[: len(logs) // 4])
