"""Baum-Welch: expectation-maximisation for a hidden Markov model. Its result is approximate."""

from dataclasses import dataclass

import numpy as np

from analytic.markov.chain import HiddenMarkov
from analytic.markov.posterior import MarkovCounts, at_means, labelled_counts
from analytic.numerics.logspace import special
from analytic.spec.sequences import Sequences, SequencesLike

_MOST_STEPS = 500


@dataclass(frozen=True, eq=False)
class BaumWelch:
    """An approximate fit: expected counts, the model at their means, and each step's objective."""

    counts: MarkovCounts
    model: HiddenMarkov
    objectives: list[float]


def baum_welch(
    priors: MarkovCounts,
    seen: SequencesLike,
    *,
    restarts: int = 5,
    seed: int = 1,
    tolerance: float = 1e-8,
) -> BaumWelch:
    """Run EM from random starts and keep the best. `tolerance` is the least gain per step.

    Returns
    -------
    BaumWelch
        The best fit: its `model`, its expected `counts` and its `objectives`.

    Examples
    --------
    >>> from analytic.markov import markov_priors
    >>> fit = baum_welch(markov_priors(states=1, symbols=2), [0, 0, 0, 1])
    >>> fit.model.emission.round(3).tolist()  # (3 + 1) / 6 and (1 + 1) / 6
    [[0.667, 0.333]]
    """
    seen, rng, fits = Sequences.of(seen), np.random.default_rng(seed), []
    seen.require_within(*priors["emission"].shape)
    known = labelled_counts(priors, seen)
    for restart in range(restarts):
        weights = {n: known[n] + 0.5 + rng.exponential(size=priors[n].shape) for n in priors}
        # Real states tend to persist, and a start without any persistence climbs very slowly.
        if restart % 2 == 0:
            weights["transition"] += np.diag(weights["transition"].sum(axis=1))
        objectives: list[float] = []
        for step in range(_MOST_STEPS):
            model = at_means(weights)
            log_likelihood, counts = model.expected_counts(seen)
            penalty = sum(special.xlogy(priors[n], getattr(model, n)).sum() for n in priors)
            objectives.append(log_likelihood + float(penalty))
            weights = {name: priors[name] + counts[name] for name in priors}
            if step and not objectives[-1] - objectives[-2] > tolerance * len(seen):
                break
        fits.append(BaumWelch(counts, at_means(weights), objectives))
    return max(fits, key=lambda fit: fit.objectives[-1])
