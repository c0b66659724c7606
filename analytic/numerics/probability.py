"""Tables of probabilities by named variables and states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from analytic.numerics.intervals import OddsRatio
from analytic.spec import Array, InputError, unknown_name
from analytic.spec.observations import numbers

if TYPE_CHECKING:
    import pandas as pd

type Event = Mapping[str, str]

# A product of typed decimals can come out just above the decimal that it equals.
_PRODUCT_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class ProbabilityTable:
    """Counts, or any other weights, with an axis for each variable in `states`."""

    states: Mapping[str, Sequence[str]]
    counts: Array

    def __post_init__(self) -> None:
        counts = numbers(self.counts, "the counts")
        object.__setattr__(self, "counts", counts)
        if counts.shape != tuple(map(len, self.states.values())):
            raise InputError("the counts need an axis for each variable, as long as its states")
        if np.any(counts < 0) or not counts.sum() > 0:
            raise InputError("the counts must not be negative, nor all 0")

    @classmethod
    def from_frame(cls, frame: "pd.DataFrame", weight: str | None = None) -> Self:
        """Count the rows of a table without gaps; `weight` names a column of counts."""
        if weight is not None and weight not in frame:
            raise unknown_name("column", weight, frame.columns)
        columns = {str(n): frame[n].astype("category").cat for n in frame if n != weight}
        if with_gaps := [name for name, column in columns.items() if (column.codes < 0).any()]:
            raise InputError(f"{with_gaps[0]!r} has missing values; drop or fill them first")
        counts = np.zeros([len(column.categories) for column in columns.values()])
        added = 1 if weight is None else numbers(frame[weight], weight)
        np.add.at(counts, tuple(column.codes.to_numpy() for column in columns.values()), added)
        states = {name: [*map(str, column.categories)] for name, column in columns.items()}
        return cls(states, counts)

    @property
    def joint(self) -> Array:
        return np.asarray(self.counts / self.counts.sum())

    def _axis(self, name: str) -> int:
        if name not in self.states:
            raise unknown_name("variable", name, self.states)
        return list(self.states).index(name)

    def _holds(self, event: Event) -> Array:
        holds = np.ones(self.counts.shape, dtype=bool)
        for name, state in event.items():
            axis, states = self._axis(name), list(self.states[name])
            if state not in states:
                raise unknown_name(f"state of {name!r}:", state, states)
            holds &= np.indices(holds.shape, sparse=True)[axis] == states.index(state)
        return holds

    def marginal(self, *names: str) -> Self:
        """Sum out every variable but `names`."""
        kept = np.moveaxis(self.counts, [self._axis(name) for name in names], range(len(names)))
        summed = kept.sum(axis=tuple(range(len(names), kept.ndim)))
        return type(self)({name: self.states[name] for name in names}, summed)

    def given(self, evidence: Event) -> Self:
        """Condition on `evidence`."""
        counts = self.counts * self._holds(evidence)
        if not counts.any():
            shown = dict(evidence)
            raise InputError(f"nothing can be conditioned on {shown}: its probability is 0")
        rest = [name for name in self.states if name not in evidence]
        return type(self)(self.states, counts).marginal(*rest)

    def probability(self, event: Event, given: Event | None = None) -> float:
        """Return P(event | given)."""
        both = self._holds(given or {}) & self._holds(event)
        return float(self.counts[both].sum() / self.given(given or {}).counts.sum())

    def odds(self, event: Event, given: Event | None = None) -> float:
        """Return p / (1 - p)."""
        p = self.probability(event, given)
        return p / (1 - p) if p < 1 else np.inf

    def _two_by_two(self, event: Event, group: Event, against: Event | None) -> Array:
        inside, holds = self._holds(group), self._holds(event)
        groups = inside, ~inside if against is None else self._holds(against)
        return np.array([[self.counts[g & h].sum() for h in (holds, ~holds)] for g in groups])

    def odds_ratio(self, event: Event, group: Event, against: Event | None = None) -> float:
        """Return the odds of `event` in `group` over its odds in `against`, or in the rest."""
        (a, b), (c, d) = self._two_by_two(event, group, against)
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(a * d / (b * c))

    def odds_ratio_posterior(
        self,
        event: Event,
        group: Event,
        against: Event | None = None,
        *,
        prior: float = 1.0,
        level: float = 0.95,
    ) -> OddsRatio:
        """Return the posterior of `odds_ratio`, with weight `prior` in each of its four cells."""
        if not prior > 0:
            raise InputError("the prior weight must be positive")
        return OddsRatio.of(self._two_by_two(event, group, against) + prior, level)

    def to_series(self) -> "pd.Series":
        import pandas as pd

        index = pd.MultiIndex.from_product(list(self.states.values()), names=list(self.states))
        index = index.get_level_values(0) if len(self.states) == 1 else index
        return pd.Series(self.joint.ravel(), index, name="probability")

    def _repr_html_(self) -> str | None:
        return self.to_series().to_frame()._repr_html_()


def bayes_rule(*, likelihood: float, prior: float, evidence: float) -> float:
    """Return P(A | B) = P(B | A) P(A) / P(B).

    Returns
    -------
    float
        The likelihood times the prior, over the evidence.

    Examples
    --------
    >>> bayes_rule(likelihood=0.5, prior=0.25, evidence=0.5)
    0.25
    """
    if not (0 <= likelihood <= 1 and 0 <= prior <= 1 and 0 < evidence <= 1):
        raise InputError("each must be a probability, and the evidence above 0")
    if likelihood * prior > evidence * (1 + _PRODUCT_ROUNDING):
        raise InputError("the evidence cannot be below the likelihood times the prior")
    return likelihood * prior / evidence
