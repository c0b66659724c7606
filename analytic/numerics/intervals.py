"""The levels of a credible interval, and the posterior of an odds ratio."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from analytic.numerics.logspace import TINY, log, special
from analytic.spec import Array, InputError

_GRID = (np.arange(300) + 0.5) / 300
# Past this in both shapes, inverting a Beta's CDF is slow, and its logit is Normal to 0.001 sd.
_NEARLY_NORMAL = 1e7


def tails(level: float) -> Array:
    if not 0 < level < 1:
        rule = "an interval's level must be between 0 and 1, such as 0.95"
        raise InputError(f"{rule}, not {level:g}")
    return np.array([1 - level, 1 + level]) / 2


@dataclass(frozen=True)
class OddsRatio:
    """The posterior of an odds ratio. Its log has exact moments; its own mean can be infinite."""

    log_mean: float
    log_sd: float
    low: float
    median: float
    high: float

    @classmethod
    def of(cls, weights: Array, level: float = 0.95, log_share: float = 0.0) -> Self:
        """From Beta weights [[a, b], [c, d]] of two independent rows: the odds a/b over c/d.

        With probability 1 - exp(`log_share`) the rows are one and the ratio is 1. The quantiles
        come from a grid, and are good to about 0.01 sd of the log.
        """
        share = float(np.exp(log_share))
        mean = float(np.sum(special.digamma(weights) * [[1, -1], [-1, 1]]))
        variance = share * (float(special.polygamma(1, weights).sum()) + (1 - share) * mean**2)
        first, second = (_logit_quantiles(a, b) for a, b in weights)
        logs = np.subtract.outer(first, second).ravel()
        levels = np.insert(tails(level), 1, 0.5)
        below = share * np.mean(logs < 0)
        when_apart = np.where(levels < below, levels, levels - 1 + share) / max(share, TINY)
        ends = np.quantile(logs, np.clip(when_apart, 0, 1))
        ends[(levels >= below) & (levels < below + 1 - share)] = 0
        with np.errstate(over="ignore"):
            return cls(share * mean, variance**0.5, *np.exp(ends).tolist())


def _logit_quantiles(a: float, b: float) -> Array:
    if min(a, b) > _NEARLY_NORMAL:
        return np.log(a / b) + np.sqrt(1 / a + 1 / b) * special.ndtri(_GRID)
    return _log_quantiles(a, b, _GRID) - _log_quantiles(b, a, 1 - _GRID)


def _log_quantiles(a: float, b: float, levels: Array) -> Array:
    quantiles = special.betaincinv(a, b, levels)
    # Under a sparse prior a quantile can underflow. That far down, the CDF is x^a / (a B(a, b)).
    far = (np.log(levels * a) + special.betaln(a, b)) / a
    return np.where(quantiles > TINY, log(quantiles), far)
