"""Some of a model's unknowns, with the others held fixed.

A *unit* is what cannot be split: one entry of a box, one row of a simplex, one covariance matrix.
In a `Part`, every variable has a single axis of units, followed by a unit's own axes.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from analytic.numerics.batches import batched, batches
from analytic.probing.effort import Effort
from analytic.spec import Array
from analytic.spec.density import Density, FreeVariable, Point, Points, count_of, repeated, take

#: Which units of each variable are meant.
type Units = Mapping[str, Array]

#: In the unit of effort. A call costs the first for each variable, however few its points.
CALL_COST, _LEAST_POINT_COST = 10_000, 30


def unit_shape(variable: FreeVariable) -> tuple[int, ...]:
    """Return the shape of one unit: () for an entry of a box, (k,) for a row of a simplex."""
    axes = {"simplex": 1, "covariance": 2, "other": len(variable.shape)}.get(variable.support, 0)
    return variable.shape[len(variable.shape) - axes :]


def every_unit(variables: Mapping[str, FreeVariable]) -> dict[str, Array]:
    """Return the indices of all units of each variable."""
    return {n: np.arange(v.size // int(np.prod(unit_shape(v)))) for n, v in variables.items()}


def free_parameters(variable: FreeVariable) -> int:
    """Return how many continuous parameters it takes to give the variable."""
    if variable.support == "simplex":
        return variable.size - variable.size // variable.shape[-1]
    if variable.support == "covariance":
        return variable.size // variable.shape[-1] * (variable.shape[-1] + 1) // 2
    return 0 if variable.discrete else variable.size


class Metered(Density):
    """A density that is computed from `source`, and paid for out of `effort`."""

    source: Density
    effort: Effort
    #: How many nodes each point of an integral over it becomes: one for each state of a sum.
    copies = 1

    @property
    def part(self) -> "Part":
        """The part of the model that it is made from."""
        assert isinstance(self.source, Metered)
        return self.source.part

    @property
    def exact(self) -> bool:
        """False if it is made of numerical integrals, whose errors then count as its rounding."""
        return not isinstance(self.source, Metered) or self.source.exact

    @property
    def epsilon(self) -> float:
        return self.source.epsilon

    def range_errors(self, points: Points) -> int | None:
        return self.source.range_errors(points)

    @property
    def width(self) -> int:
        """How many numbers one point holds."""
        return sum(np.size(value) for value in self.start.values())

    def log_density(self, points: Points) -> Array:
        return self.log_density_and_size(points)[0]

    def log_prior(self, points: Points) -> Array | None:
        """Return the log prior of the variables, if the language shows a proper one for each."""
        part = self.part
        priors = [
            f for f in part.source.factors if f.variable in self.variables and not f.irregularity
        ]
        if len(priors) < len(self.variables):
            return None
        whole = part.embed(filled(part, points, count := count_of(points)))
        return np.sum([f.log_terms(whole).reshape(count, -1).sum(axis=1) for f in priors], axis=0)


class Part(Metered):
    """`model` as a function of `units`, with everything else as in `base`."""

    def __init__(
        self,
        model: Density,
        declared: Mapping[str, FreeVariable],
        units: Units,
        base: Point,
        effort: Effort,
    ) -> None:
        self.source, self.units, self.base, self.effort = model, units, base, effort
        self._declared, self.cost = declared, max(model.cost + model.overhead, _LEAST_POINT_COST)
        self.variables = {}
        for name in units:
            variable = declared[name]
            low, high = (self._select(name, bound[None])[0] for bound in variable.bounds)
            self.variables[name] = replace(variable, shape=low.shape, low=low, high=high, coords={})
        self.start = take(self.select(repeated(base, 1)), 0)

    @property
    def part(self) -> "Part":
        return self

    def narrowed(self, units: Units) -> "Part":
        """Return a part of this part. `units` count within this one."""
        chosen = {name: self.units[name][which] for name, which in units.items()}
        return Part(self.source, self._declared, chosen, self.base, self.effort)

    def moved(self, start: Point) -> "Part":
        """Return the same part with another start."""
        base = take(self.embed(repeated(start, 1)), 0)
        return Part(self.source, self._declared, self.units, base, self.effort)

    def _select(self, name: str, values: Array) -> Array:
        by_unit = values.reshape(len(values), -1, *unit_shape(self._declared[name]))
        return np.asarray(by_unit[:, self.units[name]], dtype=float)

    def select(self, points: Points) -> dict[str, Array]:
        """From points of the whole model, return this part's."""
        return {name: self._select(name, points[name]) for name in self.units if name in points}

    def embed(
        self, points: Points, into: Points | None = None, names: Collection[str] = ()
    ) -> dict[str, Array]:
        """Return `into` or the base, with this part's values: of all variables, or of `names`."""
        count = count_of(points)
        whole = dict(into or {})
        for name in names or self.base:
            variable = self._declared[name]
            if name in self.units and self.variables[name].size == variable.size:
                whole[name] = points[name].reshape(count, *variable.shape)
                continue
            if name not in whole:
                whole[name] = np.broadcast_to(self.base[name], (count, *variable.shape))
            if name in self.units and count:
                values = np.array(whole[name], float).reshape(count, -1, *unit_shape(variable))
                values[:, self.units[name]] = points[name]
                whole[name] = values.reshape(count, *variable.shape)
        return whole

    def _charged(self, points: Points) -> Iterator[Points]:
        """Yield the points as batches of the whole model, and charge each to the effort."""
        count = count_of(points)
        self.effort.require(count * self.cost)
        for rows in batches(count, sum(v.size for v in self._declared.values())):
            self.effort.spend(
                (rows.stop - rows.start) * self.cost + CALL_COST * len(self._declared)
            )
            yield self.embed(take(points, rows))

    def log_density(self, points: Points) -> Array:
        logs = np.concatenate([self.source.log_density(batch) for batch in self._charged(points)])
        self.effort.spend(self.source.further_work(logs))
        return logs

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        logs, sizes = np.hstack([*map(self.source.log_density_and_size, self._charged(points))])
        self.effort.spend(self.source.further_work(logs))
        return logs, sizes

    def range_errors(self, points: Points) -> int | None:
        return self.source.range_errors(self.embed(points))

    def gradient(self, points: Points) -> Points | None:
        return self.gradient_in(self.variables, points)

    def gradient_in(self, names: Collection[str], points: Points) -> Points | None:
        results = []
        for batch in self._charged(points):
            if (gradients := self.source.gradient_in(names, batch)) is None:
                return None
            results.append(self.select(gradients))
        return {name: np.concatenate([result[name] for result in results]) for name in results[0]}


def one_at_a_time(
    density: Metered, points: Points, name: str, values: Array
) -> tuple[Array, Array]:
    """Give each unit of `name` in turn its value in `values`, whose axes are try, point and unit.

    Return the log density and its size, with those three axes.
    """
    shape = values.shape[:3]
    total = int(np.prod(shape))
    density.effort.require(total * density.cost)

    def evaluate(batch: slice) -> tuple[Array, Array]:
        attempt, row, unit = np.unravel_index(np.arange(batch.start, batch.stop), shape)
        changed = take(points, row)
        changed[name][np.arange(len(row)), unit] = values[attempt, row, unit]
        return density.log_density_and_size(changed)

    logs, sizes = batched(evaluate, total, density.width)
    return logs.reshape(shape), sizes.reshape(shape)


def noise_of(size: Array, density: Density) -> Array:
    """Return the error of a typical evaluation. `rounding` is its bound, with a floor."""
    return 4 * density.epsilon * size


def filled(density: Metered, points: Points, count: int) -> dict[str, Array]:
    """Complete `points` with the start's values."""
    return repeated(density.start, count) | dict(points)
