"""Tells what the sampler recorded about each draw, its diagnostics and weights, from the draws."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from analytic.spec import Array, InputError
from validation.targets.stored_draws import StoredDraws

# PyMC's name for each of Stan's, Turing's, nutpie's and ArviZ's.
_PYMC_NAMES = {
    **dict.fromkeys(("diverging", "divergent__", "numerical_error"), "diverging"),
    **dict.fromkeys(("energy__", "hamiltonian_energy"), "energy"),
    **dict.fromkeys(("tree_depth", "treedepth__"), "tree_depth"),
    **dict.fromkeys(
        ("reached_max_treedepth", "reached_max_tree_depth", "maxdepth_reached"),
        "reached_max_treedepth",
    ),
}
# Matched against a name's letters alone.
_WEIGHTS = re.compile(r"\w*(weights?|wts)\d*|(log|ln)?wt|(log|ln|l|i)w|(log|importance)ratios?")
_USUAL_DEPTH_LIMIT = 10
# Normalised weights that were written with four digits still add up to 1 within this.
_NORMALISED = 1e-4


def is_statistic(name: str) -> bool:
    """Stan and PyMC end the names that are their own with two underscores."""
    return name in _PYMC_NAMES or name.endswith("__")


def is_weight(name: str) -> bool:
    return _WEIGHTS.fullmatch(re.sub(r"[\W_]", "", name.casefold())) is not None


def with_statistics(stored: StoredDraws, variables: Collection[str]) -> StoredDraws:
    """Gather the sampler's statistics, wherever they were kept. The `variables` are none."""
    others = [name for name in stored.names if name not in variables]
    count = stored.posterior.sizes["chain"] * stored.posterior.sizes["draw"]
    scalars = {
        name: values.to_numpy().reshape(values.shape[:2])
        for name in others
        if (values := stored.posterior[name]).size == count
    }
    # A lone variable has nothing to weigh.
    suspects = [name for name in scalars if is_weight(name) or _are_normalised(scalars[name])]
    weights = {name: scalars[name] for name in suspects if len(stored.names) > 1}
    _require_equal(weights | {n: values for n, values in stored.stats.items() if is_weight(n)})
    recorded = {name: scalars[name] for name in scalars if name in _PYMC_NAMES} | dict(stored.stats)
    stats = {_PYMC_NAMES.get(name, name): values for name, values in recorded.items()}
    # A deeper tree shows that the limit was raised, and then it is unknown.
    if "tree_depth" in stats and not np.any(stats["tree_depth"] > _USUAL_DEPTH_LIMIT):
        stats.setdefault("reached_max_treedepth", stats["tree_depth"] == _USUAL_DEPTH_LIMIT)
    # PyMC ends a transformed variable's name so too, as in sigma_log__.
    prefixes = tuple(f"{name}_" for name in variables if name not in stored.names)
    statistics = [name for name in others if is_statistic(name) and not name.startswith(prefixes)]
    posterior = stored.posterior.drop_vars({*weights, *statistics})
    return replace(stored, posterior=posterior, stats=stats)


@np.errstate(all="ignore")
def _are_normalised(values: Array) -> bool:
    """Whether the values, or their exponentials, are shares of all the draws."""
    totals = [np.sum(each) for each in (values, np.exp(values)) if np.all(each >= 0)]
    return (
        values.dtype.kind == "f"
        and any(abs(total - 1) < _NORMALISED for total in totals)
        and bool(np.any(values % 1))
    )


def _require_equal(weights: Mapping[str, Array]) -> None:
    """Every test counts each draw once, which is right only if the weights are equal."""
    for name, values in weights.items():
        if len(np.unique(values)) > 1 or not np.isfinite(values).all():
            raise InputError(
                f"the draws have weights, in {name!r}; resample them first, as R's "
                "posterior::resample_draws does. If it is a variable, give it another name with "
                "--rename or rename="
            )
