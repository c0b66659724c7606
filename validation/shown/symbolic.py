"""SymPy's expressions as terms of a formula: to be read back as a claim, or to be typeset."""

from collections.abc import Mapping, Sequence

import numpy as np
import sympy as sp

from analytic.distributions.families import FAMILIES
from analytic.symbolic import functions as f
from analytic.symbolic.forms import SymbolicForm
from analytic.symbolic.functions import Expr
from analytic.symbolic.model import SymbolicModel
from validation.core.formula import Applied, Formula, Term, Words
from validation.shown.formulas import family_name, left_side

_MOST_LISTED, _LARGEST_DENOMINATOR, _SHORT_DIGITS = 200, 100, 6
_TYPESET = {f.LOG_DET: "log det", f.LOG_GAMMA: "log Γ", f.LOG_BESSEL: "log I0"}
_AFTER_A_FRACTION = (f.SUM, f.SUM_BY, f.DOT, f.INVERSE)
_OF_MATRICES = (f.DOT, f.TRANSPOSE, f.INVERSE, f.LOG_DET, f.OUTER, f.DIAG, f.CHOLESKY, f.STACK)


def _digits(value: float) -> str:
    return f"{value:.13g}"


def _is_short(number: Expr) -> bool:
    return float(f"{float(number):.{_SHORT_DIGITS}g}") == float(number)


def _is_long(integer: Expr) -> bool:
    """SymPy makes such integers of a decimal under a root, which is better shown as a decimal."""
    return bool(abs(integer) >= 10**_SHORT_DIGITS)


def _listed(values: np.ndarray) -> str:
    if not values.ndim:
        return _digits(float(values))
    shown = values if values.size <= _MOST_LISTED else values[:3]
    return f"[{', '.join([*map(_listed, shown), *['...'] * (len(shown) < len(values))])}]"


def _times(factors: Sequence[Term]) -> Term:
    return Applied(" ", tuple(factors)) if len(factors) > 1 else next(iter(factors), 1.0)


