"""The formulas of a derived posterior."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from analytic.numerics.quiet import quiet
from analytic.numerics.tolerances import rounding
from analytic.spec import Array, Frozen, InputError, require_known
from analytic.symbolic.elimination import SymbolicPosterior
from analytic.symbolic.forms import SymbolicForm
from analytic.symbolic.functions import Expr
from validation.checks.methods.derived import Derived
from validation.core.curves import TAILS
from validation.core.escaping import printable
from validation.core.formula import Applied, Formula, Words
from validation.mcmc.marginals import Marginal
from validation.output.report import render
from validation.shown import notation
from validation.shown.curves import curves_of, shown_entries
from validation.shown.symbolic import ClaimTerms, TypesetTerms

# A formula must give the derivation's quantiles to this share of their range.
_CLOSE, _LEVELS = 1e-6, np.array([0.1, 0.5, 0.9])


class _InSymbols(ABC):
    """Some expressions, which can be shown, and computed for other values of their symbols."""

    def __init__(self, posterior: SymbolicPosterior, symbols: Collection[Expr]) -> None:
        self._posterior, self._model = posterior, posterior.model
        self._symbols = [each for each in self._model.values if each in symbols]

    @abstractmethod
    def _line(self, write: ClaimTerms) -> Formula: ...

    def __repr__(self) -> str:
        return notation.text(self._line(ClaimTerms(self._model)))

    @property
    def typeset(self) -> Formula:
        return self._line(TypesetTerms(self._model))

    def latex(self) -> str:
        """Return it as LaTeX, without dollar signs. It needs amsmath."""
        return notation.latex(self.typeset)

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def _values(self, given: Mapping[str, ArrayLike]) -> dict[Expr, Array]:
        """Return a checked value for each symbol. Data that are not `given` keep the model's."""
        model, arrays = self._model, self._model.arrays
        names = {name: symbol for name, symbol in model.names.items() if symbol.is_Symbol}
        require_known("symbol", given, {**names, **model.lengths})
        try:
            own = {names[n]: np.array(given[n], dtype=float) for n in given.keys() & names.keys()}
        except (TypeError, ValueError) as error:
            raise InputError(f"each value must be a number or an array of them: {error}") from error
        if missing := [e.name for e in self._symbols if e in model.variables and e not in own]:
            raise InputError(f"the formula needs a value for {', '.join(missing)}")
        # A limit that the formula does not read may still rule out the values that it does.
        limits = [each for each in model.values if not (arrays.of(each) or each in model.variables)]
        values = {each: model.values[each] for each in (*self._symbols, *limits)} | own
        lengths: dict[int | None, tuple[Any, str]] = {
            model.lengths[n]: (given[n], n) for n in given.keys() & model.lengths.keys()
        }
        for symbol, value in values.items():
            if value.ndim != len(axes := arrays.of(symbol)) or not np.isfinite(value).all():
                raise InputError(f"{symbol.name} must be finite, with ndim {len(axes)}")
            for axis, size in zip(axes, value.shape, strict=True):
                fixed = axis not in model.free_axes and (arrays.length(axis), "the model")
                wanted, source = lengths.setdefault(axis, fixed or (size, symbol.name))
                if size != wanted:
                    raise InputError(f"{symbol.name} has length {size}, but {source} has {wanted}")
        for condition in self._posterior.conditions():
            read = condition.free_symbols - arrays.constants.keys()
            if read and read <= values.keys() and not model.holds(condition, values):
                names_read = ", ".join(sorted(each.name for each in read))
                raise InputError(f"the model rules out these values of {names_read}")
        # A length that no array shows is held by one that the formula does not read.
        for size, name in lengths.values():
            if name in model.lengths:
                values[arrays.of_length(model.lengths[name])] = _of_length(name, size)
        return values


def _of_length(name: str, size: Any) -> Array:
    if not isinstance(size, int | np.integer) or size < 0:
        raise InputError(f"{name} must be a whole number")
    return np.broadcast_to(0.0, int(size))


class PosteriorFormula(_InSymbols):
    """A distribution in the model's own symbols. Printed, it is a claim that `verify` takes.

    Attributes
    ----------
    family
        Its name, such as ``"gamma"``.
    parameters
        A SymPy expression for each. A symbol stands for a whole array.
    """

    def __init__(self, posterior: SymbolicPosterior, form: SymbolicForm) -> None:
        super().__init__(posterior, form.symbols)
        self._form, self.family = form, form.family
        self.parameters = {name: self._model.shown(e) for name, e in form.parameters.items()}

    def _line(self, write: ClaimTerms) -> Formula:
        return write.formula(self._form, self._form.given(self._model))

    def __call__(self, /, **values: ArrayLike) -> Frozen:
        """Return the SciPy distribution for these values. A Dirichlet table gets a list of them."""
        known = self._values(values)
        if (
            self.family == "dirichlet"
            and (alpha := self._form.numbers(self._model, known)["alpha"]).ndim > 1
        ):
            return [stats.dirichlet(row) for row in alpha.reshape(-1, alpha.shape[-1])]
        return self._form.member(self._model, known)


