"""Draws that come back later or in another chain, as resampled ones and equal seeds make them.

An effective sample size sees only the likeness of neighbours, and so overrates such draws.
"""

import numpy as np
from scipy import special

from analytic.spec import Array
from validation.core.law import Score
from validation.laws.base import z_of
from validation.laws.digits import Digits

# Rounding ties a value to others only where distinct values lie about that close too.
_CLEAR_OF_NEIGHBOURS = 20
_FEWEST_CLEAR = 50
_NEGLIGIBLE = 1.05


def repetition(values: Array) -> float:
    """Return by what factor such returns raise a mean's variance. The axes are chain and draw."""
    distinct, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    reach = Digits.of(values).reach(distinct)
    gaps = np.diff(distinct)
    # The extremes are left out, since draws pile up at a bound.
    clear = np.minimum(np.r_[0, gaps], np.r_[gaps, 0]) > _CLEAR_OF_NEIGHBOURS * reach
    if clear.sum() < _FEWEST_CLEAR:
        return 1.0
    which = which.ravel()
    starts = np.flatnonzero(np.diff(which, prepend=-1))
    stays = np.diff(starts, append=len(which))[clear[which[starts]]]
    factor = float(np.sum(counts[clear] ** 2) / np.sum(stays**2))
    return factor if factor > _NEGLIGIBLE else 1.0


def discounted(score: Score, factor: float) -> Score:
    """Return the score that a variance `factor` times as large would have given."""
    if factor == 1:
        return score
    root = np.sqrt(factor)
    return Score(
        z=score.z / root,
        p=2 * special.ndtr(-z_of(score.p) / root),
        resolution=score.resolution * root,
        sampled=score.sampled,
        error=score.error * root,
        blur=score.blur,
    )
