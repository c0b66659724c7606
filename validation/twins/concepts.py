"""The twin of a posterior over finitely many hypotheses."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
from scipy import special, stats

from analytic.concepts import HypothesisPosterior
from analytic.numerics.logspace import log
from analytic.numerics.tolerances import rounding
from analytic.spec import Array, Frozen
from models.concepts import gibbs_step, hypothesis_model
from validation.checks.density.comparison import Comparison
from validation.checks.density.evidence import check_evidence_ratio
from validation.core.check import Check, Verdict
from validation.core.claim import Claim
from validation.core.curves import Belief
from validation.core.draws import Draws
from validation.core.formula import Words, formula
from validation.core.settings import Settings
from validation.core.subject import Answer, DataAndPredictive, DeferredSubject, StatedSubject
from validation.core.twin import Twin
from validation.mcmc import Discrete, Frequencies
from validation.shown.curves import curves_of_scipy
from validation.shown.replicates import of_categories
from validation.targets.pymc.density import ModelDensity
from validation.targets.pymc.sampler import step_sampler
from validation.twins.answers import equal_check, outcome
from validation.twins.tables import SIMULATION

_RANKS = 30
_NEW_EXAMPLES = 6
# For the report: hypotheses that are written out, and examples whose labels are predicted.
_SHOWN, _PREDICTED_EXAMPLES = 3, 200
# An error can be counted only if it changes the log likelihood by this many times its rounding.
_LEAST_STEP = 8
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
    terms = (density.terms({"h": np.array(index)}) for index in range(size))
    log_priors, likelihoods = np.array([(t["h"], t["labels"].sum()) for t in terms]).T
    target = log_priors + likelihoods
    claimed = mixture.log_weights - mixture.log_total
    alive = np.flatnonzero(np.isfinite(target) | np.isfinite(claimed))
    tolerance = rounding(np.nan_to_num(4 * abs(target[alive]), posinf=0))
    comparison = Comparison(
        [{"h": np.array(index)} for index in alive], target[alive], claimed[alive], tolerance, True
    )
    checks = comparison.checks(posterior.log_evidence(), "posterior of every hypothesis")
    counted = _error_checks(posterior, likelihoods, start.noise, len(examples))
    checks += [*_score_checks(posterior, target, likelihoods), *counted]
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
        scope="the posterior, the evidence, the Bayes optimal prediction, the MAP and ML hypotheses"
        + (", " if counted else "; not checked: ")
        + "the errors and the version space",
        claimed=comparison.constant is None,
        subject=DeferredSubject(partial(_subject, posterior, examples, labels, checks[0].verdict)),
    )


def _subject(
    posterior: HypothesisPosterior,
    examples: Sequence[object],
    labels: Sequence[Hashable],
    verdict: Verdict,
) -> StatedSubject:
    """A posterior that has failed the density check is only claimed."""
    space, passed = posterior.space, verdict == Verdict.AGREE
    # The density check refutes the probabilities together, not each one.
    verdict = Verdict.AGREE if passed else Verdict.INCONCLUSIVE
    rank, top = _ranked(posterior)
    sides = (posterior.prior, posterior.probabilities)
    of_ranks = [curves_of_scipy(_distribution_of_rank(rank, each)) for each in sides]
    of_each = [curves_of_scipy(stats.bernoulli(each[top]), top.shape) for each in sides]
    # What is drawn is whether h is this hypothesis, 0 or 1. Only its mean is the probability.
    indicators = [f"indicator of {space.names[k]}" for k in top]
    beliefs = [
        Belief(claim.names, shown, prior, after, None, verdict)
        if passed
        else Belief(claim.names, shown, prior, None, after, verdict)
        for claim, shown, (prior, after) in zip(
            _posterior_claims(posterior), ((), indicators), (of_ranks, of_each), strict=True
        )
    ]
    likeliest = [
        formula("P(h | data) = chance", {"h": Words(space.names[k]), "chance": chance})
        for k in top[:_SHOWN]
        if (chance := posterior.probabilities[k])
    ]
    if others := np.count_nonzero(posterior.probabilities) - len(likeliest):
        likeliest[-1] = replace(likeliest[-1], remark=f"and {others:,} more, none of them likelier")
    prior = np.ptp(posterior.prior) and Words(
        f"{posterior.prior.min():.3g} to {posterior.prior.max():.3g}"
    )
    return StatedSubject(
        [
            formula(
                "P(right | h) = 1 - noise",
                {"right": Words("label = h(x)"), "noise": posterior.noise},
            )
        ],
        [
            formula(
                "P(h) = p", {"p": prior or posterior.prior[0]}, f"for {len(space):,} hypotheses h"
            )
        ],
        f"{len(examples):,} labelled examples",
        [Answer("posterior", *(((), likeliest) if passed else (likeliest, ())))],
        beliefs,
        _labels_beside_data(posterior, examples, labels) if passed and examples else (),
    )


def _labels_beside_data(
    posterior: HypothesisPosterior, examples: Sequence[object], labels: Sequence[Hashable]
) -> list[DataAndPredictive]:
    kinds, step = posterior.space.labels, -(-len(examples) // _PREDICTED_EXAMPLES)
    chances = np.mean([[*posterior.predict(each).values()] for each in examples[::step]], axis=0)
    counts = np.array([labels[::step].count(kind) for kind in kinds])
    return [of_categories("label", [*map(str, kinds)], counts, {"predictive, exact": chances})]


def _score_checks(posterior: HypothesisPosterior, joints: Array, likelihoods: Array) -> list[Check]:
    """Check the MAP and ML hypotheses, and each one's probability and length in bits."""
    names, checks = np.array(posterior.space.names, dtype=object), []
    allowed = rounding(4 * abs(joints[np.isfinite(joints)]).max(initial=0))
    # Hypotheses can tie, so the chosen one is compared by its score.
    for name, chosen, scores in (("MAP", posterior.map, joints), ("ML", posterior.ml, likelihoods)):
        score = scores[names == chosen].max(initial=-np.inf)
        name = f"{name} hypothesis, by its log score"
        checks.append(equal_check(name, score, scores.max(), allowed, "density"))
    for name, claimed, right in (
        ("probabilities", posterior.probabilities, special.softmax(joints)),
        ("description lengths", posterior.description_lengths(), -joints / np.log(2)),
    ):
        checks.append(equal_check(name, claimed, right, 4 * allowed, "density"))
    return checks


