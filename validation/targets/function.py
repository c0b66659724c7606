"""A log density that is a plain Python function, as a `Target`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.numerics.quiet import count_range_errors
from analytic.spec import Array, InputError, require_known
from analytic.spec.density import FreeVariable, Points, Transform, count_of, repeated, take
from validation.targets.target import Target
from validation.targets.written import Written, source_of

_SUPPORTS = {
    "real": FreeVariable(),
    "positive": FreeVariable(low=0.0),
    "unit": FreeVariable(low=0.0, high=1.0),
    "simplex": FreeVariable(support="simplex", low=0.0, high=1.0),
    "covariance": FreeVariable(support="covariance"),
}
# How far rounding may take a sum from 1, or a matrix from its transpose.
_CONSTRAINT_TOLERANCE = 1e-8
_MOST_NUMBERS = 10**6


class FunctionTarget(Target):
    """`function` takes ``{name: value}``. It is never called outside the declared supports."""

    language = "Python"
    likelihood_advice = "a function gives only their sum, so write the model in another language"
    # What a call of a short NumPy function takes.
    overhead = 500

    def __init__(self, function: Callable[[dict[str, Any]], Any], supports: object) -> None:
        if not callable(function):
            raise InputError(f"log_density must be a function, not {type(function).__name__}")
        if not isinstance(supports, Mapping) or not supports:
            raise InputError('variables must be a dict such as {"rate": "positive"}')
        self._function = function
        self.variables = {name: _variable(name, support) for name, support in supports.items()}
        self.cost = sum(variable.size for variable in self.variables.values())
        self.start = take(self.transform.constrained(repeated(self.transform.start, 1)), 0)
        self._precision: np.dtype[Any] = np.dtype(float)
        self._refusal: Exception | None = None
        self._require_an_answer(self._trial_points())

    def written(self) -> Written:
        return Written(source_of(self._function))

    @property
    def epsilon(self) -> float:
        return float(np.finfo(self._precision).eps)

    @property
    def transform(self) -> Transform:
        """A function has no transform of its own, so this is the usual one for each support."""
        maps = {name: Coordinates({name: variable}) for name, variable in self.variables.items()}
        return Transform(
            {name: np.zeros(each.size) for name, each in maps.items()},
            lambda free: {name: each.to_points(free[name])[name] for name, each in maps.items()},
            lambda points: {name: each.to_free(points) for name, each in maps.items()},
            lambda free: {name: each.log_jacobian(free[name]) for name, each in maps.items()},
        )

    @np.errstate(all="ignore")
    def log_density(self, points: Points) -> Array:
        return self._evaluate(points)

    def range_errors(self, points: Points) -> int:
        found = count_range_errors(lambda: self._evaluate(points))
        # The functions of `math` raise where NumPy's give an infinity.
        return found + isinstance(self._refusal, OverflowError)

    def _evaluate(self, points: Points) -> Array:
        self._refusal = None
        inside = [_inside(variable, points[name]) for name, variable in self.variables.items()]
        # Copies, which the function may change as it likes.
        columns = {name: np.array(points[name], dtype=float) for name in self.variables}
        logs = np.full(count_of(points), -np.inf)
        for row in np.flatnonzero(np.all(inside, axis=0)):
            logs[row] = self._call({name: column[row] for name, column in columns.items()})
        return logs

    def _require_an_answer(self, points: Points) -> None:
        """Refuse a function that raises at all these points, which is likely a slip in its code."""
        try:
            if not np.isfinite(self.log_density(points)).any() and self._refusal:
                raise self._refusal
        except InputError:
            raise
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            names = ", ".join(f"{name!r}: ..." for name in self.variables)
            told = f"log_density raised {type(error).__name__}: {error}"
            raise InputError(f"{told}; it is given one dict, {{{names}}}") from error

    def _call(self, point: dict[str, Any]) -> float:
        try:
            returned = self._function(point)
        except (ArithmeticError, ValueError) as error:
            # Such as math.log(0), or a singular matrix, far out in a tail.
            self._refusal = error
            return np.nan
        value = np.asarray(returned)
        if value.size != 1 or value.dtype.kind not in "fiu":
            found = f"shape {value.shape}; add up its terms" if value.ndim else repr(returned)
            raise InputError(f"log_density must return one number, not {found}")
        if value.dtype.kind == "f" and value.itemsize < self._precision.itemsize:
            self._precision = value.dtype
        return value.item()


def _variable(name: object, declared: object) -> FreeVariable:
    match declared:
        case str(support):
            shape: tuple[Any, ...] = ()
        case [str(support), size]:
            shape = tuple(size) if isinstance(size, tuple | list) else (size,)
        case _:
            raise InputError(f'the support of {name!r} should read "real" or ("real", 3)')
    if not isinstance(name, str):
        raise InputError(f"a variable's name must be text, not {name!r}")
    require_known("support", [support], _SUPPORTS)
    if not all(isinstance(n, Integral) and not isinstance(n, bool) and int(n) > 0 for n in shape):
        raise InputError(f"the size of {name!r} must be whole numbers of 1 or more")
    variable, shape = _SUPPORTS[support], tuple(map(int, shape))
    if not variable.entrywise and (not shape or (support, shape[-1]) == ("simplex", 1)):
        raise InputError(f'{name!r} needs a size of 2 or more, as in ("{support}", 3)')
    if support == "covariance":
        shape = shape * 2 if len(shape) == 1 else shape
        if shape[-1] != shape[-2]:
            raise InputError(f"the covariance {name!r} must be square, not of shape {shape}")
    if np.prod(shape, dtype=float) > _MOST_NUMBERS:
        raise InputError(f"{name!r} has more than the limit of {_MOST_NUMBERS:,} entries")
    return replace(variable, shape=shape)


def _inside(variable: FreeVariable, values: Array) -> Array:
    inside = np.isfinite(values) & (variable.low <= values) & (values <= variable.high)
    if variable.support == "simplex":
        inside &= np.abs(values.sum(axis=-1, keepdims=True) - 1) <= _CONSTRAINT_TOLERANCE
    if variable.support == "covariance":
        sds = np.sqrt(np.diagonal(values, axis1=-2, axis2=-1))
        correlations = values / sds[..., None] / sds[..., None, :]
        inside &= np.abs(correlations - correlations.mT) <= _CONSTRAINT_TOLERANCE
        inside &= np.linalg.eigvalsh(np.where(inside, correlations, 0))[..., :1, None] > 0
    return inside.all(axis=tuple(range(1, values.ndim)))
