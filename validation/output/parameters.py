"""A result's parameters, each with what is exact, what is claimed and what was sampled."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from analytic.spec import Array, unknown_name
from validation.core.check import Verdict, worst
from validation.core.claim import Claim, as_claimed
from validation.core.curves import TAILS, Belief
from validation.core.record import Record
from validation.core.round import Quantity
from validation.mcmc import NullDistribution
from validation.mcmc.shape import quantiles_of
from validation.shown.curves import curves_of_null

_WORST_FIRST = (Verdict.DISAGREE, Verdict.INCONCLUSIVE, Verdict.AGREE, None)


@dataclass(frozen=True, eq=False)
class Parameter:
    """One entry of a `Belief`, and its draws if it has any.

    Attributes
    ----------
    verdict
        Of all the checks of this parameter; None if there was none.
    tested
        What to call the distribution that its draws were tested against.
    auxiliary
        Whether it is only a function that a test of several parameters looks at.
    """

    belief: Belief
    index: int
    quantity: Quantity | None = None
    verdict: Verdict | None = None
    tested: str = "exact"
    auxiliary: bool = False

    @classmethod
    def of(cls, quantity: Quantity, *, claimed: bool = False) -> Self:
        return cls(_belief_of(quantity, claimed=claimed), quantity.index, quantity)

    @property
    def name(self) -> str:
        return self.belief.names[self.index]

    @property
    def label(self) -> str:
        """The name, with the user's coords in place of positions."""
        return (self.belief.labels or self.belief.names)[self.index]

    @property
    def differs(self) -> bool:
        return bool(self.belief.differs[self.index])

    def summary(self, side: str) -> Array:
        """Return the mean, the sd and the interval's ends, on the ``exact`` or ``claimed`` side."""
        if curves := getattr(self.belief, side):
            return curves.summary[:, self.index]
        only_mean = self.quantity and not self.belief.posteriors and side == self.tested
        mean = self.quantity.exact if self.quantity and only_mean else None
        return np.array([mean, np.nan, np.nan, np.nan], dtype=float)

    @cached_property
    def tested_draws(self) -> Array:
        """By chain, on the scale of the tests."""
        assert self.quantity
        return self.quantity.values().astype(float)

    @cached_property
    def draws(self) -> Array:
        """By chain, on the scale that users read."""
        assert self.quantity
        return _natural(self.quantity)[..., self.quantity.index].copy()


def _natural(quantity: Quantity) -> Array:
    claim = quantity.claim
    natural = claim.null.natural if isinstance(claim.null, NullDistribution) else claim.natural
    return natural(claim.values(quantity.draws).astype(float))


def pooled_draws(parameters: Sequence[Parameter]) -> Iterator[tuple[int, Array]]:
    """Yield the position and the draws of each that has any. A claim's draws are read once."""
    by_claim = defaultdict[Claim, list[tuple[int, Quantity]]](list)
    for position, each in enumerate(parameters):
        if each.quantity:
            by_claim[each.quantity.claim].append((position, each.quantity))
    for members in by_claim.values():
        values = _natural(members[0][1])
        for position, quantity in members:
            yield position, values[..., quantity.index].ravel()


@np.errstate(all="ignore")
def sampled_summaries(parameters: Sequence[Parameter]) -> Array:
    """Return, for each, the draws' mean, sd and interval's ends."""
    summaries = np.full((len(parameters), 4), np.nan)
    for row, draws in pooled_draws(parameters):
        ends = np.quantile(draws, TAILS, method="inverted_cdf")
        summaries[row] = draws.mean(), draws.std(ddof=1), *ends
    return summaries


def _belief_of(quantity: Quantity, *, claimed: bool) -> Belief:
    """Read the distribution off the claim, where the subject says nothing of it."""
    claim, prefix = quantity.claim, f"{quantity.part}: " if quantity.part else ""
    curves, names = curves_of_null(claim.null), [prefix + name for name in claim.names]
    return Belief(names, claimed=curves) if claimed else Belief(names, exact=curves)


