"""SciPy distributions from parameters that a user wrote. Impossible ones raise a ValueError."""

import numpy as np
from scipy import stats

from analytic.distributions.parametric import Parametric
from analytic.distributions.positive import Pareto
from analytic.spec import Array, Frozen

# Printed probabilities add up to 1, and a printed matrix is symmetric, to within this.
_PRINTED = 1e-9
_MOST_STATES = 250


def of_kind(
    kind: type[Parametric],
    lower: Array | float = -np.inf,
    upper: Array | float = np.inf,
    **given: Array,
) -> Frozen:
    if kind.power == 2:
        lower, upper = np.sqrt(np.maximum(lower, 0)), np.sqrt(upper)
    if kind is Pareto:
        given["minimum"] = lower = np.maximum(given["minimum"], lower)
    *parameters, low, high = np.broadcast_arrays(*(given[n] for n in kind.names), lower, upper)
    member = kind(tuple(each[()] for each in parameters), low[()], high[()])
    if not np.all(member.proper & (low < high) & np.isfinite(parameters).all(axis=0)):
        raise ValueError("one is out of its range")
    return member.freeze()


class _TablePerEntry(stats.rv_discrete):  # type: ignore[misc]
    """SciPy's own table cannot differ from entry to entry. There is a shape for each state."""

    def _argcheck(self, *masses: Array) -> Array:
        return np.asarray(sum(masses) > 0)

    def _pmf(self, k: Array, *masses: Array) -> Array:
        return np.asarray(sum(mass * (k == self.a + state) for state, mass in enumerate(masses)))

    def _cdf(self, k: Array, *masses: Array) -> Array:
        return np.asarray(sum(mass * (k >= self.a + state) for state, mass in enumerate(masses)))


def categorical(values: Array, p: Array) -> Frozen:
    if np.any(p < 0) or np.any(np.abs(p.sum(axis=-1) - 1) > _PRINTED):
        raise ValueError("the probabilities must add up to 1")
    if p.ndim == 1:
        return stats.rv_discrete(values=(values, p))()
    values = np.broadcast_to(values, p.shape)
    low, high = values.min(), values.max()
    if np.any(values % 1) or high - low >= _MOST_STATES:
        raise ValueError(f"a vector's values must be whole, and less than {_MOST_STATES} apart")
    masses = [np.sum(p * (values == state), axis=-1) for state in np.arange(low, high + 1)]
    shapes = ", ".join(f"p{state}" for state in range(len(masses)))
    return _TablePerEntry(a=int(low), b=int(high), name="categorical", shapes=shapes)(*masses)


def dirichlet(alpha: Array) -> Frozen:
    """SciPy has no distribution of several rows. Each entry's Beta holds all their parameters."""
    if alpha.ndim > 1:
        return stats.beta(alpha, alpha.sum(axis=-1, keepdims=True) - alpha)
    return stats.dirichlet(alpha)


def _symmetric(matrix: Array) -> Array:
    """SciPy would read one triangle, and never see a slip in the other."""
    if matrix.ndim > 2:
        raise ValueError("a claim can be about one matrix only")
    if matrix.ndim == 1 or not np.allclose(matrix, matrix.T, rtol=_PRINTED, atol=0):
        raise ValueError("the matrix must be symmetric")
    return matrix


def multivariate_normal(mean: Array, cov: Array) -> Frozen:
    # SciPy takes a badly scaled matrix for a singular one. The checks refuse one that truly is.
    return stats.multivariate_normal(mean, _symmetric(cov), allow_singular=True)


def multivariate_t(df: Array, loc: Array, shape: Array) -> Frozen:
    return stats.multivariate_t(loc, _symmetric(shape), df.item(), allow_singular=True)


def wishart(df: Array, scale: Array) -> Frozen:
    return stats.wishart(scale=_symmetric(scale), df=df.item())


def inverse_wishart(df: Array, scale: Array) -> Frozen:
    return stats.invwishart(scale=_symmetric(scale), df=df.item())
