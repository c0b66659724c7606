"""Weighted points from independent replicates, whose spread gives the error of each average.

The replicates are the scramblings of quasi-Monte Carlo. `ReplicatedWeights` states the errors of
moments, and `WeightedMarginal` smooths one parameter's weighted values into a CDF and a density.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage, sparse, special
from scipy.interpolate import CubicHermiteSpline, CubicSpline

from analytic.distributions.base import Distribution
from analytic.distributions.inversion import invert
from analytic.distributions.mixture import Weights
from analytic.numerics.coordinates import Coordinates
from analytic.numerics.tolerances import LARGEST_SAMPLING_ERROR
from analytic.spec import Array
from analytic.spec.density import FreeVariable

REPLICATES = 16
#: The stated error, in standard errors. Student's t on 15 degrees is beyond it once in 860.
STANDARD_ERRORS = 4
# Hill's estimate of the Pareto shape k uses the largest terms, and is capped.
_HILL_TERMS, _LARGEST_PARETO_K = 16, 0.85
# From this k the terms have no third moment, so that their mean is far from Normal.
_SKEWED_PARETO_K = 1 / 3
# A tail is long if values beyond this multiple of the mean make up this share of the mean.
_FAR_MULTIPLE, _LONG_TAIL_SHARE = 100.0, 0.1
# An entry whose sd is this share of its size is fixed, as a correlation matrix's diagonal is.
_FIXED = 1e-14
# A knot's tail probability must be known to this relative error.
_KNOT_RELATIVE_ERROR = 0.1
_LARGEST_STRETCHED = 600.0
# A tail's power that is within this of 1, at a bound, is taken to be 1.
_POWER_NEAR_ONE = 0.15
_TAIL_MASS, _ERROR_WINDOW = 0.01, 15
# The candidate knots are quantiles at these Normal scores, and an even grid. The first spline takes
# one in `_FIRST_STRIDE` of them.
_SCORES, _EVEN_KNOTS, _FIRST_STRIDE = np.linspace(-5.5, 5.5, 1_025), 512, 64


@dataclass(frozen=True, eq=False, kw_only=True)
class ReplicatedWeights(Weights):
    """Self-normalised importance weights. `replicate` numbers the replicate of each."""

    replicate: Array

    def split(self, rows: Array, shares: Array) -> Self:
        return replace(super().split(rows, shares), replicate=self.replicate[rows])

    def sums(self, labels: Array, count: int) -> sparse.csc_array:
        """Return the matrix that adds up weighted values by their labels."""
        columns = np.arange(len(labels) + 1)
        return sparse.csc_array((self.fine, labels, columns), (count, len(labels)))

    @cached_property
    def by_replicate(self) -> sparse.csc_array:
        return self.sums(self.replicate, REPLICATES)

    def error_of_total(self, values: Array) -> Array:
        """Bound the error in each column's weighted sum."""
        values = np.where(self.fine[:, None] > 0, values, 0.0)
        return self.error_between(self.by_replicate @ values) + self.unseen(values)

    @staticmethod
    def error_between(sums: Array) -> Array:
        """Return the error that shows in the spread of the replicates' own sums."""
        return STANDARD_ERRORS * np.std(sums, axis=0, ddof=1) * np.sqrt(REPLICATES)

    def unseen(self, values: Array) -> Array:
        """Return the error from a far tail that all replicates miss.

        If the terms have a Pareto tail of shape k, those beyond the largest add up to k / (1 - k)
        times it (Vehtari et al., 2024). Their variance grows as 1 / (1 - 2k), and the replicates
        show too little of that where the values themselves are far out.
        """
        sizes = np.where(self.fine[:, None] > 0, np.abs(values), 0.0)
        terms = sizes * self.fine[:, None]
        firsts = np.unique(np.linspace(0, len(terms) - 1, 64 * _HILL_TERMS).astype(int))
        largest = np.sort(np.maximum.reduceat(terms, firsts), axis=0)[-_HILL_TERMS:]
        shape = np.fmin(np.log(largest[1:] / largest[0]).mean(axis=0), _LARGEST_PARETO_K)
        far = self.by_replicate @ (sizes * (sizes > _FAR_MULTIPLE * terms.sum(axis=0)))
        hidden = 1 / (1 - 2 * np.minimum(shape, _SKEWED_PARETO_K)) - 1
        return largest[-1] * shape / (1 - shape) + hidden * self.error_between(far)

    def rule_errors(self, rows: Array, values: Array) -> Array:
        by_replicate = self.by_replicate[:, rows]
        deviations = by_replicate @ (values - self.fine[rows] @ values)
        return np.std(deviations, axis=0, ddof=1) * np.sqrt(REPLICATES)

    def _out_of_reach(self, sizes: Array, mean: Array) -> Array:
        far = np.where((self.fine[:, None] > 0) & (sizes > _FAR_MULTIPLE * mean), sizes, 0.0)
        if (long := self.fine @ far > _LONG_TAIL_SHARE * mean).any():
            errors = self.error_of_total(sizes[:, long] / mean[long] - 1)
            # An sd has half the relative error of its variance.
            long[long] = ~(errors < 2 * LARGEST_SAMPLING_ERROR)
        return long

    def deviations(self, means: Array, variances: Array, moments: Array) -> Array:
        """Return two columns whose weighted sums are the errors of a mean and an sd, in sds.

        The nodes have these `means` and `variances`. A moment that is not finite has no error, and
        a mean without an sd is measured in mean absolute deviations.
        """
        (mean, variance), found = moments, np.zeros((len(means), 2), order="F")
        offsets = np.where(self.fine > 0, means - mean, 0.0)
        sd = np.sqrt(variance) if np.isfinite(variance) else self.fine @ np.abs(offsets)
        if sd > _FIXED * abs(mean):
            found[:, 0] = offsets / sd
            if np.isfinite(variance):
                found[:, 1] = (offsets**2 + variances) / (2 * variance) - 0.5
        return found

    def moment_error(self, at_nodes: tuple[Array, Array], marginal: Distribution) -> float:
        """Return the largest error of a variable with these means and variances at the nodes."""
        means, variances = (m.reshape(len(self.fine), -1).T for m in np.broadcast_arrays(*at_nodes))
        entries = zip(means, variances, np.reshape(marginal.moments(), (2, -1)).T, strict=True)
        errors = np.array([self.error_of_total(self.deviations(*each)).max() for each in entries])
        if marginal.discrete:
            # An integer's unit is at least 1. The sd of a label that is all but certain comes from
            # the far tails of the parameters, and is known to few digits of its own.
            errors *= np.minimum(np.ravel(marginal.std()), 1)
        return float(errors.max())


