"""What the check of a conjugate update was about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analytic.families import Family, FamilyMixture, Improper, Summary
from analytic.families.improper import member_of
from analytic.spec import Frozen
from analytic.spec.observations import Observations
from validation.checks.assertions import Assertion
from validation.checks.methods.by_derivation import Derivation
from validation.checks.subjects import pair_of
from validation.core.check import Verdict
from validation.core.curves import Belief
from validation.core.formula import Formula
from validation.core.subject import Answer, DataAndPredictive, Pair, Subject
from validation.mcmc.marginals import Marginal
from validation.shown.curves import curves_of, curves_of_scipy
from validation.shown.replicates import Predicted, beside_data
from validation.targets.pymc.target import PyMCTarget
from validation.twins.families.formulas import belief_formulas, likelihood_formula
from validation.twins.families.marginals import marginals_of
from validation.twins.families.pairs import family_model
from validation.twins.families.stand_ins import Given

# The predictive is averaged over the conditions, such as trials, of so many observations.
_CONDITIONS_AVERAGED = 100


@dataclass(frozen=True, eq=False)
class _UpdateSubject[Kind: Family | FamilyMixture](Subject):
    """`exact` is None unless it passed the density check. `verdict` is that on the posterior."""

    before: Kind | Improper[Family]
    seen: Given
    exact: Kind | None
    claim: Kind | Mapping[str, Frozen] | None
    verdict: Verdict
    #: Whether the claim passed only as a rounding of the exact posterior.
    rounded: bool = False

    @property
    def likelihood(self) -> Sequence[Formula]:
        return [likelihood_formula(member_of(self.before), self.seen)]

    @property
    def prior(self) -> Sequence[Formula]:
        return belief_formulas(self.before)

    @property
    def data(self) -> str:
        if isinstance(self.seen, Summary):
            stated = (
                f"{name} = {value.tolist()}"
                for name, value in self.seen.values.items()
                if value.ndim < 2
            )
            return f"a summary: {', '.join(stated)}"
        if not isinstance(self.seen, Observations):
            return "sufficient statistics"
        parts = [f"{len(self.seen):,} observation{'' if len(self.seen) == 1 else 's'}"]
        if self.seen.values.ndim > 1:
            parts[0] += f" of {self.seen.values.shape[1]} numbers"
        if self.seen.censored is not None:
            parts.append(f"{np.count_nonzero(self.seen.censored):,} of them censored")
        if self.seen.weights is not None:
            parts.append(f"with a total weight of {self.seen.weights.sum():,.6g}")
        return ", ".join(parts)

    @property
    def _alike(self) -> bool:
        return self.claim is not None and self.verdict == Verdict.AGREE and not self.rounded

    @property
    def answers(self) -> Sequence[Answer]:
        claimed = (
            belief_formulas(self.claim) if isinstance(self.claim, Family | FamilyMixture) else []
        )
        if self.exact is None:
            return [Answer("posterior", claimed, [], "no closed form passed the density check")]
        return [Answer("posterior", claimed, belief_formulas(self.exact), alike=self._alike)]

    @cached_property
    def replicated(self) -> Sequence[DataAndPredictive]:
        """Censored times are no draws of the predictive, and an angle's turn is not the data's."""
        family, seen = member_of(self.before), self.seen
        if (
            not isinstance(seen, Observations)
            or family.circular
            or np.any(seen.conditions.get("censored", 0))
        ):
            return []
        beliefs: dict[str, Family | FamilyMixture] = {}
        if isinstance(self.claim, Family | FamilyMixture):
            beliefs["claimed"] = self.claim
        if self.exact and not (beliefs and self._alike):
            beliefs["exact"] = self.exact
        shares = seen.conditions.get("weights", np.ones(len(seen)))
        rows = np.flatnonzero(shares)
        if not (beliefs and len(rows)):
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


class FamilySubject(_UpdateSubject[Family]):
    @cached_property
    def _assertions(self) -> list[Assertion]:
        right = marginals_of(self.exact) if self.exact else {}
        posterior = self.exact or self.before.update(self.seen)
        shapes = {name: each.shape for name, each in marginals_of(posterior).items()}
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
    def answers(self) -> Sequence[Answer]:
        if isinstance(self.claim, Mapping):
            return [each.answer for each in self._assertions]
        return super().answers

    @cached_property
    def beliefs(self) -> Sequence[Belief]:
        priors = {} if isinstance(self.before, Improper) else marginals_of(self.before)
        return [
            each.belief({}, curves_of(priors[each.name]) if priors else None)
            for each in self._assertions
        ]

    @cached_property
    def _derivation(self) -> Derivation:
        target = PyMCTarget(family_model(self.before, self.seen))
        return Derivation(target, np.random.default_rng(0))

    def pair(self, first: str, second: str) -> Pair | None:
        return pair_of(first, second, self._assertions, self._derivation)


class MixtureSubject(_UpdateSubject[FamilyMixture]):
    @cached_property
    def beliefs(self) -> Sequence[Belief]:
        first, beliefs = member_of(self.before), []
        if self.exact is None or first.circular:
            return ()
        for name, dist in marginals_of(first).items():
            prior, exact, claimed = (
                curves_of_scipy(mixture.entry_marginals()[name], dist.shape[:1])
                if isinstance(mixture, FamilyMixture)
                else None
                for mixture in (self.before, self.exact, self.claim)
            )
            names = Assertion(name=name, shape=dist.shape, claim=dist).belief({}).names
            beliefs.append(Belief(names, (), prior, exact, claimed, self.verdict))
        return beliefs
