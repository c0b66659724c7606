"""A user's function of one point, such as a `log_density` or a conditional."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from analytic.numerics.quiet import quiet
from analytic.spec import Array, InputError
from analytic.spec.density import FreeVariable, Point
from validation.checks.density.claimed import REFUSALS, typed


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


@dataclass(frozen=True, eq=False)
class UserFunction[Value]:
    """`function` gets values of `variables`, and `read` collects the names that it looks up."""

    label: str
    function: Callable[[Point], Value]
    variables: Mapping[str, FreeVariable]
    read: set[str] = field(default_factory=set)

    def argument(self, point: Point) -> Point:
        return typed(
            {n: value for n, value in point.items() if n in self.variables}, self.variables
        )

    def failure(self, error: Exception) -> InputError:
        names = ", ".join(self.variables) or "nothing"
        return InputError(f"{self.label} failed with {error!r}; it gets a dict with {names}")

    def __call__(self, point: Point) -> Value | Exception:
        """Return the value, or the error that refuses a point outside the function's domain."""
        try:
            with quiet():
                return self.function(_Watched(self.argument(point), self.read))
        except REFUSALS as error:
            return error
        except Exception as error:
            raise self.failure(error) from error


def overflows(call: Callable[[], object]) -> bool:
    """Whether `call` runs out of floating point, before it fails in any other way."""
    try:
        with (
            quiet(),
            np.errstate(over="raise", under="raise"),
            special.errstate(overflow="raise", underflow="raise"),
        ):
            call()
    except Exception as error:
        return isinstance(error, OverflowError | FloatingPointError | special.SpecialFunctionError)
    return False
