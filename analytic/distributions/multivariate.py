"""A multivariate Student-t whose entries may differ widely in scale."""

from dataclasses import dataclass
from math import lgamma, log, pi

import numpy as np
from numpy.typing import ArrayLike

from analytic.spec import Array


@dataclass(frozen=True, eq=False)
class MultivariateStudent:
    """Like SciPy's frozen `multivariate_t`, which calls such a shape matrix singular."""

    loc: Array
    shape: Array
    df: float
    family = "multivariate_t"

    @property
    def dim(self) -> int:
        return len(self.loc)

    def logpdf(self, x: ArrayLike) -> Array:
        root, half = np.linalg.cholesky(self.shape), (self.df + self.dim) / 2
        squares = np.sum(np.linalg.solve(root, np.transpose(np.asarray(x) - self.loc)) ** 2, axis=0)
        constant = lgamma(half) - lgamma(self.df / 2) - self.dim / 2 * log(self.df * pi)
        return constant - np.log(np.diag(root)).sum() - half * np.log1p(squares / self.df)

    def pdf(self, x: ArrayLike) -> Array:
        return np.exp(self.logpdf(x))

    def rvs(self, size: int = 1, random_state: np.random.Generator | int | None = None) -> Array:
        rng = np.random.default_rng(random_state)
        normal = rng.normal(size=(size, self.dim)) @ np.linalg.cholesky(self.shape).T
        draws = self.loc + normal / np.sqrt(rng.chisquare(self.df, (size, 1)) / self.df)
        return draws[0] if size == 1 else draws
