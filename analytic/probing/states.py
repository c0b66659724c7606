"""States of the integers to try, so that a dependence through a single one shows."""

from collections.abc import Iterator, Mapping

import numpy as np

from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, count_of, joined, take

#: The most states that are enumerated, and the work that they may take.
MOST_STATES, _EFFORT = 16_384, 4e6
# An entry with more values than this is tried in a window: where it has been seen, and a margin.
_FULL_RANGE, _MARGIN = 4_096, 64
# Beyond its window, a count is tried at these distances.
_GRID = np.round(np.geomspace(_MARGIN, 2**24, 40))
# Each state meets this many values of the other variables, if that is cheap.
_MOST_REPEATS = 8
# In a large model, a batch of states is thinned to so many numbers, which bounds the memory.
_MOST_NUMBERS, _FEWEST_VALUES = 1e6, 8


def _window(variable: FreeVariable, seen: Array) -> tuple[Array, Array]:
    """Return the least value to try for each entry, and how many."""
    low, high = (bound.ravel() for bound in variable.bounds)
    reach = np.minimum(3 * np.ptp(seen, axis=0) + _MARGIN, MOST_STATES // 2 - 1)
    middle, wide = np.round(np.median(seen, axis=0)), high - low >= _FULL_RANGE
    first = np.where(wide, np.maximum(low, middle - reach), low)
    last = np.where(wide, np.minimum(high, middle + reach), high)
    return first, (last - first + 1).astype(int)


def _every_state(first: Array, counts: Array) -> Array:
    index = np.arange(np.prod(counts))[:, None]
    return first + index // (np.cumprod(counts) // counts) % counts


def _thinned(values: Array, numbers_each: int) -> Array:
    count = min(len(values), max(int(_MOST_NUMBERS / numbers_each), _FEWEST_VALUES))
    return values[np.linspace(0, len(values) - 1, count).round().astype(int), None]


def _of_one_variable(
    variable: FreeVariable, seen: Array, most: float, rng: np.random.Generator
) -> Iterator[Array]:
    """Yield states with the axes try and entry. NaN leaves an entry where it was."""
    first, counts = _window(variable, seen)
    if np.prod(counts, dtype=float) <= most:
        yield _every_state(first, counts)
    else:
        # All entries alike, as a product of indicators needs, and then each in an order of its own.
        alike = first + _thinned(np.arange(counts.max()), variable.size) % counts
        yield alike
        if variable.size > 1:
            yield rng.permuted(alike, axis=0)
        if variable.size > 1 and counts.sum() <= most:
            alone = np.full((counts.sum(), variable.size), np.nan)
            entry = np.repeat(np.arange(variable.size), counts)
            alone[np.arange(len(entry)), entry] = np.concatenate([*map(np.arange, counts)])
            yield first + alone
    low, high = (bound.ravel() for bound in variable.bounds)
    if np.any(counts <= high - low):
        grid = _thinned(_GRID, 4 * variable.size)
        yield np.clip(np.r_[first - grid, first + counts + grid], low, high)


def _changes(
    variables: Mapping[str, FreeVariable], seen: Points, most: float, rng: np.random.Generator
) -> Iterator[Points]:
    windows = [_window(variable, seen[name]) for name, variable in variables.items()]
    first, counts = map(np.concatenate, zip(*windows, strict=True))
    if len(variables) > 1 and np.prod(counts, dtype=float) <= most:
        ends = np.cumsum([variable.size for variable in variables.values()])[:-1]
        yield dict(zip(variables, np.split(_every_state(first, counts), ends, axis=1), strict=True))
    elif len(variables) > 1:
        yield {n: np.array([f, f + c - 1]) for n, (f, c) in zip(variables, windows, strict=True)}
    for name, variable in variables.items():
        for states in _of_one_variable(variable, seen[name], most / len(variables), rng):
            yield {name: states}


def in_every_state(
    variables: Mapping[str, FreeVariable], visits: Points, cost: float, rng: np.random.Generator
) -> dict[str, Array]:
    """Return points from `visits`, with the integers among `variables` put in other states.

    These are all the states of a small joint space, and otherwise each value of each entry, as
    far as memory allows. `cost` is a point's work. Without integers there are no points.
    """
    discrete = {name: variable for name, variable in variables.items() if variable.discrete}
    batches = [take(visits, slice(0))]
    if not discrete:
        return batches[0]
    most, count = min(_EFFORT / cost, MOST_STATES), count_of(visits)
    seen = {name: visits[name].reshape(count, -1) for name in discrete}
    changes = list(_changes(discrete, seen, most, rng))
    repeats = int(np.clip(most / sum(map(count_of, changes)), 1, _MOST_REPEATS))
    numbers = sum(values[0].size for values in visits.values())
    for every in changes * repeats:
        change = take(every, _thinned(np.arange(count_of(every)), numbers)[:, 0])
        points = take(visits, rng.integers(count, size=count_of(change)))
        for name, states in change.items():
            states = states.reshape(points[name].shape)
            points[name] = np.where(np.isnan(states), points[name], states)
        batches.append(points)
    return joined(*batches)
