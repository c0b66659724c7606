"""Whether a claim in symbols is the right formula, and if not, in which term it differs.

Two expressions are the same if their values are, in every case, so the arrangement does not matter.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy as sp

from analytic.distributions.families import FAMILIES
from analytic.spec import InputError
from analytic.symbolic import functions as f
from analytic.symbolic.axes import REFUSALS, Values
from analytic.symbolic.forms import SymbolicForm
from analytic.symbolic.functions import Expr
from analytic.symbolic.model import SymbolicModel

CLOSE = 1e-8
_LEVELS = np.array([0.02, 0.3, 0.6, 0.97])
_CASES_FOR_TERMS = 12


class Difference(NamedTuple):
    """In a `parameter`, the claim has one expression where another belongs. Either may be None."""

    parameter: str
    claimed: Expr
    right: Expr


def in_the_terms_of(right: SymbolicForm, claim: SymbolicForm) -> SymbolicForm:
    """Give the right formula the claim's last parameter, such as a variance for an sd."""
    family = FAMILIES[right.family]
    others = family.powers.keys() & claim.parameters.keys() if claim.family == right.family else ()
    parameters = dict(right.parameters)
    for name in others:
        parameters[name] = parameters.pop(family.names[-1]) ** sp.Rational(family.powers[name])
    return replace(right, parameters=parameters)


def _same_parameterisation(claim: SymbolicForm, right: SymbolicForm) -> bool:
    kinds = [(e.family, e.power, e.of_exp, {*e.parameters}) for e in (claim, right)]
    return kinds[0] == kinds[1] and claim.family not in ("vonmises", "categorical")


def _lacks_rows(model: SymbolicModel, claim: SymbolicForm, case: Values) -> bool:
    """Whether the case has too few rows to define the claim, though the model's data have enough.

    The mean of an empty group, or the variance of one row, may rightly be multiplied by 0.
    """
    arrays = model.arrays
    counts = {count for each in claim.parameters.values() for count in each.atoms(f.COUNT)}
    return any(
        np.any(arrays.evaluated(size, case) < np.minimum(arrays.evaluated(size, model.values), 2))
        for size in (*counts, *map(arrays.size, model.free_axes))
    )


@np.errstate(all="ignore")
def fails(
    model: SymbolicModel, claim: SymbolicForm, right: SymbolicForm, close: float, case: Values
) -> bool:
    """Whether the claim differs from the right formula in this case, by more than `close`.

    A case shows nothing if its posterior is improper, nor does an entry that has no rows.
    """
    try:
        member, numbers = right.member(model, case), right.numbers(model, case)
    except InputError:
        return False
    try:
        claimed = claim.numbers(model, case)
        undefined = any(np.isnan(each).any() for each in claimed.values())
        if undefined and not _lacks_rows(model, claim, case):
            return True
        if _same_parameterisation(claim, right):
            return any(
                np.any(np.abs(claimed[name] - own) > close * _scale_of_error(right, numbers, name))
                for name, own in numbers.items()
            )
        if undefined:
            return False
        if FAMILIES[right.family].axes or FAMILIES[claim.family].axes:
            return True
        other = claim.member(model, case)
        x = member.ppf(_LEVELS.reshape(-1, *[1] * case[right.variable].ndim))
        if right.family == "vonmises":
            return not np.allclose(other.pdf(x), member.pdf(x), rtol=1e3 * close, atol=0)
        return not np.allclose(other.cdf(x), member.cdf(x), rtol=0, atol=100 * close)
    except (InputError, *REFUSALS):
        return True


def _scale_of_error(form: SymbolicForm, numbers: dict[str, np.ndarray], name: str) -> np.ndarray:
    """Return a parameter's size. A location may be 0, so the spread is added to its size."""
    family, size = FAMILIES[form.family], np.abs(numbers[name])
    if name == family.spread and family.axes:
        return np.asarray(np.sqrt(np.outer(np.diag(size), np.diag(size))))
    if name != family.location:
        return size
    last = next(n for n in (family.spread, *family.powers) if n in numbers)
    spread = np.diag(numbers[last]) ** 0.5 if family.axes else numbers[last]
    return np.asarray(size + spread ** (1 / family.powers.get(last, 1)))


class _Terms:
    """Compares expressions by their values in the `cases`, to find where they differ."""

    def __init__(self, model: SymbolicModel, cases: Sequence[Values], close: float) -> None:
        self.model, self.cases, self.close = model, cases, close

    @np.errstate(all="ignore")
    def same(self, first: Expr, second: Expr) -> bool:
        try:
            for case in self.cases:
                a, b = (self.model.arrays.evaluated(each, case) for each in (first, second))
                if np.any(np.abs(a - b) > self.close * (np.abs(b).max() + 1e-6)):
                    return False
        except REFUSALS:
            return False
        return first == second or bool(np.isfinite(a).any())

    def _unmatched(self, claimed: list[Expr], right: list[Expr]) -> tuple[list[Expr], list[Expr]]:
        for each in [*claimed]:
            if (match := next((r for r in right if self.same(each, r)), None)) is not None:
                claimed.remove(each)
                right.remove(match)
        return claimed, right

    def narrowed(self, claimed: Expr, right: Expr) -> tuple[Expr, Expr]:
        """Return the parts that differ, without the terms, factors and functions in common."""
        for kind in (sp.Add, sp.Mul):
            parts = [[*kind.make_args(each)] for each in (claimed, right)]
            count = len(parts[0])
            ours, theirs = self._unmatched(*parts)
            if len(ours) < count and ours and theirs:
                return self.narrowed(kind(*ours), kind(*theirs))
            if len(ours) < count and kind is sp.Add:
                return (kind(*ours) if ours else None), (kind(*theirs) if theirs else None)
        if (
            claimed.func == right.func
            and len(claimed.args) == len(right.args)
            and not claimed.is_Add
        ):
            pairs = [
                pair for pair in zip(claimed.args, right.args, strict=True) if not self.same(*pair)
            ]
            if len(pairs) == 1 and not claimed.is_Mul and not pairs[0][0].is_Number:
                return self.narrowed(*pairs[0])
        return claimed, right

    def repairs(self, claimed: Expr, right: Expr) -> Iterator[tuple[Expr, Expr]]:
        """Yield a symbol and what it should have been, if that mends the whole expression."""
        symbols = sorted(
            (claimed.free_symbols | right.free_symbols) & self.model.values.keys(), key=str
        )
        for each in (symbol for symbol in symbols if claimed.has(symbol)):
            for other in (each**2, sp.sqrt(each), 1 / each, *symbols):
                if self.same(claimed.xreplace({each: other}), right):
                    yield each, other


def differences(
    model: SymbolicModel,
    claim: SymbolicForm,
    right: SymbolicForm,
    close: float,
    cases: Sequence[Values],
) -> list[Difference]:
    """Return one for each parameter that is wrong. The first of the `cases` must show the fault."""
    if claim.family != right.family:
        return []
    terms, found = _Terms(model, cases[:_CASES_FOR_TERMS], close), []
    for name in dict.fromkeys([*right.parameters, *claim.parameters]):
        claimed, own = claim.parameters.get(name), right.parameters.get(name)
        if claimed is None or own is None:
            found.append(Difference(name, claimed, own))
        elif not terms.same(claimed, own):
            pair = terms.narrowed(claimed, own)
            whole = pair == (claimed, own)
            found.append(Difference(name, *(next(terms.repairs(*pair), pair) if whole else pair)))
    return found
