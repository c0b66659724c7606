"""Whether the chains can be trusted, by the diagnostics of Stan and ArviZ."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import stats

from analytic.spec import Array
from validation.core.check import Check, Verdict
from validation.mcmc.from_scipy import still_chains
from validation.mcmc.mixing import rank_diagnostics

_FEWEST_EFFECTIVE_DRAWS = 400
_RHAT_ALWAYS_FINE, _RHAT_NEVER_FINE = 1.01, 1.05
# The chance that healthy chains exceed the limit on R-hat in some quantity.
_RHAT_FALSE_ALARMS = 1e-3
_MOST_DIVERGING = 0.005
_MOST_AT_FULL_DEPTH = 0.1
_LOWEST_BFMI = 0.3
# These faults come from the posterior's geometry, which more draws do not change.
_REMEDIES = {
    "divergences": "a non-centred parameterisation, or tighter priors on scales",
    "tree depth": "centring and scaling the predictors, or a less correlated parameterisation",
    "E-BFMI": "a non-centred parameterisation, or priors with lighter tails",
}


def mixing(values: Array) -> Array:
    """Return rows of rank R-hat, bulk ESS and tail ESS; NaN where draws are stuck or not finite.

    `values` has the axes chain, draw and quantity.
    """
    measures, stuck = rank_diagnostics(values), still_chains(values).any(axis=(0, 1))
    measures[:, stuck | ~np.isfinite(values).all(axis=(0, 1))] = np.nan
    return measures


def _check(name: str, healthy: object, value: float, detail: str) -> Check:
    verdict = Verdict.AGREE if healthy else Verdict.INCONCLUSIVE
    return Check(
        name=name,
        kind="diagnostic",
        verdict=verdict,
        sampled=float(value),
        detail=detail,
        remedy="" if healthy else _REMEDIES.get(name, ""),
    )


def convergence_checks(names: Sequence[str], measures: Array, chains: int) -> list[Check]:
    """Judge R-hat and ESS by the worst quantity. `measures` has a column for each."""
    if not names:
        return []
    rhat, bulk, tail = measures
    if (undefined := np.isnan(measures).any(axis=0)).any():
        name = names[int(undefined.argmax())]
        detail = f"the chains of {name} are stuck, too short or not finite"
        return [_check("R-hat", False, np.nan, detail)]
    limit = _rhat_limit(np.minimum(bulk, tail), chains)
    at = int((rhat - limit).argmax())
    detail = f"{rhat[at]:.3f} for {names[at]} (limit {limit[at]:.3f})"
    checks = [_check("R-hat", rhat[at] <= limit[at], rhat[at], detail)]
    for name, sizes in (("bulk ESS", bulk), ("tail ESS", tail)):
        least = sizes.min()
        detail = f"{least:,.0f} for {names[sizes.argmin()]} (needs {_FEWEST_EFFECTIVE_DRAWS})"
        checks.append(_check(name, least >= _FEWEST_EFFECTIVE_DRAWS, least, detail))
    return checks


def _rhat_limit(ess: Array, chains: int) -> Array:
    """Return each quantity's limit on R-hat: what chance may give, kept within 1.01 to 1.05.

    In healthy chains, the variance between the means of the half chains is about a scaled
    chi-squared. Its quantile has a Bonferroni correction for the number of quantities.
    """
    halves = 2 * chains
    extreme = stats.chi2.isf(_RHAT_FALSE_ALARMS / len(ess), halves - 1) / (halves - 1)
    # R-hat also looks at folded draws, whose ESS is about half of the tail ESS.
    by_chance = np.sqrt(1 + (extreme - 1) * halves / (ess / 2))
    return np.asarray(np.clip(by_chance, _RHAT_ALWAYS_FINE, _RHAT_NEVER_FINE))


def sampler_checks(recorded: Mapping[str, Array]) -> list[Check]:
    """Judge whichever of divergences, tree depth and energy the sampler recorded."""
    checks = []
    for name, key, what, most in (
        ("divergences", "diverging", "diverged", _MOST_DIVERGING),
        ("tree depth", "reached_max_treedepth", "hit the depth limit", _MOST_AT_FULL_DEPTH),
    ):
        if key in recorded:
            flags = recorded[key]
            detail = f"{flags.sum():,.0f} of {flags.size:,} draws {what} (limit {most:.1%})"
            checks.append(_check(name, flags.mean() <= most, flags.sum(), detail))
    if (energy := recorded.get("energy")) is not None and energy.ndim == 2:
        # The Bayesian fraction of missing information (Betancourt, 2016).
        lowest = np.min(np.mean(np.diff(energy) ** 2, axis=1) / energy.var(axis=1, ddof=1))
        detail = f"{lowest:.2f} in the worst chain (needs {_LOWEST_BFMI})"
        checks.append(_check("E-BFMI", lowest >= _LOWEST_BFMI, lowest, detail))
    return checks
