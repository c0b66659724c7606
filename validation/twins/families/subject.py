"""What the check of a conjugate update was about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analytic.distributions.scipy_adapter import SciPyMixture
from analytic.families import Family, FamilyMixture, Improper, Summary
from analytic.families.improper import member_of
from analytic.spec import Frozen
from analytic.spec.observations import Observations
from validation.checks.assertions import Assertion
from validation.checks.methods.by_derivation import Derivation
from validation.checks.subjects import pair_of
from validation.core.check import Verdict
from validation.core.curves import Belief
from validation.core.formula import Applied, Formula, Term, formula
from validation.core.subject import Answer, DataAndPredictive, Pair, Subject
from validation.mcmc.marginals import Marginal
from validation.shown.curves import curves_of, curves_of_scipy
from validation.shown.replicates import Predicted, beside_data
from validation.targets.pymc.target import PyMCTarget
from validation.twins.families.formulas import belief_formulas, likelihood_formula
from validation.twins.families.marginals import marginals_of
from validation.twins.families.model import FamilyPrior, Given, family_model

# The predictive is averaged over the conditions, such as trials, of so many observations.
_CONDITIONS_AVERAGED = 100
_CONDITIONS = ("trials", "exposure", "sd", "predictors")


@dataclass(frozen=True, eq=False)
class FamilySubject(Subject):
    """`exact` is None unless it passed the density check. `verdict` is that on the posterior."""

    before: FamilyPrior
    seen: Given
    exact: Family | None
    claim: Family | Mapping[str, Frozen] | None
    verdict: Verdict | None
    #: Whether the claim passed only as a rounding of the exact posterior.
    rounded: bool = False

    @property
    def likelihood(self) -> Sequence[Formula]:
        return [_likelihood(member_of(self.before), self.seen)]

    @property
    def prior(self) -> Sequence[Formula]:
        if not isinstance(self.before, Improper):
            return belief_formulas(self.before)
        return belief_formulas(self.before.limit, f"improper {self.before.label}".strip())

    @property
    def data(self) -> str:
        return _size(self.seen)

    @property
    def _alike(self) -> bool:
        return self.claim is not None and self.verdict == Verdict.AGREE and not self.rounded

    @cached_property
    def _assertions(self) -> list[Assertion]:
        right = marginals_of(self.exact) if self.exact else {}
        shapes = {name: each.shape for name, each in marginals_of(self._member).items()}
        dists = self.claim.marginals() if isinstance(self.claim, Family) else self.claim or {}
        claimed = {name: Marginal.of(name, dist, shapes[name]) for name, dist in dists.items()}
        right |= claimed if self._alike else {}
        # A claim about some variables says nothing against the exact posterior of the others.
        of_others = Verdict.AGREE if self.exact else None
        return [
            Assertion(
                name=name,
                shape=shape,
                claim=claimed.get(name),
                accepted=right.get(name),
                verdict=self.verdict if name in claimed else of_others,
            )
            for name, shape in shapes.items()
        ]

    @property
    def _member(self) -> Family:
        return self.exact or self.before.update(self.seen)

    @property
    def answers(self) -> Sequence[Answer]:
        if isinstance(self.claim, Mapping):
            return [each.answer for each in self._assertions]
        claimed, exact = (
            belief_formulas(each) if each else [] for each in (self.claim, self.exact)
        )
        unknown = "" if exact else "no closed form passed the density check"
        return [Answer("posterior", claimed, exact, unknown, self._alike)]

    @cached_property
    def beliefs(self) -> Sequence[Belief]:
        priors = {} if isinstance(self.before, Improper) else marginals_of(self.before)
        return [
            each.belief({}, curves_of(priors[each.name]) if priors else None)
            for each in self._assertions
        ]

    @cached_property
    def replicated(self) -> Sequence[DataAndPredictive]:
        beliefs = {"exact": self.exact}
        if isinstance(self.claim, Family):
            beliefs = {"claimed": self.claim} | ({} if self._alike else beliefs)
        known = {label: each for label, each in beliefs.items() if each}
        return _replicated(member_of(self.before), self.seen, known)

    @cached_property
    def _derivation(self) -> Derivation:
        target = PyMCTarget(family_model(self.before, self.seen))
        return Derivation(target, np.random.default_rng(0))

    def pair(self, first: str, second: str) -> Pair | None:
        return pair_of(first, second, self._assertions, self._derivation)


@dataclass(frozen=True, eq=False)
class MixtureSubject(Subject):
    """`exact` is None unless it has passed, and `claim` has the claimed weights and components."""

    before: FamilyMixture
    seen: Given
    exact: FamilyMixture | None
    claim: tuple[Sequence[float], Sequence[Family]] | None
    verdict: Verdict

    @property
    def likelihood(self) -> Sequence[Formula]:
        return [_likelihood(self.before.components[0], self.seen)]

    @property
    def prior(self) -> Sequence[Formula]:
        return _mixed(self.before.weights.tolist(), self.before.components)

    @property
    def data(self) -> str:
        return _size(self.seen)

    @property
    def answers(self) -> Sequence[Answer]:
        exact = _mixed(self.exact.weights.tolist(), self.exact.components) if self.exact else []
        unknown = "" if exact else "no closed form passed the density check"
        return [Answer("posterior", _mixed(*self.claim) if self.claim else [], exact, unknown)]

    @cached_property
    def beliefs(self) -> Sequence[Belief]:
        first = self.before.components[0]
        if self.exact is None or first.circular:
            return ()
        claimed = self.claim and FamilyMixture.of(self.claim[1], self.claim[0])
        beliefs = []
        for name, dist in marginals_of(first).items():
            prior, exact, stated = (
                curves_of_scipy(_entries(mixture, name), dist.shape[:1]) if mixture else None
                for mixture in (self.before, self.exact, claimed)
            )
            names = Assertion(name=name, shape=dist.shape, claim=dist).belief({}).names
            beliefs.append(Belief(names, (), prior, exact, stated, self.verdict))
        return beliefs

    @cached_property
    def replicated(self) -> Sequence[DataAndPredictive]:
        known = {"exact": self.exact} if self.exact else {}
        return _replicated(self.before.components[0], self.seen, known)


def _entries(mixture: FamilyMixture, name: str) -> SciPyMixture:
    dists = [member.entry_marginals()[name] for member in mixture.components]
    return SciPyMixture(dists, mixture.log_weights)


def _mixed(weights: Sequence[float], components: Sequence[Family]) -> list[Formula]:
    lines = [formula("k ~ Categorical(p=weights)", {"weights": np.array(weights)}, "the component")]
    for number, member in enumerate(components, start=1):
        lines += belief_formulas(member, f"if k = {number}")
    return lines


def _likelihood(family: Family, seen: Given) -> Formula:
    if not isinstance(seen, Observations):
        return likelihood_formula(family, {}, "")
    conditions: dict[str, Term] = {
        name: float(values[0])
        if values.ndim == 1 and not np.ptp(values)
        else Applied("[]", (name, "i"))
        for name, values in seen.conditions.items()
        if name in _CONDITIONS and len(values)
    }
    return likelihood_formula(family, conditions, "independently")


def _size(seen: Given) -> str:
    if isinstance(seen, Summary):
        stated = (
            f"{name} = {value.tolist()}" for name, value in seen.values.items() if value.ndim < 2
        )
        return f"a summary: {', '.join(stated)}"
    if not isinstance(seen, Observations):
        return "sufficient statistics"
    parts = [f"{len(seen):,} observation{'' if len(seen) == 1 else 's'}"]
    if seen.values.ndim > 1:
        parts[0] += f" of {seen.values.shape[1]} numbers"
    if seen.censored is not None:
        parts.append(f"{np.count_nonzero(seen.censored):,} of them censored")
    if seen.weights is not None:
        parts.append(f"with a total weight of {seen.weights.sum():,.6g}")
    return ", ".join(parts)


def _replicated(
    family: Family, seen: Given, beliefs: Mapping[str, Family | FamilyMixture]
) -> list[DataAndPredictive]:
    """Censored times are no draws of the predictive, and an angle's turn is not the data's."""
    if not (isinstance(seen, Observations) and len(seen) and beliefs) or family.circular:
        return []
    if seen.censored is not None and seen.censored.any():
        return []
    shares = np.ones(len(seen)) if seen.weights is None else seen.weights
    rows = np.flatnonzero(shares)
    if not len(rows):
        return []
    varies = seen.plain.conditions or (family.multivariate and family.discrete)
    rows = rows[:: -(-len(rows) // _CONDITIONS_AVERAGED)] if varies else rows[:1]
    given = [family.conditions_of(seen.take(slice(row, row + 1))) for row in rows]
    predicted = {
        f"predictive, {label}": Predicted.of_distributions(
            [belief.predictive_entries(**each)[0] for each in given],
            discrete=family.discrete,
            shares=shares[rows],
        )
        for label, belief in beliefs.items()
    }
    name, values = (
        ("first entry of x", seen.values[:, 0]) if family.multivariate else ("x", seen.values)
    )
    return [beside_data(name, values, predicted, discrete=family.discrete, weights=shares)]
