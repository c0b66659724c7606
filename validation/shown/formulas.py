"""A distribution as a formula, with the parameter names that a statistician uses."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from analytic.distributions.closed_form import ClosedForm
from analytic.distributions.families import usual_family
from analytic.spec import Array
from validation.core.formula import Applied, Formula, Term, Words, compact
from validation.mcmc.marginals import Marginal
from validation.mcmc.parameters import parameters_of

if TYPE_CHECKING:
    from analytic.symbolic.forms import SymbolicForm

# Their parameters are vectors or matrices, whose length is part of the distribution.
_OF_VECTORS = ("categorical", "dirichlet", "multivariate", "wishart")
_DEFAULTS = {"loc": 0, "scale": 1}


def family_name(family: str) -> str:
    """Spell ``inverse_gamma`` as ``InverseGamma``."""
    words = family.replace("vonmises", "von_mises").split("_")
    return "t" if words == ["t"] else "".join(map(str.capitalize, words))


def _distribution(family: str, parameters: Mapping[str, Array]) -> Applied:
    whole = any(word in _OF_VECTORS for word in family.split("_"))
    keywords = {key: values if whole else compact(values) for key, values in parameters.items()}
    return Applied(family_name(family), keywords=keywords)


def distribution_of(marginal: Marginal) -> Term:
    if hasattr(getattr(marginal.scipy, "dist", None), "xk"):
        table = marginal.scipy.dist
        return _distribution("categorical", {"values": table.xk, "p": table.pk})
    if not (given := parameters_of(marginal)):
        # SciPy's newer classes print as a formula.
        return Words(marginal.family or str(getattr(marginal.scipy, "scipy", "a distribution")))
    if not (family := usual_family(marginal.family)):
        return _distribution(marginal.family, _not_default(given) or given)
    where = family.parameters
    named = {name: parameter.read(given) for name, parameter in where.items()}
    read = {parameter.key for parameter in where.values()}
    others = {key: values for key, values in given.items() if key not in read}
    return _distribution(family.name, named | _not_default(others))


def _not_default(given: Mapping[str, Array]) -> dict[str, Array]:
    return {key: values for key, values in given.items() if np.any(values != _DEFAULTS.get(key))}


def formula_of(left: Term, marginal: Marginal) -> Formula:
    return Formula(left, "~", distribution_of(marginal))


def left_side(name: Term, form: "ClosedForm | SymbolicForm", given: Term | None) -> Term:
    """Return the function of a variable that is in the form's family, and what it is given."""
    left = Applied("exp", (name,)) if form.of_exp else name
    left = Applied("^", (left, float(form.power))) if form.power != 1 else left
    return left if given is None else Applied("|", (left, given))


def formula_of_form(name: str, given: Term, form: ClosedForm) -> Formula:
    parameters = {key: form.tidied(key) for key in form.parameters}
    return Formula(left_side(name, form, given), "~", _distribution(form.family, parameters))
