"""Where to look among several discrete entries, of which a single combination may matter."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from analytic.probing.lines import Variables
from analytic.probing.points import Probes, cycled
from analytic.spec import Array
from analytic.spec.density import Points, count_of, joined

# For each point of the bulk, which stands for what the density can afford.
_STATES, _EXCHANGES = 32, 1


def with_joint_states(probes: Probes, variables: Variables, rng: np.random.Generator) -> Probes:
    """Add every joint state if there are few; else states next to the centre."""
    names = [name for name in probes.bulk if variables[name].discrete]
    sizes, count = [variables[name].size for name in names], count_of(probes.bulk)
    if sum(sizes) < 2:
        return probes
    low, high = _bounds(variables, names)
    if np.prod(high - low + 1) <= _STATES * count:
        states = low + np.array([*np.ndindex(*(high - low + 1).astype(int))])
    else:
        centre = _end_to_end([probes.centre[name] for name in names])
        states = _exchanges(centre, low, high, _EXCHANGES * count, rng)
    columns = zip(names, np.split(states, np.cumsum(sizes)[:-1], axis=1), strict=True)
    moved = {name: values.reshape(-1, *variables[name].shape) for name, values in columns}
    return replace(probes, far=joined(probes.far, {**cycled(probes.bulk, len(states)), **moved}))


def covers_every_state(points: Points, variables: Variables) -> bool:
    """Whether no state is left out. A lone entry is tried at each value near its mass."""
    if not all(variable.discrete for variable in variables.values()):
        return False
    low, high = _bounds(variables, list(variables))
    states = np.column_stack([points[name].reshape(count_of(points), -1) for name in variables])
    inside = ((low <= states) & (states <= high)).all(axis=1)
    return len(low) == 1 or len(np.unique(states[inside], axis=0)) == np.prod(high - low + 1)


def _bounds(variables: Variables, names: Sequence[str]) -> tuple[Array, Array]:
    low, high = (_end_to_end([variables[name].bounds[k] for name in names]) for k in (0, 1))
    return low, high


def _end_to_end(arrays: Sequence[Array]) -> Array:
    return np.concatenate([np.ravel(values) for values in arrays], dtype=float)


def _exchanges(
    centre: Array, low: Array, high: Array, count: int, rng: np.random.Generator
) -> Array:
    """Raise one entry and lower another. Where a total is fixed, no other move is possible."""
    states = np.tile(centre, (count, 1))
    for step, movable in ((1, centre < high), (-1, centre > low)):
        if movable.any():
            states[np.arange(count), rng.choice(np.flatnonzero(movable), count)] += step
    return states
