"""SymPy's expressions as terms of a formula: to be read back as a claim, or to be typeset."""

from collections.abc import Sequence

import numpy as np
import sympy as sp

from analytic.symbolic import functions as f
from analytic.symbolic.forms import SymbolicForm
from analytic.symbolic.functions import Expr
from analytic.symbolic.model import SymbolicModel
from validation.core.formula import Applied, Formula, Term, Words
from validation.shown.formulas import family_name

_MOST_LISTED, _LARGEST_DENOMINATOR, _SHORT = 200, 100, 6
_COMPARISONS = {f.LESS: "<", f.AT_MOST: "<=", f.EQUAL: "=="}
_NAMES = {f.GREATER_OF: "max", f.LESSER_OF: "min"}
_OF_MATRICES = (f.DOT, f.TRANSPOSE, f.INVERSE, f.LOG_DET, f.OUTER, f.DIAG, f.CHOLESKY, f.STACK)


def _digits(value: float) -> str:
    return f"{value:.13g}"


def _is_short(number: Expr) -> bool:
    return float(f"{float(number):.{_SHORT}g}") == float(number)


def _listed(values: np.ndarray) -> str:
    if not values.ndim:
        return _digits(float(values))
    shown = values if values.size <= _MOST_LISTED else values[:3]
    return f"[{', '.join([*map(_listed, shown), *['...'] * (len(shown) < len(values))])}]"