class ClaimTerms:
    """Writes a formula as a claim is read, with the prior's terms before the data's."""

    def __init__(self, model: SymbolicModel) -> None:
        self.model, self.arrays = model, model.arrays
        rows = {*model.lengths.values()}
        self._data = {s for s in model.values if not rows.isdisjoint(model.arrays.of(s))}
        self._data |= {*map(sp.Symbol, model.lengths)}

    def formula(self, form: SymbolicForm, given: Sequence[str]) -> Formula:
        shown = {name: self.model.shown(expr) for name, expr in form.parameters.items()}
        variable, right = self._sides(form, shown)
        left = left_side(variable, form, Applied(",", tuple(given)) if given else None)
        return Formula(left, "~", right)

    def _sides(self, form: SymbolicForm, shown: Mapping[str, Expr]) -> tuple[Term, Term]:
        keywords = {name: self.term(expr) for name, expr in shown.items()}
        return form.variable.name, Applied(form.family, keywords=keywords)

    def term(self, expr: Expr) -> Term:
        if expr in self.arrays.constants:
            return self.constant(self.arrays.constants[expr])
        if expr.is_Symbol:
            return str(expr.name)
        if expr.is_number and not expr.is_Number and any(map(_is_long, expr.atoms(sp.Integer))):
            return self.constant(np.array(float(expr)))
        if expr.is_Add:
            return self._sum(expr)
        if expr == sp.pi:
            return self.constant(np.array(np.pi)) if "pi" in self.model.names else "pi"
        if expr.is_Number:
            plain = not expr.is_Rational or expr.q > _LARGEST_DENOMINATOR or _is_short(expr)
            if plain and expr >= 0:
                return self.constant(np.array(float(expr)))
        if expr.is_Number or expr.is_Mul or (expr.is_Pow and expr.exp.is_negative):
            return self._product(expr)
        if expr.is_Pow and expr.exp == sp.S.Half:
            return Applied("√", (self.term(expr.base),))
        return Applied("^", (*map(self.term, expr.args),)) if expr.is_Pow else self.call(expr)

    def constant(self, values: np.ndarray) -> Term:
        return Words(_listed(values))

    def call(self, expr: Expr) -> Term:
        kind, args = expr.func, tuple(map(self.term, expr.args))
        if kind == f.TRANSPOSE:
            return Applied(".", (*args, Words("T")))
        return (
            Applied("exp", (1.0,)) if expr == sp.E else Applied(f.SPELT.get(kind, str(kind)), args)
        )

    def _order_in_a_sum(self, expr: Expr) -> tuple[bool, int, int, str]:
        of_data = bool(expr.free_symbols & self._data)
        # As in a + n / 2 + 1 / 2.
        rank = 1 if of_data else 2 * (expr == sp.S.Half)
        return expr.could_extract_minus_sign(), rank, sp.count_ops(expr), str(expr)

    def _sum(self, expr: Expr) -> Term:
        first, *others = sorted(expr.args, key=self._order_in_a_sum)
        total = self.term(first)
        denominators = {each.as_coeff_Mul()[0].q for each in expr.args if not each.is_Number} - {1}
        for each in others:
            minus = each.could_extract_minus_sign()
            # A number is a fraction like the terms beside it, as in n / 2 + 1 / 2.
            write = self._product if each.is_Rational and each.q in denominators else self.term
            total = Applied("-" if minus else "+", (total, write(-each if minus else each)))
        return total

    def _product(self, expr: Expr) -> Term:
        number, rest = expr.as_coeff_Mul()
        if number < 0:
            return Applied("-", (self.term(-expr),))
        above, below = [number], [sp.S.One]
        simple = number.is_Rational and max(number.p, number.q) <= _LARGEST_DENOMINATOR
        if simple and (number.p == 1 or number.q == 2 or not _is_short(number)):
            above, below = [sp.Integer(number.p)], [sp.Integer(number.q)]
        elif not _is_short(number) and _is_short(1 / number):
            above, below = below, [1 / number]

        def order(factor: Expr) -> tuple[int, int, int, str]:
            # A sum or a log comes last, where nothing can be taken for a part of it.
            return (
                factor.has(f.SUM, f.SUM_BY) + 2 * (factor.func == sp.log),
                len(self.arrays.of(factor)),
                sp.count_ops(factor),
                str(factor),
            )

        for factor in sorted(sp.Mul.make_args(rest), key=order):
            inverted = factor.is_Pow and factor.exp.is_negative
            (below if inverted else above).append(factor.base**-factor.exp if inverted else factor)
        top, bottom = ([self._factor(each) for each in own if each != 1] for own in (above, below))
        return Applied("÷", (_times(top), _times(bottom))) if bottom else _times(top)

    def _factor(self, expr: Expr) -> Term:
        """A number that `_product` has not made a fraction of is written in decimals."""
        return self.constant(np.array(float(expr))) if expr.is_Number else self.term(expr)


