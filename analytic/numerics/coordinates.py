"""Continuous variables as one vector of unconstrained parameters, called ``free``, and back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from analytic.numerics.logspace import special
from analytic.numerics.matrices import cholesky_or_nan
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Point, Points, count_of, repeated


class Bijector(ABC):
    """One variable's map. `free` has a row per point, and values have the variable's own axes."""

    def __init__(self, variable: FreeVariable) -> None:
        self.variable = variable
        self.size = variable.size

    @abstractmethod
    def to_free(self, values: Array) -> Array: ...

    @abstractmethod
    def to_values(self, free: Array) -> Array: ...

    @abstractmethod
    def log_jacobian(self, free: Array) -> Array: ...

    @abstractmethod
    def pull_back(self, free: Array, gradient: Array) -> Array:
        """Turn a log density's gradient in the values into that in `free`, with the Jacobian."""


class _Box(Bijector):
    """A logit between two bounds, a log beside one, and the value itself without any."""

    def __init__(self, variable: FreeVariable) -> None:
        super().__init__(variable)
        self._low, self._high = (bound.ravel() for bound in variable.bounds)
        has_low, has_high = np.isfinite(self._low), np.isfinite(self._high)
        self._kinds = np.select([has_low & has_high, has_low, has_high], [0, 1, 2], 3)
        self._present = set(self._kinds.tolist())

    def _by_kind(self, *kinds: Callable[[], Array]) -> Array:
        """Give each entry the result for its bounds: two, a lower, an upper or none."""
        first, *others = self._present or {3}
        found = kinds[first]()
        for kind in others:
            found = np.where(self._kinds == kind, kinds[kind](), found)
        return found

    def to_free(self, values: Array) -> Array:
        x, low, high = values.reshape(len(values), self.size), self._low, self._high
        return self._by_kind(
            lambda: np.log(x - low) - np.log(high - x),
            lambda: np.log(x - low),
            lambda: -np.log(high - x),
            lambda: x.astype(float),
        )

    def to_values(self, free: Array) -> Array:
        low, high = self._low, self._high

        def between() -> Array:
            # Measured from the nearer bound, which keeps the digits there.
            gap = (high - low) * special.expit(-np.abs(free))
            return np.where(free < 0, low + gap, high - gap)

        x = self._by_kind(
            between, lambda: low + np.exp(free), lambda: high - np.exp(-free), free.copy
        )
        return x.reshape(len(free), *self.variable.shape)

    def _log_derivatives(self, free: Array) -> Array:
        def between() -> Array:
            sizes = np.abs(free)
            return np.log(self._high - self._low) - sizes - 2 * np.log1p(np.exp(-sizes))

        return self._by_kind(between, lambda: free, lambda: -free, lambda: np.zeros(free.shape))

    def log_jacobian(self, free: Array) -> Array:
        return self._log_derivatives(free).sum(axis=1)

    def pull_back(self, free: Array, gradient: Array) -> Array:
        of_jacobian = self._by_kind(
            lambda: -np.tanh(free / 2), *(partial(np.array, s) for s in (1, -1, 0))
        )
        return gradient.reshape(free.shape) * np.exp(self._log_derivatives(free)) + of_jacobian


class _Circle(_Box):
    def __init__(self, variable: FreeVariable) -> None:
        super().__init__(FreeVariable(variable.shape))

    def to_values(self, free: Array) -> Array:
        return (super().to_values(free) + np.pi) % (2 * np.pi) - np.pi


class _Simplex(Bijector):
    """The logs of each entry's ratio to the last."""

    def __init__(self, variable: FreeVariable) -> None:
        super().__init__(variable)
        self.size -= variable.size // variable.shape[-1]

    def to_free(self, values: Array) -> Array:
        return (np.log(values[..., :-1]) - np.log(values[..., -1:])).reshape(-1, self.size)

    def _logs(self, free: Array) -> Array:
        ratios = np.zeros((len(free), *self.variable.shape))
        ratios[..., :-1] = free.reshape(ratios[..., :-1].shape)
        return special.log_softmax(ratios, axis=-1)

    def to_values(self, free: Array) -> Array:
        return np.exp(self._logs(free))

    def log_jacobian(self, free: Array) -> Array:
        return self._logs(free).reshape(len(free), -1).sum(axis=1)

    def pull_back(self, free: Array, gradient: Array) -> Array:
        p = self.to_values(free)
        by_log = gradient * p + 1
        return (by_log - p * by_log.sum(axis=-1, keepdims=True))[..., :-1].reshape(free.shape)


