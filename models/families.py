"""The conjugate families in PyMC: for each, a prior and a row-level likelihood."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import CholeskyCovTransform, Interval

from analytic.spec import Array
from analytic.spec.observations import Observations

type Values = Mapping[str, Any]

# Past this many, repeated observations become one weighted term.
_MOST_SEPARATE_ROWS = 2000


@dataclass(frozen=True)
class FamilyModel:
    """How to write one family in PyMC. Each function gets the family's fields as `f`.

    Attributes
    ----------
    prior
        Adds the free variables to the current model, given `f` and the data.
    likelihood
        A PyMC distribution class.
    arguments
        Its arguments, given the variables, `f` and the data.
    counts
        For a prior on probabilities: the data as counts by outcome, for the flat form.
    recode
        Maps observations onto the likelihood's support.
    """

    prior: Callable[[Values, Observations], Any]
    likelihood: Any
    arguments: Callable[[Values, Values, Observations], dict[str, Any]]
    counts: Callable[[Values, Observations], Any] | None = None
    recode: Callable[[Array], Array] = np.asarray

    def build(self, fields: Values, seen: Observations) -> pm.Model:
        if seen.weights is not None:
            # A row without weight rules nothing out.
            seen = seen.take(seen.weights > 0)
        with pm.Model(model=None) as model:
            self.prior(fields, seen)
            rows = _merged(seen)
            # Observations stay floats, because PyMC would wrap a count past 2**31.
            if len(rows) and rows.weights is None and rows.censored is None:
                arguments = self.arguments(model.named_vars, fields, rows)
                self.likelihood("x", **arguments, observed=self.recode(rows.values))
            elif len(rows):
                terms = self.log_likelihood(model.named_vars, fields, rows)
                pm.Potential("x", _weights(rows) * terms)
        return model

    def new_data(self, variables: Values, fields: Values, like: Observations) -> Any:
        """Return the random variable of further observations with the conditions of `like`."""
        return self.likelihood.dist(**self.arguments(variables, fields, like))

    def log_likelihood(self, variables: Values, fields: Values, seen: Observations) -> Any:
        """Return a term for each row, before its weight."""
        new = self.new_data(variables, fields, seen)
        values = self.recode(seen.values).astype(new.dtype)
        at = pm.logp(new, values, warn_rvs=False)
        if seen.censored is None:
            return at
        return pt.switch(seen.censored == 1, pm.logccdf(new, values, warn_rvs=False), at)


def _weights(seen: Observations) -> Array:
    return np.ones(len(seen)) if seen.weights is None else seen.weights


def _merged(seen: Observations) -> Observations:
    """Return many repeated rows as few weighted ones."""
    if len(seen) > _MOST_SEPARATE_ROWS:
        rows = np.column_stack([seen.values, *seen.conditions.values()])
        _, first, repeats = np.unique(rows, axis=0, return_index=True, return_counts=True)
        if len(first) < len(seen) / 2:
            return replace(seen.take(first), weights=repeats * _weights(seen)[first])
    return seen


def _totals(seen: Observations, *columns: Array | float) -> list[float]:
    return [np.sum(_weights(seen) * column) for column in columns]


def _beta(f: Values, _: Observations) -> Any:
    return pm.Beta("p", f["alpha"], f["beta"])


def _dirichlet(f: Values, _: Observations) -> Any:
    return pm.Dirichlet("p", f["alpha"])


def _gamma(name: str) -> Callable[[Values, Observations], Any]:
    return lambda f, _: pm.Gamma(name, alpha=f["shape"], beta=f["rate"])


def _inverse_gamma(name: str) -> Callable[[Values, Observations], Any]:
    return lambda f, _: pm.InverseGamma(name, alpha=f["shape"], beta=f["scale"])


def _pareto(f: Values, seen: Observations) -> Any:
    # A sampler that can step below the largest observation diverges there.
    edge = max(f["minimum"], seen.values.max(initial=0))
    bounded = Interval(lower=edge)
    return pm.Pareto("upper", f["shape"], f["minimum"], default_transform=bounded, initval=2 * edge)


def _normal_inverse_gamma(f: Values, seen: Observations) -> Any:
    return pm.Normal("mu", f["mean"], pt.sqrt(_inverse_gamma("variance")(f, seen) / f["kappa"]))


def _normal_gamma(f: Values, seen: Observations) -> Any:
    return pm.Normal("mu", f["mean"], tau=f["kappa"] * _gamma("precision")(f, seen))


def _inverse_chi2(f: Values, _: Observations) -> Any:
    return pm.InverseGamma("variance", alpha=f["df"] / 2, beta=f["df"] / 2 * f["s2"])


def _normal_inverse_chi2(f: Values, seen: Observations) -> Any:
    return pm.Normal("mu", f["mean"], pt.sqrt(_inverse_chi2(f, seen) / f["kappa"]))


def _regression(f: Values, seen: Observations) -> Any:
    sd = pt.sqrt(_inverse_gamma("variance")(f, seen))
    root = np.linalg.cholesky(np.linalg.inv(f["precision"]))
    return pm.MvNormal("coefficients", f["mean"], chol=sd * root)


def _matrix(name: str, start: Array) -> Any:
    transform = CholeskyCovTransform(len(start))
    return pm.Flat(name, shape=start.shape, default_transform=transform, initval=start)


def _wishart_terms(df: float, upper: Any, lower: Any, size: int) -> Any:
    """Return what the two Wisharts share, given the Cholesky factors of a ratio of matrices."""
    ratio = pt.linalg.solve_triangular(lower, upper, lower=True)
    pairs = size * (size - 1) / 2
    half_gammas = pt.gammaln((df - np.arange(size)) / 2).sum() + pairs / 2 * np.log(np.pi)
    log_root = pt.log(pt.diagonal(upper)).sum() - pt.log(pt.diagonal(lower)).sum()
    return df * (log_root - size / 2 * np.log(2)) - half_gammas - pt.sum(ratio**2) / 2


def _inverse_wishart(f: Values, _: Observations) -> Any:
    """PyMC has no inverse Wishart."""
    size = len(f["scale"])
    cov = _matrix("cov", f["scale"] / (f["df"] + size + 1))
    root = pt.linalg.cholesky(cov)
    terms = _wishart_terms(f["df"], np.linalg.cholesky(f["scale"]), root, size)
    pm.Potential("cov_prior", terms - (size + 1) * pt.log(pt.diagonal(root)).sum())
    return cov


def _wishart(f: Values, _: Observations) -> Any:
    """PyMC's own Wishart rounds the degrees of freedom."""
    size = len(f["scale"])
    precision = _matrix("precision", f["scale"] * f["df"])
    root = pt.linalg.cholesky(precision)
    terms = _wishart_terms(f["df"], root, np.linalg.cholesky(f["scale"]), size)
    pm.Potential("precision_prior", terms - (size + 1) * pt.log(pt.diagonal(root)).sum())
    return precision


