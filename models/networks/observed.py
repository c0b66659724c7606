"""One variable's observations, as the PyMC side indexes them for itself."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from analytic.spec import Array


@dataclass(frozen=True, eq=False)
class ObservedCells:
    """The table row and the value of each observation, and its case.

    A value is a state, a word, a number or a count. `factorials` holds the weighted log(count!)
    of observations that stand for many counts.
    """

    row: Array
    value: Array
    weight: Array | None
    case: Array | None = None
    factorials: Array | None = None

    @property
    def weights(self) -> Array:
        return np.ones(len(self.row)) if self.weight is None else self.weight

    def weighted(self) -> Self:
        return replace(self, weight=self.weights)
