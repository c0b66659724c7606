"""The priors of the conjugate families in PyMC, proper and improper.

An improper prior is variables with no density but their support, and a Potential. One that has a
name is written as books print its density, and not from the family's parameters.

In the lambdas, ``v`` holds the model's variables, ``f`` the family's fields and ``d`` the data.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import CholeskyCovTransform, Interval, circular

from analytic.spec import Array
from analytic.spec.observations import Observations

type Values = Mapping[str, Any]
#: Adds free variables to the current model, given the family's fields and the data.
type AddsVariables = Callable[[Values, Observations], Any]
#: A log density up to a constant, given the variables and the family's fields.
type Kernel = Callable[[Values, Values], Any]


@dataclass(frozen=True)
class PriorModel:
    """One kind of prior. A call adds the proper one.

    Attributes
    ----------
    proper, flat
        Add the variables: with the prior's density, or with none.
    kernel
        The prior's density without its normaliser.
    named
        The densities that have a name, apart from ``flat``. ``reference`` defaults to ``jeffreys``.
    """

    proper: AddsVariables
    flat: AddsVariables
    kernel: Kernel
    named: Mapping[str, Kernel]

    def __call__(self, f: Values, seen: Observations) -> Any:
        return self.proper(f, seen)

    def improper(self, label: str) -> AddsVariables:
        """Return what adds the prior of that name, or with no name the one that the fields give."""
        usual = {"": self.kernel, "flat": _constant, "reference": self.named["jeffreys"]}
        kernel = {**usual, **self.named}[label]

        def add(f: Values, seen: Observations) -> None:
            self.flat(f, seen)
            pm.Potential("prior", pt.as_tensor(kernel(pm.modelcontext(None).named_vars, f)))

        return add


def _constant(_v: Values, _f: Values) -> Any:
    return np.float64(0)


def _log_determinant(variable: Any) -> Any:
    """Return the log of each number, or of a matrix's determinant."""
    if variable.ndim < 2:
        return pt.log(variable)
    return 2 * pt.log(pt.diagonal(pt.linalg.cholesky(variable))).sum()


def _power(name: str, power: float) -> Kernel:
    return lambda v, f: pt.sum(power * pt.log(v[name]))


def _beta_kernel(of_p: float, of_rest: float) -> Kernel:
    return lambda v, f: of_p * pt.log(v["p"]) + of_rest * pt.log1p(-v["p"])


def beta(jeffreys: tuple[float, float]) -> PriorModel:
    """Return the Beta prior of p. `jeffreys` has the powers of p and 1 - p in Jeffreys' prior."""
    return PriorModel(
        lambda f, d: pm.Beta("p", f["alpha"], f["beta"]),
        lambda f, d: pm.Uniform("p"),
        lambda v, f: _beta_kernel(f["alpha"] - 1, f["beta"] - 1)(v, f),
        {"jeffreys": _beta_kernel(*jeffreys), "haldane": _beta_kernel(-1, -1)},
    )


dirichlet = PriorModel(
    lambda f, d: pm.Dirichlet("p", f["alpha"]),
    lambda f, d: pm.Dirichlet("p", np.ones(len(f["alpha"]))),
    lambda v, f: pt.sum((f["alpha"] - 1) * pt.log(v["p"])),
    {"jeffreys": _power("p", -0.5), "haldane": _power("p", -1)},
)


def gamma(name: str, jeffreys: float = -1) -> PriorModel:
    """Return the Gamma prior of the variable `name`, whose power in Jeffreys' prior is given."""
    return PriorModel(
        lambda f, d: pm.Gamma(name, alpha=f["shape"], beta=f["rate"]),
        lambda f, d: pm.HalfFlat(name),
        lambda v, f: (f["shape"] - 1) * pt.log(v[name]) - f["rate"] * v[name],
        {"jeffreys": _power(name, jeffreys)},
    )


def inverse_gamma(name: str) -> PriorModel:
    return PriorModel(
        lambda f, d: pm.InverseGamma(name, alpha=f["shape"], beta=f["scale"]),
        lambda f, d: pm.HalfFlat(name),
        lambda v, f: -(f["shape"] + 1) * pt.log(v[name]) - f["scale"] / v[name],
        {"jeffreys": _power(name, -1)},
    )


inverse_chi2 = PriorModel(
    lambda f, d: pm.InverseGamma("variance", alpha=f["df"] / 2, beta=f["df"] / 2 * f["s2"]),
    lambda f, d: pm.HalfFlat("variance"),
    lambda v, f: -((f["df"] + 2) * pt.log(v["variance"]) + f["df"] * f["s2"] / v["variance"]) / 2,
    {"jeffreys": _power("variance", -1)},
)


def _above_the_data(f: Values, seen: Observations) -> dict[str, Any]:
    """Return a transform and a start that keep the bound above the largest observation.

    A sampler that could step below that observation would diverge there.
    """
    edge = max(f["minimum"], seen.values.max(initial=0))
    return {"default_transform": Interval(lower=edge), "initval": 2 * edge}


pareto = PriorModel(
    lambda f, d: pm.Pareto("upper", f["shape"], f["minimum"], **_above_the_data(f, d)),
    lambda f, d: pm.Flat("upper", **_above_the_data(f, d)),
    lambda v, f: -(f["shape"] + 1) * pt.log(v["upper"]),
    {"jeffreys": _power("upper", -1)},
)


