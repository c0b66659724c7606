"""The shape of a rule: a family of full conditionals, fitted to a density's values.

With the rest fixed, a conjugate variable's log density is linear in its family's sufficient
statistics, so a few values or gradients give the parameters.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from analytic.distributions.base import Distribution
from analytic.distributions.closed_form import ClosedForm
from analytic.probing.part import Metered, free_parameters
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, count_of, joined, take

#: A kernel is called improper only if it holds for steps of `away` up to this.
DIVERGENT_REACH = 25.0
# Refits: enough to come from a scale of 1 to one of 1e20, and then to settle.
_MOST_PASSES = 7


@dataclass(frozen=True, eq=False, kw_only=True)
class Conditional(ABC):
    """A family's member for each of some *rows*: values of the other variables.

    Every array field has the rows on its first axis. A conditional also says where to look for
    the next fit, so a guess is refined by calling `refit` until it is `settled`.
    """

    variables: Mapping[str, FreeVariable]
    settled: Array
    by_gradient: bool = True

    #: False if it is a numerical integral, which has an error and no formula to confirm.
    exact = True
    #: How it is solved, in words for a user.
    method = "conjugate"

    @property
    def name(self) -> str:
        """The variable, or the first of several."""
        return next(iter(self.variables))

    @property
    @abstractmethod
    def family(self) -> str: ...

    @property
    @abstractmethod
    def proper(self) -> Array:
        """Whether each row has a conditional."""

    @property
    def divergent(self) -> Array:
        """Whether each row has a kernel whose integral is infinite."""
        return np.zeros(len(self), dtype=bool)

    @property
    def amplification(self) -> Array:
        """The factor by which each row's fit magnifies rounding, beyond what its terms show."""
        return np.zeros(len(self))

    @property
    def scores(self) -> int:
        """How many standard Normal scores `at` and `away` take for a row: one for each entry."""
        return sum(variable.size for variable in self.variables.values())

    @property
    def tries(self) -> int:
        """About how many evaluations a row's fit takes, without a gradient."""
        return 3 * self.scores

    @property
    def evaluations(self) -> int:
        """The least that a row's fit takes, of values or gradients."""
        return 2 if self.by_gradient else self.tries

    @property
    def stored(self) -> int:
        """How many numbers a row's `components` hold, for a budget of memory."""
        return self.scores

    @property
    def dimension(self) -> int:
        """How many continuous scalar parameters it removes."""
        return sum(map(free_parameters, self.variables.values()))

    @property
    def footprint(self) -> int:
        """About how many numbers a row holds while it is fitted."""
        return 8 * self.scores

    @abstractmethod
    def refit(self, density: Metered, points: Points) -> Self:
        """Fit the family to the density, at points that suit this member. A point is a row."""

    @abstractmethod
    def terms(self, points: Points) -> list[Array]:
        """Return what adds up to the log density, or to the kernel of a divergent row."""

    @abstractmethod
    def at(self, scores: Array) -> dict[str, Array]:
        """Return values whose quantiles are those of these Normal scores."""

    @abstractmethod
    def away(self, steps: Array) -> dict[str, Array]:
        """Return test values about e**|steps| widths from the middle, whatever their mass."""

    @abstractmethod
    def components(self, name: str) -> Distribution:
        """Return the conditional of each entry of a variable, for each row."""

    @abstractmethod
    def form(self, name: str, shape: tuple[int, ...]) -> ClosedForm | None:
        """Return the first row's closed form for a variable, which the model gives this shape."""

    def draw(self, rng: np.random.Generator) -> dict[str, Array]:
        return self.at(rng.normal(size=(len(self), self.scores)))

    def quantiles(self, scores: Array, rng: np.random.Generator) -> dict[str, Array]:
        """Return draws, from Normal scores where it can. Unlike `at`, it reaches all tails."""
        return self.at(scores)

    def centre(self) -> dict[str, Array]:
        return self.away(np.zeros((len(self), self.scores)))

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        terms = [term.reshape(len(self), -1) for term in self.terms(points)]
        total = np.sum([term.sum(axis=1) for term in terms], axis=0)
        return total, np.sum([np.abs(term).sum(axis=1) for term in terms], axis=0)

    def evaluate(self, points: Points, epsilon: float) -> tuple[Array, Array, Array]:
        """Return the log density, its terms' size, and its change when `points` are rounded."""
        logs, sizes = self.log_density_and_size(points)
        signs = {name: np.resize([1, -1, -1], points[name].shape[1:]) for name in self.variables}
        nudged = {name: points[name] * (1 - 2 * epsilon * signs[name]) for name in self.variables}
        moves = np.abs(self.log_density_and_size(nudged)[0] - logs)
        return logs, sizes, np.nan_to_num(moves, nan=0.0, posinf=np.inf)

    def __len__(self) -> int:
        return len(self.settled)

    def _arrays(self) -> dict[str, Array]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def _with(self, arrays: Mapping[str, object]) -> Self:
        return replace(self, **arrays)  # type: ignore[arg-type]

    def rows(self, which: Array | slice) -> Self:
        return self._with({name: values[which] for name, values in self._arrays().items()})

    def tiled(self, times: int) -> Self:
        return self.rows(np.tile(np.arange(len(self)), times)) if times > 1 else self

    def updated(self, which: Array, rows: Self) -> Self:
        """Return a copy in which the rows `which` are replaced by `rows`."""
        arrays = {name: values.copy() for name, values in self._arrays().items()}
        for name, values in rows._arrays().items():
            arrays[name][which] = values
        return self._with(arrays)

    def given(self, density: Metered, points: Points) -> Self:
        """Fit a row to each point, starting from this conditional's first row."""
        fitted = self.rows(np.zeros(count_of(points), dtype=int)).refit(density, points)
        for _ in range(_MOST_PASSES - 1):
            (unsettled,) = np.nonzero(~fitted.settled)
            if not len(unsettled):
                break
            better = fitted.rows(unsettled).refit(density, take(points, unsettled))
            fitted = fitted.updated(unsettled, better)
        return fitted


def gradients_at(density: Metered, points: Points, tries: Sequence[Points]) -> Points | None:
    """Return the gradients with each of `tries` laid over `points`; the axes begin try, point."""
    changed = [{**points, **attempt} for attempt in tries]
    gradients = density.gradient_in(tries[0], joined(*changed))
    if gradients is None:
        return None
    return {n: gradients[n].reshape(len(tries), -1, *gradients[n].shape[1:]) for n in tries[0]}


def each_row(flags: Array) -> Array:
    """Say for each row whether all its flags are true."""
    return flags.reshape(len(flags), -1).all(axis=1)
