"""The log-ratio test: q is proportional to p exactly when log p - log q is one number.

If p is prior times likelihood and q is normalised, that number is the log evidence, by Bayes'
theorem. Callers choose the points and bound the rounding at each; the comparison is made here.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analytic.spec import Array


@dataclass(frozen=True, eq=False)
class LogRatio:
    """log p (`model`) and log q (`claim`) at some points. Further axes hold separate tests.

    Attributes
    ----------
    rounding
        How far floating point may have moved the difference at each point.
    in_bulk
        Flags the points that carry mass, from which the constant is taken.
    """

    model: Array
    claim: Array
    rounding: Array
    in_bulk: Array | bool = True

    @property
    def shared(self) -> Array:
        """Where both sides have a density."""
        return np.isfinite(self.model) & np.isfinite(self.claim)

    @property
    def one_sided(self) -> Array:
        """Where one side has a density, and the other is zero or not a number."""
        return np.isfinite(self.model) != np.isfinite(self.claim)

    @cached_property
    @np.errstate(invalid="ignore")
    def gaps(self) -> Array:
        return self.model - self.claim

    @cached_property
    def anchors(self) -> Array:
        """Flag the more precise half of the bulk; without a bulk, the most precise point."""
        candidates = self.shared & self.in_bulk
        count = (candidates.sum(axis=0) + 1) // 2
        precision = np.where(np.where(count, candidates, self.shared), self.rounding, np.inf)
        return precision.argsort(axis=0, kind="stable").argsort(axis=0) < np.maximum(count, 1)

    @cached_property
    def constant(self) -> Array:
        """The anchors' median, which one point with more rounding than expected cannot move."""
        ordered = np.sort(np.where(self.anchors, self.gaps, np.nan), axis=0)
        return np.take_along_axis(ordered, self.anchors.sum(axis=0, keepdims=True) // 2, axis=0)[0]

    @cached_property
    def noise(self) -> Array:
        """The rounding in the constant, which every point inherits."""
        return np.max(self.rounding, axis=0, where=self.anchors, initial=0.0)

    @cached_property
    @np.errstate(invalid="ignore")
    def errors(self) -> Array:
        """How far each gap is above the constant. It is not finite where a side is zero."""
        return self.gaps - self.constant

    @property
    def allowed(self) -> Array:
        return self.rounding + self.noise

    @property
    def varies(self) -> Array:
        """Flag the shared points at which the gap differs by more than rounding explains."""
        return self.shared & (np.abs(self.errors) > self.allowed)
