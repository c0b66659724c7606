"""Normal conditionals in symbols, by completing the square: entry by entry, or in matrix form."""

from collections.abc import Sequence

import sympy as sp

from analytic.symbolic import functions as f
from analytic.symbolic.arrays import Arrays, common_factor, ratio
from analytic.symbolic.entries import coefficients_of, collected, entries_in
from analytic.symbolic.forms import SymbolicForm
from analytic.symbolic.functions import Expr, NoFormula
from analytic.symbolic.model import LogTerm
from analytic.symbolic.statistics import U

_HALF_LOG_2PI = sp.log(2 * sp.pi) / 2


def from_coefficients(linear: Expr, quadratic: Expr) -> tuple[Expr, Expr, Expr]:
    """Return the mean, the sd and the log normaliser of exp(linear x + quadratic x^2)."""
    precision = -2 * quadratic
    (above, top), (below, bottom) = common_factor(linear), common_factor(precision)
    square = above**2 / below * top**2 / bottom
    sd = 1 / sp.sqrt(below * bottom if below.free_symbols else precision)
    return ratio(linear, precision), sd, square / 2 - sp.log(precision) / 2 + _HALF_LOG_2PI


def _square(term: Expr, x: Expr) -> tuple[Expr, Expr] | None:
    """Return w and r, if the term is -w r^2 / 2."""
    weight, square = term.as_independent(x, as_Add=False)
    return (-2 * weight, square.base) if square.is_Pow and square.exp == 2 else None


def pooled(arrays: Arrays, x: Expr, terms: Sequence[LogTerm]) -> list[LogTerm] | None:
    """Return the log integral over x of terms -w (x - centre)^2 / 2, with no square expanded.

    As in an analysis of variance, each term leaves its sum of squares about its own mean, and each
    pair of means leaves their squared difference. The result is None for terms of any other form.
    """
    own, left = arrays.of(x), list[LogTerm]()
    precision = mean = sp.S.Zero
    for expr, axes in terms:
        if not (found := _square(expr, x)) or entries_in(expr, x) != {x}:
            return None
        weight, residual = found
        rest, moving = residual.as_independent(x, as_Add=True)
        slope = moving / x
        if slope.has(x) or (axes != own and arrays.of(slope)):
            return None
        weight, centre = weight * slope**2, -rest / slope
        total, middle = collected(arrays, x, x, weight, axes), centre
        if len(arrays.of(centre)) > len(own):
            if own or arrays.of(weight):
                middle = ratio(collected(arrays, x, x, weight * centre, axes), total)
            else:
                middle = f.MEAN(centre)
            left.append(LogTerm(-weight * (centre - middle) ** 2 / 2, axes))
        if precision != 0:
            together = ratio(precision * total, precision + total)
            left.append(LogTerm(-together * (middle - mean) ** 2 / 2, own))
            middle = ratio(precision * mean + total * middle, precision + total)
        precision, mean = precision + total, middle
    return [*left, LogTerm(_HALF_LOG_2PI - sp.log(precision) / 2, own)]


