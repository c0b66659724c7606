"""The shape of every structure: a learner from a `Task` to what is `Learned`, and its traits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial

from analytic.networks.dependence import PairCounts
from analytic.networks.posterior import NetworkPosterior
from analytic.networks.structures.source import Source
from analytic.spec import Network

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

    def arc_priors(self) -> tuple[dict[str, float], float]:
        """Return the prior probability of each arc that is named, and that of any other."""
        if not isinstance(self.arc_prior, Mapping):
            return {}, 0.5 if self.arc_prior is None else self.arc_prior
        named = dict(self.arc_prior)
        return named, named.pop("*", 0.5)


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
    source
        The rows, if the learner has them in memory and they need not be read again.
    """

    networks: Sequence[Network]
    notes: Sequence[str] = ()
    arc_priors: Mapping[str, float] | None = None
    start: NetworkPosterior | None = None
    source: Source | None = None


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
    independent_features
        Whether the class is a feature's only possible parent.
    averages_arcs
        Whether it returns `Learned.arc_priors`.
    summarise
        For an ensemble, gives the one network, with counts, that is shown for its members.
    """

    learn: Callable[[Task], Learned]
    _: KW_ONLY
    reads: Sequence[str] = ()
    chosen_from_data: bool = False
    refines_written: bool = False
    counts_only: bool = False
    independent_features: bool = False
    averages_arcs: bool = False
    summarise: Callable[[Sequence[NetworkPosterior]], NetworkPosterior] | None = None

    @property
    def is_ensemble(self) -> bool:
        return self.summarise is not None
