"""One record for each family that has a name: its parameters, and what SciPy calls them.

Parsing a claim, printing a posterior, fitting and the diagnosis of a slip all read these.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from analytic.spec import Array, Frozen, InputError

type Parameters = Mapping[str, Array | float]

BOUNDS = ("lower", "upper")


@dataclass(frozen=True)
class SciPyParameter:
    """One of ours is SciPy's `key` to a `power`, or what `convert` makes of all of SciPy's."""

    key: str
    convert: Callable[[Parameters], Array | float] | None = None
    power: float = 1.0

    def read(self, scipys: Parameters) -> Array:
        values = np.asarray(self.convert(scipys) if self.convert else scipys[self.key], float)
        return np.asarray(values**self.power)

    def __pow__(self, exponent: float) -> "SciPyParameter":
        return replace(self, power=self.power * exponent)


@dataclass(frozen=True, eq=False)
class NamedFamily:
    """A family as a statistician writes it.

    Attributes
    ----------
    scipy, parameters
        SciPy's name for it, and where that has each parameter.
    powers
        Other ways to give the last parameter: a variance is the sd to the power 2.
    truncates
        Whether a member may be given bounds.
    of_square
        If a variable's square may be in the family, where SciPy's ``gengamma`` has the parameters.
    axes
        How many of a variable's last axes one member spans.
    location, spread
        The parameter that shifts a member, and the scale or matrix that its error is measured by.
    """

    name: str
    scipy: str
    parameters: Mapping[str, SciPyParameter]
    powers: Mapping[str, float] = field(default_factory=dict)
    truncates: bool = False
    of_square: Sequence[SciPyParameter] = ()
    axes: int = 0
    location: str | None = None
    spread: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.parameters)

    @property
    def signatures(self) -> list[tuple[str, ...]]:
        """Each set of parameters by which a member may be given, apart from any bounds."""
        *first, last = self.names
        return [(*first, name) for name in (last, *self.powers)]

    @property
    def usage(self) -> str:
        return " or ".join(f"{self.name}({'=, '.join(names)}=)" for names in self.signatures)

    def parameters_in(self, scipy_name: str) -> dict[str, SciPyParameter]:
        """Return where one of SciPy's families has each parameter, if it can be this family."""
        usual = {
            "gengamma": self.of_square,
            # A truncated member's shapes end in _, to differ from SciPy's own loc and scale.
            f"truncated {self.name}": [SciPyParameter(f"{name}_") for name in self.names],
            self.scipy: [*self.parameters.values()],
        }.get("norm" if scipy_name == "truncnorm" else scipy_name)
        if not usual:
            return {}
        others = {name: usual[-1] ** power for name, power in self.powers.items()}
        return dict(zip(self.names, usual, strict=True)) | others

    def require_parameters(self, names: set[str], *, squared: bool) -> None:
        if squared and not self.of_square:
            squares = [family.name for family in FAMILIES.values() if family.of_square]
            raise InputError(f"only {' and '.join(squares)} can be claimed for a square")
        if names - set(BOUNDS if self.truncates else ()) not in map(set, self.signatures):
            raise InputError(f"write {self.usage}")


def _same(*keys: str) -> dict[str, SciPyParameter]:
    """Return parameters that have SciPy's own names."""
    return {key: SciPyParameter(key) for key in keys}


_A, _B, _C, _N, _P, _S = map(SciPyParameter, "abcnps")
_LOC, _SCALE, _MU, _KAPPA = map(SciPyParameter, ("loc", "scale", "mu", "kappa"))
_LOG_SCALE = SciPyParameter("scale", lambda p: np.log(p["scale"]))
_UPPER = SciPyParameter("scale", lambda p: p["loc"] + p["scale"])
_TWICE_A = SciPyParameter("a", lambda p: 2 * p["a"])
_SCALE_OVER_A = SciPyParameter("scale", lambda p: p["scale"] / p["a"])

