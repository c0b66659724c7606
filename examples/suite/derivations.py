"""A PyMC model, and the posterior that was derived for it by hand."""

from typing import Any

import pymc as pm
from scipy import stats


def defect_rate() -> tuple[pm.Model, dict[str, Any]]:
    defects, inspected = 7, 120
    with pm.Model() as model:
        rate = pm.Beta("rate", 1, 9)
        pm.Binomial("defects", inspected, rate, observed=defects)
    return model, {"rate": stats.beta(1 + defects, 9 + inspected - defects)}
