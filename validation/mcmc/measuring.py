"""Measures one set of draws against every claim."""

from collections.abc import Callable, Iterator, Sequence
from itertools import starmap

import numpy as np

from analytic.numerics.quiet import quiet
from analytic.spec import Array
from validation.core.check import Check, Verdict
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.core.round import Quantity, Round
from validation.mcmc import NullDistribution, Score, health
from validation.mcmc.repetition import discounted

_FEWEST_DRAWS = 4
# The draws of all quantities, from which threads repay their start.
_PARALLEL_FROM = 2_000_000
# What to try where floats cannot hold the draws.
_FOR_A_MODEL, _FOR_GIVEN_DRAWS = "the density check alone", "drawing its log or logit instead"


def measure(
    claims: Sequence[Claim], draws: Draws, progress: Callable[[float], None], *, given: bool = False
) -> Round:
    """Run the diagnostics and every claim's tests. `given` draws come without a density."""
    chains, length = draws.shape
    if length < _FEWEST_DRAWS:
        return Round(draws, [], [_unhealthy("chain length", f"{length} draws are too few to test")])
    quantities: list[Quantity] = []
    faults = []
    with quiet():
        for number, (score, mixing) in enumerate(_measure_all(claims, draws)):
            progress(number / len(claims))
            claim = claims[number]
            score = score and discounted(score, draws.repetition)
            means = None if claim.null is None else claim.null.mean
            quantities += [
                Quantity(
                    claim,
                    index,
                    draws,
                    score,
                    None if mixing is None else mixing[:, index],
                    None if means is None else float(means[index]),
                )
                for index in range(len(claim.names))
            ]
            faults += _rounding_faults(claim, _FOR_GIVEN_DRAWS if given else _FOR_A_MODEL)
        mixed = [quantity for quantity in quantities if quantity.mixing is not None]
        measures = np.array([quantity.mixing for quantity in mixed]).T

        def diagnosed_values(position: int) -> Array:
            claim, index = mixed[position].claim, mixed[position].index
            return _mixing_scale(claim, claim.values(draws), draws)[..., index]

        checks = health.mixing_checks([q.name for q in mixed], measures, diagnosed_values, chains)
        # Causes come before symptoms, since the first failure gives the advice.
        return Round(draws, quantities, [*faults[:1], *health.sampler_checks(draws.stats), *checks])


def _measure_all(
    claims: Sequence[Claim], draws: Draws
) -> Iterator[tuple[Score | None, Array | None]]:
    """Measure claim by claim, so that only a few claims' values are in memory at once."""
    # Claims share work through the draws' memo, so their values are taken one after another.
    jobs = ((claim, claim.values(draws), draws, k) for k, claim in enumerate(claims))
    if sum(len(claim.names) for claim in claims) * np.prod(draws.shape) < _PARALLEL_FROM:
        return starmap(_measure_one, jobs)
    import joblib

    parallel = joblib.Parallel(-1, backend="threading", return_as="generator")
    return parallel(joblib.delayed(_measure_one)(*job) for job in jobs)


def _measure_one(
    claim: Claim, values: Array, draws: Draws, number: int
) -> tuple[Score | None, Array | None]:
    dist = claim.null
    # A thread has its own settings for floating-point errors.
    with np.errstate(all="ignore"):
        score = None if dist is None else dist.score(values, draws.rng(number))
        if dist is not None and (claim.kind != "parameter" or not dist.diagnosed):
            return score, None
        return score, health.mixing(_mixing_scale(claim, values, draws))


def _mixing_scale(claim: Claim, values: Array, draws: Draws) -> Array:
    """Break ties with random numbers that no test uses, and that are the same on every call."""
    if claim.null is None:
        return values
    return claim.null.mixing_scale(values, draws.rng(0).spawn(1)[0])


def _rounding_faults(claim: Claim, remedy: str) -> list[Check]:
    if not isinstance(claim.null, NullDistribution):
        return []
    return [
        _unhealthy(
            "floating point",
            f"{claim.names[int(index)]} has mass closer to a bound than the "
            "sampler's numbers can get",
            remedy,
        )
        for index in np.flatnonzero(claim.null.unrepresentable())
    ]


def _unhealthy(name: str, detail: str, remedy: str = "") -> Check:
    return Check(
        name=name, kind="diagnostic", verdict=Verdict.INCONCLUSIVE, detail=detail, remedy=remedy
    )
