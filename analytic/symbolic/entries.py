"""Adds up the coefficients of a variable's statistics over the terms that read each entry.

In Poisson(theta[group]), the coefficient of log(theta[j]) is the sum of y over the rows of group j.
"""

from collections.abc import Sequence

import numpy as np
import sympy as sp

from analytic.symbolic import functions as f
from analytic.symbolic.arrays import Arrays
from analytic.symbolic.axes import Axes
from analytic.symbolic.functions import Expr, NoFormula
from analytic.symbolic.model import LogTerm
from analytic.symbolic.statistics import ONE, Coefficients, Statistics, U, added


def entries_in(expr: Expr, x: Expr) -> set[Expr]:
    """Return the ways in which `x` appears: as it is, as a column, or under an index."""
    if expr == x or (expr.func in (f.INDEX, f.COLUMN) and expr.args[0] == x):
        return {expr}
    return set().union(*(entries_in(each, x) for each in expr.args))


def entry_in(expr: Expr, x: Expr) -> Expr:
    if len(entries := entries_in(expr, x)) != 1:
        raise NoFormula
    return entries.pop()


def collected(arrays: Arrays, x: Expr, entry: Expr, coefficient: Expr, axes: Axes) -> Expr:
    """Add up a coefficient, which has these `axes`, over the terms that read each entry of `x`."""
    own, keys = arrays.of(x), entry.args[1:]
    if entry.func == f.COLUMN:
        return arrays.along(coefficient, axes, -1)
    if any(map(arrays.of, keys)):
        if len(axes) != len(arrays.of(entry)):
            raise NoFormula
        return arrays.by_group(coefficient, keys, len(own) - len(keys))
    if not (kept := len(own) - len(keys)):
        coefficient = arrays.total(coefficient, axes)
    for position in range(len(axes) - kept if kept else 0):
        coefficient = arrays.along(coefficient, axes[position:], 0)
    if not all(key.is_Integer for key in keys):
        raise NoFormula
    if keys:
        marks = np.zeros([arrays.length(axis) for axis in own[: len(keys)]] + [1] * kept)
        marks[tuple(map(int, keys))] = 1
        coefficient *= arrays.constant(marks)
    return coefficient


def _shorter(expr: Expr) -> Expr:
    """Multiply out, if terms then cancel, as in n (k - 1) / k + n / k."""
    return min(
        expr,
        sp.Add(*(sp.expand_mul(t, deep=False) for t in sp.Add.make_args(expr))),
        key=sp.count_ops,
    )


def coefficients_of(
    arrays: Arrays, x: Expr, terms: Sequence[LogTerm]
) -> tuple[Coefficients, list[LogTerm]]:
    """Return each entry's coefficients, and the parts of the terms that are constant."""
    statistics, pairs, constants = Statistics(arrays, scalar=not arrays.of(x)), [], []
    for expr, axes in terms:
        entry = entry_in(expr, x)
        found = statistics.of(expr.xreplace({entry: U}))
        constants.append(LogTerm(found.pop(ONE, 0 * ONE), axes))
        for statistic, coefficient in found.items():
            if statistic == f.LOG_DET(U):
                pairs.append((statistic, arrays.total(coefficient, axes)))
            else:
                pairs.append((statistic, collected(arrays, x, entry, coefficient, axes)))
    return {s: _shorter(c) for s, c in added(pairs).items()}, constants
