"""Boundaries, where one side's density ends and the other's goes on.

Such a boundary refutes a claim only if there is mass behind it. It is located on the line from the
centre to a point at which only one side has a density.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from analytic.numerics.tolerances import NO_MASS
from analytic.probing import lines
from analytic.probing.boundary import find_boundary
from analytic.probing.lines import one_entry_each
from analytic.probing.tails import has_finite_mass
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Point, Points, count_of, joined, repeated, take
from validation.checks.density.rounding_error import Evaluations, RoundingEstimator
from validation.mcmc.marginals import entry_names

TOO_WIDE = "the claim allows values that the model rules out"
TOO_NARROW = "the claim rules out values that the model allows"
# Two points differ if they are apart by so many rounding errors, plus the share of the distance to
# the centre to which bisection locates a boundary.
_ROUNDINGS, _RESOLVED = 64, 1e-100
# Multiples of the way from the centre to a boundary: just behind it, and on the opposite side.
_FURTHER = 1 + np.array([1e-3, 1e-6, 1e-9])
_BACKWARDS = -np.geomspace(0.01, 100, 16)
_MOST_BOUNDS_CROSSED = 16


@dataclass(frozen=True, eq=False)
class Boundary:
    """Both densities at a point just before the boundary, just behind it, and well behind it.

    `entries` are those in which the last point differs from the centre, by name and flat index.
    """

    before: Evaluations
    behind: Evaluations
    counterexample: Evaluations
    entries: list[tuple[str, int]]

    @property
    def ends_the_model(self) -> bool:
        return bool(np.isfinite(self.counterexample.claim[0]))

    @property
    def heights_behind(self) -> Array:
        """The log density of the side that goes on, at both points, with the model's constant."""
        if self.ends_the_model:
            return np.r_[self.behind.claim, self.counterexample.claim] + self.before.gaps
        return np.r_[self.behind.model, self.counterexample.model]

    def hides(self, points: Points) -> Array:
        """Flag points that lie behind the boundary in the same entries as the counterexample."""
        behind = np.ones(count_of(points), dtype=bool)
        for name, index in self.entries:
            before, counterexample = (
                np.ravel(r.points[name])[index] for r in (self.before, self.counterexample)
            )
            values = points[name].reshape(len(behind), -1)[:, index]
            behind &= (values - before) * (counterexample - before) > 0
        return behind


def boundary_towards(estimator: RoundingEstimator, one_sided: Point) -> Boundary:
    """Move as few entries from the centre to `one_sided` as show the fault, and then bisect."""
    variables = estimator.density.variables
    # Where entries are correlated, moving one alone leaves the mass, so the depth is limited.
    deepest = max(estimator.depths(estimator.read(repeated(one_sided, 1)))[0], NO_MASS)

    def still_fails(points: Points) -> Array:
        evaluations = estimator.read(points)
        return evaluations.one_sided & (estimator.depths(evaluations) <= deepest + 1)

    counterexample = lines.shrink(still_fails, estimator.centre, one_sided, variables)
    sides = find_boundary(
        lambda p: estimator.read(p).shared, estimator.centre, counterexample, variables
    )
    if not _apart(estimator, sides[0], counterexample):
        # A point on the boundary itself cannot show whether a region lies behind.
        further = lines.along(estimator.centre, counterexample, _FURTHER, variables)
        if (in_region := estimator.read(further).one_sided).any():
            counterexample = take(further, int(in_region.argmax()))
    evaluations = estimator.read(
        joined(*(repeated(point, 1) for point in (*sides, counterexample)))
    )
    before, behind, far = (evaluations.take(slice(k, k + 1)) for k in range(3))
    return Boundary(before, behind, far, lines.moved_entries(estimator.centre, counterexample))


def _apart(estimator: RoundingEstimator, before: Point, counterexample: Point) -> bool:
    """Whether two points differ by more than rounding, and than a boundary is located to."""
    return any(
        np.any(
            np.abs(counterexample[name] - before[name])
            > _ROUNDINGS * estimator.epsilon * np.abs(before[name])
            + _RESOLVED * np.abs(counterexample[name] - estimator.centre[name])
        )
        for name in before
    )


