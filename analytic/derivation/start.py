"""Improves a derivation's starting point: moves it uphill, off a bound, or to a mode."""

import numpy as np

from analytic.derivation.integrals.quadrature.plane import Plane, peak_of
from analytic.derivation.rules.collapse import Collapsed
from analytic.derivation.rules.groups import ORDERS, GroupIntegrals
from analytic.derivation.rules.search import candidates
from analytic.numerics.tolerances import rounding
from analytic.probing.ascent import peak_near
from analytic.probing.part import Part, filled
from analytic.probing.unconstrained import Unconstrained
from analytic.spec.density import Point, Points, repeated, take

# Below minus this, a log density has too few digits left for the variables that matter least.
_TOO_DEEP = 1e6
_MOST_SWEEPS, _MOST_VARIABLES_MOVED = 4, 40
# The error of `GroupIntegrals` must be within this share of the tolerance, this far from the mode.
_TOLERANCE_SHARE, _SDS_TESTED = 0.3, 2.5
# At the mode, their own estimate of the error counts as noise, and must be within this share.
_NOISE_SHARE = 0.02


def _better_values(part: Part, name: str) -> list[Point]:
    """Return values to try: the middles of fitted conditionals, and a small variable's mode."""
    here = repeated(part.start, 1)
    conditionals = [guess.given(part, here) for guess in candidates(part, part.start, [name])[name]]
    values: list[Point] = [
        take(conditional.centre(), 0) for conditional in conditionals if conditional.proper[0]
    ]
    variable = part.variables[name]
    if variable.support == "box" and variable.size <= 2:
        plane = Plane(part.narrowed({name: np.arange(variable.size)}))
        values.append(take(plane.points(peak_of(plane, plane.locate(here)[0]).position[None]), 0))
    return values


def moved_uphill(part: Part) -> Part:
    """Move a start that is far below the peak uphill, one variable at a time."""
    log_here = part.log_density(repeated(part.start, 1))[0]
    for _ in range(_MOST_SWEEPS):
        before = log_here
        for name in list(part.variables)[:_MOST_VARIABLES_MOVED]:
            if log_here > -_TOO_DEEP:
                return part
            for values in _better_values(part, name):
                point = {**part.start, **values}
                reached = part.log_density(repeated(point, 1))[0]
                # Small gains are left alone, lest the start sink into the neck of a funnel.
                if log_here + abs(log_here) / 100 < reached < np.inf:
                    part, log_here = part.moved(point), reached
        if log_here == before:
            break
    return part


def off_the_bounds(part: Part) -> Part:
    """Move the start just inside its bounds, since a bound has no unconstrained position."""
    start = dict(part.start)
    for name, variable in part.variables.items():
        if variable.support == "box":
            low, high = variable.bounds
            for step in (0.5, 1e-3, 1e-9):
                margin = step * np.minimum(high - low, 1 + np.abs(start[name]))
                x = start[name] + margin * (1.0 * (start[name] <= low) - (start[name] >= high))
                unmoved = np.array_equal(x, start[name])
                if unmoved or np.isfinite(part.log_density(repeated(start | {name: x}, 1))[0]):
                    start[name] = x
                    break
    return part.moved(start)


def _fine_enough(
    block: GroupIntegrals, level: Collapsed, points: Points, rng: np.random.Generator
) -> GroupIntegrals:
    """Return the block with the smallest quadrature rule that is accurate, or else the largest."""
    for order in ORDERS[:-1]:
        fitted = block.of_order(order).given(level.source, points)
        tolerance = level.effort.tolerance
        smooth = rounding(fitted.amplification[0]) < _NOISE_SHARE * tolerance
        if smooth and np.all(
            fitted.errors(level.source, points, rng) < _TOLERANCE_SHARE * tolerance
        ):
            return block.of_order(order)
    return block.of_order(ORDERS[-1])


def warm_started(level: Collapsed, rng: np.random.Generator) -> Collapsed:
    """Refit the blocks at a mode of what is left, so that their fits at the nodes start nearby."""
    if not level.variables or any(variable.discrete for variable in level.variables.values()):
        return level
    space = Unconstrained(level)
    start = space.locate(repeated(level.start, 1))[0]
    peak = peak_near(space.safe_log_density, start, np.eye(space.size))
    steps = _SDS_TESTED * np.r_[np.zeros((1, space.size)), peak.root.T, -peak.root.T]
    conditionals, points = level.given(
        filled(level, space.points(peak.position + steps), len(steps))
    )
    proper = np.all([conditional.proper for conditional in conditionals], axis=0)
    if not proper[0]:
        return level
    blocks = [
        _fine_enough(each, level, take(points, proper), rng)
        if isinstance(each, GroupIntegrals)
        else each
        for each in (conditional.rows(slice(1)) for conditional in conditionals)
    ]
    moved = type(level)(level.source, blocks)
    moved.start = take(points, 0)
    return moved
