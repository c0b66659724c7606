"""Data as a book reports them: a count, a mean, a standard deviation and the like."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from analytic.spec.arrays import Array
from analytic.spec.errors import InputError, require_known
from analytic.spec.observations import numbers, require, require_semidefinite

_SIGNED = ("mean", "sum", "mean_log", "sum_log", "sum_cos", "sum_sin", "xty")
_NOT_NEGATIVE = (
    *("n", "sd", "variance", "squares", "max", "counts"),
    *("sd_log", "sum_inverse", "sum_power", "yty"),
)
_MATRICES = ("cov", "xtx")


class Summary:
    """Sufficient statistics by name, which stand for the data wherever a family takes those.

    `sd`, `variance` and `cov` are the sample's, with the divisor n - 1. A family's `summaries`
    list the names that it needs; `mean` may stand for `sum`, `variance` for `sd`, and the reverse.

    Examples
    --------
    >>> from analytic.families import GammaPoisson, Summary
    >>> GammaPoisson(shape=2, rate=0.5).update(Summary(n=3, sum=8)).parameters()
    {'shape': 10.0, 'rate': 3.5}
    """

    def __init__(self, /, **values: ArrayLike) -> None:
        require_known("statistic", values, (*_NOT_NEGATIVE, *_SIGNED, *_MATRICES))
        self.values = {name: numbers(value, name) for name, value in values.items()}
        for name, value in self.values.items():
            if name in _NOT_NEGATIVE:
                require(value >= 0, value, f"{name} must be at least 0")
            if name in _MATRICES:
                require_semidefinite(value, name)

    def __repr__(self) -> str:
        return f"Summary({', '.join(f'{k}={v.tolist()}' for k, v in self.values.items())})"

    @property
    def width(self) -> int:
        """The length of its vectors, or 1 if it has none."""
        return max((len(value) for value in self.values.values() if value.ndim), default=1)

    def read_as(self, forms: Sequence[Sequence[str]], width: int | None) -> dict[str, Array]:
        """Return the values under the names of the form that they fit.

        `width` is the length of the vectors, or None if an observation is one number.
        """
        form = next((form for form in forms if self._fits(form)), None)
        if form is None:
            listed = " or ".join(f"({', '.join(form)})" for form in forms)
            given = ", ".join(self.values)
            raise InputError(f"the summary must give {listed}, and not ({given})")
        for name, value in self.values.items():
            vector = name in ("mean", "sum", "counts", "xty")
            shape = (width,) * (2 if name in _MATRICES else vector) if width else ()
            if value.shape != shape:
                needed = ("one number", f"a list of {width}", f"a {width} by {width} matrix")
                raise InputError(f"{name} must be {needed[len(shape)]}")
        return {name: self._value(name) for name in form}

    def _fits(self, form: Sequence[str]) -> bool:
        def meant(name: str) -> str:
            return {"sum": "mean", "variance": "sd"}.get(name, name)

        return sorted(map(meant, self.values)) == sorted(map(meant, form))

    def _value(self, name: str) -> Array:
        given = self.values
        if name in given:
            return given[name]
        if name == "sd":
            return np.sqrt(given["variance"])
        if not given["n"]:
            raise InputError("a mean needs a positive n")
        return given["mean"] * given["n"] if name == "sum" else given["sum"] / given["n"]
