"""The functions that formulas have beside SymPy's own, and what each computes.

A symbol stands for a whole array, and arithmetic is entry by entry, as in NumPy.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from scipy import special

from analytic.spec import Array

# SymPy ships no types.
type Expr = Any


class NoFormula(Exception):
    """Some step has no expression in these functions."""


#: What evaluates each SymPy function: of single entries here, and of whole arrays in `OF_ARRAYS`.
ENTRYWISE: dict[Expr, Callable[..., Any]] = {
    sp.Add: lambda *terms: reduce(np.add, terms),
    sp.Mul: lambda *factors: reduce(np.multiply, factors),
    sp.Pow: np.float_power,
    sp.exp: np.exp,
    sp.log: np.log,
    sp.cos: np.cos,
    sp.sin: np.sin,
}
OF_ARRAYS: dict[Expr, Callable[..., Any]] = {}


def _named(table: dict[Expr, Callable[..., Any]], name: str, computes: Callable[..., Any]) -> Expr:
    """Make a SymPy function, and list in `table` the NumPy function that evaluates it."""
    table[function := sp.Function(name)] = computes
    return function


def _indicator(name: str, computes: Callable[..., Any]) -> Expr:
    return _named(ENTRYWISE, name, lambda *values: 1.0 * computes(*values))


def _cholesky(matrix: Array) -> Array:
    if not np.allclose(matrix, matrix.T, rtol=1e-6, atol=1e-12):
        raise ValueError("the matrix is not symmetric")
    return np.linalg.cholesky(matrix)


def integers(key: Array) -> Array:
    if np.any(key < 0) or np.any(key % 1):
        raise IndexError("an index must be a whole number from 0")
    return np.asarray(key).astype(int)


ABS, SIGN = _named(ENTRYWISE, "abs", np.abs), _named(ENTRYWISE, "sign", np.sign)
LOG_GAMMA = _named(ENTRYWISE, "lgamma", special.gammaln)
LOG_BESSEL = _named(ENTRYWISE, "log_i0", lambda x: np.log(special.i0e(x)) + np.abs(x))
ANGLE = _named(ENTRYWISE, "atan2", np.arctan2)
LOGISTIC = _named(ENTRYWISE, "logistic", special.expit)
GREATER_OF = _named(ENTRYWISE, "maximum", lambda *values: reduce(np.maximum, values))
LESSER_OF = _named(ENTRYWISE, "minimum", lambda *values: reduce(np.minimum, values))
WHERE = _named(ENTRYWISE, "where", np.where)
LESS, AT_MOST = _indicator("less", np.less), _indicator("less_equal", np.less_equal)
EQUAL, NOT = _indicator("equal", np.equal), _indicator("logical_not", np.logical_not)
BOTH, EITHER = _indicator("logical_and", np.logical_and), _indicator("logical_or", np.logical_or)
#: Those that are pieced together from smooth functions.
KINKED = (ABS, SIGN, GREATER_OF, LESSER_OF, LESS, AT_MOST, EQUAL)

SUM, MEAN = _named(OF_ARRAYS, "sum", np.sum), _named(OF_ARRAYS, "mean", np.mean)
LARGEST, SMALLEST = _named(OF_ARRAYS, "max", np.max), _named(OF_ARRAYS, "min", np.min)
SIZE, EVERY = _named(OF_ARRAYS, "len", len), _named(OF_ARRAYS, "all", lambda x: 1.0 * np.all(x))
COLUMN_SUMS = _named(OF_ARRAYS, "column_sums", lambda x: np.sum(x, axis=0))
ROW_SUMS = _named(OF_ARRAYS, "row_sums", lambda x: np.sum(x, axis=-1))
INDEX = _named(OF_ARRAYS, "index", lambda x, *keys: x[tuple(map(integers, keys))])
COLUMN = _named(OF_ARRAYS, "column", lambda x: np.asarray(x)[..., None])
STACK = _named(OF_ARRAYS, "stack", lambda *x: np.stack(np.broadcast_arrays(*x), axis=-1))
SOFTMAX = _named(OF_ARRAYS, "softmax", lambda x: special.softmax(x, axis=-1))
DOT = _named(OF_ARRAYS, "dot", lambda *factors: reduce(np.matmul, factors))
TRANSPOSE = _named(OF_ARRAYS, "transpose", np.transpose)
INVERSE = _named(OF_ARRAYS, "inv", np.linalg.inv)
CHOLESKY = _named(OF_ARRAYS, "cholesky", _cholesky)
LOG_DET = _named(OF_ARRAYS, "logdet", lambda x: 2 * np.log(np.diag(_cholesky(x))).sum())
OUTER = _named(OF_ARRAYS, "outer", np.outer)
DIAG = _named(OF_ARRAYS, "diag", np.diag)
EYE = _named(OF_ARRAYS, "eye", lambda size: np.eye(int(size)))

#: An axis's length, and sums and counts by group. `axes.py` evaluates these.
LENGTH, SUM_BY, COUNT = map(sp.Function, ("length", "sum_by", "count"))
#: How a formula spells the functions that do not go by their own names.
SPELT = {
    DOT: "@",
    INDEX: "[]",
    LESS: "<",
    AT_MOST: "<=",
    EQUAL: "==",
    GREATER_OF: "max",
    LESSER_OF: "min",
}


def number(value: float) -> Expr:
    """Return a float as the fraction that was typed, or as a simple one or multiple of pi."""
    if not np.isfinite(value):
        return sp.nan if np.isnan(value) else sp.oo * int(np.sign(value))
    typed = sp.Rational(repr(float(value)))
    if typed.q < 10**9:
        return typed
    for unit in (sp.S.One, sp.pi, 1 / sp.pi, sp.log(2), sp.log(2 * sp.pi)):
        simple = sp.Rational(value / float(unit)).limit_denominator(1000)
        if abs(float(simple * unit) / value - 1) < 1e-15:
            return simple * unit
    return typed
