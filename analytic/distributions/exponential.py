"""What a univariate family needs in order to be fitted: its sufficient statistics."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from analytic.distributions.parametric import Parametric
from analytic.numerics.logspace import special
from analytic.spec import Array

#: A fit looks this far to each side on a log or logit scale, however narrow the distribution is.
LOG_STEP = 0.7
#: And this many standard deviations on the real line.
SD_STEP = 8.0


class Exponential(Parametric):
    """An exponential family. It is fitted on a *line*: the value itself, its log or its logit."""

    #: The farthest point of the line that floating point handles well.
    reach: ClassVar[float] = 100.0
    #: How much wider to look after a fit that saw too little.
    widening: ClassVar[float] = 8.0
    #: Whether parameters out of range still give the kernel, and so can show it to be improper.
    shows_improper: ClassVar[bool] = False

    @classmethod
    def to_line(cls, x: Array) -> Array:
        if cls.domain[0] < 0:
            return x
        return special.logit(x) if cls.domain[1] == 1 else np.log(x)

    @classmethod
    def from_line(cls, y: Array) -> Array:
        if cls.domain[0] < 0:
            return y
        return special.expit(y) if cls.domain[1] == 1 else np.exp(y)

    @classmethod
    def suits(cls, low: Array, high: Array) -> bool:
        return bool(np.all(low >= cls.domain[0]) and np.all(high <= cls.domain[1]))

    @classmethod
    @abstractmethod
    def statistics(cls, x: Array, origin: Array) -> list[Array]:
        """Return the sufficient statistics, measured from `origin` where that keeps digits."""

    @classmethod
    @abstractmethod
    def derivatives(cls, x: Array, origin: Array) -> list[Array]:
        """Return the statistics' derivatives."""

    @classmethod
    @abstractmethod
    def from_natural(
        cls, natural: list[Array], errors: list[Array], origin: Array, low: Array
    ) -> tuple[Array, ...]:
        """Return the parameters, given the statistics' coefficients and their rounding."""

    @abstractmethod
    def design_centre(self) -> tuple[Array, Array | float]:
        """Return the middle on the line and a good step for the next fit; NaN if unknown."""


def zero_within(value: Array, error: Array) -> Array:
    """Return 0 for a value within its `error` of 0, which is the edge of the family's range."""
    return np.where(np.abs(value) <= error, 0.0, value)
