"""Distributions as a table or a figure needs them. Nothing here takes part in a verdict."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from analytic.spec import Array
from validation.core.check import Verdict

#: The ends of the credible interval that is shown.
TAILS = (0.025, 0.975)
_POINTS = 200
# A figure reaches this many half-intervals beyond each end of the interval.
_BEYOND = 0.9
# Curves whose moments and intervals are closer than this share of the interval are shown as one.
_ALIKE = 1e-7

#: The density, or for integers the mass, of the entry at an index.
type DensityOf = Callable[[Array, int], Array]


class Curves(ABC):
    """The distribution of each of several numbers. Calling it gives one entry's density."""

    discrete: bool = False
    #: Whether it holds only numbers, and so can be pickled as it is.
    plain: bool = False

    @abstractmethod
    def __call__(self, x: Array, index: int) -> Array: ...

    @abstractmethod
    def _summarise(self) -> Sequence[Array]: ...

    @cached_property
    @np.errstate(all="ignore")
    def summary(self) -> Array:
        """Rows of means, sds, and the low and high ends of the intervals; NaN if unknown."""
        return np.array(self._summarise(), dtype=float)

    def bounds(self, index: int) -> tuple[float, float]:
        return -np.inf, np.inf

    def window(self, index: int) -> tuple[float, float]:
        """Return a range that holds nearly all of one entry's mass."""
        low, high = self.summary[2:, index]
        least, most = self.bounds(index)
        margin = max(_BEYOND * (high - low) / 2, float(self.discrete))
        return max(low - margin, least), min(high + margin, most)


@dataclass(frozen=True, eq=False)
class Listed(Curves):
    """Curves that were read at some points: for each entry, the points and the heights."""

    numbers: Array
    heights: Sequence[tuple[Array, Array]]
    discrete: bool = False
    plain = True

    def __call__(self, x: Array, index: int) -> Array:
        return np.interp(x, *self.heights[index], left=np.nan, right=np.nan)

    def _summarise(self) -> Sequence[Array]:
        return list(self.numbers)

    def bounds(self, index: int) -> tuple[float, float]:
        positions = self.heights[index][0]
        return positions[0], positions[-1]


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
        x = np.concatenate([np.linspace(low, high, _POINTS) for low, high in spans])
        return np.unique(x.round() if self.discrete else x)

    def __reduce__(self) -> tuple[Any, ...]:
        """A user's model or distribution may not pickle, but the numbers that it gives do."""
        own = self
        if not all(getattr(each, "plain", each is None) for each in self._curves().values()):
            own = replace(self, **self._listed())
        return Belief, (own.names, own.labels, own.prior, own.exact, own.claimed, own.verdict)

    def _curves(self) -> dict[str, DensityOf | None]:
        return {"prior": self.prior, "exact": self.exact, "claimed": self.claimed}

    @np.errstate(all="ignore")
    def _listed(self) -> dict[str, Any]:
        positions = [self.positions(index) for index in range(len(self.names))]
        positions = [x if len(x) else np.full(1, np.nan) for x in positions]

        def listed(density: DensityOf) -> Listed:
            numbers = density.summary if isinstance(density, Curves) else np.zeros(0)
            return Listed(
                numbers, [(x, density(x, k)) for k, x in enumerate(positions)], self.discrete
            )

        return {key: each and listed(each) for key, each in self._curves().items()}
