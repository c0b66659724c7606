"""Marginals and the evidence in symbols, by integrating out conjugate variables in turn."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property

import sympy as sp

from analytic.symbolic.arrays import ratio
from analytic.symbolic.axes import Values
from analytic.symbolic.branches import Kernel, kernel_of, summands
from analytic.symbolic.cases import generated
from analytic.symbolic.conditionals import Step, conditional
from analytic.symbolic.confirmation import confirmed
from analytic.symbolic.forms import SymbolicForm
from analytic.symbolic.functions import Expr, NoFormula
from analytic.symbolic.model import SymbolicFactor, SymbolicModel
from analytic.symbolic.statistics import ONE, Statistics, U

#: Limits on the work: variables that depend on each other, and operations in one formula.
MOST_LINKED, MOST_OPERATIONS = 4, 600

type Chain = tuple[SymbolicForm, ...]


def _student(model: SymbolicModel, given: SymbolicForm, scale: SymbolicForm) -> SymbolicForm:
    """Return the Student t that is a Normal, `given`, mixed over a Gamma precision, `scale`."""
    if given.family not in ("normal", "multivariate_normal") or "gamma" not in scale.family:
        raise NoFormula
    if len(given.parameters) > 2 or len(scale.parameters) > 2 or model.arrays.of(scale.variable):
        raise NoFormula
    (mean, spread), (shape, rate) = given.parameters.values(), scale.parameters.values()
    variance = spread**2 if given.family == "normal" else spread
    found = Statistics(model.arrays, scalar=True).of(variance.xreplace({scale.variable: U}))
    power = scale.power * (1 if scale.family == "inverse_gamma" else -1)
    statistic = sp.exp(power * U) if scale.of_exp else U**power
    centre = Statistics(model.arrays, scalar=True).of(mean.xreplace({scale.variable: U}))
    if found.keys() != {statistic} or centre.keys() != {ONE}:
        raise NoFormula
    scaled = ratio(rate, shape) * found[statistic]
    if given.family != "normal":
        parameters = {"df": 2 * shape, "loc": centre[ONE], "shape": scaled}
        return SymbolicForm(given.variable, "multivariate_t", parameters)
    parameters = {"df": 2 * shape, "loc": centre[ONE], "scale": sp.sqrt(scaled)}
    return SymbolicForm(given.variable, "t", parameters)


class SymbolicPosterior:
    """A model's formulas. Each method returns one only if it is confirmed, and otherwise None."""

    def __init__(self, model: SymbolicModel) -> None:
        self.model = model
        self._kernel_of = cache(
            lambda factor: kernel_of(model, factor, [model.values, *self.cases])
        )
        self._step = cache(self._conditional_in)
        self._holds = cache(self._confirmed)

    @cached_property
    def cases(self) -> Sequence[Values]:
        return generated(self.model)

    def _reading(self, variables: Collection[Expr]) -> tuple[SymbolicFactor, ...]:
        return tuple(each for each in self.model.factors if not each.reads.isdisjoint(variables))

    def _kernel(self, factors: Sequence[SymbolicFactor]) -> Kernel:
        kernels = [*map(self._kernel_of, factors)]
        return Kernel(*(sum(parts, ()) for parts in zip(((), ()), *kernels, strict=True)))

    def conditions(self) -> Iterator[Expr]:
        """Yield what the formulas take for granted, such as that an sd is positive."""
        for factor in self.model.factors:
            with suppress(NoFormula):
                yield from self._kernel_of(factor).conditions

    def _conditional_in(self, x: Expr, kernel: Kernel) -> Step | None:
        try:
            step = conditional(self.model, x, kernel, self.cases)
        except NoFormula:
            return None
        return step if sp.count_ops([*step.form.parameters.values()]) <= MOST_OPERATIONS else None

    def _own_step(self, x: Expr, kernel: Kernel) -> Step | None:
        """Return the conditional of `x`, from the part of the kernel that reads it."""
        terms = tuple(term for term in kernel.terms if term.expr.has(x))
        return self._step(x, Kernel(terms, tuple(c for c in kernel.conditions if c.has(x))))

    def _confirmed(self, chain: Chain, log_evidence: Expr = None) -> bool:
        factors = self._reading([form.variable for form in chain])
        conditions = self._kernel(factors).conditions
        return confirmed(self.model, factors, chain, conditions, self.cases, log_evidence)

    def conditional(self, x: Expr) -> SymbolicForm | None:
        with suppress(NoFormula):
            step = self._own_step(x, self._kernel(self._reading([x])))
            return step.form if step and self._holds((step.form,)) else None
        return None

    def _linked(self, x: Expr) -> tuple[Expr, ...]:
        """Return the variables that depend on `x`, itself among them, in the model's order."""
        found = {x}
        while not (more := set().union(*(each.reads for each in self._reading(found)))) <= found:
            found |= more
        if len(found) > MOST_LINKED:
            raise NoFormula
        return tuple(each for each in self.model.variables if each in found)

    def _without(self, kernel: Kernel, variables: Sequence[Expr]) -> Iterator[tuple[Chain, Kernel]]:
        """Yield each order of integrating `variables` out: its conditionals and the kernel left.

        The conditional of the variable that goes last comes first, as in the chain rule.
        """
        if not variables:
            yield (), kernel
        for x in reversed(variables):
            step = self._own_step(x, kernel)
            if not step or step.integral is None:
                continue
            terms = [term for term in kernel.terms if not term.expr.has(x)]
            terms += [each for term in step.integral for each in summands(self.model, term)]
            rest = Kernel(tuple(terms), tuple(c for c in kernel.conditions if not c.has(x)))
            for chain, left in self._without(rest, [each for each in variables if each != x]):
                yield (*chain, step.form), left

    def _marginals(self, x: Expr) -> Iterator[Chain]:
        """Yield chains that start with the marginal of `x`: conjugate, or else a Student t."""
        linked = self._linked(x)
        kernel, others = self._kernel(self._reading(linked)), [e for e in linked if e != x]
        for chain, rest in self._without(kernel, others):
            if step := self._own_step(x, rest):
                yield step.form, *chain
        for scale in others:
            for chain, rest in self._without(kernel, [each for each in others if each != scale]):
                given_x = self._own_step(scale, rest)
                for (mixing, given), _ in self._without(rest, [scale, x]) if given_x else ():
                    with suppress(NoFormula):
                        if given.variable == x and given_x:
                            yield _student(self.model, given, mixing), given_x.form, *chain

    def marginal(self, x: Expr) -> SymbolicForm | None:
        with suppress(NoFormula):
            chain = next(self._marginals(x), None)
            return chain[0] if chain and self._holds(chain) else None
        return None

    def log_evidence(self) -> Expr | None:
        total, arrays = sp.S.Zero, self.model.arrays

        def added(kernel: Kernel) -> Expr:
            return sp.Add(*(arrays.total(*term) for term in kernel.terms))

        with suppress(NoFormula):
            for linked in dict.fromkeys(map(self._linked, self.model.variables)):
                found = next(self._without(self._kernel(self._reading(linked)), linked), None)
                if not found or not self._holds(found[0], own := added(found[1])):
                    return None
                total += own
            fixed = [each for each in self.model.factors if not each.reads]
            own = added(self._kernel(fixed))
            return total + own if confirmed(self.model, fixed, (), (), self.cases, own) else None
        return None