def _affine(arrays: Arrays, expr: Expr, x: Expr) -> tuple[Expr, Expr]:
    """Return A and r, where the expression is A x + r."""
    (axis,), entries = arrays.of(x), entries_in(expr, x)
    if not entries or expr == x:
        return (arrays.diag(sp.S.One, axis), sp.S.Zero) if entries else (sp.S.Zero, expr)
    if all(each.func == f.INDEX and each.args[1].is_Integer for each in entries):
        # The coefficients are written one by one, and their factors are the columns.
        stand_ins = {f.INDEX(x, k): sp.Dummy() for k in range(arrays.length(axis))}
        columns = [expr.xreplace(stand_ins).diff(each) for each in stand_ins.values()]
        if sp.Tuple(*columns).has(*stand_ins.values()):
            raise NoFormula
        sign = -1 if all(each.could_extract_minus_sign() or each == 0 for each in columns) else 1
        design = f.STACK(*(sign * each for each in columns))
        arrays.joined(arrays.of(design)[-1], axis)
        return sign * design, expr.xreplace(dict.fromkeys(stand_ins, sp.S.Zero))
    if expr.is_Add:
        designs, rests = zip(*(_affine(arrays, term, x) for term in expr.args), strict=True)
        return sp.Add(*designs), sp.Add(*rests)
    if expr.is_Mul:
        factor, inner = expr.as_independent(x, as_Add=False)
        if inner.is_Mul:
            raise NoFormula
        design, rest = _affine(arrays, inner, x)
        scaled = arrays.dot(f.DIAG(factor), design) if arrays.of(factor) else factor * design
        return scaled, factor * rest
    if expr.func == f.DOT and expr.args[0].has(x) and len(expr.args) == 2:
        expr = f.DOT(arrays.transpose(expr.args[1]), expr.args[0])
    if expr.func != f.DOT or sp.Tuple(*expr.args[:-1]).has(x):
        raise NoFormula
    matrix, (design, rest) = arrays.dot(*expr.args[:-1]), _affine(arrays, expr.args[-1], x)
    return arrays.dot(matrix, design), arrays.times(matrix, rest)


def _quadratic(arrays: Arrays, term: LogTerm, x: Expr) -> tuple[Expr, Expr, LogTerm]:
    """Return P, h and the constant, where the term is that - x'Px / 2 + h'x."""
    factor, moving = term.expr.as_independent(x, as_Add=False)
    if found := _square(term.expr, x):
        weight, (design, rest) = found[0], _affine(arrays, found[1], x)
        if len(arrays.of(design)) != 2 or len(term.axes) != 1:
            raise NoFormula
        across, weights = arrays.transpose(design), arrays.diag(weight, term.axes[0])
        constant = LogTerm(factor * rest**2, term.axes)
        return arrays.dot(across, weights, design), -arrays.times(across, weight * rest), constant
    if moving.func not in (f.OUTER, f.DOT) or moving != arrays.scatter(residual := moving.args[-1]):
        raise NoFormula
    design, rest = _affine(arrays, residual, x)
    across = arrays.dot(arrays.transpose(design), -2 * factor)
    rows, constant = arrays.of(residual), LogTerm(factor * arrays.scatter(rest), term.axes)
    count, total = (arrays.size(rows[0]), arrays.along(rest, rows, 0)) if rows[1:] else (1, rest)
    return count * arrays.dot(across, design), -arrays.times(across, total), constant


def of_a_vector(
    arrays: Arrays, x: Expr, terms: Sequence[LogTerm]
) -> tuple[SymbolicForm, list[LogTerm]]:
    """Return the multivariate Normal, and the terms of its integral."""
    (axis,), precision, linear, left = arrays.of(x), sp.S.Zero, sp.S.Zero, list[LogTerm]()
    for term in terms:
        try:
            c, constants = coefficients_of(arrays, x, [term])
        except NoFormula:
            matrix, vector, constant = _quadratic(arrays, term, x)
        else:
            if c.keys() - {U, U**2}:
                raise NoFormula
            matrix = arrays.diag(-2 * c[U**2], axis) if U**2 in c else 0
            vector, (constant,) = c.get(U, 0), constants
        precision, linear = precision + matrix, linear + vector
        left.append(constant)
    covariance = arrays.inverse(precision)
    mean = arrays.times(covariance, linear)
    square = (
        arrays.dot(linear, covariance, linear) if arrays.of(linear) else arrays.total(linear * mean)
    )
    normaliser = (square - arrays.log_det(precision)) / 2 + arrays.size(axis) * _HALF_LOG_2PI
    form = SymbolicForm(x, "multivariate_normal", {"mean": mean, "cov": covariance})
    return form, [*left, LogTerm(normaliser, ())]
