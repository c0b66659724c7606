"""Points on straight lines, and points that differ from another in few entries."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from analytic.spec import Array
from analytic.spec.density import FreeVariable, Point, Points, joined, repeated

#: Says of each point in a batch whether something holds there.
type Test = Callable[[Points], Array]
type Variables = Mapping[str, FreeVariable]


def along(start: Point, end: Point, fractions: Array, variables: Variables) -> dict[str, Array]:
    """Return the points at `fractions` of the way from `start` to `end`."""
    moved = {n: start[n] + np.multiply.outer(fractions, end[n] - start[n]) for n in start}
    return moved | {
        n: np.round(moved[n]) for n in moved.keys() & variables if variables[n].discrete
    }


def scale_beside(bound: Array, centre: Array) -> Array:
    """Return the distance over which a density may change beside a bound.

    Where the mass spans many powers of ten, that is the bound's own size, and not the centre's.
    """
    return np.minimum(np.abs(centre - bound), np.where(bound == 0, np.inf, np.abs(bound)))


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

    Entries that cannot move on their own, such as a simplex's, are set back all or none.
    """
    for name in (name for name in good if len(good) > 1):
        without = {**bad, name: good[name]}
        if moved_entries(good, without) and fails(repeated(without, 1))[0]:
            bad = without
    entries = moved_entries(good, bad)
    separate = [entry for entry in entries if variables[entry[0]].entrywise]
    tied = [entry for entry in entries if not variables[entry[0]].entrywise]
    while len(separate) > 1:
        halves = separate[: len(separate) // 2], separate[len(separate) // 2 :]
        trials = [repeated(with_entries(good, bad, tied + half), 1) for half in halves]
        failing = fails(joined(*trials))
        if not failing.any():
            break
        separate = halves[int(failing.argmax())]
    return with_entries(good, bad, tied + separate)


def one_entry_each(point: Point, name: str, entries: Array, values: Array) -> Iterator[Points]:
    """Yield batches of copies of `point`, each with one of `entries` set to its value."""
    size = np.size(point[name])
    step = max(1, 2**20 // size)
    for block in (slice(first, first + step) for first in range(0, len(entries), step)):
        count = len(entries[block])
        moved = np.tile(np.ravel(point[name]), (count, 1))
        moved[np.arange(count), entries[block]] = values[block]
        yield repeated(point, count) | {name: moved.reshape(count, *np.shape(point[name]))}
