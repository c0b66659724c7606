"""Gives a posterior to a tally that has incomplete rows: by enumeration, EM or MCMC."""

from dataclasses import replace

import numpy as np

from analytic.networks import em
from analytic.networks.model_average import ModelAverage
from analytic.networks.posterior import NetworkPosterior
from analytic.spec.limits import TooManyCompletionsError
from twinbayes.networks.mcmc import sample_completions
from twinbayes.networks.record import Fit
from validation.core.settings import Progress

_RESTARTS = 5
_GAPS_NAMED = 4


def solve(fit: Fit, start: NetworkPosterior | None, progress: Progress) -> tuple[Fit, list[str]]:
    """Return the fit with its solver, and notes that say which it is. EM begins at `start`."""
    tally, fit = fit.tally, replace(fit, solver="counts", estimates=())
    gaps = ", ".join(f"{name!r} in {n:,.0f}" for name, n in tally.gaps.most_common(_GAPS_NAMED))
    if tally.incomplete.size:
        fit, how = _enumerated(fit) or _approximated(fit, start, progress)
        share = f"{tally.incomplete.total:,.0f} of {tally.rows:,.0f} rows"
        return fit, [f"{share} are incomplete (no {gaps}): {how}"]
    if not tally.gaps:
        return fit, []
    how = "each table was counted from the rows that show its node and all its parents"
    return fit, [f"of {tally.rows:,.0f} rows, a parent is missing in some ({gaps}); {how}"]


def _enumerated(fit: Fit) -> tuple[Fit, str] | None:
    demanded = fit.method == "enumerate"
    if not demanded and (fit.method != "auto" or fit.network.prior.rule == "ml"):
        return None
    fit = replace(fit, solver="enumerate")
    try:
        assert isinstance(fit.posterior, ModelAverage)
        count = len(fit.posterior.mixture.components)
    except TooManyCompletionsError:
        if demanded:
            raise
        return None
    return fit, f"the posterior was enumerated exactly, over {count:,} distinct completions"


def _approximated(fit: Fit, start: NetworkPosterior | None, progress: Progress) -> tuple[Fit, str]:
    complete, rows = fit.tally.members[0], fit.tally.incomplete
    if fit.method == "mcmc":
        estimates, health = sample_completions(complete, rows, fit.seed, progress)
        how = f"the posterior is approximate, by MCMC; {health}"
        return replace(fit, solver="mcmc", estimates=estimates), how
    rng = np.random.default_rng(fit.seed)
    starts = [start] if start else em.random_starts(complete, _RESTARTS, rng)
    expected = em.best_estimate(complete, rows, starts).expected
    how = "the result is approximate, by EM, and has no intervals (see --method)"
    return replace(fit, solver="em", estimates=(expected,)), how
