"""The curves in results that 7c3e77c pickled. Each turns into today's `Curves` as it is loaded."""

from typing import Any

from validation.core.curves import Curves
from validation.mcmc.betas import LogitBeta
from validation.shown.curves import curves_of_null


class Betas:
    def __setstate__(self, state: dict[str, Any]) -> None:
        null = state["law"] if "law" in state else LogitBeta(state["a"], state["b"])
        vars(self).update(vars(curves_of_null(null)))
        self.__class__ = Curves  # type: ignore[assignment]


MixedBetas = Betas
