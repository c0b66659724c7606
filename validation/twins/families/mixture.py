"""The twin of an update of a mixture of priors.

NUTS cannot cross between well separated components. So each component has its own twin, and the
weights are rebuilt from the evidences that PyMC's densities give.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from analytic.families import Family, FamilyMixture
from analytic.numerics.logspace import log
from analytic.numerics.tolerances import EPSILON
from analytic.spec import Array
from validation.checks.density.evidence import evidence_check
from validation.core.check import Check, Verdict
from validation.core.twin import Twin, inconclusive
from validation.twins.answers import exact_verdict, outcome
from validation.twins.families.twin import FamilyUpdate, source_of

# The scale of the tie-breaks in matching components: their weights, and then their order.
_TIE = 1e-6


@dataclass(frozen=True, eq=False)
class MixtureClaim(FamilyMixture):
    """A claimed or printed mixture, whose weights are those `stated`. They may not add up to 1."""

    stated: Array

    @property
    def weights(self) -> Array:
        return self.stated

    @classmethod
    def having(cls, members: Sequence[Family], weights: Sequence[float]) -> "MixtureClaim":
        return cls(members, log(np.maximum(weights, 0)), np.array(weights))

    @classmethod
    def matched(
        cls,
        exact: FamilyMixture,
        readings: Sequence[Sequence[tuple[Family, float]]],
        in_place: Sequence[int],
    ) -> "MixtureClaim":
        """Put the claimed components in the posterior's order, except those `in_place`.

        ``readings[k][j]`` is the j-th claimed member and weight, with whatever the claim leaves out
        taken from component k. The assignment with the least total distance is chosen.
        """

        def distance(k: int, member: Family, weight: float) -> float:
            right = exact.components[k].parameters()
            gaps = (_relative_gap(value, right[key]) for key, value in member.parameters().items())
            return sum(gaps) + _TIE * abs(weight - exact.weights[k])

        costs = np.array([[distance(k, *pair) for pair in row] for k, row in enumerate(readings)])
        moved = 1 - np.eye(len(costs))
        costs += _TIE**2 * moved
        costs[:, in_place] = np.where(moved[:, in_place], np.inf, 0)
        pairs = [readings[k][j] for k, j in enumerate(optimize.linear_sum_assignment(costs)[1])]
        return cls.having(*zip(*pairs, strict=True))


def _relative_gap(first: Array, second: Array) -> float:
    if np.shape(first) != np.shape(second):
        return 1.0
    return float(np.sum(np.abs(first - second)) / (np.sum(np.abs(first) + np.abs(second)) or 1))


def mixture_twin(
    prior: FamilyMixture,
    components: Sequence[FamilyUpdate],
    printed_weights: Array,
    claim: MixtureClaim | None,
) -> Twin:
    """Check each component, then the printed and any claimed weights, and the evidence."""
    updates = {f"component {k + 1}": update for k, update in enumerate(components)}
    first = components[0]
    twin = Twin(
        title=f"a mixture of {len(updates)} {first.posterior.name} priors, {source_of(first.seen)}",
        parts={
            name: update.twin(claim.components[k] if claim else None)
            for k, (name, update) in enumerate(updates.items())
        },
        log_evidence=None if first.log_evidence is None else prior.log_evidence(first.seen),
    )
    findings = {name: update.density for name, update in updates.items()}
    if unknown := [name for name, finding in findings.items() if finding.constant is None]:
        # No draws could take the place of PyMC's evidence.
        detail = f"they need the evidence of {unknown[0]}, but {findings[unknown[0]].detail}"
        undecided = replace(twin, exact_checks=[inconclusive("weights", "density", detail)])
        return twin if exact_verdict(twin) == Verdict.DISAGREE else undecided

    joint = prior.log_weights + np.array([finding.constant for finding in findings.values()])
    weights, noise = special.softmax(joint), 4 * max(each.noise for each in findings.values())
    checks = [_check_weights("claimed weights", claim.weights, weights, noise)] if claim else []
    checks.append(_check_weights("weights", printed_weights, weights, noise))
    if twin.log_evidence is None:
        return replace(twin, exact_checks=checks)
    total = float(special.logsumexp(joint) - special.logsumexp(prior.log_weights))
    checks.append(evidence_check(twin.log_evidence, total, noise))
    return replace(twin, exact_checks=checks, log_evidence_pymc=total)


def _check_weights(name: str, stated: Array, weights: Array, noise: float) -> Check:
    wrong = np.flatnonzero(np.abs(stated - weights) > noise * weights + EPSILON)
    faults = [f"weight {k + 1} is {weights[k]:.12g}, not {stated[k]:.12g}" for k in wrong]
    detail = "; ".join(faults) or "as the prior's weights and PyMC's evidences give"
    return outcome(name, "density", not faults, detail)
