"""The map between two models' variables, where those of one are all named in the other."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.spec import Array
from analytic.spec.density import Point, Points, as_rows, count_of, repeated, take
from validation.checks.same.sides import Side

# The most scalars that may be reparametrised, since their Jacobian is taken as dense.
_MOST_CHANGED = 2_000
# Central differences take these steps, and what they differ by is their error.
_STEPS = (2e-5, 1e-4)
_MOST_NEWTON_STEPS = 40
# Relative errors: at which Newton's method stops, and within which two points are one.
_SOLVED, _SAME = 1e-10, 1e-4


@dataclass(frozen=True, eq=False)
class Correspondence:
    """Each free variable of `image` is one of `source`, or a named function of those."""

    source: Side
    image: Side

    @classmethod
    def between(cls, first: Side, second: Side) -> Self | None:
        for found in (cls(first, second), cls(second, first)):
            if found.source.names.keys() >= {*found.image.free} and found._is_square():
                return found
        return None

    @cached_property
    def changed(self) -> list[str]:
        """The variables of the image that are functions in the source."""
        return [name for name in self.image.free if name not in self.source.free]

    @cached_property
    def _coordinates(self) -> Coordinates:
        """Unconstrained coordinates for the source's variables that the image lacks."""
        source = self.source
        own = (source.names[name] for name in source.free if name not in self.image.free)
        return Coordinates({name: source.target.variables[name] for name in own})

    def _is_square(self) -> bool:
        """Whether as many continuous numbers go in as come out, and the others are of one kind."""
        supports = [
            {name: side.target.variables[side.names[name]] for name in side.free}
            for side in (self.source, self.image)
        ]
        both = supports[0].keys() & supports[1].keys()
        own = [[v for name, v in each.items() if name not in both] for each in supports]
        sizes = [sum(variable.size for variable in each) for each in own]
        return (
            all(supports[0][name].discrete == supports[1][name].discrete for name in both)
            and all(variable.support == "box" for each in own for variable in each)
            and sizes[0] == sizes[1] <= _MOST_CHANGED
        )

    def forward(self, points: Points) -> Points:
        """Map points of the source to points of the image."""
        return self.image.own(self.source.values(points))

    def _changed_at(self, point: Point, free: Array) -> Array:
        values = self.source.values(repeated(point, len(free)) | self._coordinates.to_points(free))
        return as_rows({name: values[name] for name in self.changed})

    def _jacobian(self, point: Point, free: Array, step: float) -> Array:
        steps = np.diag(step * (1 + np.abs(free)))
        ahead, behind = np.split(self._changed_at(point, free + np.r_[steps, -steps]), 2)
        return (ahead - behind).T / (2 * np.diag(steps))

    def log_jacobians(self, points: Points) -> tuple[Array, Array, Array]:
        """Return the signs and logs of `forward`'s determinants, and the errors of those logs."""
        count = count_of(points)
        if not self.changed:
            return np.ones(count), np.zeros(count), np.zeros(count)
        free = self._coordinates.to_free(points)
        found = np.array(
            [
                [
                    np.linalg.slogdet(np.nan_to_num(self._jacobian(take(points, k), free[k], step)))
                    for step in _STEPS
                ]
                for k in range(count)
            ]
        )
        signs, (logs, others) = found[:, 0, 0], found[..., 1].T
        return signs, logs - self._coordinates.log_jacobian(free), 4 * np.abs(logs - others)

    def is_inverted_at(self, point: Point) -> bool:
        """Whether no other point is found with the same image, as one is under a modulus."""
        points = repeated(point, 1)
        found, reached = self.inverse(self.forward(points))
        return not reached[0] or all(np.allclose(found[n], points[n], _SAME) for n in points)

    def inverse(self, points: Points) -> tuple[Points, Array]:
        """Return the source's points that have this image, and flag the images that have one."""
        values, source = self.image.values(points), self.source
        reached = np.ones(count_of(points), dtype=bool)
        found = {
            name: np.array(v, float)
            for name, v in repeated(source.target.start, count_of(points)).items()
        }
        found |= {
            source.names[name]: values[name] for name in source.free if name in self.image.free
        }
        for k in range(count_of(points)) if self.changed else ():
            goal = as_rows({name: values[name][k : k + 1] for name in self.changed})[0]
            if (free := self._solved(take(found, k), goal)) is None:
                reached[k] = False
                continue
            for name, value in self._coordinates.to_points(free[None]).items():
                found[name][k] = value[0]
        return take(found, reached), reached

    def _solved(self, point: Point, goal: Array) -> Array | None:
        """Find the coordinates that map to `goal`, by Newton's method with a line search."""
        free, lengths = (
            self._coordinates.to_free(repeated(point, 1))[0],
            0.5 ** np.arange(40)[:, None],
        )
        misses = self._changed_at(point, free[None])[0] - goal
        # In the neck of a funnel the map has no digits left, and the point will not count.
        if not np.linalg.slogdet(np.nan_to_num(self._jacobian(point, free, _STEPS[0])))[0]:
            return free
        for _ in range(_MOST_NEWTON_STEPS):
            if np.all(np.abs(misses) <= _SOLVED * (np.abs(goal) + np.abs(goal).mean())):
                return free
            try:
                tried = free - lengths * np.linalg.solve(
                    self._jacobian(point, free, _STEPS[0]), misses
                )
            except np.linalg.LinAlgError:
                break
            left = self._changed_at(point, tried) - goal
            best = np.nan_to_num(np.linalg.norm(left, axis=1), nan=np.inf).argmin()
            free, misses = tried[best], left[best]
        return None
