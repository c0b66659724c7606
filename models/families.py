"""The conjugate families in PyMC: for each, a prior and a row-level likelihood.

In the table `MODELS`, ``v`` holds the model's variables by name, ``f`` the family's fields, such as
its prior's parameters, and ``d`` the data as `Observations`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from analytic.spec import Array
from analytic.spec.observations import Observations
from models import priors
from models.priors import AddsVariables, PriorModel, Values, with_location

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

    prior: AddsVariables
    likelihood: Any
    arguments: Callable[[Values, Values, Observations], dict[str, Any]]
    counts: Callable[[Values, Observations], Any] | None = None
    recode: Callable[[Array], Array] = np.asarray

    def build(self, fields: Values, seen: Observations) -> pm.Model:
        """Return the model of the prior with these `fields`, given the rows `seen`."""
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
    if len(seen) <= _MOST_SEPARATE_ROWS:
        return seen
    rows = pd.DataFrame(np.column_stack([seen.values, *seen.conditions.values()]))
    # Hashing finds equal rows many times faster than NumPy's sort does.
    groups = rows.groupby([*rows.columns], sort=False).ngroup()
    _, first, repeats = np.unique(groups, return_index=True, return_counts=True)
    if len(first) >= len(seen) / 2:
        return seen
    return replace(seen.take(first), weights=repeats * _weights(seen)[first])


def _totals(seen: Observations, *columns: Array | float) -> list[float]:
    return [np.sum(_weights(seen) * column) for column in columns]


def _normal_arguments(v: Values, f: Values, seen: Observations) -> dict[str, Any]:
    if "coefficients" in v:
        mean = pt.sum(v["coefficients"] * pt.as_tensor(seen.predictors), axis=-1)
    else:
        mean = v["mu"] if "mu" in v else f["known_mean"]
    if "variance" in v:
        return {"mu": mean, "sigma": pt.sqrt(v["variance"])}
    return {"mu": mean, "cov": v["cov"]} if "cov" in v else {"mu": mean, "tau": v["precision"]}


def _normal(prior: PriorModel, likelihood: Any = pm.Normal) -> FamilyModel:
    """Return the model of Normal data whose spread is unknown."""
    return FamilyModel(prior, likelihood, _normal_arguments)


_BETA, _BETA_FOR_WAITING = priors.beta(jeffreys=(-0.5, -0.5)), priors.beta(jeffreys=(-1, -0.5))
_VARIANCE, _PRECISION = priors.inverse_gamma("variance"), priors.gamma("precision")
_INVERSE_WISHART, _WISHART = priors.wishart("cov"), priors.wishart("precision")

#: By the family's name.
MODELS = {
    "beta-bernoulli": FamilyModel(
        _BETA,
        pm.Bernoulli,
        lambda v, f, d: {"p": v["p"]},
        lambda f, d: _totals(d, d.values == 0, d.values == 1),
    ),
    "beta-binomial": FamilyModel(
        _BETA,
        pm.Binomial,
        lambda v, f, d: {"p": v["p"], "n": d.conditions["trials"].astype("int64")},
        lambda f, d: _totals(d, d.conditions["trials"] - d.values, d.values),
    ),
    "beta-geometric": FamilyModel(
        _BETA_FOR_WAITING,
        pm.Geometric,
        lambda v, f, d: {"p": v["p"]},
        lambda f, d: _totals(d, d.values - 1, 1),
    ),
    "beta-negative-binomial": FamilyModel(
        _BETA_FOR_WAITING,
        pm.NegativeBinomial,
        lambda v, f, d: {"p": v["p"], "n": f["known_successes"]},
        lambda f, d: _totals(d, d.values, f["known_successes"]),
    ),
    "dirichlet-categorical": FamilyModel(
        priors.dirichlet,
        pm.Categorical,
        lambda v, f, d: {"p": v["p"]},
        lambda f, d: np.bincount(d.values.astype(int), _weights(d), len(f["alpha"])),
    ),
    "dirichlet-multinomial": FamilyModel(
        priors.dirichlet,
        pm.Multinomial,
        lambda v, f, d: {"p": v["p"], "n": d.values.sum(axis=1).astype("int64")},
        lambda f, d: _weights(d) @ d.values,
    ),
    "vonmises-vonmises": FamilyModel(
        priors.vonmises,
        pm.VonMises,
        lambda v, f, d: {"mu": v["mu"], "kappa": f["known_concentration"]},
        recode=priors.on_the_circle,
    ),
    "gamma-poisson": FamilyModel(
        priors.gamma("rate", jeffreys=-0.5),
        pm.Poisson,
        lambda v, f, d: {"mu": v["rate"] * d.conditions.get("exposure", 1)},
    ),
    "gamma-exponential": FamilyModel(
        priors.gamma("rate"), pm.Exponential, lambda v, f, d: {"lam": v["rate"]}
    ),
    "gamma-gamma": FamilyModel(
        priors.gamma("rate"),
        pm.Gamma,
        lambda v, f, d: {"alpha": f["known_shape"], "beta": v["rate"]},
    ),
    "gamma-inverse-gamma": FamilyModel(
        priors.gamma("scale"),
        pm.InverseGamma,
        lambda v, f, d: {"alpha": f["known_shape"], "beta": v["scale"]},
    ),
    "gamma-pareto": FamilyModel(
        priors.gamma("index"),
        pm.Pareto,
        lambda v, f, d: {"alpha": v["index"], "m": f["known_minimum"]},
    ),
    "inverse-gamma-weibull": FamilyModel(
        priors.inverse_gamma("theta"),
        pm.Weibull,
        lambda v, f, d: {"alpha": f["known_shape"], "beta": v["theta"] ** (1 / f["known_shape"])},
    ),
    "pareto-uniform": FamilyModel(
        priors.pareto, pm.Uniform, lambda v, f, d: {"lower": 0, "upper": v["upper"]}
    ),
    "normal-normal": FamilyModel(
        priors.normal,
        pm.Normal,
        lambda v, f, d: {"mu": v["mu"], "sigma": d.conditions.get("sd", f["known_sd"])},
    ),
    "inverse-gamma-normal": _normal(_VARIANCE),
    "gamma-normal": _normal(_PRECISION),
    "inverse-chi2-normal": _normal(priors.inverse_chi2),
    "normal-inverse-gamma-normal": _normal(with_location(_VARIANCE, "variance")),
    "normal-gamma-normal": _normal(with_location(_PRECISION, "precision")),
    "normal-inverse-chi2-normal": _normal(with_location(priors.inverse_chi2, "variance")),
    "normal-inverse-gamma-lognormal": _normal(with_location(_VARIANCE, "variance"), pm.LogNormal),
    "mvnormal-mvnormal": FamilyModel(
        priors.mvnormal, pm.MvNormal, lambda v, f, d: {"mu": v["mu"], "cov": f["known_cov"]}
    ),
    "inverse-wishart-mvnormal": _normal(_INVERSE_WISHART, pm.MvNormal),
    "wishart-mvnormal": _normal(_WISHART, pm.MvNormal),
    "normal-inverse-wishart-mvnormal": _normal(with_location(_INVERSE_WISHART, "cov"), pm.MvNormal),
    "normal-wishart-mvnormal": _normal(with_location(_WISHART, "precision"), pm.MvNormal),
    "normal-inverse-gamma-regression": _normal(
        with_location(_VARIANCE, "variance", "coefficients")
    ),
}
