"""What the trial of a sampler and the trial of a step have in common.

It is a sequential test by betting. Each simulation gets a score s whose mean is 0 if the code is
right, and a stake b multiplies the *wealth* by 1 + b s. For right code the wealth is a martingale,
and by Ville's inequality the chance that it ever grows w-fold is at most 1 / w. So the wealth
may be looked at after every batch of simulations.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from analytic.spec import Array, InputError
from analytic.spec.density import Point
from validation.core.check import Check
from validation.core.ranks import Ranks
from validation.studies.calibration.answers import Failure
from validation.studies.calibration.quantities import Quantities
from validation.studies.calibration.simulating import simulate
from validation.targets.simulator import Simulation

#: The chance that right code gets ``disagree``, over all quantities, tests and looks.
FALSE_ALARMS = 1e-3

#: Arrays that start with an axis of simulations. Every trial has these, which end in quantities:
#: ``tested``, the statistics that can reject; ``won``, the log gain of each bet on those;
#: ``measured``, the statistics that give the resolution; and ``ranks``, for the plots.
type Scores = dict[str, Array]


def log_mean(log_wealth: Array) -> Array:
    """Return the log wealth of one who shares a unit among the bets on the first axis."""
    return np.logaddexp.reduce(log_wealth, axis=0) - np.log(len(log_wealth))


class RankTally:
    """The sum of each score, and of the statistics' squares. Only ranks are kept one by one."""

    def __init__(self) -> None:
        self.count, self.redrawn, self._ranks = 0, Counter[str](), list[Array]()
        self.total, self.squares = dict[str, Array](), dict[str, Array]()

    def add(self, scores: Scores, redrawn: Counter[str]) -> None:
        self._ranks.append(scores.pop("ranks"))
        self.count += len(scores["tested"])
        self.redrawn += redrawn
        for key, values in scores.items():
            self.total[key] = self.total.get(key, 0) + values.sum(axis=0)
        for key in ("tested", "measured"):
            self.squares[key] = self.squares.get(key, 0) + np.sum(scores[key] ** 2, axis=0)

    def mean(self, key: str) -> Array:
        return self.total[key] / self.count

    def sd(self, key: str) -> Array:
        return np.sqrt(np.maximum(self.squares[key] / self.count - self.mean(key) ** 2, 0))

    def z(self, key: str) -> Array:
        """Return each mean in standard errors, taken about 0 so that a constant has one."""
        return self.total[key] / np.sqrt(np.where(self.squares[key] > 0, self.squares[key], 1))

    def ranks(self, quantity: int) -> Array:
        return np.concatenate([ranks[..., quantity] for ranks in self._ranks])


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial(ABC):
    """Scores any simulations by their numbers, in whichever process, and reads their tally."""

    #: For each test, what it means that its statistic is too low, and too high.
    findings: ClassVar[Sequence[tuple[str, str]]]

    quantities: Quantities
    seed: int

    def __call__(self, numbers: range) -> tuple[Scores, Counter[str]] | Failure | InputError:
        """An error is returned, so that it counts only once the earlier simulations have."""
        try:
            rngs = [np.random.default_rng([self.seed, number, 0]) for number in numbers]
            simulations, redrawn = simulate(self.quantities.simulator, rngs)
            return self._score(numbers, simulations, rngs[0]), redrawn
        except (Failure, InputError) as error:
            return error

    @contextmanager
    def _attempt(
        self, number: int, run: int, data: Point, state: Point | None = None
    ) -> Iterator[np.random.Generator]:
        """Yield a generator for the code under test, and say of a failure how to repeat it."""
        seed = [self.seed, number, 1 + run]
        try:
            yield np.random.default_rng(seed)
        except Failure as failure:
            failure.data, failure.state, failure.seed = data, state, seed
            raise

    @abstractmethod
    def _score(
        self, numbers: range, simulations: Sequence[Simulation], rng: np.random.Generator
    ) -> Scores: ...

    @property
    @abstractmethod
    def points(self) -> int:
        """About how many points one simulation holds at once."""

    @abstractmethod
    def unchecked(self, tally: RankTally) -> list[str]:
        """Return the barren variables that the code under test left alone."""

    def checked(self, tally: RankTally) -> Array:
        """Flag the quantities that count. A variable that is left alone need not fit the rest."""
        return self.quantities.without(self.unchecked(tally))

    @abstractmethod
    def alarms(self, tally: RankTally) -> Array:
        """Flag, by test and checked quantity, where the evidence ends the trial."""

    def rejections(self, tally: RankTally) -> Array:
        """Flag the alarms that show a fault."""
        return self.alarms(tally)

    @abstractmethod
    def resolution(self, tally: RankTally) -> Array:
        """Return the largest error that each quantity may still have, in standard deviations."""

    @abstractmethod
    def doubts(self, tally: RankTally, margin: float) -> Iterator[Check]:
        """Yield what else stands in the way of ``agree``."""

    @abstractmethod
    def ranks(self, tally: RankTally, quantity: int) -> Ranks: ...

    @abstractmethod
    def effort(self, tally: RankTally) -> str:
        """Say what was run on each data set."""
