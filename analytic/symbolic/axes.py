"""Shape inference for symbolic arrays, and their numerical evaluation.

A formula should hold for any number of rows. So each axis has an identifier, and axes that must
be equally long, such as the rows of y and of X in y - X @ beta, are merged by union-find.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from itertools import zip_longest

import numpy as np
import sympy as sp

from analytic.spec import Array
from analytic.symbolic import functions as f
from analytic.symbolic.functions import Expr, NoFormula

#: A number for each axis of an array, or None for one of length 1 that only broadcasts.
type Axes = tuple[int | None, ...]
#: An array for each symbol.
type Values = Mapping[Expr, Array]

#: How NumPy refuses values: shapes that do not fit, a singular matrix, an index out of range.
REFUSALS = (ArithmeticError, IndexError, TypeError, ValueError)
# A constant with up to so many entries is named by them.
_LISTED = 12


class AxisTable:
    """The axes of every symbol and expression of one model.

    Attributes
    ----------
    symbols, constants
        The axes of each symbol and constant array, and the values of the constants.
    levels
        For each expression that is used as an index, the axis that it points into.
    """

    def __init__(self) -> None:
        self._lengths, self._parents = list[int](), list[int]()
        self.symbols, self.constants = dict[Expr, Axes](), dict[Expr, Array]()
        self.levels, self._known = dict[Expr, int](), dict[Expr, Axes]()

    def new_axis(self, length: int) -> int:
        self._lengths.append(length)
        self._parents.append(len(self._parents))
        return self._parents[-1]

    def root(self, axis: int) -> int:
        """Return the representative of all the axes that have been merged with `axis`."""
        while self._parents[axis] != axis:
            axis = self._parents[axis]
        return axis

    def joined(self, first: int | None, second: int | None) -> int | None:
        """Merge two axes of equal length, and return their representative. Length 1 broadcasts."""
        if first is None or second is None:
            return second if first is None else first
        longer, shorter = sorted(map(self.root, (first, second)), key=lambda a: -self._lengths[a])
        if self._lengths[longer] == self._lengths[shorter]:
            self._parents[shorter] = longer
        elif self._lengths[shorter] > 1:
            raise NoFormula
        return longer

    @contextmanager
    def tentatively(self) -> Iterator[None]:
        """Undo on exit the merges made within, so that a claim leaves the model as it was."""
        parents, known = [*self._parents], dict(self._known)
        try:
            yield
        finally:
            self._parents = [*parents, *range(len(parents), len(self._parents))]
            self._known = known

    def broadcast(self, *every: Axes) -> Axes:
        columns = zip_longest(*(reversed(axes) for axes in every))
        return tuple(reduce(self.joined, column) for column in columns)[::-1]

    def symbol(self, name: str, shape: tuple[int, ...]) -> Expr:
        self.symbols.setdefault(symbol := sp.Symbol(name), tuple(map(self.new_axis, shape)))
        return symbol

    def of_length(self, axis: int) -> Expr:
        """Return a new symbol for a vector along an axis."""
        self.symbols[symbol := sp.Dummy()] = (axis,)
        return symbol

    def constant(self, values: Array) -> Expr:
        """Return a number, or a symbol that is named after the array and always stands for it."""
        if not np.ndim(values):
            return f.number(float(values))
        values = np.asarray(values, dtype=float)
        alike = (s for s, known in self.constants.items() if np.array_equal(known, values))
        if (symbol := next(alike, None)) is None:
            name = str(values.tolist()) if values.size <= _LISTED else f"[{len(self.constants)}...]"
            self.constants[symbol := self.symbol(name, values.shape)] = values
        return symbol

    def of(self, expr: Expr) -> Axes:
        """Return the axes of an expression, merging those that it lines up."""
        if expr not in self._known:
            self._known[expr] = self.symbols.get(expr, ()) if expr.is_Atom else self._of_call(expr)
        return tuple(None if axis is None else self.root(axis) for axis in self._known[expr])

    def _of_call(self, expr: Expr) -> Axes:
        kind, (first, *others) = expr.func, [*map(self.of, expr.args)]
        if kind in f.ENTRYWISE:
            return self.broadcast(first, *others)
        if kind == f.DOT:
            return reduce(self._of_product, others, first)
        if kind == f.INDEX:
            return self.broadcast(*others) + first[len(others) :]
        if kind in (f.SUM_BY, f.COUNT):
            keys = expr.args[kind == f.SUM_BY :]
            rows = self.broadcast(*map(self.of, keys))
            return *(self.levels.get(k) for k in keys), *(first[len(rows) :] * (kind == f.SUM_BY))
        if kind == f.STACK:
            return *self.broadcast(first, *others), self.new_axis(len(expr.args))
        if kind == f.EYE:
            (size,) = expr.args
            return (int(size.args[0]) if size.func == f.LENGTH else self.new_axis(int(size)),) * 2
        if kind in (f.INVERSE, f.CHOLESKY):
            return (reduce(self.joined, first),) * 2
        by_kind = {
            f.COLUMN_SUMS: first[1:],
            f.ROW_SUMS: first[:-1],
            f.COLUMN: (*first, None),
            f.SOFTMAX: first,
            f.TRANSPOSE: first[::-1],
            f.OUTER: first * 2,
            f.DIAG: first * 2 if len(first) == 1 else first[:1],
        }
        return by_kind.get(kind, ())

    def _of_product(self, left: Axes, right: Axes) -> Axes:
        if not left or not right:
            raise NoFormula
        self.joined(left[-1], right[0])
        return left[:-1] + right[1:]

    def length(self, axis: int | None, values: Values | None = None) -> int:
        """Return an axis's length among the `values`, or if they lack it, in the model."""
        if axis is None:
            return 1
        root = self.root(axis)
        for symbol, array in (values or {}).items():
            if root in (own := self.of(symbol)):
                return int(array.shape[own.index(root)])
        return self._lengths[root]

    @np.errstate(all="ignore")
    def evaluated(self, expr: Expr, values: Values) -> Array:
        """Return the expression's numerical value, or raise one of the `REFUSALS`."""
        return np.asarray(self._value(expr, values, {}), dtype=float)

    def _value(self, expr: Expr, values: Values, seen: dict[Expr, Array]) -> Array | float:
        if expr.is_Symbol:
            return values[expr] if expr in values else self.constants[expr]
        if expr.is_Atom:
            return expr.p / expr.q if expr.is_Rational else float(expr)
        if expr not in seen:
            seen[expr] = self._call(expr, values, seen)
        return seen[expr]

    def _call(self, expr: Expr, values: Values, seen: dict[Expr, Array]) -> Array:
        kind, args = expr.func, expr.args
        if kind == f.LENGTH:
            return np.array(self.length(int(args[0]), values), dtype=float)
        if kind == f.DOT and len(args) > 2 and args[1].func == f.DIAG:
            # The weights of many rows must not become a matrix.
            return np.asarray(
                self._value(f.DOT(args[0] * args[1].args[0], *args[2:]), values, seen)
            )
        given = [np.asarray(self._value(each, values, seen)) for each in args]
        if kind not in (f.SUM_BY, f.COUNT):
            if not (computes := f.ENTRYWISE.get(kind) or f.OF_ARRAYS.get(kind)):
                raise TypeError(f"{kind} cannot be computed")
            return np.asarray(computes(*given))
        summed, *keys = given if kind == f.SUM_BY else [np.ones(()), *given]
        groups = tuple(np.broadcast_arrays(*map(f.integers, keys)))
        sizes = [
            self.length(self.levels[key], values) if key in self.levels else own.max() + 1
            for key, own in zip(args[-len(keys) :], groups, strict=True)
        ]
        np.add.at(totals := np.zeros((*sizes, *summed.shape[groups[0].ndim :])), groups, summed)
        return totals
