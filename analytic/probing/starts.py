"""A start at which the density is positive (`with_a_density`), and points around it (`nearby`)."""

from collections.abc import Iterator

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.probing.part import Metered, Part, free_parameters
from analytic.spec import Array, InputError
from analytic.spec.density import FreeVariable, Point, Points, count_of, joined, repeated, take

#: The code of the error that no point with a density was found.
NO_START = "no-start"

# The sizes of step that `nearby` chooses from, and the index of 1 among them.
_STEP_SCALES, _INDEX_OF_ONE = 10.0 ** np.array([8, 4, 0, -2, -4, -7, -10]), 2
# The range in which a step should change the log density.
_LEAST_CHANGE, _MOST_CHANGE_PER_ENTRY = 1e-3, 1e3
_DENSE_EFFORT, _MOST_DENSE_POINTS = 1e7, 200_000


def _moved(variable: FreeVariable, x: Array, steps: Array) -> Array:
    """Move a value by `steps`, which has a row for each result, on the unconstrained scale."""
    if variable.discrete:
        return np.clip(x + np.round(steps), *variable.bounds)
    coordinates = Coordinates({"x": variable})
    return variable.rounded(coordinates.moved({"x": x}, steps[:, : coordinates.size])["x"])


def _scales(variable: FreeVariable) -> Array:
    """Only on the real line can a variable's own scale be far above 1."""
    real = variable.support == "box" and np.isinf(variable.bounds).all()
    return _STEP_SCALES if real else np.minimum(_STEP_SCALES, 1)


def _steps(variable: FreeVariable, count: int, rng: np.random.Generator) -> Array:
    """Return random steps of about 0.5. Successive rows have opposite signs, so they differ."""
    size = variable.size if variable.discrete else free_parameters(variable)
    signs = rng.choice([-1, 1], size) * (-1) ** np.arange(count)[:, None]
    return signs * rng.uniform(0.2, 0.8, (count, size))


def _each_alone(density: Metered, point: Point, values: Points) -> dict[str, Array]:
    """Return the log density with one variable at a time given each of its `values`."""
    tries = [repeated(point, len(v)) | {name: v} for name, v in values.items()]
    logs = np.split(density.log_density(joined(*tries)), np.cumsum([*map(count_of, tries)])[:-1])
    return dict(zip(values, logs, strict=True))


def _starts(part: Part, hints: Points, rng: np.random.Generator) -> Iterator[Points]:
    """Yield batches of points to try, further and further from the model's own start."""
    yield repeated(part.start, 1)
    yield hints
    for scale in (1, 4, 16, 1e2, 1e3, 1e4, 1e6):
        batch = {}
        for name, variable in part.variables.items():
            steps = _steps(variable, 20, rng)
            # Many entries may each have to pass a bound, which chance would not manage.
            steps = np.vstack([steps, np.abs(steps), -np.abs(steps)]) * scale
            batch[name] = _moved(variable, part.start[name], steps)
        yield batch
    yield from _dense_search(part, hints, rng)


def _dense_search(part: Part, hints: Points, rng: np.random.Generator) -> Iterator[Points]:
    """Yield many points among the hints, and then wider, for a support that is narrow."""
    boxes = Coordinates({n: v for n, v in part.variables.items() if v.support == "box"})
    known = joined(repeated(part.start, 1), hints)
    free = np.ma.masked_invalid(boxes.to_free(known))
    low, high = free.min(axis=0).filled(0) - 1, free.max(axis=0).filled(0) + 1
    count = int(min(_DENSE_EFFORT / part.cost, _MOST_DENSE_POINTS))
    for wider in (0, 4) if boxes.size and count else ():
        shares = rng.permuted(np.indices((count, boxes.size))[0], axis=0) / count
        positions = low + (high - low) * (shares * (1 + 2 * wider) - wider)
        yield take(known, rng.integers(count_of(known), size=count)) | boxes.to_points(positions)


