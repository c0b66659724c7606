"""Calls the code under test, and reads and vets what it returns."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from analytic.spec import Array, InputError
from analytic.spec.density import FreeVariable, Point, Points
from validation.core.check import Verdict
from validation.core.draws import real_array
from validation.mcmc.digits import ARITHMETIC_SPACINGS
from validation.targets.simulator import Simulator

# How far single precision may leave a draw beyond a bound, and a text file a sum from its own.
_ROUNDING, _OFF_SUM = 1e-6, 1e-3
# NumPy draws the last share of a sparse simplex by subtraction, which leaves no digits below this.
_LEAST_SHARE = 1e-13


@dataclass(eq=False)
class Failure(Exception):
    """One call that ends the check, with what it takes to repeat it."""

    detail: str
    verdict: Verdict = Verdict.DISAGREE
    data: Point = field(default_factory=dict)
    state: Point | None = None
    seed: Sequence[int] = ()


def copied(point: Point) -> dict[str, Array]:
    """Code that changes its arguments must not change what it is judged by."""
    return {name: values.copy() for name, values in point.items()}


def was_used(rng: np.random.Generator) -> bool:
    """Whether anything has been drawn or spawned from `rng`."""
    seeds = rng.bit_generator.seed_seq
    assert isinstance(seeds, np.random.SeedSequence)
    fresh = np.random.default_rng(seeds)
    return seeds.n_children_spawned > 0 or rng.bit_generator.state != fresh.bit_generator.state


def call[Answer](function: Callable[..., Answer], *arguments: object) -> Answer:
    try:
        return function(*arguments)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        # The line to look at is the last in the function's own file, and not one deep in NumPy.
        own_file = frames[min(1, len(frames) - 1)].filename
        last = [frame for frame in frames if frame.filename == own_file][-1]
        gist = f"{type(error).__name__}: {error}".partition("\n")[0]
        raise Failure(f"it raised {gist} (in {last.name}, line {last.lineno})") from error


def read_draws(returned: object, simulator: Simulator) -> dict[str, Array]:
    """Return each variable's draws as floats. Only a barren variable may be absent."""
    draws = _numbers("sampler", returned, simulator)
    for name, values in draws.items():
        shape = simulator.variables[name].shape
        if values.ndim == 0 or values.shape[1:] != shape:
            wanted = ", ".join(["draws", *map(str, shape)]) if shape else "draws,"
            by_chain = values.ndim > 1 and values.shape[2:] == shape
            hint = "; put its chains end to end, with numpy.concatenate" if by_chain else ""
            raise InputError(f"the sampler's {name} has shape {values.shape}, not ({wanted}){hint}")
    if len(lengths := {len(values) for values in draws.values()}) > 1:
        raise InputError(f"the sampler's variables differ in their numbers of draws: {lengths}")
    return draws


def read_state(returned: object, simulator: Simulator) -> dict[str, Array]:
    state = _numbers("step", returned, simulator)
    for name, value in state.items():
        if value.shape != (shape := simulator.variables[name].shape):
            raise InputError(f"the step's {name} has shape {value.shape}, not {shape}")
    return state


def _numbers(role: str, returned: object, simulator: Simulator) -> dict[str, Array]:
    if not isinstance(returned, Mapping):
        kind = type(returned).__name__
        raise InputError(f"the {role} must return a dict by variable name, not {kind}")
    numbers = {}
    for name, variable in simulator.variables.items():
        if name in returned:
            try:
                numbers[name] = variable.wrapped(real_array(returned[name]))
            except (TypeError, ValueError) as error:
                raise InputError(f"the {role}'s {name} is not an array of numbers") from error
        elif name not in simulator.barren:
            raise InputError(f"the {role} must return every free variable, and left out {name}")
    return numbers


def comparable(batches: Sequence[Points], simulator: Simulator) -> Points:
    """Join batches of points, and tie the values that rounding has pressed on a bound.

    A sparse prior has much of its mass there, and each way to draw from it loses other digits.
    """
    points = {}
    for name, variable in simulator.variables.items():
        values = [batch[name] for batch in batches]
        joined = variable.rounded(_with_exact_sums(np.concatenate(values, dtype=float), variable))
        floats = np.finfo(np.float32 if any(each.dtype == np.float32 for each in values) else float)
        least = _LEAST_SHARE if variable.support == "simplex" else float(floats.tiny)
        low, high, spacings = variable.low, variable.high, ARITHMETIC_SPACINGS * float(floats.eps)
        gaps = [np.maximum(spacings * abs(np.nan_to_num(bound)), least) for bound in (low, high)]
        points[name] = joined if variable.discrete else joined.clip(low + gaps[0], high - gaps[1])
    return points


def _with_exact_sums(values: Array, variable: FreeVariable) -> Array:
    """Undo what rounding does to a sum that must be 1 or 0, since the density is zero beside it."""
    if variable.support == "simplex":
        return values / values.sum(axis=-1, keepdims=True)
    for axis in range(1, values.ndim) if variable.support == "other" else ():
        if np.all(abs(values.sum(axis)) <= _OFF_SUM * abs(values).max(initial=0)):
            values = values - values.mean(axis, keepdims=True)
    return values


def require_possible(points: Points, variables: Mapping[str, FreeVariable]) -> None:
    """A few impossible values would hardly move a rank."""
    for name, values in points.items():
        variable = variables[name]
        low, high = variable.bounds
        wrong = ~np.isfinite(values)
        wrong |= (values < low - _ROUNDING * abs(low)) | (values > high + _ROUNDING * abs(high))
        if variable.discrete:
            wrong |= values != values.round()
        if wrong.any():
            value = values[wrong][0]
            shown = "NaN" if np.isnan(value) else f"the impossible value {value:g}"
            raise Failure(f"it returned {shown} for {name}")
        if variable.support == "simplex" and np.any(abs(values.sum(axis=-1) - 1) > _OFF_SUM):
            raise Failure(f"it returned a value of {name} that does not add up to 1")
