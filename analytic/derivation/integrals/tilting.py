"""A density times a factor, whose integral has nodes in the tail that some mean comes from.

This is importance sampling with a tilted proposal: `reweighted` divides the factor out again.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from analytic.derivation.integrals.nodes import Nodes
from analytic.probing.part import Metered
from analytic.spec import Array
from analytic.spec.density import Points

# A factor is made of fitted numbers, and has about this many fewer digits than a density.
_FEWER_DIGITS = 1e7


class Tilted(Metered):
    """`density` times a factor of 1 or more, which is given by its logs. A point takes `cost`."""

    def __init__(
        self, density: Metered, log_factor: Callable[[Points], Array], cost: float
    ) -> None:
        self.source, self._log_factor, self.cost = density, log_factor, int(cost)
        self.variables, self.start, self.effort = density.variables, density.start, density.effort

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        logs, sizes = self.source.log_density_and_size(points)
        factors = np.nan_to_num(self._log_factor(points), posinf=0.0)
        return logs + factors, sizes + _FEWER_DIGITS * (1 + factors)

    def reweighted(self, own: Nodes, plain: Nodes) -> Nodes:
        """Return nodes of the `plain` density, at the points of the tilted one's `own` nodes."""
        old, inverse = own.weights, np.exp(-np.nan_to_num(self._log_factor(own.points), posinf=0.0))
        fine, coarse = (shares * inverse / (shares @ inverse) for shares in (old.fine, old.coarse))

        def diverges(values: Array) -> Array:
            assert old.diverges
            return old.diverges(values * inverse[:, None])

        weights = replace(old, fine=fine, coarse=coarse, diverges=old.diverges and diverges)
        error = max(own.error or 0, plain.error or 0)
        return replace(plain, points=own.points, weights=weights, error=error)
