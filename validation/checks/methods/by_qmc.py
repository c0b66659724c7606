"""The distribution of an integer function of the posterior, such as whether B exceeds A.

Such a function jumps, and may do so in a narrow band, so a quadrature's error estimate would not
hold. Randomised quasi-Monte Carlo (Owen, 1997) assumes no smoothness: independent scramblings of
Sobol' points give unbiased estimates, whose spread is their error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special, stats

from analytic.derivation.posterior import JointPosterior
from analytic.distributions.base import Distribution
from analytic.distributions.categorical import Categorical
from analytic.spec import Array
from analytic.spec.density import Points

_SCRAMBLINGS, _POINTS = 16, 2**16
# In more dimensions, Sobol' points are little better than independent draws.
_MOST_DIMENSIONS = 4
_MOST_ENTRIES, _WIDEST_RANGE = 8, 32
# Points times the cost of one.
_AFFORDABLE = 1e9


@dataclass(frozen=True, eq=False)
class EstimatedTable(Categorical):
    """`errors` has a row for each entry: the error of the mass below each state, and of all."""

    errors: Array

    @classmethod
    def of(cls, values: Array) -> Self:
        """`values` has the axes scrambling and point, and then the function's own."""
        states = np.unique(values)
        masses = np.stack([np.mean(values == state, axis=1) for state in states], axis=-1)
        spread = stats.sem(masses.cumsum(axis=-1), axis=0).reshape(-1, len(states))
        # An event that no point met may still have about one point's share.
        errors = np.pad(spread, ((0, 0), (1, 0))) + 1 / (_SCRAMBLINGS * _POINTS)
        return cls(states, masses.mean(axis=0), errors)

    def cdf_error_at(self, x: Array, entry: Array) -> Array:
        return self.errors[entry, np.searchsorted(self.states, x, side="right")]


def integer_cdf(
    posterior: JointPosterior,
    function: Callable[[Points], Array],
    shape: tuple[int, ...],
    rng: np.random.Generator,
) -> Distribution | None:
    """Return the CDF, if the posterior is a smooth function of a few Normal scores."""
    size = sum(group.scores or np.inf for group in posterior.solved)
    costly = _SCRAMBLINGS * _POINTS * posterior.model.cost > _AFFORDABLE
    if size > _MOST_DIMENSIONS or np.prod(shape) > _MOST_ENTRIES or costly:
        return None

    def scrambling() -> Array:
        levels = stats.qmc.Sobol(int(size), bits=53, rng=rng).random(_POINTS)
        return function(posterior.at(special.ndtri(levels), posterior.solved))

    values = np.array([scrambling() for _ in range(_SCRAMBLINGS)], dtype=float)
    few_integers = np.all(values % 1 == 0) and np.ptp(values) <= _WIDEST_RANGE
    return EstimatedTable.of(values) if few_integers else None
