"""Null hypotheses about averages alone: moments, and the frequencies of events."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from analytic.spec import Array
from validation.core.claim import NullHypothesis, Score
from validation.mcmc.base import BOUND, cdf_doubt, mean_test, shift_in, z_of
from validation.mcmc.mixing import discrete_ess, effective_size

# A floor on the sd keeps rounding in a quantity that barely varies from counting as an error.
_RELATIVE_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Moments(NullHypothesis):
    """An exact mean and, unless it is 0, an exact standard deviation.

    `slack` is how far the rounding of the draws may have moved their mean.
    """

    mean: Array
    sd: Array
    slack: Array | float = 0.0

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        mean, sd = self.mean, np.maximum(self.sd, _RELATIVE_ROUNDING * np.abs(self.mean))
        sampled, error, z, p = mean_test(values, mean, sd, self.slack)
        scale = np.where(self.sd > 0, sd, np.maximum(sd, values.std(axis=(0, 1))))
        resolution = (np.abs(sampled - mean) + BOUND * error + self.slack) / scale
        bounded = bool(np.all((mean >= 0) & (mean <= 1 + _RELATIVE_ROUNDING)))
        blur = self.slack / scale
        return Score(z[None], p[None], resolution, mean, sampled, error, blur, probability=bounded)

    def fault(self, test: int, score: Score, index: int) -> str:
        return shift_in(score, index, self.sd[index])

    def in_numbers(self, values: Array, rng: np.random.Generator) -> NullHypothesis | None:
        return self


@dataclass(frozen=True, eq=False)
class SelectedMeans(Moments):
    """Means that were each picked as the worst of `among`, so p has a Bonferroni correction."""

    among: Array | float = 1.0

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        score = super().score(values, rng)
        return replace(score, p=np.minimum(1, score.p * self.among), probability=False)

    def in_numbers(self, values: Array, rng: np.random.Generator) -> None:
        return None


@dataclass(frozen=True, eq=False)
class Frequencies(NullHypothesis):
    """The probabilities that the values equal `outcomes`. The tails are binomial.

    `error` is how far a derived probability of one half may be off; see `cdf_doubt`.
    """

    probabilities: Array
    outcomes: Array | bool = True
    error: float = 0.0

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        hits = values == self.outcomes
        size = effective_size(1.0 * hits)
        if values.dtype != bool:
            # A few short visits to a value would otherwise hide that the chain is sticky.
            size = np.fmin(size, discrete_ess(values))
        return self.score_share(hits.mean(axis=(0, 1)), size)

    def score_share(self, sampled: Array, size: Array) -> Score:
        """Score the share of draws in which each event happened, given their effective number."""
        exact = np.clip(self.probabilities, 0, 1)
        hits, misses = sampled * size, (1 - sampled) * size
        doubt = cdf_doubt(exact, self.error)
        nearest = np.clip(sampled, exact - doubt, exact + doubt)
        at_least = np.where(hits > 0, special.betainc(hits, misses + 1, nearest), 1.0)
        at_most = np.where(misses > 0, special.betainc(misses, hits + 1, 1 - nearest), 1.0)
        p = np.minimum(1, 2 * np.minimum(at_least, at_most))
        z = np.sign(sampled - exact) * z_of(p)
        # The arcsine scale is in standard deviations, and stays finite for rare events.
        gap = 2 * np.abs(np.arcsin(np.sqrt(sampled)) - np.arcsin(np.sqrt(exact)))
        resolution = gap + BOUND / np.sqrt(size) + 2 * self.error
        error = np.sqrt(exact * (1 - exact) / size)
        return Score(z[None], p[None], resolution, exact, sampled, error, probability=True)

    def fault(self, test: int, score: Score, index: int) -> str:
        return shift_in(score, index)

    def in_numbers(self, values: Array, rng: np.random.Generator) -> NullHypothesis:
        return self
