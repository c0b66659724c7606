"""The twin of an update of a mixture of priors.

NUTS cannot cross between well separated components. So each component has its own twin, and the
weights are rebuilt from the evidences that PyMC's densities give.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import optimize, special

from analytic.families import Family, FamilyMixture
from analytic.numerics.tolerances import EPSILON
from analytic.spec import Array, Frozen
from validation.checks.density.evidence import evidence_check
from validation.checks.methods.rounding import Rounding
from validation.core.check import Check, Verdict, worst
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.targets.pymc.target import PyMCTarget
from validation.twins.families.density import density_checks
from validation.twins.families.marginals import check_own_marginals
from validation.twins.families.model import Given, family_model, why_no_evidence
from validation.twins.families.printed import (
    Audit,
    audit_intervals,
    audit_predictive,
    entry_laws,
    new_entries,
)
from validation.twins.families.rounded import rounded_twin, roundings_of
from validation.twins.families.subject import MixtureSubject
from validation.twins.families.twin import family_twin, source_of, without_evidence
from validation.twins.families.update import LEVEL, PRINTED, concluded, refuted

# Where parameters do not say which component is meant, the weights do, and then the order.
_TIE = 1e-6


@dataclass(frozen=True, eq=False)
class MixtureClaim:
    """A member of the family for each component, and its weight. These may not add up to 1."""

    components: Sequence[Family]
    weights: Array

    @classmethod
    def matched(
        cls,
        exact: FamilyMixture,
        readings: Sequence[Sequence[tuple[Family, float]]],
        in_place: Sequence[int],
    ) -> "MixtureClaim":
        """Put the claimed components in the posterior's order, except those `in_place`.

        ``readings[k][j]`` is the j-th member and weight, if they are about component k.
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
        return cls([member for member, _ in pairs], np.array([weight for _, weight in pairs]))

    def parameters(self) -> dict[str, Array]:
        return FamilyMixture.of(self.components).parameters() | {"weight": self.weights}


def _relative_gap(first: Array, second: Array) -> float:
    if np.shape(first) != np.shape(second):
        return 1.0
    return float(np.sum(np.abs(first - second)) / (np.sum(np.abs(first) + np.abs(second)) or 1))


def mixture_twin(
    prior: FamilyMixture,
    data: Given,
    claim: MixtureClaim | None,
    facts: Mapping[str, Any],
    settings: Settings,
    digits: int | None = None,
) -> Twin:
    """Check the claim, and the ``posterior``, ``intervals`` and ``predictive`` in `facts`."""

    def twin_of(rounded: bool) -> Twin:
        return _mixture_twin(prior, data, None if rounded else claim, facts, settings)

    def roundings() -> list[Rounding]:
        assert claim
        pairs = zip(claim.components, _printed_members(prior, facts), strict=True)
        return [rounding for pair in pairs for rounding in roundings_of(*pair)]

    if claim is None:
        twin = twin_of(False)
    else:
        twin = rounded_twin(twin_of, claim.parameters(), facts["posterior"], digits, roundings)
    checks = [check for part in (twin, *twin.parts.values()) for check in part.exact_checks]
    stated = (claim.weights.tolist(), claim.components) if claim else None
    subject = MixtureSubject(prior, data, stated, worst(check.verdict for check in checks))
    claimed = claim is not None or subject.verdict == Verdict.DISAGREE
    return replace(twin, subject=subject, claimed=claimed)


def _printed_members(prior: FamilyMixture, facts: Mapping[str, Any]) -> list[Family]:
    printed = {key: values for key, values in facts["posterior"].items() if key != "weight"}
    return [
        replace(member, **{key: values[k] for key, values in printed.items()})
        for k, member in enumerate(prior.components)
    ]


