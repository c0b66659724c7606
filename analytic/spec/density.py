"""A model seen from outside: its unknowns, and a log density over batches of their values."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from analytic.spec.arrays import Array

#: A value for each variable.
type Point = Mapping[str, Array]
#: Many points: each variable's values, behind a first axis that runs over the points.
type Points = Mapping[str, Array]

#: A ``box`` or ``whole`` variable has entries that each lie between two bounds. The last axis of a
#: ``simplex`` adds up to 1, and the last two of a ``covariance`` are positive definite. A
#: ``circle`` has angles from -pi to pi. Of an ``other`` support only the density knows.
type Support = Literal["box", "whole", "circle", "simplex", "covariance", "other"]


@dataclass(frozen=True, eq=False)
class FreeVariable:
    """An unknown of a model. The density may still be zero on part of the declared support.

    Attributes
    ----------
    low, high
        The declared bounds. They broadcast to `shape`.
    dtype
        The type that values are rounded to before the density sees them.
    coords
        The name and the labels of each axis, if the model gives them.
    atoms
        Values of a continuous variable at which the model gives a mass, and not a density.
    """

    shape: tuple[int, ...] = ()
    support: Support = "box"
    low: Array | float = -np.inf
    high: Array | float = np.inf
    dtype: str = "float64"
    coords: Mapping[str, Sequence[object]] = field(default_factory=dict)
    atoms: tuple[Array, ...] = ()

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def whole(self) -> bool:
        return self.support == "whole"

    @property
    def entrywise(self) -> bool:
        """Whether an entry can move on its own, and stay in the declared support."""
        return self.support in ("box", "whole", "circle")

    @property
    def bounds(self) -> tuple[Array, Array]:
        return np.broadcast_to(self.low, self.shape), np.broadcast_to(self.high, self.shape)

    def wrapped(self, values: Array) -> Array:
        """Return angles from -pi to pi, and any other values as they are."""
        if self.support != "circle":
            return values
        with np.errstate(invalid="ignore"):
            return np.where(np.abs(values) > np.pi, (values + np.pi) % (2 * np.pi) - np.pi, values)

    def rounded(self, values: Array) -> Array:
        """Return `values` as the density will see them, but in double precision."""
        if self.whole:
            return np.round(np.asarray(values, dtype=float))
        with np.errstate(over="ignore"):
            return np.asarray(values, dtype=self.dtype).astype(float, copy=False)


class Density(ABC):
    """log p(variables, data) on the variables' own scales, without Jacobians.

    It is -inf outside the support, and never raises for a point. Values may all be given as floats.
    """

    variables: Mapping[str, FreeVariable]
    #: A point to start from. The density is usually positive there, but need not be.
    start: Point
    #: About how many numbers one point's evaluation touches.
    cost: int = 1
    #: What else a point takes, in the same unit: steps that cannot be done for a batch at once.
    overhead: int = 0

    @abstractmethod
    def log_density(self, points: Points) -> Array:
        """Return a number for each point."""

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        """Also return the total size of the terms that were added, which bounds the rounding."""
        values = self.log_density(points)
        return values, np.abs(values)

    def gradient(self, points: Points) -> Points | None:
        """Return the log density's slope in each continuous variable, or None if it has none."""
        return None

    def range_errors(self, points: Points) -> int | None:
        """Return how many operations overflow or underflow, or None if that cannot be seen."""
        return None

    def linked_to(self, name: str) -> set[str]:
        """Return the other variables that may share a term with `name`."""
        return set(self.variables) - {name}

    @property
    def epsilon(self) -> float:
        """The relative spacing of the numbers that the density is computed in."""
        types = [variable.dtype for variable in self.variables.values() if not variable.whole]
        return float(max(np.finfo(name).eps for name in ("float64", *types)))


def ends_out_of_range(density: Density, inside: Point, edge: Point) -> bool:
    """Whether the density ends at `edge` only because a number leaves the range of floats."""

    def errors_at(share: float) -> int:
        point = {name: value + share * (edge[name] - value) for name, value in inside.items()}
        return density.range_errors(repeated(point, 1)) or 0

    # An underflow is gradual: exp(-x) begins to lose digits at 708, and is zero from 745.
    return errors_at(1.01) > errors_at(0.9)


def count_of(points: Points) -> int:
    return len(next(iter(points.values())))


def take(points: Points, which: Array | slice | int) -> dict[str, Array]:
    """Return some of the points; for an integer, that one `Point`."""
    return {name: values[which] for name, values in points.items()}


def repeated(point: Point, count: int) -> dict[str, Array]:
    """Return a batch of `count` views of one point."""
    return {name: np.broadcast_to(v, (count, *np.shape(v))) for name, v in point.items()}


def joined(*batches: Points) -> dict[str, Array]:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