def _normal_wishart(f: Values, seen: Observations) -> Any:
    return pm.MvNormal("mu", f["mean"], tau=f["kappa"] * _wishart(f, seen))


def _normal_inverse_wishart(f: Values, seen: Observations) -> Any:
    lower = pt.linalg.cholesky(_inverse_wishart(f, seen))
    return pm.MvNormal("mu", f["mean"], chol=lower / np.sqrt(f["kappa"]))


def _on_the_circle(angles: Any) -> Any:
    return (angles + np.pi) % (2 * np.pi) - np.pi


def _normal_arguments(v: Values, _f: Values, _seen: Observations) -> dict[str, Any]:
    return {"mu": v["mu"], "sigma": pt.sqrt(v["variance"])}


beta_bernoulli = FamilyModel(
    _beta,
    pm.Bernoulli,
    lambda v, f, d: {"p": v["p"]},
    lambda f, d: _totals(d, d.values == 0, d.values == 1),
)
beta_binomial = FamilyModel(
    _beta,
    pm.Binomial,
    lambda v, f, d: {"p": v["p"], "n": d.conditions["trials"].astype("int64")},
    lambda f, d: _totals(d, d.conditions["trials"] - d.values, d.values),
)
beta_geometric = FamilyModel(
    _beta, pm.Geometric, lambda v, f, d: {"p": v["p"]}, lambda f, d: _totals(d, d.values - 1, 1)
)
beta_negative_binomial = FamilyModel(
    _beta,
    pm.NegativeBinomial,
    lambda v, f, d: {"p": v["p"], "n": f["known_successes"]},
    lambda f, d: _totals(d, d.values, f["known_successes"]),
)
dirichlet_categorical = FamilyModel(
    _dirichlet,
    pm.Categorical,
    lambda v, f, d: {"p": v["p"]},
    lambda f, d: np.bincount(d.values.astype(int), _weights(d), len(f["alpha"])),
)
dirichlet_multinomial = FamilyModel(
    _dirichlet,
    pm.Multinomial,
    lambda v, f, d: {"p": v["p"], "n": d.values.sum(axis=1).astype("int64")},
    lambda f, d: _weights(d) @ d.values,
)
gamma_poisson = FamilyModel(
    _gamma("rate"), pm.Poisson, lambda v, f, d: {"mu": v["rate"] * d.conditions.get("exposure", 1)}
)
gamma_exponential = FamilyModel(_gamma("rate"), pm.Exponential, lambda v, f, d: {"lam": v["rate"]})
gamma_gamma = FamilyModel(
    _gamma("rate"), pm.Gamma, lambda v, f, d: {"alpha": f["known_shape"], "beta": v["rate"]}
)
gamma_inverse_gamma = FamilyModel(
    _gamma("scale"),
    pm.InverseGamma,
    lambda v, f, d: {"alpha": f["known_shape"], "beta": v["scale"]},
)
gamma_pareto = FamilyModel(
    _gamma("index"), pm.Pareto, lambda v, f, d: {"alpha": v["index"], "m": f["known_minimum"]}
)
inverse_gamma_weibull = FamilyModel(
    _inverse_gamma("theta"),
    pm.Weibull,
    lambda v, f, d: {"alpha": f["known_shape"], "beta": v["theta"] ** (1 / f["known_shape"])},
)
pareto_uniform = FamilyModel(_pareto, pm.Uniform, lambda v, f, d: {"lower": 0, "upper": v["upper"]})
normal_normal = FamilyModel(
    lambda f, d: pm.Normal("mu", f["mean"], f["sd"]),
    pm.Normal,
    lambda v, f, d: {"mu": v["mu"], "sigma": d.conditions.get("sd", f["known_sd"])},
)
inverse_gamma_normal = FamilyModel(
    _inverse_gamma("variance"),
    pm.Normal,
    lambda v, f, d: {"mu": f["known_mean"], "sigma": pt.sqrt(v["variance"])},
)
inverse_chi2_normal = replace(inverse_gamma_normal, prior=_inverse_chi2)
gamma_normal = FamilyModel(
    _gamma("precision"), pm.Normal, lambda v, f, d: {"mu": f["known_mean"], "tau": v["precision"]}
)
normal_gamma_normal = FamilyModel(
    _normal_gamma, pm.Normal, lambda v, f, d: {"mu": v["mu"], "tau": v["precision"]}
)
normal_inverse_chi2_normal = FamilyModel(_normal_inverse_chi2, pm.Normal, _normal_arguments)
normal_inverse_gamma_normal = FamilyModel(_normal_inverse_gamma, pm.Normal, _normal_arguments)
normal_inverse_gamma_lognormal = FamilyModel(_normal_inverse_gamma, pm.LogNormal, _normal_arguments)
normal_inverse_gamma_regression = FamilyModel(
    _regression,
    pm.Normal,
    lambda v, f, d: {
        "mu": pt.sum(v["coefficients"] * pt.as_tensor(d.predictors), axis=-1),
        "sigma": pt.sqrt(v["variance"]),
    },
)
mvnormal_mvnormal = FamilyModel(
    lambda f, d: pm.MvNormal("mu", f["mean"], cov=f["cov"]),
    pm.MvNormal,
    lambda v, f, d: {"mu": v["mu"], "cov": f["known_cov"]},
)
inverse_wishart_mvnormal = FamilyModel(
    _inverse_wishart, pm.MvNormal, lambda v, f, d: {"mu": f["known_mean"], "cov": v["cov"]}
)
normal_inverse_wishart_mvnormal = FamilyModel(
    _normal_inverse_wishart, pm.MvNormal, lambda v, f, d: {"mu": v["mu"], "cov": v["cov"]}
)
wishart_mvnormal = FamilyModel(
    _wishart, pm.MvNormal, lambda v, f, d: {"mu": f["known_mean"], "tau": v["precision"]}
)
normal_wishart_mvnormal = FamilyModel(
    _normal_wishart, pm.MvNormal, lambda v, f, d: {"mu": v["mu"], "tau": v["precision"]}
)
vonmises_vonmises = FamilyModel(
    lambda f, d: pm.VonMises("mu", _on_the_circle(f["direction"]), f["concentration"]),
    pm.VonMises,
    lambda v, f, d: {"mu": v["mu"], "kappa": f["known_concentration"]},
    recode=_on_the_circle,
)
