"""Improper priors in PyMC: variables with no density but their support, and a Potential.

A prior with a name is written as books print its density, and not from the family's parameters.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import CholeskyCovTransform, Interval, circular

from analytic.spec.observations import Observations

type Values = Mapping[str, Any]
#: A log density up to a constant, given the variables and the family's fields.
type Kernel = Callable[[Values, Values], Any]


@dataclass(frozen=True)
class ImproperModel:
    """The improper priors of one family.

    Attributes
    ----------
    variables
        Adds the free variables to the current model, given the family's fields and the data.
    kernel
        The family's own density without its normaliser; None if only a name reaches its limit.
    jeffreys, reference, haldane
        The reference prior is Jeffreys' unless it is given.
    """

    variables: Callable[[Values, Observations], Any]
    kernel: Kernel | None
    jeffreys: Kernel
    reference: Kernel | None = None
    haldane: Kernel | None = None

    def prior(self, label: str) -> Callable[[Values, Observations], None]:
        """Return what adds the prior of that name, or with no name the one that the fields give."""
        kernel = {
            "": self.kernel,
            "flat": _flat,
            "jeffreys": self.jeffreys,
            "reference": self.reference or self.jeffreys,
            "haldane": self.haldane,
        }[label]
        assert kernel is not None

        def add(f: Values, seen: Observations) -> None:
            self.variables(f, seen)
            pm.Potential("prior", pt.as_tensor(kernel(pm.modelcontext(None).named_vars, f)))

        return add


def _flat(_v: Values, _f: Values) -> Any:
    return np.float64(0)


def _log_size(variable: Any) -> Any:
    """Return the log of a number, or of a matrix's determinant."""
    if variable.ndim < 2:
        return pt.log(variable)
    return 2 * pt.log(pt.diagonal(pt.linalg.cholesky(variable))).sum()


def _power(name: str, power: float, per_dimension: float = 0.0) -> Kernel:
    """The density that is a power of the variable, or of its determinant."""

    def kernel(v: Values, f: Values) -> Any:
        dimension = max(
            np.size(value) if np.ndim(value) < 2 else len(value) for value in f.values()
        )
        return pt.sum((power + per_dimension * dimension) * _log_size(v[name]))

    return kernel


def _odds(of_p: float, of_rest: float) -> Kernel:
    return lambda v, f: of_p * pt.log(v["p"]) + of_rest * pt.log1p(-v["p"])


def _positive(name: str, mean: str = "") -> Callable[[Values, Observations], None]:
    def add(f: Values, _: Observations) -> None:
        pm.HalfFlat(name)
        if mean:
            pm.Flat(mean, shape=np.shape(f["mean"]))

    return add


def _matrix(name: str, mean: str = "") -> Callable[[Values, Observations], None]:
    def add(f: Values, _: Observations) -> None:
        size = len(f["scale"])
        transform = CholeskyCovTransform(size)
        pm.Flat(name, shape=(size, size), default_transform=transform, initval=np.eye(size))
        if mean:
            pm.Flat(mean, shape=size)

    return add


def _above_the_data(f: Values, seen: Observations) -> None:
    edge = max(f["minimum"], seen.values.max(initial=0))
    pm.Flat("upper", default_transform=Interval(lower=edge), initval=2 * edge)


def _beta(v: Values, f: Values) -> Any:
    return _odds(f["alpha"] - 1, f["beta"] - 1)(v, f)


def _gamma(name: str) -> Kernel:
    return lambda v, f: (f["shape"] - 1) * pt.log(v[name]) - f["rate"] * v[name]


def _inverse_gamma(name: str) -> Kernel:
    return lambda v, f: -(f["shape"] + 1) * pt.log(v[name]) - f["scale"] / v[name]


def _inverse_chi2(v: Values, f: Values) -> Any:
    return -(f["df"] / 2 + 1) * pt.log(v["variance"]) - f["df"] * f["s2"] / (2 * v["variance"])


def _inverse_wishart(v: Values, f: Values) -> Any:
    trace = pt.diagonal(pt.linalg.solve(v["cov"], f["scale"])).sum()
    return -((f["df"] + len(f["scale"]) + 1) * _log_size(v["cov"]) + trace) / 2


