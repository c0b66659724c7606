"""The twin of a posterior over finitely many hypotheses.

PyMC's density is evaluated at every hypothesis, so the posterior, the evidence, the MAP and ML
hypotheses and the predictions are all compared exactly. Draws then test the frequencies.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from math import ceil

import numpy as np
import pymc as pm
from scipy import special, stats

from analytic.concepts import HypothesisPosterior
from analytic.numerics.quiet import quiet
from analytic.numerics.tolerances import rounding
from analytic.probing.log_ratio import LogRatio
from analytic.spec import Array, Frozen
from models.concepts import hypothesis_model, label_chances
from validation.checks.density.evidence import check_evidence_ratio
from validation.checks.finding import Finding
from validation.core.check import Check
from validation.core.claim import Claim
from validation.core.curves import Belief
from validation.core.draws import Draws, Run, from_arrays
from validation.core.formula import Words, formula
from validation.core.settings import Settings
from validation.core.subject import Answer, DeferredSubject, StatedSubject
from validation.core.twin import Twin
from validation.mcmc import Discrete, Frequencies
from validation.shown.curves import curves_of_scipy
from validation.shown.replicates import of_categories
from validation.targets.pymc.factors import log_terms
from validation.targets.pymc.interpreter import Interpreter
from validation.twins.answers import equal_check, outcome
from validation.twins.density import density_finding, exact_twin, with_verdict
from validation.twins.sampler import SIMULATION

# So many of the likeliest hypotheses are tested one by one, and the others as one.
_RANKS = 30
# So many of the examples are predicted again, besides the new ones.
_OLD_EXAMPLES = 6
# For the report: hypotheses that are written out, and examples whose labels are predicted.
_SHOWN, _PREDICTED_EXAMPLES = 3, 200
# An error can be counted only if it changes the log likelihood by this many times its rounding.
_LEAST_STEP = 8
# A label's probability comes from 1 minus a sum, so a smaller one is mostly rounding.
_LEAST_CHANCE = 1e-6
# The most rounding in the log of any larger probability.
_CHANCE_ROUNDING = 1e-8
# Hypotheses times distinct examples in one evaluation of the model.
_BLOCK_CELLS = 2**16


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
    space, mixture = start.space, posterior.mixture
    model = hypothesis_model(space, start.prior, start.noise, examples, labels)
    log_priors, likelihoods = _at_every_hypothesis(model)
    joints, claimed = log_priors + likelihoods, mixture.log_weights - mixture.log_total
    possible = np.isfinite(joints) | np.isfinite(claimed)
    tolerance = rounding(np.nan_to_num(4 * abs(joints[possible]), posinf=0))
    ratio = LogRatio(joints[possible], claimed[possible], tolerance)
    density = replace(density_finding(ratio), name="posterior of every hypothesis")
    counted = _error_checks(posterior, likelihoods, start.noise, len(examples))
    checks = [*_score_checks(posterior, joints, likelihoods), *counted]
    claims, allowed = _posterior_claims(posterior), 4 * density.noise + _CHANCE_ROUNDING
    cases = [*new, *examples[:: max(1, len(examples) // _OLD_EXAMPLES)][:_OLD_EXAMPLES]]
    for number, case in enumerate(cases, start=1):
        chances = label_chances(space, start.noise)[space.votes(case)]
        predicted = np.array([*posterior.predict(case).values()])
        logs = np.log(np.maximum([predicted, special.softmax(joints) @ chances], _LEAST_CHANCE))
        names = [f"P({label} | example {number})" for label in space.labels]
        for name, exact, right in zip(names, *logs, strict=True):
            checks.append(check_evidence_ratio(f"{name}, exactly", exact, right[None], allowed))
        simulated = partial(_simulated, chances, number)
        claims.append(Claim(names, simulated, Frequencies(predicted), "predictive"))
    title = f"{len(space):,} hypotheses, {len(examples):,} examples, noise {start.noise:g}"
    return replace(
        exact_twin(title, density, posterior.log_evidence(), checks),
        claims=claims,
        sampler=partial(_gibbs, special.softmax(joints)),
        scope="the posterior, the evidence, the Bayes optimal prediction, the MAP and ML hypotheses"
        + (", " if counted else "; not checked: ")
        + "the errors and the version space",
        subject=DeferredSubject(partial(_subject, posterior, examples, labels, density)),
    )


def _at_every_hypothesis(model: pm.Model) -> tuple[Array, Array]:
    """Return PyMC's log prior and log likelihood of each hypothesis."""
    hypotheses, examples = model["votes"].get_value(borrow=True).shape
    h = model["h"].type()
    terms = log_terms(model, {model["h"]: h})
    evaluate = Interpreter([h], [terms["h"], terms["labels"].sum()])
    step = max(1, _BLOCK_CELLS // max(examples, 1))
    blocks = np.split(np.arange(hypotheses), range(step, hypotheses, step))
    with quiet():
        by_block = [np.broadcast_arrays(*evaluate(block), block)[:2] for block in blocks]
    log_priors, log_likelihoods = np.hstack(by_block)
    return log_priors, log_likelihoods


def _gibbs(conditional: Array, run: Run) -> Draws:
    """With one variable, each Gibbs step is a draw from the same `conditional`, which is PyMC's.

    PyMC's CategoricalGibbsMetropolis will not do: its uniform proposal rarely finds the few likely
    hypotheses, and its proportional one is biased in PyMC 6.5.
    """
    # The tests of the draws have the seed's lower streams, and must not reuse these numbers.
    rng = np.random.default_rng([run.seed, SIMULATION])
    chains = rng.choice(len(conditional), (run.chains, run.draws), p=conditional)
    return from_arrays({"h": chains}, {}, run.seed)


def _subject(
    posterior: HypothesisPosterior,
    examples: Sequence[object],
    labels: Sequence[Hashable],
    density: Finding,
) -> StatedSubject:
    """Return what the report shows: the model, the likeliest hypotheses and the labels."""
    space, (rank, top) = posterior.space, _ranked(posterior)
    before, after = sides = posterior.prior, posterior.probabilities
    ranks, events = (claim.names for claim in _posterior_claims(posterior))
    # What is drawn is whether h is this hypothesis, 0 or 1. Only its mean is the probability.
    indicators = [f"indicator of {space.names[k]}" for k in top]
    of_each = [curves_of_scipy(stats.bernoulli(side[top]), top.shape) for side in sides]
    of_rank = [curves_of_scipy(_distribution_of_rank(rank, side)) for side in sides]
    beliefs = (
        Belief(ranks, (), of_rank[0], of_rank[1]),
        Belief(events, indicators, of_each[0], of_each[1]),
    )
    lines = [
        formula("P(h | data) = chance", {"h": Words(space.names[k]), "chance": after[k]})
        for k in top[:_SHOWN]
        if after[k]
    ]
    if others := np.count_nonzero(after) - len(lines):
        lines[-1] = replace(lines[-1], remark=f"and {others:,} more, none of them likelier")
    replicated, step = [], ceil(len(examples) / _PREDICTED_EXAMPLES)
    if density.holds and examples:
        chances = np.mean([[*posterior.predict(each).values()] for each in examples[::step]], 0)
        counts, kinds = np.array([*map(labels[::step].count, space.labels)]), map(str, space.labels)
        replicated = [of_categories("label", [*kinds], counts, {"predictive, exact": chances})]
    right = Words("label = h(x)")
    prior = Words(f"{before.min():.3g} to {before.max():.3g}") if np.ptp(before) else before[0]
    answer = Answer("posterior", exact=lines) if density.holds else Answer("posterior", lines)
    return StatedSubject(
        [formula("P(right | h) = 1 - noise", {"right": right, "noise": posterior.noise})],
        [formula("P(h) = p", {"p": prior}, f"for {len(space):,} hypotheses h")],
        f"{len(examples):,} labelled examples",
        [answer],
        [with_verdict(belief, density) for belief in beliefs],
        replicated,
    )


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
    """Simulate a label at each draw, as indicators. `chances` are by hypothesis and label."""
    return draws.rng(SIMULATION + stream).multinomial(1, chances[draws.values["h"]]).astype(bool)
