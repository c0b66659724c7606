"""When the density check fails: which entry is wrong, and what it should have been."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from analytic.numerics.quiet import quiet
from analytic.probing import lines
from analytic.probing.points import Probes
from analytic.spec import Array
from analytic.spec.density import Density, Point, Points, repeated, take
from validation.checks.density.claimed import from_marginals
from validation.checks.density.log_ratio import Finding
from validation.checks.density.rounding_error import RoundingEstimator, read
from validation.checks.diagnosis.changes import Change, changes_between, listed
from validation.checks.diagnosis.entry_fits import ClaimedEntry, bound_faults, fitted_parameters
from validation.checks.diagnosis.joint_fits import fitted_joint
from validation.mcmc.marginals import Joint, Marginal

_MOST_ENTRIES = 4


class Diagnosis(NamedTuple):
    """What is wrong, in words. `same_family` says that only the claim's parameters are."""

    text: str | None = None
    same_family: bool = False


def diagnose(
    density: Density, marginal: Marginal, finding: Finding, probes: Probes, base: Point
) -> Diagnosis:
    """Say how a refuted claim about the density's only variable differs from the right one."""
    try:
        with quiet():
            if isinstance(marginal, Joint):
                return _of_joint(density, marginal, finding, probes)
            return _of_entries(density, marginal, finding, probes, finding.centre or base)
    except Exception:
        # The fits call SciPy with parameters that nobody chose. The verdict stands without them.
        return Diagnosis()


def _no_member(family: str) -> str:
    return f"no member of the {family} family fits the model's density"


def _of_joint(density: Density, marginal: Marginal, finding: Finding, probes: Probes) -> Diagnosis:
    if finding.centre is None:
        return Diagnosis()
    fitted = fitted_joint(density, marginal, finding.centre[marginal.name], probes.bulk)
    if fitted is None:
        return Diagnosis(_no_member(marginal.family))
    claimed = {key: getattr(marginal.scipy, key) for key in fitted}
    changes = listed(changes_between(marginal.family, claimed, fitted))
    return Diagnosis(changes, same_family=bool(changes))


def _of_entries(
    density: Density, marginal: Marginal, finding: Finding, probes: Probes, base: Point
) -> Diagnosis:
    changes, faults = list[Change](), defaultdict[str, list[str]](list)
    indices = list(_wrong_entries(density, marginal, finding))
    for index in indices[:_MOST_ENTRIES]:
        entry = ClaimedEntry.of(density, marginal, index, probes, base)
        where = f"{marginal.name}{list(entry.position)}" if entry.position else ""
        found = bound_faults(entry)
        if entry.free_parameters:
            if (fitted := fitted_parameters(entry)) is None:
                found.insert(0, _no_member(marginal.family))
            else:
                claimed = {key: entry.parameters[key] for key in fitted}
                changes += changes_between(
                    marginal.family, claimed, fitted, entry.position, marginal.written
                )
        elif where and not found:
            found.append("the claim is wrong")
        for fault in found:
            faults[fault].append(where)
    placed = [
        f"{', '.join(at)}: {fault}" if marginal.shape else fault for fault, at in faults.items()
    ]
    parts = [listed(changes), *placed, "and further entries" if indices[_MOST_ENTRIES:] else None]
    return Diagnosis("; ".join(filter(None, parts)) or None, bool(changes) and not faults)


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
        entry = lines.moved_entries(centre, lines.shrink(fails, centre, counterexample, variables))[
            0
        ]
        yield entry[1]
        rest = repeated(lines.with_entries(counterexample, centre, [entry]), 1)
        if not fails(rest)[0]:
            return
        counterexample = take(rest, 0)
