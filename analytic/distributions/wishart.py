"""The entries of a Wishart or inverse Wishart matrix, one by one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from analytic.distributions.base import Distribution
from analytic.distributions.closed_form import NEAR_INTEGER
from analytic.distributions.normal import Normal, Student
from analytic.distributions.parametric import Parametric
from analytic.distributions.positive import Gamma, InverseGamma
from analytic.spec import Array

# The Normal scores of X_ii that X_ij is averaged over reach this far, in steps of at most this.
_REACH, _STEP = 7.5, 0.1


@dataclass(frozen=True, eq=False)
class WishartEntries(Distribution):
    """`df` has an entry for each matrix of `scale`.

    A diagonal entry is a gamma or an inverse gamma. Given X_ii, the entry X_ij is Normal for a
    Wishart, and X_ii times a Student t for an inverse Wishart.
    """

    df: Array
    scale: Array
    inverted: bool

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        df, scale = np.concatenate([p.df for p in parts]), np.concatenate([p.scale for p in parts])
        return cls(df, scale, parts[0].inverted)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.scale.shape

    def _pairs(self, entry: Array) -> tuple[Array, ...]:
        """Return the degrees of freedom of each entry's 2 x 2 matrix, and that matrix's scale."""
        *matrix, i, j = np.unravel_index(entry, self.shape)
        df = self.df[*matrix] - (self.shape[-1] - 2 if self.inverted else 0)
        return df, *(self.scale[*matrix, a, b] for a, b in ((i, i), (i, j), (j, j))), i == j

    def _diagonal(self, df: Array, scale: Array) -> Parametric:
        if self.inverted:
            return InverseGamma(((df - 1) / 2, scale / 2))
        return Gamma((df / 2, 0.5 / scale))

    def moments(self) -> tuple[Array, Array]:
        df, first, cross, second, diagonal = self._pairs(np.arange(self.size))
        if not self.inverted:
            return df * cross, df * (cross**2 + first * second)
        spread = ((df - 1) * cross**2 + (df - 3) * first * second) / (df - 2) / (df - 3) ** 2
        mean = np.where(df > 3 + NEAR_INTEGER, cross / (df - 3), np.where(diagonal, np.inf, np.nan))
        return mean, np.where(df > 5 + NEAR_INTEGER, spread / (df - 5), np.inf)

    def _averaged(self, read: Callable[[Parametric], Array], entry: Array) -> Array:
        """Average the CDF or density of X_ij given X_ii over X_ii, by the trapezoid rule."""
        df, first, cross, second, diagonal = self._pairs(entry)
        rest = np.where(diagonal, second, second - cross**2 / first)
        # With a high correlation the conditional is narrow, and the steps must be too.
        step = np.clip(np.sqrt(np.min(rest / second, initial=1)) / 3, 1e-3, _STEP)
        scores = np.arange(-_REACH, _REACH, step)
        own, total = self._diagonal(df, first), np.zeros(())
        for score, weight in zip(scores, special.softmax(-(scores**2) / 2), strict=True):
            x = own.at(np.array(score))
            given: Parametric = Normal((x * cross / first, np.sqrt(x * rest)))
            if self.inverted:
                given = Student((df, x * cross / first, x * np.sqrt(rest / first / df)))
            total = total + weight * read(given)
        return np.where(diagonal, read(own), total)

    def cdf_at(self, x: Array, entry: Array) -> Array:
        return self._averaged(lambda given: given.cdf(x), entry)

    def pdf_at(self, x: Array, entry: Array) -> Array:
        return self._averaged(lambda given: given.pdf(x), entry)

    def bracket_at(self, q: Array, entry: Array) -> tuple[Array, Array]:
        df, first, _, second, diagonal = self._pairs(entry)
        exact = self._diagonal(df, first).ppf(q)
        # X_ij is no larger than the geometric mean of X_ii and X_jj.
        bound = self._diagonal(df, np.sqrt(first * second)).at(np.abs(special.ndtri(q)) + 1)
        return np.where(diagonal, exact, -bound), np.where(diagonal, exact, bound)