def _error_checks(
    posterior: HypothesisPosterior, likelihoods: Array, noise: float, examples: int
) -> list[Check]:
    """Read each hypothesis's errors from its likelihood, unless the noise is that of guessing."""
    checks, consistent = [], np.isfinite(likelihoods)
    if noise:
        step = np.log1p(-noise) - np.log(noise / (len(posterior.space.labels) - 1))
        if abs(step) < _LEAST_STEP * rounding(4 * abs(likelihoods).max()):
            return []
        errors = np.round((examples * np.log1p(-noise) - likelihoods) / step)
        checks.append(equal_check("errors", posterior.errors, errors, 0, "density"))
        consistent = errors == 0
    claimed, right = posterior.version_space, list(compress(posterior.space.names, consistent))
    detail = f"lists {len(claimed):,} hypotheses, and {len(right):,} make no error in PyMC's model"
    return [*checks, outcome("version space", "density", claimed == right, detail)]


def _ranked(posterior: HypothesisPosterior) -> tuple[Array, Array]:
    """Return each hypothesis's rank from 0, with the unlikely ones as one, and the likeliest."""
    order = np.argsort(-posterior.probabilities, kind="stable")
    return np.minimum(order.argsort(), _RANKS), order[:_RANKS]


def _distribution_of_rank(rank: Array, probabilities: Array) -> Frozen:
    shares = np.bincount(rank, probabilities)
    return stats.rv_discrete(values=(np.arange(1, len(shares) + 1), shares))()


def _posterior_claims(posterior: HypothesisPosterior) -> list[Claim]:
    """Claim the frequency of each of the likeliest hypotheses, and the distribution of the rank."""
    probabilities = posterior.probabilities
    rank, top = _ranked(posterior)
    dist = Discrete(_distribution_of_rank(rank, probabilities))
    return [
        Claim(
            [f"rank of the hypothesis (at most {rank.max() + 1})"],
            lambda draws: 1 + rank[draws.values["h"]][..., None],
            dist,
        ),
        Claim(
            [f"P({posterior.space.names[index]})" for index in top.tolist()],
            lambda draws: draws.values["h"][..., None] == top,
            Frequencies(probabilities[top]),
        ),
    ]


def _simulated(chances: Array, stream: int, draws: Draws) -> Array:
    return draws.rng(SIMULATION + stream).multinomial(1, chances[draws.values["h"]]).astype(bool)
