"""A predictive in a few numbers."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from analytic.distributions.scipy_adapter import SciPyDistribution, SciPyMixture
from analytic.families.base import Family
from analytic.families.mixed import FamilyMixture
from analytic.numerics.quiet import quiet
from analytic.spec import Array, Frozen
from analytic.spec.observations import Conditions

LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)
_MOST_TERMS = 2**21
# Past this, SciPy's search for a quantile may never end.
_LARGEST_COUNT = 1e13
# A running sum may stop just short of a level that it reaches exactly.
_SUM_ROUNDING = 1e-12
_CLOSED_FORM_CDF = ("nbinom", "bernoulli", "poisson", "binom", "geom")


def quantiles(law: Frozen, levels: Array | Sequence[float]) -> Array:
    """Return quantiles; NaN for those that would take millions of terms to add up."""
    parts = (
        [part.scipy for part in law.mixture.components] if isinstance(law, SciPyMixture) else [law]
    )
    counting = parts[0].dist.name if hasattr(parts[0], "pmf") else None
    if counting == "nbinom" and max(part.mean() for part in parts) > _LARGEST_COUNT:
        return np.full(len(levels), np.nan)
    if counting is None or counting in _CLOSED_FORM_CDF:
        return np.asarray(law.ppf(levels), dtype=float)
    start, terms = law.support()[0], 256
    while (cdf := law.pmf(start + np.arange(terms)).cumsum())[-1] < max(levels):
        if terms >= _MOST_TERMS:
            break
        terms *= 8
    steps = np.searchsorted(cdf, np.asarray(levels) - _SUM_ROUNDING)
    return np.where(steps < terms, start + steps, np.nan)


def describe_predictive(
    family: Family | FamilyMixture, **conditions: Unpack[Conditions]
) -> dict[str, Any]:
    """Return the mean, variance and quantiles of a new observation; lists if it is a row."""
    laws = family.predictive_entries(**conditions)
    member = family.components[0] if isinstance(family, FamilyMixture) else family
    entry = slice(None) if member.multivariate else 0
    with quiet():
        points = np.array([quantiles(law, LEVELS) for law in laws])
        return {
            "mean": np.array([SciPyDistribution(law).mean() for law in laws])[entry],
            "variance": np.array([law.var() for law in laws])[entry],
            "quantiles": {str(level): points[entry, k] for k, level in enumerate(LEVELS)},
        }
