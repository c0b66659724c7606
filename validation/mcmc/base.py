"""The test of a mean, and the test of a distribution by the probability integral transform.

If u = F(draw) is uniform, it has the mean 1/2, and (2u - 1)^2 has the mean 1/3. The first tests the
location and the second the spread, each with a standard error from its effective sample size.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from analytic.distributions.base import Distribution
from analytic.numerics.quiet import quiet
from analytic.spec import Array
from validation.core.claim import NullHypothesis, Score
from validation.core.curves import Belief, Curves
from validation.mcmc.mixing import effective_size

# The resolution is a one-sided bound at this level. All bounds must hold at once for `agree`, so
# a wrong claim passes no more often than this, however many claims there are.
BOUND = float(stats.norm.isf(1e-4))
# Keeps a z statistic finite.
_SMALLEST_P = 1e-300
# Keeps a resolution finite, at several standard deviations.
_OFF_THE_ENDS = 1e-4
# Standard errors by which a shift would reject on its own.
_PLAIN_SHIFT = 10


def z_of(p: Array) -> Array:
    """Return the size of the Normal statistic that has this two-sided p."""
    return np.asarray(-special.ndtri(np.maximum(p, _SMALLEST_P) / 2))


def mean_test(
    values: Array,
    mean: Array | float,
    sd: Array | float,
    slack: Array | float = 0.0,
    most: Array | float = np.inf,
) -> tuple[Array, Array, Array, Array]:
    """Return the sampled mean, its standard error, the z statistic and its two-sided p.

    `slack` is how far rounding may have moved the sampled mean, and `most` caps the ESS.
    """
    size = np.minimum(effective_size(values), most)
    sampled = values.mean(axis=(0, 1))
    error = np.maximum(sd, values.std(axis=(0, 1))) / np.sqrt(size)
    nearest = np.clip(sampled, mean - slack, mean + slack)
    z = np.where(sampled == nearest, 0.0, (sampled - nearest) / error)
    # The ESS is itself an estimate, which Student's tails allow for.
    return sampled, error, z, 2 * special.stdtr(np.maximum(size / 5, 1), -np.abs(z))


def difference(how: str, z: float, size: str = "") -> str:
    return f"the draws are {how} than they should be{size} ({abs(z):.1f} standard errors)"


def shift_in(score: Score, index: int, sd: float = np.nan) -> str:
    """Describe a failed test of location, in units of the exact `sd` if that is known."""
    z, gap = score.z[0, index], score.sampled[index] - score.exact[index]
    # A test of the CDF's levels can point one way while an outlier turns the mean the other.
    size = f", by {abs(gap) / sd:.3g} sd" if 0 < sd < np.inf and gap * z > 0 else ""
    return difference("higher" if z > 0 else "lower", z, size)


class Levels(NamedTuple):
    """The CDF at each draw: the ends of the range that rounding leaves, and a random u in it."""

    below: Array
    u: Array
    above: Array

    def widened(self, error: float) -> "Levels":
        """Allow for a CDF that may be off by `error` at the median."""
        below, above = (cdf_doubt(end, error) for end in (self.below, self.above))
        return Levels(np.maximum(self.below - below, 0), self.u, np.minimum(self.above + above, 1))


def cdf_doubt(level: Array, error: float) -> Array:
    """Return the error of an estimated CDF: `error` at 1/2, and less, as a binomial's, beyond."""
    return 2 * error * np.sqrt(np.abs(level * (1 - level)))