def _mixture_twin(
    prior: FamilyMixture,
    data: Given,
    claim: MixtureClaim | None,
    facts: Mapping[str, Any],
    settings: Settings,
) -> Twin:
    first, members = prior.components[0], _printed_members(prior, facts)
    printed_weights = facts["posterior"]["weight"]
    parts, checks, findings = {}, list[Check](), []
    for k, (before, after) in enumerate(zip(prior.components, members, strict=True)):
        name, claimed = f"component {k + 1}", claim.components[k] if claim else after
        parts[name] = family_twin(before, data, claimed, settings)
        target = PyMCTarget(family_model(before, data))
        finding, own = density_checks(target, before, data, after, settings.rng(0))
        if finding.verdict == Verdict.AGREE:
            own.append(check_own_marginals(after, settings.rng(2)))
        # Without PyMC's evidence for each component, no draws could vouch for the weights.
        faults = [check for check in own if check.verdict != Verdict.AGREE]
        checks += [replace(check, name=f"printed {name}, {check.name}") for check in faults]
        findings.append(finding)

    no_evidence = why_no_evidence(first, data)
    twin = Twin(
        title=f"a mixture of {len(members)} {first.name} priors, {source_of(data)}",
        parts=parts,
        log_evidence=None if no_evidence else prior.log_evidence(data),
    )
    twin = without_evidence(twin, no_evidence) if no_evidence else twin
    if first.circular:
        twin = replace(
            twin, scope=f"the joint posterior{'' if no_evidence else ' and the evidence'}"
        )
    audit = Audit(unchecked=[] if first.circular else list(PRINTED))
    if checks:
        return concluded(twin, checks, audit, facts, data)

    evidences = np.array([finding.constant for finding in findings])
    joint, noise = prior.log_weights + evidences, 4 * max(finding.noise for finding in findings)
    weights = special.softmax(joint)
    if claim:
        checks.append(_check_weights("claimed weights", claim.weights, weights, noise))
    checks.append(_check_weights("weights", printed_weights, weights, noise))
    if twin.log_evidence is not None:
        total = float(special.logsumexp(joint) - special.logsumexp(prior.log_weights))
        checks.append(evidence_check(twin.log_evidence, total, noise))
        twin = replace(twin, log_evidence_pymc=total)
    if not refuted([*checks, *(check for part in parts.values() for check in part.exact_checks)]):
        audit = Audit() if first.circular else _audited(members, printed_weights, facts)
    return concluded(twin, [*checks, *audit.checks], audit, facts, data)


def _check_weights(name: str, stated: Array, weights: Array, noise: float) -> Check:
    wrong = np.flatnonzero(np.abs(stated - weights) > noise * weights + EPSILON)
    faults = [f"weight {k + 1} is {weights[k]:.12g}, not {stated[k]:.12g}" for k in wrong]
    return Check(
        name=name,
        kind="density",
        verdict=Verdict.DISAGREE if faults else Verdict.AGREE,
        detail="; ".join(faults) or "as the prior's weights and PyMC's evidences give",
    )


def _audited(members: Sequence[Family], weights: Array, facts: Mapping[str, Any]) -> Audit:
    audit, predictive = Audit(), facts["predictive"]
    each = [entry_laws(member) for member in members]
    laws = {name: _Blend([laws[name] for laws in each], weights) for name in each[0]}
    audit_intervals(audit, laws, facts["intervals"], LEVEL)
    entries = zip(*(new_entries(member, predictive["given"]) for member in members), strict=True)
    audit_predictive(audit, members[0], [_Blend(laws, weights) for laws in entries], predictive)
    return audit


@dataclass(frozen=True, eq=False)
class _Blend:
    """What the audit reads of a mixture, apart from the closed form's own law."""

    laws: Sequence[Frozen]
    weights: Array

    def _total(self, method: str, x: Array) -> Array:
        return np.tensordot(self.weights, [getattr(law, method)(x) for law in self.laws], axes=1)

    def cdf(self, x: Array) -> Array:
        return self._total("cdf", x)

    def logpdf(self, x: Array) -> Array:
        return np.log(self._total("pdf", x))

    def logpmf(self, x: Array) -> Array:
        return np.log(self._total("pmf", x))

    def support(self) -> tuple[float, float]:
        lows, highs = zip(*(law.support() for law in self.laws), strict=True)
        return min(lows), max(highs)
