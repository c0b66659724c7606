"""The families that a written claim may name, each with the names of its parameters."""

import inspect
from collections.abc import Callable, Mapping

import numpy as np
from scipy import stats

from analytic.distributions.bounded import Beta, VonMises
from analytic.distributions.normal import LogNormal, Normal, Student
from analytic.distributions.parametric import ScalarLaw
from analytic.distributions.positive import (
    Gamma,
    InverseGamma,
    Pareto,
    RootGamma,
    RootInverseGamma,
)
from analytic.numerics.quiet import quiet
from analytic.spec import Array, Frozen, InputError

#: Makes a SciPy distribution. The names of its arguments are those that a claim must use.
type Form = Callable[..., Frozen]

_BOUNDS = ("lower", "upper")
_ADDS_UP = 1e-9
_MOST_STATES = 250

#: As `derive` prints them. Each may also have the bounds lower and upper.
_CUT: dict[str, type[ScalarLaw]] = {
    law.family: law
    for law in (Normal, LogNormal, Student, Gamma, InverseGamma, Beta, VonMises, Pareto)
}
_SQUARED: dict[str, type[ScalarLaw]] = {law.family: law for law in (RootGamma, RootInverseGamma)}
# Other ways to give the last parameter of one of those.
_INSTEAD: dict[str, dict[str, Callable[[Array], Array]]] = {
    "normal": {"variance": np.sqrt, "precision": lambda precision: precision**-0.5},
    "gamma": {"scale": np.reciprocal},
}


class _Categorical(stats.rv_discrete):  # type: ignore[misc]
    """SciPy's own table cannot differ from entry to entry. There is a shape for each state."""

    def _argcheck(self, *masses: Array) -> Array:
        return np.asarray(sum(masses) > 0)

    def _pmf(self, k: Array, *masses: Array) -> Array:
        return np.asarray(sum(mass * (k == self.a + state) for state, mass in enumerate(masses)))

    def _cdf(self, k: Array, *masses: Array) -> Array:
        return np.asarray(sum(mass * (k >= self.a + state) for state, mass in enumerate(masses)))


def _categorical(values: Array, p: Array) -> Frozen:
    if np.any(p < 0) or np.any(np.abs(p.sum(axis=-1) - 1) > _ADDS_UP):
        raise ValueError("the probabilities must add up to 1")
    if p.ndim == 1:
        return stats.rv_discrete(values=(values, p))()
    values = np.broadcast_to(values, p.shape)
    low, high = values.min(), values.max()
    if np.any(values % 1) or high - low >= _MOST_STATES:
        raise ValueError(f"a vector's values must be whole, and less than {_MOST_STATES} apart")
    masses = [np.sum(p * (values == state), axis=-1) for state in np.arange(low, high + 1)]
    shapes = ", ".join(f"p{state}" for state in range(len(masses)))
    return _Categorical(a=int(low), b=int(high), name="categorical", shapes=shapes)(*masses)


def _dirichlet(alpha: Array) -> Frozen:
    """SciPy has no law of several rows. Each entry's Beta holds all of their parameters."""
    if alpha.ndim > 1:
        return stats.beta(alpha, alpha.sum(axis=-1, keepdims=True) - alpha)
    return stats.dirichlet(alpha)


def _symmetric(matrix: Array) -> Array:
    """SciPy would read one triangle, and never see a slip in the other."""
    if matrix.ndim > 2:
        raise ValueError("a claim can be about one matrix only")
    if matrix.ndim == 1 or not np.allclose(matrix, matrix.T, rtol=_ADDS_UP, atol=0):
        raise ValueError("the matrix must be symmetric")
    return matrix