class WeightedMarginal(Distribution):
    """The distribution of one scalar parameter, from its weighted values.

    Its CDF is a monotone cubic spline (Hyman, 1983) to log odds, with as few knots as keep it
    within the error of the weighted empirical CDF. Beyond the last knots its tails are power laws.
    """

    shape = ()

    def __init__(
        self,
        values: Array,
        weights: ReplicatedWeights,
        moments: tuple[Array, Array],
        bounds: tuple[Array, Array],
    ) -> None:
        self._values, self._weights, self._moments, self._bounds = values, weights, moments, bounds
        self._coordinates = Coordinates({"x": FreeVariable((), "box", *bounds)})

    def moments(self) -> tuple[Array, Array]:
        return self._moments

    def support(self) -> tuple[Array, Array]:
        return self._bounds

    @cached_property
    def _middle_and_width(self) -> tuple[float, float]:
        some = self._values[self._weights.systematic_sample(256)]
        low, middle, high = np.quantile(some, [0.16, 0.5, 0.84])
        return middle, max(high - low, _FIXED * abs(middle), 1e-150) / 2

    @property
    def _bounded(self) -> bool:
        return bool(np.isfinite(self._bounds).any())

    def _stretched(self, x: Array) -> Array:
        """Return the values on a scale that is logarithmic in each tail."""
        middle, width = self._middle_and_width
        free = self._coordinates.to_free({"x": np.clip(np.ravel(x), *self._bounds)})[:, 0]
        return np.clip(
            free if self._bounded else np.arcsinh((free - middle) / width),
            -_LARGEST_STRETCHED,
            _LARGEST_STRETCHED,
        )

    @cached_property
    def _empirical(self) -> Array:
        """Rows of stretched values, the empirical CDF at those, and its standard error."""
        (order,) = np.nonzero(self._weights.fine > 0)
        order = order[np.argsort(self._values[order])]
        t, shares = self._stretched(self._values[order]), self._weights.fine[order]
        levels = np.cumsum(shares) - shares / 2
        rows = np.minimum(np.searchsorted(levels, special.ndtr(_SCORES)), len(t) - 1)
        # Between two modes no quantile lies, and the CDF must stay level.
        even = np.searchsorted(t, np.linspace(t[rows[0]], t[rows[-1]], _EVEN_KNOTS))
        rows = np.unique(np.clip(np.r_[rows, even, even - 1], rows[0], rows[-1]))
        rows = rows[np.diff(t[rows], prepend=-np.inf) > 0]
        cell = (
            np.searchsorted(rows, np.arange(len(t))) * REPLICATES + self._weights.replicate[order]
        )
        below = (
            np.bincount(cell, shares, (len(rows) + 1) * REPLICATES)
            .reshape(-1, REPLICATES)
            .cumsum(0)
        )
        deviations = below[:-1] - np.outer(below[:-1].sum(axis=1), below[-1])
        errors = deviations.std(axis=1, ddof=1) * np.sqrt(REPLICATES) + shares[rows] / 2
        return np.array([t[rows], np.clip(levels[rows], 1e-15, 1 - 1e-15), errors])

    @cached_property
    def _spline(self) -> CubicHermiteSpline:
        t, levels, errors = self._empirical
        (sure,) = np.nonzero(errors < _KNOT_RELATIVE_ERROR * np.minimum(levels, 1 - levels))
        if len(sure) < 2 * _FIRST_STRIDE:
            # Values that rounding alone tells apart are a step.
            ends = t[[0, -1]] + np.array([-1e-9, 1e-9])
            return CubicHermiteSpline(
                [-2 * _LARGEST_STRETCHED, *ends, 2 * _LARGEST_STRETCHED],
                [-_LARGEST_STRETCHED, -_LARGEST_STRETCHED, _LARGEST_STRETCHED, _LARGEST_STRETCHED],
                np.zeros(4),
            )
        t, levels, errors = known = self._empirical[:, sure[0] : sure[-1] + 1]
        logit_errors = errors / (levels * (1 - levels))
        # Each tail's power is the secant of the log odds over its outermost stride.
        pairs = np.array([[0, -1 - _FIRST_STRIDE], [_FIRST_STRIDE, -1]])
        rises = [np.diff(special.logit(levels[pairs]), axis=0)[0], np.hypot(*logit_errors[pairs])]
        powers, power_errors = rises / np.diff(t[pairs], axis=0)
        # At a bound, a power near 1 is that of a density which is neither 0 nor infinite there.
        # It holds further in, where the CDF is better known.
        flat = np.abs(powers - 1) < np.maximum(_POWER_NEAR_ONE, STANDARD_ERRORS * power_errors)
        powers[flat := flat & np.isfinite(self._bounds)] = 1
        imprecise = logit_errors > _KNOT_RELATIVE_ERROR / STANDARD_ERRORS
        dropped = np.where(levels < 0.5, *flat) & imprecise
        t, levels, errors = known[:, ~dropped | (np.minimum(levels, 1 - levels) > _TAIL_MASS)]
        log_odds = special.logit(levels)
        knots = np.linspace(0, len(t) - 1, len(t) // _FIRST_STRIDE + 1).astype(int)
        # An error is itself an estimate, and where it is too low by chance a knot would be noise.
        errors = ndimage.maximum_filter1d(errors, _ERROR_WINDOW)
        # Halve each interval in which the spline misses the empirical CDF.
        while True:
            spline = self._monotone_spline(t[knots], log_odds[knots], powers)
            gaps = np.abs(special.expit(spline(t)) - levels)
            missed = np.setdiff1d(np.flatnonzero(gaps > STANDARD_ERRORS * errors), knots)
            if not len(after := np.unique(np.searchsorted(knots, missed))):
                return spline
            knots = np.union1d(knots, (knots[after - 1] + knots[after]) // 2)

    @staticmethod
    def _monotone_spline(t: Array, log_odds: Array, powers: Array) -> CubicHermiteSpline:
        """Return a cubic spline with Hyman's limit on its derivatives, and straight tails."""
        secants = np.diff(log_odds) / np.diff(t)
        steepest = 3 * np.minimum(np.r_[secants[0], secants], np.r_[secants, secants[-1]])
        derivatives = np.clip(CubicSpline(t, log_odds)(t, 1), 0, steepest)
        powers = np.minimum(powers, steepest[[0, -1]])
        derivatives[[0, -1]] = powers
        ends = np.array([-2 * _LARGEST_STRETCHED, 2 * _LARGEST_STRETCHED])
        low, high = log_odds[[0, -1]] + powers * (ends - t[[0, -1]])
        return CubicHermiteSpline(
            np.r_[ends[0], t, ends[1]], np.r_[low, log_odds, high], np.pad(derivatives, 1, "edge")
        )

    def _cdf_stretched(self, t: Array, _entry: Array | None = None) -> Array:
        return special.expit(self._spline(t))

    def cdf_at(self, x: Array, entry: Array) -> Array:
        levels = self._cdf_stretched(self._stretched(x)).reshape(np.shape(x))
        low, high = self._bounds
        return np.select([x >= high, x <= low], [1.0, 0.0], levels)

    def pdf_at(self, x: Array, entry: Array) -> Array:
        t, (low, high) = self._stretched(x), self._bounds
        logs = special.log_expit(np.outer([1, -1], self._spline(t))).sum(axis=0)
        if self._bounded:
            logs -= self._coordinates.log_jacobian(t[:, None])
        else:
            logs -= np.log(self._middle_and_width[1] * np.cosh(t))
        density = (np.exp(logs) * np.maximum(self._spline(t, 1), 0)).reshape(np.shape(x))
        return np.where((low <= x) & (x <= high), density, 0.0)

    def ppf_at(self, q: Array, entry: Array) -> Array:
        t = invert(self._cdf_stretched, np.ravel(q), np.zeros(1), *self._brackets(np.ravel(q)))
        middle, width = self._middle_and_width
        free = t if self._bounded else middle + width * np.sinh(t)
        x = self._coordinates.to_points(free[:, None])["x"]
        return np.select([q == 0, q == 1], self._bounds, x.reshape(np.shape(q)))

    def _brackets(self, q: Array) -> tuple[Array, Array]:
        knots = self._spline.x
        after = np.clip(np.searchsorted(self._spline(knots), special.logit(q)), 1, len(knots) - 1)
        return knots[after - 1], knots[after]

    def cdf_error_at(self, x: Array, entry: Array) -> Array:
        t, levels, errors = self._empirical
        errors = np.maximum(errors, np.abs(self._cdf_stretched(t) - levels) / 2)
        return np.interp(self._stretched(x), t, errors, 0, 0).reshape(np.shape(x))
