"""The log densities of vectors and matrices. PyMC computes them by factorisations, not formulas."""

import sympy as sp

from analytic.symbolic import functions as f
from analytic.symbolic.arrays import Arrays
from analytic.symbolic.conditionals import log_multivariate_gamma
from analytic.symbolic.functions import Expr, NoFormula
from analytic.symbolic.model import LogTerm

#: By the name of PyMC's operation: whether each parameter is broadcast against the value.
BROADCAST = {
    "MvNormalRV": (True, False),
    "DirichletRV": (True,),
    "MultinomialRV": (True, True),
    "CategoricalRV": (False,),
    "WishartRV": (True, False),
}
_ROUNDING = sp.Rational(1, 10**8)


def _only_if(condition: Expr, axes: tuple[int | None, ...]) -> LogTerm:
    return LogTerm(f.WHERE(condition, 0, -sp.oo), axes)


def _is_simplex(arrays: Arrays, p: Expr, axes: tuple[int | None, ...]) -> list[LogTerm]:
    total = arrays.along(p, axes, -1)
    near = f.BOTH(f.LESS(total, 1 + _ROUNDING), f.LESS(1 - _ROUNDING, total))
    return [_only_if(f.AT_MOST(0, p), axes), _only_if(near, axes[:-1])]


def _normal(arrays: Arrays, x: Expr, mean: Expr, covariance: Expr) -> list[LogTerm]:
    axes, square = arrays.of(x - mean), arrays.of(covariance)
    if len(axes) > 2 or len(square) != 2:
        raise NoFormula
    square = (arrays.joined(arrays.joined(*square), axes[-1]),) * 2
    constant = arrays.log_det(covariance) + arrays.size(axes[-1]) * sp.log(2 * sp.pi)
    spread = arrays.inverse(covariance) * arrays.scatter(x - mean)
    return [LogTerm(-spread / 2, square), LogTerm(-constant / 2, axes[:-1])]


def _wishart(arrays: Arrays, x: Expr, df: Expr, root: Expr) -> list[LogTerm]:
    scale, axes = arrays.dot(root, arrays.transpose(root)), arrays.of(x)
    if len(axes) != 2:
        raise NoFormula
    size = arrays.length(arrays.joined(*arrays.broadcast(axes, arrays.of(scale))))
    logs = (df - size - 1) / 2 * arrays.log_det(x) - log_multivariate_gamma(df / 2, size)
    logs -= df / 2 * arrays.log_det(scale) + df / 2 * size * sp.log(2)
    proper = _only_if(f.LESS(size - 1, df), ())
    return [LogTerm(-arrays.inverse(scale) * x / 2, arrays.of(x)), LogTerm(logs, ()), proper]


def log_terms(arrays: Arrays, name: str, x: Expr, *parameters: Expr) -> list[LogTerm]:
    if name in ("MvNormalRV", "WishartRV"):
        return (_normal if name == "MvNormalRV" else _wishart)(arrays, x, *parameters)
    *first, last = parameters
    if name == "CategoricalRV":
        keys = last.args[1:] if last.func == f.INDEX else ()
        if len(arrays.of(table := last.args[0] if keys else last)) != len(keys) + 1:
            raise NoFormula
        chosen = sp.log(arrays.index(table, *keys, x))
        return [LogTerm(chosen, arrays.of(chosen)), *_is_simplex(arrays, table, arrays.of(table))]
    axes = arrays.broadcast(arrays.of(x), arrays.of(last))
    if name == "DirichletRV":
        entries = (last - 1) * sp.log(x) - f.LOG_GAMMA(last)
        rows = f.LOG_GAMMA(arrays.along(last, axes, -1))
        valid = [_only_if(f.LESS(0, last), axes), *_is_simplex(arrays, x, axes)]
    else:
        entries, rows = x * sp.log(last) - f.LOG_GAMMA(x + 1), f.LOG_GAMMA(first[0] + 1)
        counted = _only_if(f.EQUAL(arrays.along(x, axes, -1), first[0]), axes[:-1])
        valid = [counted, _only_if(f.AT_MOST(0, x), axes), *_is_simplex(arrays, last, axes)]
    return [LogTerm(entries, axes), LogTerm(rows, axes[:-1]), *valid]