class NullDistribution(NullHypothesis):
    """The distribution that each quantity should have."""

    @abstractmethod
    def levels(self, values: Array, rng: np.random.Generator) -> Levels: ...

    @property
    def distribution(self) -> Distribution | None:
        """That of the values on the scale that users read, if it is known in full."""
        return None

    @property
    def curves(self) -> Curves | None:
        """`distribution`, as tables and plots read it."""
        return Curves(self.distribution) if self.distribution else None

    @cached_property
    def mean(self) -> Array:
        assert self.distribution
        return np.ravel(self.distribution.mean())

    @cached_property
    def sds(self) -> Array:
        """The units in which a failure is reported."""
        assert self.distribution
        return np.ravel(self.distribution.std())

    def mixing_scale(self, values: Array, rng: np.random.Generator) -> Array:
        """Return the values on a scale on which R-hat and ESS make sense."""
        return values

    def largest_ess(self, values: Array) -> Array | float:
        """Return a cap on the ESS of the levels, whose random tie-breaking hides a sticky chain."""
        return np.inf

    def natural(self, values: Array) -> Array:
        """Return the values on the scale that users read."""
        return values

    def unrepresentable(self) -> Array:
        """Flag quantities with real mass so near a bound that a float cannot hold a draw of it."""
        return np.zeros(len(self.mean), dtype=bool)

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        below, u, above = self.levels(values, rng)
        # On average the true level is within half of its range of u. The slope is of (2u - 1)^2.
        slope = 4 * np.maximum(np.abs(2 * below - 1), np.abs(2 * above - 1))
        centre_slack = np.mean(above - below, axis=(0, 1)) / 2
        width_slack = np.mean(slope * (above - below), axis=(0, 1)) / 2
        most = self.largest_ess(values)
        centre, centre_error, centre_z, centre_p = mean_test(
            u, 1 / 2, np.sqrt(1 / 12), centre_slack, most
        )
        width, width_error, width_z, width_p = mean_test(
            (2 * u - 1) ** 2, 1 / 3, np.sqrt(4 / 45), width_slack, most
        )
        centre_doubt, width_doubt = BOUND * centre_error, BOUND * width_error
        unrounded = resolution_of(centre, centre_doubt, width, width_doubt)
        resolution = resolution_of(
            centre, centre_doubt + centre_slack, width, width_doubt + width_slack
        )
        shown = self.natural(values)
        sd = shown.std(axis=(0, 1))
        return Score(
            z=np.array([centre_z, width_z]),
            p=np.array([centre_p, width_p]),
            resolution=resolution,
            exact=self.mean,
            sampled=shown.mean(axis=(0, 1)),
            sampled_sd=sd,
            error=sd * centre_error * np.sqrt(12),
            blur=resolution - unrounded,
        )

    def fault(self, test: int, score: Score, index: int) -> str:
        z, sd = score.z[test, index], self.sds[index]
        if test == 0:
            return shift_in(score, index, sd)
        assert score.sampled_sd is not None
        ratio = score.sampled_sd[index] / sd if sd > 0 else 0
        same_way = ratio > 0 and (ratio - 1) * z > 0
        size = f", with {ratio:.3g} times the right sd" if same_way else ""
        return difference("wider" if z > 0 else "narrower", z, size)

    def telling_test(self, z: Array) -> int:
        """Prefer the test of location, since a large shift also fails the test of spread."""
        return 0 if abs(z[0]) > max(_PLAIN_SHIFT, abs(z[1]) / 2) else super().telling_test(z)

    def in_numbers(self, values: Array, rng: np.random.Generator) -> "NullDistribution":
        belief = Belief([""] * values.shape[-1], exact=self.curves)
        with quiet():
            return RecordedNull(self.levels(values, rng).u, self.natural(values), belief)


@dataclass(frozen=True, eq=False)
class RecordedNull(NullDistribution):
    """A null distribution as a pickle holds it: its values at one set of draws, and its curves."""

    cdf_at_draws: Array
    natural_draws: Array
    belief: Belief

    def levels(self, values: Array, rng: np.random.Generator) -> Levels:
        return Levels(*[self.cdf_at_draws] * 3)

    def natural(self, values: Array) -> Array:
        return self.natural_draws.astype(float)

    @property
    def curves(self) -> Curves | None:
        return self.belief.exact


def resolution_of(centre: Array, centre_doubt: Array, width: Array, width_doubt: Array) -> Array:
    """Return the largest shift or relative change of sd that the two statistics leave possible.

    `centre` is the mean of u and `width` that of (2u - 1)^2, each known to within its doubt. They
    are read as if the distribution were Normal: a shift d gives E u = Phi(d / sqrt 2), and an sd
    of s gives E (2u - 1)^2 = (2 / pi) arcsin(s^2 / (1 + s^2)).
    """
    shift = np.sqrt(2) * special.ndtri(_inside(0.5 + abs(centre - 0.5) + centre_doubt))
    shares = np.sin(np.pi / 2 * _inside(width + np.outer([-1, 1], width_doubt)))
    stretch = np.abs(np.sqrt(shares / (1 - shares)) - 1).max(axis=0)
    return np.asarray(np.maximum(shift, stretch))


def _inside(probability: Array) -> Array:
    return np.asarray(np.clip(probability, _OFF_THE_ENDS, 1 - _OFF_THE_ENDS))
