"""Counts draws where the posterior has next to no density. A few can ruin a mean, and move no rank.

A right sampler's draw and the truth are exchangeable. So draws fall below the truth in log density
by no more than the truth falls below draws, which sets the scale for any model.
"""

import numpy as np

from analytic.spec import Array

# Gaps in log density are counted by their size, in steps of a factor of the square root of 2.
_SIZES = 4 * 2 ** (np.arange(64) / 2)
# An outlier's gap is this many times the truth's largest, and the tail of such gaps is exponential.
_FARTHER = 4
_FEWEST = 1e-3


def gap_counts(log_densities: Array) -> Array:
    """Count the draws below the truth, and in a second row those above it, by at least each size.

    `log_densities` has the axes simulation, the truth and then each draw, and density. The result
    has the axes simulation, density, row and size.
    """
    with np.errstate(invalid="ignore"):
        gaps = (log_densities[:, :1] - log_densities[:, 1:])[..., None]
    return np.stack([(side * gaps >= _SIZES).sum(axis=1) for side in (1, -1)], axis=2)


def outlier_share(counts: Array, draws: int) -> float:
    """Return the share of outliers among so many `draws`, or 0 if they are too few to matter."""
    below, above = counts
    if above[-1]:
        return 0.0
    beyond_the_truth = _SIZES[above == 0][0]
    share = below[_FARTHER * beyond_the_truth <= _SIZES].max(initial=0) / draws
    return float(share) if share >= _FEWEST else 0.0
