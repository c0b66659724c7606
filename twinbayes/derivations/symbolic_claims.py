"""A parsed claim in symbols, built term by term. Neither Python nor SymPy ever reads its text."""

import operator
from collections.abc import Callable

import numpy as np
import sympy as sp

from analytic.spec import InputError, require_known
from analytic.symbolic import functions as f
from analytic.symbolic.axes import REFUSALS
from analytic.symbolic.forms import SymbolicForm
from analytic.symbolic.functions import Expr, NoFormula
from analytic.symbolic.model import SymbolicModel
from twinbayes.derivations.claim_text import WrittenClaim, operations_in, value_of
from validation.core.formula import Applied, Term

# SymPy works out powers of numbers exactly, so these bound its work.
_MOST_OPERATIONS, _DEEPEST, _LARGEST_POWER, _MOST_BITS, _LARGEST_EYE = 300, 40, 64, 4_096, 2_000
_TOO_LONG = "its arithmetic is too long, or nested too deeply"


def _bounded(expr: Expr) -> Expr:
    """Return `expr`, unless it is undefined or SymPy would take too long over it."""
    if expr.has(sp.nan, sp.zoo):
        raise InputError("some of its arithmetic is undefined, such as 0 / 0")
    if any(max(abs(n.p), n.q).bit_length() > _MOST_BITS for n in expr.atoms(sp.Rational)):
        raise InputError("a number in it is too large")
    powers = (each.exp.as_coeff_Mul()[0] for each in expr.atoms(sp.Pow, sp.exp))
    if any(each.is_Rational and abs(each) > _LARGEST_POWER for each in powers):
        raise InputError(f"a power in it is above the limit of {_LARGEST_POWER}")
    return expr


def _power(base: Expr, exponent: Expr) -> Expr:
    _bounded(sp.Pow(sp.Dummy(), exponent))
    return base**exponent


def _eye(size: Expr) -> Expr:
    if not (size.is_Integer and 0 < size <= _LARGEST_EYE):
        raise InputError("eye takes the size of the matrix, as a number")
    return f.EYE(size)


_OPERATORS: dict[str, Callable[..., Expr]] = {
    **{sign: function for function, sign in f.SPELT.items() if not sign.isalpha()},
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": _power,
    ">": lambda a, b: f.LESS(b, a),
    ">=": lambda a, b: f.AT_MOST(b, a),
    "!=": lambda a, b: 1 - f.EQUAL(a, b),
}
_OF_ONE = (
    *(sp.exp, sp.log, sp.sin, sp.cos, f.ABS, f.SIGN, f.LOG_GAMMA, f.LOG_BESSEL, f.LOGISTIC),
    *(f.SUM, f.MEAN, f.SIZE, f.COLUMN_SUMS, f.ROW_SUMS, f.COLUMN, f.SOFTMAX, f.TRANSPOSE),
    *(f.INVERSE, f.CHOLESKY, f.LOG_DET, f.DIAG),
)
#: Each function by its name, with the fewest and the most arguments.
_FUNCTIONS: dict[str, tuple[Callable[..., Expr], int, float]] = {
    **{str(each): (each, 1, 1) for each in _OF_ONE},
    **{str(each): (each, 2, 2) for each in (f.ANGLE, f.OUTER)},
    **{str(each): (each, 1, np.inf) for each in (f.COUNT, f.STACK)},
    "sum_by": (f.SUM_BY, 2, np.inf),
    "eye": (_eye, 1, 1),
    "sqrt": (sp.sqrt, 1, 1),
    "var": (lambda x: f.MEAN((x - f.MEAN(x)) ** 2), 1, 1),
    "max": (lambda *x: f.GREATER_OF(*x) if x[1:] else f.LARGEST(*x), 1, np.inf),
    "min": (lambda *x: f.LESSER_OF(*x) if x[1:] else f.SMALLEST(*x), 1, np.inf),
}


def _expression(term: Term, model: SymbolicModel, depth: int = 0) -> Expr:
    if isinstance(term, str):
        known = {name: f.LENGTH(axis) for name, axis in model.lengths.items()} | {**model.names}
        require_known("symbol", [term], known)
        return known[term]
    if not isinstance(term, Applied) or term.function == "c":
        return model.arrays.constant(value_of(term, {}))
    if depth > _DEEPEST:
        raise InputError(_TOO_LONG)
    name, arguments = term.function, [_expression(a, model, depth + 1) for a in term.arguments]
    if name in _OPERATORS:
        return _bounded(_OPERATORS[name](*arguments))
    require_known("function", [name], _FUNCTIONS)
    function, fewest, most = _FUNCTIONS[name]
    if not fewest <= len(arguments) <= most:
        raise InputError(f"{name} cannot take {len(arguments)} argument(s)")
    return _bounded(function(*arguments))


def form_of(claim: WrittenClaim, model: SymbolicModel) -> SymbolicForm:
    variable = model.names.get(claim.label)
    if variable not in model.variables:
        raise InputError("a claim in symbols must be about a whole free variable")
    if len(operations_in(claim.parameters.values())) > _MOST_OPERATIONS:
        raise InputError(_TOO_LONG)
    parameters = {name: _expression(term, model) for name, term in claim.parameters.items()}
    form = SymbolicForm(variable, claim.family.name, parameters, 1 + claim.squared, claim.of_exp)
    if variable in form.symbols:
        raise InputError(f"the parameters cannot depend on {claim.label} itself")
    try:
        form.numbers(model, model.values)
        with model.arrays.tentatively():
            [*map(model.arrays.of, parameters.values())]
    except (NoFormula, *REFUSALS) as error:
        raise InputError(str(error) or "the shapes of its arrays do not fit") from error
    return form
