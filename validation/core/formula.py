"""Formulas as plain trees, which output sets as MathML or as text."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from analytic.spec import Array

#: A name, a number or an array of them, some words, or an operation on further terms.
type Term = str | float | Array | Words | Applied

_OPERATORS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.MatMult: "@",
    ast.Div: "/",
    ast.Pow: "^",
    ast.BitOr: "|",
}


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
        _term(ast.parse(side, mode="eval").body, values or {})
        for side in template.split(f" {relation} ")
    )
    return Formula(left, relation, right, remark)


def _term(node: ast.expr, values: Mapping[str, Term]) -> Term:
    match node:
        case ast.Name(name):
            return values.get(name, name)
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.BinOp(left, operator, right):
            return Applied(_OPERATORS[type(operator)], (_term(left, values), _term(right, values)))
        case ast.Subscript(whole, index):
            return Applied("[]", (_term(whole, values), _term(index, values)))
        case ast.Call(ast.Name(name), arguments, keywords):
            named = {str(keyword.arg): _term(keyword.value, values) for keyword in keywords}
            return Applied(name, tuple(_term(each, values) for each in arguments), named)
    raise ValueError(f"{ast.unparse(node)} is no formula")
