"""A result's parameters, each with what is exact, what is claimed and what was sampled.

Every table and plot of parameters reads these, and none needs more than a `Belief`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from analytic.numerics.quiet import quiet
from analytic.spec import Array, unknown_name
from validation.core.check import Check, Verdict, worst
from validation.core.claim import Claim, as_claimed
from validation.core.curves import TAILS, Belief, Curves
from validation.core.draws import Draws
from validation.core.labels import Names
from validation.core.record import Record
from validation.core.round import Quantity
from validation.core.subject import Subject
from validation.mcmc import NullDistribution
from validation.mcmc.shape import quantiles_of
from validation.output.summary import WORST_FIRST
from validation.shown.curves import curves_of_null

SIDES = ("exact", "claimed", "sampled")
#: So many of the worst parameters are plotted, unless the user picks some.
MOST_PARAMETERS = 8
UNKNOWN = np.full(4, np.nan)
# Neighbouring parameters share a claim, so the draws of the last few claims are kept.
_CLAIMS_KEPT = 8


def _natural(claim: Claim, draws: Draws) -> Array:
    """Return all of a claim's quantities, on the scale that users read."""
    natural = claim.null.natural if isinstance(claim.null, NullDistribution) else claim.natural
    return natural(claim.values(draws).astype(float))


def _levels(claim: Claim, draws: Draws) -> Array:
    """Return the null distribution's CDF at the draws of all a claim's quantities."""
    assert isinstance(claim.null, NullDistribution)
    return claim.null.levels(claim.values(draws), draws.rng(0)).u


@dataclass(frozen=True, eq=False)
class Parameter:
    """One entry of a `Belief`, and its draws if it has any.

    Attributes
    ----------
    auxiliary
        Whether it is only a function that a test of several parameters looks at.
    verdict
        Of all the checks of this parameter; None if there was none.
    tested
        The side that its draws were tested against.
    read, read_levels
        `_natural` and `_levels`, with caches that a result's parameters share.
    """

    belief: Belief
    index: int
    quantity: Quantity | None = None
    auxiliary: bool = False
    verdict: Verdict | None = None
    tested: str = "exact"
    read: Callable[[Claim, Draws], Array] = _natural
    read_levels: Callable[[Claim, Draws], Array] = _levels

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

    @property
    def curves(self) -> dict[str, Curves]:
        """The posteriors to show, by side. A claim that is right is shown once, as claimed."""
        exact, claimed = self.belief.exact, self.belief.claimed
        sides = {"exact": exact if self.differs or not claimed else None, "claimed": claimed}
        return {side: curves for side, curves in sides.items() if curves}

    @property
    def draws(self) -> Array:
        """By chain, on the scale that users read."""
        assert self.quantity
        return self.read(self.quantity.claim, self.quantity.draws)[..., self.quantity.index]

    @property
    def levels(self) -> Array:
        """The CDF that it was tested against, at each of its draws."""
        assert self.quantity
        return self.read_levels(self.quantity.claim, self.quantity.draws)[..., self.quantity.index]

    @np.errstate(all="ignore")
    def summary(self, side: str) -> Array:
        """Return the mean, the sd and the interval's ends on one of the `SIDES`, or NaN."""
        if side != "sampled" and (curves := getattr(self.belief, side)):
            return curves.summary[:, self.index]
        if self.quantity and side == "sampled":
            ends = np.quantile(draws := self.draws.ravel(), TAILS, method="inverted_cdf")
            return np.array([draws.mean(), draws.std(ddof=1), *ends])
        if self.quantity and side == self.tested and not self.belief.posteriors:
            return np.array([self.quantity.exact, *UNKNOWN[1:]], dtype=float)
        return UNKNOWN

    @cached_property
    def summaries(self) -> dict[str, Array]:
        """The summary on each side that is shown."""
        sides = {side: self.summary(side) for side in (*(self.curves or [self.tested]), "sampled")}
        return {side: numbers for side, numbers in sides.items() if not np.isnan(numbers).all()}

    @property
    def errors(self) -> tuple[float, float, float]:
        """The MCSE of the mean, the smaller ESS and R-hat, as the parameter's check has them."""
        if not (quantity := self.quantity):
            return np.nan, np.nan, np.nan
        rhat, bulk, tail = UNKNOWN[:3] if quantity.mixing is None else quantity.mixing
        score = quantity.score
        mcse = score.error[quantity.index] if score else self.summary("sampled")[1] / np.sqrt(bulk)
        return mcse, np.minimum(bulk, tail), rhat


