"""A von Mises belief about the mean direction of von Mises data. Updates add as plane vectors."""

from dataclasses import dataclass, replace
from math import atan2, cos, hypot, log, sin, tau
from typing import Self

import numpy as np

from analytic.families.base import FLAT_IS_JEFFREYS, Family, Stated, parameter
from analytic.families.statistics import Sums
from analytic.numerics.logspace import log_bessel, stats
from analytic.spec import Frozen, InputError
from analytic.spec.observations import Conditions, Observations


@dataclass(frozen=True, kw_only=True, eq=False)
class VonMisesVonMises(Family):
    """mu ~ VonMises(direction, concentration); x ~ VonMises(mu, a known concentration); radians."""

    direction: float = parameter("real")
    concentration: float = parameter("positive", "zero")
    known_concentration: float = parameter("positive")
    name = "vonmises-vonmises"
    circular = True
    example = {"direction": 3, "concentration": 1.5, "known_concentration": 2}
    named = FLAT_IS_JEFFREYS
    summaries = (("n", "sum_cos", "sum_sin"),)

    def _from_summary(self, stated: Stated) -> Sums:
        kappa, east, north = self.known_concentration, stated["sum_cos"], stated["sum_sin"]
        if hypot(east, north) > stated["n"]:
            raise InputError("no data have these statistics")
        log_base = -stated["n"] * (log(tau) + float(log_bessel(kappa)))
        return Sums.of(kappa * east, kappa * north, log_base=log_base)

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
