"""A user's `log_density`: which variables it reads, and what to do when it fails."""

import warnings
from collections.abc import Iterator, Mapping

import numpy as np

from analytic.spec import Array, InputError
from analytic.spec.density import Point, count_of, joined, repeated, take
from validation.exact.claimed import REFUSALS, LogDensity, typed
from validation.targets.target import Target

_POINTS_TRIED = 16


class _Watched(Mapping[str, Array]):
    """A point that remembers which of its variables were looked up."""

    def __init__(self, point: Point, read: set[str]) -> None:
        self._point, self._read = point, read

    def __getitem__(self, name: str) -> Array:
        self._read.add(name)
        return self._point[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._point)

    def __len__(self) -> int:
        return len(self._point)


def _failure(error: Exception, target: Target) -> InputError:
    names = ", ".join(target.variables)
    return InputError(f"log_density failed with {error!r}; it gets a dict with {names}")


def variables_read(log_density: LogDensity, target: Target, rng: np.random.Generator) -> set[str]:
    """Try the function. One that fails everywhere must not pass for a density of zero."""
    points = joined(repeated(target.start, 1), target.scatter(_POINTS_TRIED, rng))
    read, errors = set[str](), list[Exception]()
    for index in range(count_of(points)):
        point = typed(take(points, index), target.variables)
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                float(np.sum(log_density(_Watched(point, read))))
        except Exception as error:
            errors.append(error)
    if len(errors) == count_of(points):
        raise _failure(errors[0], target) from errors[0]
    return read


def reporting_failures(log_density: LogDensity, target: Target) -> LogDensity:
    """Let a function refuse a point outside its domain, and make any other error bad input."""

    def call(point: Point) -> float:
        try:
            return float(np.sum(log_density(point)))
        except REFUSALS:
            raise
        except Exception as error:
            raise _failure(error, target) from error

    return call
