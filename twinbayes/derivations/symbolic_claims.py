"""A parsed claim in symbols, built node by node. Neither Python nor SymPy ever reads its text."""

import ast
import operator
from collections.abc import Callable

import numpy as np
import sympy as sp

from analytic.spec import InputError, unknown_name
from analytic.symbolic import functions as f
from analytic.symbolic.axes import REFUSALS
from analytic.symbolic.forms import SymbolicForm
from analytic.symbolic.functions import Expr, NoFormula
from analytic.symbolic.model import SymbolicModel
from twinbayes.derivations.claim_text import CONSTANTS, WrittenClaim, plain_number

# SymPy works out powers of numbers exactly, so these bound its work.
_MOST_NODES, _DEEPEST, _LARGEST_POWER, _MOST_BITS, _LARGEST_EYE = 500, 40, 64, 4_096, 2_000
_ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_ARITHMETIC |= {ast.Div: operator.truediv, ast.MatMult: f.DOT}
_COMPARISONS: dict[type[ast.cmpop], Callable[..., Expr]] = {
    ast.Lt: f.LESS,
    ast.LtE: f.AT_MOST,
    ast.Eq: f.EQUAL,
    ast.Gt: lambda a, b: f.LESS(b, a),
    ast.GtE: lambda a, b: f.AT_MOST(b, a),
    ast.NotEq: lambda a, b: 1 - f.EQUAL(a, b),
}
_OF_ONE = (
    *(sp.exp, sp.log, sp.sin, sp.cos, f.ABS, f.SIGN, f.LOG_GAMMA, f.LOG_BESSEL, f.LOGISTIC),
    *(f.SUM, f.MEAN, f.SIZE, f.COLUMN_SUMS, f.ROW_SUMS, f.COLUMN, f.SOFTMAX, f.TRANSPOSE),
    *(f.INVERSE, f.CHOLESKY, f.LOG_DET, f.DIAG, f.EYE),
)
#: Each function by its name, with the fewest and the most arguments.
_FUNCTIONS: dict[str, tuple[Callable[..., Expr], int, float]] = {
    **{str(each): (each, 1, 1) for each in _OF_ONE},
    **{str(each): (each, 2, 2) for each in (f.ANGLE, f.OUTER)},
    **{str(each): (each, 1, np.inf) for each in (f.COUNT, f.STACK)},
    "sum_by": (f.SUM_BY, 2, np.inf),
    "sqrt": (sp.sqrt, 1, 1),
    "var": (lambda x: f.MEAN((x - f.MEAN(x)) ** 2), 1, 1),
    "max": (lambda *x: f.GREATER_OF(*x) if x[1:] else f.LARGEST(*x), 1, np.inf),
    "min": (lambda *x: f.LESSER_OF(*x) if x[1:] else f.SMALLEST(*x), 1, np.inf),
}


def _bounded(expr: Expr) -> Expr:
    if expr.has(sp.nan, sp.zoo):
        raise InputError("some of its arithmetic is undefined, such as 0 / 0")
    if any(max(abs(n.p), n.q).bit_length() > _MOST_BITS for n in expr.atoms(sp.Rational)):
        raise InputError("a number in it is too large")
    powers = (each.exp.as_coeff_Mul()[0] for each in expr.atoms(sp.Pow, sp.exp))
    if any(each.is_Rational and abs(each) > _LARGEST_POWER for each in powers):
        raise InputError(f"a power in it is above the limit of {_LARGEST_POWER}")
    return expr


class _Builder:
    def __init__(self, claim: WrittenClaim, model: SymbolicModel) -> None:
        self._model, self._nodes = model, 0
        lengths = {name: f.LENGTH(axis) for name, axis in model.lengths.items()}
        self._known, self._names = {**lengths, **model.names}, claim.stand_ins

    def _named(self, name: str) -> Expr:
        if name in CONSTANTS:
            return f.number(CONSTANTS[name])
        if (own := self._names.get(name, name)) not in self._known:
            raise unknown_name("symbol", own, self._known)
        return self._known[own]

    def _called(self, name: str, arguments: list[Expr]) -> Expr:
        if name not in _FUNCTIONS:
            raise unknown_name("function", name, _FUNCTIONS)
        function, fewest, most = _FUNCTIONS[name]
        if not fewest <= len(arguments) <= most:
            raise InputError(f"{name} cannot take {len(arguments)} argument(s)")
        if name == "eye" and not (arguments[0].is_Integer and 0 < arguments[0] <= _LARGEST_EYE):
            raise InputError("eye takes the size of the matrix, as a number")
        return function(*arguments)

    def expression(self, node: ast.expr, depth: int = 0) -> Expr:
        self._nodes += 1
        if self._nodes > _MOST_NODES or depth > _DEEPEST:
            raise InputError("its arithmetic is too long, or nested too deeply")

        def inner(*nodes: ast.expr) -> list[Expr]:
            return [_bounded(self.expression(each, depth + 1)) for each in nodes]

        match node:
            case ast.Constant() | ast.List() | ast.Call(ast.Name("c")):
                return self._model.arrays.constant(plain_number(node))
            case ast.Name(name):
                return self._named(name)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return inner(operand)[0] * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, ast.Pow(), right):
                base, exponent = inner(left, right)
                _bounded(sp.Pow(sp.Dummy(), exponent))
                return base**exponent
            case ast.BinOp(left, operation, right) if type(operation) in _ARITHMETIC:
                return _ARITHMETIC[type(operation)](*inner(left, right))
            case ast.Compare(left, [comparison], [right]) if type(comparison) in _COMPARISONS:
                return _COMPARISONS[type(comparison)](*inner(left, right))
            case ast.Attribute(matrix, "T"):
                return f.TRANSPOSE(*inner(matrix))
            case ast.Subscript(whole, keys):
                return f.INDEX(
                    *inner(whole, *(keys.elts if isinstance(keys, ast.Tuple) else [keys]))
                )
            case ast.Call(ast.Name(name), arguments, []):
                return self._called(name, inner(*arguments))
        raise InputError(
            f"a parameter must be arithmetic with + - * / ^ @, {', '.join(_FUNCTIONS)}"
        )


def form_of(claim: WrittenClaim, model: SymbolicModel) -> SymbolicForm:
    variable = model.names.get(claim.label)
    if variable not in model.variables:
        raise InputError("a claim in symbols must be about a whole free variable")
    builder = _Builder(claim, model)
    parameters = {
        name: _bounded(builder.expression(node)) for name, node in claim.parameters.items()
    }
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
