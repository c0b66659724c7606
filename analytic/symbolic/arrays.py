"""Builds sums, indices and matrix products as a textbook would write them.

Scalar factors stand in front, an identity is left out, and a sum of a constant is a multiple of n.
"""

import numpy as np
import sympy as sp

from analytic.symbolic import functions as f
from analytic.symbolic.axes import Axes, AxisTable
from analytic.symbolic.functions import Expr, NoFormula

_ONE = sp.S.One


def common_factor(expr: Expr) -> tuple[Expr, Expr]:
    """Return what all terms share, and the rest. SymPy's own would turn y - 0.3 into 10 y - 3."""
    if not expr.is_Add:
        return expr, _ONE
    numbers, rests = zip(*(term.as_coeff_Mul() for term in expr.args), strict=True)
    shared = sp.Mul(*set.intersection(*({*sp.Mul.make_args(rest)} for rest in rests)))
    if len({abs(each) for each in numbers}) == 1:
        shared *= -abs(numbers[0]) if max(numbers) < 0 else abs(numbers[0])
    return shared, sp.Add(*(term / shared for term in expr.args))


def ratio(top: Expr, bottom: Expr) -> Expr:
    """Cancel the symbols that are a factor of both."""
    (above, top_rest), (below, bottom_rest) = common_factor(top), common_factor(bottom)
    return above / below * top_rest / bottom_rest