def on_the_circle(angles: Any) -> Any:
    return (angles + np.pi) % (2 * np.pi) - np.pi


def _flat_mean(f: Values, _: Observations) -> Any:
    return pm.Flat("mu", shape=np.shape(f["mean"]))


def _of_location(proper: AddsVariables, flat: AddsVariables = _flat_mean) -> PriorModel:
    """Every improper prior of a location is constant."""
    return PriorModel(proper, flat, _constant, {"jeffreys": _constant})


normal = _of_location(lambda f, d: pm.Normal("mu", f["mean"], f["sd"]))
mvnormal = _of_location(lambda f, d: pm.MvNormal("mu", f["mean"], cov=f["cov"]))
vonmises = _of_location(
    lambda f, d: pm.VonMises("mu", on_the_circle(f["direction"]), f["concentration"]),
    lambda f, d: pm.Uniform("mu", -np.pi, np.pi, default_transform=circular),
)


def _matrix(name: str, start: Array) -> Any:
    """Add a positive definite matrix with no density of its own."""
    transform = CholeskyCovTransform(len(start))
    return pm.Flat(name, shape=start.shape, default_transform=transform, initval=start)


def wishart(name: str) -> PriorModel:
    """Return the Wishart of a ``precision``, or the inverse Wishart of a ``cov``.

    PyMC has no inverse Wishart, and its own Wishart rounds the degrees of freedom.
    """
    sign = 1 if name == "precision" else -1

    def kernel(v: Values, f: Values) -> Any:
        log_power = (sign * f["df"] - len(f["scale"]) - 1) * _log_determinant(v[name])
        if sign > 0:
            return (log_power - pt.sum(np.linalg.inv(f["scale"]) * v[name])) / 2
        return (log_power - pt.diagonal(pt.linalg.solve(v[name], f["scale"])).sum()) / 2

    def proper(f: Values, _: Observations) -> Any:
        df, scale, size = f["df"], f["scale"], len(f["scale"])
        matrix = _matrix(name, scale * df if sign > 0 else scale / (df + size + 1))
        # With Cholesky factors, entries whose units differ widely keep their digits.
        root, of_scale = pt.linalg.cholesky(matrix), np.linalg.cholesky(scale)
        upper, lower = (root, of_scale) if sign > 0 else (of_scale, root)
        ratio = pt.linalg.solve_triangular(lower, upper, lower=True)
        log_ratio = pt.log(pt.diagonal(upper)).sum() - pt.log(pt.diagonal(lower)).sum()
        gammas = pt.gammaln((df - np.arange(size)) / 2) + np.arange(size) / 2 * np.log(np.pi)
        powers = df * (log_ratio - size / 2 * np.log(2)) - (size + 1) / 2 * _log_determinant(matrix)
        pm.Potential(f"{name}_prior", powers - gammas.sum() - pt.sum(ratio**2) / 2)
        return matrix

    return PriorModel(
        proper,
        lambda f, d: _matrix(name, np.eye(len(f["scale"]))),
        kernel,
        {"jeffreys": lambda v, f: -(len(f["scale"]) + 1) / 2 * _log_determinant(v[name])},
    )


def with_location(spread: PriorModel, name: str, location: str = "mu") -> PriorModel:
    """Add a mean, or a regression's ``coefficients``, that is Normal given the spread `name`."""
    sign = 1 if name == "precision" else -1

    def proper(f: Values, seen: Observations) -> Any:
        given = spread(f, seen)
        if location == "coefficients":
            root = np.linalg.cholesky(np.linalg.inv(f["precision"]))
            return pm.MvNormal(location, f["mean"], chol=pt.sqrt(given) * root)
        if name == "precision":
            return (pm.MvNormal if given.ndim else pm.Normal)(
                "mu", f["mean"], tau=f["kappa"] * given
            )
        if name == "cov":
            return pm.MvNormal(
                "mu", f["mean"], chol=pt.linalg.cholesky(given) / np.sqrt(f["kappa"])
            )
        return pm.Normal("mu", f["mean"], pt.sqrt(given / f["kappa"]))

    def flat(f: Values, seen: Observations) -> None:
        spread.flat(f, seen)
        pm.Flat(location, shape=np.shape(f["mean"]))

    def root_information(v: Values, f: Values) -> Any:
        """The root of the location's Fisher information, which is also its Normal's factor."""
        count = len(f["mean"]) if location == "coefficients" else 1
        return sign * count / 2 * _log_determinant(v[name])

    def kernel(v: Values, f: Values) -> Any:
        gap, given = v[location] - f["mean"], v[name]
        if location == "coefficients":
            squares = gap @ f["precision"] @ gap / given
        elif given.ndim:
            squares = f["kappa"] * gap @ (given @ gap if sign > 0 else pt.linalg.solve(given, gap))
        else:
            squares = f["kappa"] * gap**2 * given**sign
        return spread.kernel(v, f) + root_information(v, f) - squares / 2

    def jeffreys(v: Values, f: Values) -> Any:
        return spread.named["jeffreys"](v, f) + root_information(v, f)

    named = {"jeffreys": jeffreys, "reference": spread.named["jeffreys"]}
    return PriorModel(proper, flat, kernel, named)
