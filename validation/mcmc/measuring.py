"""Runs the diagnostics and every claim's tests on one set of draws. `retests` judges them."""

from collections.abc import Callable, Sequence

import joblib
import numpy as np

from analytic.numerics.quiet import quiet
from analytic.spec import Array
from validation.core.check import Check
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.core.round import Quantity, Round
from validation.core.twin import inconclusive
from validation.mcmc import NullDistribution, health
from validation.mcmc.mixing import FEWEST_DRAWS
from validation.mcmc.repetition import discounted

# The draws of all quantities, from which threads repay their start.
_PARALLEL_FROM = 2_000_000


def measure(
    claims: Sequence[Claim], draws: Draws, progress: Callable[[float], None], *, given: bool = False
) -> Round:
    """Run the diagnostics and every claim's tests. `given` draws come without a density."""
    chains, length = draws.shape
    if length < FEWEST_DRAWS:
        detail = f"{length} draws are too few to test"
        return Round(draws, [], [inconclusive("chain length", "diagnostic", detail)])
    wide = sum(len(claim.names) for claim in claims) * chains * length >= _PARALLEL_FROM
    parallel = joblib.Parallel(-1 if wide else 1, backend="threading", return_as="generator")
    # Claims share work through the draws' memo, so their values are taken one after another. Only
    # a few claims' values are in memory at once.
    jobs = (joblib.delayed(_measured)(c, c.values(draws), draws, k) for k, c in enumerate(claims))
    quantities = list[Quantity]()
    with quiet():
        for number, measured in enumerate(parallel(jobs)):
            progress(number / len(claims))
            quantities += measured
        mixed = [quantity for quantity in quantities if quantity.mixing is not None]
        measures = np.array([quantity.mixing for quantity in mixed]).T
        checks = health.convergence_checks([q.name for q in mixed], measures, chains)
        # Causes come before symptoms, since the first failure gives the advice.
        causes = [*_unrepresentable(claims, given=given), *health.sampler_checks(draws.stats)]
        return Round(draws, quantities, [*causes, *checks])


# A thread has its own settings for floating-point errors.
@np.errstate(all="ignore")
def _measured(claim: Claim, values: Array, draws: Draws, number: int) -> list[Quantity]:
    null, rng = claim.null, draws.rng(number)
    score = None if null is None else discounted(null.score(values, rng), draws.repetition)
    mixing = health.mixing(values) if null is None else None
    # Averages and shapes are of quantities whose distribution is tested too, or of new data.
    if isinstance(null, NullDistribution) and claim.kind == "parameter" and claim.diagnosed:
        # Ties are broken with random numbers that no test uses.
        mixing = health.mixing(null.mixing_scale(values, draws.rng(0).spawn(1)[0]))
    return [
        Quantity(
            claim,
            index,
            draws,
            score,
            None if mixing is None else mixing[:, index],
            None if score is None else score.exact.item(index),
        )
        for index in range(len(claim.names))
    ]


def _unrepresentable(claims: Sequence[Claim], *, given: bool) -> list[Check]:
    """Name the first quantity whose draws floats cannot hold, if there is one."""
    for claim in claims:
        if isinstance(claim.null, NullDistribution) and np.any(at := claim.null.unrepresentable()):
            name = claim.names[int(at.argmax())]
            detail = f"{name} has mass closer to a bound than the sampler's numbers can get"
            remedy = "drawing its log or logit instead" if given else "the density check alone"
            return [inconclusive("floating point", "diagnostic", detail, remedy)]
    return []
