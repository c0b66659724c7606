"""The twin of a posterior over finitely many hypotheses."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import special, stats

from analytic.concepts import HypothesisPosterior
from analytic.numerics.logspace import log
from analytic.spec import Array
from models.concepts import gibbs_step, hypothesis_model
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.exact.comparison import Comparison, check_evidence_ratio, rounding
from validation.laws import Discrete, Frequencies
from validation.targets.pymc_density import ModelDensity
from validation.targets.samplers import step_sampler

_RANKS = 30
_NEW_EXAMPLES = 6


def hypothesis_twin(
    start: HypothesisPosterior,
    examples: Sequence[Any],
    labels: Sequence[Hashable],
    posterior: HypothesisPosterior,
    new: Sequence[Any],
    settings: Settings,
) -> Twin:
    """Pair `posterior` with PyMC's model of the prior and noise in `start` and the examples."""
    settings.progress("Checking the density", None)
    space, size = start.space, len(start.space)
    model = hypothesis_model(space, start.prior, start.noise, examples, labels)
    density, mixture = ModelDensity(model), posterior.mixture
    target = np.array([density({"h": index})[0] for index in range(size)])
    claimed = mixture.log_weights - mixture.log_total
    alive = np.flatnonzero(np.isfinite(target) | np.isfinite(claimed))
    tolerance = rounding(np.nan_to_num(4 * abs(target[alive]), posinf=0))
    comparison = Comparison(
        [{"h": index} for index in alive], target[alive], claimed[alive], tolerance, True
    )
    checks = comparison.checks(posterior.log_evidence(), "posterior of every hypothesis")
    cases = [*new, *examples[:: max(1, len(examples) // _NEW_EXAMPLES)]][: len(new) + _NEW_EXAMPLES]
    channel = np.where(
        np.eye(len(space.labels)), 1 - start.noise, start.noise / (len(space.labels) - 1)
    )
    claims = _posterior_claims(posterior)
    for number, case in enumerate(cases, start=1):
        chances, predicted = (
            channel[space.votes(case)],
            np.array([*posterior.predict(case).values()]),
        )
        ratios = special.logsumexp(special.log_softmax(target)[:, None] + log(chances), axis=0)
        names = [f"P({label} | example {number})" for label in space.labels]
        # Below this, 1 minus a sum of probabilities is all rounding.
        floor = np.log(1e-6)
        for name, exact, found in zip(
            names, np.maximum(log(predicted), floor), np.maximum(ratios, floor), strict=True
        ):
            checks.append(
                check_evidence_ratio(
                    f"{name}, exactly", exact, np.array([found]), 4 * comparison.noise + 1e-8
                )
            )
        claims.append(
            Claim(names, partial(_simulated, chances, number), Frequencies(predicted), "predictive")
        )
    return Twin(
        title=f"{size:,} hypotheses, {len(examples):,} examples, noise {start.noise:g}",
        claims=claims,
        sampler=step_sampler(model, partial(gibbs_step, model, size)),
        exact_checks=checks,
        joint_checked=True,
        log_evidence=posterior.log_evidence(),
        log_evidence_pymc=comparison.constant,
        scope="the posterior, the evidence and the Bayes optimal prediction",
    )


def _posterior_claims(posterior: HypothesisPosterior) -> list[Claim]:
    """Claim the frequency of each of the likeliest hypotheses, and the distribution of the rank."""
    probabilities = posterior.probabilities
    order = np.argsort(-probabilities, kind="stable")
    rank, top = np.minimum(order.argsort(), _RANKS), order[:_RANKS]
    shares = np.bincount(rank, probabilities)
    law = Discrete(stats.rv_discrete(values=(np.arange(1, len(shares) + 1), shares))())
    return [
        Claim(
            [f"rank of the hypothesis (at most {len(shares)})"],
            lambda draws: 1 + rank[draws.values["h"]][..., None],
            law,
        ),
        Claim(
            [f"P({posterior.space.names[index]})" for index in top.tolist()],
            lambda draws: draws.values["h"][..., None] == top,
            Frequencies(probabilities[top]),
        ),
    ]


def _simulated(chances: Array, stream: int, draws: Draws) -> Array:
    return draws.rng(2**31 + stream).multinomial(1, chances[draws.values["h"]]).astype(bool)
