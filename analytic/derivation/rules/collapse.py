"""Integrates conditionals out of a density: p(rest) = p(x, rest) / p(x | rest), at any x."""

from collections.abc import Sequence

import numpy as np

from analytic.derivation.rules.base import Conditional
from analytic.derivation.rules.confirm import sensitivity_of
from analytic.numerics.batches import batches
from analytic.probing.part import Metered
from analytic.spec import Array
from analytic.spec.density import Points, count_of, take


class Collapsed(Metered):
    """`density` without the variables of `blocks`, which are independent given the rest.

    Its points still hold values for those variables. They serve only as a position to start from.
    """

    def __init__(self, density: Metered, blocks: Sequence[Conditional]) -> None:
        self.density, self.blocks, self.effort = density, blocks, density.effort
        gone = {name for block in blocks for name in block.variables}
        self.variables = {n: v for n, v in density.variables.items() if n not in gone}
        self.start = density.start
        # At the least, a fit takes two gradients, and the ratio takes one point.
        fits = sum(2 if block.by_gradient else block.tries for block in blocks)
        self.cost = density.cost * (1 + fits)
        self.footprint = density.width + sum(block.footprint for block in blocks)

    @property
    def epsilon(self) -> float:
        return self.density.epsilon

    def range_errors(self, points: Points) -> int | None:
        return self.density.range_errors(points)

    def given(self, points: Points) -> tuple[list[Conditional], dict[str, Array]]:
        """Return the blocks' conditionals at each point, and the points moved to their middles."""
        conditionals, centred = [], dict(points)
        for block in self.blocks:
            conditional = block.given(self.density, centred)
            for name, middle in conditional.centre().items():
                centred[name] = np.where(conditional.proper, middle.T, centred[name].T).T
            conditionals.append(conditional)
        return conditionals, centred

    def _ratio(self, points: Points) -> tuple[Array, Array]:
        # Rounding is least where the conditionals have their mass.
        conditionals, centred = self.given(points)
        joint, size = self.density.log_density_and_size(centred)
        ratio = joint
        for conditional in conditionals:
            own, own_size = conditional.log_density_and_size(centred)
            ratio = np.where(conditional.proper, ratio - own, np.nan)
            sensitivity = sensitivity_of(conditional, centred, own, self.epsilon)
            size = size + own_size + conditional.loss + sensitivity / self.epsilon
        return np.where(joint == -np.inf, -np.inf, ratio), size

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        count = count_of(points)
        self.effort.require(count * self.cost)
        results = [self._ratio(take(points, rows)) for rows in batches(count, self.footprint)]
        values, sizes = map(np.concatenate, zip(*results, strict=True))
        return values, sizes