class Arrays(AxisTable):
    """Constructors of array expressions, which simplify as they build.

    `unknowns` are the symbols of the free variables, and `symmetric` those of symmetric matrices.
    """

    def __init__(self) -> None:
        super().__init__()
        self.unknowns, self.symmetric = set[Expr](), set[Expr]()

    def size(self, axis: int | None) -> Expr:
        return _ONE if axis is None else f.LENGTH(self.root(axis))

    def separated(self, expr: Expr) -> tuple[Expr, Expr]:
        """Return the scalar factors, and the others."""
        factors = [
            part
            for each in sp.Mul.make_args(expr)
            for whole in (self._oriented(each) if self.of(each) else (each,))
            for part in sp.Mul.make_args(whole)
        ]
        scalars = [each for each in factors if not self.of(each)]
        return sp.Mul(*scalars), sp.Mul(*(each for each in factors if self.of(each)))

    def _comes_apart(self, expr: Expr) -> bool:
        """Whether a total of `expr` is to be written as the totals of its terms.

        The total of 1 - y is n - sum(y), but a residual such as y - mu stays together.
        """
        counts = any(term.is_number for term in expr.args)
        return bool(expr.is_Add and (counts or not expr.free_symbols & self.unknowns))

    def _oriented(self, expr: Expr) -> tuple[Expr, ...]:
        """Factor a sum, with the sign for which a residual reads y - mu and not mu - y."""
        shared, rest = common_factor(expr)
        data = [t for t in sp.Add.make_args(rest) if not t.free_symbols & self.unknowns]
        turned = rest.is_Add and data and all(each.could_extract_minus_sign() for each in data)
        return (-shared, -rest) if turned else (shared, rest)

    def _padded(self, expr: Expr, axes: Axes) -> Axes:
        if len(own := self.of(expr)) > len(axes):
            raise NoFormula
        return (None,) * (len(axes) - len(own)) + own

    def total(self, expr: Expr, axes: Axes | None = None) -> Expr:
        """Add up all entries, of `expr` as it broadcasts to the `axes`."""
        axes = self.of(expr) if axes is None else axes
        scalar, inner = self.separated(expr)
        if self._comes_apart(inner):
            return scalar * sp.Add(*(self.total(term, axes) for term in inner.args))
        pairs = zip(axes, self._padded(inner, axes), strict=True)
        scalar *= sp.Mul(*(self.size(axis) for axis, own in pairs if own is None))
        return scalar if inner == 1 else scalar * self._sum(inner)

    def _sum(self, inner: Expr) -> Expr:
        """Write a trace, a quadratic form and a log determinant as such."""
        factors = sp.Mul.make_args(inner)
        if outer := next((each for each in factors if each.func == f.OUTER), None):
            vector = outer.args[0]
            if len(factors) > 1:
                return self.dot(vector, inner / outer, vector)
        if eye := next((each for each in factors if each.func == f.EYE), None):
            return self.total(self.diagonal(inner / eye), self.of(eye)[:1])
        if inner.func == f.DIAG and inner.args[0].func == f.DOT and len(self.of(inner)) == 1:
            first, *others = inner.args[0].args
            return self.total(first * self.transpose(self.dot(*others)))
        if inner.func == sp.log and inner.args[0].func == f.DIAG:
            (matrix,) = inner.args[0].args
            if matrix.func == f.CHOLESKY:
                return self.log_det(matrix.args[0]) / 2
        return f.SUM(inner)

    def along(self, expr: Expr, axes: Axes, position: int) -> Expr:
        """Add up along the first of the `axes`, or with -1 along the last."""
        if len(axes) == 1:
            return self.total(expr, axes)
        scalar, inner = self.separated(expr)
        if self._comes_apart(inner):
            return scalar * sp.Add(*(self.along(term, axes, position) for term in inner.args))
        if inner.func == f.EYE:
            return scalar
        summed = f.ROW_SUMS if position else f.COLUMN_SUMS
        if self._padded(inner, axes)[position] is not None:
            return scalar * summed(inner)
        has_the_axis = len(self.of(inner)) >= (1 if position else len(axes))
        return scalar * self.size(axes[position]) * (summed(inner) if has_the_axis else inner)

    def by_group(self, expr: Expr, keys: tuple[Expr, ...], further: int) -> Expr:
        """Add up the rows that have equal `keys`. The rows have so many `further` axes."""
        scalar, inner = self.separated(expr)
        if self._comes_apart(inner):
            return scalar * sp.Add(*(self.by_group(term, keys, further) for term in inner.args))
        if len(self.of(inner)) > further:
            return scalar * f.SUM_BY(inner, *keys)
        counts = f.COUNT(*keys)
        for _ in range(further):
            counts = f.COLUMN(counts)
        return scalar * inner * counts

    def index(self, expr: Expr, *keys: Expr) -> Expr:
        """Index the leading axes. Arithmetic comes after, so that each variable shows its index."""
        axes = self.of(expr)
        if not axes:
            return expr
        if expr.func in f.ENTRYWISE and all(self.of(each) in (axes, ()) for each in expr.args):
            return expr.func(*(self.index(each, *keys) for each in expr.args))
        if expr.func == f.INDEX and not any(map(self.of, expr.args[1:])):
            return self.index(*expr.args, *keys)
        if all(key.is_Integer for key in keys):
            keys = tuple(key % self.length(axis) for key, axis in zip(keys, axes, strict=False))
            if expr.func == f.STACK and len(axes) == 1:
                return expr.args[keys[0]]
        for key, axis in zip(keys, axes, strict=False):
            if not key.is_Integer and axis is not None:
                self.joined(self.levels.setdefault(key, axis), axis)
        return f.INDEX(expr, *keys)

    def column(self, expr: Expr) -> Expr:
        scalar, inner = self.separated(expr)
        return scalar if inner == 1 else scalar * f.COLUMN(inner)

    def transpose(self, expr: Expr) -> Expr:
        scalar, inner = self.separated(expr)
        if len(self.of(inner)) < 2 or inner in self.symmetric or inner.func in (f.EYE, f.DIAG):
            return expr
        if inner.func == f.TRANSPOSE:
            return scalar * inner.args[0]
        if inner.func in (f.DOT, f.INVERSE, f.OUTER):
            return scalar * self.rebuilt(inner.func, *map(self.transpose, inner.args[::-1]))
        if inner.is_Add and all(len(self.of(term)) != 1 for term in inner.args):
            return scalar * sp.Add(*map(self.transpose, inner.args))
        return scalar * f.TRANSPOSE(inner)

    def dot(self, *factors: Expr) -> Expr:
        scalars, inners = zip(*map(self.separated, factors), strict=True)
        if (scalar := sp.Mul(*scalars)) == 0:
            return scalar
        self.of(f.DOT(*inners))
        flat = [each for own in inners for each in (own.args if own.func == f.DOT else [own])]
        # A vector within a product would make its order matter.
        if any(len(self.of(each)) < 2 for each in flat[1:-1]):
            flat = [*inners]
        kept = [each for each in flat if each.func != f.EYE] or flat[:1]
        if len(kept) > 1 and kept[-2].func == f.DIAG and len(self.of(kept[-1])) == 1:
            return scalar * self.dot(*kept[:-2], kept[-2].args[0] * kept[-1])
        if len(kept) == 2 and all(len(self.of(each)) == 1 for each in kept):
            return scalar * self.total(kept[0] * kept[1])
        if len(kept) == 2 and kept[0].func == f.CHOLESKY and kept[1] == f.TRANSPOSE(kept[0]):
            return scalar * kept[0].args[0]
        return scalar * (f.DOT(*kept) if len(kept) > 1 else kept[0])

    def times(self, matrix: Expr, vector: Expr) -> Expr:
        """Multiply by a vector, which may be one number for all its entries."""
        if self.of(vector):
            return self.dot(matrix, vector)
        return vector * self.along(matrix, self.of(matrix), -1)

    def scatter(self, rows: Expr) -> Expr:
        """Return the sum of the rows' outer products."""
        scalar, inner = self.separated(rows)
        if len(self.of(inner)) == 2:
            return scalar**2 * f.DOT(f.TRANSPOSE(inner), inner)
        return scalar**2 * (1 if inner == 1 else f.OUTER(inner, inner))

    def inverse(self, matrix: Expr) -> Expr:
        scalar, inner = self.separated(matrix)
        if inner.func == f.DIAG:
            return f.DIAG(1 / inner.args[0]) / scalar
        plain = {f.EYE: inner, f.INVERSE: next(iter(inner.args), None)}
        return plain.get(inner.func, f.INVERSE(inner)) / scalar

    def log_det(self, matrix: Expr) -> Expr:
        scalar, inner = self.separated(matrix)
        scaling = self.size(self.of(inner)[0]) * sp.log(scalar)
        if inner.func == f.INVERSE:
            return scaling - self.log_det(inner.args[0])
        if inner.func == f.DIAG:
            return scaling + self.total(sp.log(inner.args[0]))
        return scaling + (0 if inner.func == f.EYE else f.LOG_DET(inner))

    def diag(self, vector: Expr, axis: int | None) -> Expr:
        scalar, inner = self.separated(vector)
        return scalar * (f.EYE(self.size(axis)) if inner == 1 else f.DIAG(inner))

    def diagonal(self, matrix: Expr) -> Expr:
        scalar, inner = self.separated(matrix)
        if (
            inner.func == f.DOT
            and len(inner.args) == 2
            and inner.args[0] == f.TRANSPOSE(inner.args[1])
        ):
            return scalar * f.COLUMN_SUMS(inner.args[1] ** 2)
        return scalar if inner == 1 or inner.func == f.EYE else scalar * f.DIAG(inner)

    def rebuilt(self, function: Expr, *args: Expr) -> Expr:
        """Apply `function` through its simplifying constructor, if it has one here.

        Our own functions of plain numbers are evaluated. SymPy's, such as log(2), stay exact.
        """
        builders = {
            f.SUM: self.total,
            f.INDEX: self.index,
            f.COLUMN: self.column,
            f.TRANSPOSE: self.transpose,
            f.DOT: self.dot,
            f.INVERSE: self.inverse,
            f.LOG_DET: self.log_det,
        }
        if function in builders:
            return builders[function](*args)
        applied = function(*args)
        ours = function in f.ENTRYWISE and isinstance(applied, sp.core.function.AppliedUndef)
        if ours and all(each.is_number for each in args):
            return self.constant(self.evaluated(applied, {}))
        return applied

    def compact(self, expr: Expr) -> Expr:
        """Write a constant array whose entries are equal as that number."""
        values = self.constants.get(expr)
        alike = values is not None and values.size and np.all(values == values.flat[0])
        return f.number(values.flat[0]) if alike and values is not None else expr
