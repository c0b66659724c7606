"""Test points for discrete variables, of which a single value or combination may matter.

They are every joint state, if there are few. Otherwise they are every value of each entry, and
patterns in which a dependence between entries is likely to show.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from analytic.probing.lines import Variables
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, count_of, joined, take

#: The most states that are enumerated, and the work that they may take.
MOST_STATES, _EFFORT = 16_384, 4e6
# An entry with more values than this is tried in a window: where it has been seen, and a margin.
_FULL_RANGE, _MARGIN = 4_096, 64
# Beyond its window, a count is tried at these distances.
_DISTANCES = np.round(np.geomspace(_MARGIN, 2**24, 40))
# Each state meets this many values of the other variables, if that is cheap.
_MOST_REPEATS = 8
# The limit on the numbers in one batch of states, and the fewest states that thinning leaves.
_MOST_NUMBERS, _FEWEST_VALUES = 1e6, 8


class DiscreteEntries:
    """The entries of the discrete ones among some variables, end to end as one vector."""

    def __init__(self, variables: Variables) -> None:
        self.variables = {name: v for name, v in variables.items() if v.discrete}
        self.names = ", ".join(self.variables)
        ends = np.cumsum([0, *(variable.size for variable in self.variables.values())])
        self.spans = dict(zip(self.variables, map(slice, ends[:-1], ends[1:]), strict=True))
        self.low, self.high = (
            np.concatenate([[], *(v.bounds[side].ravel() for v in self.variables.values())])
            for side in (0, 1)
        )
        #: The entries that have too many values for all of them to be tried.
        self.wide = self.high - self.low >= _FULL_RANGE

    def vectors(self, points: Points) -> Array:
        return np.hstack([points[n].reshape(-1, v.size) for n, v in self.variables.items()])

    def points(self, vectors: Array) -> dict[str, Array]:
        shaped = self.variables.items()
        return {name: vectors[:, self.spans[name]].reshape(-1, *v.shape) for name, v in shaped}

    def within(self, low: Array, high: Array) -> dict[str, FreeVariable]:
        """Return the variables with these vectors as their bounds."""
        ends = self.points(np.array([low, high]))
        return {n: replace(v, low=ends[n][0], high=ends[n][1]) for n, v in self.variables.items()}


def every_state(low: Array, high: Array) -> Array:
    """Return each vector of integers between two, as a row."""
    counts = (high - low + 1).astype(int)
    return low + np.arange(counts.prod())[:, None] // (np.cumprod(counts) // counts) % counts


def _thinned(rows: Array, most: float) -> Array:
    count = int(min(len(rows), max(most, _FEWEST_VALUES)))
    return rows[np.linspace(0, len(rows) - 1, count).round().astype(int)]


def _patterns(low: Array, high: Array, most: float, rng: np.random.Generator) -> Iterator[Array]:
    """Yield about `most` states of one variable, as rows. NaN leaves an entry where it was."""
    counts = (high - low + 1).astype(int)
    if np.prod(counts, dtype=float) <= most:
        yield every_state(low, high)
        return
    # All entries alike, as a product of indicators needs. This leaves other classes empty.
    steps = _thinned(np.arange(counts.max()), min(4 * most, _MOST_NUMBERS / len(low)))
    yield (alike := low + steps[:, None] % counts)
    if len(low) == 1:
        return
    # Random mixes, in which every entry takes every value.
    yield rng.permuted(np.resize(alike, (max(len(alike), _FEWEST_VALUES), len(low))), axis=0)
    # A class with a single member.
    yield _thinned(np.c_[np.roll(alike[:, 0], 1), alike[:, 1:]], _FEWEST_VALUES)
    if counts.sum() <= most:
        # One entry at a time takes each of its values.
        entry = np.repeat(np.arange(len(low)), counts)
        alone = np.full((len(entry), len(low)), np.nan)
        alone[np.arange(len(entry)), entry] = np.concatenate([*map(np.arange, counts)])
        yield low + alone


def _exchanges(entries: DiscreteEntries, state: Array, rng: np.random.Generator) -> Array:
    """Raise one entry and lower another. Where a total is fixed, no other move is possible."""
    states = np.tile(state, (4 * _FEWEST_VALUES, 1))
    for step, movable in ((1, state < entries.high), (-1, state > entries.low)):
        if movable.any():
            states[np.arange(len(states)), rng.choice(np.flatnonzero(movable), len(states))] += step
    return states


@np.errstate(over="ignore")
def other_states(
    variables: Variables, typical: Points, most: float, rng: np.random.Generator, repeats: int = 1
) -> tuple[Points, Points]:
    """Return points from `typical` with the discrete variables in other states: near, and remote.

    About `most` states are affordable. If there are fewer, each is taken up to `repeats` times.
    """
    entries = DiscreteEntries(variables)
    if not entries.variables:
        return take(typical, slice(0)), take(typical, slice(0))
    seen = entries.vectors(typical)
    middle = np.round(np.median(seen, axis=0))
    reach = np.minimum(3 * np.ptp(seen, axis=0) + _MARGIN, MOST_STATES // 2 - 1)
    low = np.where(entries.wide, np.maximum(entries.low, middle - reach), entries.low)
    high = np.where(entries.wide, np.minimum(entries.high, middle + reach), entries.high)
    # Each item is a span of entries, and rows of states for that span.
    near = list[tuple[slice, Array]]()
    remote = list[tuple[slice, Array]]()
    every_entry = slice(None)
    if len(low) > 1 and np.prod(high - low + 1) > most:
        near.append((every_entry, np.r_[[low, high], _exchanges(entries, seen[0], rng)]))
    elif len(entries.spans) > 1:
        near.append((every_entry, every_state(low, high)))
    for span in entries.spans.values():
        share = most / len(entries.spans)
        near += [(span, rows) for rows in _patterns(low[span], high[span], share, rng)]
        if entries.wide[span].any():
            beyond = _thinned(_DISTANCES, min(share, _MOST_NUMBERS / len(low)) / 4)[:, None]
            rows = np.r_[low[span] - beyond, high[span] + beyond]
            remote.append((span, np.clip(rows, entries.low[span], entries.high[span])))
    repeats = int(np.clip(most / sum(len(rows) for _, rows in near + remote), 1, repeats))
    return _put(entries, typical, near * repeats, rng), _put(
        entries, typical, remote * repeats, rng
    )


def _put(
    entries: DiscreteEntries,
    typical: Points,
    states: Sequence[tuple[slice, Array]],
    rng: np.random.Generator,
) -> Points:
    """Write each state into its span of entries, at a random one of `typical`."""
    batches, numbers = [take(typical, slice(0))], sum(values[0].size for values in typical.values())
    for span, every in states:
        rows = _thinned(every, _MOST_NUMBERS / numbers)
        points = take(typical, rng.integers(count_of(typical), size=len(rows)))
        vectors = entries.vectors(points)
        vectors[:, span] = np.where(np.isnan(rows), vectors[:, span], rows)
        batches.append(points | entries.points(vectors))
    return joined(*batches)


def in_every_state(
    variables: Variables, typical: Points, cost: float, rng: np.random.Generator
) -> Points:
    """Return as many `other_states` as are cheap at this `cost` for each."""
    most = min(_EFFORT / cost, MOST_STATES)
    return joined(*other_states(variables, typical, most, rng, _MOST_REPEATS))


def covers_every_state(points: Points, variables: Variables) -> bool:
    """Whether no state is left out. A lone entry is tried at each value near its mass."""
    entries = DiscreteEntries(variables)
    if len(entries.variables) < len(variables):
        return False
    states, count = entries.vectors(points), np.prod(entries.high - entries.low + 1)
    inside = ((entries.low <= states) & (states <= entries.high)).all(axis=1)
    return len(entries.low) == 1 or len(np.unique(states[inside], axis=0)) == count
