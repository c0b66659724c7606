"""What was checked: the model, the data and the claim, as a reader needs to see them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

from analytic.spec import Array
from validation.core.curves import Belief
from validation.core.draws import Draws
from validation.core.formula import Formula


@dataclass(frozen=True, eq=False)
class Answer:
    """One thing that was asked about, such as a posterior: what is claimed, and what is right.

    `unknown` says why there is no `exact`, and `alike` that the claim was shown to be it.
    """

    about: str
    claimed: Sequence[Formula] = ()
    exact: Sequence[Formula] = ()
    unknown: str = ""
    alike: bool = False


@dataclass(frozen=True, eq=False)
class DataAndPredictive:
    """Observed data beside their predictive.

    Attributes
    ----------
    edges, observed
        A histogram of the data, as a density. An integer's bin is centred on it.
    positions, predicted
        Where the predictive densities were read, and each one by its label.
    levels
        The names of the values 0, 1 and so on, if the data are categories.
    """

    name: str
    edges: Array
    observed: Array
    positions: Array
    predicted: Mapping[str, Array]
    discrete: bool
    levels: Sequence[str] = ()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Results that 7c3e77c pickled have the positions under another name."""
        vars(self).update({"positions": state.pop("places", None)} | state)


@dataclass(frozen=True, eq=False)
class Pair:
    """Two parameters' exact joint density up to a constant, on the grid of two axes.

    It is `smoothed` if it was estimated from independent draws of the exact posterior.
    """

    density: Callable[[Array, Array], Array]
    smoothed: bool = False


class Subject:
    """The parts that a report shows. Each kind of check has a subclass, which computes lazily."""

    @cached_property
    def _source(self) -> "Subject":
        """Gives the parts that a subclass leaves out. By default they are empty."""
        return StatedSubject()

    @property
    def likelihood(self) -> Sequence[Formula]:
        return self._source.likelihood

    @property
    def prior(self) -> Sequence[Formula]:
        return self._source.prior

    @property
    def data(self) -> str:
        """The data's size, in words."""
        return self._source.data

    @property
    def answers(self) -> Sequence[Answer]:
        return self._source.answers

    @property
    def beliefs(self) -> Sequence[Belief]:
        """The parameters. Output adds any others that draws were tested on."""
        return self._source.beliefs

    @property
    def replicated(self) -> Sequence[DataAndPredictive]:
        return self._source.replicated

    @property
    def program(self) -> str:
        """The model's source, where it cannot be had as formulas."""
        return self._source.program

    def pair(self, first: str, second: str) -> Pair | None:
        """Return the exact joint of two parameters, by their names, if it is known."""
        return None

    def with_draws(self, draws: Draws) -> Self:
        """Return the subject once its model has been sampled."""
        return self

    def stated(self) -> "StatedSubject":
        """Return all the parts, worked out now."""
        return StatedSubject(*(getattr(self, part.name) for part in fields(StatedSubject)))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the parts, and not the model that they come from."""
        return StatedSubject, tuple(vars(self.stated()).values())


@dataclass(frozen=True, eq=False)
class StatedSubject(Subject):
    """A subject whose parts are at hand."""

    likelihood: Sequence[Formula] = ()
    prior: Sequence[Formula] = ()
    data: str = ""
    answers: Sequence[Answer] = ()
    beliefs: Sequence[Belief] = ()
    replicated: Sequence[DataAndPredictive] = ()
    program: str = ""


# Results that 7c3e77c pickled look for two classes in this very module, under these names.
Stated, Replicated = StatedSubject, DataAndPredictive


@dataclass(frozen=True, eq=False)
class DeferredSubject(Subject):
    """Calls `make` when output first asks. The parameters of the models in `parts` are added."""

    make: Callable[[], Subject]
    parts: Mapping[str, Subject] = field(default_factory=dict)

    @cached_property
    def _source(self) -> Subject:
        return self.make()

    @cached_property
    def beliefs(self) -> Sequence[Belief]:
        of_parts = (_within(part, b) for part, own in self.parts.items() for b in own.beliefs)
        return [*self._source.beliefs, *of_parts]

    def pair(self, first: str, second: str) -> Pair | None:
        for part, own in self.parts.items():
            if first.startswith(prefix := f"{part}: ") and second.startswith(prefix):
                return own.pair(first.removeprefix(prefix), second.removeprefix(prefix))
        return self._source.pair(first, second)


def _within(part: str, belief: Belief) -> Belief:
    names, labels = ([f"{part}: {text}" for text in each] for each in (belief.names, belief.labels))
    return replace(belief, names=names, labels=labels)
