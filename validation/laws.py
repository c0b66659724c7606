"""What a closed form can say about a quantity: its whole distribution, or its moments."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from arviz_stats.base import array_stats
from scipy import special, stats

from analytic.spec import Array

# The resolution is a one-sided bound at this level. All bounds must hold at once for `agree`, so
# a wrong claim passes no more often than this, however many claims there are.
_BOUND = float(stats.norm.isf(1e-4))
# Below this log, a probability is too close to underflow for the incomplete beta function.
_LOG_TINY = -600.0
_NOTICEABLE_MASS = 1e-3
_POINT_MASS = 0.98
_SHAPE_EDGES = np.array([0, 0.005, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.995, 1])
_MOST_TERMS = 1e5


@dataclass(frozen=True, eq=False)
class Score:
    """Tests of some quantities. `z` and `p` have a row per test; all have a column per quantity."""

    z: Array
    p: Array
    resolution: Array
    sampled: Array
    error: Array


def effective_size(values: Array) -> Array:
    """Return the ESS of each mean, at most the number of draws, so that errors are never small."""
    ess = array_stats.ess(values, chain_axis=0, draw_axis=1, method="mean")
    return np.asarray(np.minimum(ess, values.shape[0] * values.shape[1]))


def _mean_test(values: Array, mean: Any, sd: Any) -> tuple[Array, Array, Array, Array]:
    """Return the sampled mean, its standard error, the z statistic and its two-sided p."""
    size = effective_size(values)
    sampled = values.mean(axis=(0, 1))
    error = np.maximum(sd, values.std(axis=(0, 1))) / np.sqrt(size)
    z = np.where(sampled == mean, 0.0, (sampled - mean) / error)
    # The ESS is itself an estimate, which Student's tails allow for.
    return sampled, error, z, 2 * special.stdtr(np.maximum(size / 5, 1), -np.abs(z))


class Law(ABC):
    """The exact side of a claim. Values have the axes chain, draw and quantity."""

    #: For each test, how draws that fail it on the low side and on the high side differ.
    faults: ClassVar[tuple[tuple[str, str], ...]] = (("lower", "higher"), ("narrower", "wider"))

    @property
    @abstractmethod
    def mean(self) -> Array: ...

    @abstractmethod
    def score(self, values: Array, rng: np.random.Generator) -> Score: ...

    def mixing_scale(self, values: Array, rng: np.random.Generator) -> Array:
        """Return the values on a scale on which R-hat and ESS make sense."""
        return values


class Distribution(Law):
    """A whole distribution, tested through its CDF: u = F(draw) must be uniform."""

    @abstractmethod
    def uniform(self, values: Array, rng: np.random.Generator) -> Array: ...

    @abstractmethod
    def density(self, x: Array, index: int) -> Array:
        """Return one quantity's density on the scale of `natural`."""

    def natural(self, values: Array) -> Array:
        """Return the values on the scale that users read."""
        return values

    def unrepresentable(self) -> Array:
        """Flag quantities with real mass so near a bound that a float cannot hold a draw of it."""
        return np.zeros(len(self.mean), dtype=bool)

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        u = self.uniform(values, rng)
        centre, centre_error, centre_z, centre_p = _mean_test(u, 1 / 2, np.sqrt(1 / 12))
        width, width_error, width_z, width_p = _mean_test((2 * u - 1) ** 2, 1 / 3, np.sqrt(4 / 45))
        # Both statistics are read as the shift, or the change of sd, of a Normal that gives them.
        shift = np.sqrt(2) * special.ndtri(_inside(0.5 + abs(centre - 0.5) + _BOUND * centre_error))
        shares = np.sin(np.pi / 2 * _inside(width + _BOUND * np.outer([-1, 1], width_error)))
        stretch = np.abs(np.sqrt(shares / (1 - shares)) - 1).max(axis=0)
        shown = self.natural(values)
        return Score(
            z=np.array([centre_z, width_z]),
            p=np.array([centre_p, width_p]),
            resolution=np.maximum(shift, stretch),
            sampled=shown.mean(axis=(0, 1)),
            error=shown.std(axis=(0, 1)) * centre_error * np.sqrt(12),
        )


def _inside(probability: Array) -> Array:
    return np.asarray(np.clip(probability, 1e-4, 1 - 1e-4))


