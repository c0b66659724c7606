"""Distributions of vectors and matrices: a Student t of any scale, and each entry's marginal."""

from dataclasses import dataclass
from math import lgamma, log, pi
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.numerics import dirichlet
from analytic.numerics.logspace import stats
from analytic.spec import Array, Frozen


@dataclass(frozen=True, eq=False)
class MultivariateStudent:
    """Like SciPy's frozen `multivariate_t`, but it accepts a badly scaled shape matrix."""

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


def family_of(joint: Frozen) -> str:
    """Return SciPy's name for a multivariate family."""
    return str(getattr(joint, "family", type(joint).__name__.removesuffix("_frozen")))


def _entries(joint: Frozen) -> tuple[Any, ...] | None:
    """Return SciPy's univariate family, and then its parameters for each entry."""
    match family_of(joint):
        case "dirichlet":
            return stats.beta, joint.alpha, dirichlet.rest(joint.alpha)
        case "dirichlet_multinomial":
            return stats.betabinom, float(joint.n), joint.alpha, dirichlet.rest(joint.alpha)
        case "multivariate_normal":
            return stats.norm, joint.mean, np.sqrt(np.diag(joint.cov))
        case "multivariate_t":
            return stats.t, joint.df, joint.loc, np.sqrt(np.diag(joint.shape))
        case "wishart":
            return stats.gamma, joint.df / 2, 0, 2 * np.diag(joint.scale)
        case "invwishart":
            return stats.invgamma, (joint.df - joint.dim + 1) / 2, 0, np.diag(joint.scale) / 2
    return None


def entries_of(dist: Frozen) -> Frozen:
    """Return the distribution of a vector's entries, of a matrix's diagonal, or of a scalar."""
    found = _entries(dist)
    return found[0](*found[1:]) if found else dist


def each_entry(joint: Frozen) -> list[Frozen]:
    """Return a distribution of its own for each entry of a vector."""
    if not (found := _entries(joint)):
        return [joint]
    return [found[0](*parameters) for parameters in np.broadcast(*found[1:])]
