"""A model's log density in symbols: terms to add up, and the conditions under which they hold."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy as sp

from analytic.spec.density import FreeVariable
from analytic.symbolic import functions as f
from analytic.symbolic.arrays import Arrays
from analytic.symbolic.axes import REFUSALS, Axes, Values
from analytic.symbolic.functions import Expr


class LogTerm(NamedTuple):
    """An expression that is broadcast to the `axes`, and then summed over them."""

    expr: Expr
    axes: Axes


@dataclass(frozen=True, eq=False)
class SymbolicFactor:
    """A prior, a likelihood or a Potential, with all its branches.

    Attributes
    ----------
    reads
        The free variables that it depends on.
    terms
        None if it could not be written in symbols.
    original
        Its log density as the model's language computes it, for arrays of the model's own shapes.
    """

    name: str
    reads: frozenset[Expr]
    terms: Sequence[LogTerm] | None
    original: Callable[[Values], float]

    @cached_property
    def symbols(self) -> set[Expr]:
        return set().union(self.reads, *(term.expr.free_symbols for term in self.terms or ()))


@dataclass(frozen=True, eq=False)
class SymbolicModel:
    """Symbols stand for the free variables, the observed ones and the other named data.

    Attributes
    ----------
    values
        The model's own data, and a point that has a density.
    names
        What each name stands for. An observed variable and its data may share a symbol.
    observed
        For each observed variable, the axis of its observations if it has one.
    integers
        The symbols whose values are integers.
    """

    arrays: Arrays
    variables: Mapping[Expr, FreeVariable]
    factors: Sequence[SymbolicFactor]
    values: Values
    names: Mapping[str, Expr]
    observed: Mapping[str, int | None]
    integers: Collection[Expr]

    @cached_property
    def lengths(self) -> dict[str, int]:
        """The axis that each name of a length stands for. An axis's own name comes first."""
        rows = {n: self.arrays.root(a) for n, a in self.observed.items() if a is not None}
        names = {"n": next(iter(rows.values()))} if len({*rows.values()}) == 1 else {}
        for name, axis in rows.items():
            names |= {f"n_{each}": axis for each in (getattr(self.names[name], "name", name), name)}
        return {name: axis for name, axis in names.items() if name not in self.names}

    @cached_property
    def free_axes(self) -> set[int]:
        """The axes of observations whose number nothing else in the model fixes."""
        arrays = self.arrays
        used = set().union(*(factor.symbols for factor in self.factors))
        fixed = {*map(arrays.root, arrays.levels.values())}
        for symbol in used:
            axes = arrays.of(symbol)
            fixed |= {
                a
                for a in axes
                if a is not None and (symbol in arrays.constants or axes.count(a) > 1)
            }
        return {*self.lengths.values()} - fixed

    @cached_property
    def data_axes(self) -> set[int]:
        """The `free_axes` that no free variable has. A claim may fix the others' lengths."""
        return self.free_axes - {axis for x in self.variables for axis in self.arrays.of(x)}

    @np.errstate(all="ignore")
    def log_density(self, factors: Sequence[SymbolicFactor], values: Values) -> float:
        """Return the sum of some factors in symbols, or -inf where they cannot be computed."""
        arrays, total = self.arrays, 0.0
        try:
            for expr, axes in (term for factor in factors for term in factor.terms or ()):
                shape = [arrays.length(axis, values) for axis in axes]
                total += np.broadcast_to(arrays.evaluated(expr, values), shape).sum()
        except REFUSALS:
            return -np.inf
        return total

    def holds(self, condition: Expr, values: Values) -> bool:
        try:
            return bool(np.all(self.arrays.evaluated(condition, values) != 0))
        except REFUSALS:
            return False

    def shown(self, expr: Expr) -> Expr:
        """Return an expression as users see it: with lengths by name, and constants worked out."""
        arrays = self.arrays
        if expr.func == f.LENGTH:
            axis = arrays.root(int(expr.args[0]))
            name = next((name for name, own in self.lengths.items() if own == axis), None)
            return sp.Symbol(name) if name else sp.Integer(arrays.length(axis))
        if expr.is_Atom:
            return expr
        args = [*map(self.shown, expr.args)]
        known = [each for each in args if each.free_symbols <= arrays.constants.keys()]
        if expr.func in (sp.Add, sp.Mul) and len(known) < len(args):
            args = [self._computed(expr.func(*known)), *(e for e in args if e not in known)]
        return _cancelled(self._computed(expr.func(*args)))

    def _computed(self, expr: Expr) -> Expr:
        arrays, symbols = self.arrays, expr.free_symbols
        if not symbols or expr.is_Atom or not symbols <= arrays.constants.keys():
            return expr
        constant = arrays.constant(arrays.evaluated(expr, {}))
        arrays.broadcast(arrays.of(constant), arrays.of(expr))
        return constant


def _cancelled(expr: Expr) -> Expr:
    """Cancel the 2 in 2 n / (2 a + 2 b), which SymPy leaves as it is."""
    number, rest = expr.as_coeff_Mul()
    for each in sp.Mul.make_args(rest) if number != 1 else ():
        base, power = each.as_base_exp()
        if (
            power == -1
            and base.is_Add
            and {term.as_coeff_Mul()[0] for term in base.args} == {number}
        ):
            return rest / each / sp.Add(*(term / number for term in base.args))
    return expr


def atoms_of(condition: Expr, truth: bool = True) -> Iterator[Expr]:
    """Yield comparisons that all hold if the condition has this `truth` in every entry."""
    kind, args = condition.func, condition.args
    if kind == (f.BOTH if truth else f.EITHER) or (truth and kind in (f.EVERY, f.STACK, sp.Mul)):
        for each in args:
            yield from atoms_of(each, truth)
    elif kind == f.NOT:
        yield from atoms_of(args[0], not truth)
    elif not truth and kind in (f.LESS, f.AT_MOST):
        yield (f.AT_MOST if kind == f.LESS else f.LESS)(*args[::-1])
    elif not condition.is_number:
        yield condition if truth else f.NOT(condition)
