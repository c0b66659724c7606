"""The posterior of a table as a mixture of Dirichlets, and what follows from it.

Every built-in model with tables has such a posterior; a conjugate one has a single component.
Draws of a table are log probabilities by chain, draw, row and state.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from analytic.distributions.base import Distribution
from analytic.distributions.dirichlet import mean_and_interval
from analytic.numerics import dirichlet
from analytic.spec import Array
from validation.core.check import Check
from validation.core.claim import Claim
from validation.core.curves import Belief, Curves
from validation.core.draws import Draws
from validation.mcmc import LogitBeta, LogitBetaMixture, NullHypothesis
from validation.mcmc.betas import logit_beta_cdf
from validation.shown.curves import curves_of_null
from validation.twins import answers
from validation.twins.answers import INVERSION, LEVEL, LOGIT_ERROR, ROUNDING, TAILS

type ByTable = Mapping[str, Array]

# The smallest step between probabilities, relative to them and near 0.
_STEP, _LEAST_STEP = 4 * np.finfo(float).eps, 1e-300
# Past this in both shapes a Beta's CDF is slow, and its logit's is a Normal's to within 1e-4.
_NEARLY_NORMAL = 1e7
# For one table: how many cells' intervals are checked, and how many Betas they may be mixed from.
_MOST_CELLS, _MOST_BETAS = 32, 500


def tested_cells(shape: tuple[int, ...]) -> Array:
    """Return the flat indices of the cells to test. Of two states, only the second is free."""
    cells = np.arange(shape[0] * shape[1])
    return cells[1::2] if shape[1] == 2 else cells


def _cell_logits(log_table: Array) -> Array:
    """Return each cell's logit. The others are added in log space, so 1 - p never rounds to 0."""
    others = np.full(log_table.shape, -np.inf)
    others[..., 1:] = np.logaddexp.accumulate(log_table[..., :-1], axis=-1)
    after = np.logaddexp.accumulate(log_table[..., :0:-1], axis=-1)[..., ::-1]
    others[..., :-1] = np.logaddexp(others[..., :-1], after)
    return log_table - others


@np.errstate(over="ignore")
def logit_cdf(a: Array, b: Array, logits: Array) -> Array:
    """Return the CDF of Beta distributions at `logits`."""
    huge = np.minimum(a, b) > _NEARLY_NORMAL
    # The huge ones get a stand-in, whose result is not used.
    exact = logit_beta_cdf(np.where(huge, 1, a), np.where(huge, 1, b), logits)
    normal = special.ndtr((logits - np.log(a / b)) / np.sqrt(1 / a + 1 / b))
    return np.where(huge, normal, exact)


@dataclass(frozen=True, eq=False)
class DirichletMixture:
    """Each component's share, and Dirichlet weights by component, row and state."""

    shares: Array
    weights: Array

    @classmethod
    def of(cls, weights: Array) -> Self:
        return cls(np.ones(1), weights[None])

    @property
    def tested(self) -> Array:
        return tested_cells(self.weights.shape[1:])

    def _null(self, rounded: bool = False) -> NullHypothesis:
        """Return the distribution of the tested cells' logits. Each cell is a mixture of Betas."""
        a, b, cells = self.weights, dirichlet.rest(self.weights), self.tested
        if len(self.shares) == 1:
            return LogitBeta(a.ravel()[cells], b.ravel()[cells], rounded)
        return LogitBetaMixture.of(self.shares, a, b, cells, rounded)

    def claim(self, name: str, labels: Sequence[str], rounded: bool = False) -> Claim:
        """Claim the marginal of each tested cell's logit, in the draws of the table `name`.

        With `rounded`, the sampler stores probabilities and not their logs.
        """
        cells = self.tested

        def values(draws: Draws) -> Array:
            return _cell_logits(draws.values[name]).reshape(*draws.shape, -1)[..., cells]

        return Claim([labels[k] for k in cells], values, self._null(rounded), natural=special.expit)

    @property
    def curves(self) -> Curves | None:
        return curves_of_null(self._null())

    def belief(self, labels: Sequence[str], prior: Array) -> Belief:
        """Return the tested cells under the Dirichlet weights `prior`, and under this posterior."""
        return Belief([labels[k] for k in self.tested], (), self.of(prior).curves, self.curves)

    def sampled_cells(self) -> Array:
        """Return the flat indices of the cells whose intervals are checked."""
        most = min(_MOST_CELLS, max(1, _MOST_BETAS // len(self.shares)))
        return answers.spaced(self.weights[0].size, most)

    def interval_checks(
        self, table: str, cells: Array, claimed: Distribution, noise: float = 0.0
    ) -> list[Check]:
        """Check the means and intervals `claimed` for some `cells`. The shares have `noise`."""
        positions = [divmod(cell, self.weights.shape[2]) for cell in cells]
        a = np.stack([self.weights[:, row, k] for row, k in positions], 1)
        b = np.stack([np.delete(self.weights[:, row], k, 1).sum(1) for row, k in positions], 1)
        summary, mean = mean_and_interval(claimed, LEVEL), self.shares @ (a / (a + b))
        ends, below = summary[1:], []
        for side in (-1, 1):
            moved = np.clip(ends + side * (_STEP * ends + _LEAST_STEP), 0, 1)
            masses = logit_cdf(a[:, None], b[:, None], special.logit(moved) + side * LOGIT_ERROR)
            below.append(np.tensordot(self.shares, masses, 1))
        labels = [f"row {row + 1}, state {state + 1}" for row, state in positions]
        means, intervals = f"means of {table}", f"intervals of {table}"
        return [
            answers.equal_check(means, summary[0], mean, ROUNDING * mean + noise, "density"),
            answers.quantile_check(intervals, labels, ends, TAILS[::2], below, INVERSION + noise),
        ]
