"""What ends a derivation early: a budget of work, and the reasons to stop."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from analytic.numerics.tolerances import TOLERANCE
from analytic.spec import InputError
from analytic.spec.density import Density

#: About a minute or two of a PyMC model's density.
FULL_EFFORT = 4e9
# With more data than this for each unknown, the budget grows in proportion.
_USUAL_DATA_PER_UNKNOWN, _MOST_UNKNOWNS_COUNTED = 1_000, 10

_CHEAP_EFFORT, _MOST_CHEAP_POINTS = 4e5, 4_096

FLAT = "the density is flat along a line"
LEVEL_TAIL = "a tail does not decay, as far out as it can be computed"

type Progress = Callable[[str, float | None], None]
#: Applies a function to each item, perhaps in other processes, and keeps their order.
type Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


class Stopped(Exception):
    """One way of deriving has failed. The message says why, and is fit to show to a user."""


class Unconverged(Stopped):
    """An integrator could not reach its error, though nothing was found wrong with the density."""


class Unsettled(Stopped):
    """The search for modes did not end, and would not with fewer variables collapsed."""


class OutOfEffort(Exception):
    """The budget is spent, so no other way is tried."""


def improper(names: str, sign: str) -> InputError:
    message = f"the posterior is improper: its integral over {names} is infinite, as {sign}"
    return InputError(message, code="improper")


@dataclass
class Effort:
    """A budget of work, counted in numbers touched, so that no result depends on the machine.

    Attributes
    ----------
    most, spent
        The limit, and the work done so far.
    tolerance, scale
        The error that quasi-Monte Carlo aims for, and a factor on its usual limit of points.
    map, sampling
        How quasi-Monte Carlo shares out its points, and whether it is tried at all.
    """

    most: float = FULL_EFFORT
    progress: Progress = lambda _stage, _share: None
    tolerance: float = TOLERANCE
    scale: float = 1.0
    map: Map = map
    sampling: bool = True
    spent: float = 0.0
    stage: str = ""

    def __reduce__(self) -> tuple[type[Self], tuple[float]]:
        """A worker's copy has no limit and shows no progress, since `shared` does the counting."""
        return type(self), (float("inf"),)

    def begin(self, stage: str) -> None:
        self.stage = stage
        self.progress(stage, None)

    def require(self, work: float) -> None:
        """Refuse, before it starts, work that cannot be finished."""
        if self.spent + work > self.most:
            raise OutOfEffort(f"it would take more than the limit of {self.most:.3g} operations")

    def spend(self, work: float) -> None:
        self.require(work)
        self.spent += work
        self.progress(self.stage, None)

    @contextmanager
    def limited(self, share: float, stop: type[Stopped] = Stopped) -> Iterator[None]:
        """Give one way of deriving a share of what is left, so that another can still be tried."""
        most = self.most
        self.most = min(most, self.spent + share * (most - self.spent))
        try:
            yield
        except OutOfEffort:
            raise stop(f"it would take more than the limit of {most:.3g} operations") from None
        finally:
            self.most = most

    def shared[Item, Answer](
        self, function: Callable[[Item], Answer], items: Sequence[Item], work: float
    ) -> list[Answer]:
        """Apply `function` on the workers. Each item counts as `work`, wherever it is done."""
        self.require(work * len(items))
        most, spent, progress, answers = self.most, self.spent, self.progress, list[Answer]()
        self.most, self.progress = float("inf"), Effort.progress
        try:
            for answer in self.map(function, items):
                answers.append(answer)
                progress(self.stage, len(answers) / len(items))
        finally:
            self.most, self.spent, self.progress = most, spent + work * len(items), progress
        return answers


def full_effort(density: Density) -> float:
    """Return a budget that grows with the data for each unknown, so that rows never end it."""
    unknowns = sum(variable.size for variable in density.variables.values())
    return FULL_EFFORT * max(
        1, density.cost / (_USUAL_DATA_PER_UNKNOWN * min(max(unknowns, 1), _MOST_UNKNOWNS_COUNTED))
    )


def cheap_count(cost: float) -> int:
    """Return how many further points, at this cost each, take no time that is worth saving."""
    return int(min(_CHEAP_EFFORT / cost, _MOST_CHEAP_POINTS))
