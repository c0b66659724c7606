"""Integrates conditionals out of a density: p(rest) = p(x, rest) / p(x | rest), at any x."""

from collections.abc import Sequence

import numpy as np

from analytic.derivation.rules.base import Conditional
from analytic.numerics.batches import batched
from analytic.probing.part import Metered
from analytic.spec import Array
from analytic.spec.density import Points, count_of, take


class Collapsed(Metered):
    """`density` without the variables of `blocks`, which are independent given the rest.

    Its points still hold values for those variables. They serve only as a position to start from.
    """

    source: Metered

    def __init__(self, density: Metered, blocks: Sequence[Conditional]) -> None:
        self.source, self.blocks, self.effort = density, blocks, density.effort
        gone = {name for block in blocks for name in block.variables}
        self.variables = {n: v for n, v in density.variables.items() if n not in gone}
        self.start = density.start
        self.cost = density.cost * (1 + sum(block.evaluations for block in blocks))
        self.footprint = density.width + sum(block.footprint for block in blocks)

    @property
    def exact(self) -> bool:
        return super().exact and all(block.exact for block in self.blocks)

    def given(self, points: Points) -> tuple[list[Conditional], dict[str, Array]]:
        """Return the blocks' conditionals at each point, and the points moved to their middles."""
        conditionals, centred = [], dict(points)
        for block in self.blocks:
            conditional = block.given(self.source, centred)
            for name, middle in conditional.centre().items():
                centred[name] = np.where(conditional.proper, middle.T, centred[name].T).T
            conditionals.append(conditional)
        return conditionals, centred

    def _ratio(self, points: Points) -> tuple[Array, Array]:
        # Rounding is least where the conditionals have their mass.
        conditionals, centred = self.given(points)
        joint, size = self.source.log_density_and_size(centred)
        ratio = joint
        for conditional in conditionals:
            own, own_size, sensitivity = conditional.evaluate(centred, self.epsilon)
            ratio = np.where(conditional.proper, ratio - own, np.nan)
            size = size + own_size + conditional.amplification + sensitivity / self.epsilon
        return np.where(joint == -np.inf, -np.inf, ratio), size

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        count = count_of(points)
        self.effort.require(count * self.cost)
        return batched(lambda rows: self._ratio(take(points, rows)), count, self.footprint)
