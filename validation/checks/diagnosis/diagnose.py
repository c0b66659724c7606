"""When the density check fails: which entry is wrong, and what it should have been.

The claimed family is fitted to the model's density, and the fitted parameters are set beside the
claimed ones. This only words the message; no verdict rests on it.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from analytic.numerics.quiet import quiet
from analytic.probing import lines
from analytic.probing.points import Probes
from analytic.spec import Array
from analytic.spec.density import Density, Point, Points, repeated, take
from validation.checks.density.claimed import from_marginals
from validation.checks.density.rounding_error import RoundingEstimator, read
from validation.checks.diagnosis.changes import Change, changes_between, listed
from validation.checks.diagnosis.entry_fits import ClaimedEntry, bound_faults, fitted_parameters
from validation.checks.diagnosis.joint_fits import fitted_joint, joint_member
from validation.checks.diagnosis.members import member_by_entry
from validation.checks.finding import Finding
from validation.mcmc.marginals import Joint, Marginal

_MOST_ENTRIES = 4


def diagnosed(finding: Finding, density: Density, probes: Probes, base: Point) -> Finding:
    """Say how a refuted claim about the density's only variable differs from the right one."""
    (claim,) = finding.claims.values()
    try:
        with quiet():
            if isinstance(claim, Joint):
                return _of_joint(finding, claim, density, probes)
            return _of_entries(finding, claim, density, probes, finding.centre or base)
    except Exception:
        # The fits call SciPy with parameters that nobody chose. The verdict stands without them.
        return finding


def _no_member(family: str) -> str:
    return f"no member of the {family} family fits the model's density"


def _of_joint(finding: Finding, claim: Marginal, density: Density, probes: Probes) -> Finding:
    if finding.centre is None:
        return finding
    fitted = fitted_joint(density, claim, finding.centre[claim.name], probes.bulk)
    if fitted is None:
        return replace(finding, diagnosis=_no_member(claim.family))
    claimed = {key: getattr(claim.scipy, key) for key in fitted}
    if not (changes := listed(changes_between(claim.family, claimed, fitted))):
        return finding
    member = partial(joint_member, claim, fitted)
    return replace(finding, diagnosis=changes, same_family=True, member=member)


def _of_entries(
    finding: Finding, claim: Marginal, density: Density, probes: Probes, base: Point
) -> Finding:
    @cache
    def fit(index: int) -> tuple[ClaimedEntry, dict[str, float] | None]:
        entry = ClaimedEntry.of(density, claim, index, probes, base)
        return entry, fitted_parameters(entry) if entry.free_parameters else None

    changes, faults = list[Change](), defaultdict[str, list[str]](list)
    indices = list(_wrong_entries(density, claim, finding))
    for entry, fitted in map(fit, indices[:_MOST_ENTRIES]):
        found = bound_faults(entry)
        if fitted:
            claimed = {key: entry.parameters[key] for key in fitted}
            changes += changes_between(claim.family, claimed, fitted, entry.position, claim.written)
        elif entry.free_parameters:
            found.insert(0, _no_member(claim.family))
        elif entry.position and not found:
            found.append("the claim is wrong")
        for fault in found:
            faults[fault].append(f"{claim.name}{list(entry.position)}")
    placed = [f"{', '.join(at)}: {fault}" if claim.shape else fault for fault, at in faults.items()]
    parts = [listed(changes), *placed, "and further entries" if indices[_MOST_ENTRIES:] else None]
    return replace(
        finding,
        diagnosis="; ".join(filter(None, parts)) or None,
        same_family=bool(changes) and not faults,
        member=partial(member_by_entry, claim, lambda index: fit(index)[1]),
    )


def _wrong_entries(density: Density, marginal: Marginal, finding: Finding) -> Iterator[int]:
    """Yield flat indices, by halving the entries in which the counterexample left the centre."""
    centre, counterexample, variables = finding.centre, finding.counterexample, density.variables
    if centre is None or counterexample is None or not marginal.shape:
        yield 0
        return
    claimed = from_marginals({marginal.name: marginal}, variables)
    anchor = read(density, claimed, repeated(centre, 1))
    estimator = RoundingEstimator(density, claimed, anchor, np.random.default_rng(0))

    def fails(points: Points) -> Array:
        evaluations = estimator.read(points)
        allowed = (
            estimator.expected(evaluations)
            + estimator.expected(anchor)
            + estimator.of_location(evaluations, 4)
        )
        return evaluations.one_sided | (np.abs(evaluations.gaps - anchor.gaps) > allowed)

    for _ in range(_MOST_ENTRIES + 1):
        smallest = lines.shrink(fails, centre, counterexample, variables)
        entry = lines.moved_entries(centre, smallest)[0]
        yield entry[1]
        rest = repeated(lines.with_entries(counterexample, centre, [entry]), 1)
        if not fails(rest)[0]:
            return
        counterexample = take(rest, 0)