def _wishart(v: Values, f: Values) -> Any:
    trace = pt.sum(np.linalg.inv(f["scale"]) * v["precision"])
    return ((f["df"] - len(f["scale"]) - 1) * _log_size(v["precision"]) - trace) / 2


def _with_mean(spread: Kernel, name: str) -> Kernel:
    """Add the Normal of mu given the spread. As kappa goes to 0, its power of the spread stays."""
    sign = 1 if name == "precision" else -1

    def kernel(v: Values, f: Values) -> Any:
        gap, given = v["mu"] - f["mean"], v[name]
        if given.ndim == 2:
            squares = gap @ (given @ gap if sign > 0 else pt.linalg.solve(given, gap))
        else:
            squares = gap**2 * given**sign
        return spread(v, f) + (sign * _log_size(given) - f["kappa"] * squares) / 2

    return kernel


def _regression(v: Values, f: Values) -> Any:
    gap, variance, precision = v["coefficients"] - f["mean"], v["variance"], f["precision"]
    given_variance = len(precision) * pt.log(variance) + gap @ precision @ gap / variance
    return _inverse_gamma("variance")(v, f) - given_variance / 2


def gamma(name: str, jeffreys: float = -1) -> ImproperModel:
    return ImproperModel(_positive(name), _gamma(name), _power(name, jeffreys))


def inverse_gamma(name: str) -> ImproperModel:
    return ImproperModel(_positive(name), _inverse_gamma(name), _power(name, -1))


def _normal(spread: Kernel, name: str, jeffreys: float) -> ImproperModel:
    kernel = _with_mean(spread, name)
    return ImproperModel(_positive(name, "mu"), kernel, _power(name, jeffreys), _power(name, -1))


def _multivariate(spread: Kernel, name: str, jeffreys: float) -> ImproperModel:
    kernel, reference = _with_mean(spread, name), _power(name, -0.5, -0.5)
    return ImproperModel(_matrix(name, "mu"), kernel, _power(name, jeffreys, -0.5), reference)


beta = ImproperModel(lambda f, d: pm.Uniform("p"), _beta, _odds(-0.5, -0.5), haldane=_odds(-1, -1))
beta_waiting = ImproperModel(beta.variables, _beta, _odds(-1, -0.5), haldane=_odds(-1, -1))
dirichlet = ImproperModel(
    lambda f, d: pm.Dirichlet("p", np.ones(len(f["alpha"]))),
    lambda v, f: pt.sum((f["alpha"] - 1) * pt.log(v["p"])),
    _power("p", -0.5),
    haldane=_power("p", -1),
)
pareto = ImproperModel(
    _above_the_data, lambda v, f: -(f["shape"] + 1) * pt.log(v["upper"]), _power("upper", -1)
)
location = ImproperModel(lambda f, d: pm.Flat("mu", shape=np.shape(f["mean"])), None, _flat)
direction = ImproperModel(
    lambda f, d: pm.Uniform("mu", -np.pi, np.pi, default_transform=circular), _flat, _flat
)
inverse_chi2 = ImproperModel(_positive("variance"), _inverse_chi2, _power("variance", -1))
normal_inverse_gamma = _normal(_inverse_gamma("variance"), "variance", jeffreys=-1.5)
normal_inverse_chi2 = _normal(_inverse_chi2, "variance", jeffreys=-1.5)
normal_gamma = _normal(_gamma("precision"), "precision", jeffreys=-0.5)
inverse_wishart = ImproperModel(_matrix("cov"), _inverse_wishart, _power("cov", -0.5, -0.5))
wishart = ImproperModel(_matrix("precision"), _wishart, _power("precision", -0.5, -0.5))
normal_inverse_wishart = _multivariate(_inverse_wishart, "cov", jeffreys=-1)
normal_wishart = _multivariate(_wishart, "precision", jeffreys=0)
regression = ImproperModel(
    _positive("variance", "coefficients"),
    _regression,
    _power("variance", -1, -0.5),
    _power("variance", -1),
)
