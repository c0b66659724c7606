"""A model as one side of a comparison: its variables and functions, under the shared names."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analytic.spec import InputError, require_known
from analytic.spec.density import Points
from validation.targets.target import Target


@dataclass(frozen=True, eq=False)
class Side:
    """`label` is "first" or "second". `rename` goes from the model's own names to the shared."""

    label: str
    target: Target
    rename: Mapping[str, str]

    @cached_property
    def names(self) -> dict[str, str]:
        """The model's own name for each variable and function."""
        own = [*self.target.variables, *self.target.derived_shapes]
        names = {self.rename.get(name, name): name for name in own}
        if len(names) < len(own):
            raise InputError(f"rename gives two variables of the {self.label} model one name")
        return names

    @property
    def free(self) -> list[str]:
        return [name for name, own in self.names.items() if own in self.target.variables]

    def shape(self, name: str) -> tuple[int, ...]:
        own, target = self.names[name], self.target
        return (
            target.variables[own].shape if own in target.variables else target.derived_shapes[own]
        )

    def values(self, points: Points) -> Points:
        """From points of the model, return its variables and functions by their shared names."""
        every = {**points, **self.target.derived_values(points)}
        return {name: np.asarray(every[own], dtype=float) for name, own in self.names.items()}

    def own(self, values: Points) -> Points:
        """Invert `values`."""
        return {self.names[name]: values[name] for name in self.free}


def paired(first: Target, second: Target, rename: object) -> tuple[Side, Side, list[str]]:
    """Return the two sides, and the names that they share. `rename` is about the second."""
    rename = rename or {}
    if not isinstance(rename, Mapping) or not all(isinstance(n, str) for n in rename.values()):
        raise InputError("rename must be a dict from names in the second model to the first's")
    require_known("name in the second model", rename, [*second.variables, *second.derived_shapes])
    one, other = Side("first", first, {}), Side("second", second, rename)
    if not (shared := [name for name in one.names if name in other.names]):
        raise InputError("the models have no name in common; match them with rename")
    for name in shared:
        if one.shape(name) != other.shape(name):
            raise InputError(
                f"{name} has the shape {one.shape(name)} in the first model, "
                f"and {other.shape(name)} in the second"
            )
    return one, other, shared