@dataclass(frozen=True, eq=False)
class Continuous(Distribution):
    """A SciPy distribution whose parameters broadcast to `shape`."""

    scipy: Any
    shape: tuple[int, ...] = ()

    def _flat(self, values: Any) -> Array:
        return np.broadcast_to(values, self.shape).ravel()

    def _apply(self, function: Any, values: Array) -> Array:
        return np.reshape(function(values.reshape(*values.shape[:-1], *self.shape)), values.shape)

    @property
    def mean(self) -> Array:
        return self._flat(self.scipy.mean())

    def uniform(self, values: Array, rng: np.random.Generator) -> Array:
        return self._apply(self.scipy.cdf, values)

    def density(self, x: Array, index: int) -> Array:
        return self._column(self.scipy.pdf, x, index)

    def outside(self, values: Array) -> Array:
        """Flag values beyond the support by more than a stored draw's rounding."""
        low, high = map(self._flat, self.scipy.support())
        return (values < low - 1e-5 * abs(low)) | (values > high + 1e-5 * abs(high))

    def _column(self, function: Any, x: Array, index: int) -> Array:
        grid = np.repeat(x[:, None], np.prod(self.shape, dtype=int), axis=1)
        return self._apply(function, grid)[:, index]

    def unrepresentable(self) -> Array:
        low, high = self.scipy.support()
        below = self.scipy.cdf(np.where(low == 0, 1e-300, np.nextafter(low, high)))
        above = 1 - self.scipy.cdf(np.nextafter(high, low))
        at_bounds = np.where(np.isfinite(low), below, 0) + np.where(np.isfinite(high), above, 0)
        return self._flat(at_bounds > _NOTICEABLE_MASS)


@dataclass(frozen=True, eq=False)
class LogitBeta(Distribution):
    """Beta probabilities, drawn as logits so that those within 1e-308 of 0 or 1 stay apart.

    With `rounded`, the logits came from a sampler that stored probabilities.
    """

    a: Array
    b: Array
    rounded: bool = False

    @property
    def mean(self) -> Array:
        return np.asarray(self.a / (self.a + self.b))

    def natural(self, values: Array) -> Array:
        return np.asarray(special.expit(values))

    def uniform(self, values: Array, rng: np.random.Generator) -> Array:
        low = values < 0
        near, far = np.where(low, self.a, self.b), np.where(low, self.b, self.a)
        distance = np.abs(values)
        tail = special.betainc(near, far, special.expit(-distance))
        if (tiny := distance > -_LOG_TINY).any():
            a, b = near[tiny], far[tiny]
            tail[tiny] = np.exp(-a * distance[tiny] - np.log(a) - special.betaln(a, b))
        return np.asarray(np.where(low, tail, 1 - tail))

    def density(self, x: Array, index: int) -> Array:
        return np.asarray(stats.beta.pdf(x, self.a[index], self.b[index]))

    def logit_density(self, x: Array, index: int) -> Array:
        a, b = self.a[index], self.b[index]
        logs = a * special.log_expit(x) + b * special.log_expit(-x) - special.betaln(a, b)
        return np.asarray(np.exp(logs))

    def unrepresentable(self) -> Array:
        if not self.rounded:
            return super().unrepresentable()
        return Continuous(stats.beta(self.a, self.b), self.a.shape).unrepresentable()


@dataclass(frozen=True, eq=False)
class Moments(Law):
    """An exact mean and, unless it is 0, an exact standard deviation."""

    expected: Array
    sd: Array

    @property
    def mean(self) -> Array:
        return self.expected

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        # The floor keeps rounding in a quantity that barely varies from counting as an error.
        sd = np.maximum(self.sd, 1e-9 * np.abs(self.expected))
        sampled, error, z, p = _mean_test(values, self.expected, sd)
        scale = np.where(self.sd > 0, sd, np.maximum(sd, values.std(axis=(0, 1))))
        resolution = (np.abs(sampled - self.expected) + _BOUND * error) / scale
        return Score(z[None], p[None], resolution, sampled, error)


@dataclass(frozen=True, eq=False)
class Frequencies(Law):
    """The probabilities of events; the values say whether each happened. Tails are binomial."""

    probabilities: Array

    @property
    def mean(self) -> Array:
        return np.asarray(np.clip(self.probabilities, 0, 1))

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        return self.score_at(values, effective_size(values.astype(float)))

    def score_at(self, values: Array, size: Array) -> Score:
        exact = self.mean
        sampled = values.mean(axis=(0, 1))
        hits, misses = sampled * size, (1 - sampled) * size
        at_least = np.where(hits > 0, special.betainc(hits, misses + 1, exact), 1.0)
        at_most = np.where(misses > 0, special.betainc(misses, hits + 1, 1 - exact), 1.0)
        p = np.minimum(1, 2 * np.minimum(at_least, at_most))
        z = np.sign(sampled - exact) * -special.ndtri(np.maximum(p, 1e-300) / 2)
        # The arcsine scale is in standard deviations, and stays finite for rare events.
        gap = 2 * np.abs(np.arcsin(np.sqrt(sampled)) - np.arcsin(np.sqrt(exact)))
        error = np.sqrt(exact * (1 - exact) / size)
        return Score(z[None], p[None], gap + _BOUND / np.sqrt(size), sampled, error)


@dataclass(frozen=True, eq=False)
class Angle(Continuous):
    """Angles in radians, tested on the turn that is centred on the claimed direction."""

    def natural(self, values: Array) -> Array:
        return np.asarray((values - self.mean + np.pi) % (2 * np.pi) - np.pi + self.mean)

    @property
    def mean(self) -> Array:
        return self._flat(self.scipy.median())

    def uniform(self, values: Array, rng: np.random.Generator) -> Array:
        return super().uniform(self.natural(values), rng)

    def mixing_scale(self, values: Array, rng: np.random.Generator) -> Array:
        return self.natural(values)


