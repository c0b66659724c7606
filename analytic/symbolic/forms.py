"""A distribution whose parameters are expressions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from analytic.distributions.families import FAMILIES
from analytic.distributions.members import named_member
from analytic.spec import Array, Frozen, InputError
from analytic.symbolic.axes import REFUSALS, Values
from analytic.symbolic.functions import Expr
from analytic.symbolic.model import SymbolicModel

# Matrices that are equal but for rounding, as an inverse and its transpose are.
_SYMMETRIC = 1e-7


@dataclass(frozen=True, eq=False)
class SymbolicForm:
    """`variable` to this `power`, or with `of_exp` its exponential to it, is in `family`."""

    variable: Expr
    family: str
    parameters: Mapping[str, Expr]
    power: int = 1
    of_exp: bool = False

    @property
    def symbols(self) -> set[Expr]:
        return set().union(*(each.free_symbols for each in self.parameters.values()))

    def given(self, model: SymbolicModel) -> list[str]:
        """Name the other variables that it depends on, and then the observed ones."""
        others = [each.name for each in model.variables if each in self.symbols]
        observed = (model.names[name] for name in model.observed)
        read = (each for each in observed if each.is_Symbol and each in self.symbols)
        return [*dict.fromkeys([*others, *(each.name for each in read)])]

    def numbers(self, model: SymbolicModel, values: Values) -> dict[str, Array]:
        """Return the parameters in the variable's shape, or raise `InputError`."""
        arrays, family = model.arrays, FAMILIES[self.family]
        shape = tuple(arrays.length(axis, values) for axis in arrays.of(self.variable))
        numbers = {}
        for name, expr in self.parameters.items():
            try:
                own = arrays.evaluated(expr, values)
                if name == family.spread and family.axes:
                    own = own.reshape(shape[-1], shape[-1])
                    alike = np.allclose(own, own.T, _SYMMETRIC, _SYMMETRIC * np.abs(own).max())
                    own = (own + own.T) / 2 if alike else own
                elif self.family != "categorical" and not (name == "df" and family.axes):
                    own = np.broadcast_to(own, shape)
            except REFUSALS as error:
                raise InputError(f"its {name} cannot be computed: {error}") from error
            numbers[name] = own
        return numbers

    def member(self, model: SymbolicModel, values: Values) -> Frozen:
        """Return the distribution at these values. Several Dirichlets give each entry's Beta."""
        numbers = self.numbers(model, values)
        family = FAMILIES[self.family]
        return named_member(family, numbers, squared=self.power == 2, of_exp=self.of_exp)
