"""Numeric, count and text features: a conjugate family for each class.

Each kind keeps its sufficient statistics as an array with a row per class (or one pooled row), in
which zeros mean "no data". Likelihoods come by case and row, and are 0 for a missing value.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from math import lgamma, pi
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from analytic.families.base import Family
from analytic.families.gamma import GammaPoisson
from analytic.families.normal import NormalInverseGammaNormal
from analytic.families.spread import LOG_ROOT_TAU
from analytic.families.statistics import Scatter, Statistics, Sums
from analytic.numerics import dirichlet
from analytic.numerics.logspace import log, special
from analytic.spec import Array, Leaf, Network

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: From a leaf's column to log likelihoods by case and row.
type Likelihood = Callable[[Array], Array]
type FamilyPoint = Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class LeafPosterior(ABC):
    """The posterior of one leaf, given its `statistics`.

    A point is a value of the leaf's parameters, in a form that each kind of leaf chooses.
    """

    network: Network
    leaf: Leaf
    statistics: Array
    #: The columns of the statistics that no data can make negative.
    never_negative: ClassVar[slice] = slice(None)

    @staticmethod
    @abstractmethod
    def summarise(column: Array, membership: Array) -> Array:
        """Return the statistics of `column`, given each case's weight in each row."""

    @staticmethod
    def add(first: Array, second: Array) -> Array:
        return np.asarray(first + second)

    @abstractmethod
    def log_evidence(self) -> float: ...

    @abstractmethod
    def log_density(self, point: Any) -> float: ...

    @abstractmethod
    def log_predictive(self, column: Array) -> Array: ...

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Any:
        """Return parameters drawn from the posterior."""

    @abstractmethod
    def estimate(self) -> Any:
        """Return the parameters that EM moves to, which maximise `log_kernel`."""

    @abstractmethod
    def log_kernel(self, point: Any) -> float:
        """Return the prior's and the statistics' term in EM's objective."""

    @staticmethod
    @abstractmethod
    def log_likelihood(point: Any, column: Array) -> Array: ...

    def at(self, point: Any) -> Likelihood:
        return partial(self.log_likelihood, point)


class FamilyLeaf(LeafPosterior):
    """A leaf whose rows are members of a catalogue family. A point has an array per variable."""

    @property
    @abstractmethod
    def prior(self) -> Family: ...

    @staticmethod
    @abstractmethod
    def _statistics(row: Array) -> Statistics: ...

    @cached_property
    def families(self) -> list[Any]:
        return [self.prior.update(self._statistics(row)) for row in self.statistics]

    def _field(self, name: str) -> Array:
        return np.array([getattr(family, name) for family in self.families])

    def log_evidence(self) -> float:
        return float(sum(self.prior.log_evidence(self._statistics(row)) for row in self.statistics))

    def log_density(self, point: FamilyPoint) -> float:
        rows = ({name: v[row] for name, v in point.items()} for row in range(len(self.families)))
        return sum(f.log_density(at) for f, at in zip(self.families, rows, strict=True))


def _where_seen(column: Array, logs: Array) -> Array:
    return np.where(np.isnan(column)[:, None], 0.0, logs)


class NumericPosterior(FamilyLeaf):
    """Statistics: the count, the mean and the sum of squares about it."""

    never_negative = slice(0, None, 2)

    @cached_property
    def prior(self) -> NormalInverseGammaNormal:
        mean, kappa, shape, scale = self.leaf.prior
        return NormalInverseGammaNormal(mean=mean, kappa=kappa, shape=shape, scale=scale)

    @staticmethod
    def _statistics(row: Array) -> Scatter:
        return Scatter(row[0], row[1:2], row[None, 2:], -row[0] * LOG_ROOT_TAU)

    @staticmethod
    def _rows(scatters: Iterable[Scatter]) -> Array:
        return np.array([(s.count, s.mean[0], s.scatter[0, 0]) for s in scatters])

    @staticmethod
    def summarise(column: Array, membership: Array) -> Array:
        seen = ~np.isnan(column)
        return NumericPosterior._rows(Scatter.of(column[seen, None], w) for w in membership[seen].T)

    @staticmethod
    def add(first: Array, second: Array) -> Array:
        read = NumericPosterior._statistics
        return NumericPosterior._rows(read(a) + read(b) for a, b in zip(first, second, strict=True))

    def log_predictive(self, column: Array) -> Array:
        # Written out, because importing SciPy would double the time of a single prediction.
        df, centre, scale = np.array([family.student() for family in self.families]).T
        gammas = [lgamma((n + 1) / 2) - lgamma(n / 2) for n in df]
        constant = gammas - np.log(scale * np.sqrt(df * pi))
        distance = np.hypot(1, (column[:, None] - centre) / (scale * np.sqrt(df)))
        return _where_seen(column, constant - (df + 1) * np.log(distance))

    def draw(self, rng: np.random.Generator) -> FamilyPoint:
        variance = self._field("scale") / rng.gamma(self._field("shape"))
        mu = rng.normal(self._field("mean"), np.sqrt(variance / self._field("kappa")))
        return {"mu": mu, "variance": variance}

    def estimate(self) -> FamilyPoint:
        return {"mu": self._field("mean"), "variance": self._field("scale") / self._field("shape")}

    def log_kernel(self, point: FamilyPoint) -> float:
        gap, variance = point["mu"] - self._field("mean"), point["variance"]
        squares = self._field("scale") + self._field("kappa") * gap**2 / 2
        return float(-np.sum(self._field("shape") * np.log(variance) + squares / variance))

    @staticmethod
    def log_likelihood(point: FamilyPoint, column: Array) -> Array:
        squares = (column[:, None] - point["mu"]) ** 2 / point["variance"]
        return _where_seen(column, -(squares + np.log(point["variance"])) / 2 - LOG_ROOT_TAU)


