"""Places where one side's density ends and the other's goes on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from analytic.numerics.tolerances import NO_MASS
from analytic.probing import lines
from analytic.probing.boundary import find_boundary
from analytic.probing.lines import one_entry_each
from analytic.probing.tails import has_finite_mass
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Point, Points, joined, repeated, take
from validation.checks.density.rounding_error import Gauge, Readings
from validation.mcmc.marginals import entry_names

_ROUNDINGS, _RESOLVED = 64, 1e-100
_FURTHER = 1 + np.array([1e-3, 1e-6, 1e-9])
_BACKWARDS = -np.geomspace(0.01, 100, 16)
_MOST_BOUNDS_CROSSED = 16


@dataclass(frozen=True, eq=False)
class Boundary:
    """Readings at one point just before the wall, one just behind it, and one well behind it."""

    before: Readings
    behind: Readings
    witness: Readings
    entries: list[tuple[str, int]]

    @property
    def ends_the_model(self) -> bool:
        return bool(np.isfinite(self.witness.claim[0]))

    @property
    def heights_behind(self) -> Array:
        """The log density of the side that goes on, at both points, with the model's constant."""
        if self.ends_the_model:
            return np.r_[self.behind.claim, self.witness.claim] + self.before.gaps
        return np.r_[self.behind.model, self.witness.model]

    def hides(self, points: Points) -> Array:
        """Flag points that lie behind the wall in the same entries as the witness does."""
        behind = np.ones(len(next(iter(points.values()))), dtype=bool)
        for name, index in self.entries:
            before, witness = (np.ravel(r.points[name])[index] for r in (self.before, self.witness))
            values = points[name].reshape(len(behind), -1)[:, index]
            behind &= (values - before) * (witness - before) > 0
        return behind


def find_wall(gauge: Gauge, one_sided: Point) -> Boundary:
    variables = gauge.density.variables
    # Where entries are correlated, one that moves alone leaves the mass behind.
    deepest = max(gauge.depths(gauge.read(repeated(one_sided, 1)))[0], NO_MASS)

    def still_fails(points: Points) -> Array:
        readings = gauge.read(points)
        return readings.one_sided & (gauge.depths(readings) <= deepest + 1)

    witness = lines.shrink(still_fails, gauge.centre, one_sided, variables)
    sides = find_boundary(lambda p: gauge.read(p).shared, gauge.centre, witness, variables)
    if not _apart(gauge, sides[0], witness):
        # The witness is on the wall itself, so it cannot show whether a region lies behind.
        further = lines.along(gauge.centre, witness, _FURTHER, variables)
        if (in_region := gauge.read(further).one_sided).any():
            witness = take(further, int(in_region.argmax()))
    readings = gauge.read(joined(*(repeated(point, 1) for point in (*sides, witness))))
    before, behind, far = (readings.take(slice(k, k + 1)) for k in range(3))
    return Boundary(before, behind, far, lines.moved_entries(gauge.centre, witness))


def _apart(gauge: Gauge, before: Point, witness: Point) -> bool:
    """Whether two points differ by more than rounding, and than the search for a wall resolves."""
    return any(
        np.any(
            np.abs(witness[name] - before[name])
            > _ROUNDINGS * gauge.epsilon * np.abs(before[name])
            + _RESOLVED * np.abs(witness[name] - gauge.centre[name])
        )
        for name in before
    )


