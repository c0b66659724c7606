"""The twin of a posterior over finitely many hypotheses."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np
from scipy import special, stats

from analytic.concepts import HypothesisPosterior
from analytic.numerics.logspace import log
from analytic.numerics.tolerances import rounding
from analytic.spec import Array
from models.concepts import gibbs_step, hypothesis_model
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.exact.comparison import Comparison, check_evidence_ratio
from validation.laws import Discrete, Frequencies
from validation.targets.pymc_density import ModelDensity
from validation.targets.samplers import step_sampler
from validation.twins.tables import SIMULATION

_RANKS = 30
_NEW_EXAMPLES = 6
# A label's chance comes from 1 minus a sum. Below the first, that is all rounding; above it, the
# rounding of its log is below the second.
_LEAST_CHANCE, _CHANCE_ROUNDING = 1e-6, 1e-8


def hypothesis_twin(
    start: HypothesisPosterior,
    examples: Sequence[object],
    labels: Sequence[Hashable],
    posterior: HypothesisPosterior,
    new: Sequence[object],
    settings: Settings,
) -> Twin:
    """Pair `posterior` with PyMC's model of the prior and noise in `start` and the examples."""
    settings.progress("Checking the density", None)
    space, size = start.space, len(start.space)
    model = hypothesis_model(space, start.prior, start.noise, examples, labels)
    density, mixture = ModelDensity(model), posterior.mixture
    target = np.array([density({"h": np.array(index)})[0] for index in range(size)])
    claimed = mixture.log_weights - mixture.log_total
    alive = np.flatnonzero(np.isfinite(target) | np.isfinite(claimed))
    tolerance = rounding(np.nan_to_num(4 * abs(target[alive]), posinf=0))
    comparison = Comparison(
        [{"h": np.array(index)} for index in alive], target[alive], claimed[alive], tolerance, True
    )
    checks = comparison.checks(posterior.log_evidence(), "posterior of every hypothesis")
    cases = [*new, *examples[:: max(1, len(examples) // _NEW_EXAMPLES)]][: len(new) + _NEW_EXAMPLES]
    channel = np.where(
        np.eye(len(space.labels)), 1 - start.noise, start.noise / (len(space.labels) - 1)
    )
    claims = _posterior_claims(posterior)
    for number, case in enumerate(cases, start=1):
        chances = channel[space.votes(case)]
        predicted = np.array([*posterior.predict(case).values()])
        ratios = special.logsumexp(special.log_softmax(target)[:, None] + log(chances), axis=0)
        names = [f"P({label} | example {number})" for label in space.labels]
        exact, ratios = np.maximum([log(predicted), ratios], np.log(_LEAST_CHANCE))
        allowed = 4 * comparison.noise + _CHANCE_ROUNDING
        checks += [
            check_evidence_ratio(f"{name}, exactly", exact[k], ratios[k, None], allowed)
            for k, name in enumerate(names)
        ]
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
    return draws.rng(SIMULATION + stream).multinomial(1, chances[draws.values["h"]]).astype(bool)
