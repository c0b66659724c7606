"""SciPy's distributions, classic or newer, as a `Distribution`."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.distributions.base import Concatenated, Distribution
from analytic.distributions.mixture import MixtureDistribution, Weights
from analytic.numerics.logspace import stats
from analytic.numerics.mixture import Mixture
from analytic.numerics.quiet import quiet
from analytic.spec import Array, Frozen

# Nodes of the midpoint rule for an angle's variance.
_ANGLE_NODES = 400


def is_newer(scipy: Any) -> bool:
    """Whether it is one of SciPy's newer random variables, such as ``stats.Normal()``."""
    return hasattr(scipy, "icdf") and not isinstance(scipy, type)


def is_discrete(scipy: Any) -> bool:
    if isinstance(scipy, Distribution):
        return scipy.discrete
    if is_newer(scipy):
        return any("Discrete" in base.__name__ for base in type(scipy).__mro__)
    return isinstance(getattr(scipy, "dist", None), stats.rv_discrete)


def is_circular(scipy: Any) -> bool:
    return getattr(getattr(scipy, "dist", None), "name", "") in ("vonmises", "vonmises-sum")


def _loc_and_scale(scipy: Frozen) -> dict[str, ArrayLike]:
    positional = zip(("loc", "scale"), scipy.args[scipy.dist.numargs :], strict=False)
    return {"loc": 0.0, "scale": 1.0, **dict(positional), **scipy.kwds}


def direction(scipy: Frozen) -> Array:
    """Return a von Mises distribution's mode. SciPy would search for its median."""
    return np.asarray(_loc_and_scale(scipy)["loc"], dtype=float)


def full_turn(scipy: Frozen) -> Array:
    """Return the period of a von Mises distribution, whose scale may count hours or degrees."""
    return 2 * np.pi * np.asarray(_loc_and_scale(scipy)["scale"])


class SciPyDistribution(Distribution):
    """`scipy` has parameters that broadcast to `shape`, which by default is their own."""

    def __init__(self, scipy: Any, shape: tuple[int, ...] | None = None) -> None:
        self.scipy, self._shape, self.discrete = scipy, shape, is_discrete(scipy)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        if self._shape is not None:
            return self._shape
        # A multivariate distribution has no bounds, and only the moments of its entries are read.
        return np.shape(self.support()[0] if hasattr(self.scipy, "support") else self.scipy.mean())

    def support(self) -> tuple[Array | float, Array | float]:
        return self.scipy.support() if hasattr(self.scipy, "support") else super().support()

    @quiet()
    def moments(self) -> tuple[Array, Array]:
        if is_circular(self.scipy):
            mean, variance = direction(self.scipy), self._variance_around_direction()
        else:
            # SciPy gives a t with one degree of freedom the mean inf, though it has none.
            mean, (low, high) = self.scipy.mean(), self.support()
            mean = np.where(np.isinf(mean) & np.isinf(low) & np.isinf(high), np.nan, mean)
            variance = self.scipy.variance() if is_newer(self.scipy) else self.scipy.var()
        return np.broadcast_to(mean, self.shape), np.broadcast_to(variance, self.shape)

    def _variance_around_direction(self) -> Array:
        """Return an angle's variance on the turn around its direction, as draws are tested."""
        low, high = self.interval()
        reach = np.broadcast_to(np.minimum(2 * (high - low), np.pi), self.shape)
        away = np.multiply.outer((np.arange(_ANGLE_NODES) + 0.5) / _ANGLE_NODES, reach)
        return np.average(away**2, axis=0, weights=self.pdf(direction(self.scipy) + away))

    def cdf(self, x: ArrayLike) -> Array:
        return self.scipy.cdf(x)

    def pdf(self, x: ArrayLike) -> Array:
        return self.scipy.pmf(x) if self.discrete else self.scipy.pdf(x)

    def logpdf(self, x: ArrayLike) -> Array:
        # Multivariate distributions of counts are not `rv_discrete`.
        has_mass = self.discrete or not hasattr(self.scipy, "logpdf")
        return self.scipy.logpmf(x) if has_mass else self.scipy.logpdf(x)

    logpmf = logpdf

    @quiet()
    def ppf(self, q: ArrayLike) -> Array:
        return self.scipy.icdf(q) if is_newer(self.scipy) else self.scipy.ppf(q)

    def _picked(self, function: Callable[[Array], Array], x: Array, entry: Array) -> Array:
        """Evaluate every entry at every value, as SciPy must, and pick each value's own entry."""
        x, entry = np.broadcast_arrays(x, entry)
        every = np.asarray(function(x.reshape(-1, *[1] * len(self.shape))))
        every = np.broadcast_to(every, (x.size, *self.shape))
        index = np.unravel_index(entry.ravel(), self.shape) if self.shape else ()
        return every[np.arange(x.size), *index].reshape(x.shape)

    def cdf_at(self, x: Array, entry: Array) -> Array:
        return self._picked(self.cdf, x, entry)

    def pdf_at(self, x: Array, entry: Array) -> Array:
        return self._picked(self.pdf, x, entry)

    def ppf_at(self, q: Array, entry: Array) -> Array:
        return self._picked(self.ppf, q, entry)


def as_distribution(claim: Any, shape: tuple[int, ...]) -> Distribution:
    """Return SciPy's distribution, or one of ours, with its parameters broadcast to `shape`."""
    fits = isinstance(claim, Distribution) and claim.shape == shape
    return claim if fits else SciPyDistribution(claim, shape)


class SciPyMixture(MixtureDistribution):
    """A mixture of SciPy distributions. Multivariate ones have a joint density and draws."""

    def __init__(self, dists: Sequence[Frozen], log_weights: Array) -> None:
        self.mixture = Mixture([*map(SciPyDistribution, dists)], log_weights)
        self.discrete = hasattr(dists[0], "pmf")
        # An infinite moment stays so under a weight that underflows.
        shares = np.maximum(self.mixture.weights, np.finfo(float).tiny) * (log_weights > -np.inf)
        self.weights = Weights.exact(shares)

    @cached_property
    def components(self) -> Distribution:  # type: ignore[override]
        parts = self.mixture.components
        return Concatenated.in_order((len(parts), *parts[0].shape), parts)

    def logpdf(self, x: ArrayLike) -> Array:
        return self.mixture.log_average(part.logpdf(x) for part in self.mixture.components)[()]

    logpmf = logpdf

    def pdf(self, x: ArrayLike) -> Array:
        return np.exp(self.logpdf(x))

    def sf(self, x: ArrayLike) -> Array:
        tails = [part.scipy.sf(x) for part in self.mixture.components]
        return np.tensordot(self.weights.fine, tails, axes=1)[()]

    def rvs(self, size: int = 1, random_state: np.random.Generator | int | None = None) -> Array:  # type: ignore[override]
        rng, parts = np.random.default_rng(random_state), self.mixture.components
        chosen = rng.choice(len(parts), size, p=self.mixture.weights)
        # One draw more, because SciPy drops the axis of a single vector.
        draws = np.array([part.scipy.rvs(size=size + 1, random_state=rng)[:size] for part in parts])
        return draws[chosen, np.arange(size)]
