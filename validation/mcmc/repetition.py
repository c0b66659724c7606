"""Detects draws that recur later or in another chain, as after resampling or with equal seeds.

An effective sample size sees only the correlation of neighbours, and so overrates such draws. A
value that occurs k times adds k^2 to the variance of a sum, of which the ESS knows only the part
due to consecutive repeats. The ratio of the two sums of squares corrects the tests.
"""

from dataclasses import replace

import numpy as np
from scipy import special, stats

from analytic.spec import Array
from validation.core.claim import Score
from validation.mcmc.base import z_of
from validation.mcmc.digits import Digits

# Only values whose neighbours are so many rounding errors away count; others may be chance ties.
_CLEAR_OF_NEIGHBOURS = 20
_FEWEST_CLEAR = 50
_NEGLIGIBLE_FACTOR = 1.05
# The density at a value is estimated from so many distinct values on either side.
_WINDOW = 25
_FALSE_ALARMS = 1e-6


def repetition(values: Array) -> float:
    """Return by what factor recurrences raise a mean's variance. The axes are chain and draw."""
    distinct, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    reach = Digits.of(values).reach(distinct)
    gaps = np.diff(distinct)
    # The extremes are left out, since draws pile up at a bound.
    clear = np.minimum(np.r_[0, gaps], np.r_[gaps, 0]) > _CLEAR_OF_NEIGHBOURS * reach
    if clear.sum() < _FEWEST_CLEAR:
        return 1.0
    which = which.ravel()
    starts = np.flatnonzero(np.diff(which, prepend=-1))
    run_lengths = np.diff(starts, append=len(which))[clear[which[starts]]]
    # Independent draws that round to one value are a Poisson number, with these means.
    means = _occupancy(distinct, reach)[clear]
    if stats.poisson.sf(len(run_lengths) - clear.sum() - 1, means.sum() / 2) > _FALSE_ALARMS:
        return 1.0
    factor = float(np.sum(counts[clear] ** 2) / np.sum(run_lengths**2) / (1 + means.mean()))
    return factor if factor > _NEGLIGIBLE_FACTOR else 1.0


def _occupancy(distinct: Array, reach: Array) -> Array:
    """Return the share of the storable numbers around each value that some draw has taken."""
    index = np.arange(len(distinct))
    first, last = np.maximum(index - _WINDOW, 0), np.minimum(index + _WINDOW, len(index) - 1)
    return np.asarray((last - first) * 2 * reach / (distinct[last] - distinct[first]))


def discounted(score: Score, factor: float) -> Score:
    """Return the score that a variance `factor` times as large would have given."""
    if factor == 1:
        return score
    root = np.sqrt(factor)
    kept = np.isin(np.arange(len(score.z)), score.ess_free)[:, None]
    return replace(
        score,
        z=np.where(kept, score.z, score.z / root),
        p=np.where(kept, score.p, 2 * special.ndtr(-z_of(score.p) / root)),
        resolution=score.estimate + (score.resolution - score.estimate) * root,
        error=score.error * root,
    )