_OTHERS: dict[str, list[Form]] = {
    "exponential": [lambda rate: stats.expon(scale=1 / rate), lambda scale: stats.expon(0, scale)],
    "uniform": [lambda lower, upper: stats.uniform(lower, upper - lower)],
    "half_normal": [lambda scale: stats.halfnorm(0, scale)],
    "cauchy": [lambda loc, scale: stats.cauchy(loc, scale)],
    "laplace": [lambda loc, scale: stats.laplace(loc, scale)],
    "logistic": [lambda loc, scale: stats.logistic(loc, scale)],
    "chi2": [lambda df: stats.chi2(df)],
    "inverse_chi2": [lambda df, s2: stats.invgamma(df / 2, scale=df * s2 / 2)],
    "weibull": [lambda shape, scale: stats.weibull_min(shape, scale=scale)],
    "bernoulli": [lambda p: stats.bernoulli(p)],
    "binomial": [lambda trials, p: stats.binom(trials, p)],
    "beta_binomial": [lambda trials, alpha, beta: stats.betabinom(trials, alpha, beta)],
    "negative_binomial": [lambda successes, p: stats.nbinom(successes, p)],
    "poisson": [lambda rate: stats.poisson(rate)],
    "categorical": [_categorical],
    "dirichlet": [_dirichlet],
    # SciPy takes a badly scaled matrix for a singular one. The checks refuse one that truly is.
    "multivariate_normal": [
        lambda mean, cov: stats.multivariate_normal(mean, _symmetric(cov), allow_singular=True)
    ],
    "multivariate_t": [
        lambda df, loc, shape: stats.multivariate_t(
            loc, _symmetric(shape), df.item(), allow_singular=True
        )
    ],
    "wishart": [lambda df, scale: stats.wishart(scale=_symmetric(scale), df=df.item())],
    "inverse_wishart": [lambda df, scale: stats.invwishart(scale=_symmetric(scale), df=df.item())],
}

FAMILIES = (*_CUT, *_OTHERS)
#: How many of a variable's last axes one member of the family spans, if any.
OWN_AXES = {
    **dict.fromkeys(("dirichlet", "multivariate_normal", "multivariate_t"), 1),
    **dict.fromkeys(("wishart", "inverse_wishart"), 2),
}


def signatures(family: str) -> list[tuple[str, ...]]:
    """Return each set of parameters by which a member may be given, apart from any bounds."""
    if family in _OTHERS:
        return [tuple(inspect.signature(form).parameters) for form in _OTHERS[family]]
    *first, last = _CUT[family].names
    return [(*first, name) for name in (last, *_INSTEAD.get(family, ()))]


def usage(family: str) -> str:
    return " or ".join(f"{family}({'=, '.join(names)}=)" for names in signatures(family))


def require_parameters(family: str, names: set[str], *, squared: bool) -> None:
    if squared and family not in _SQUARED:
        raise InputError(f"only {' and '.join(_SQUARED)} can be claimed for a square")
    own = names - set(_BOUNDS) if family in _CUT else names
    if own not in map(set, signatures(family)):
        raise InputError(f"write {usage(family)}")


def distribution(family: str, given: Mapping[str, Array], *, squared: bool = False) -> Frozen:
    """With `squared`, return the law of the positive variable whose square is in the family."""
    for name, values in given.items():
        if np.isnan(values).any() or (np.isinf(values).any() and name not in _BOUNDS):
            raise InputError(f"{name} is not a finite number")
    try:
        with quiet():
            if family in _CUT:
                return _cut((_SQUARED if squared else _CUT)[family], given)
            forms = zip(signatures(family), _OTHERS[family], strict=True)
            return next(form for names, form in forms if set(names) == given.keys())(**given)
    except (ValueError, TypeError, IndexError, ArithmeticError) as error:
        raise InputError(f"these are not the parameters of a {family}: {error}") from error


def _cut(kind: type[ScalarLaw], given: Mapping[str, Array]) -> Frozen:
    values = dict(given)
    for name, converted in _INSTEAD.get(kind.family, {}).items():
        if name in values:
            values[kind.names[-1]] = converted(values[name])
    low, high = values.get("lower", np.array(-np.inf)), values.get("upper", np.array(np.inf))
    if kind.power == 2:
        low, high = np.sqrt(np.maximum(low, 0)), np.sqrt(high)
    if kind is Pareto:
        values["minimum"] = low = np.maximum(values["minimum"], low)
    *parameters, low, high = np.broadcast_arrays(*(values[name] for name in kind.names), low, high)
    law = kind(tuple(each[()] for each in parameters), low[()], high[()])
    if not np.all(law.proper & (low < high) & np.isfinite(parameters).all(axis=0)):
        raise ValueError("one is out of its range")
    return law.freeze()