def cuts_off_mass(gauge: Gauge, wall: Boundary) -> bool:
    """Whether the side that goes on has mass behind the wall."""
    variables, before = gauge.density.variables, take(wall.before.points, 0)
    witness = take(wall.witness.points, 0)
    # A single odd point, such as 0 * log(0) on a bound, is no region.
    if not _apart(gauge, before, witness):
        return False
    # The centre may be a poor one, so the line through it is searched for a higher point.
    line = gauge.read(lines.along(gauge.centre, before, _BACKWARDS, variables))
    top = np.max(line.model, where=line.shared, initial=gauge.model_height)
    if not np.any(wall.heights_behind > top - NO_MASS - len(wall.entries)):
        return False
    if not (wall.ends_the_model and gauge.claimed.is_kernel):
        return True
    # A bound that comes from the data or a Potential is part of the answer. A variable's own range
    # need not be repeated, unless the kernel could be a density beyond it.
    declared = [name for name, index in wall.entries if _on_own_bound(gauge, wall, name, index)]
    if not declared:
        return True
    # Past a finite list of states, a kernel's formula or table means nothing.
    if any(_has_few_states(variables[name]) for name in declared):
        return False
    unbounded = {name: replace(v, low=-np.inf, high=np.inf) for name, v in variables.items()}
    return has_finite_mass(gauge.claimed.log_density, before, witness, unbounded)


def _has_few_states(variable: FreeVariable) -> bool:
    return variable.whole and bool(np.isfinite(variable.bounds).all())


def _on_own_bound(gauge: Gauge, wall: Boundary, name: str, index: int) -> bool:
    variable = gauge.density.variables[name]
    if variable.support == "covariance":
        return True
    behind, centre = (np.ravel(point[name])[index] for point in (wall.behind.points, gauge.centre))
    low, high = (np.ravel(bound)[index] for bound in variable.bounds)
    if variable.whole:
        return not low <= behind <= high
    side, bound = (-1, low) if behind < centre else (1, high)
    margin = np.sqrt(gauge.epsilon) * lines.scale_beside(bound, centre)
    return bool(np.isfinite(bound) and side * (bound - behind) <= margin)


def describe(gauge: Gauge, wall: Boundary) -> str:
    model, claim = wall.witness.model[0], wall.witness.claim[0]
    if wall.ends_the_model and model == -np.inf:
        text = "the claim allows values that the model rules out"
    elif wall.ends_the_model:
        text = f"the model's density is {model} where the claim has mass"
    elif claim == -np.inf:
        text = "the claim rules out values that the model allows"
    else:
        text = f"the claim is {claim} where the model has mass"
    if len(wall.entries) == 1:
        ((name, index),) = wall.entries
        variable = gauge.density.variables[name]
        inside, outside = (np.ravel(r.points[name])[index] for r in (wall.before, wall.witness))
        # Bisection ends within rounding of a bound, which shows when that is 0.
        noise = 1e-13 * abs(np.ravel(gauge.centre[name])[index])
        side = "above" if outside > inside else "below"
        label = entry_names(name, variable.shape)[index]
        text += f": {label} {side} {inside if abs(inside) > noise else 0:.9g}"
    if wall.ends_the_model and gauge.claimed.is_kernel:
        text += "; if log_density is meant to end there, it must return -inf"
    return text


def past_declared_bounds(gauge: Gauge) -> Iterator[Points]:
    """Yield points with one entry a little past the model's own bounds, the nearest ones first."""
    for name, variable in gauge.density.variables.items():
        if variable.support not in ("box", "whole") or _has_few_states(variable):
            continue
        centre = np.ravel(gauge.centre[name])
        for side, bound in zip((-1, 1), map(np.ravel, variable.bounds), strict=True):
            entries = np.flatnonzero(np.isfinite(bound))
            # A claim may end soon past the bound, but rounding may swallow the short step.
            steps = 1e-3 * np.abs(bound - centre), 1e-6 * lines.scale_beside(bound, centre)
            for step in (1.0,) if variable.whole else steps:
                yield from _highest_of(gauge, name, entries, (bound + side * step)[entries])


def _highest_of(gauge: Gauge, name: str, entries: Array, values: Array) -> Iterator[Points]:
    for batch in one_entry_each(gauge.centre, name, entries, values):
        heights = np.nan_to_num(gauge.claimed.log_density(batch), nan=-np.inf)
        highest = np.argsort(-heights)[:_MOST_BOUNDS_CROSSED]
        yield take(batch, highest[heights[highest] > gauge.claim_height - NO_MASS])
