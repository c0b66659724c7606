"""Compares given chains of unequal length with each other.

They are tested in equal parts, among which a short chain that is elsewhere would hardly show.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from validation.core.twin import Twin
from validation.mcmc.marginals import entry_names
from validation.mcmc.mixing import rank_diagnostics
from validation.targets.stored_draws import StoredDraws


@np.errstate(all="ignore")
def with_chains_compared(twin: Twin, stored: StoredDraws, names: Collection[str]) -> Twin:
    """Diagnose some variables on the chains thinned to the length of the shortest."""
    if len(set(stored.lengths)) < 2 or not names:
        return twin
    # Defers ArviZ, which a check without draws must not load.
    from validation.mcmc.health import mixing_checks

    labels = [label for n in names for label in entry_names(n, stored.posterior[n].shape[2:])]
    values = np.concatenate([stored.thinned(name) for name in names], axis=-1)
    measures = rank_diagnostics(values)
    # An entry that is constant or not finite has no R-hat, and has its own check.
    kept = np.flatnonzero(np.isfinite(values).all(axis=(0, 1)) & np.isfinite(measures).all(axis=0))
    checks = mixing_checks(
        [labels[k] for k in kept], measures[:, kept], lambda k: values[..., kept[k]], len(values)
    )
    # The ESS is the keener sign of chains that differ, but thinning by more than 2 lowers it too.
    telling = (
        ("R-hat", "bulk ESS") if max(stored.lengths) <= 2 * min(stored.lengths) else ("R-hat",)
    )
    own = [replace(c, name=f"{c.name} of the unequal chains") for c in checks if c.name in telling]
    return replace(twin, exact_checks=[*twin.exact_checks, *own])
