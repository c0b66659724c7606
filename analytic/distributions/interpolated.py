"""A derived marginal in SciPy's interface, quick enough to test thousands of draws against."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
from scipy.interpolate import PchipInterpolator

from analytic.distributions import concatenated as derived
from analytic.numerics.coordinates import Coordinates
from analytic.spec import Array
from analytic.spec.density import FreeVariable
from validation.laws.marginals import Marginal

_SCORES = np.linspace(-4.5, 4.5, 31)
# A rough mixture places the table's points, and a fine one gives their values.
_ROUGH, _FINE = 32, 4_000
# Up to this many terms in all, the CDF itself is as quick.
_DIRECT = 1e7
# A rough mixture of narrow components has no tails, so further points lie so many times as far out.
_BEYOND = np.array([1.2, 1.5, 2, 3, 6])


@dataclass(frozen=True, eq=False)
class Tabulated:
    """A continuous CDF is interpolated on Normal scores and an unconstrained scale.

    There it is nearly straight, so the table's error is far below what draws can resolve.
    """

    marginal: derived.Marginal
    variable: FreeVariable

    def mean(self) -> Array:
        return self.marginal.mean()

    def support(self) -> tuple[Array, Array]:
        return self.variable.bounds

    def pdf(self, x: Array) -> Array:
        return self.marginal.thinned(10 * _ROUGH).pdf(x)

    def pmf(self, x: Array) -> Array:
        return self.marginal.pdf(x)

    def ppf(self, level: Array) -> Array:
        return self.marginal.ppf(level)

    @cached_property
    def _coordinates(self) -> Coordinates:
        return Coordinates({"x": FreeVariable(self.variable.shape, "box", *self.variable.bounds)})

    def _free(self, x: Array) -> Array:
        return self._coordinates.to_free({"x": x.reshape(-1, *self.variable.shape)})

    @np.errstate(all="ignore")
    def _places(self) -> Array:
        levels = special.ndtr(_SCORES).reshape(-1, *[1] * len(self.variable.shape))
        x = self.marginal.thinned(_ROUGH).ppf(levels)
        low, middle, high = self._free(x[[0, len(x) // 2, -1]])
        tails = middle + np.vstack([np.outer(_BEYOND, end - middle) for end in (low, high)])
        further = self._coordinates.to_points(tails)["x"]
        return np.concatenate([x, np.where(np.isfinite(further), further, x[0])])

    @cached_property
    def _tables(self) -> list[PchipInterpolator]:
        x = self._places()
        fine = self.marginal.thinned(max(_FINE, int(_DIRECT / x.size)))
        scores = special.ndtri(fine.cdf(x)).reshape(len(x), -1)
        tables = []
        for places, values in zip(self._free(x).T, scores.T, strict=True):
            usable = np.isfinite(places + values)
            places, first = np.unique(places[usable], return_index=True)
            tables.append(PchipInterpolator(places, values[usable][first]))
        return tables

    def cdf(self, x: Array) -> Array:
        x = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.variable.shape))
        if self.marginal.discrete or self.marginal.components * x.size < _DIRECT:
            return self.marginal.cdf(x)
        columns = zip(self._tables, self._free(x).T, strict=True)
        scores = [table(np.clip(free, table.x[0], table.x[-1])) for table, free in columns]
        return special.ndtr(np.transpose(scores)).reshape(x.shape)


@dataclass(frozen=True, eq=False)
class TabulatedMarginal(Marginal):
    """A claim whose distribution is `Tabulated`."""

    @property
    def discrete(self) -> bool:
        return bool(self.scipy.marginal.discrete)
