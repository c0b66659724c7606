"""A closed form, by the names that a statistician gives its parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from analytic.spec import Array, Frozen


@dataclass(frozen=True, eq=False)
class ClosedForm:
    """A family and its parameters.

    Attributes
    ----------
    power
        The family is the law of the variable to this power: 2 for a standard deviation whose
        square is inverse gamma.
    joint
        Whether the parameters describe the whole variable, not each entry or row on its own.
    freeze
        Makes the SciPy distribution of the variable itself, where SciPy has one.
    """

    family: str
    parameters: Mapping[str, Array]
    freeze: Callable[[], Frozen | None]
    power: int = 1
    joint: bool = False
