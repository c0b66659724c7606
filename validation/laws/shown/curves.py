"""Each kind of law as `Curves`."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special, stats

from analytic.derivation.effort import OutOfEffort, Stopped
from analytic.distributions.concatenated import Marginal as DerivedMarginal
from analytic.distributions.interpolated import Tabulated
from analytic.numerics import dirichlet
from analytic.numerics.intervals import BetaMixture
from analytic.spec import Array, Frozen
from validation.core.curves import TAILS, Curves
from validation.core.law import Law
from validation.laws import LogitBeta, LogitBetaMixture
from validation.laws.from_scipy import FromScipy, direction
from validation.laws.marginals import Joint, Marginal

# Entries times terms, past which a mixture's quantiles come from so many of its terms.
_MOST_TERMS, _FEWER_TERMS = 1e6, 400
# A density is read off a CDF over this share of the interval.
_STEP = 0.01


@dataclass(frozen=True, eq=False)
class Betas(Curves):
    """The cells of Dirichlet tables. There may be thousands, so this needs no SciPy objects."""

    a: Array
    b: Array
    plain = True

    @classmethod
    def of(cls, weights: Array, cells: Array) -> "Betas":
        return cls(weights.ravel()[cells], dirichlet.rest(weights).ravel()[cells])

    def __call__(self, x: Array, index: int) -> Array:
        return stats.beta.pdf(x, self.a[index], self.b[index])

    def bounds(self, index: int) -> tuple[float, float]:
        return 0.0, 1.0

    def _summarise(self) -> Sequence[Array]:
        total = self.a + self.b
        sd = np.sqrt(self.a * self.b / (total + 1)) / total
        return [self.a / total, sd, *(special.betaincinv(self.a, self.b, q) for q in TAILS)]


@dataclass(frozen=True, eq=False)
class MixedBetas(Curves):
    law: LogitBetaMixture
    plain = True

    def __call__(self, x: Array, index: int) -> Array:
        return self.law.density(x, index)

    def bounds(self, index: int) -> tuple[float, float]:
        return 0.0, 1.0

    def _summarise(self) -> Sequence[Array]:
        cells = []
        for shares, betas in self.law.parts:
            means, sds = Betas(betas.a, betas.b).summary[:2]
            mean, mixture = shares @ means, BetaMixture(shares, betas.a, betas.b)
            sd = np.sqrt(shares @ (sds**2 + (means - mean) ** 2))
            cells.append([mean, sd, *map(mixture.quantile, TAILS)])
        return list(np.transpose(cells))


@dataclass(frozen=True, eq=False)
class SciPyCurves(Curves):
    """A law with SciPy's methods, whose parameters broadcast to `shape`."""

    law: Frozen
    shape: tuple[int, ...] = ()
    discrete: bool = False

    def _flat(self, values: Array | float) -> Array:
        return np.broadcast_to(values, self.shape).ravel()

    def __call__(self, x: Array, index: int) -> Array:
        density = self.law.pmf if self.discrete else self.law.pdf
        heights = density(x.reshape(-1, *[1] * len(self.shape)))
        at = np.unravel_index(index, self.shape or (1,))[: len(self.shape)]
        return np.moveaxis(np.broadcast_to(heights, (len(x), *self.shape)), 0, -1)[at]

    def bounds(self, index: int) -> tuple[float, float]:
        low, high = (self._flat(end)[index] for end in self.law.support())
        return low, high

    def _summarise(self) -> Sequence[Array]:
        with warnings.catch_warnings(action="ignore"):
            low, high = (self._flat(self.law.ppf(level)) for level in TAILS)
            return [*map(self._flat, self._moments(low, high)), low, high]

    def _moments(self, low: Array, high: Array) -> tuple[Array, Array]:
        # SciPy gives a t with one degree of freedom the mean inf, though it has none.
        mean, (least, most) = self.law.mean(), self.law.support()
        undefined = np.isinf(mean) & np.isinf(least) & np.isinf(most)
        return np.where(undefined, np.nan, mean), self.law.std()


