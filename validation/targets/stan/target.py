"""A Stan program as a `Target`."""

import json
import os
from collections.abc import Callable, Mapping
from math import prod
from pathlib import Path

import numpy as np

from analytic.numerics.tolerances import rounding
from analytic.spec import Array, InputError
from analytic.spec.density import FreeVariable, Points, count_of, take
from validation.core.draws import Draws, Run, Sampler, from_arrays
from validation.targets.scattering import around_origin
from validation.targets.stan.compiler import compiled, translated
from validation.targets.stan.data import stan_json
from validation.targets.stan.model import MOST_TREE_DEPTH, STATISTICS, StanLibrary
from validation.targets.stan.supports import Declaration, read_program
from validation.targets.target import Target
from validation.targets.written import Program

_POINTS_TRIED = 64
# Stan gives only the sum of its terms, which may be so much larger than it.
_CANCELLATION = 1e5
_RESTORED = (
    "the Stan program drops constants, with ~ or _lupdf; they add {:.6f}, "
    "which the log evidence here includes and Stan's lp__ does not"
)
_UNEVEN = (
    "the Stan program drops constants that differ from place to place, as ~ in a branch or _lupdf "
    "in a mixture does; that changes the posterior, and the log evidence lacks them"
)


class StanTarget(Target):
    """The density that Stan's sampler follows, on the scale of the declared parameters."""

    language, packages = "Stan", ("httpstan",)
    overhead = 50

    def __init__(self, code: str, path: Path, data: Mapping[str, object]) -> None:
        program = read_program(code, path)
        text = stan_json(data, program.inputs)
        cpp = translated(code, path, sum(each.constrained for each in program.parameters.values()))
        self._arguments, self._stan = (
            (code, path, text),
            StanLibrary(compiled(cpp, path.name), text),
        )
        shapes = dict(zip(program.names, self._stan.shapes, strict=True))
        self._declared = {n: shapes[n] for n in program.parameters if prod(shapes[n])}
        self._functions = {n: shapes[n] for n in program.functions if prod(shapes[n])}
        self._generated = program.names[-1] in program.functions
        if not self._stan.owners.size:
            raise InputError(f"with these data, {path.name} has no parameters")
        self.variables = {n: self._variable(n, program.parameters[n]) for n in self._declared}
        self.cost = _size(self._declared) + text.count(",")
        self._settle(self.scatter(_POINTS_TRIED, np.random.default_rng(0)))

    def __reduce__(self) -> tuple[Callable[..., Target], tuple[object, ...]]:
        code, path, text = self._arguments
        return StanTarget, (code, path, json.loads(text))

    def written(self) -> Program:
        return Program(self._arguments[0])

    def _variable(self, name: str, declared: Declaration) -> FreeVariable:
        # The ends of the unconstrained scale are the bounds. One that Stan refuses is left open.
        ends = self._constrained(np.where(self._stan.owners == name, [[-np.inf], [np.inf]], 0))
        low, high = ends[name].min(axis=0), ends[name].max(axis=0)
        return FreeVariable(
            self._declared[name],
            declared.support,
            np.where(np.isnan(low), -np.inf, low) if declared.low is None else declared.low,
            np.where(np.isnan(high), np.inf, high) if declared.high is None else declared.high,
        )

    def _settle(self, points: Points) -> None:
        """Choose a start, and find the constant that the program drops."""
        dropping = self._logs(points)
        if not (alive := np.isfinite(dropping)).any() and self._stan.last_error:
            raise InputError(f"Stan rejects every point tried: {self._stan.last_error}")
        self.start, self._constant = take(points, int(alive.argmax())), 0.0
        whole = self._logs(points, constants=True)
        if (both := alive & np.isfinite(whole)).any():
            gaps, sizes = whole[both] - dropping[both], abs(whole[both]) + abs(dropping[both])
            gap = float(gaps[sizes.argmin()])
            if np.any(np.abs(gaps - gap) > _CANCELLATION * rounding(sizes)):
                self.notes = (_UNEVEN,)
            elif abs(gap) > rounding(sizes.min()):
                self._constant, self.notes = gap, (_RESTORED.format(gap),)

    def _constrained(self, free: Array) -> dict[str, Array]:
        return _split(self._stan.rows("constrain", free, _size(self._declared)), self._declared)

    def _flat(self, points: Points) -> Array:
        """Stan's first index moves fastest."""
        columns = [(points[name], prod(shape)) for name, shape in self._declared.items()]
        return np.hstack([v.reshape(count_of(points), size, order="F") for v, size in columns])

    def _logs(self, points: Points, *, constants: bool = False) -> Array:
        return self._stan.rows("log_density", self._flat(points), 1, option=constants)[:, 0]

    def log_density(self, points: Points) -> Array:
        return self._logs(points) + self._constant

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        logs = self._logs(points)
        return logs + self._constant, np.abs(logs) + abs(self._constant)

    @property
    def unnormalised(self) -> Mapping[str, str]:
        return dict.fromkeys(self.variables, "hand-written density")

    @property
    def derived_shapes(self) -> Mapping[str, tuple[int, ...]]:
        return self._functions

    def derived_values(self, points: Points) -> Points:
        shapes = self._declared | self._functions
        rows = self._stan.rows(
            "transform", self._flat(points), _size(shapes), option=self._generated
        )
        return {n: values for n, values in _split(rows, shapes).items() if n in self._functions}

    def scatter(self, count: int, rng: np.random.Generator) -> Points:
        points = self._constrained(around_origin(self._stan.owners.size, count, rng))
        if not (made := np.isfinite(self._flat(points)).all(axis=1)).any():
            raise InputError(f"Stan rejects every point tried: {self._stan.last_error}")
        return take(points, made)

    def sampler(self, name: str) -> Sampler:
        return self._sample

    def _sample(self, run: Run) -> Draws:
        shapes = self._declared | self._functions
        rows = self._stan.sample(run, _size(shapes), min(run.chains, os.cpu_count() or 1))
        values = _split(rows, dict.fromkeys((f"{s}__" for s in STATISTICS), ()) | shapes)
        stats = {name: values.pop(f"{name}__") for name in STATISTICS}
        stats["diverging"] = stats["diverging"] > 0
        stats["reached_max_treedepth"] = stats["tree_depth"] >= MOST_TREE_DEPTH
        return from_arrays(values, stats, run.seed)


def _size(shapes: Mapping[str, tuple[int, ...]]) -> int:
    return sum(map(prod, shapes.values()))


def _split(rows: Array, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Array]:
    """Undo `_flat`, on the last axis."""
    parts = np.split(rows, np.cumsum([*map(prod, shapes.values())])[:-1], axis=-1)
    return {
        name: np.ascontiguousarray(part.reshape(*rows.shape[:-1], *shape, order="F"))
        for (name, shape), part in zip(shapes.items(), parts, strict=True)
    }
