"""Log weights over components: hypotheses, models, or completions of missing data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from analytic.numerics.logspace import log, log_sum, normalise
from analytic.spec import Array, InputError
from analytic.spec.observations import numbers


@dataclass(frozen=True, eq=False)
class Mixture[Component]:
    """Components with log weights that need not add up to 1. Their total is the evidence."""

    components: Sequence[Component]
    log_weights: Array

    @classmethod
    def of(cls, components: Sequence[Component], weights: ArrayLike | None = None) -> Self:
        """Return a prior: equal weights, or `weights` scaled to add up to 1."""
        given = np.ones(len(components)) if weights is None else numbers(weights, "the weights")
        if given.shape != (len(components),) or np.any(given < 0) or not given.sum() > 0:
            raise InputError("give one weight of 0 or more for each component, not all of them 0")
        return cls(components, log(given / given.sum()))

    @property
    def weights(self) -> Array:
        return normalise(self.log_weights)

    @property
    def log_total(self) -> float:
        return float(log_sum(self.log_weights))

    def reweighted(self, log_likelihoods: ArrayLike) -> Self:
        """Apply Bayes' rule."""
        return type(self)(self.components, self.log_weights + np.asarray(log_likelihoods))

    def log_average(self, logs: Iterable[Array | float]) -> Array:
        """Return the log of the weighted mean of exp(`logs`), which has an entry per component."""
        total = np.array(-np.inf)
        for log_weight, log_value in zip(self.log_weights - self.log_total, logs, strict=True):
            total = np.logaddexp(total, log_weight + log_value)
        return np.asarray(total)
