"""Walks along straight lines: to where a density ends, and to the entries that matter."""

from collections.abc import Callable, Mapping

import numpy as np

from analytic.spec import Array
from analytic.spec.density import FreeVariable, Point, Points, joined, repeated, take

#: Says of each point in a batch whether something holds there.
type Test = Callable[[Points], Array]
type Variables = Mapping[str, FreeVariable]

# An edge may lie at 1e-100 of the way from either end, so the first cuts crowd towards both.
_CUTS = [
    10.0 ** -np.arange(105, 0, -8),
    10.0 ** -np.arange(8, 0.5, -1),
    *[np.arange(1, 5) / 9] * 19,
]
# For a sum of a few terms, the shells of a tail that does not fall differ by less than this.
_LEAST_FALL = 1e-4
# Where two such shells lie: in steps from the start, and in shares of the way back from the end.
_TOWARDS_INFINITY, _TOWARDS_END = np.array([1e15, 1e30]), np.array([1e-6, 1e-10])


def along(start: Point, end: Point, fractions: Array, variables: Variables) -> dict[str, Array]:
    """Return the points at `fractions` of the way from `start` to `end`."""
    moved = {n: start[n] + np.multiply.outer(fractions, end[n] - start[n]) for n in start}
    return {n: np.round(values) if variables[n].whole else values for n, values in moved.items()}


def distance(start: Point, end: Point) -> float:
    return max(float(np.max(np.abs(end[name] - start[name]), initial=0)) for name in start)


def edge(holds: Test, inside: Point, outside: Point, variables: Variables) -> tuple[Point, Point]:
    """Return the two points on either side of where `holds` first stops on the way out."""
    for cuts in _CUTS:
        line = joined(
            repeated(inside, 1),
            along(inside, outside, cuts, variables),
            along(outside, inside, cuts[::-1], variables),
            repeated(outside, 1),
        )
        held = np.r_[True, holds(take(line, slice(1, -1))), False]
        first = int(held.argmin())
        before = inside, outside
        inside, outside = take(line, first - 1), take(line, first)
        if len(cuts) == len(_CUTS[-1]) and distance(inside, outside) == distance(*before):
            break
    return inside, outside


def moved_entries(start: Point, end: Point) -> list[tuple[str, int]]:
    """Return the variable and the flat index of each entry in which two points differ."""
    return [(name, int(k)) for name in start for k in np.flatnonzero(start[name] != end[name])]


def with_entries(start: Point, end: Point, entries: list[tuple[str, int]]) -> Point:
    """Return `start`, with `entries` as they are in `end`."""
    point = {name: np.array(value) for name, value in start.items()}
    for name in {name for name, _ in entries}:
        indices = [index for owner, index in entries if owner == name]
        point[name].flat[indices] = np.ravel(end[name])[indices]
    return point


def shrink(fails: Test, good: Point, bad: Point, variables: Variables) -> Point:
    """Return a point that still fails, and differs from `good` in as few entries as halving finds.

    Only entries that may move on their own are set back: not those of a simplex, say.
    """
    entries = moved_entries(good, bad)
    loose = [entry for entry in entries if variables[entry[0]].entrywise]
    tied = [entry for entry in entries if not variables[entry[0]].entrywise]
    while len(loose) > 1:
        halves = loose[: len(loose) // 2], loose[len(loose) // 2 :]
        trials = [repeated(with_entries(good, bad, tied + half), 1) for half in halves]
        failing = fails(joined(*trials))
        if not failing.any():
            break
        loose = halves[int(failing.argmax())]
    return with_entries(good, bad, tied + loose)


def has_finite_mass(
    log_density: Callable[[Points], Array], start: Point, step: Point, variables: Variables
) -> bool:
    """Whether the density has a finite integral on the ray from `start` through `step`.

    Towards the ray's end, or the density's, the mass in shells of growing ratio must fall.
    """
    bound = _declared_end(start, step, variables)
    reaches = _TOWARDS_INFINITY if bound is None else _TOWARDS_END
    ray = (start, step) if bound is None else (bound, start)
    far = along(*ray, reaches, variables)
    heights = log_density(far)
    if np.any(heights == np.inf):
        return False
    if not np.isfinite(heights).all():
        beyond = take(far, int(np.isfinite(heights).argmin()))
        end, _ = edge(lambda points: np.isfinite(log_density(points)), start, beyond, variables)
        reaches = _TOWARDS_END
        heights = log_density(along(end, start, reaches, variables))
    nearer, further = heights + np.log(reaches)
    return not further > nearer - _LEAST_FALL


def _declared_end(start: Point, step: Point, variables: Variables) -> Point | None:
    """Return where a ray along one entry leaves its declared bounds, if it ever does."""
    (name, index), *others = moved_entries(start, step)
    rises = np.ravel(step[name] > start[name])[index]
    bound = np.ravel(variables[name].bounds[int(rises)])[index]
    if others or not np.isfinite(bound):
        return None
    return with_entries(start, {name: np.full(variables[name].shape, bound)}, [(name, index)])