def with_a_density(part: Part, hints: Points, rng: np.random.Generator) -> Part:
    """Return `part` with a start at which the density is positive."""
    for points in _starts(part, hints, rng):
        logs = part.log_density(points)
        if np.isfinite(logs).any():
            return part.moved(
                take(points, int(np.where(np.isfinite(logs), logs, -np.inf).argmax()))
            )
    message = "the model's density is zero at every point tried: are its data possible?"
    raise InputError(message, code=NO_START)


def _other_states(variable: FreeVariable, x: Array, count: int, rng: np.random.Generator) -> Array:
    """Return `count` random states of a discrete variable: any of few, or else those near `x`."""
    low, high = np.maximum(variable.low, x - 5), np.minimum(variable.high, x + 5)
    few = variable.bounds[1] - variable.bounds[0] < 1000
    low, high = np.where(few, variable.low, low), np.where(few, variable.high, high)
    states = (high - low + 1).astype(int)
    strides = rng.integers(1, np.maximum(states, 2), (count, *x.shape))
    # If every bit flipped each time, there would be only two patterns, perhaps with the same total.
    strides[2:, 1:] *= rng.integers(2, size=strides[2:, 1:].shape)
    return low + (rng.integers(states) + np.cumsum(strides, axis=0)) % states


def nearby(density: Metered, count: int, rng: np.random.Generator, hints: Points) -> Points:
    """Return points with a density around the start, moving each variable on a scale of its own."""
    start, variables = density.start, density.variables
    steps = {name: _steps(v, count, rng) for name, v in variables.items() if not v.discrete}
    scales = dict.fromkeys(steps, 0.0)
    if steps:
        tried = {
            name: _moved(
                variables[name], start[name], np.outer([0, *_scales(variables[name])], s[0])
            )
            for name, s in steps.items()
        }
        # Take the largest gentle step, and one above 1 only if a step of 1 changes nothing.
        for name, logs in _each_alone(density, start, tried).items():
            change = np.abs(logs[1:] - logs[0])
            gentle = change <= _MOST_CHANGE_PER_ENTRY * steps[name].shape[1]
            gentle[:_INDEX_OF_ONE] &= change[_INDEX_OF_ONE] < _LEAST_CHANGE
            scales[name] = _scales(variables[name])[
                gentle.argmax() if gentle.any() else _INDEX_OF_ONE
            ]
    discrete = {
        n: _other_states(v, start[n], count, rng) for n, v in variables.items() if v.discrete
    }
    rows = np.arange(count) % count_of(hints)
    others = {n: hints[n][rows] for n, v in variables.items() if v.support == "other"}
    points = {name: np.array(values) for name, values in repeated(start, count).items()}
    missing = np.ones(count, dtype=bool)
    # Each point takes the first way of moving that leaves it with a density.
    for shrink, jumps in _ways_to_move(start, discrete, others):
        moved = {
            n: _moved(variables[n], start[n], shrink * scales[n] * s) for n, s in steps.items()
        }
        attempt = repeated(start, count) | moved | dict(jumps)
        found = missing & np.isfinite(density.log_density(attempt))
        for name, values in attempt.items():
            points[name][found] = values[found]
        missing &= ~found
        if not missing.any():
            break
    return points


def _ways_to_move(start: Point, discrete: Points, others: Points) -> list[tuple[float, Points]]:
    """Return how far to move the continuous variables, and where to put the rest, boldest first."""
    # A count that starts on a bound which the model does not declare can move one way only.
    one_way = [
        {n: start[n] + sign * np.abs(v - start[n]) for n, v in discrete.items()} for sign in (1, -1)
    ]
    jumps = [{**others, **states} for states in (discrete, *one_way)][: 3 if discrete else 1]
    return [(shrink, at) for at in (*jumps, {}) for shrink in (1, -1, 0.1, -0.1, 1e-3, -1e-3)]
