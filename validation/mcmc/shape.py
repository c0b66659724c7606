"""Tests of what the location and the spread leave open: the shape, the tails and the support."""

from dataclasses import dataclass

import numpy as np

from analytic.spec import Array
from validation.core.claim import NullHypothesis, Score
from validation.mcmc.averages import Frequencies
from validation.mcmc.base import BOUND, NullDistribution, difference, z_of
from validation.mcmc.mixing import effective_size

# The levels of the quantiles between which the draws are counted.
_EDGES = np.array([0, 0.005, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.995, 1])
# Some of SciPy's CDFs are integrals or sums, which resolve no thinner tail than this.
_THINNEST_TAIL = 1e-15
# This share of a chain may be warm-up, even if it starts between the outermost quantiles.
_LEAST_WARM_UP = 0.1


def quantiles_of(name: str) -> str:
    """Name the test of a quantity's `Shape`. "Shape" itself would read as a Gamma's parameter."""
    return f"quantiles of {name}"


@dataclass(frozen=True, eq=False)
class Shape(NullHypothesis):
    """The share of draws between quantiles of `dist`, and how far out the furthest draw lies.

    Test 0 is of the range that fits worst, test 1 of the furthest draw, and test 2 of the furthest
    draw that may be warm-up. None adds to the resolution.
    """

    dist: NullDistribution

    def fault(self, test: int, score: Score, index: int) -> str:
        z = score.z[test, index]
        if test == 0:
            assert score.ranges is not None
            low, high = (f"{100 * end:g}%" for end in _EDGES[score.ranges[index] :][:2])
            often = "commoner" if z > 0 else "rarer"
            shares = f": {score.sampled[index]:.2%} of them"
            return difference(f"{often} between the {low} and {high} quantiles", z, shares)
        tail = "upper" if z > 0 else "lower"
        where = f"further out in the {tail} tail than so many right draws can reach"
        if test == 1:
            return f"some draws lie {where}"
        return f"a chain's first draws lie {where} (if they are warm-up, leave them out)"

    def telling_test(self, z: Array) -> int:
        """An outlier says more than a range's share, which it may well explain."""
        return next((test for test in (1, 2) if abs(z[test]) > BOUND), super().telling_test(z))

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        below, u, above = self.dist.levels(values, rng)
        lowest, drawn, highest = (np.searchsorted(_EDGES[1:-1], end) for end in (below, u, above))
        # A range that no draw reached would otherwise count every draw as independent.
        most = np.minimum(effective_size(u), effective_size((2 * u - 1) ** 2))
        most = np.minimum(most, self.dist.largest_ess(values))
        shares, nearest, sizes = np.diff(_EDGES), [], []
        for index, share in enumerate(shares):
            sizes.append(np.minimum(most, effective_size(1.0 * (drawn == index))))
            surely = ((lowest == index) & (highest == index)).mean(axis=(0, 1))
            perhaps = ((lowest <= index) & (highest >= index)).mean(axis=(0, 1))
            # Rounded draws get the benefit of the doubt.
            nearest.append(np.clip(share, surely, perhaps))
        ranges = Frequencies(shares[:, None]).score_share(np.array(nearest), np.array(sizes))
        worst = ranges.p[0].argmin(axis=0), np.arange(len(most))
        warm_up = _warm_up(u)
        late_z, late_p = _furthest_draw(below, above, ~warm_up)
        early_z, early_p = _furthest_draw(below, above, warm_up)
        outlier = np.maximum(np.abs(late_z), np.abs(early_z)) > BOUND
        return Score(
            z=np.array([ranges.z[0][worst], late_z, early_z]),
            p=np.array([np.minimum(1, ranges.p[0][worst] * len(shares)), late_p, early_p]),
            resolution=np.zeros(len(most)),
            exact=np.where(outlier, np.array(None), shares[worst[0]]),
            sampled=ranges.sampled[worst],
            error=ranges.error[worst],
            ranges=worst[0],
            ess_free=(1,),
        )


def _warm_up(u: Array) -> Array:
    """Flag the draws that a right sampler may have made on its way from a distant start.

    Those are a chain's draws until it reaches the bulk, or its first half if it never does.
    """
    length = u.shape[1]
    in_bulk = (u > _EDGES[1]) & (u < _EDGES[-2])
    arrival = np.where(in_bulk.any(axis=1), in_bulk.argmax(axis=1), length // 2)
    end = np.maximum(arrival, int(_LEAST_WARM_UP * length))
    return np.arange(length)[:, None] < end[:, None, :]


def _furthest_draw(below: Array, above: Array, among: Array) -> tuple[Array, Array]:
    """Test the most extreme draw by Bonferroni's bound, which holds under any autocorrelation."""
    lower = above.min(axis=(0, 1), where=among, initial=1)
    upper = 1 - below.max(axis=(0, 1), where=among, initial=0)
    tail = np.maximum(np.minimum(lower, upper), _THINNEST_TAIL)
    p = np.minimum(1, 2 * tail * below.shape[0] * below.shape[1])
    return np.where(upper < lower, 1, -1) * z_of(p), p


class WithinSupport(NullHypothesis):
    """No draw is impossible. The values flag those that are, of one variable."""

    def fault(self, test: int, score: Score, index: int) -> str:
        return "some draws have values outside the support that they should have"

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        share, zero = values.mean(axis=(0, 1)), np.zeros(1)
        p = np.where(share > 0, 0.0, 1.0)[None]
        return Score(z_of(p), p, zero, exact=zero, sampled=share, error=zero, ess_free=(0,))
