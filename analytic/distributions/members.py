"""The member of a named family that has the parameters which a user wrote, as SciPy has it."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import stats

from analytic.distributions.bounded import Beta, VonMises
from analytic.distributions.families import BOUNDS, NamedFamily
from analytic.distributions.normal import LogNormal, Normal, Student
from analytic.distributions.parametric import Parametric
from analytic.distributions.positive import GAMMAS, Pareto
from analytic.numerics.dirichlet import rest
from analytic.numerics.quiet import quiet
from analytic.spec import Array, Frozen, InputError

# Printed probabilities add up to 1, and a printed matrix is symmetric, to within this.
_PRINTED = 1e-9
_MOST_STATES = 250


def named_member(
    family: NamedFamily, given: Mapping[str, Array], *, squared: bool = False, of_exp: bool = False
) -> Frozen:
    """Return SciPy's frozen distribution for a family and the parameters `given` by name.

    With `squared` or `of_exp`, the family is that of the variable's square or exponential, and the
    result is still the distribution of the variable itself.
    """
    for name, values in given.items():
        if np.isnan(values).any() or (np.isinf(values).any() and name not in BOUNDS):
            raise InputError(f"{name} is not a finite number")
    usual = {name: values for name, values in given.items() if name not in family.powers}
    try:
        with quiet():
            for name in family.powers.keys() & given.keys():
                usual[family.names[-1]] = given[name] ** (1 / family.powers[name])
            if kind := _KINDS.get((family.name, 2 if squared else 1, of_exp)):
                return _of_kind(kind, *(usual.pop(name) for name in family.names), **usual)
            if family.name in _MAKERS:
                return _MAKERS[family.name](**usual)
            where = family.parameters.items()
            return getattr(stats, family.scipy)(
                **{p.key: usual[n] ** (1 / p.power) for n, p in where}
            )
    except (ValueError, TypeError, IndexError, ArithmeticError) as error:
        raise InputError(f"these are not the parameters of a {family.name}: {error}") from error


def _of_kind(
    kind: type[Parametric],
    *given: Array,
    lower: Array | float = -np.inf,
    upper: Array | float = np.inf,
) -> Frozen:
    if kind.power == 2 and not kind.of_exp:
        lower, upper = np.sqrt(np.maximum(lower, 0)), np.sqrt(upper)
    if kind is Pareto:
        lower = np.maximum(given[1], lower)
        given = given[0], lower
    *parameters, low, high = np.broadcast_arrays(*given, lower, upper)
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


def _categorical(values: Array, p: Array) -> Frozen:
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


def _dirichlet(alpha: Array) -> Frozen:
    """SciPy has no distribution of several rows. Each entry's Beta holds all their parameters."""
    if alpha.ndim > 1:
        return stats.beta(alpha, rest(alpha))
    return stats.dirichlet(alpha)


def _symmetric(matrix: Array) -> Array:
    """SciPy would read one triangle, and never see a slip in the other."""
    if matrix.ndim > 2:
        raise ValueError("a claim can be about one matrix only")
    if matrix.ndim == 1 or not np.allclose(matrix, matrix.T, rtol=_PRINTED, atol=0):
        raise ValueError("the matrix must be symmetric")
    return matrix


_OWN = (Normal, LogNormal, Student, Beta, VonMises, Pareto, *GAMMAS)
#: Our own classes, which can be truncated: by the family, and the function of the variable in it.
_KINDS = {(kind.family, kind.power, kind.of_exp): kind for kind in _OWN}
#: The other families whose parameters are not just powers of SciPy's. SciPy takes a badly scaled
#: matrix for a singular one, so those are allowed here. The checks refuse one that truly is.
_MAKERS: dict[str, Callable[..., Frozen]] = {
    "uniform": lambda lower, upper: stats.uniform(lower, upper - lower),
    "inverse_chi2": lambda df, s2: stats.invgamma(df / 2, scale=df * s2 / 2),
    "categorical": _categorical,
    "dirichlet": _dirichlet,
    "multivariate_normal": lambda mean, cov: stats.multivariate_normal(
        mean, _symmetric(cov), allow_singular=True
    ),
    "multivariate_t": lambda df, loc, shape: stats.multivariate_t(
        loc, _symmetric(shape), df.item(), allow_singular=True
    ),
    "wishart": lambda df, scale: stats.wishart(scale=_symmetric(scale), df=df.item()),
    "inverse_wishart": lambda df, scale: stats.invwishart(scale=_symmetric(scale), df=df.item()),
}
