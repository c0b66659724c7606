"""What the trial of a sampler and the trial of a step have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from scipy import special

from analytic.spec import Array, InputError
from analytic.spec.density import Point
from validation.core.check import Check, Verdict
from validation.core.ranks import Ranks
from validation.studies.calibration.answers import Failure
from validation.studies.calibration.quantities import Quantities
from validation.studies.calibration.simulating import simulate
from validation.targets.simulator import Simulation

#: The chance that right code gets ``disagree``, over all quantities, tests and looks.
FALSE_ALARMS = 1e-3


def log_mean(log_wealth: Array) -> Array:
    """Return the log wealth of one who shares a unit among the bets on the first axis."""
    return special.logsumexp(log_wealth, axis=0, b=1 / len(log_wealth))


def doubt(name: str, detail: str, remedy: str) -> Check:
    return Check(
        name=name, kind="calibration", verdict=Verdict.INCONCLUSIVE, detail=detail, remedy=remedy
    )


def first_of(names: Sequence[str]) -> str:
    first, *others = names
    return f"{first} and {len(others)} more" if others else first


@dataclass(frozen=True, kw_only=True, eq=False)
class Scores:
    """What is kept of some simulations. Arrays start with an axis of those, and end in quantities.

    Attributes
    ----------
    tested
        The statistics that can reject. Each has mean 0 if the code is right.
    measured
        Statistics of location and of spread that give the resolution.
    ranks
        What the plots are made from, and all that is stored for each simulation.
    totals
        Further sums over the simulations, by name.
    """

    tested: Array
    measured: Array
    ranks: Array
    totals: dict[str, Array]
    redrawn: Counter[str] = field(default_factory=Counter)


@dataclass(eq=False)
class RunningMoments:
    """Running sums of statistics whose mean should be 0."""

    count: int = 0
    total: Array = field(default_factory=lambda: np.zeros(()))
    squares: Array = field(default_factory=lambda: np.zeros(()))

    def add(self, values: Array) -> None:
        self.count += len(values)
        self.total = self.total + values.sum(axis=0)
        self.squares = self.squares + (values**2).sum(axis=0)

    @property
    def mean(self) -> Array:
        return self.total / self.count

    @property
    def sd(self) -> Array:
        return np.sqrt(np.maximum(self.squares / self.count - self.mean**2, 0))

    @property
    def z(self) -> Array:
        """Each mean in standard errors, which are taken about 0 so that a constant has one."""
        return self.total / np.sqrt(np.where(self.squares > 0, self.squares, 1))


class TrialTally(ABC):
    """The evidence so far."""

    #: For each test, what it means that its statistic is too low, and too high.
    findings: ClassVar[Sequence[tuple[str, str]]]

    def __init__(self, quantities: Quantities) -> None:
        self.quantities = quantities
        self.tested, self.measured = RunningMoments(), RunningMoments()
        self.totals, self.redrawn = dict[str, Array](), Counter[str]()
        self._ranks = list[Array]()

    def add(self, scores: Scores) -> None:
        self.tested.add(scores.tested)
        self.measured.add(scores.measured)
        self.totals = {key: self.totals.get(key, 0) + v for key, v in scores.totals.items()}
        self.redrawn += scores.redrawn
        self._ranks.append(scores.ranks)

    @property
    def count(self) -> int:
        return self.tested.count

    def stored(self, quantity: int) -> Array:
        return np.concatenate([ranks[..., quantity] for ranks in self._ranks])

    @abstractmethod
    def _significant(self) -> Array:
        """Flag, by test and quantity, where the evidence has passed its threshold."""

    def alarms(self) -> Array:
        """Flag, by test and quantity, where the evidence ends the trial."""
        return self._significant() & self.checked()

    def rejections(self) -> Array:
        """Flag the alarms that show a fault."""
        return self.alarms()

    @abstractmethod
    def resolution(self) -> Array:
        """Return the largest error that each quantity may still have, in standard deviations."""

    @abstractmethod
    def ranks(self, quantity: int) -> Ranks: ...

    @abstractmethod
    def unchecked(self) -> list[str]:
        """Return the barren variables that the code under test left alone."""

    def checked(self) -> Array:
        """Flag the quantities that count. A variable that is left alone need not fit the rest."""
        return self.quantities.without(self.unchecked())

    def doubts(self, margin: float) -> list[Check]:
        """Return what else stands in the way of ``agree``."""
        return []


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial(ABC):
    """Scores any simulations by their numbers, in whichever process, always to the same result."""

    quantities: Quantities
    seed: int

    def __call__(self, numbers: range) -> Scores | Failure | InputError:
        """An error is returned, so that it counts only once the earlier simulations have."""
        try:
            rngs = [np.random.default_rng([self.seed, number, 0]) for number in numbers]
            simulations, redrawn = simulate(self.quantities.simulator, rngs)
            scores = self._score(numbers, simulations, rngs[0])
        except (Failure, InputError) as error:
            return error
        scores.redrawn.update(redrawn)
        return scores

    @contextmanager
    def _attempt(
        self, number: int, run: int, data: Point, state: Point | None = None
    ) -> Iterator[np.random.Generator]:
        """Yield a generator for the code under test, and say of a failure how to repeat it."""
        seed = self.seed, number, 1 + run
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
    def tally(self) -> TrialTally:
        """Return an empty tally for this trial's scores."""

    def retest(self, tally: TrialTally, margin: float) -> "Trial | None":
        """Return a trial that can settle what this one left open, if there is one."""
        return None
