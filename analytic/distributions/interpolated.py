"""A costly CDF as a table, quick enough to test thousands of draws against."""

from functools import cached_property

import numpy as np
from scipy import special
from scipy.interpolate import PchipInterpolator

from analytic.distributions.base import Concatenated, Distribution
from analytic.numerics.coordinates import Coordinates
from analytic.spec import Array
from analytic.spec.density import FreeVariable

_SCORES = np.linspace(-4.5, 4.5, 31)
# A mixture of few terms chooses the table's knots, and one of many gives their values.
_FEW_TERMS, _MANY_TERMS = 32, 4_000
# Up to this many terms in all, the CDF itself is as quick.
_DIRECT = 1e7
# A few narrow components have no tails, so further knots lie at these multiples of the outermost.
_TAIL_MULTIPLES = np.array([1.2, 1.5, 2, 3, 6])


class Interpolated(Concatenated):
    """The distribution `exact` of a `variable`, with its CDF from a table where that is quicker.

    A continuous CDF is a monotone cubic spline (Fritsch and Carlson, 1980) from an unconstrained
    scale to Normal scores. There it is nearly straight, so draws cannot resolve its error.
    """

    def __init__(self, exact: Distribution, variable: FreeVariable) -> None:
        super().__init__(exact.shape, [(np.arange(exact.size), exact)])
        self.exact, self._variable, self._bounds = exact, variable, variable.bounds
        self._coordinates = Coordinates({"x": FreeVariable(exact.shape, "box", *self._bounds)})

    def support(self) -> tuple[Array, Array]:
        return self._bounds

    def thinned(self, count: int) -> Distribution:
        return Interpolated(self.exact.thinned(count), self._variable)

    def _unconstrained(self, x: Array) -> Array:
        return self._coordinates.to_free({"x": x.reshape(-1, *self.shape)})

    def _knots(self) -> Array:
        x = self.exact.thinned(_FEW_TERMS).ppf(
            special.ndtr(_SCORES).reshape(-1, *[1] * len(self.shape))
        )
        low, middle, high = self._unconstrained(x[[0, len(x) // 2, -1]])
        tails = middle + np.vstack([np.outer(_TAIL_MULTIPLES, end - middle) for end in (low, high)])
        further = self._coordinates.to_points(tails)["x"]
        return np.concatenate([x, np.where(np.isfinite(further), further, x[0])])

    @cached_property
    def _splines(self) -> list[PchipInterpolator]:
        x = self._knots()
        fine = self.exact.thinned(max(_MANY_TERMS, int(_DIRECT / x.size)))
        scores = special.ndtri(fine.cdf(x)).reshape(len(x), -1)
        splines = []
        for knots, values in zip(self._unconstrained(x).T, scores.T, strict=True):
            usable = np.isfinite(knots + values)
            knots, first = np.unique(knots[usable], return_index=True)
            splines.append(PchipInterpolator(knots, values[usable][first]))
        return splines

    def cdf_at(self, x: Array, entry: Array) -> Array:
        x, entry = np.broadcast_arrays(x, entry)
        if self.discrete or self.exact.terms * x.size < _DIRECT:
            return self.exact.cdf_at(x, entry)
        scores = np.zeros(x.shape)
        for one in np.unique(entry):
            own, spline = entry == one, self._splines[one]
            bounds = (np.ravel(bound)[one] for bound in self._bounds)
            free = Coordinates({"x": FreeVariable((), "box", *bounds)}).to_free({"x": x[own]})
            scores[own] = spline(np.clip(free[:, 0], spline.x[0], spline.x[-1]))
        return special.ndtr(scores)
