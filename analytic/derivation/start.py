"""Moves a derivation's start to where the log density has its digits, and off any bound."""

import numpy as np

from analytic.derivation.integrals.plane import Plane, peak_of
from analytic.derivation.rules.search import candidates
from analytic.probing.part import Part
from analytic.spec.density import Point, repeated, take

# Far below its peak the log density has too few digits left for the variables that matter least.
_FAR_OUT = 1e6
_MOST_SWEEPS, _MOST_SETTLED = 4, 40


def _better_values(part: Part, name: str) -> list[Point]:
    """Return the middles of the families that may fit, or else the peak of a few numbers."""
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


def settled(part: Part) -> Part:
    """Move a start that is far below the peak uphill, one variable at a time."""
    height = part.log_density(repeated(part.start, 1))[0]
    for _ in range(_MOST_SWEEPS):
        before = height
        for name in list(part.variables)[:_MOST_SETTLED]:
            if height > -_FAR_OUT:
                return part
            for values in _better_values(part, name):
                point = {**part.start, **values}
                reached = part.log_density(repeated(point, 1))[0]
                # Small gains are left alone, lest the start sink into the neck of a funnel.
                if height + abs(height) / 100 < reached < np.inf:
                    part, height = part.moved(point), reached
        if height == before:
            break
    return part


def off_the_bounds(part: Part) -> Part:
    """A start on a bound has no position on the unconstrained scale."""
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
