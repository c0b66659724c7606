"""The marginal law of each entry of a variable: a mixture, over nodes, of its conditionals."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special, stats
from scipy.optimize import elementwise

from analytic.derivation.part import batches
from analytic.distributions.closed_form import ClosedForm
from analytic.distributions.parametric import ScalarLaw
from analytic.spec import Array

# The lightest nodes, up to this mass in all, are left out of a CDF.
_NEGLIGIBLE = 1e-13
# Components whose quantiles bracket a mixture's, in all but far tails.
_BRACKETING = 32
# So many entries stand for all in `roughness`: those whose components are narrowest.
_NARROWEST = 3


def plain_average(weights: Array, values: Array) -> Array:
    return weights @ np.where(weights[:, None] > 0, values, 0.0)


@dataclass(frozen=True, eq=False)
class Weights:
    """Nodes' shares of the mass.

    Attributes
    ----------
    coarse
        The shares by a rule of half the order. The difference shows the error of an average.
    diverges
        Says, for each column of positive values at the nodes, whether its mean is infinite.
    rim
        The nodes at the end of what floating point can reach.
    """

    fine: Array
    coarse: Array
    rim: Array
    diverges: Callable[[Array], Array] = lambda values: np.zeros(values.shape[1], dtype=bool)

    @classmethod
    def exact(cls, shares: Array) -> Self:
        return cls(shares, shares, np.zeros(len(shares), dtype=bool))

    def mean_of(self, sizes: Array) -> Array:
        """Average positive values: inf if the mean is infinite, NaN if it is out of reach."""
        mean = plain_average(self.fine, sizes)
        out_of_reach = plain_average(self.fine * self.rim, sizes) > 1e-3 * mean
        return np.where(self.diverges(sizes), np.inf, np.where(out_of_reach, np.nan, mean))

    def moments(self, means: Array, variances: Array, signed: bool) -> tuple[Array, Array]:
        """Return a mixture's mean and variance, from its components'."""
        spread = np.sqrt(np.where(np.isfinite(variances) & signed, variances, 0.0))
        mean, size = plain_average(self.fine, means), self.mean_of(np.abs(means) + spread)
        mean = np.where(np.isfinite(size), mean, np.nan if signed else size)
        variance = self.mean_of(variances + (means - np.nan_to_num(mean, posinf=0.0)) ** 2)
        return mean, np.where(np.isfinite(mean), variance, np.inf)

    def spread_over(self, count: int) -> Array:
        """Return nodes at evenly spaced levels of the cumulative mass."""
        levels = (np.arange(count) + 0.5) / count
        return np.searchsorted(np.cumsum(self.fine), levels * self.fine.sum())


class Entries(ABC):
    """The marginals of some entries. A method takes values, and the entry that each is about."""

    discrete = False

    @property
    def terms(self) -> int:
        return 1

    @property
    @abstractmethod
    def moments(self) -> tuple[Array, Array]:
        """Each entry's mean and variance."""

    @abstractmethod
    def cdf(self, x: Array, entry: Array) -> Array: ...

    @abstractmethod
    def pdf(self, x: Array, entry: Array) -> Array: ...

    @abstractmethod
    def ppf(self, q: Array, entry: Array) -> Array: ...

    def cdf_error(self, x: Array, entry: Array) -> Array:
        """Return an estimate of the error that quadrature leaves in the CDF."""
        return np.zeros(len(x))

    def roughness(self) -> float:
        """Return about how far the CDFs may be off, for want of nodes between the components."""
        return 0.0

    def thinned(self, count: int) -> "Entries":
        """Return nearly the same law from at most `count` components, which is quicker."""
        return self


class Components(ABC):
    """The law of each entry given each node. Results have the axes node and entry."""

    #: Whether the entries can be negative.
    signed: bool

    @classmethod
    @abstractmethod
    def joined(cls, parts: Sequence[Self]) -> Self: ...

    @abstractmethod
    def mixed(self, weights: Weights) -> Entries: ...