_TRUNCATING = [
    NamedFamily(
        "normal",
        "norm",
        {"mean": _LOC, "sd": _SCALE},
        powers={"variance": 2, "precision": -2},
        location="mean",
        spread="sd",
    ),
    NamedFamily(
        "lognormal",
        "lognorm",
        {"meanlog": _LOG_SCALE, "sdlog": _S},
        location="meanlog",
        spread="sdlog",
    ),
    NamedFamily("t", "t", _same("df", "loc", "scale"), location="loc", spread="scale"),
    NamedFamily(
        "gamma",
        "gamma",
        {"shape": _A, "rate": _SCALE**-1},
        {"scale": -1},
        of_square=[_A, _SCALE**-2],
    ),
    NamedFamily(
        "inverse_gamma", "invgamma", {"shape": _A, "scale": _SCALE}, of_square=[_A, _SCALE**2]
    ),
    NamedFamily("beta", "beta", {"alpha": _A, "beta": _B}),
    NamedFamily(
        "vonmises", "vonmises", {"direction": _LOC, "concentration": _KAPPA}, location="direction"
    ),
    NamedFamily("pareto", "pareto", {"shape": _B, "minimum": _SCALE}),
]
_RECORDS = [
    *(replace(family, truncates=True) for family in _TRUNCATING),
    NamedFamily("exponential", "expon", {"rate": _SCALE**-1}, {"scale": -1}),
    NamedFamily("uniform", "uniform", {"lower": _LOC, "upper": _UPPER}),
    NamedFamily("half_normal", "halfnorm", _same("scale")),
    NamedFamily("cauchy", "cauchy", _same("loc", "scale")),
    NamedFamily("laplace", "laplace", _same("loc", "scale")),
    NamedFamily("logistic", "logistic", _same("loc", "scale")),
    NamedFamily("chi2", "chi2", _same("df")),
    NamedFamily("inverse_chi2", "invgamma", {"df": _TWICE_A, "s2": _SCALE_OVER_A}),
    NamedFamily("weibull", "weibull_min", {"shape": _C, "scale": _SCALE}),
    NamedFamily("bernoulli", "bernoulli", {"p": _P}),
    NamedFamily("binomial", "binom", {"trials": _N, "p": _P}),
    NamedFamily("beta_binomial", "betabinom", {"trials": _N, "alpha": _A, "beta": _B}),
    NamedFamily("negative_binomial", "nbinom", {"successes": _N, "p": _P}),
    NamedFamily("poisson", "poisson", {"rate": _MU}),
    NamedFamily("categorical", "rv_sample", _same("values", "p")),
    NamedFamily("dirichlet", "dirichlet", _same("alpha"), axes=1),
    NamedFamily(
        "multivariate_normal",
        "multivariate_normal",
        _same("mean", "cov"),
        axes=1,
        location="mean",
        spread="cov",
    ),
    NamedFamily(
        "multivariate_t",
        "multivariate_t",
        _same("df", "loc", "shape"),
        axes=1,
        location="loc",
        spread="shape",
    ),
    NamedFamily("wishart", "wishart", _same("df", "scale"), axes=2, spread="scale"),
    NamedFamily("inverse_wishart", "invwishart", _same("df", "scale"), axes=2, spread="scale"),
]
FAMILIES = {family.name: family for family in _RECORDS}


def usual_family(scipy_name: str) -> NamedFamily | None:
    """Return the family that one of SciPy's plainly is: a truncated Normal is no Normal."""
    return next((each for each in _RECORDS if each.scipy == scipy_name), None)


def spread_of(scipy_name: str, scipy: Frozen) -> Array | None:
    """Return the matrix of a multivariate distribution, if it has one."""
    family = usual_family(scipy_name)
    if family and family.axes and family.spread:
        return np.asarray(getattr(scipy, family.spread))
    return None


def parameter_for(
    scipy_name: str, key: str, written: Collection[str]
) -> tuple[str, SciPyParameter]:
    """Return the parameter among those `written` that SciPy's `key` sets, or else `key` itself."""
    # Where SciPy says a or b, everybody else says shape.
    for family in _RECORDS:
        for name, parameter in family.parameters_in(scipy_name).items():
            if parameter.key == key and name in (written or ("shape",)):
                return name, parameter
    return key.removesuffix("_"), SciPyParameter(key)
