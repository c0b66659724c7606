"""The mean, variance and quantiles of a family's predictive, as `conjugate` prints them."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from analytic.distributions.scipy_adapter import SciPyDistribution, SciPyMixture
from analytic.families.base import Family
from analytic.families.improper import member_of
from analytic.families.mixed import FamilyMixture
from analytic.numerics.quiet import quiet
from analytic.spec import Array, Frozen
from analytic.spec.observations import Conditions

LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)
# Where SciPy has no closed-form CDF of counts, at most so many masses are added up.
_MOST_TERMS = 2**21
# Past this, SciPy's search for a quantile may never end.
_LARGEST_COUNT = 1e13
# A running sum may stop just short of a level that it reaches exactly.
_SUM_ROUNDING = 1e-12
_CLOSED_FORM_CDF = ("nbinom", "bernoulli", "poisson", "binom", "geom")


def quantiles(dist: Frozen, levels: Array | Sequence[float]) -> Array:
    """Return quantiles; NaN for those that would take millions of terms to add up."""
    parts = (
        [part.scipy for part in dist.mixture.components]
        if isinstance(dist, SciPyMixture)
        else [dist]
    )
    discrete_name = parts[0].dist.name if hasattr(parts[0], "pmf") else None
    if discrete_name == "nbinom" and max(part.mean() for part in parts) > _LARGEST_COUNT:
        return np.full(len(levels), np.nan)
    if discrete_name is None or discrete_name in _CLOSED_FORM_CDF:
        return np.asarray(dist.ppf(levels), dtype=float)
    start, terms = dist.support()[0], 256
    while (cdf := dist.pmf(start + np.arange(terms)).cumsum())[-1] < max(levels):
        if terms >= _MOST_TERMS:
            break
        terms *= 8
    steps = np.searchsorted(cdf, np.asarray(levels) - _SUM_ROUNDING)
    return np.where(steps < terms, start + steps, np.nan)


def describe_predictive(
    family: Family | FamilyMixture, **conditions: Unpack[Conditions]
) -> dict[str, Any]:
    """Return the mean, variance and quantiles of a new observation; lists if it is a row."""
    dists = family.predictive_entries(**conditions)
    entry = slice(None) if member_of(family).multivariate else 0
    with quiet():
        points = np.array([quantiles(dist, LEVELS) for dist in dists])
        return {
            "mean": np.array([SciPyDistribution(dist).mean() for dist in dists])[entry],
            "variance": np.array([dist.var() for dist in dists])[entry],
            "quantiles": {str(level): points[entry, k] for k, level in enumerate(LEVELS)},
        }
