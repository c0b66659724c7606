"""A law as a formula, with its parameters under the names that a statistician gives them."""

from collections.abc import Mapping

import numpy as np

from analytic.distributions.closed_form import ClosedForm
from analytic.spec import Array
from validation.core.formula import Applied, Formula, Term, Words, compact
from validation.laws.marginals import Marginal
from validation.laws.parameters import parameters_of

# SciPy's name: the usual one, and the usual names of its parameters.
_USUAL = {
    "norm": ("normal", {"loc": "mean", "scale": "sd"}),
    "beta": ("beta", {"a": "alpha", "b": "beta"}),
    "gamma": ("gamma", {"a": "shape", "scale": "rate"}),
    "expon": ("exponential", {"scale": "rate"}),
    "invgamma": ("inverse_gamma", {"a": "shape", "scale": "scale"}),
    "lognorm": ("lognormal", {"scale": "meanlog", "s": "sdlog"}),
    "pareto": ("pareto", {"b": "shape", "scale": "minimum"}),
    "t": ("t", {"df": "df", "loc": "loc", "scale": "scale"}),
    "vonmises": ("vonmises", {"loc": "direction", "kappa": "concentration"}),
    "poisson": ("poisson", {"mu": "mean"}),
    "binom": ("binomial", {}),
    "nbinom": ("negative_binomial", {}),
    "betabinom": ("beta_binomial", {"n": "n", "a": "alpha", "b": "beta"}),
    "invwishart": ("inverse_wishart", {}),
}
_FROM_SCALE = {"rate": np.reciprocal, "meanlog": np.log}
# Their parameters are vectors or matrices, whose length is part of the law.
_OF_VECTORS = ("categorical", "dirichlet", "multivariate", "wishart")
_DEFAULTS = {"loc": 0, "scale": 1}


def _distribution(family: str, parameters: Mapping[str, Array]) -> Applied:
    words = family.replace("vonmises", "von_mises").split("_")
    name = "t" if words == ["t"] else "".join(map(str.capitalize, words))
    if any(word in _OF_VECTORS for word in words):
        return Applied(name, keywords=dict(parameters))
    return Applied(name, keywords={key: compact(values) for key, values in parameters.items()})


def law_of(marginal: Marginal) -> Term:
    if hasattr(getattr(marginal.scipy, "dist", None), "xk"):
        table = marginal.scipy.dist
        return _distribution("categorical", {"values": table.xk, "p": table.pk})
    if not (given := parameters_of(marginal)):
        # SciPy's newer classes print as a formula.
        return Words(marginal.family or str(getattr(marginal.scipy, "variable", "a distribution")))
    family, names = _USUAL.get(marginal.family, (marginal.family, {}))
    named = {new: _FROM_SCALE.get(new, np.asarray)(given[old]) for old, new in names.items()}
    others = {
        key: values
        for key, values in given.items()
        if key not in names and np.any(values != _DEFAULTS.get(key))
    }
    return _distribution(family, named | others or given)


def formula_of(left: Term, marginal: Marginal) -> Formula:
    return Formula(left, "~", law_of(marginal))


def formula_of_form(name: str, given: Term, form: ClosedForm) -> Formula:
    power = Applied("^", (name, float(form.power))) if form.power != 1 else name
    parameters = {key: form.tidied(key) for key in form.parameters}
    return Formula(Applied("|", (power, given)), "~", _distribution(form.family, parameters))
