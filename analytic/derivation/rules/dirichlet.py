"""The rule for a variable whose simplices are independent Dirichlets given the rest.

The log density is then sum (alpha_k - 1) log p_k, so two gradients, or one value for each state,
give alpha.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special, stats

from analytic.derivation.rules.base import Conditional, each_row, gradients_at
from analytic.distributions.base import Distribution
from analytic.distributions.bounded import Beta
from analytic.distributions.closed_form import ClosedForm
from analytic.distributions.positive import Gamma
from analytic.numerics.dirichlet import rest
from analytic.probing.part import Metered, noise_of, one_at_a_time
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points

# A share below e**-25 of the largest is lost when a model subtracts the others from 1.
_SAFE_REACH = 25.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Dirichlet(Conditional):
    """`alpha` has the axes row, unit and state."""

    alpha: Array

    family = "dirichlet"

    @classmethod
    def guess(cls, name: str, variable: FreeVariable) -> Self:
        alpha = np.ones((1, *variable.shape))
        return cls(variables={name: variable}, settled=np.zeros(1, dtype=bool), alpha=alpha)

    @property
    def proper(self) -> Array:
        return each_row((self.alpha > 0) & np.isfinite(self.alpha))

    @property
    def divergent(self) -> Array:
        return each_row(np.isfinite(self.alpha)) & ~self.proper

    @property
    def _middle(self) -> Array:
        """The logs of alpha + 1, whose softmax is a central point even for an improper row."""
        return np.log(np.maximum(np.nan_to_num(self.alpha, posinf=0.0), 0) + 1)

    def _by_gradient(self, density: Metered, points: Points) -> tuple[Array, Array] | None:
        """Return alpha - 1 and its rounding, from the gradients at two points p and q.

        On a simplex a gradient g is known only up to a constant c, so p g = (alpha - 1) + c p.
        """
        tilt = np.resize([0.5, -0.5], self.alpha.shape[-1])
        p, q = (special.softmax(self._middle + sign * tilt, axis=-1) for sign in (1, -1))
        gradients = gradients_at(density, points, [{self.name: p}, {self.name: q}])
        if gradients is None:
            return None
        at_p, at_q = gradients[self.name] * [p, q]
        # The difference is c p - d q: add it up over the states that rose, and those that fell.
        (p_up, p_down), (q_up, q_down), (up, down) = (
            (values[..., ::2].sum(axis=-1), values[..., 1::2].sum(axis=-1))
            for values in (p, q, at_p - at_q)
        )
        constant = (up * q_down - down * q_up) / (p_up * q_down - p_down * q_up)
        sizes = np.abs(at_p) + p * np.abs(at_p).sum(axis=-1, keepdims=True)
        return at_p - constant[..., None] * p, 16 * noise_of(sizes, density)

    def _by_values(self, density: Metered, points: Points) -> tuple[Array, Array]:
        """Return alpha - 1 and its rounding, from moving one state at a time.

        Multiplying p_k by e and normalising changes the log density by (alpha_k - 1) - sum(alpha -
        1) log(the new sum).
        """
        states = self.alpha.shape[-1]
        moves = np.vstack([np.zeros(states), np.eye(states)])[:, None, None]
        design = special.softmax(self._middle + moves, axis=-1)
        logs, sizes = one_at_a_time(density, {**points, self.name: design[0]}, self.name, design)
        changes = np.moveaxis(logs[1:] - logs[0], 0, -1)
        shrink = np.log1p((np.e - 1) * design[0])
        total = changes.sum(axis=-1, keepdims=True) / (1 - shrink.sum(axis=-1, keepdims=True))
        noise = noise_of(sizes.max(axis=0), density)[..., None]
        return changes + total * shrink, 8 * states * noise

    def refit(self, density: Metered, points: Points) -> Self:
        found = self._by_gradient(density, points) if self.by_gradient else None
        natural, error = found or self._by_values(density, points)
        fitted = replace(self, alpha=np.where(np.abs(natural + 1) <= error, 0.0, natural + 1))
        shares = [
            special.log_softmax(conditional._middle, axis=-1) for conditional in (self, fitted)
        ]
        return replace(fitted, settled=each_row(np.abs(shares[0] - shares[1]) < 3))

    def terms(self, points: Points) -> list[Array]:
        constants = [special.gammaln(self.alpha.sum(axis=-1)), -special.gammaln(self.alpha)]
        constants = [np.where(self.proper, term.T, 0.0).T for term in constants]
        return [special.xlogy(self.alpha - 1, points[self.name]), *constants]

    def _shares(self, logs: Array) -> dict[str, Array]:
        logs = np.maximum(logs, -600)
        logs = np.maximum(logs, logs.max(axis=-1, keepdims=True) - _SAFE_REACH)
        return {self.name: special.softmax(logs, axis=-1)}

    def at(self, scores: Array) -> dict[str, Array]:
        gammas = Gamma((self.alpha, np.ones(()))).at(scores.reshape(self.alpha.shape))
        return self._shares(np.log(gammas))

    def draw(self, rng: np.random.Generator) -> dict[str, Array]:
        # In logs, since a Gamma with a small shape underflows.
        logs = np.log(rng.gamma(self.alpha + 1)) - rng.exponential(1 / self.alpha)
        return {self.name: special.softmax(logs, axis=-1)}

    def away(self, steps: Array) -> dict[str, Array]:
        return self._shares(self._middle + steps.reshape(self.alpha.shape) / 2)

    def components(self, name: str) -> Distribution:
        others = rest(self.alpha)
        return Beta((self.alpha.reshape(len(self), -1), others.reshape(len(self), -1)))

    def form(self, name: str, shape: tuple[int, ...]) -> ClosedForm:
        alpha = self.alpha[0].reshape(shape)
        single = alpha.size == shape[-1]
        return ClosedForm(
            "dirichlet",
            {"alpha": alpha},
            lambda: stats.dirichlet(alpha.ravel()) if single else _by_row(alpha),
            joint=single,
        )


def _by_row(alpha: Array) -> list[object]:
    """SciPy's Dirichlet is of one row, so a table gets lists of them, nested like its rows."""
    return [stats.dirichlet(row) if row.ndim == 1 else _by_row(row) for row in alpha]
