"""Fits incomplete data by MCMC, where PyMC gives the answer and not a check."""

import numpy as np

from analytic.networks import incomplete
from analytic.networks.classifier import KnownNetwork
from analytic.networks.posterior import NetworkPosterior
from analytic.numerics.logspace import TINY
from analytic.spec import InputError, Rows
from twinbayes._shadowing import require_own
from validation.core.check import Verdict
from validation.core.settings import Progress, Settings
from validation.result import judge

_COMPLETIONS = 200


def sample_completions(
    complete: NetworkPosterior, rows: Rows, seed: int, progress: Progress
) -> tuple[tuple[NetworkPosterior, ...], str]:
    """Return a conjugate posterior for each of some draws, and a sentence on the chains' health.

    Given a draw of the tables, the gaps are filled at random. Averaging the exact posteriors of
    those completions has far less noise than averaging the draws' own predictions.
    """
    require_own("models")
    from validation.twins.networks.incomplete import incomplete_twin

    settings = Settings(seed=seed, progress=progress)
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
        filled = incomplete.impute(KnownNetwork(complete.network, tables, {}), rows, rng)
        estimates.append(complete.update(filled))
    sampled = {check.name: check.sampled for check in result.checks}
    health = f"R-hat {sampled['R-hat']:.3f}, ESS {sampled['tail ESS']:,.0f}"
    return tuple(estimates), f"its chains are healthy ({health})"