class ClaimTerms:
    """Writes a formula as a claim is read, with the prior's terms before the data's."""

    def __init__(self, model: SymbolicModel) -> None:
        self.model, self.arrays = model, model.arrays
        rows = {*model.lengths.values()}
        self._data = {s for s in model.values if not rows.isdisjoint(model.arrays.of(s))}
        self._data |= {*map(sp.Symbol, model.lengths)}

    def formula(self, form: SymbolicForm, given: Sequence[str]) -> Formula:
        left = self.variable(form)
        left = Applied("exp", (left,)) if form.of_exp else left
        left = Applied("^", (left, float(form.power))) if form.power != 1 else left
        left = Applied("|", (left, Applied(",", tuple(given)))) if given else left
        keywords = {name: self.parameter(form, name) for name in form.parameters}
        return Formula(left, "~", Applied(self.family(form.family), keywords=keywords))

    def variable(self, form: SymbolicForm) -> Term:
        return str(form.variable.name)

    def family(self, name: str) -> str:
        return name

    def parameter(self, form: SymbolicForm, name: str) -> Term:
        return self.term(self.model.shown(form.parameters[name]))

    def term(self, expr: Expr) -> Term:
        if expr in self.arrays.constants:
            return self.constant(self.arrays.constants[expr])
        if expr.is_Symbol:
            return str(expr.name)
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
            return self.root(self.term(expr.base))
        return Applied("^", (*map(self.term, expr.args),)) if expr.is_Pow else self.call(expr)

    def constant(self, values: np.ndarray) -> Term:
        return Words(_listed(values))

    def root(self, term: Term) -> Term:
        return Applied("sqrt", (term,))

    def times(self, factors: Sequence[Term]) -> Term:
        return Applied("*", tuple(factors))

    def over(self, top: Term, bottom: Term) -> Term:
        return Applied("/", (top, bottom))

    def call(self, expr: Expr) -> Term:
        kind, args = expr.func, tuple(map(self.term, expr.args))
        if kind == f.TRANSPOSE:
            return Applied(".", (*args, Words("T")))
        signs = {f.DOT: "@", f.INDEX: "[]", **_COMPARISONS, **_NAMES}
        return Applied("exp", (1.0,)) if expr == sp.E else Applied(signs.get(kind, str(kind)), args)

    def _place(self, expr: Expr) -> tuple[bool, int, int, str]:
        of_data = bool(expr.free_symbols & self._data)
        # As in a + n / 2 + 1 / 2.
        rank = 1 if of_data else 2 * (expr == sp.S.Half)
        return expr.could_extract_minus_sign(), rank, sp.count_ops(expr), str(expr)

    def _sum(self, expr: Expr) -> Term:
        first, *others = sorted(expr.args, key=self._place)
        total = self.term(first)
        for each in others:
            minus = each.could_extract_minus_sign()
            total = Applied("-" if minus else "+", (total, self.term(-each if minus else each)))
        return total

    def _product(self, expr: Expr) -> Term:
        number, rest = expr.as_coeff_Mul()
        if number < 0:
            return Applied("-", (self.term(-expr),))
        above, below = [number], [sp.S.One]
        if number.is_Rational and max(number.p, number.q) <= _LARGEST_DENOMINATOR:
            above, below = [sp.Integer(number.p)], [sp.Integer(number.q)]
        elif not _is_short(number) and _is_short(1 / number):
            above, below = below, [1 / number]

        def place(factor: Expr) -> tuple[int, int, int, str]:
            # A sum or a log comes last, where nothing can be taken for a part of it.
            return (
                factor.has(f.SUM, f.SUM_BY) + 2 * (factor.func == sp.log),
                len(self.arrays.of(factor)),
                sp.count_ops(factor),
                str(factor),
            )

        for factor in sorted(sp.Mul.make_args(rest), key=place):
            inverted = factor.is_Pow and factor.exp.is_negative
            (below if inverted else above).append(factor.base**-factor.exp if inverted else factor)
        top, bottom = ([self.term(each) for each in own if each != 1] for own in (above, below))
        numerator = self.times(top) if len(top) > 1 else next(iter(top), 1.0)
        if not bottom:
            return numerator
        return self.over(numerator, self.times(bottom) if len(bottom) > 1 else bottom[0])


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

    def variable(self, form: SymbolicForm) -> Term:
        axes = self.arrays.of(form.variable)
        joint = form.family.startswith("multivariate") or "wishart" in form.family
        return self._entry(
            form.variable.name, () if joint else axes[: len(axes) - (form.family == "dirichlet")]
        )

    def family(self, name: str) -> str:
        return family_name(name)

    def parameter(self, form: SymbolicForm, name: str) -> Term:
        joint = form.family.startswith("multivariate") or "wishart" in form.family
        term = self._as_whole(expr := self.model.shown(form.parameters[name]), joint)
        # The weights of one Dirichlet are a vector, with an index of its own.
        return (
            self._entry(term, self.arrays.of(expr)[-1:])
            if form.family == "dirichlet" and expr.is_Add
            else term
        )

    def term(self, expr: Expr) -> Term:
        term = super().term(expr)
        return self._entry(term, self.arrays.of(expr)) if expr.is_Symbol else term

    def constant(self, values: np.ndarray) -> Term:
        return values

    def root(self, term: Term) -> Term:
        return Applied("√", (term,))

    def times(self, factors: Sequence[Term]) -> Term:
        return Applied(" ", tuple(factors))

    def over(self, top: Term, bottom: Term) -> Term:
        return Applied("÷", (top, bottom))

    def _product(self, expr: Expr) -> Term:
        """Half a sum is written with the half in front."""
        sums = [
            each
            for each in sp.Mul.make_args(expr)
            if each.func in (f.SUM, f.SUM_BY, f.DOT, f.INVERSE)
        ]
        if len(sums) == 1 and not expr.could_extract_minus_sign() and sp.denom(expr) != 1:
            return self.times([super()._product(expr / sums[0]), self.term(sums[0])])
        return super()._product(expr)

    def _summed(self, expr: Expr, axes: Sequence[int | None]) -> Term:
        letters = Applied(",", tuple(self._letter(axis) for axis in axes if axis is not None))
        return Applied("Σ", (letters, self._as_whole(expr, False)))

    def call(self, expr: Expr) -> Term:
        kind, first, of = expr.func, (*expr.args, expr)[0], self.arrays.of
        if kind in (f.SUM, f.ROW_SUMS, f.COLUMN_SUMS):
            axes = {f.SUM: of(first), f.ROW_SUMS: of(first)[-1:]}.get(kind, of(first)[:1])
            if self._whole and kind != f.SUM:
                return Applied(
                    "Σ",
                    (
                        self._letter(axes[0]),
                        Applied("[]", (self.term(first), self._letter(axes[0]))),
                    ),
                )
            return self._summed(first, axes)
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
        if kind in (f.LOG_GAMMA, f.LOG_BESSEL):
            return Applied("log Γ" if kind == f.LOG_GAMMA else "log I0", (self.term(first),))
        return super().call(expr)

    def _by_group(self, expr: Expr) -> Term:
        keys = expr.args[expr.func == f.SUM_BY :]
        rows = [
            self._letter(axis) for key in keys for axis in self.arrays.of(key) if axis is not None
        ]
        groups = zip(keys, self.arrays.of(expr), strict=False)
        tests = (Applied("=", (self._as_whole(k, False), self._letter(a))) for k, a in groups)
        where = Applied(":", (Applied(",", (*dict.fromkeys(rows),)), Applied(",", (*tests,))))
        if expr.func == f.COUNT:
            return Applied("#", (where,))
        return Applied("Σ", (where, self._as_whole(expr.args[0], False)))

    def _of_matrices(self, expr: Expr) -> Term:
        kind, args = expr.func, [self._as_whole(each, True) for each in expr.args]

        def turned(term: Term) -> Term:
            return Applied("^", (term, Words("T")))

        if kind == f.DOT and len(self.arrays.of(expr.args[0])) == 1:
            args[0] = turned(args[0])
        by_kind: dict[Expr, Term] = {
            f.DOT: self.times(args),
            f.TRANSPOSE: turned(args[0]),
            f.INVERSE: Applied("^", (args[0], -1.0)),
            f.OUTER: self.times([args[0], turned(args[-1])]),
            f.EYE: "I",
        }
        return by_kind.get(kind) or Applied(
            "log det" if kind == f.LOG_DET else str(kind), tuple(args)
        )
