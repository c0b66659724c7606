"""A Stan program as a `Target`."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from math import prod
from pathlib import Path

import numpy as np

from analytic.numerics.tolerances import rounding
from analytic.spec import Array, InputError
from analytic.spec.density import FreeVariable, Points, Transform, repeated, take
from validation.core.draws import Sampler
from validation.targets.stan.compiler import compiled, translated
from validation.targets.stan.data import stan_json
from validation.targets.stan.model import StanModel, size_of
from validation.targets.stan.sampler import sample
from validation.targets.stan.supports import Declaration, read_program
from validation.targets.stan.transform import transform_of
from validation.targets.target import Target, ValueAndGradient
from validation.targets.written import Written

# Stan gives only the sum of its terms. They may cancel, so rounding may be this many times larger.
_CANCELLATION = 1e5
# A call of a program's own function, as by the solver of a differential equation, costs about this.
_STEPS_A_CALL = 10
# A point may take so many more calls than the start does.
_SPARE_CALLS, _TIMES_THE_START = 50_000, 30
_LOG_LIK = "log_lik"
_CONSTANT_RESTORED = (
    "the Stan program drops constants, with ~ or _lupdf; they add {:.6f}, "
    "which the log evidence here includes and Stan's lp__ does not"
)
_CONSTANT_VARIES = (
    "the Stan program drops constants that differ from point to point, as ~ in a branch or _lupdf "
    "in a mixture does; that changes the posterior, and the log evidence lacks them"
)


class StanTarget(Target):
    """The density that Stan's sampler follows, on the scale of the declared parameters."""

    language, packages = "Stan", ("httpstan",)
    overhead, concurrent = 50, True
    likelihood_advice = "add the generated quantity log_lik"

    def __init__(self, code: str, path: Path, data: Mapping[str, object]) -> None:
        program = read_program(code, path)
        text = stan_json(data, program.inputs)
        constrained = [name for name, each in program.parameters.items() if each.constrained]
        cpp = translated(code, path, len(constrained))
        self._arguments = code, path, text
        self._stan = StanModel(compiled(cpp, path.name), text)
        shapes = dict(zip(program.names, self._stan.shapes, strict=True))
        self._declared = {n: shapes[n] for n in program.parameters if prod(shapes[n])}
        self._functions = {n: shapes[n] for n in program.functions if prod(shapes[n])}
        # Stan writes its variables in order, so those before the likelihood come with it.
        self._written = dict([*shapes.items()][: [*shapes, _LOG_LIK].index(_LOG_LIK) + 1])
        self._generated = program.names[-1] in program.functions
        if not self._stan.owners.size:
            raise InputError(f"with these data, {path.name} has no parameters")
        self._transform = transform_of(self._stan, self._declared, constrained)
        self.variables = {n: self._variable(n, program.parameters[n]) for n in self._declared}
        self._find_start_and_constant(self._trial_points(), branches=program.branches)
        work = self._stan.call("operations", repeated(self.start, 1), self._declared, {"n": (2,)})
        steps, calls = map(int, np.nan_to_num(work["n"][0]))
        self.cost = size_of(self._declared) + text.count(",")
        self.overhead += max(steps + _STEPS_A_CALL * calls - self.cost, 0)
        self._calls = calls > 0
        self._stan.most_calls = _SPARE_CALLS + _TIMES_THE_START * calls
        # Stan drops constants only with a tape. That usually takes longer than the constants do,
        # unless they are log factorials and the tape is no longer than the data.
        short = steps + _STEPS_A_CALL * calls <= self.cost
        quicker_dropped = program.factorials and short and self._constant != 0
        self._with_constants = not (program.branches or quicker_dropped)

    def __reduce__(self) -> tuple[Callable[..., Target], tuple[object, ...]]:
        code, path, text = self._arguments
        return StanTarget, (code, path, json.loads(text))

    def written(self) -> Written:
        return Written(self._arguments[0])

    def _variable(self, name: str, declared: Declaration) -> FreeVariable:
        # The ends of the unconstrained scale are the bounds. One that Stan refuses is left open.
        free = repeated(self._transform.start, 2)
        free[name] = free[name] + [[-np.inf], [np.inf]]
        ends = self._transform.constrained(free)
        low, high = ends[name].min(axis=0), ends[name].max(axis=0)
        return FreeVariable(
            self._declared[name],
            declared.support,
            np.where(np.isnan(low), -np.inf, low) if declared.low is None else declared.low,
            np.where(np.isnan(high), np.inf, high) if declared.high is None else declared.high,
        )

    def _find_start_and_constant(self, points: Points, *, branches: bool) -> None:
        """Choose a start, and find the constant that the program drops."""
        dropping = self._logs(points)
        if not (positive := np.isfinite(dropping)).any() and self._stan.last_error:
            raise InputError(f"Stan rejects every point tried: {self._stan.last_error}")
        self.start, self._constant = take(points, int(positive.argmax())), 0.0
        whole = self._logs(points, constants=True)
        if (both := positive & np.isfinite(whole)).any():
            gaps, sizes = whole[both] - dropping[both], abs(whole[both]) + abs(dropping[both])
            gap = float(gaps[sizes.argmin()])
            # Without a branch they differ only by a solver's error, which a tape changes.
            if branches and np.any(np.abs(gaps - gap) > _CANCELLATION * rounding(sizes)):
                self.notes = (_CONSTANT_VARIES,)
            elif abs(gap) > rounding(sizes.min()):
                self._constant, self.notes = gap, (_CONSTANT_RESTORED.format(gap),)

    def _logs(self, points: Points, *, constants: bool = False) -> Array:
        logs = self._stan.call("log_density", points, self._declared, {"lp": ()}, option=constants)
        return logs["lp"]

    def log_density(self, points: Points) -> Array:
        return self.log_density_and_size(points)[0]

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        logs = self._logs(points, constants=self._with_constants)
        logs += 0.0 if self._with_constants else self._constant
        return logs, np.abs(logs - self._constant) + abs(self._constant)

    def further_work(self, logs: Array) -> float:
        """Charge for the points where a solver gave up: they are NaN, and took the most calls."""
        return float(np.isnan(logs).sum() * self._stan.most_calls * _STEPS_A_CALL * self._calls)

    def gradient(self, points: Points) -> Points:
        """For a constrained type, such as a simplex, it is right only along the constraint."""
        return self._stan.call("gradient", points, self._declared, self._declared)

    def unconstrained_gradient(self) -> ValueAndGradient:
        size = self._stan.owners.size

        def call(x: Array) -> tuple[float, Array]:
            made = self._stan.call(
                "free_gradient", {"x": x[None]}, {"x": (size,)}, {"": (size + 1,)}
            )
            return made[""][0, 0] + self._constant, made[""][0, 1:]

        return call

    @property
    def transform(self) -> Transform:
        return self._transform

    @property
    def derived_shapes(self) -> Mapping[str, tuple[int, ...]]:
        return self._functions

    def derived_values(self, points: Points) -> Points:
        given, made = self._declared, self._declared | self._functions
        values = self._stan.call("transform", points, given, made, option=self._generated)
        return {name: values[name] for name in self._functions}

    @property
    def data(self) -> Mapping[str, Array]:
        given = json.loads(self._arguments[2]).items()
        return {name: np.array(v, float) for name, v in given if not isinstance(v, dict)}

    def log_likelihoods(self, points: Points) -> Points:
        if _LOG_LIK not in self._written:
            return {}
        values = self._stan.call("transform", points, self._declared, self._written, option=True)
        return {_LOG_LIK: values[_LOG_LIK]}

    def scatter(self, count: int, rng: np.random.Generator) -> Points:
        points = super().scatter(count, rng)
        finite = [np.isfinite(each).reshape(len(each), -1).all(axis=1) for each in points.values()]
        if not (made := np.all(finite, axis=0)).any():
            raise InputError(f"Stan rejects every point tried: {self._stan.last_error}")
        return take(points, made)

    def sampler(self, name: str) -> Sampler:
        return partial(sample, self._stan, self._declared | self._functions)
