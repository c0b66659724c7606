"""A variable's full conditional in symbols, recognised by its sufficient statistics.

If the log terms that read u are c1 log(u) + c2 u, then u is Gamma(c1 + 1, -c2), and so on for each
exponential family. The family's log normaliser is what remains once u is integrated out.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp

from analytic.symbolic import functions as f
from analytic.symbolic import normal
from analytic.symbolic.axes import Axes, Values
from analytic.symbolic.branches import Kernel
from analytic.symbolic.entries import coefficients_of, collected, entry_in
from analytic.symbolic.forms import SymbolicForm
from analytic.symbolic.functions import Expr, NoFormula
from analytic.symbolic.model import LogTerm, SymbolicModel
from analytic.symbolic.statistics import ONE, Coefficients, Statistics, U

_LOG, _LOG_REST = sp.log(U), sp.log(1 - U)
_MOST_STATES = 8
#: If log(x) and x^k are the statistics: for each k, a family and the power of x that is in it.
GAMMAS = {1: ("gamma", 1), -1: ("inverse_gamma", 1), -2: ("inverse_gamma", 2), 2: ("gamma", 2)}


class Step(NamedTuple):
    """One step of elimination: a conditional, and the log of its kernel's integral if known."""

    form: SymbolicForm
    integral: Sequence[LogTerm] | None


def _bounds(
    model: SymbolicModel, x: Expr, conditions: Sequence[Expr]
) -> Iterator[tuple[bool, Expr]]:
    """Yield each bound that a condition puts on the variable itself, and whether it is lower."""
    arrays = model.arrays
    for condition in (each for each in conditions if each.func in (f.LESS, f.AT_MOST)):
        try:
            entry = entry_in(gap := condition.args[1] - condition.args[0], x)
            found = Statistics(arrays, scalar=False).of(gap.xreplace({entry: U}))
        except NoFormula:
            continue
        if found.keys() <= {ONE, U} and U in found and found[U].is_Rational:
            lower, bound = bool(found[U] > 0), -found.get(ONE, 0) / found[U]
            if arrays.of(bound) and not arrays.of(x):
                yield lower, (f.LARGEST if lower else f.SMALLEST)(bound)
            elif not arrays.of(bound) or (
                entry == x and len(arrays.of(bound)) <= len(arrays.of(x))
            ):
                yield lower, bound


def _tightest(
    model: SymbolicModel, bounds: Sequence[Expr], cases: Sequence[Values], *, lower: bool
) -> Expr:
    """Return the greatest of the `lower` bounds, or else the least of the upper ones."""
    numbers = [each for each in bounds if each.is_number] or [-sp.oo if lower else sp.oo]
    number = max(numbers) if lower else min(numbers)
    others = [*dict.fromkeys(each for each in bounds if not each.is_number)]
    if not others:
        return number
    tightest = f.GREATER_OF if lower else f.LESSER_OF
    # A bound of 0 beside a parameter that must be positive says nothing more.
    implied = number == 0 and any(
        all(np.all(model.arrays.evaluated(b if lower else -b, case) > 0) for case in cases)
        for b in others
    )
    every = others if implied or number.is_infinite else [number, *others]
    return tightest(*every) if len(every) > 1 else every[0]


def _within(step: Step, domain: tuple[Expr, Expr], bounds: tuple[Expr, Expr]) -> Step:
    """Truncate to the bounds that lie inside the family's domain. The integral is then unknown."""
    form = step.form
    cuts = {
        name: bound**form.power
        for name, bound, end, sign in zip(("lower", "upper"), bounds, domain, (1, -1), strict=True)
        if bound != end and not (bound.is_number and sign * (bound - end) < 0)
    }
    if not cuts:
        return step
    if form.of_exp:
        raise NoFormula
    parameters = {**form.parameters, **cuts}
    return Step(SymbolicForm(form.variable, form.family, parameters, form.power), None)


def _on_an_interval(x: Expr, axes: Axes, c: Coefficients, bounds: tuple[Expr, Expr]) -> Step:
    """Match the coefficients `c` to a univariate family, in the order of the numerical rules."""
    lower, upper = bounds
    of_log, of_u, real = c.get(_LOG, sp.S.Zero), c.get(U, sp.S.Zero), (-sp.oo, sp.oo)

    def step(
        family: str, given: dict[str, Expr], normaliser: Expr, domain: Expr, **of: Expr
    ) -> Step:
        form = SymbolicForm(x, family, given, **of)
        return _within(Step(form, [LogTerm(normaliser, axes)]), domain, bounds)

    if c.keys() <= {_LOG, _LOG_REST} and (upper == 1 or _LOG_REST in c):
        a, b = of_log + 1, c.get(_LOG_REST, sp.S.Zero) + 1
        normaliser = f.LOG_GAMMA(a) + f.LOG_GAMMA(b) - f.LOG_GAMMA(a + b)
        return step("beta", {"alpha": a, "beta": b}, normaliser, (0, 1))
    if c.keys() == {_LOG} and lower not in (0, -sp.oo):
        shape = -of_log - 1
        normaliser = -sp.log(shape) - shape * sp.log(lower)
        return step("pareto", {"shape": shape, "minimum": lower}, normaliser, (lower, sp.oo))
    if c.keys() <= {U, U**2} and U**2 in c:
        mean, sd, normaliser = normal.from_coefficients(of_u, c[U**2])
        return step("normal", {"mean": mean, "sd": sd}, normaliser, real)
    if c.keys() <= {_LOG, _LOG**2} and _LOG**2 in c:
        mean, sd, normaliser = normal.from_coefficients(of_log + 1, c[_LOG**2])
        return step("lognormal", {"meanlog": mean, "sdlog": sd}, normaliser, (0, sp.oo))
    if c.keys() <= {sp.cos(U), sp.sin(U)} and c:
        cos, sin = c.get(sp.cos(U), sp.S.Zero), c.get(sp.sin(U), sp.S.Zero)
        given = {"direction": f.ANGLE(sin, cos), "concentration": sp.sqrt(cos**2 + sin**2)}
        normaliser = sp.log(2 * sp.pi) + f.LOG_BESSEL(given["concentration"])
        return step("vonmises", given, normaliser, (-sp.pi, sp.pi))
    for k, (family, power) in GAMMAS.items():
        for of_exp, log, statistic in ((False, _LOG, U**k), (True, U, sp.exp(k * U))):
            if c.keys() <= {log, statistic} and statistic in c:
                shape, rate = (of_u if of_exp else of_log + 1) / k, -c[statistic]
                given = {"shape": shape, "rate" if k > 0 else "scale": rate}
                normaliser = f.LOG_GAMMA(shape) - shape * sp.log(rate) - sp.log(power)
                domain = real if of_exp else (0, sp.oo)
                return step(family, given, normaliser, domain, power=power, of_exp=of_exp)
    raise NoFormula