class Continuous(Components):
    @abstractmethod
    def rows(self, which: Array) -> Self: ...

    @abstractmethod
    def moments(self) -> tuple[Array, Array]: ...

    @abstractmethod
    def cdf(self, x: Array, entry: Array) -> Array: ...

    @abstractmethod
    def pdf(self, x: Array, entry: Array) -> Array: ...

    @abstractmethod
    def bracket(self, scores: Array, entry: Array) -> tuple[Array, Array]:
        """Return values below and above the quantiles at these Normal scores."""

    def mixed(self, weights: Weights) -> Entries:
        return Mixed(self, weights)


@dataclass(frozen=True, eq=False)
class Scalars(Continuous):
    law: ScalarLaw

    @property
    def signed(self) -> bool:  # type: ignore[override]
        return bool(np.any(np.maximum(self.law.low, self.law.support[0]) < 0))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(part.law.parameters for part in parts), strict=True)
        return cls(replace(parts[0].law, parameters=tuple(map(np.concatenate, columns))))

    def rows(self, which: Array) -> Self:
        return type(self)(self.law.rows(which))

    def of(self, entry: Array, node: Array | slice = slice(None)) -> ScalarLaw:
        """Return these entries' laws at every node, or each at a node of its own."""
        law = self.law
        size = law.parameters[0].shape[1]
        low, high = (np.broadcast_to(end, size)[entry] for end in (law.low, law.high))
        return type(law)(tuple(values[node, entry] for values in law.parameters), low, high)

    def moments(self) -> tuple[Array, Array]:
        return self.law.moments()

    def cdf(self, x: Array, entry: Array) -> Array:
        return self.of(entry).cdf(x)

    def pdf(self, x: Array, entry: Array) -> Array:
        return self.of(entry).pdf(x)

    def bracket(self, scores: Array, entry: Array) -> tuple[Array, Array]:
        quantiles = self.of(entry).at(scores)
        return quantiles, quantiles


@dataclass(frozen=True, eq=False)
class Mixed(Entries):
    components: Continuous
    weights: Weights

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        return self.weights.moments(*self.components.moments(), self.components.signed)

    @cached_property
    def _heavy(self) -> tuple[Continuous, Array, Array]:
        order = np.argsort(self.weights.fine)
        kept = np.sort(order[np.cumsum(self.weights.fine[order]) > _NEGLIGIBLE])
        fine, coarse = self.weights.fine[kept], self.weights.coarse[kept]
        return self.components.rows(kept), fine / fine.sum(), coarse / coarse.sum()

    @property
    def terms(self) -> int:
        return len(self._heavy[1])

    def _average(
        self, function: Callable[[Array, Array], Array], weights: Array, x: Array, entry: Array
    ) -> Array:
        blocks = batches(len(x), 4 * len(weights))
        return np.concatenate([weights @ function(x[block], entry[block]) for block in blocks])

    def cdf(self, x: Array, entry: Array) -> Array:
        components, fine, _ = self._heavy
        return np.clip(self._average(components.cdf, fine, x, entry), 0, 1)

    def pdf(self, x: Array, entry: Array) -> Array:
        components, fine, _ = self._heavy
        return self._average(components.pdf, fine, x, entry)

    def cdf_error(self, x: Array, entry: Array) -> Array:
        components, fine, coarse = self._heavy
        return np.abs(self._average(components.cdf, fine - coarse, x, entry))

    @cached_property
    def few(self) -> Continuous:
        """Components from across the mass."""
        return self.components.rows(np.unique(self.weights.spread_over(_BRACKETING)))

    def roughness(self) -> float:
        if np.array_equal(self.weights.fine, self.weights.coarse):
            return 0.0
        means, variances = self.few.moments()
        widths = np.nan_to_num(np.min(variances, axis=0) / np.var(means, axis=0), posinf=np.inf)
        narrowest = np.argsort(widths)[:_NARROWEST]
        quantiles = self.few.bracket(np.ones(len(narrowest)), narrowest)[1]
        between = (0.6 * quantiles[:-1] + 0.4 * quantiles[1:])[::3]
        x = np.vstack([quantiles[::3], between])
        return float(Mixed.cdf_error(self, x.ravel(), np.tile(narrowest, len(x))).max())

    def ppf(self, q: Array, entry: Array) -> Array:
        components, fine, _ = self._heavy
        scores = special.ndtri(q)
        low, high = _outermost(self.few, scores, entry)
        if len(fine) > 1:
            (missed,) = np.nonzero((self.cdf(low, entry) > q) | (self.cdf(high, entry) < q))
            for block in batches(len(missed), 4 * len(fine)):
                at = missed[block]
                low[at], high[at] = _outermost(components, scores[at], entry[at])
        return invert(self.cdf, q, entry, low, high)

    def thinned(self, count: int) -> Entries:
        if len(self._heavy[1]) <= count:
            return self
        nodes, repeats = np.unique(self.weights.spread_over(count), return_counts=True)
        return Mixed(self.components.rows(nodes), Weights.exact(repeats / count))