class AngleCurves(SciPyCurves):
    """A von Mises law on the turn that is centred on its direction, as its draws are tested."""

    def _moments(self, low: Array, high: Array) -> tuple[Array, Array]:
        centre, reach = direction(self.law), np.minimum(2 * (high - low), np.pi).reshape(self.shape)
        away = np.multiply.outer((np.arange(400) + 0.5) / 400, reach)
        weights = self.law.pdf(centre + away)
        return centre, np.sqrt(np.average(away**2, axis=0, weights=weights))


@dataclass(frozen=True, eq=False)
class DerivedCurves(Curves):
    """Some entries of a derived marginal, counted flat."""

    marginal: DerivedMarginal
    entries: Array
    low: Array | float = -np.inf
    high: Array | float = np.inf
    discrete: bool = False

    def __call__(self, x: Array, index: int) -> Array:
        # A place that is NaN costs nothing.
        places = np.full((len(x), int(np.prod(self.marginal.shape))), np.nan)
        places[:, self.entries[index]] = x
        try:
            heights = self._affordable(len(x)).pdf(places.reshape(-1, *self.marginal.shape))
        except (Stopped, OutOfEffort):
            return np.full(len(x), np.nan)
        return heights.reshape(len(x), -1)[:, self.entries[index]]

    def _affordable(self, count: int) -> DerivedMarginal:
        costly = self.marginal.components * count > _MOST_TERMS
        return self.marginal.thinned(_FEWER_TERMS) if costly else self.marginal

    def _chosen(self, values: Array | float) -> Array:
        return np.broadcast_to(values, self.marginal.shape).ravel()[self.entries]

    def bounds(self, index: int) -> tuple[float, float]:
        return self._chosen(self.low)[index], self._chosen(self.high)[index]

    def _summarise(self) -> Sequence[Array]:
        try:
            ends = [self._affordable(len(self.entries)).ppf(level) for level in TAILS]
        except (Stopped, OutOfEffort):
            ends = [np.full((), np.nan)] * 2
        return [*map(self._chosen, [self.marginal.mean(), self.marginal.std(), *ends])]


class KnownByCdf(Protocol):
    def cdf(self, x: Array) -> Array: ...

    def ppf(self, q: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class CdfCurves(Curves):
    """A continuous law of which only the CDF is known, and so no moments."""

    known: KnownByCdf
    shape: tuple[int, ...]

    def _at(self, function: Callable[[Array], Array], values: Array) -> Array:
        stacked = np.multiply.outer(values, np.ones(self.shape))
        return function(stacked).reshape(len(values), -1)

    def __call__(self, x: Array, index: int) -> Array:
        step = _STEP * np.ptp(self.summary[2:, index])
        below, above = (self._at(self.known.cdf, x + side * step)[:, index] for side in (-1, 1))
        return (above - below) / (2 * step)

    def _summarise(self) -> Sequence[Array]:
        low, high = self._at(self.known.ppf, np.array(TAILS))
        return [np.nan * low, np.nan * low, low, high]


def shown_entries(marginal: Marginal) -> Array:
    """Return the flat indices of the entries that `curves_of` has: of a matrix, its diagonal."""
    index = np.arange(int(np.prod(marginal.shape))).reshape(marginal.shape)
    return np.diag(index) if isinstance(marginal, Joint) and index.ndim == 2 else index.ravel()


def curves_of(marginal: Marginal) -> Curves:
    if isinstance(marginal, Joint):
        return SciPyCurves(marginal.entries, marginal.shape[:1])
    kind = AngleCurves if marginal.circular else SciPyCurves
    return kind(marginal.scipy, marginal.shape, marginal.discrete)


def curves_of_law(law: Law | None) -> Curves | None:
    """Return None for a law that gives no whole distribution."""
    if isinstance(law, LogitBeta):
        return Betas(law.a, law.b)
    if isinstance(law, LogitBetaMixture):
        return MixedBetas(law)
    if not isinstance(law, FromScipy):
        return None
    if isinstance(law.scipy, Tabulated):
        variable = law.scipy.variable
        entries = np.arange(variable.size)
        return DerivedCurves(law.scipy.marginal, entries, *variable.bounds, variable.whole)
    return curves_of(Marginal("", law.scipy, law.shape))
