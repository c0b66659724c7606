"""Distributions as a table or a figure reads them. Nothing here takes part in a verdict."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from analytic.distributions.base import Distribution
from analytic.distributions.bounded import Beta
from analytic.probing.effort import OutOfEffort, Stopped
from analytic.spec import Array
from validation.core.check import Verdict

#: The ends of the credible interval that is shown.
TAILS = (0.025, 0.975)
#: A costly mixture is drawn from so many of its terms, which may move a quantile by 0.02 sd.
FEWER_TERMS = 400
#: A quantile that is printed or tested takes at least so many, which leave about 0.001 sd.
QUANTILE_TERMS = 4_000
_POINTS_OF_A_CURVE = 200
# A figure extends this many half-intervals beyond each end of the interval.
_MARGIN = 0.9
# Curves whose moments and intervals are closer than this share of the interval are shown as one.
_ALIKE = 1e-7

#: The density, or for integers the mass, of the entry at an index.
type DensityOf = Callable[[Array, int], Array]


class Curves:
    """The entries of a distribution, counted flat. What it cannot compute is NaN.

    Calling it gives one entry's density. A mixture is thinned if its terms, times the values
    that are asked for, are more than `budget`.
    """

    def __init__(self, distribution: Distribution, budget: float = 1e6) -> None:
        self.distribution, self.discrete, self._budget = distribution, distribution.discrete, budget

    def _affordable(self, values: int, fewer_terms: int) -> Distribution:
        costly = self.distribution.terms * values > self._budget
        return self.distribution.thinned(fewer_terms) if costly else self.distribution

    def _flat(self, values: Array | float) -> Array:
        return np.broadcast_to(values, self.distribution.shape).ravel()

    @np.errstate(all="ignore")
    def __call__(self, x: Array, index: int) -> Array:
        with suppress(Stopped, OutOfEffort):
            if not np.isnan(x).all():
                return self._affordable(len(x), FEWER_TERMS).pdf_at(x, np.full(len(x), index))
        return np.full(len(x), np.nan)

    @cached_property
    @np.errstate(all="ignore")
    def summary(self) -> Array:
        """Rows of means, sds, and the low and high ends of the intervals."""
        shape, ends = self.distribution.shape, np.full((2, self.distribution.size), np.nan)
        with suppress(Stopped, OutOfEffort):
            levels = np.reshape(TAILS, (2, *[1] * len(shape)))
            quantiles = self._affordable(self.distribution.size, QUANTILE_TERMS).ppf(levels)
            ends[:] = [*map(self._flat, quantiles)]
        mean, variance = map(np.ravel, self.distribution.moments())
        return np.array([mean, np.sqrt(variance), *ends], dtype=float)

    def bounds(self, index: int) -> tuple[float, float]:
        low, high = (self._flat(end)[index] for end in self.distribution.support())
        return low, high

    def window(self, index: int) -> tuple[float, float]:
        """Return a range that holds nearly all of one entry's mass."""
        low, high = self.summary[2:, index]
        least, most = self.bounds(index)
        margin = max(_MARGIN * (high - low) / 2, float(self.discrete))
        return max(low - margin, least), min(high + margin, most)


@dataclass(frozen=True, eq=False)
class Listed(Curves):
    """Curves as a pickle holds them: the summary, and for each entry some points and heights."""

    numbers: Array
    heights: Sequence[tuple[Array, Array]]
    discrete: bool = False

    def __call__(self, x: Array, index: int) -> Array:
        return np.interp(x, *self.heights[index], left=np.nan, right=np.nan)

    @cached_property
    def summary(self) -> Array:
        return self.numbers

    def bounds(self, index: int) -> tuple[float, float]:
        positions = self.heights[index][0]
        return positions[0], positions[-1]


def beta_of(density: DensityOf) -> Beta | None:
    """Return the Betas behind some curves, if that is what they are."""
    distribution = getattr(density, "distribution", None)
    return distribution if isinstance(distribution, Beta) else None


@dataclass(frozen=True, eq=False)
class Belief:
    """What is known of one variable's entries, before the data and after.

    Attributes
    ----------
    names, labels
        The entries as the checks name them, and in the user's coords.
    exact, claimed
        The right posterior, where it is known, and the user's.
    verdict
        What the checks without draws found of this variable in particular.
    """

    names: Sequence[str]
    labels: Sequence[str] = ()
    prior: DensityOf | None = None
    exact: Curves | None = None
    claimed: Curves | None = None
    verdict: Verdict | None = None

    @property
    def posteriors(self) -> list[Curves]:
        return [curves for curves in (self.exact, self.claimed) if curves is not None]

    @property
    def discrete(self) -> bool:
        return any(curves.discrete for curves in self.posteriors)

    @cached_property
    def differs(self) -> Array:
        """Flags the entries whose claim is known to be another distribution than the exact one."""
        if self.exact is None or self.claimed is None or self.exact is self.claimed:
            return np.zeros(len(self.names), dtype=bool)
        right, claimed = self.exact.summary, self.claimed.summary
        with np.errstate(invalid="ignore"):
            return (np.abs(right - claimed) > _ALIKE * (right[3] - right[2])).any(axis=0)

    def positions(self, index: int) -> Array:
        """Return where to draw one entry's curves: closely spaced within each one's mass."""
        windows = np.array([curves.window(index) for curves in self.posteriors]).reshape(-1, 2)
        windows = windows[np.isfinite(windows).all(axis=1)]
        if not len(windows):
            return np.zeros(0)
        spans = [*windows, (windows.min(), windows.max())]
        x = np.concatenate([np.linspace(low, high, _POINTS_OF_A_CURVE) for low, high in spans])
        return np.unique(x.round() if self.discrete else x)

    def __reduce__(self) -> tuple[Any, ...]:
        """A user's model or distribution may not pickle, but the numbers that it gives do."""
        sides = map(self._listed, (self.prior, self.exact, self.claimed))
        return Belief, (self.names, self.labels, *sides, self.verdict)

    @np.errstate(all="ignore")
    def _listed(self, density: DensityOf | None) -> DensityOf | None:
        """A table may have thousands of cells, whose Betas are plain numbers already."""
        if density is None or isinstance(density, Listed) or beta_of(density):
            return density
        grids = [self.positions(index) for index in range(len(self.names))]
        grids = [x if len(x) else np.full(1, np.nan) for x in grids]
        numbers = density.summary if isinstance(density, Curves) else np.zeros(0)
        return Listed(numbers, [(x, density(x, k)) for k, x in enumerate(grids)], self.discrete)
