"""What every law shares, and the tests of a whole distribution."""

from abc import abstractmethod

import numpy as np
from arviz_stats.base import array_stats
from scipy import special, stats

from analytic.spec import Array
from validation.core.law import Law, Score

# The resolution is a one-sided bound at this level. All bounds must hold at once for `agree`, so
# a wrong claim passes no more often than this, however many claims there are.
BOUND = float(stats.norm.isf(1e-4))
# Keeps a z statistic finite.
_SMALLEST_P = 1e-300
# Keeps a resolution finite, at several standard deviations.
_OFF_THE_ENDS = 1e-4


def z_of(p: Array) -> Array:
    """Return the size of the Normal statistic that has this two-sided p."""
    return np.asarray(-special.ndtri(np.maximum(p, _SMALLEST_P) / 2))


def effective_size(values: Array) -> Array:
    """Return the ESS of each mean, at most the number of draws, so that errors are never small."""
    ess = array_stats.ess(values, chain_axis=0, draw_axis=1, method="mean")
    return np.asarray(np.minimum(ess, values.shape[0] * values.shape[1]))


def mean_test(
    values: Array, mean: Array | float, sd: Array | float
) -> tuple[Array, Array, Array, Array]:
    """Return the sampled mean, its standard error, the z statistic and its two-sided p."""
    size = effective_size(values)
    sampled = values.mean(axis=(0, 1))
    error = np.maximum(sd, values.std(axis=(0, 1))) / np.sqrt(size)
    z = np.where(sampled == mean, 0.0, (sampled - mean) / error)
    # The ESS is itself an estimate, which Student's tails allow for.
    return sampled, error, z, 2 * special.stdtr(np.maximum(size / 5, 1), -np.abs(z))


class Distribution(Law):
    """A whole distribution, tested through its CDF: u = F(draw) must be uniform."""

    @abstractmethod
    def uniform(self, values: Array, rng: np.random.Generator) -> Array: ...

    @abstractmethod
    def density(self, x: Array, index: int) -> Array:
        """Return one quantity's density on the scale of `natural`."""

    def natural(self, values: Array) -> Array:
        """Return the values on the scale that users read."""
        return values

    def unrepresentable(self) -> Array:
        """Flag quantities with real mass so near a bound that a float cannot hold a draw of it."""
        return np.zeros(len(self.mean), dtype=bool)

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        u = self.uniform(values, rng)
        centre, centre_error, centre_z, centre_p = mean_test(u, 1 / 2, np.sqrt(1 / 12))
        width, width_error, width_z, width_p = mean_test((2 * u - 1) ** 2, 1 / 3, np.sqrt(4 / 45))
        # Both statistics are read as the shift, or the change of sd, of a Normal that gives them.
        shift = np.sqrt(2) * special.ndtri(_inside(0.5 + abs(centre - 0.5) + BOUND * centre_error))
        shares = np.sin(np.pi / 2 * _inside(width + BOUND * np.outer([-1, 1], width_error)))
        stretch = np.abs(np.sqrt(shares / (1 - shares)) - 1).max(axis=0)
        shown = self.natural(values)
        return Score(
            z=np.array([centre_z, width_z]),
            p=np.array([centre_p, width_p]),
            resolution=np.maximum(shift, stretch),
            sampled=shown.mean(axis=(0, 1)),
            error=shown.std(axis=(0, 1)) * centre_error * np.sqrt(12),
        )


def _inside(probability: Array) -> Array:
    return np.asarray(np.clip(probability, _OFF_THE_ENDS, 1 - _OFF_THE_ENDS))
