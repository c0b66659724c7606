"""A derived marginal in SciPy's interface, quick enough to test thousands of draws against."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
from scipy.interpolate import PchipInterpolator

from analytic.derivation import marginal as derived
from analytic.numerics.coordinates import Coordinates
from analytic.spec import Array
from analytic.spec.density import FreeVariable
from validation.laws.marginals import Marginal

_SCORES = np.linspace(-4.5, 4.5, 31)
# A rough mixture places the table's points, and a fine one gives their values.
_ROUGH, _FINE = 32, 4_000
# Up to this many terms in all, the CDF itself is as quick.
_DIRECT = 1e7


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

    def _free(self, x: Array) -> Array:
        box = FreeVariable(self.variable.shape, "box", *self.variable.bounds)
        return Coordinates({"x": box}).to_free({"x": x.reshape(-1, *box.shape)})

    @cached_property
    def _tables(self) -> list[PchipInterpolator]:
        levels = special.ndtr(_SCORES).reshape(-1, *[1] * len(self.variable.shape))
        x = self.marginal.thinned(_ROUGH).ppf(levels)
        scores = special.ndtri(self.marginal.thinned(_FINE).cdf(x)).reshape(len(x), -1)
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
