"""Measures one set of draws against every claim."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import starmap

import joblib
import numpy as np

from analytic.spec import Array
from validation.core.check import Check, Verdict
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.core.round import Quantity, Round
from validation.laws import Distribution, Law, Score
from validation.laws.repetition import discounted
from validation.sampled import health

_FEWEST_DRAWS = 4
# The draws of all quantities, from which worker processes repay their start.
_PARALLEL_FROM = 8_000_000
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
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        for number, (score, mixing) in enumerate(_measure_all(claims, draws)):
            progress(number / len(claims))
            claim = claims[number]
            score = score and discounted(score, draws.repetition)
            means = None if claim.law is None else claim.law.mean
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
        checks = health.mixing_checks([q.name for q in mixed], measures, chains)
        return Round(draws, quantities, [*faults[:1], *checks, *health.sampler_checks(draws.stats)])


def _measure_all(
    claims: Sequence[Claim], draws: Draws
) -> Iterator[tuple[Score | None, Array | None]]:
    """Measure claim by claim, so that only a few claims' values are in memory at once."""
    jobs = (
        (claim.values(draws), claim.law, claim.kind, draws.rng(k)) for k, claim in enumerate(claims)
    )
    if sum(len(claim.names) for claim in claims) * np.prod(draws.shape) < _PARALLEL_FROM:
        return starmap(_measure_one, jobs)
    # ArviZ loops over parameters in Python, so threads would not help.
    parallel = joblib.Parallel(-1, return_as="generator", max_nbytes=None, batch_size=4)
    return parallel(joblib.delayed(_measure_one)(*job) for job in jobs)


def _measure_one(
    values: Array, law: Law | None, kind: str, rng: np.random.Generator
) -> tuple[Score | None, Array | None]:
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        if law is None:
            return None, health.mixing(values)
        score = law.score(values, rng)
        if kind != "parameter" or not law.diagnosed:
            return score, None
        return score, health.mixing(law.mixing_scale(values, rng))


def _rounding_faults(claim: Claim, remedy: str) -> list[Check]:
    if not isinstance(claim.law, Distribution):
        return []
    return [
        _unhealthy(
            "floating point",
            f"{claim.names[int(index)]} has mass closer to a bound than the "
            "sampler's numbers can get",
            remedy,
        )
        for index in np.flatnonzero(claim.law.unrepresentable())
    ]


def _unhealthy(name: str, detail: str, remedy: str = "") -> Check:
    return Check(
        name=name, kind="diagnostic", verdict=Verdict.INCONCLUSIVE, detail=detail, remedy=remedy
    )
