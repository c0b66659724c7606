"""One set of draws, with its tests against every claim."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from analytic.spec import Array
from validation.core.check import Check, Verdict
from validation.core.claim import Claim, Score
from validation.core.draws import Draws

#: A claim, one of its quantities, one of that quantity's tests, and whether the draws were high.
type Failure = tuple[Claim, int, int, bool]


@dataclass(frozen=True, eq=False)
class Quantity:
    """The quantity at `index` of a claim, with its tests on one set of draws.

    `mixing` is its R-hat, bulk ESS and tail ESS, and `exact` the value that it should have.
    """

    claim: Claim
    index: int
    draws: Draws
    score: Score | None
    mixing: Array | None
    exact: float | None
    #: Which model it belongs to, in a result that has several.
    part: str = ""

    @property
    def name(self) -> str:
        own = self.claim.names[self.index]
        return f"{self.part}: {own}" if self.part else own

    def values(self) -> Array:
        return self.claim.values(self.draws)[..., self.index]

    def failures(self, level: float) -> set[Failure]:
        """Return the tests that fail at `level`, each with the direction of its error."""
        if self.score is None:
            return set()
        results = zip(self.score.z[:, self.index], self.score.p[:, self.index], strict=True)
        return {
            (self.claim, self.index, test, bool(z > 0))
            for test, (z, p) in enumerate(results)
            if p < level
        }


@dataclass(frozen=True, eq=False)
class Round:
    """One run of a sampler, tested.

    `diagnostics` judge the chains, and `checks` the quantities. `suspect` is the check that is
    furthest off among those that failed a test. `number` counts the first round as 1.
    """

    draws: Draws
    quantities: Sequence[Quantity]
    diagnostics: Sequence[Check]
    checks: Sequence[Check] = ()
    suspect: Check | None = None
    number: int = 1
    #: Which model it is of, in a result that has several.
    part: str = ""

    @property
    def healthy(self) -> bool:
        return all(check.verdict == Verdict.AGREE for check in self.diagnostics)

    @cached_property
    def tests(self) -> int:
        return sum(len(q.score.z) for q in self.quantities if q.score is not None)

    def failures(self, level: float) -> set[Failure]:
        return {failure for quantity in self.quantities for failure in quantity.failures(level)}

    def in_numbers(self) -> Self:
        """Return the round as output reads it, without the model or the claimed distributions."""
        draws, claims = self.draws.in_numbers(), {each.claim for each in self.quantities}
        shown = {claim: claim.in_numbers(self.draws) for claim in claims}
        quantities = [
            replace(each, claim=claim, draws=draws)
            for each in self.quantities
            if (claim := shown[each.claim])
        ]
        return replace(self, draws=draws, quantities=quantities)
