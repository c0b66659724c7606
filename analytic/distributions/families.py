"""One record for each family that has a name: its parameters, and what SciPy calls them.

Parsing a claim, printing a posterior, fitting and the diagnosis of a slip all read these.
"""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import stats

from analytic.distributions import members
from analytic.distributions.bounded import Beta, VonMises
from analytic.distributions.normal import LogNormal, Normal, Student
from analytic.distributions.parametric import Parametric
from analytic.distributions.positive import Gamma, InverseGamma, Pareto, RootGamma, RootInverseGamma
from analytic.numerics.quiet import quiet
from analytic.spec import Array, Frozen, InputError

type Parameters = Mapping[str, Array | float]

BOUNDS = ("lower", "upper")


class SciPyParameter(NamedTuple):
    """The SciPy parameter that sets one of ours, and how to get ours if the two differ."""

    key: str
    convert: Callable[[Parameters], Array | float] | None = None

    def read(self, scipys: Parameters) -> Array:
        return np.asarray(self.convert(scipys) if self.convert else scipys[self.key], float)

    def __pow__(self, exponent: float) -> "SciPyParameter":
        return SciPyParameter(self.key, lambda scipys: np.power(self.read(scipys), float(exponent)))


@dataclass(frozen=True, eq=False)
class NamedFamily:
    """A family as a statistician writes it.

    Attributes
    ----------
    make
        From the parameters, by name, to a SciPy distribution.
    in_scipy
        For each of SciPy's families that it can be, the usual one first: where each parameter is.
    powers
        Other ways to give the last parameter: a variance is the sd to the power 2.
    kinds
        Our own class, and that of a variable whose square is in the family. These can be truncated.
    axes
        How many of a variable's last axes one member spans.
    location, spread
        The parameter that shifts a member, and the scale or matrix that its error is measured by.
    """

    name: str
    make: Callable[..., Frozen]
    in_scipy: Mapping[str, Sequence[SciPyParameter]] = field(default_factory=dict)
    powers: Mapping[str, float] = field(default_factory=dict)
    kinds: Sequence[type[Parametric]] = ()
    axes: int = 0
    location: str | None = None
    spread: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.kinds[0].names if self.kinds else tuple(inspect.signature(self.make).parameters)

    @property
    def signatures(self) -> list[tuple[str, ...]]:
        """Each set of parameters by which a member may be given, apart from any bounds."""
        *first, last = self.names
        return [(*first, name) for name in (last, *self.powers)]

    @property
    def usage(self) -> str:
        return " or ".join(f"{self.name}({'=, '.join(names)}=)" for names in self.signatures)

    def parameters_in(self, scipy_name: str) -> dict[str, SciPyParameter]:
        """Return where one of SciPy's families has each parameter, the usual ones first."""
        usual = self.in_scipy[scipy_name]
        others = {name: usual[-1] ** power for name, power in self.powers.items()}
        return dict(zip(self.names, usual, strict=True)) | others

    def require_parameters(self, names: set[str], *, squared: bool) -> None:
        if squared and len(self.kinds) < 2:
            squares = [family.name for family in FAMILIES.values() if len(family.kinds) > 1]
            raise InputError(f"only {' and '.join(squares)} can be claimed for a square")
        if names - set(BOUNDS if self.kinds else ()) not in map(set, self.signatures):
            raise InputError(f"write {self.usage}")

    def member(self, given: Mapping[str, Array], *, squared: bool = False) -> Frozen:
        """With `squared`, it is of the positive variable whose square is in the family."""
        for name, values in given.items():
            if np.isnan(values).any() or (np.isinf(values).any() and name not in BOUNDS):
                raise InputError(f"{name} is not a finite number")
        usual = {name: values for name, values in given.items() if name not in self.powers}
        try:
            with quiet():
                for name in self.powers.keys() & given.keys():
                    usual[self.names[-1]] = given[name] ** (1 / self.powers[name])
                return members.of_kind(self.kinds[1], **usual) if squared else self.make(**usual)
        except (ValueError, TypeError, IndexError, ArithmeticError) as error:
            raise InputError(f"these are not the parameters of a {self.name}: {error}") from error


def _own(
    *kinds: type[Parametric],
    in_scipy: Mapping[str, Sequence[SciPyParameter]],
    powers: Mapping[str, float] | None = None,
    location: str | None = None,
) -> NamedFamily:
    kind = kinds[0]
    # A truncated member's shapes end in _, to differ from SciPy's own loc and scale.
    truncated = {f"truncated {kind.family}": [SciPyParameter(f"{name}_") for name in kind.names]}
    # An angle has no scale but the radian.
    spread = kind.names[-1] if location and kind is not VonMises else None
    make, spelled = partial(members.of_kind, kind), {**in_scipy, **truncated}
    return NamedFamily(kind.family, make, spelled, powers or {}, kinds, 0, location, spread)


_A, _B, _N, _P, _DF, _LOC, _SCALE = map(SciPyParameter, ("a", "b", "n", "p", "df", "loc", "scale"))

