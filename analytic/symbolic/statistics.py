"""Writes a log term as a sum of statistics of one variable, each times a coefficient.

For example, y log(u) - n u gives {log(u): y, u: -n}. `conditionals.py` recognises an exponential
family by these sufficient statistics. `NoFormula` is raised if no such sum is found.

Whatever does not contain the variable is left as it was written, so (y - mu)^2 stays a square.
"""

from collections.abc import Iterable
from functools import reduce

import sympy as sp

from analytic.symbolic import functions as f
from analytic.symbolic.arrays import Arrays
from analytic.symbolic.functions import Expr, NoFormula

#: Stands for the variable, or for the entry of it that a term reads.
U = sp.Dummy("u", positive=True)
ONE = sp.S.One

#: The coefficient of each statistic. That of `ONE` is the constant.
type Coefficients = dict[Expr, Expr]

# Limits on the work: statistics in one sum, and operations in an expression that SymPy factors.
_MOST_STATISTICS, _MOST_TO_FACTOR = 8, 60
# Array functions that are linear in their first argument.
_LINEAR = (
    f.SUM,
    f.MEAN,
    f.COLUMN_SUMS,
    f.ROW_SUMS,
    f.COLUMN,
    f.TRANSPOSE,
    f.DIAG,
    f.SUM_BY,
    f.INDEX,
)


def added(pairs: Iterable[tuple[Expr, Expr]]) -> Coefficients:
    total: Coefficients = {}
    for statistic, coefficient in pairs:
        total[statistic] = total.get(statistic, 0) + coefficient
    if len(total) > _MOST_STATISTICS:
        raise NoFormula
    return {statistic: own for statistic, own in total.items() if own != 0}


def _product(left: Coefficients, right: Coefficients) -> Coefficients:
    return added((s * t, c * d) for s, c in left.items() for t, d in right.items())


class Statistics:
    """Splits expressions in `U` into statistics and coefficients.

    `scalar` says that the variable is one number. Only then can its statistics be factored out of
    sums over arrays and out of matrix products.
    """

    def __init__(self, arrays: Arrays, *, scalar: bool) -> None:
        self.arrays, self.scalar = arrays, scalar

    def of(self, expr: Expr) -> Coefficients:
        kind, args = expr.func, expr.args
        if not expr.has(U):
            return {ONE: expr}
        if expr in (U, f.INVERSE(U), f.LOG_DET(U)):
            return {expr: ONE}
        if kind == sp.Add:
            return added(pair for term in args for pair in self.of(term).items())
        if kind == sp.Mul:
            return reduce(_product, map(self.of, args))
        if kind == sp.Pow:
            return self._power(*args)
        if kind == sp.exp:
            return self._exp(*args)
        if kind == sp.log:
            return self._log(*args)
        if kind in (sp.cos, sp.sin):
            return self._cos_or_sin(kind, *args)
        if self.scalar:
            return self._of_array_function(expr)
        raise NoFormula

    def _monomial(self, expr: Expr) -> tuple[Expr, Expr]:
        """Return `expr` as one statistic, such as a product of powers, and its coefficient."""
        if expr.is_Mul:
            statistics, coefficients = zip(*map(self._monomial, expr.args), strict=True)
            return sp.Mul(*statistics), sp.Mul(*coefficients)
        if len(found := self.of(expr)) == 1:
            return next(iter(found.items()))
        if found.keys() == {ONE, U} and found[ONE] + found[U] == 0:
            return 1 - U, found[ONE]
        raise NoFormula

    def _factored(self, expr: Expr) -> tuple[Expr, Expr]:
        """As `_monomial`, but factor if need be: 1 + p / (1 - p) is 1 / (1 - p)."""
        try:
            return self._monomial(expr)
        except NoFormula:
            if sp.count_ops(expr) > _MOST_TO_FACTOR or not expr.is_rational_function(U):
                raise
        return self._monomial(sp.factor(expr))

    def _power(self, base: Expr, exponent: Expr) -> Coefficients:
        if exponent.has(U):
            return self._exp(exponent * sp.log(base))
        if exponent == 2 and len(found := self.of(base)) > 1:
            return _product(found, found)
        statistic, coefficient = self._factored(base)
        powers = statistic.as_powers_dict().items()
        return {sp.Mul(*(b ** (e * exponent) for b, e in powers)): coefficient**exponent}

    def _exp(self, exponent: Expr) -> Coefficients:
        found = self.of(exponent)
        constant, power = found.pop(ONE, 0), found.pop(sp.log(U), 0)
        rest = sp.Add(*(statistic * own for statistic, own in found.items()))
        return {U**power * sp.exp(rest): sp.exp(constant)}

    def _log(self, argument: Expr) -> Coefficients:
        statistic, coefficient = self._factored(argument)
        pairs = [(ONE, sp.log(coefficient))]
        for base, exponent in statistic.as_powers_dict().items():
            if base == sp.E:
                pairs += self.of(exponent).items()
            elif base != 1:
                pairs.append((sp.log(base), exponent))
        return added(pairs)

    def _cos_or_sin(self, kind: Expr, angle: Expr) -> Coefficients:
        """Expand the cosine or sine of a + u or a - u by the angle addition formulas."""
        found = self.of(angle)
        if found.keys() - {ONE, U} or (sign := found.get(U)) not in (1, -1):
            raise NoFormula
        cos, sin = sp.cos(found.get(ONE, 0)), sp.sin(found.get(ONE, 0))
        weights = (cos, -sign * sin) if kind == sp.cos else (sin, sign * cos)
        return added(zip((sp.cos(U), sp.sin(U)), weights, strict=True))

    def _of_array_function(self, expr: Expr) -> Coefficients:
        arrays, kind, (first, *others) = self.arrays, expr.func, expr.args
        if kind in (f.INVERSE, f.LOG_DET):
            statistic, matrix = self._monomial(first)
            if kind == f.INVERSE:
                return {1 / statistic: arrays.inverse(matrix)}
            scaling = arrays.size(arrays.of(matrix)[0]) * sp.log(statistic)
            return self.of(scaling + arrays.log_det(matrix))
        if kind == f.SUM:
            return {s: arrays.total(c, arrays.of(first)) for s, c in self.of(first).items()}
        if kind not in (*_LINEAR, f.DOT, f.OUTER) or (kind in _LINEAR and sp.Tuple(*others).has(U)):
            raise NoFormula
        # The function is linear in each argument that contains u, so expand it term by term.
        products: list[tuple[Expr, tuple[Expr, ...]]] = [(ONE, ())]
        for each in expr.args:
            parts = self.of(each).items()
            if any(len(arrays.of(c)) != len(arrays.of(each)) for _, c in parts):
                raise NoFormula
            products = [(s * t, (*own, c)) for s, own in products for t, c in parts]
        return added((statistic, arrays.rebuilt(kind, *args)) for statistic, args in products)
