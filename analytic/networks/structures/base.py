"""The records of structure learning. A learner takes a `Task`, and returns what was `Learned`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial

from analytic.networks.dependence import PairCounts
from analytic.networks.posterior import NetworkPosterior
from analytic.spec import InputError, Network, Rows
from analytic.spec.rows import Source, held_together

#: The prior odds that an arc is there, as the weights for it and against it.
type Odds = tuple[float, float]

# A search rounds its gains in log score, so that rounding error neither breaks a tie nor counts.
GAIN_DECIMALS = 9


@dataclass(frozen=True, kw_only=True)
class StructureOptions:
    """The options that only some structures read. None and () mean that one was not given."""

    arc_prior: float | Mapping[str, float] | None = None
    expert: Sequence[str] = ()
    penalty: float | None = None
    root: str | None = None
    require: Sequence[str] = ()
    forbid: Sequence[str] = ()
    max_parents: int | None = None

    def __post_init__(self) -> None:
        if self.expert and self.penalty is None:
            raise InputError("an expert's structure needs a penalty")
        if self.penalty is not None and not 0 < self.penalty <= 1:
            raise InputError(f"the penalty must be above 0 and at most 1, not {self.penalty:g}")
        if self.penalty is not None and self.arc_prior is not None:
            raise InputError("give either arc priors or a penalty")

    def arc_odds(self) -> tuple[dict[str, Odds], Odds]:
        """Return the prior odds of each arc that is named, and those of any other.

        A penalty makes a structure's prior proportional to penalty ** (arcs unlike the expert's),
        as in Heckerman, Geiger and Chickering (1995).
        """
        if self.penalty is not None:
            return dict.fromkeys(self.expert, (1, self.penalty)), (self.penalty, 1)
        given = self.arc_prior if isinstance(self.arc_prior, Mapping) else {"*": self.arc_prior}
        odds = {arc: (p, 1 - p) for arc, p in given.items() if p is not None}
        return odds, odds.pop("*", (0.5, 0.5))


@dataclass(frozen=True)
class Task:
    """What a learner is given.

    Attributes
    ----------
    network
        The naive network; or, if `is_written`, one that was written by hand.
    size
        The number in a name such as ``kdb:2``.
    """

    network: Network
    source: Source
    options: StructureOptions
    is_written: bool = False
    size: int = 0
    seed: int = 1

    def pair_counts(self) -> PairCounts:
        """Pair counts add, so a learner that needs no more streams, and runs on a cluster."""
        return self.source.reduce("Counting pairs", partial(PairCounts.of, self.network))

    def rows(self) -> Rows:
        """Return the distinct rows with their weights, for a learner that needs them in memory."""
        return self.source.reduce("Gathering", held_together, held_together)


@dataclass(frozen=True)
class Learned:
    """What a learner returns.

    Attributes
    ----------
    networks
        Those under which the rows are to be counted; several only for an ensemble.
    arc_priors
        Given if the posterior is to average over each feature's arc from the class.
    start
        Expected counts from which EM should go on.
    """

    networks: Sequence[Network]
    notes: Sequence[str] = ()
    arc_priors: Mapping[str, float] | None = None
    start: NetworkPosterior | None = None


@dataclass(frozen=True)
class Structure:
    """A learner, and all that other code may know about it.

    Attributes
    ----------
    reads
        Which of the `StructureOptions` it uses.
    chosen_from_data
        Whether the rows choose its arcs, so that its evidence is optimistic.
    refines_written
        Whether it can start from a network that was written by hand.
    counts_only
        Whether it has no way to fit incomplete rows but to count what they show.
    averages_arcs
        Whether it returns `Learned.arc_priors`.
    summarise
        For an ensemble, gives the one network, with counts, that is shown for its members.
    """

    learn: Callable[[Task], Learned]
    reads: Sequence[str] = ()
    _: KW_ONLY
    chosen_from_data: bool = False
    refines_written: bool = False
    counts_only: bool = False
    averages_arcs: bool = False
    summarise: Callable[[Sequence[NetworkPosterior]], NetworkPosterior] | None = None

    @property
    def is_ensemble(self) -> bool:
        return self.summarise is not None
