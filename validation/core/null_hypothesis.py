"""What should hold of some quantities, and how draws score against it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from analytic.spec import Array


@dataclass(frozen=True, eq=False)
class Score:
    """Tests of some quantities. `z` and `p` have a row per test; all have a column per quantity.

    Attributes
    ----------
    blur
        The part of the resolution that is due to the rounding of the draws.
    exact
        What `sampled` estimates, unless that is the exact mean. NaN where neither is telling.
    sampled_sd
        The draws' standard deviation, where a test is about it.
    ess_free
        The tests that hold under any dependence between the draws, and so on unhealthy chains.
    """

    z: Array
    p: Array
    resolution: Array
    sampled: Array
    error: Array
    blur: Array | float = 0.0
    exact: Array | None = None
    sampled_sd: Array | None = None
    ess_free: tuple[int, ...] = ()


class NullHypothesis(ABC):
    """The exact side of a claim. Values have the axes chain, draw and quantity."""

    #: For each test, how draws that fail it on the low side and on the high side differ.
    faults: ClassVar[tuple[tuple[str, str], ...]] = (("lower", "higher"), ("narrower", "wider"))
    #: Whether R-hat and ESS are taken of the values. They are not where another claim has them.
    diagnosed: ClassVar[bool] = True

    @property
    @abstractmethod
    def mean(self) -> Array: ...

    @property
    def exact_sd(self) -> Array | None:
        """The unit in which a failure is reported, if it is known. No test depends on it."""
        return None

    @property
    def of_probabilities(self) -> bool:
        """Whether the means are probabilities."""
        return False

    @abstractmethod
    def score(self, values: Array, rng: np.random.Generator) -> Score: ...

    def telling_test(self, z: Array) -> int:
        """Return the test that best describes how one quantity's draws differ."""
        return int(np.abs(z).argmax())

    def fault(self, test: int, score: Score, index: int) -> str:
        """Say how the draws of one quantity differ, given a test that they fail."""
        z = float(score.z[test, index])
        direction, size = self.faults[test][z > 0], self._size(test, score, index)
        return f"the draws are {direction} than they should be{size} ({abs(z):.1f} standard errors)"

    def _size(self, test: int, score: Score, index: int) -> str:
        """The tests are of levels of the CDF, so an outlier can turn a moment the other way."""
        if self.exact_sd is None or not 0 < (sd := self.exact_sd[index]) < np.inf:
            return ""
        sign = np.sign(score.z[test, index])
        if test == 0:
            shift = sign * (score.sampled[index] - self.mean[index]) / sd
            return f", by {shift:.3g} sd" if shift > 0 else ""
        if score.sampled_sd is None or not (ratio := score.sampled_sd[index] / sd) > 0:
            return ""
        return f", with {ratio:.3g} times the right sd" if ratio**sign > 1 else ""

    def mixing_scale(self, values: Array, rng: np.random.Generator) -> Array:
        """Return the values on a scale on which R-hat and ESS make sense."""
        return values
