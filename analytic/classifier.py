"""What every fitted network offers, whatever its structure."""

from abc import ABC, abstractmethod

import numpy as np

from analytic.logspace import normalise
from analytic.spec import Array, InputError, Rows


class Classifier(ABC):
    """One joint probability drives every prediction."""

    @abstractmethod
    def log_joint(self, rows: Rows) -> Array:
        """Return the predictive log P(class, observed features | data) by case and class."""

    def predict(self, rows: Rows) -> Array:
        """Return P(class | observed features, data) by case and class.

        This is a ratio of two posterior means, E[P(y, x | theta)] / E[P(x | theta)], which is
        not the posterior mean of P(y | x, theta).
        """
        joint = self.log_joint(rows)
        with np.errstate(invalid="ignore"):
            probabilities = normalise(joint)
        if (impossible := np.isnan(probabilities[:, 0])).any():
            raise InputError(
                f"case {impossible.argmax() + 1} rules out every class: each has a cell of "
                "probability 0. A prior such as k2 leaves no cell at 0."
            )
        return probabilities
