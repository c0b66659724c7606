"""A claim about draws: some functions of them, and a null hypothesis that scores those."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from analytic.spec import Array
from validation.core.check import Kind
from validation.core.draws import Draws, Fixed

type Reader = Callable[[Draws], Array]


@dataclass(frozen=True, eq=False)
class Score:
    """Tests of some quantities. `z` and `p` have a row per test; all have a column per quantity.

    Attributes
    ----------
    z, p
        Each test's statistic, positive where the draws are too high or wide, and its two-sided p.
    resolution
        An upper confidence bound on the error of location or spread, in posterior sds.
    exact, sampled, error
        The true value, or None if none is worth reporting; its estimate; and the standard error.
    blur
        The part of the resolution that is due to the rounding of the draws.
    estimate
        The part of the resolution that is an estimated error, which more draws would not remove.
    sampled_sd
        The draws' standard deviation, where a test is about it.
    ranges
        Which range of quantiles fits worst, where a test is about those.
    ess_free
        The tests that hold under any dependence between the draws, and so on unhealthy chains.
    probability
        Whether `exact` and `sampled` are probabilities.
    """

    z: Array
    p: Array
    resolution: Array
    exact: Array
    sampled: Array
    error: Array
    blur: Array | float = 0.0
    estimate: Array | float = 0.0
    sampled_sd: Array | None = None
    ranges: Array | None = None
    ess_free: tuple[int, ...] = ()
    probability: bool = False


class NullHypothesis(ABC):
    """What should hold of some quantities. Values have the axes chain, draw and quantity."""

    @abstractmethod
    def score(self, values: Array, rng: np.random.Generator) -> Score: ...

    @abstractmethod
    def fault(self, test: int, score: Score, index: int) -> str:
        """Say how the draws of one quantity differ, given a test that they fail."""

    def estimated(self, score: Score, index: int, name: str) -> str:
        """Say how far a quantity is off, if the hypothesis allows it to be."""
        return ""

    def telling_test(self, z: Array) -> int:
        """Return the test that best describes how one quantity's draws differ."""
        return int(np.abs(z).argmax())

    def in_numbers(self, values: Array, rng: np.random.Generator) -> "NullHypothesis | None":
        """Return what tables and plots need of it at these values, in a form that pickles.

        That is None for a test whose quantities they never show.
        """
        return None


@dataclass(frozen=True, eq=False)
class Claim:
    """Named functions of the draws, and what the exact side says about them.

    Attributes
    ----------
    values
        Returns the axes chain, draw and name.
    null
        Without it, only diagnostics are run.
    proven
        The density check has settled it, so draws that contradict it show a fault of the sampler.
    natural
        Without `null`, this turns the values into those that users read.
    diagnosed
        False for functions of quantities whose chains another claim diagnoses.
    """

    names: Sequence[str]
    values: Reader
    null: NullHypothesis | None
    kind: Kind = "parameter"
    proven: bool = False
    natural: Callable[[Array], Array] = np.asarray
    diagnosed: bool = True

    def in_numbers(self, draws: Draws) -> Self | None:
        """Return a claim about these draws alone, which pickles; None if no output shows it."""
        values = self.values(draws)
        if self.null is None:
            return replace(self, values=Fixed(values), natural=Fixed(self.natural(values)))
        null = self.null.in_numbers(values, draws.rng(0))
        return replace(self, values=Fixed(values), null=null, natural=np.asarray) if null else None


def as_claimed(name: str) -> str:
    """Name the test against a user's claim, of draws that are also tested against the model."""
    return f"{name}, as claimed"