def _outermost(components: Continuous, scores: Array, entry: Array) -> tuple[Array, Array]:
    low, high = components.bracket(scores, entry)
    return low.min(axis=0), high.max(axis=0)


def invert(
    cdf: Callable[[Array, Array], Array], q: Array, entry: Array, low: Array, high: Array
) -> Array:
    """Solve cdf(x) = q between `low` and `high`, on Normal scores, where it is nearly linear."""

    def gap(x: Array, score: Array, entry: Array) -> Array:
        return special.ndtri(np.clip(cdf(x, entry), 1e-300, 1 - 1e-16)) - score

    result = np.where(q < 0.5, low, high)
    (apart,) = np.nonzero((low < high) & (q > 0) & (q < 1))
    if len(apart):
        found = elementwise.find_root(
            gap,
            (low[apart], high[apart]),
            args=(special.ndtri(q[apart]), entry[apart]),
            tolerances={"fatol": 1e-11},
        )
        # A root within rounding of an end leaves both ends on one side of it.
        nearer = np.where(np.less(*np.abs(found.f_bracket)), *found.bracket)
        result[apart] = np.where(found.success, found.x, nearer)
    return result


@dataclass(frozen=True, eq=False)
class Masses(Components, Entries):
    """`masses` has the axes node, entry and state. As `Entries`, there is one node."""

    states: Array
    masses: Array

    discrete = signed = True

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(parts[0].states, np.concatenate([part.masses for part in parts]))

    def mixed(self, weights: Weights) -> Entries:
        return Masses(self.states, np.tensordot(weights.fine, self.masses, 1)[None])

    @property
    def moments(self) -> tuple[Array, Array]:
        mean = self.masses[0] @ self.states
        return mean, np.sum(self.masses[0] * (self.states - mean[:, None]) ** 2, axis=1)

    @cached_property
    def _cumulative(self) -> Array:
        below = np.cumsum(self.masses[0], axis=1)
        return np.pad(below / below[:, -1:], ((0, 0), (1, 0)))

    def cdf(self, x: Array, entry: Array) -> Array:
        return self._cumulative[entry, np.searchsorted(self.states, x, side="right")]

    def pdf(self, x: Array, entry: Array) -> Array:
        index = np.minimum(np.searchsorted(self.states, x), len(self.states) - 1)
        return np.where(self.states[index] == x, self.masses[0, entry, index], 0.0)

    def ppf(self, q: Array, entry: Array) -> Array:
        index = np.zeros(len(q), dtype=int)
        for one in np.unique(entry):
            levels = np.maximum(q[entry == one], 1e-300)
            index[entry == one] = np.searchsorted(self._cumulative[one, 1:], levels)
        return self.states[np.minimum(index, len(self.states) - 1)].astype(float)

    def form(self, shape: tuple[int, ...]) -> ClosedForm:
        possible = self.masses[0].any(axis=0)
        states, masses = self.states[possible].astype(int), self.masses[0][:, possible]
        if set(states) <= {0, 1}:
            p = (masses @ states).reshape(shape)[()]
            return ClosedForm("bernoulli", {"p": p}, lambda: stats.bernoulli(p))
        parameters = {"values": states, "p": masses.reshape(*shape, -1)}
        return ClosedForm(
            "categorical",
            parameters,
            lambda: None if shape else stats.rv_discrete(values=(states, masses[0]))(),
        )