def cuts_off_mass(estimator: RoundingEstimator, boundary: Boundary) -> bool:
    """Whether the side that goes on has mass behind the boundary."""
    variables, before = estimator.density.variables, take(boundary.before.points, 0)
    counterexample = take(boundary.counterexample.points, 0)
    # A single odd point, such as 0 * log(0) on a bound, is no region.
    if not _apart(estimator, before, counterexample):
        return False
    # The centre may be a poor one, so the line through it is searched for a higher point.
    line = estimator.read(lines.along(estimator.centre, before, _BACKWARDS, variables))
    top = np.max(line.model, where=line.shared, initial=estimator.model_height)
    if not np.any(boundary.heights_behind > top - NO_MASS - len(boundary.entries)):
        return False
    if not (boundary.ends_the_model and estimator.claimed.is_kernel):
        return True
    # A bound that comes from the data or a Potential is part of the answer. A variable's own range
    # need not be repeated, unless the kernel could be a density beyond it.
    declared = [
        name for name, index in boundary.entries if _on_own_bound(estimator, boundary, name, index)
    ]
    if not declared:
        return True
    # Past a finite list of states, a kernel's formula or table means nothing.
    if any(_has_few_states(variables[name]) for name in declared):
        return False
    unbounded = {name: replace(v, low=-np.inf, high=np.inf) for name, v in variables.items()}
    return has_finite_mass(estimator.claimed.log_density, before, counterexample, unbounded)


def _has_few_states(variable: FreeVariable) -> bool:
    return variable.discrete and bool(np.isfinite(variable.bounds).all())


def _on_own_bound(estimator: RoundingEstimator, boundary: Boundary, name: str, index: int) -> bool:
    variable = estimator.density.variables[name]
    if variable.support == "covariance":
        return True
    behind, centre = (
        np.ravel(point[name])[index] for point in (boundary.behind.points, estimator.centre)
    )
    low, high = (np.ravel(bound)[index] for bound in variable.bounds)
    if variable.discrete:
        return not low <= behind <= high
    side, bound = (-1, low) if behind < centre else (1, high)
    margin = np.sqrt(estimator.epsilon) * lines.scale_beside(bound, centre)
    return bool(np.isfinite(bound) and side * (bound - behind) <= margin)


def describe(estimator: RoundingEstimator, boundary: Boundary) -> str:
    """Say which side ends, and if one entry shows it, where."""
    model, claim = boundary.counterexample.model[0], boundary.counterexample.claim[0]
    if boundary.ends_the_model and model == -np.inf:
        text = TOO_WIDE
    elif boundary.ends_the_model:
        text = f"the model's density is {model} where the claim has mass"
    elif claim == -np.inf:
        text = TOO_NARROW
    else:
        text = f"the claim is {claim} where the model has mass"
    if len(boundary.entries) == 1:
        ((name, index),) = boundary.entries
        variable = estimator.density.variables[name]
        inside, outside = (
            np.ravel(r.points[name])[index] for r in (boundary.before, boundary.counterexample)
        )
        # Bisection ends within rounding of a bound, which shows when that is 0.
        noise = 1e-13 * abs(np.ravel(estimator.centre[name])[index])
        side = "above" if outside > inside else "below"
        label = entry_names(name, variable.shape)[index]
        text += f": {label} {side} {inside if abs(inside) > noise else 0:.9g}"
    if boundary.ends_the_model and estimator.claimed.is_kernel:
        text += "; if log_density is meant to end there, it must return -inf"
    return text


def past_declared_bounds(estimator: RoundingEstimator) -> Iterator[Point]:
    """Yield points with one entry a little past the model's own bounds, the nearest ones first."""
    for name, variable in estimator.density.variables.items():
        if variable.support not in ("box", "discrete") or _has_few_states(variable):
            continue
        centre = np.ravel(estimator.centre[name])
        for side, bound in zip((-1, 1), map(np.ravel, variable.bounds), strict=True):
            entries = np.flatnonzero(np.isfinite(bound))
            # A claim may end soon past the bound, but rounding may swallow the short step.
            steps = 1e-3 * np.abs(bound - centre), 1e-6 * lines.scale_beside(bound, centre)
            for step in (1.0,) if variable.discrete else steps:
                yield from _highest_of(estimator, name, entries, (bound + side * step)[entries])


def _highest_of(
    estimator: RoundingEstimator, name: str, entries: Array, values: Array
) -> Iterator[Point]:
    for batch in one_entry_each(estimator.centre, name, entries, values):
        heights = np.nan_to_num(estimator.claimed.log_density(batch), nan=-np.inf)
        highest = np.argsort(-heights)[:_MOST_BOUNDS_CROSSED]
        yield from (
            take(batch, k) for k in highest if heights[k] > estimator.claim_height - NO_MASS
        )
