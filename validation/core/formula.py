"""Formulas as plain trees: read from a template or a user's claim, and set by `shown`."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from analytic.spec import Array, InputError

#: A name, a number or an array of them, some words, or an operation on further terms.
type Term = str | float | Array | Words | Applied

_SIGNS: dict[type[ast.AST], str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_SIGNS |= {ast.Pow: "^", ast.MatMult: "@", ast.Eq: "==", ast.NotEq: "!=", ast.BitOr: "|"}
_SIGNS |= {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_DEEPEST = 100


@dataclass(frozen=True)
class Words:
    """Prose within a formula."""

    text: str


@dataclass(frozen=True, eq=False)
class Applied:
    """A function or a distribution by name, an operator such as ``+``, or ``[]`` for an index.

    A typeset formula also has products without a sign, and ``÷ √ Σ ‾ #``: a fraction, a root, a sum
    over its first argument, a mean and a count.
    """

    function: str
    arguments: tuple[Term, ...] = ()
    keywords: Mapping[str, Term] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Formula:
    """One line, such as ``rate ~ Gamma(shape=2, rate=0.5)``. `relation` is ~, = or ∝."""

    left: Term
    relation: str
    right: Term
    remark: str = ""


def compact(term: Term) -> Term:
    """Write a parameter that each entry has its own of as one number, if all are the same."""
    if isinstance(term, np.ndarray) and term.size and np.all(term == term.flat[0]):
        return float(term.flat[0])
    return term


def formula(template: str, values: Mapping[str, Term] | None = None, remark: str = "") -> Formula:
    """Read a line of our own, written as Python. A name in `values` stands for that term."""
    relation = next(sign for sign in "~∝=" if f" {sign} " in template)
    left, right = (
        term_of(ast.parse(side, mode="eval").body, values or {})
        for side in template.split(f" {relation} ")
    )
    return Formula(left, relation, right, remark)


def term_of(node: ast.expr, values: Mapping[str, Term], depth: int = 0) -> Term:
    """Nothing is run. A name in `values` stands for that term, and a list is ``c``, as in R."""
    if depth > _DEEPEST:
        raise InputError("its arithmetic is too long, or nested too deeply")

    def applied(function: str, *nodes: ast.expr, named: Sequence[ast.keyword] = ()) -> Applied:
        keywords = {str(each.arg): term_of(each.value, values, depth + 1) for each in named}
        return Applied(function, tuple(term_of(n, values, depth + 1) for n in nodes), keywords)

    match node:
        case ast.Name(name):
            return values.get(name, name)
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            return number
        case ast.List(items):
            return applied("c", *items)
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return applied("*", ast.Constant(-1 if isinstance(sign, ast.USub) else 1), operand)
        case ast.BinOp(a, sign, b) | ast.Compare(a, [sign], [b]) if type(sign) in _SIGNS:
            return applied(_SIGNS[type(sign)], a, b)
        case ast.Attribute(matrix, "T"):
            return applied("transpose", matrix)
        case ast.Subscript(whole, keys):
            return applied("[]", whole, *(keys.elts if isinstance(keys, ast.Tuple) else [keys]))
        case ast.Call(ast.Name(name), arguments, keywords):
            return applied(name, *arguments, named=keywords)
    raise InputError("it cannot be read: a parameter must be a number, a [list] or arithmetic")