def all_of(result: Record) -> list[Parameter]:
    """Return the parameters in the model's order."""
    sampled = [replace(q, part=trace.part) for trace in result.traces for q in trace.quantities]
    # A predictive may have the name of a parameter, which then prevails.
    sampled.sort(key=lambda quantity: quantity.claim.kind == "parameter")
    quantities = {quantity.name: quantity for quantity in sampled}
    # A quantity that is only watched for mixing has its mean from the test of the same name.
    for each in sampled:
        if each.exact is not None and quantities[each.name].claim.null is None:
            quantities[each.name] = replace(quantities[each.name], exact=each.exact)
    found = [
        Parameter(belief, index, quantities.pop(name, None))
        for belief in result.subject.beliefs
        for index, name in enumerate(belief.names)
    ]
    described = {each.quantity.claim for each in found if each.quantity}
    beliefs = dict[Claim, Belief]()
    for quantity in quantities.values():
        if quantity.mixing is not None:
            claim = quantity.claim
            if claim not in beliefs:
                beliefs[claim] = _belief_of(quantity, claimed=result.claimed and not claim.proven)
            found.append(
                Parameter(beliefs[claim], quantity.index, quantity, auxiliary=claim in described)
            )
    return list(_judged(found, result))


def _judged(parameters: Sequence[Parameter], result: Record) -> Iterator[Parameter]:
    """No parameter agrees on unhealthy chains, or while a test of several has failed."""
    ordered = sorted(result.checks, key=lambda check: check.kind == "parameter")
    tests = {check.name: check for check in ordered if check.z is not None}
    own = [_tests_of(each, tests) for each in parameters]
    rows = zip(own, parameters, strict=True)
    explained = any(
        tests[n].verdict != Verdict.AGREE for ns, p in rows if not p.auxiliary for n in ns
    )
    doubtful = any(
        check.verdict != Verdict.AGREE
        for check in result.checks
        if check.kind == "diagnostic" or (check.kind == "parameter" and not explained)
    )
    for each, names in zip(parameters, own, strict=True):
        verdicts = [tests[name].verdict for name in names]
        if exact := each.belief.verdict:
            # Of a refuted vector, the entries that equal the right ones are not at fault.
            spared = exact == Verdict.DISAGREE and each.belief.differs.any() and not each.differs
            verdicts.append(Verdict.AGREE if spared else exact)
        if names and doubtful:
            verdicts.append(Verdict.INCONCLUSIVE)
        claimed = result.claimed and (each.belief.claimed or not each.belief.exact)
        # Where the claim has a test of its own, this one is against the model.
        claimed = claimed and as_claimed(each.name) not in tests
        verdict = worst(verdicts) if verdicts else None
        yield replace(each, verdict=verdict, tested="claimed" if claimed else "exact")


def _tests_of(parameter: Parameter, tests: Mapping[str, object]) -> list[str]:
    return [name for name in (parameter.name, quantiles_of(parameter.name)) if name in tests]


def worst_first(parameters: Sequence[Parameter]) -> list[Parameter]:
    """Order by verdict, and then by the size of the test statistics and of R-hat."""

    def badness(each: Parameter) -> tuple[int, float]:
        size = 0.0
        if each.quantity and each.quantity.score:
            size += np.abs(each.quantity.score.z[:, each.quantity.index]).max()
        if each.quantity and each.quantity.mixing is not None:
            size += 100 * max(each.quantity.mixing[0] - 1.01, 0)
        return _WORST_FIRST.index(each.verdict), -np.inf if np.isnan(size) else -float(size)

    return sorted(parameters, key=badness)


def chosen(parameters: Sequence[Parameter], names: str | Sequence[str] | None) -> list[Parameter]:
    """Find each name or label, if there are any. A vector's name stands for all its entries."""
    if not names:
        return list(parameters)
    known = {text: each for each in parameters for text in (each.label, each.name)}
    found: list[Parameter] = []
    for name in [names] if isinstance(names, str) else names:
        entries = [each for each in parameters if each.name.startswith(f"{name}[")]
        if name not in known and not entries:
            raise unknown_name("parameter", name, known)
        found += [known[name]] if name in known else entries
    return list(dict.fromkeys(found))