class CountPosterior(FamilyLeaf):
    """Statistics: the sum of the counts, the number of cases, and the sum of log(count!)."""

    @cached_property
    def prior(self) -> GammaPoisson:
        shape, rate = self.leaf.prior
        return GammaPoisson(shape=shape, rate=rate)

    @staticmethod
    def _statistics(row: Array) -> Sums:
        return Sums(row[:2], -row[2])

    @staticmethod
    def summarise(column: Array, membership: Array) -> Array:
        counts = np.nan_to_num(column)
        return membership.T @ np.c_[counts, ~np.isnan(column), special.gammaln(counts + 1)]

    def log_predictive(self, column: Array) -> Array:
        x, shape, rate = column[:, None], self._field("shape"), self._field("rate")
        ways = -np.log(shape + x) - special.betaln(shape, x + 1)
        return _where_seen(column, ways - shape * np.log1p(1 / rate) - x * np.log1p(rate))

    def draw(self, rng: np.random.Generator) -> FamilyPoint:
        return {"rate": rng.gamma(self._field("shape")) / self._field("rate")}

    def estimate(self) -> FamilyPoint:
        return {"rate": self._field("shape") / self._field("rate")}

    def log_kernel(self, point: FamilyPoint) -> float:
        rate = point["rate"]
        return float(np.sum(self._field("shape") * np.log(rate) - self._field("rate") * rate))

    @staticmethod
    def log_likelihood(point: FamilyPoint, column: Array) -> Array:
        x, rate = column[:, None], point["rate"]
        return _where_seen(column, x * np.log(rate) - rate - special.gammaln(x + 1))


class TextPosterior(LeafPosterior):
    """Statistics: the count of each word. A point is a table of word probabilities."""

    @cached_property
    def weights(self) -> Array:
        return np.asarray(self.network.word_weights(self.leaf) + self.statistics)

    @staticmethod
    def summarise(column: "csr_array", membership: Array) -> Array:
        return np.asarray((column.T @ membership).T)

    def log_evidence(self) -> float:
        return dirichlet.log_evidence(self.network.word_weights(self.leaf), self.statistics)

    def log_density(self, point: Array) -> float:
        return dirichlet.log_density(self.weights, point)

    def log_predictive(self, column: "csr_array") -> Array:
        """Return each word sequence's Dirichlet-multinomial probability, or the plug-in one."""
        if self.leaf.plug_in or self.network.prior.rule == "ml":
            return self.log_likelihood(dirichlet.mean(self.weights), column)
        lengths = np.asarray(column.sum(axis=1)).reshape(-1, 1)
        totals = self.weights.sum(axis=1)
        logs = special.gammaln(totals) - special.gammaln(totals + lengths)
        case = np.repeat(np.arange(len(lengths)), np.diff(column.indptr))
        for row, weights in enumerate(self.weights):
            before = weights[column.indices]
            gains = special.gammaln(before + column.data) - special.gammaln(before)
            logs[:, row] += np.bincount(case, gains, len(lengths))
        return np.asarray(logs)

    def draw(self, rng: np.random.Generator) -> Array:
        return dirichlet.draw(self.weights, rng)

    def estimate(self) -> Array:
        return dirichlet.mean(self.weights)

    def log_kernel(self, point: Array) -> float:
        return float(special.xlogy(self.weights, point).sum())

    @staticmethod
    def log_likelihood(point: Array, column: "csr_array") -> Array:
        return np.asarray(column @ log(point).T)


KINDS: dict[str, type[LeafPosterior]] = {
    "numeric": NumericPosterior,
    "counts": CountPosterior,
    "text": TextPosterior,
}
