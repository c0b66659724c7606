"""Each observation's leave-one-out density, by the cheapest way that reaches its error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from analytic.derivation.integrals.nodes import integrated
from analytic.derivation.loo.averages import averaged, integrated_again
from analytic.derivation.loo.ratios import POWERS, Ratios, Terms
from analytic.derivation.plans import EliminationPlan
from analytic.derivation.posterior import JointPosterior
from analytic.derivation.solution import Solution, carry_out
from analytic.numerics.coordinates import Coordinates
from analytic.numerics.tolerances import LARGEST_SAMPLING_ERROR
from analytic.probing.effort import Effort, OutOfEffort, Stopped
from analytic.probing.states import in_every_state
from analytic.spec import Array
from analytic.spec.density import Points, joined, repeated

_VISITS, _FURTHER, _DRAWS = 128, 4.0, 4_000
# An error within so many tolerances is not worth more nodes.
_NEAR = 2
#: The effort that it is given is that of so many derivations.
DERIVATIONS = 3


class LeaveOneOut(NamedTuple):
    """For each observation: its log density given the others, that one's error, and given all."""

    elpd: Array
    error: Array
    within_sample: Array


def _with_one_level(group: Solution, rng: np.random.Generator) -> Solution:
    """Integrate the variances of a second level, since the ratios are given those."""
    if len(group.plan.levels) < 2:
        return group
    inner = group.plan.levels[0]
    hints = group.visit(_VISITS, rng)
    return carry_out(group.part, EliminationPlan(inner, (inner,)), integrated, hints, rng)


def _further_out(posterior: JointPosterior, visits: Points) -> Points:
    coordinates = Coordinates(posterior.model.variables)
    free = coordinates.to_free(visits)
    middle = np.median(free, axis=0)
    return {**visits, **coordinates.to_points(middle + _FURTHER * (free - middle))}


@np.errstate(all="ignore")
def leave_one_out(
    posterior: JointPosterior,
    terms: Terms,
    without: Callable[[int, Effort], JointPosterior],
    effort: Effort,
) -> LeaveOneOut:
    """`without` derives the posterior without an observation. A result that is not known is NaN."""
    rng, base = np.random.default_rng(0), repeated(posterior.whole.base, _VISITS)
    here, visits, seen = terms(base)[0], base, []
    for group in posterior.solved:
        own = group.visit(_VISITS, rng)
        visits = group.part.embed(own, visits)
        own = joined(own, in_every_state(group.part.variables, own, group.part.cost, rng))
        seen.append(terms(group.part.embed(own)))
    readers = [np.any(each != here, axis=0) for each in seen]
    means, errors, homes = POWERS[:, 0] * here, np.zeros(len(here)), dict[int, Ratios]()
    effort.begin("Leaving out each observation")
    for group, read in zip(posterior.solved, readers, strict=True):
        means[:, read] = np.nan
        with suppress(Stopped):
            if read.any():
                ratios = Ratios(_with_one_level(group, rng), terms, rng)
                paid = partial(_paid_from, effort, group.part.effort)
                found, own_errors = averaged(ratios, _NEAR * effort.tolerance, paid)
                means[:, read], errors[read] = found[:, read], own_errors[0, read]
                errors[read] += group.rule_error or 0
                homes |= dict.fromkeys(np.flatnonzero(read).tolist(), ratios)
    # Without a term that reads two groups, those may no longer be independent.
    means[:, np.sum(readers, axis=0) > 1] = np.nan
    # Without an observation that sets a bound there is mass beyond it, which no weight would find.
    bounding = np.any(terms(_further_out(posterior, visits)) == -np.inf, axis=0)
    means[0, bounding] = np.nan
    anew, marks = (
        np.isnan(means[0]),
        np.vstack([*seen, terms(visits), np.cumsum(bounding) * bounding]),
    )
    if (unknown := np.isnan(means[1])).any():
        means[1, unknown] = _by_draws(posterior, terms, rng)[unknown]
    errors[anew | np.isnan(errors)] = np.inf
    # Equal observations have equal answers.
    _, firsts, copies = np.unique(marks, axis=1, return_index=True, return_inverse=True)
    worst = firsts[np.argsort(-errors[firsts])].tolist()
    costly = any(group.sampled or not group.plan.exact for group in posterior.solved)
    allowed = LARGEST_SAMPLING_ERROR if costly else effort.tolerance
    for number in worst:
        if errors[number] <= allowed:
            break
        effort.begin(f"Integrating again without observation {number}")
        try:
            better = None if anew[number] else _again(homes[number], number, effort)
            better = better or _derived_again(posterior, without(number, effort))
        except OutOfEffort:
            break
        if better and better[1] < errors[number]:
            means[0, number], errors[number] = better
    return LeaveOneOut(-means[0, firsts][copies], errors[firsts][copies], means[1])


def _by_draws(posterior: JointPosterior, terms: Terms, rng: np.random.Generator) -> Array:
    """The mean likelihood serves only for the effective number of parameters."""
    return np.logaddexp.reduce(terms(posterior.draw(_DRAWS, rng))) - np.log(_DRAWS)


@contextmanager
def _paid_from(effort: Effort, own: Effort) -> Iterator[None]:
    """Let a group's densities, which count on their `own` effort, spend that of a derivation."""
    most, spent = own.most, own.spent
    own.most, own.spent = min(effort.most / DERIVATIONS, effort.most - effort.spent), 0.0
    try:
        yield
    finally:
        own.most, own.spent, effort.spent = most, spent, effort.spent + own.spent


def _again(ratios: Ratios, number: int, effort: Effort) -> tuple[float, float] | None:
    group = ratios.group
    if group.nodes.coordinates:
        with suppress(Stopped), _paid_from(effort, group.part.effort):
            return integrated_again(ratios, number)
    return None


def _derived_again(posterior: JointPosterior, other: JointPosterior) -> tuple[float, float] | None:
    if other.log_evidence is None or posterior.log_evidence is None:
        return None
    return other.log_evidence - posterior.log_evidence, (other.error or 0) + (posterior.error or 0)
