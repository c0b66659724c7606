"""A belief about a direction."""

from dataclasses import dataclass, replace
from math import atan2, cos, hypot, log, sin, tau
from typing import Self

import numpy as np

from analytic.families.base import Family, parameter
from analytic.families.statistics import Sums
from analytic.numerics.logspace import log_bessel, stats
from analytic.spec import Frozen
from analytic.spec.observations import Conditions, Observations


@dataclass(frozen=True, kw_only=True, eq=False)
class VonMisesVonMises(Family):
    """mu ~ VonMises(direction, concentration); x ~ VonMises(mu, a known concentration); radians."""

    direction: float = parameter("real")
    concentration: float = parameter("positive")
    known_concentration: float = parameter("positive")
    name = "vonmises-vonmises"
    example = {"direction": 3, "concentration": 1.5, "known_concentration": 2}

    def _summarise(self, seen: Observations) -> Sums:
        kappa, x = self.known_concentration, seen.values
        log_base = -len(x) * (log(tau) + float(log_bessel(kappa)))
        return Sums.of(kappa * np.cos(x).sum(), kappa * np.sin(x).sum(), log_base=log_base)

    def _updated(self, statistics: Sums) -> Self:
        east = self.concentration * cos(self.direction) + statistics.totals[0]
        north = self.concentration * sin(self.direction) + statistics.totals[1]
        return replace(self, direction=atan2(north, east), concentration=hypot(east, north))

    def log_normaliser(self) -> float:
        return float(log_bessel(self.concentration))

    def marginals(self) -> dict[str, Frozen]:
        return {"mu": stats.vonmises(self.concentration, self.direction)}

    def _predictive(self, given: Conditions) -> Frozen:
        from analytic.families.distributions import von_mises_sum

        return von_mises_sum(self.concentration, self.known_concentration, loc=self.direction)