class EvidenceFormula(_InSymbols):
    """The log evidence in the model's own symbols. `expression` has it in SymPy."""

    def __init__(self, posterior: SymbolicPosterior, expr: Expr) -> None:
        super().__init__(posterior, expr.free_symbols)
        self._expr, self.expression = expr, self._model.shown(expr)

    def _line(self, write: ClaimTerms) -> Formula:
        data = [self._model.names[name] for name in self._model.observed]
        names = dict.fromkeys(each.name for each in data if each.is_Symbol) or [Words("data")]
        return Formula(Applied("log p", tuple(names)), "=", write.term(self.expression))

    def __call__(self, /, **values: ArrayLike) -> float:
        """Return the log evidence for these values."""
        found = float(self._model.arrays.evaluated(self._expr, self._values(values)))
        if not np.isfinite(found):
            raise InputError("the formula has no finite value there")
        return found


class Formulas(dict[str, PosteriorFormula]):
    """The variables that have a formula, and theirs. It prints, and shows in Jupyter, as a list."""

    def __missing__(self, name: str) -> PosteriorFormula:
        raise KeyError(f"no formula was found for {name}")

    def __repr__(self) -> str:
        return "\n".join(map(str, self.values())) or "no formula"

    def latex(self) -> str:
        """Return them as one LaTeX display, without dollar signs."""
        return notation.display(each.typeset for each in self.values())

    def _repr_latex_(self) -> str | None:
        return f"$${self.latex()}$$" if self else None


class DerivedFormulas:
    """Finds the formulas. A marginal or the evidence is kept only if it matches the numbers."""

    def __init__(self, derived: Derived) -> None:
        self._derived, self._posterior = derived, getattr(derived.core.model, "in_symbols", None)

    @quiet()
    def _found(self, form_of: Callable[[SymbolicPosterior, Expr], SymbolicForm | None]) -> Formulas:
        if not (posterior := self._posterior):
            return Formulas()
        forms = {x.name: form_of(posterior, x) for x in posterior.model.variables}
        return Formulas({n: PosteriorFormula(posterior, form) for n, form in forms.items() if form})

    def _marginal(self, posterior: SymbolicPosterior, x: Expr) -> SymbolicForm | None:
        exact, model = self._derived.marginals.get(x.name), posterior.model
        if not (exact and (form := posterior.marginal(x))):
            return None
        marginal = Marginal.of(x.name, form.member(model, model.values), exact.shape)
        if form.family == "vonmises":
            angles = exact.ppf(_LEVELS.reshape(-1, *[1] * len(exact.shape)))
            return (
                form if np.allclose(marginal.scipy.pdf(angles), exact.pdf(angles), _CLOSE) else None
            )
        ends = exact.take(shown_entries(marginal)).ppf(np.reshape(TAILS, (2, 1)))
        allowed = self._close * np.ptp(ends, axis=0) + rounding(np.abs(ends))
        return form if np.all(np.abs(curves_of(marginal).summary[2:] - ends) <= allowed) else None

    @property
    def _close(self) -> float:
        return _CLOSE + 10 * (self._derived.error or 0)

    @cached_property
    def marginals(self) -> Formulas:
        return self._found(self._marginal)

    @cached_property
    def conditionals(self) -> Formulas:
        return self._found(SymbolicPosterior.conditional)

    @cached_property
    @quiet()
    def evidence(self) -> EvidenceFormula | None:
        derived, posterior = self._derived.log_evidence, self._posterior
        if derived is None or not posterior or (expr := posterior.log_evidence()) is None:
            return None
        gap = posterior.model.arrays.evaluated(expr, posterior.model.values) - derived
        allowed = self._close + 1e-10 * abs(derived)
        return EvidenceFormula(posterior, expr) if abs(gap) <= allowed else None

    @property
    def sections(self) -> dict[str, list[_InSymbols]]:
        """A conditional that is the marginal is not repeated."""
        marginals = [*map(str, self.marginals.values())]
        sections: dict[str, list[_InSymbols]] = {
            "Posterior": [*self.marginals.values()],
            "Full conditionals": [e for e in self.conditionals.values() if str(e) not in marginals],
            "Evidence": [self.evidence] if self.evidence else [],
        }
        return {heading: own for heading, own in sections.items() if own}

    def text(self) -> str:
        lines = ["\n  ".join([heading, *map(str, own)]) for heading, own in self.sections.items()]
        none = "No formula was found" + ("." if self._posterior else "; they need a PyMC model.")
        return printable("\n\n".join(lines) or none)

    def html(self) -> str:
        sections = {heading: [e.typeset for e in own] for heading, own in self.sections.items()}
        return render("symbolic.html", sections=sections)
