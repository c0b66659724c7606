"""Locates the boundary of a region, such as a density's support, by multisection.

That is bisection with many cuts in each round, since points cost less in a batch.
"""

from functools import partial

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.probing.lines import Test, Variables
from analytic.probing.modes import Mode
from analytic.spec import Array
from analytic.spec.density import Density, FreeVariable, Point, Points, count_of, repeated, take

# This share of a segment brings its ends to neighbouring floats, unless they are next to 0.
_FULL_PRECISION = 1e-21
# A boundary may lie at 1e-100 of the way from either end, so the first cuts crowd towards both.
_NEAR_THE_ENDS = 10.0 ** -np.arange(105, 0, -8), 10.0 ** -np.arange(8, 0.5, -1)
# A call costs about as much as this many points, so fewer are not worth saving.
_POINTS_IN_A_CALL = 16
# How far from the mode an undeclared bound is looked for.
_REACH_IN_WIDTHS = 8.0
# Such a bound is located to this share of the reach, or to its square where points are cheap.
_ROUGH_PRECISION = 1e-3
# The limit on the number of entries times the cost of one point.
_EFFORT = 2.5e7


def find_boundaries(
    holds: Test,
    inside: Points,
    outside: Points,
    variables: Variables,
    precision: float = _FULL_PRECISION,
) -> tuple[Points, Points]:
    """Return points on either side of where `holds` first stops, from each `inside` to `outside`.

    They are `precision` of their segment apart.
    """
    sections = max(2, _POINTS_IN_A_CALL // count_of(inside))
    even = np.arange(1, sections) / sections
    for cuts in _NEAR_THE_ENDS if precision <= _FULL_PRECISION else ():
        inside, outside = _narrowed(holds, inside, outside, variables, np.r_[cuts, -cuts[::-1]])
    for _ in range(int(np.ceil(-np.log(precision) / np.log(sections)))):
        before = inside, outside
        inside, outside = _narrowed(holds, inside, outside, variables, even)
        if _equal(inside, before[0]) and _equal(outside, before[1]):
            break
    return inside, outside


def find_boundary(
    holds: Test, inside: Point, outside: Point, variables: Variables
) -> tuple[Point, Point]:
    """Return the two points on either side of where `holds` first stops on the way out."""
    sides = find_boundaries(holds, repeated(inside, 1), repeated(outside, 1), variables)
    return take(sides[0], 0), take(sides[1], 0)


@np.errstate(all="ignore")
def across_boundaries(density: Density, mode: Mode) -> Points:
    """Return points on both sides of each bound near the mode that the model does not declare.

    Scattered points skip a narrow gap between such a bound and a claim's. And when many entries
    move at once, one that both sides rule out hides all the others.
    """
    coordinates = Coordinates(density.variables)
    moved = partial(coordinates.moved, mode.point)

    def positive(at: Points) -> Array:
        return density.log_density(moved(at["step"])) != -np.inf

    reach, effort = _REACH_IN_WIDTHS * mode.widths, coordinates.size * density.cost
    if not 0 < effort <= _EFFORT or positive({"step": np.array([reach, -reach])}).all():
        return repeated(mode.point, 0)
    steps = np.r_[np.diag(reach), -np.diag(reach)]
    if not len(steps := steps[~positive({"step": steps})]):
        return repeated(mode.point, 0)
    precision = _ROUGH_PRECISION**2 if effort < _EFFORT / 10 else _ROUGH_PRECISION
    sides = find_boundaries(
        positive, {"step": 0 * steps}, {"step": steps}, {"step": FreeVariable()}, precision
    )
    return moved(np.concatenate([side["step"] for side in sides]))


def _equal(first: Points, second: Points) -> bool:
    return all(np.array_equal(values, second[name]) for name, values in first.items())


def _narrowed(
    holds: Test, inside: Points, outside: Points, variables: Variables, cuts: Array
) -> tuple[Points, Points]:
    """Return the first section in which `holds` stops. A negative cut counts from `outside`."""
    count, tried = count_of(inside), {}
    for name, start in inside.items():
        end = outside[name]
        values = np.array([(start if cut > 0 else end) + cut * (end - start) for cut in cuts])
        tried[name] = np.round(values) if variables[name].discrete else values
    held = holds({name: values.reshape(-1, *values.shape[2:]) for name, values in tried.items()})
    first = np.vstack([held.reshape(-1, count), np.zeros(count, dtype=bool)]).argmin(axis=0)
    line = {name: np.concatenate([[inside[name]], tried[name], [outside[name]]]) for name in tried}
    rows = np.arange(count)
    last_inside = {name: values[first, rows] for name, values in line.items()}
    return last_inside, {name: values[first + 1, rows] for name, values in line.items()}
