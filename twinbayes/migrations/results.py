"""Two classes in the results that the release at commit 7c3e77c pickled, for the curves of plots.

`moved.py` sends `pickle` here for them. Each object turns into today's `Curves` as it is loaded.
"""

from typing import Any

from validation.core.curves import Curves
from validation.mcmc.betas import LogitBeta
from validation.shown.curves import curves_of_null


class Betas:
    def __setstate__(self, state: dict[str, Any]) -> None:
        # `MixedBetas` stored its null hypothesis, and `Betas` only the parameters of its own.
        null = state["law"] if "law" in state else LogitBeta(state["a"], state["b"])
        vars(self).update(vars(curves_of_null(null)))
        self.__class__ = Curves  # type: ignore[assignment]


MixedBetas = Betas
