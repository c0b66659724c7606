"""What the report and the plots show of a conjugate update: its model, data and beliefs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from analytic.families import Family, FamilyMixture, Improper, Summary
from analytic.families.improper import member_of
from analytic.spec import Frozen
from analytic.spec.observations import Observations
from validation.checks.assertions import Assertion
from validation.checks.claims import wrap_claims
from validation.checks.methods.by_derivation import Derivation
from validation.checks.subjects import pair_of
from validation.core.check import Verdict
from validation.core.curves import Belief, Curves
from validation.core.formula import Formula
from validation.core.subject import Answer, DataAndPredictive, Pair, Subject
from validation.mcmc.marginals import Marginal, entry_names
from validation.shown.curves import curves_of, curves_of_scipy, shown_entries
from validation.shown.formulas import formula_of
from validation.shown.replicates import Predicted, beside_data
from validation.targets.pymc.target import PyMCTarget
from validation.twins.families.formulas import belief_formulas, likelihood_formula
from validation.twins.families.marginals import marginals_of
from validation.twins.families.pairs import family_model
from validation.twins.families.stand_ins import Given

# The predictive is averaged over the conditions, such as trials, of so many observations.
_CONDITIONS_AVERAGED = 100


@dataclass(frozen=True, eq=False)
class FamilySubject(Subject):
    """The closed form's `posterior` is shown as exact only if the checks have `proven` it.

    `verdict` is that on the `claim`, and `rounded` says that it passed only as a rounding.
    """

    before: Family | Improper[Family] | FamilyMixture
    seen: Given
    posterior: Family | FamilyMixture
    proven: bool
    claim: Family | FamilyMixture | Mapping[str, Frozen] | None
    verdict: Verdict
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
    def _claim_is_exact(self) -> bool:
        """Whether the claim is the whole of the exact posterior."""
        whole = isinstance(self.claim, Family | FamilyMixture)
        return whole and self.verdict == Verdict.AGREE and not self.rounded

    @cached_property
    def _variables(self) -> dict[str, Marginal]:
        return marginals_of(member_of(self.posterior))

    @cached_property
    def _claimed_marginals(self) -> dict[str, Marginal]:
        shapes = {name: each.shape for name, each in self._variables.items()}
        return wrap_claims(self.claim, shapes) if isinstance(self.claim, Mapping) else {}

    @property
    def answers(self) -> Sequence[Answer]:
        claimed = [formula_of(name, each) for name, each in self._claimed_marginals.items()]
        if isinstance(self.claim, Family | FamilyMixture):
            claimed = belief_formulas(self.claim)
        if not self.proven:
            return [Answer("posterior", claimed, [], "no closed form passed the density check")]
        return [
            Answer(
                "posterior", claimed, belief_formulas(self.posterior), alike=self._claim_is_exact
            )
        ]

    @cached_property
    def replicated(self) -> Sequence[DataAndPredictive]:
        """The data beside their predictive, where the two can be compared.

        Censored times are not draws of the predictive, and angles may be given on another turn of
        the circle than the predictive's.
        """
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
        if self.proven and not self._claim_is_exact:
            beliefs["exact"] = self.posterior
        shares = seen.conditions.get("weights", np.ones(len(seen)))
        rows = np.flatnonzero(shares)
        if not (beliefs and len(rows)):
            return []
        varies = seen.plain.conditions or (family.multivariate and family.discrete)
        rows = rows[:: ceil(len(rows) / _CONDITIONS_AVERAGED)] if varies else rows[:1]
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

    @cached_property
    def beliefs(self) -> Sequence[Belief]:
        if isinstance(self.posterior, FamilyMixture) and member_of(self.posterior).circular:
            return []
        beliefs = []
        for name, variable in self._variables.items():
            names = [entry_names(name, variable.shape)[k] for k in shown_entries(variable)]
            sides = self.before, self.posterior if self.proven else None, self.claim
            prior, exact, claimed = (self._curves(side, variable) for side in sides)
            # A claim about some variables says nothing against the exact posterior of the others.
            verdict = self.verdict if claimed else Verdict.AGREE if exact else None
            beliefs.append(Belief(names, (), prior, exact, claimed, verdict))
        return beliefs

    def _curves(self, belief: object, variable: Marginal) -> Curves | None:
        """Return the curves of a variable's entries, or its diagonal, if `belief` covers it."""
        if isinstance(belief, FamilyMixture):
            return curves_of_scipy(belief.entry_marginals()[variable.name], variable.shape[:1])
        if isinstance(belief, Family):
            return curves_of(marginals_of(belief)[variable.name])
        if not isinstance(belief, Mapping) or variable.name not in belief:
            return None
        claim = self._claimed_marginals[variable.name]
        curves, shown = curves_of(claim), shown_entries(variable)
        return Curves(curves.distribution.take(shown)) if claim.entrywise else curves

    @cached_property
    def _derivation(self) -> Derivation:
        assert not isinstance(self.before, FamilyMixture)
        target = PyMCTarget(family_model(self.before, self.seen))
        return Derivation(target, np.random.default_rng(0))

    def pair(self, first: str, second: str) -> Pair | None:
        """Return the joint of two entries, for a contour plot. A mixture has none."""
        if isinstance(self.before, FamilyMixture):
            return None
        right = [
            Assertion(name=name, shape=each.shape, accepted=each if self.proven else None)
            for name, each in self._variables.items()
        ]
        return pair_of(first, second, right, self._derivation)
