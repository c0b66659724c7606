"""Rules that give each cell of a probability table its Dirichlet weight.

``k2`` gives 1, ``jeffreys`` 1/2, ``ml`` (maximum likelihood) 0 and ``alpha:A`` A. ``m:M`` shares M
among the cells of each row, and ``bdeu:S`` shares S among all the cells of the table.
"""

import math
from dataclasses import dataclass
from typing import Self

from analytic.spec.errors import InputError, unknown_name

_PLAIN_WEIGHTS = {"k2": 1.0, "jeffreys": 0.5, "ml": 0.0}
_SIZED_RULES = ("alpha", "bdeu", "m")
_SMALLEST_SIZE, _LARGEST_SIZE = 1e-9, 1e12


@dataclass(frozen=True)
class Prior:
    """A prior rule: ``k2``, ``jeffreys``, ``ml``, or ``alpha``, ``bdeu`` or ``m`` with a size."""

    rule: str = "k2"
    size: float | None = None

    def __post_init__(self) -> None:
        if self.rule in _PLAIN_WEIGHTS:
            if self.size is not None:
                raise InputError(f"the prior {self.rule!r} takes no number")
        elif self.rule not in _SIZED_RULES:
            raise unknown_name("prior", self.rule, [*_PLAIN_WEIGHTS, "alpha:A", "bdeu:S", "m:M"])
        elif self.size is None or not _SMALLEST_SIZE <= self.size <= _LARGEST_SIZE:
            raise InputError(
                f"the prior {self.rule!r} needs a positive number from {_SMALLEST_SIZE:g} to "
                f"{_LARGEST_SIZE:g}, as in {self.rule}:1"
            )

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a rule as the command line spells it, such as ``bdeu:10``."""
        rule, colon, size = str(text).strip().lower().partition(":")
        try:
            number = float(size) if colon else None
        except ValueError:
            number = math.nan
        return cls(rule, number)

    def __str__(self) -> str:
        return self.rule if self.size is None else f"{self.rule}:{self.size!r}".removesuffix(".0")

    def cell_weight(self, states: int, share: float = 1.0) -> float:
        """Return the weight of a cell in a row that covers `share` of the parents' states."""
        if self.size is None:
            return _PLAIN_WEIGHTS[self.rule]
        divisor = {"alpha": 1.0, "m": states, "bdeu": states / share}[self.rule]
        return self.size / divisor