def _dirichlet(model: SymbolicModel, x: Expr, c: Coefficients) -> Step:
    if c.keys() - {_LOG}:
        raise NoFormula
    axes, alpha = model.arrays.of(x), c.get(_LOG, sp.S.Zero) + 1
    of_rows = LogTerm(-f.LOG_GAMMA(model.arrays.along(alpha, axes, -1)), axes[:-1])
    form = SymbolicForm(x, "dirichlet", {"alpha": alpha})
    return Step(form, [LogTerm(f.LOG_GAMMA(alpha), axes), of_rows])


def log_multivariate_gamma(half: Expr, size: int) -> Expr:
    terms = (f.LOG_GAMMA(half - sp.Rational(j, 2)) for j in range(size))
    return sp.Rational(size * (size - 1), 4) * sp.log(sp.pi) + sp.Add(*terms)


def _wishart(model: SymbolicModel, x: Expr, c: Coefficients) -> Step:
    arrays, inverted = model.arrays, f.INVERSE(U) in c
    linear = f.INVERSE(U) if inverted else U
    if c.keys() - {f.LOG_DET(U)} != {linear}:
        raise NoFormula
    size, matrix = arrays.length(arrays.of(x)[0]), -2 * c[linear]
    df = (2 * c.get(f.LOG_DET(U), 0) + size + 1) * (-1 if inverted else 1)
    given = {"df": df, "scale": matrix if inverted else arrays.inverse(matrix)}
    normaliser = df / 2 * (size * sp.log(2) - arrays.log_det(matrix))
    normaliser += log_multivariate_gamma(df / 2, size)
    form = SymbolicForm(x, "inverse_wishart" if inverted else "wishart", given)
    return Step(form, [LogTerm(normaliser, ())])


def _table(model: SymbolicModel, x: Expr, terms: Sequence[LogTerm]) -> Step:
    """Return a discrete variable's conditional, from the log terms at each of its states."""
    arrays, (low, high) = model.arrays, model.variables[x].bounds
    if not 0 < np.max(high) - np.min(low) < _MOST_STATES:
        raise NoFormula
    states = range(int(np.min(low)), int(np.max(high)) + 1)

    def at(expr: Expr, state: int) -> Expr:
        if expr == x or not expr.has(x):
            return expr.xreplace({x: sp.Integer(state)})
        return arrays.rebuilt(expr.func, *(at(each, state) for each in expr.args))

    logs = [sp.Add(*(collected(arrays, x, x, at(e, k), axes) for e, axes in terms)) for k in states]
    if states == range(2):
        return Step(SymbolicForm(x, "bernoulli", {"p": f.LOGISTIC(logs[1] - logs[0])}), None)
    given = {"values": arrays.constant(np.array(states)), "p": f.SOFTMAX(f.STACK(*logs))}
    return Step(SymbolicForm(x, "categorical", given), None)


def conditional(model: SymbolicModel, x: Expr, kernel: Kernel, cases: Sequence[Values]) -> Step:
    """Return the conditional of `x`, from the terms that read it, or raise `NoFormula`."""
    arrays, variable, terms = model.arrays, model.variables[x], kernel.terms
    if variable.discrete:
        return _table(model, x, terms)
    found = [*_bounds(model, x, kernel.conditions)]
    lower, upper = (
        _tightest(model, [bound for own, bound in found if own == side], cases, lower=side)
        for side in (True, False)
    )
    is_real = variable.support == "box" and (lower, upper) == (-sp.oo, sp.oo)
    try:
        c, constants = coefficients_of(arrays, x, terms)
    except NoFormula:
        if not is_real or len(variable.shape) != 1:
            raise
        return Step(*normal.of_a_vector(arrays, x, terms))
    if variable.support in ("simplex", "covariance"):
        form, integral = (_dirichlet if variable.support == "simplex" else _wishart)(model, x, c)
    elif variable.support == "other":
        raise NoFormula
    else:
        form, integral = _on_an_interval(x, arrays.of(x), c, (lower, upper))
    if is_real and form.family == "normal" and (squares := normal.pooled(arrays, x, terms)):
        return Step(form, squares)
    return Step(form, integral and [*constants, *integral])
