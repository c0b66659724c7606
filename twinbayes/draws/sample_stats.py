"""Tells what the sampler recorded about each draw, its diagnostics and weights, from the draws."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from twinbayes.draws.weights import are_normalised, is_weight, resampled
from validation.core.draws import PYMC_NAMES
from validation.targets.stored_draws import StoredDraws

_USUAL_DEPTH_LIMIT = 10


def is_statistic(name: str) -> bool:
    """Stan and PyMC end the names that are their own with two underscores."""
    return name in PYMC_NAMES or name.endswith("__")


def with_statistics(stored: StoredDraws, variables: Collection[str]) -> StoredDraws:
    """Gather the sampler's statistics and apply its weights. The `variables` are neither."""
    others = [name for name in stored.names if name not in variables]
    count = stored.posterior.sizes["chain"] * stored.posterior.sizes["draw"]
    scalars = {
        name: values.to_numpy().reshape(values.shape[:2])
        for name in others
        if (values := stored.posterior[name]).size == count
    }
    # A lone variable has nothing to weigh.
    suspects = [name for name in scalars if is_weight(name) or are_normalised(scalars[name])]
    weights = {name: scalars[name] for name in suspects if len(stored.names) > 1}
    recorded = {name: scalars[name] for name in scalars if name in PYMC_NAMES} | dict(stored.stats)
    stats = {PYMC_NAMES.get(name, name): values for name, values in recorded.items()}
    # A deeper tree shows that the limit was raised, and then it is unknown.
    if "tree_depth" in stats and not np.any(stats["tree_depth"] > _USUAL_DEPTH_LIMIT):
        stats.setdefault("reached_max_treedepth", stats["tree_depth"] == _USUAL_DEPTH_LIMIT)
    # PyMC ends a transformed variable's name so too, as in sigma_log__.
    prefixes = tuple(f"{name}_" for name in variables if name not in stored.names)
    statistics = [name for name in others if is_statistic(name) and not name.startswith(prefixes)]
    posterior = stored.posterior.drop_vars({*weights, *statistics})
    weights |= {
        n: values for n, values in stored.stats.items() if is_weight(n) and values.ndim == 2
    }
    return resampled(replace(stored, posterior=posterior, stats=stats), weights)