@quiet()
def _with_draws(result: Record) -> list[Parameter]:
    """Return the subject's parameters in the model's order, and then any others with draws."""
    quantities = _quantities(result)
    found = [
        Parameter(belief, index, quantities.pop(name, None))
        for belief in result.subject.beliefs
        for index, name in enumerate(belief.names)
    ]
    described = {each.quantity.claim for each in found if each.quantity}
    beliefs = dict[Claim, Belief]()
    for quantity in (each for each in quantities.values() if each.mixing is not None):
        if (claim := quantity.claim) not in beliefs:
            beliefs[claim] = _belief_of(quantity, claimed=result.claimed and not claim.proven)
        found.append(Parameter(beliefs[claim], quantity.index, quantity, claim in described))
    return list(_judged(found, result))


def _quantities(result: Record) -> dict[str, Quantity]:
    sampled = [replace(q, part=trace.part) for trace in result.traces for q in trace.quantities]
    # A predictive may have the name of a parameter, which then prevails.
    sampled.sort(key=lambda quantity: quantity.claim.kind == "parameter")
    quantities = {quantity.name: quantity for quantity in sampled}
    # A quantity that is only watched for mixing has its mean from the test of the same name.
    for each in sampled:
        if each.exact is not None and quantities[each.name].claim.null is None:
            quantities[each.name] = replace(quantities[each.name], exact=each.exact)
    return quantities


def _belief_of(quantity: Quantity, *, claimed: bool) -> Belief:
    """Read the distribution off the claim, where the subject says nothing of it."""
    claim, prefix = quantity.claim, f"{quantity.part}: " if quantity.part else ""
    curves, names = curves_of_null(claim.null), [prefix + name for name in claim.names]
    return Belief(names, claimed=curves) if claimed else Belief(names, exact=curves)


def _judged(parameters: Sequence[Parameter], result: Record) -> Iterator[Parameter]:
    """Give each parameter its verdict, which is at best inconclusive if a shared check failed.

    The shared checks are the diagnostics and, if no parameter fails alone, the tests of several.
    """
    ordered = sorted(result.checks, key=lambda check: check.kind == "parameter")
    tests = {check.name: check for check in ordered if check.z is not None}

    def tests_of(each: Parameter) -> list[Check]:
        return [tests[name] for name in (each.name, quantiles_of(each.name)) if name in tests]

    own = (test for each in parameters if not each.auxiliary for test in tests_of(each))
    explained = any(test.verdict != Verdict.AGREE for test in own)
    shared = ("diagnostic",) if explained else ("diagnostic", "parameter")
    doubtful = any(c.verdict != Verdict.AGREE for c in result.checks if c.kind in shared)
    read, levels = (lru_cache(_CLAIMS_KEPT)(each) for each in (_natural, _levels))
    for each in parameters:
        verdicts = [test.verdict for test in tests_of(each)]
        if verdicts and doubtful:
            verdicts.append(Verdict.INCONCLUSIVE)
        if exact := each.belief.verdict:
            # Of a refuted vector, the entries that equal the right ones are not at fault.
            spared = exact == Verdict.DISAGREE and each.belief.differs.any() and not each.differs
            verdicts.append(Verdict.AGREE if spared else exact)
        claimed = result.claimed and (each.belief.claimed or not each.belief.exact)
        # Where the claim has a test of its own, this one is against the model.
        tested = "claimed" if claimed and as_claimed(each.name) not in tests else "exact"
        verdict = worst(verdicts) if verdicts else None
        yield replace(each, verdict=verdict, tested=tested, read=read, read_levels=levels)


def worst_first(parameters: Sequence[Parameter]) -> list[Parameter]:
    """Order by verdict, and then by the size of the test statistics and of R-hat."""

    def badness(each: Parameter) -> tuple[int, float]:
        size = 0.0
        if each.quantity and each.quantity.score:
            size += np.abs(each.quantity.score.z[:, each.quantity.index]).max()
        if each.quantity and each.quantity.mixing is not None:
            size += 100 * max(each.quantity.mixing[0] - 1.01, 0)
        return WORST_FIRST.index(each.verdict), -np.inf if np.isnan(size) else -float(size)

    return sorted(parameters, key=badness)


def chosen(source: Record | Subject, names: Names = None) -> list[Parameter]:
    """Find each name or label, or without any, all. A vector's name stands for its entries.

    A subject on its own, such as a derived posterior, has neither draws nor verdicts.
    """
    if isinstance(source, Subject):
        parameters = [Parameter(b, k) for b in source.beliefs for k in range(len(b.names))]
    else:
        parameters = _with_draws(source)
    if not names:
        return parameters
    known = {text: each for each in parameters for text in (each.label, each.name)}
    found: list[Parameter] = []
    for name in [names] if isinstance(names, str) else names:
        entries = [each for each in parameters if each.name.startswith(f"{name}[")]
        if name not in known and not entries:
            raise unknown_name("parameter", name, known)
        found += [known[name]] if name in known else entries
    return list(dict.fromkeys(found))
