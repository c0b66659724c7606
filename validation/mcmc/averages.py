"""Distributions that give only averages: moments, and the frequencies of events."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from analytic.spec import Array
from validation.core.null_hypothesis import NullHypothesis, Score
from validation.mcmc.base import BOUND, mean_test, z_of
from validation.mcmc.mixing import discrete_ess, effective_size

# A floor on the sd keeps rounding in a quantity that barely varies from counting as an error.
_RELATIVE_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Moments(NullHypothesis):
    """An exact mean and, unless it is 0, an exact standard deviation.

    `slack` is how far the rounding of the draws may have moved their mean.
    """

    expected: Array
    sd: Array
    slack: Array | float = 0.0

    @property
    def mean(self) -> Array:
        return self.expected

    @property
    def exact_sd(self) -> Array:
        return np.broadcast_to(self.sd, self.expected.shape)

    @property
    def of_probabilities(self) -> bool:
        return bool(np.all((self.expected >= 0) & (self.expected <= 1 + _RELATIVE_ROUNDING)))

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        sd = np.maximum(self.sd, _RELATIVE_ROUNDING * np.abs(self.expected))
        sampled, error, z, p = mean_test(values, self.expected, sd, self.slack)
        scale = np.where(self.sd > 0, sd, np.maximum(sd, values.std(axis=(0, 1))))
        resolution = (np.abs(sampled - self.expected) + BOUND * error + self.slack) / scale
        return Score(z[None], p[None], resolution, sampled, error, self.slack / scale)


@dataclass(frozen=True, eq=False)
class SelectedMeans(Moments):
    """Means of products, which were picked for their gaps, each from `among` others."""

    among: Array | float = 1.0
    diagnosed = False

    @property
    def of_probabilities(self) -> bool:
        return False

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        score = super().score(values, rng)
        return replace(score, p=np.minimum(1, score.p * self.among))


@dataclass(frozen=True, eq=False)
class Frequencies(NullHypothesis):
    """The probabilities of events; the values say whether each happened. Tails are binomial."""

    probabilities: Array
    diagnosed = False

    @property
    def of_probabilities(self) -> bool:
        return True

    @property
    def mean(self) -> Array:
        return np.asarray(np.clip(self.probabilities, 0, 1))

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        return self.score_share(values.mean(axis=(0, 1)), effective_size(values.astype(float)))

    def score_share(self, sampled: Array, size: Array) -> Score:
        """Score the share of draws in which each event happened, given their effective number."""
        exact = self.mean
        hits, misses = sampled * size, (1 - sampled) * size
        at_least = np.where(hits > 0, special.betainc(hits, misses + 1, exact), 1.0)
        at_most = np.where(misses > 0, special.betainc(misses, hits + 1, 1 - exact), 1.0)
        p = np.minimum(1, 2 * np.minimum(at_least, at_most))
        z = np.sign(sampled - exact) * z_of(p)
        # The arcsine scale is in standard deviations, and stays finite for rare events.
        gap = 2 * np.abs(np.arcsin(np.sqrt(sampled)) - np.arcsin(np.sqrt(exact)))
        error = np.sqrt(exact * (1 - exact) / size)
        return Score(z[None], p[None], gap + BOUND / np.sqrt(size), sampled, error)


@dataclass(frozen=True, eq=False)
class Outcomes(Frequencies):
    """The probabilities that a chain's draws equal `outcomes`. The values are those draws."""

    outcomes: Array

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        hits = values == self.outcomes
        # A few short visits to a value would otherwise hide that the chain is sticky.
        size = np.fmin(effective_size(1.0 * hits), discrete_ess(values))
        return self.score_share(hits.mean(axis=(0, 1)), size)