_RECORDS = [
    _own(
        Normal,
        in_scipy={"norm": [_LOC, _SCALE], "truncnorm": [_LOC, _SCALE]},
        powers={"variance": 2, "precision": -2},
        location="mean",
    ),
    _own(
        LogNormal,
        in_scipy={
            "lognorm": [SciPyParameter("scale", lambda p: np.log(p["scale"])), SciPyParameter("s")]
        },
        location="meanlog",
    ),
    _own(Student, in_scipy={"t": [_DF, _LOC, _SCALE]}, location="loc"),
    _own(
        Gamma,
        RootGamma,
        in_scipy={"gamma": [_A, _SCALE**-1], "gengamma": [_A, _SCALE**-2]},
        powers={"scale": -1},
    ),
    _own(
        InverseGamma,
        RootInverseGamma,
        in_scipy={"invgamma": [_A, _SCALE], "gengamma": [_A, _SCALE**2]},
    ),
    _own(Beta, in_scipy={"beta": [_A, _B]}),
    _own(VonMises, in_scipy={"vonmises": [_LOC, SciPyParameter("kappa")]}, location="direction"),
    _own(Pareto, in_scipy={"pareto": [_B, _SCALE]}),
    NamedFamily(
        "exponential",
        lambda rate: stats.expon(scale=1 / rate),
        {"expon": [_SCALE**-1]},
        powers={"scale": -1},
    ),
    NamedFamily(
        "uniform",
        lambda lower, upper: stats.uniform(lower, upper - lower),
        {"uniform": [_LOC, SciPyParameter("scale", lambda p: p["loc"] + p["scale"])]},
    ),
    NamedFamily("half_normal", lambda scale: stats.halfnorm(0, scale), {"halfnorm": [_SCALE]}),
    NamedFamily("cauchy", lambda loc, scale: stats.cauchy(loc, scale), {"cauchy": [_LOC, _SCALE]}),
    NamedFamily(
        "laplace", lambda loc, scale: stats.laplace(loc, scale), {"laplace": [_LOC, _SCALE]}
    ),
    NamedFamily(
        "logistic", lambda loc, scale: stats.logistic(loc, scale), {"logistic": [_LOC, _SCALE]}
    ),
    NamedFamily("chi2", lambda df: stats.chi2(df), {"chi2": [_DF]}),
    NamedFamily(
        "inverse_chi2",
        lambda df, s2: stats.invgamma(df / 2, scale=df * s2 / 2),
        {
            "invgamma": [
                SciPyParameter("a", lambda p: 2 * p["a"]),
                SciPyParameter("scale", lambda p: p["scale"] / p["a"]),
            ]
        },
    ),
    NamedFamily(
        "weibull",
        lambda shape, scale: stats.weibull_min(shape, scale=scale),
        {"weibull_min": [SciPyParameter("c"), _SCALE]},
    ),
    NamedFamily("bernoulli", lambda p: stats.bernoulli(p), {"bernoulli": [_P]}),
    NamedFamily("binomial", lambda trials, p: stats.binom(trials, p), {"binom": [_N, _P]}),
    NamedFamily(
        "beta_binomial",
        lambda trials, alpha, beta: stats.betabinom(trials, alpha, beta),
        {"betabinom": [_N, _A, _B]},
    ),
    NamedFamily(
        "negative_binomial", lambda successes, p: stats.nbinom(successes, p), {"nbinom": [_N, _P]}
    ),
    NamedFamily("poisson", lambda rate: stats.poisson(rate), {"poisson": [SciPyParameter("mu")]}),
    NamedFamily("categorical", members.categorical),
    NamedFamily("dirichlet", members.dirichlet, {"dirichlet": [SciPyParameter("alpha")]}, axes=1),
    NamedFamily(
        "multivariate_normal",
        members.multivariate_normal,
        {"multivariate_normal": [SciPyParameter("mean"), SciPyParameter("cov")]},
        axes=1,
        location="mean",
        spread="cov",
    ),
    NamedFamily(
        "multivariate_t",
        members.multivariate_t,
        {"multivariate_t": [_DF, _LOC, SciPyParameter("shape")]},
        axes=1,
        location="loc",
        spread="shape",
    ),
    NamedFamily("wishart", members.wishart, {"wishart": [_DF, _SCALE]}, axes=2, spread="scale"),
    NamedFamily(
        "inverse_wishart",
        members.inverse_wishart,
        {"invwishart": [_DF, _SCALE]},
        axes=2,
        spread="scale",
    ),
]
FAMILIES = {family.name: family for family in _RECORDS}


def usual_family(scipy_name: str) -> NamedFamily | None:
    """Return the family that one of SciPy's plainly is: a truncated Normal is no Normal."""
    return next((each for each in _RECORDS if [*each.in_scipy][:1] == [scipy_name]), None)


def spread_of(scipy_name: str, scipy: Frozen) -> Array | None:
    """Return the matrix of a multivariate distribution, if it has one."""
    family = usual_family(scipy_name)
    return (
        np.asarray(getattr(scipy, family.spread))
        if family and family.axes and family.spread
        else None
    )


def parameter_for(
    scipy_name: str, key: str, written: Collection[str]
) -> tuple[str, SciPyParameter]:
    """Return the parameter among those `written` that SciPy's `key` sets, or else `key` itself."""
    # Where SciPy says a or b, everybody else says shape.
    for family in (each for each in _RECORDS if scipy_name in each.in_scipy):
        for name, parameter in family.parameters_in(scipy_name).items():
            if parameter.key == key and name in (written or ("shape",)):
                return name, parameter
    return key.removesuffix("_"), SciPyParameter(key)