@dataclass(frozen=True, eq=False)
class Discrete(Continuous):
    """Whole numbers. Spreading each draw at random over its step of the CDF makes u uniform."""

    def uniform(self, values: Array, rng: np.random.Generator) -> Array:
        values = values.astype(float)
        step = self._apply(self.scipy.pmf, values)
        return np.asarray(self._cdf(values) - step * rng.random(values.shape))

    def _cdf(self, values: Array) -> Array:
        low = float(np.min(self.scipy.support()[0]))
        if self.shape or not 0 <= values.max() - low < _MOST_TERMS:
            return self._apply(self.scipy.cdf, values)
        # Where it has no formula, SciPy would add up the mass anew for every draw.
        totals = np.r_[0, self.scipy.pmf(np.arange(low, values.max() + 1)).cumsum()]
        return np.asarray(totals[np.maximum(np.floor(values) - low + 1, 0).astype(int)])

    def density(self, x: Array, index: int) -> Array:
        return self._column(self.scipy.pmf, x, index)

    def unrepresentable(self) -> Array:
        return Distribution.unrepresentable(self)

    def mixing_scale(self, values: Array, rng: np.random.Generator) -> Array:
        # A chain that never moves is stuck, unless the value that it sits on is a point mass.
        still = values.min(axis=1, keepdims=True) == values.max(axis=1, keepdims=True)
        stuck = still & (self._apply(self.scipy.pmf, values[:, :1]) < _POINT_MASS)
        return np.where(stuck, np.nan, self.uniform(values, rng))


@dataclass(frozen=True, eq=False)
class LogitBetaMixture(Distribution):
    """For each quantity, the shares of some Betas and those Betas. Draws are logits."""

    parts: list[tuple[Array, LogitBeta]]

    @classmethod
    def of(
        cls, shares: Array, a: Array, b: Array, cells: Array, rounded: bool = False
    ) -> "LogitBetaMixture":
        """Build from shapes by component and cell, merging components that are equal in a cell."""
        parts = []
        for cell in cells:
            shapes = np.column_stack([side.reshape(len(shares), -1)[:, cell] for side in (a, b)])
            distinct, which = np.unique(shapes, axis=0, return_inverse=True)
            parts.append(
                (
                    np.bincount(which.ravel(), shares),
                    LogitBeta(distinct[:, 0], distinct[:, 1], rounded),
                )
            )
        return cls(parts)

    @property
    def mean(self) -> Array:
        return np.array([shares @ betas.mean for shares, betas in self.parts])

    def natural(self, values: Array) -> Array:
        return np.asarray(special.expit(values))

    def uniform(self, values: Array, rng: np.random.Generator) -> Array:
        columns = [
            betas.uniform(np.repeat(values[..., k, None], len(shares), axis=-1), rng) @ shares
            for k, (shares, betas) in enumerate(self.parts)
        ]
        return np.stack(columns, axis=-1)

    def density(self, x: Array, index: int) -> Array:
        shares, betas = self.parts[index]
        return np.asarray(stats.beta.pdf(x[:, None], betas.a, betas.b) @ shares)

    def unrepresentable(self) -> Array:
        return np.array([betas.unrepresentable().any() for _, betas in self.parts])


@dataclass(frozen=True, eq=False)
class Shape(Law):
    """The share of draws between quantiles of `law`, the tails among them, and none beyond it.

    Its mean is the share in the two tails. It adds nothing to the resolution.
    """

    law: Continuous
    faults = (("rarer in some range", "commoner in some range"),)

    @property
    def mean(self) -> Array:
        return np.full(len(self.law.mean), 2 * _SHAPE_EDGES[1])

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        u = self.law.uniform(values, rng)
        which = np.searchsorted(_SHAPE_EDGES[1:-1], u)
        # A range that no draw reached would otherwise count every draw as independent.
        most = np.minimum(effective_size(u), effective_size((2 * u - 1) ** 2))
        scores = []
        for index, share in enumerate(np.diff(_SHAPE_EDGES)):
            size = np.minimum(most, effective_size(1.0 * (which == index)))
            scores.append(Frequencies(np.full(len(most), share)).score_at(which == index, size))
        worst = np.argmin([score.p[0] for score in scores], axis=0), np.arange(len(most))
        z, p = (np.array([getattr(score, name)[0] for score in scores])[worst] for name in "zp")
        outside = self.law.outside(values).any(axis=(0, 1))
        z, p = np.where(outside, 40.0, z), np.where(outside, 0.0, np.minimum(1, p * len(scores)))
        tails = scores[0].sampled + scores[-1].sampled
        return Score(z[None], p[None], np.zeros(len(most)), tails, np.sqrt(2) * scores[0].error)