class TypesetTerms(ClaimTerms):
    """Writes an array by its entries, as in a sum over i, except within a matrix product."""

    def __init__(self, model: SymbolicModel) -> None:
        super().__init__(model)
        self._letters, self._whole = dict[int | None, str](), False

    def _letter(self, axis: int | None) -> str:
        rows = "i" if axis in self.model.lengths.values() else ""
        taken = {*self._letters.values(), *self.model.names}
        free = [each for each in rows + "jklmrsuvw" if each not in taken]
        return self._letters.setdefault(axis, next(iter(free), "t"))

    def _entry(self, term: Term, axes: Sequence[int | None]) -> Term:
        letters = [self._letter(axis) for axis in axes if axis is not None]
        return Applied("[]", (term, *letters)) if letters and not self._whole else term

    def _as_whole(self, expr: Expr, whole: bool) -> Term:
        before, self._whole = self._whole, whole
        try:
            return self.term(expr)
        finally:
            self._whole = before

    def _sides(self, form: SymbolicForm, shown: Mapping[str, Expr]) -> tuple[Term, Term]:
        axes, spanned = self.arrays.of(form.variable), FAMILIES[form.family].axes
        variable, keywords = self._entry(form.variable.name, axes[: len(axes) - spanned]), {}
        for name, expr in shown.items():
            keywords[name] = self._as_whole(expr, spanned > 0 and form.family != "dirichlet")
            # The weights of one Dirichlet are a vector, with an index of its own.
            if form.family == "dirichlet" and expr.is_Add:
                keywords[name] = self._entry(keywords[name], self.arrays.of(expr)[-1:])
        return variable, Applied(family_name(form.family), keywords=keywords)

    def term(self, expr: Expr) -> Term:
        term = super().term(expr)
        return self._entry(term, self.arrays.of(expr)) if expr.is_Symbol else term

    def constant(self, values: np.ndarray) -> Term:
        return values

    def _product(self, expr: Expr) -> Term:
        """Half a sum is written with the half in front."""
        sums = [each for each in sp.Mul.make_args(expr) if each.func in _AFTER_A_FRACTION]
        if len(sums) == 1 and not expr.could_extract_minus_sign() and sp.denom(expr) != 1:
            return _times([super()._product(expr / sums[0]), self.term(sums[0])])
        return super()._product(expr)

    def call(self, expr: Expr) -> Term:
        kind, first, of = expr.func, (*expr.args, expr)[0], self.arrays.of
        if kind in (f.SUM, f.ROW_SUMS, f.COLUMN_SUMS):
            axes = {f.SUM: of(first), f.ROW_SUMS: of(first)[-1:]}.get(kind, of(first)[:1])
            letters = Applied(",", tuple(self._letter(axis) for axis in axes if axis is not None))
            # Within a matrix product, the rows that are added up stay whole.
            if self._whole and kind != f.SUM:
                return Applied("Σ", (letters, Applied("[]", (self.term(first), letters))))
            return Applied("Σ", (letters, self._as_whole(first, False)))
        if kind in (f.SUM_BY, f.COUNT):
            return self._by_group(expr)
        if kind == f.MEAN and first.is_Symbol:
            return Applied("‾", (self._as_whole(first, True),))
        if kind in (f.LARGEST, f.SMALLEST, f.MEAN):
            return Applied(str(kind), (self._as_whole(first, True),))
        if kind == f.COLUMN:
            return self.term(first)
        if kind == f.INDEX:
            rest = [self._letter(axis) for axis in of(first)[len(expr.args) - 1 :]]
            keys = [self._as_whole(key, False) for key in expr.args[1:]]
            return Applied("[]", (self._as_whole(first, True), *keys, *rest))
        if kind in _OF_MATRICES or kind == f.EYE:
            return self._entry(self._of_matrices(expr), of(expr))
        return (
            Applied(_TYPESET[kind], (self.term(first),)) if kind in _TYPESET else super().call(expr)
        )

    def _by_group(self, expr: Expr) -> Term:
        keys = expr.args[expr.func == f.SUM_BY :]
        rows = [self._letter(a) for key in keys for a in self.arrays.of(key) if a is not None]
        groups = zip(keys, self.arrays.of(expr), strict=False)
        tests = (Applied("=", (self._as_whole(k, False), self._letter(a))) for k, a in groups)
        where = Applied(":", (Applied(",", (*dict.fromkeys(rows),)), Applied(",", (*tests,))))
        if expr.func == f.COUNT:
            return Applied("#", (where,))
        return Applied("Σ", (where, self._as_whole(expr.args[0], False)))

    def _of_matrices(self, expr: Expr) -> Term:
        kind, args = expr.func, [self._as_whole(each, True) for each in expr.args]

        def transposed(term: Term) -> Term:
            return Applied("^", (term, Words("T")))

        if kind == f.DOT and len(self.arrays.of(expr.args[0])) == 1:
            args[0] = transposed(args[0])
        by_kind: dict[Expr, Term] = {
            f.DOT: _times(args),
            f.TRANSPOSE: transposed(args[0]),
            f.INVERSE: Applied("^", (args[0], -1.0)),
            f.OUTER: _times([args[0], transposed(args[-1])]),
            f.EYE: "I",
        }
        return by_kind.get(kind) or Applied(_TYPESET.get(kind, str(kind)), tuple(args))
