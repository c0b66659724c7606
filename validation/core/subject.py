"""What was checked: the model, the data and the claim, as a reader needs to see them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from analytic.spec import Array
from validation.core.curves import Belief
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
class Replicated:
    """Observed data beside their predictive.

    Attributes
    ----------
    edges, observed
        A histogram of the data, as a density. A whole number's bin is centred on it.
    places, predicted
        Where the predictive densities were read, and each one by its label.
    levels
        The names of the values 0, 1 and so on, if the data are categories.
    """

    name: str
    edges: Array
    observed: Array
    places: Array
    predicted: Mapping[str, Array]
    discrete: bool
    levels: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Pair:
    """Two parameters' exact joint density up to a constant, on the grid of two axes.

    It is `smoothed` if it was estimated from independent draws of the exact posterior.
    """

    density: Callable[[Array, Array], Array]
    smoothed: bool = False


@dataclass(frozen=True, eq=False)
class RankCurve:
    """The ECDF of a quantity's ranks over many simulations, less the uniform one, and its band."""

    name: str
    levels: Array
    difference: Array
    low: Array
    high: Array
    band: str = "simultaneous band"


class Subject:
    """Each kind of check has its own, which works out a part only when output asks for it."""

    @property
    def likelihood(self) -> Sequence[Formula]:
        return ()

    @property
    def prior(self) -> Sequence[Formula]:
        return ()

    @property
    def data(self) -> str:
        """The data's size, in words."""
        return ""

    @property
    def answers(self) -> Sequence[Answer]:
        return ()

    @property
    def beliefs(self) -> Sequence[Belief]:
        """The parameters. Without any, output reads them off the claims that draws were tested on."""
        return ()

    @property
    def replicated(self) -> Sequence[Replicated]:
        return ()

    @property
    def ranks(self) -> Sequence[RankCurve]:
        """Worst first."""
        return ()

    def pair(self, first: str, second: str) -> Pair | None:
        """Return the exact joint of two parameters, by their names, if it is known."""
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the parts, and not the model that they come from."""
        return Stated, tuple(getattr(self, part.name) for part in fields(Stated))


@dataclass(frozen=True, eq=False)
class Stated(Subject):
    """A subject whose parts are at hand."""

    likelihood: Sequence[Formula] = ()
    prior: Sequence[Formula] = ()
    data: str = ""
    answers: Sequence[Answer] = ()
    beliefs: Sequence[Belief] = ()
    replicated: Sequence[Replicated] = ()
    ranks: Sequence[RankCurve] = ()


@dataclass(frozen=True, eq=False)
class Retold(Subject):
    """Another subject, with a remark on its data, and with the parameters of its `parts` too."""

    whole: Subject
    parts: Mapping[str, Subject] = field(default_factory=dict)
    remark: str = ""

    @property
    def likelihood(self) -> Sequence[Formula]:
        return self.whole.likelihood

    @property
    def prior(self) -> Sequence[Formula]:
        return self.whole.prior

    @property
    def data(self) -> str:
        return "; ".join(filter(None, [self.remark, self.whole.data]))

    @property
    def answers(self) -> Sequence[Answer]:
        return self.whole.answers

    @property
    def beliefs(self) -> Sequence[Belief]:
        of_parts = (_within(part, b) for part, own in self.parts.items() for b in own.beliefs)
        return [*self.whole.beliefs, *of_parts]

    @property
    def replicated(self) -> Sequence[Replicated]:
        return self.whole.replicated

    @property
    def ranks(self) -> Sequence[RankCurve]:
        return self.whole.ranks

    def pair(self, first: str, second: str) -> Pair | None:
        for part, own in self.parts.items():
            if first.startswith(prefix := f"{part}: ") and second.startswith(prefix):
                return own.pair(first.removeprefix(prefix), second.removeprefix(prefix))
        return self.whole.pair(first, second)


def _within(part: str, belief: Belief) -> Belief:
    names, labels = ([f"{part}: {text}" for text in each] for each in (belief.names, belief.labels))
    return replace(belief, names=names, labels=labels)
