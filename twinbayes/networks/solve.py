"""Gives a posterior to a tally that has incomplete rows: by enumeration, EM or MCMC."""

from dataclasses import replace
from typing import cast

import numpy as np

from analytic.networks import em, incomplete
from analytic.networks.model_average import ModelAverage
from analytic.networks.posterior import NetworkPosterior
from analytic.numerics.logspace import TINY
from analytic.spec import InputError
from analytic.spec.limits import TooManyCompletionsError
from twinbayes._shadowing import require_own
from twinbayes.networks.record import Fit
from validation.core.check import Verdict
from validation.core.settings import Progress, Settings
from validation.result import judge

_RESTARTS = 5
_COMPLETIONS = 200
_GAPS_NAMED = 4


def solve(fit: Fit, start: NetworkPosterior | None, progress: Progress) -> tuple[Fit, list[str]]:
    """Return the fit with its solver, and notes that say which it is. EM begins at `start`."""
    tally, fit = fit.tally, replace(fit, solver="counts", estimates=())
    gaps = ", ".join(f"{name!r} in {n:,.0f}" for name, n in tally.gaps.most_common(_GAPS_NAMED))
    if not tally.incomplete.size:
        how = "each table was counted from the rows that show its node and all its parents"
        note = f"of {tally.rows:,.0f} rows, a parent is missing in some ({gaps}); {how}"
        return fit, [note] if gaps else []
    if fit.method == "mcmc":
        fit, how = _by_mcmc(fit, progress)
    else:
        fit, how = _by_enumeration(fit) or _by_em(fit, start)
    share = f"{tally.incomplete.total:,.0f} of {tally.rows:,.0f} rows"
    return fit, [f"{share} are incomplete (no {gaps}): {how}"]


def _by_enumeration(fit: Fit) -> tuple[Fit, str] | None:
    """Return None if EM is to be used: by request, or where ``auto`` cannot enumerate."""
    if fit.method == "em" or (fit.method == "auto" and fit.network.prior.rule == "ml"):
        return None
    fit = replace(fit, solver="enumerate")
    try:
        count = len(cast(ModelAverage, fit.posterior).mixture.components)
    except TooManyCompletionsError:
        if fit.method == "enumerate":
            raise
        return None
    return fit, f"the posterior was enumerated exactly, over {count:,} distinct completions"


def _by_em(fit: Fit, start: NetworkPosterior | None) -> tuple[Fit, str]:
    complete, rng = fit.tally.members[0], np.random.default_rng(fit.seed)
    starts = [start] if start else em.random_starts(complete, _RESTARTS, rng)
    expected = em.best_estimate(complete, fit.tally.incomplete, starts).expected
    how = "the result is approximate, by EM, and has no intervals (see --method)"
    return replace(fit, solver="em", estimates=(expected,)), how


def _by_mcmc(fit: Fit, progress: Progress) -> tuple[Fit, str]:
    """Approximate the posterior from PyMC's draws, which here give the answer and not a check.

    Given a draw of the tables, the gaps are filled at random. Averaging the exact posteriors of
    those completions (Rao-Blackwellisation) has far less noise than averaging the draws' own
    predictions.
    """
    require_own("models")
    from validation.twins.networks.incomplete import incomplete_twin

    complete, rows = fit.tally.members[0], fit.tally.incomplete
    settings = Settings(seed=fit.seed, progress=progress)
    result = judge(incomplete_twin("MCMC", complete, rows, None, settings), settings)
    if result.verdict == Verdict.DISAGREE:
        raise RuntimeError(f"the two likelihoods differ: {result.reason}")
    if result.verdict != Verdict.AGREE:
        raise InputError(
            f"MCMC gave no reliable posterior ({result.reason}); use --method em or --method counts"
        )
    draws, rng = result.traces[0].draws, settings.rng(3)
    kept = np.linspace(0, np.prod(draws.shape) - 1, _COMPLETIONS).astype(int)
    logs = {name: values.reshape(-1, *values.shape[2:]) for name, values in draws.values.items()}
    estimates = []
    for index in kept:
        # A drawn probability can underflow to 0, which would leave a row with no completion.
        drawn = {name: np.maximum(np.exp(values[index]), TINY) for name, values in logs.items()}
        tables = complete.with_fixed({**complete.tables.probabilities, **drawn})
        estimates.append(complete.update(incomplete.impute(tables, rows, rng)))
    sampled = {check.name: check.sampled for check in result.checks}
    health = f"R-hat {sampled['R-hat']:.3f}, ESS {sampled['tail ESS']:,.0f}"
    how = f"the posterior is approximate, by MCMC; its chains are healthy ({health})"
    return replace(fit, solver="mcmc", estimates=tuple(estimates)), how
