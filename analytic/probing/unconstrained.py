"""A density's continuous variables as unconstrained coordinates, under any constraint.

`Coordinates` serve where the declared support is the true one. An ordered vector, a bound that is
another variable, or a support that only the language knows takes the language's own transform.
"""

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.numerics.tolerances import rounding
from analytic.probing.effort import Stopped
from analytic.probing.part import Metered, filled
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Point, Points, Transform, count_of, repeated, take

_PROBES, _PROBE_STEP = 32, 2.0


def count_parameters(density: Metered) -> int:
    """Return how many scalar parameters the continuous variables have."""
    others = [name for name, variable in density.variables.items() if variable.support == "other"]
    transform = density.part.source.transform if others else None
    own = sum(transform.start[name].size for name in others) if transform else 0
    return Coordinates(density.variables).size + own


class Unconstrained:
    """Maps rows of unconstrained coordinates (`free`) to points, and back by `locate`.

    The columns are first those of `Coordinates`, and then those of the language's transform.
    """

    #: What an approximation of the density may leave in a result.
    error = 0.0

    def __init__(self, density: Metered) -> None:
        self.density, self._part = density, density.part
        self.names = ", ".join(density.variables)
        # An angle is cut open at pi, so that each has one coordinate.
        variables = {
            name: FreeVariable(v.shape, "box", -np.pi, np.pi) if v.support == "circle" else v
            for name, v in density.variables.items()
        }
        self._coordinates = Coordinates(variables)
        self._by_transform = self._needing_transform()
        self._coordinates = Coordinates(
            {n: v for n, v in variables.items() if n not in self._by_transform}
        )
        self._ends = np.cumsum(
            [self._coordinates.size, *(self._base[n].size for n in self._by_transform)]
        )
        self.size = int(self._ends[-1])

    @property
    def cost(self) -> float:
        return self.density.cost

    @property
    def _transform(self) -> Transform:
        if not (transform := self._part.source.transform):
            raise Stopped(f"the support of {self.names} is not known")
        return transform

    def _needing_transform(self) -> list[str]:
        """Return the variables that need the language's transform, and those that it reads."""
        density, part, rng = self.density, self._part, np.random.default_rng(0)
        others = {name for name, v in density.variables.items() if v.support == "other"}
        steps = rng.normal(0, _PROBE_STEP, (_PROBES, self._coordinates.size))
        probes = filled(part, self._coordinates.moved(density.start, steps), _PROBES)
        if not others and (
            np.isfinite(part.log_density(probes)).all() or not part.source.transform
        ):
            return []
        transform, start = self._transform, repeated(part.base, _PROBES)
        self._base: Point = take(transform.unconstrained(start), 0)
        base, needed = repeated(self._base, _PROBES), set(others)
        # A variable needs it if values within its declared bounds break the true constraint.
        for name in self._coordinates.bijectors:
            moved = part.embed(filled(part, {name: probes[name]}, _PROBES))
            if np.isnan(transform.unconstrained(moved)[name]).any():
                needed.add(name)
        # Move each variable's coordinates in turn, to see which other variables' maps read them.
        at_base, reads = transform.constrained(base), {name: {name} for name in base}
        for name, values in base.items():
            shifted = transform.constrained(base | {name: values + rng.normal(size=values.shape)})
            for other in (n for n in base if not np.array_equal(shifted[n], at_base[n], True)):
                reads[other].add(name)
        entire = {n for n, v in density.variables.items() if v.size == part.base[n].size}
        usable = {name for name in entire if np.isfinite(self._base[name]).all()}
        if unusable := [name for name in others if not reads[name] <= usable]:
            raise Stopped(
                f"the support of {unusable[0]} depends on a variable outside the integral"
            )
        needed |= {name for name in entire if len(reads[name]) > 1}
        chosen = set[str]().union(*(reads[name] for name in needed if reads[name] <= usable))
        return [name for name in density.variables if name in chosen]

    def _free_of_language(self, free: Array) -> Points:
        columns = np.split(free, self._ends[:-1], axis=1)[1:]
        own = zip(self._by_transform, columns, strict=True)
        shaped = {name: values.reshape(len(free), *self._base[name].shape) for name, values in own}
        return repeated(self._base, len(free)) | shaped

    def points(self, free: Array) -> dict[str, Array]:
        points = self._coordinates.to_points(free)
        if self._by_transform:
            values = self._transform.constrained(self._free_of_language(free))
            points |= self._part.select({name: values[name] for name in self._by_transform})
        return {name: points[name] for name in self.density.variables}

    def locate(self, points: Points) -> Array:
        count = count_of(points)
        columns = [self._coordinates.to_free(points)]
        if self._by_transform:
            own = filled(self._part, {name: points[name] for name in self._by_transform}, count)
            free = self._transform.unconstrained(self._part.embed(own))
            columns += [free[name].reshape(count, -1) for name in self._by_transform]
        return np.hstack(columns)

    def log_jacobian(self, free: Array) -> Array:
        logs = (
            self._transform.log_jacobians(self._free_of_language(free))
            if self._by_transform
            else {}
        )
        return sum(
            (logs[name] for name in self._by_transform), self._coordinates.log_jacobian(free)
        )

    def log_density_and_noise(
        self, free: Array, points: Points | None = None
    ) -> tuple[Array, Array]:
        """Return the log density with its Jacobian. `points` are those of `free`, if known."""
        at = filled(self.density, points or self.points(free), len(free))
        logs, sizes = self.density.log_density_and_size(at)
        return logs + self.log_jacobian(free), rounding(sizes, self.density.epsilon)

    def safe_log_density(self, free: Array) -> Array:
        """Return the log density less its rounding, which can make a far point look high."""
        logs, noise = self.log_density_and_noise(free)
        return np.where(np.isfinite(logs - noise), logs - noise, -np.inf)
