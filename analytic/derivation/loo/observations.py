"""Each observation's leave-one-out density, by the cheapest way that reaches its error.

First the full posterior is reweighted (`averages`). An observation for which that is too inaccurate
gets a derivation of its own without it, for as long as the effort lasts.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from analytic.derivation.execution import carry_out
from analytic.derivation.integrals.nodes import integrated
from analytic.derivation.loo.averages import averaged
from analytic.derivation.loo.ratios import POWERS, LikelihoodMeans, Terms
from analytic.derivation.plans import EliminationPlan
from analytic.derivation.posterior import JointPosterior
from analytic.derivation.solution import Solution
from analytic.numerics.coordinates import Coordinates
from analytic.numerics.tolerances import LARGEST_SAMPLING_ERROR
from analytic.probing.effort import Effort, OutOfEffort, Stopped
from analytic.probing.states import in_every_state
from analytic.spec import Array
from analytic.spec.density import Points, joined, repeated

#: The budget for all observations, in derivations.
DERIVATIONS = 3
_TEST_POINTS, _DRAWS = 128, 4_000
# Bounds are looked for at typical points stretched by this factor, or with integers moved by these.
_STRETCH = 4.0
_INTEGER_STEPS = np.resize([-1, 1], _TEST_POINTS) * 2 ** (np.arange(_TEST_POINTS) // 2 % 10)
# An error within this multiple of the tolerance is not worth more nodes.
_ACCEPTED_TOLERANCES = 2


class LeaveOneOut(NamedTuple):
    """For each observation: its log density given the others, the error of that, and given all."""

    elpd: Array
    error: Array
    within_sample: Array


def _with_one_level(group: Solution, rng: np.random.Generator) -> Solution:
    """Integrate the variances of a second level, since the ratios are given those."""
    if len(group.plan.levels) < 2:
        return group
    inner, hints = group.plan.levels[0], group.typical_points(_TEST_POINTS, rng)
    return carry_out(group.part, EliminationPlan(inner, (inner,)), integrated, hints, rng)


def _setting_bounds(posterior: JointPosterior, terms: Terms, typical: Points) -> Array:
    """Flag the observations that bound a parameter, as the largest of a uniform sample does.

    They are the first to become impossible away from the posterior. Without one there is mass
    beyond its bound, which no reweighting would find.
    """
    variables = posterior.model.variables
    coordinates = Coordinates(variables)
    free = coordinates.to_free(typical)
    middle = np.median(free, axis=0)
    tries = [{**typical, **coordinates.to_points(middle + _STRETCH * (free - middle))}]
    for name, variable in variables.items():
        if variable.discrete:
            stepped = np.clip((typical[name].T + _INTEGER_STEPS).T, *variable.bounds)
            tries.append({**typical, name: stepped})
    impossible = np.vstack([terms(each) == -np.inf for each in tries])
    flags = np.zeros(impossible.shape[1], dtype=bool)
    for row in impossible[np.argsort(impossible.sum(axis=1))]:
        flags |= row & ~(row & flags).any()
    return flags


@contextmanager
def _paid_from(effort: Effort, own: Effort) -> Iterator[None]:
    """Let a group's densities, which count on their `own` effort, spend that of a derivation."""
    most, spent = own.most, own.spent
    own.most, own.spent = min(effort.most / DERIVATIONS, effort.most - effort.spent), 0.0
    try:
        yield
    finally:
        own.most, own.spent, effort.spent = most, spent, effort.spent + own.spent


def _by_reweighting(
    posterior: JointPosterior, terms: Terms, effort: Effort, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Return the logs of the posterior means by power, or NaN, and the errors of the first.

    Also return a column for each observation, which is the same only for duplicates.
    """
    typical = repeated(posterior.whole.base, _TEST_POINTS)
    at_base, by_group = terms(typical)[0], []
    for group in posterior.solved:
        own = group.typical_points(_TEST_POINTS, rng)
        typical = group.part.embed(own, typical)
        own = joined(own, in_every_state(group.part.variables, own, group.part.cost, rng))
        by_group.append(terms(group.part.embed(own)))
    reads = np.array([np.any(each != at_base, axis=0) for each in by_group])
    logs, errors = np.where(reads.any(axis=0), np.nan, POWERS[:, 0] * at_base), 0 * at_base
    # Without a term that reads two groups, those may no longer be independent.
    for group, read in zip(posterior.solved, reads & (reads.sum(axis=0) == 1), strict=True):
        if read.any():
            with suppress(Stopped):
                ratios = LikelihoodMeans(_with_one_level(group, rng), terms, rng)
                paid = partial(_paid_from, effort, group.part.effort)
                found, own_errors = averaged(ratios, _ACCEPTED_TOLERANCES * effort.tolerance, paid)
                logs[:, read] = found[:, read]
                errors[read] = own_errors[0, read] + ratios.error + (group.rule_error or 0)
    bounding = _setting_bounds(posterior, terms, typical)
    logs[0, bounding] = np.nan
    errors[np.isnan(logs[0] + errors)] = np.inf
    return logs, errors, np.vstack([*by_group, terms(typical), np.cumsum(bounding) * bounding])


@np.errstate(all="ignore")
def leave_one_out(
    posterior: JointPosterior,
    terms: Terms,
    without: Callable[[int, Effort], JointPosterior],
    effort: Effort,
) -> LeaveOneOut:
    """`without` derives the posterior without an observation. A result that is not known is NaN."""
    rng, whole = np.random.default_rng(0), posterior.log_evidence
    assert whole is not None
    effort.begin("Leaving out each observation")
    (reciprocals, likelihoods), errors, columns = _by_reweighting(posterior, terms, effort, rng)
    if (unknown := np.isnan(likelihoods)).any():
        # These serve only for the effective number of parameters.
        drawn = np.logaddexp.reduce(terms(posterior.draw(_DRAWS, rng))) - np.log(_DRAWS)
        likelihoods[unknown] = drawn[unknown]
    _, distinct, copies = np.unique(columns, axis=1, return_index=True, return_inverse=True)
    costly = any(group.sampled or not group.plan.exact for group in posterior.solved)
    (poor,) = np.nonzero(
        errors[distinct] > (LARGEST_SAMPLING_ERROR if costly else effort.tolerance)
    )
    with suppress(OutOfEffort):
        for number in sorted(distinct[poor].tolist(), key=lambda number: -errors[number]):
            effort.begin(f"Deriving again without observation {number}")
            other = without(number, effort)
            error = (other.error or 0) + (posterior.error or 0)
            if other.log_evidence is not None and error < errors[number]:
                reciprocals[number], errors[number] = other.log_evidence - whole, error
    return LeaveOneOut(-reciprocals[distinct][copies], errors[distinct][copies], likelihoods)
