"""Removes the `where` expressions from a factor's log density, to leave its kernel.

PyMC writes a density as where(sigma > 0, log terms, -inf). The kernel has only the log terms, and
keeps sigma > 0 as a condition, from which `conditionals.py` reads a variable's bounds. A test that
is true for some entries only, such as y == 1, becomes an indicator that multiplies the terms.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp

from analytic.spec import Array
from analytic.symbolic import functions as f
from analytic.symbolic.axes import REFUSALS, Values
from analytic.symbolic.functions import Expr, NoFormula
from analytic.symbolic.model import LogTerm, SymbolicFactor, SymbolicModel, atoms_of


class Kernel(NamedTuple):
    """A log density as plain terms, which hold wherever all the `conditions` do."""

    terms: tuple[LogTerm, ...]
    conditions: tuple[Expr, ...]


class _Branches:
    """Rewrites expressions without branches, and collects the `conditions` that this assumes."""

    def __init__(self, model: SymbolicModel, cases: Sequence[Values]) -> None:
        self.model, self.cases, self.conditions = model, cases, dict[Expr, None]()
        self._continuous = {symbol for symbol, v in model.variables.items() if not v.discrete}
        self._plain = dict[Expr, Expr]()

    def _in_the_cases(self, expr: Expr) -> Array:
        try:
            return np.hstack(
                [self.model.arrays.evaluated(expr, case).ravel() for case in self.cases]
            )
        except REFUSALS:
            raise NoFormula from None

    def _require(self, condition: Expr, truth: bool) -> None:
        """Record that the kernel holds only where `condition` has this `truth` value."""
        for atom in atoms_of(condition, truth):
            compared = atom.func in (f.LESS, f.AT_MOST)
            self.conditions[atom.func(*map(self.plain, atom.args)) if compared else atom] = None

    def plain(self, expr: Expr) -> Expr:
        """Return `expr` without any `where`."""
        if expr not in self._plain:
            self._plain[expr] = expr if expr.is_Atom else self._of_call(expr)
        return self._plain[expr]

    def _of_call(self, expr: Expr) -> Expr:
        if (kind := expr.func) == f.WHERE:
            return self._branch(*expr.args)
        if kind == f.LENGTH:
            # The axis may have been joined to another since.
            return self.model.arrays.size(int(expr.args[0]))
        if kind == f.EQUAL and (expr.free_symbols & self._continuous or expr.has(sp.oo, -sp.oo)):
            # The equality has probability 0, and only guards a limit such as 0 log 0.
            return sp.S.Zero
        first, *others = args = [*map(self.plain, expr.args)]
        if kind in (f.ABS, f.SIGN) and np.all(self._in_the_cases(first) >= 0):
            self._require(f.AT_MOST(0, first), True)
            return first if kind == f.ABS else sp.S.One
        if kind == sp.log and first == sp.sqrt(2 * sp.pi):
            return sp.log(2 * sp.pi) / 2
        if kind == sp.log and first.is_Pow and not first.exp.is_even:
            return first.exp * sp.log(first.base)
        if kind == sp.log and first.func == sp.exp:
            return first.exp
        if kind in (f.NOT, f.BOTH, f.EITHER):
            logical = {f.NOT: 1 - first, f.BOTH: sp.Mul(*args), f.EITHER: sum(args) - sp.Mul(*args)}
            return logical[kind]
        return self.model.arrays.rebuilt(kind, first, *others)

    def _branch(self, condition: Expr, if_so: Expr, if_not: Expr) -> Expr:
        if -sp.oo in (if_so, if_not):
            self._require(condition, if_not == -sp.oo)
            return self.plain(if_so if if_not == -sp.oo else if_not)
        if condition.func == f.EQUAL and if_not.xreplace(dict([condition.args])) == if_so:
            # The first branch is only the second's value there, as for Beta(1, b).
            return self.plain(if_not)
        values = self._in_the_cases(test := self.plain(condition))
        if values.all() or not values.any():
            self._require(test, truth := bool(values.all()))
            return self.plain(if_so if truth else if_not)
        test = test if np.isin(values, (0, 1)).all() else 1 - f.EQUAL(test, 0)
        first, second = ({*sp.Add.make_args(self.plain(each))} for each in (if_so, if_not))
        chosen = [(1, first & second), (test, first - second), (1 - test, second - first)]
        return sp.Add(*(weight * term for weight, terms in chosen for term in terms))


def summands(model: SymbolicModel, term: LogTerm) -> Iterator[LogTerm]:
    """Yield the terms one by one. A sum of a function of the variables opens into its entries."""
    for each in sp.Add.make_args(term.expr):
        factors = [x for x in sp.Mul.make_args(each) if x.free_symbols & model.variables.keys()]
        sums = [x for x in factors if x.func == f.SUM and not term.axes]
        if len(sums) == 1:
            (inner,) = sums[0].args
            if inner.func == f.DIAG:
                inner = inner.args[0] * f.EYE(model.arrays.size(model.arrays.of(inner)[0]))
            parts = (each / sums[0] * part for part in sp.Add.make_args(inner))
            for part in parts:
                yield from summands(model, LogTerm(part, model.arrays.of(inner)))
        elif len(factors) == 1 and factors[0].is_Add:
            for part in factors[0].args:
                yield from summands(model, LogTerm(each / factors[0] * part, term.axes))
        elif each != 0:
            yield LogTerm(each, term.axes)


def kernel_of(model: SymbolicModel, factor: SymbolicFactor, cases: Sequence[Values]) -> Kernel:
    """A branch is dropped only if none of the `cases` takes it."""
    if factor.terms is None:
        raise NoFormula
    branches = _Branches(model, cases)
    plain = [LogTerm(branches.plain(expr), axes) for expr, axes in factor.terms]
    terms = tuple(each for term in plain for each in summands(model, term))
    return Kernel(terms, tuple(branches.conditions))