class _Covariance(Bijector):
    """The Cholesky factor, with the logs of its diagonal."""

    def __init__(self, variable: FreeVariable) -> None:
        super().__init__(variable)
        self._width = width = variable.shape[-1]
        self._rows, self._columns = np.tril_indices(width)
        self._diagonal = self._rows == self._columns
        self.size = variable.size // width**2 * len(self._rows)
        # The power of each diagonal entry in the Jacobian.
        self._powers = np.where(self._diagonal, width + 1 - self._rows, 0)

    def _by_matrix(self, free: Array) -> Array:
        return free.reshape(len(free), *self.variable.shape[:-2], len(self._rows))

    def _roots(self, free: Array) -> Array:
        roots, entries = np.zeros((len(free), *self.variable.shape)), self._by_matrix(free)
        roots[..., self._rows, self._columns] = np.where(self._diagonal, np.exp(entries), entries)
        return roots

    def to_free(self, values: Array) -> Array:
        entries = cholesky_or_nan(values)[..., self._rows, self._columns]
        return np.where(self._diagonal, np.log(entries), entries).reshape(-1, self.size)

    def to_values(self, free: Array) -> Array:
        roots = self._roots(free)
        return roots @ roots.mT

    def log_jacobian(self, free: Array) -> Array:
        each = self._by_matrix(free) @ self._powers + self._width * np.log(2)
        return each.reshape(len(free), -1).sum(axis=1)

    def pull_back(self, free: Array, gradient: Array) -> Array:
        roots = self._roots(free)
        by_root = ((gradient + gradient.mT) @ roots)[..., self._rows, self._columns]
        scales = np.where(self._diagonal, roots[..., self._rows, self._columns], 1.0)
        return (by_root * scales + self._powers).reshape(free.shape)


_BIJECTORS: dict[str, type[Bijector]] = {
    "box": _Box,
    "circle": _Circle,
    "simplex": _Simplex,
    "covariance": _Covariance,
}


class Coordinates:
    """The bijectors of some variables, end to end. Integers and other supports are left out."""

    def __init__(self, variables: Mapping[str, FreeVariable]) -> None:
        self.bijectors = {
            n: _BIJECTORS[v.support](v) for n, v in variables.items() if v.support in _BIJECTORS
        }
        self.spans: dict[str, slice] = {}
        self.size = 0
        for name, bijector in self.bijectors.items():
            self.spans[name] = slice(self.size, self.size + bijector.size)
            self.size += bijector.size

    @np.errstate(all="ignore")
    def to_free(self, points: Points) -> Array:
        parts = [bijector.to_free(points[name]) for name, bijector in self.bijectors.items()]
        return np.hstack([np.zeros((count_of(points), 0)), *parts])

    @np.errstate(all="ignore")
    def to_points(self, free: Array) -> dict[str, Array]:
        return {
            n: bijector.to_values(free[:, self.spans[n]]) for n, bijector in self.bijectors.items()
        }

    def offsets(self, centre: Point, points: Points) -> Array:
        """Return the steps that lead from `centre` to each of `points`."""
        return self.to_free(points) - self.to_free(repeated(centre, 1))

    def moved(self, centre: Point, steps: Array) -> dict[str, Array]:
        """Return `centre` after each row of `steps`. Variables that are left out stay put."""
        origin = self.to_free(repeated(centre, 1))
        return repeated(centre, len(steps)) | self.to_points(origin + steps)

    @np.errstate(all="ignore")
    def stretched(self, centre: Point, points: Points, factors: Array | float) -> dict[str, Array]:
        """Return each point at its factor times its distance from `centre`."""
        moved = self.moved(centre, (self.offsets(centre, points).T * factors).T)
        return {**points, **{name: moved[name] for name in self.bijectors}}

    @np.errstate(all="ignore")
    def log_jacobian(self, free: Array) -> Array:
        parts = (
            bijector.log_jacobian(free[:, self.spans[n]]) for n, bijector in self.bijectors.items()
        )
        return sum(parts, np.zeros(len(free)))

    @np.errstate(all="ignore")
    def pull_back(self, free: Array, gradient: Points) -> Array:
        """Return the gradient of log density + log Jacobian, from that of the log density."""
        return np.hstack(
            [
                bijector.pull_back(free[:, self.spans[n]], gradient[n])
                for n, bijector in self.bijectors.items()
            ]
        )
