"""What the multivariate families imply: projections, independent parts and supports.

A joint distribution is tested by turning draws into parts that should be independent and uniform
(Rosenblatt, 1952): each entry given the earlier ones, or a matrix's Bartlett factors.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
from scipy import linalg, special, stats

from analytic.distributions.families import spread_of
from analytic.spec import Array, Frozen

_ALL_PROJECTIONS_UP_TO = 12


@dataclass(frozen=True)
class Parts:
    """`levels` maps a draw to independent uniforms. If `paired`, their correlations are tested."""

    labels: list[str]
    levels: Callable[[Array], Array]
    paired: bool


def directions(spread: Array) -> tuple[list[str], Array]:
    """Return the axes, then standardised sums and differences of pairs, which show correlation."""
    size = len(spread)
    axes = np.eye(size)
    scaled = axes / np.sqrt(np.diag(spread))
    pairs = (
        combinations(range(size), 2) if size <= _ALL_PROJECTIONS_UP_TO else pairwise(range(size))
    )
    mixed = {
        f"{i} {symbol} {j}": scaled[i] + sign * scaled[j]
        for i, j in pairs
        for symbol, sign in (("+", 1), ("-", -1))
    }
    return list(mixed), np.array([*axes, *mixed.values()])


def projected(family: str, dist: Frozen, along: Array) -> Frozen:
    """Return the distribution of a vector's product, or a quadratic form, with each row."""
    variances = np.einsum("ki,ij,kj->k", along, np.asarray(spread_of(family, dist)), along)
    if family == "invwishart":
        return stats.invgamma((dist.df - dist.dim + 1) / 2, scale=variances / 2)
    if family == "wishart":
        return stats.gamma(dist.df / 2, scale=2 * variances)
    if family == "multivariate_t":
        return stats.t(dist.df, along @ dist.loc, np.sqrt(variances))
    return stats.norm(along @ dist.mean, np.sqrt(variances))


def outside(family: str, values: Array, reach: Array) -> Array:
    """Flag the draws that are off the simplex, or no covariance matrix, by more than `reach`."""
    if family == "dirichlet":
        negative = (values + reach < 0).any(axis=-1)
        return np.asarray(negative | (np.abs(values.sum(axis=-1) - 1) > reach.sum(axis=-1)))
    sizes = np.sqrt(np.abs(np.einsum("...ii->...i", values)) + np.einsum("...ii->...i", reach))
    units = sizes[..., None] * sizes[..., None, :]
    standard, slack = np.nan_to_num(values / units), np.nan_to_num(reach / units)
    lopsided = np.abs(standard - standard.mT) > slack + slack.mT
    # No eigenvalue moves by more than the norm of the change (Weyl).
    negative = np.linalg.eigvalsh(standard)[..., 0] < -np.linalg.norm(slack, axis=(-2, -1))
    return np.asarray(lopsided.any(axis=(-2, -1)) | negative)


def independent_parts(family: str, dist: Frozen) -> Parts:
    if family == "dirichlet":
        labels = [f"entry {k} given those before" for k in range(len(dist.alpha) - 1)]
        return Parts(labels, lambda values: _broken_sticks(dist.alpha, values), paired=True)
    root = np.linalg.cholesky(np.asarray(spread_of(family, dist)))
    whitener = linalg.solve_triangular(root, np.eye(dist.dim), lower=True)
    if "wishart" in family:
        rows, columns = np.tril_indices(dist.dim)
        labels = [f"Bartlett factor {i}, {j}" for i, j in zip(rows, columns, strict=True)]

        def factors(values: Array) -> Array:
            return _bartlett(
                whitener @ values @ whitener.T, dist.df, inverse=family == "invwishart"
            )

        return Parts(labels, factors, paired=False)
    centre, df = (dist.loc, dist.df) if family == "multivariate_t" else (dist.mean, np.inf)
    labels = [f"entry {k} given those before" for k in range(dist.dim)]
    return Parts(labels, lambda x: _conditionals((x - centre) @ whitener.T, df), paired=True)


def _broken_sticks(alpha: Array, values: Array) -> Array:
    """Each entry's share of what the earlier ones leave is a Beta."""
    values = np.maximum(values, 0)
    taken, left = values[..., :-1], np.cumsum(values[..., :0:-1], axis=-1)[..., ::-1]
    first, later = alpha[:-1], np.cumsum(alpha[:0:-1])[::-1]
    # The smaller share has all its digits.
    small = taken < left
    share = np.minimum(taken, left) / (taken + left)
    tail = special.betainc(np.where(small, first, later), np.where(small, later, first), share)
    return np.where(small, tail, 1 - tail)


def _conditionals(white: Array, df: float) -> Array:
    """Given the earlier entries, a Student-t has more degrees of freedom and another scale."""
    if np.isinf(df):
        return np.asarray(special.ndtr(white))
    earlier = np.zeros_like(white)
    earlier[..., 1:] = np.cumsum(white[..., :-1] ** 2, axis=-1)
    freedom = df + np.arange(white.shape[-1])
    return np.asarray(special.stdtr(freedom, white * np.sqrt(freedom / (df + earlier))))


def _bartlett(white: Array, df: float, *, inverse: bool) -> Array:
    """A standard Wishart's Cholesky factor has independent entries: chi or, below, Normal."""
    size = white.shape[-1]
    factor, freedom = _cholesky(white), df - np.arange(size)
    if inverse:
        # Transposed and read backwards, the inverse of the factor is a factor of the inverse.
        factor, freedom = np.linalg.inv(factor), freedom[::-1]
    rows, columns = np.tril_indices(size)
    levels = special.ndtr(factor[..., rows, columns])
    levels[..., rows == columns] = special.chdtr(freedom, np.einsum("...ii->...i", factor) ** 2)
    return np.asarray(levels)


def _cholesky(matrices: Array) -> Array:
    """Like NumPy's, but a matrix that rounding left singular gives NaN, and spares the others."""
    factor = np.zeros_like(matrices)
    for k in range(matrices.shape[-1]):
        column = matrices[..., k:, k] - np.matvec(factor[..., k:, :k], factor[..., k, :k])
        pivot = column[..., :1]
        factor[..., k:, k] = column / np.sqrt(np.where(pivot > 0, pivot, np.nan))
    return factor
