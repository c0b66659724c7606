"""An equivalence test for approximations: are location and spread within a tolerance?

The errors are estimated, in exact sds. One is rejected if it lies significantly beyond the
tolerance, and the resolution is its upper confidence bound (Schuirmann, 1987).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from analytic.distributions.base import Distribution
from analytic.spec import Array
from validation.core.claim import Score
from validation.core.curves import FEWER_TERMS, QUANTILE_TERMS
from validation.mcmc.base import BOUND, Levels, NullDistribution
from validation.mcmc.discrete import Discrete
from validation.mcmc.from_scipy import FromScipy
from validation.mcmc.mixing import effective_size

# From this kurtosis, a sample's sd is too skewed to have a standard error.
_LONG_TAIL = 30.0
# Normal scores: a grid for the kurtosis, and those of the median and the central 68% interval.
_SCORES, _CENTRAL_SCORES = np.linspace(-5, 5, 21), np.array([-1.0, 0.0, 1.0])
# A quantile's standard error is read off the quantiles at levels so many binomial errors away.
_BRACKET = 3
# A mean or an sd that exceeds the tolerance by so many standard errors counts despite a long tail.
_PLAINLY = 6
# An error below this share of the larger one is left out of a description.
_WORTH_TELLING = 0.1
_RATIOS = {0.5: "halved", 2.0: "doubled"}


@dataclass(frozen=True, eq=False, kw_only=True)
class _Estimates(Score):
    exact_spread: Array
    by_quantiles: Array


@dataclass(frozen=True, eq=False)
class WithinTolerance(NullDistribution):
    """Location and spread are the mean and the sd.

    With a long tail they are the median and half the central 68% interval, which for a Normal are
    the same; unless even the noisy mean and sd are plainly beyond the tolerance.
    """

    exact: FromScipy
    tolerance: float

    def levels(self, values: Array, rng: np.random.Generator) -> Levels:
        return self.exact.levels(values, rng)

    @property
    def distribution(self) -> Distribution:
        return self.exact.distribution

    @cached_property
    def mean(self) -> Array:
        return self.exact.mean

    def mixing_scale(self, values: Array, rng: np.random.Generator) -> Array:
        return self.exact.mixing_scale(values, rng)

    def natural(self, values: Array) -> Array:
        return self.exact.natural(values)

    def _quantiles(self, scores: Array, terms: int) -> Array:
        """Return a row for each Normal score. Of a mixture, at most `terms` terms are used."""
        shape, levels = self.distribution.shape, special.ndtr(scores)
        found = self.distribution.thinned(terms).ppf(levels.reshape(-1, *[1] * len(shape)))
        return np.broadcast_to(found, (len(levels), *shape)).reshape(len(levels), -1)

    @cached_property
    def _central_quantiles(self) -> Array:
        return self._quantiles(_CENTRAL_SCORES, QUANTILE_TERMS)

    @cached_property
    def _kurtosis(self) -> Array:
        """By the trapezoid rule over Normal scores."""
        shares = special.softmax(-(_SCORES**2) / 2)
        standardised = (self._quantiles(_SCORES, FEWER_TERMS) - self.mean) / self.sds
        return np.asarray(shares @ standardised**4)

    @cached_property
    def _has_long_tail(self) -> Array:
        # The quantiles of a count are too coarse, and may all be one value.
        long = (self._kurtosis > _LONG_TAIL) & (not isinstance(self.exact, Discrete))
        return np.asarray(long | ~np.isfinite(self.sds))

    def _from_moments(self, values: Array) -> Array:
        """Return the mean and the sd, and in a second row their standard errors.

        Draws that miss a tail understate their own errors, so the exact moments give a floor.
        """
        mean, sd, unit = values.mean(axis=(0, 1)), values.std(axis=(0, 1)), self.sds
        squares = (values - mean) ** 2
        noise = np.fmax(squares.std(axis=(0, 1)) / sd, unit * np.sqrt(self._kurtosis - 1)) / 2
        scores = (values - mean) / np.fmax(sd, 1e-150)
        sizes = [effective_size(scores), effective_size(scores**2)]
        return np.array([[mean, sd], [np.fmax(sd, unit), np.nan_to_num(noise)] / np.sqrt(sizes)])

    @staticmethod
    def _from_quantiles(values: Array) -> Array:
        """As `_from_moments`, for the median and half the 68% interval of one quantity."""
        levels, pooled = special.ndtr(_CENTRAL_SCORES), values.ravel()
        low, middle, high = found = np.quantile(pooled, levels)
        sizes = effective_size(1.0 * (values[..., None] <= found))
        reach = _BRACKET * np.sqrt(levels * (1 - levels) / sizes)
        ends = np.quantile(pooled, np.clip([levels - reach, levels + reach], 0, 1))
        errors = np.ptp(ends, axis=0) / (2 * _BRACKET)
        return np.array([[middle, (high - low) / 2], [errors[1], np.hypot(*errors[::2]) / 2]])

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        values = self.natural(values.astype(float))
        estimates, errors = found = self._from_moments(values)
        right = np.array([self.mean, self.sds], dtype=float)
        beyond = np.abs(estimates - right) > self.tolerance * right[1] + _PLAINLY * errors
        by_quantiles = self._has_long_tail & ~beyond.any(axis=0)
        for index in np.flatnonzero(by_quantiles):
            low, middle, high = self._central_quantiles[:, index]
            found[..., index] = self._from_quantiles(values[..., index])
            right[:, index] = middle, (high - low) / 2
        location, spread = right
        # An entry that the model fixes has no sd, and only rounding may move it.
        unit = np.maximum(spread, 1e-9 * np.abs(location) + 1e-150)
        gaps, errors = (estimates - right) / unit, errors / unit
        excess = np.maximum(np.abs(gaps) - self.tolerance - self.exact.error, 0)
        z = np.sign(gaps) * np.where(excess > 0, excess / np.maximum(errors, 1e-9), 0)
        # The standard errors rest on an estimated ESS, which Student's tails allow for.
        degrees = np.maximum(np.min(errors, axis=0, where=errors > 0, initial=1) ** -2 / 10, 1)
        return _Estimates(
            exact_spread=spread,
            by_quantiles=by_quantiles,
            z=z,
            p=2 * special.stdtr(degrees, -np.abs(z)),
            resolution=np.max(np.abs(gaps) + BOUND * errors, axis=0) + self.exact.error,
            exact=location,
            sampled=estimates[0],
            sampled_sd=estimates[1],
            error=errors[0] * unit,
            estimate=np.abs(gaps).max(axis=0),
        )

    def fault(self, test: int, score: Score, index: int) -> str:
        return f"which is beyond the tolerance of {self.tolerance:g} sd"

    def estimated(self, score: Score, index: int, name: str) -> str:
        assert isinstance(score, _Estimates)
        assert score.sampled_sd is not None
        location, spread = score.exact[index], score.exact_spread[index]
        long = score.by_quantiles[index]
        if not spread > 0:
            return f"the mean of {name} is {score.sampled[index]:.6g}, and must be {location:.6g}"
        shift, ratio = (score.sampled[index] - location) / spread, score.sampled_sd[index] / spread
        words = ("median", "68% interval", "half-widths") if long else ("mean", "sd", "sd")
        moved = f"{abs(shift):.2g} {words[2]} too {'high' if shift > 0 else 'low'}"
        parts = [(abs(shift), words[0], moved), (abs(ratio - 1), words[1], _scaled(ratio))]
        (largest, first, how), (other, second, also) = sorted(parts, reverse=True)
        rest = f", and its {second} is {also}" if other > _WORTH_TELLING * largest else ""
        return f"the {first} of {name} is {how}{rest}"


def _scaled(ratio: float) -> str:
    if plain := [word for near, word in _RATIOS.items() if abs(ratio / near - 1) < 0.03]:
        return plain[0]
    if ratio > 2:
        return f"{ratio:.3g} times too large"
    return f"{float(f'{100 * abs(ratio - 1):.2g}'):g}% too {'large' if ratio > 1 else 'small'}"
