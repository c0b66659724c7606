"""`Family`, the base of every conjugate pair, and the checks of its fields and its data.

A family turns data into sufficient statistics (`_summarise`), adds those to its parameters
(`_updated`), and knows its normalising constant. The evidence is the ratio of the constants after
and before, times the part of the likelihood that is free of parameters.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from math import frexp, ldexp
from typing import Any, ClassVar, Literal, Self, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike

from analytic.distributions.multivariate import each_entry, entries_of
from analytic.families.statistics import Statistics, Sums
from analytic.spec import Array, Frozen, InputError
from analytic.spec.observations import (
    Conditions,
    Observations,
    numbers,
    require,
    require_conditions,
    require_semidefinite,
    require_symmetric,
)
from analytic.spec.summary import Summary

type Domain = Literal["real", "positive", "whole", "reals", "positives", "matrix"]
type Limit = Literal["zero", "infinity", "power"]
#: For each named prior, such as ``jeffreys``, the values of its ``power`` fields. Its other
#: parameters are at their limits, zero or infinity.
type Named = dict[str, dict[str, float]]
type Data = ArrayLike | Observations | Statistics | Summary
#: A `Summary` as its family reads it.
type Stated = Mapping[str, Any]

FAMILIES: dict[str, type["Family"]] = {}
KNOWN = "known_"
#: The named priors of a location, which is at its limit in both.
FLAT_IS_JEFFREYS: Named = {"flat": {}, "jeffreys": {}}
#: How many axes the values of a domain have, if any.
AXES = {"reals": 1, "positives": 1, "matrix": 2}


def parameter(domain: Domain, limit: Limit | None = None) -> Any:
    """Declare a field and the values that it may take. A matrix is positive definite.

    In an improper prior the field may also reach its `limit`, zero or infinity. A ``power``, such
    as a Gamma's shape, is an exponent in the density, and may then be any number.
    """
    return field(metadata={"domain": domain, "limit": limit})


@dataclass(frozen=True, kw_only=True, eq=False)
class Family(ABC):
    """A belief about the parameters of a likelihood, which data update to another of its kind.

    Fields that start with ``known_`` belong to the likelihood and are never updated.

    Examples
    --------
    >>> from analytic.families import GammaPoisson
    >>> GammaPoisson(shape=2, rate=0.5).update([3, 0, 5]).parameters()
    {'shape': 10.0, 'rate': 3.5}
    """

    #: The name on the command line, prior first. Defining it adds the family to the catalogue.
    name: ClassVar[str]
    #: Valid fields, for help texts and the contract tests.
    example: ClassVar[Mapping[str, Any]]
    #: What may be given with each observation, beside its weight: see `Conditions`.
    conditions: ClassVar[tuple[str, ...]] = ()
    #: The names that a `Summary` of its data may give.
    summaries: ClassVar[tuple[tuple[str, ...], ...]] = ()
    #: The priors that have a name. ``reference`` is ``jeffreys`` unless it is listed.
    named: ClassVar[Named] = {}
    #: Whether an observation is a row of numbers, and whether its numbers are whole.
    multivariate: ClassVar[bool] = False
    discrete: ClassVar[bool] = False
    #: Whether its variable and its observations are angles.
    circular: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            FAMILIES[cls.name] = cls

    def __post_init__(self) -> None:
        self._set_fields(checked_fields(type(self), vars(self)))

    def _set_fields(self, values: Mapping[str, Array]) -> None:
        if len(sizes := {size for value in values.values() for size in value.shape}) > 1:
            raise InputError(f"the parameters of {self.name} differ in size: {sorted(sizes)}")
        vars(self).update({name: v if v.ndim else float(v) for name, v in values.items()})

    @classmethod
    def domains(cls) -> dict[str, Domain]:
        return {entry.name: entry.metadata["domain"] for entry in fields(cls)}

    @classmethod
    def _named(cls, width: int) -> Named:
        """Define this in place of `named` if the priors depend on the length of the vectors."""
        return cls.named

    def parameters(self) -> dict[str, Any]:
        """Return the fields that data update."""
        return {name: getattr(self, name) for name in self.domains() if not name.startswith(KNOWN)}

    def statistics(self, data: Data, **conditions: Unpack[Conditions]) -> Statistics:
        """Return the sufficient statistics of `data`, refusing data that are impossible."""
        if isinstance(data, Statistics | Summary):
            require_conditions(conditions)
            if "weights" in conditions:
                raise InputError("statistics already hold the weights")
            return self._of_summary(data) if isinstance(data, Summary) else data
        seen = self.observations(data, **conditions)
        with within_floats(), np.errstate(over="raise"):
            unweighted = self._summarise(seen)
            return unweighted if seen.weights is None else self._weighted(seen, seen.weights)

    def _of_summary(self, summary: Summary) -> Statistics:
        with within_floats():
            statistics = self._from_summary(self.stated(summary))
        # Any data make the totals 0 or more, unless they are of sines and cosines.
        if isinstance(statistics, Sums) and not self.circular and min(statistics.totals) < 0:
            raise InputError("no data have these statistics")
        return statistics

    def stated(self, summary: Summary) -> Stated:
        """Return the values of `summary`, under the names of one of the family's `summaries`."""
        if not self.summaries:
            raise InputError(f"{self.name} takes no summary")
        vectors = any(np.ndim(value) for value in self.parameters().values())
        stated = summary.read_as(self.summaries, self.width if vectors else None)
        if stated.get("n") == 0 and "censored" not in self.conditions:
            raise InputError("n must be positive")
        if stated.keys() & {"sd", "sd_log", "cov"} and stated["n"] < 1:
            raise InputError("a spread needs an n of at least 1")
        return {name: value if value.ndim else float(value) for name, value in stated.items()}

    def _from_summary(self, stated: Stated) -> Statistics:
        """Define this beside `summaries`. Where they do not determine `log_base`, it is NaN."""
        raise NotImplementedError(f"{type(self).__name__} must define _from_summary")

    def _weighted(self, seen: Observations, weights: Array) -> Statistics:
        """Return the statistics of weighted rows, from unweighted batches.

        The weights are written in binary. The rows that have a digit are one batch, which is scaled
        by that digit's value. So no family has to handle weights itself.
        """
        total: Any = self._summarise(seen.take(slice(0)))
        while weights.any():
            digit = ldexp(0.5, frexp(weights.max())[1])
            batch = weights >= digit
            total += self._summarise(seen.take(batch)).scaled(digit)
            weights = weights - digit * batch
        return cast(Statistics, total)

    def observations(
        self, data: ArrayLike | Observations, **conditions: Unpack[Conditions]
    ) -> Observations:
        """Return `data` in the shape that this family reads."""
        require_conditions(conditions)
        if unknown := conditions.keys() - {*self.conditions, "weights"}:
            raise InputError(f"{self.name} takes no {unknown.pop()}")
        seen = data if isinstance(data, Observations) else Observations.of(data, **conditions)
        width = (self.width,) if self.multivariate else ()
        if not len(seen):
            seen = Observations(np.zeros((0, *width)), **seen.conditions)
        if seen.values.shape[1:] != width:
            needed = f"a row of {self.width} numbers" if width else "one number"
            raise InputError(f"{self.name} needs {needed} for each observation")
        if self.discrete:
            whole = (seen.values >= 0) & (seen.values == np.round(seen.values))
            require(whole, seen.values, "a count must be whole and at least 0")
            require(seen.values <= 2**53, seen.values, "a count must be at most 2**53")
        if seen.weights is not None:
            require(seen.weights >= 0, seen.weights, "a weight must be at least 0")
        return seen

    @property
    def width(self) -> int:
        """The length of the family's vectors, or 1 if it has none."""
        return max(len(np.atleast_1d(getattr(self, name))) for name in self.domains())

    def update(self, data: Data, **conditions: Unpack[Conditions]) -> Self:
        """Return the belief after seeing `data`, given as values or as their statistics."""
        with within_floats():
            return self._updated(self.statistics(data, **conditions))

    def log_evidence(self, data: Data, **conditions: Unpack[Conditions]) -> float:
        """Return log p(data): the change in the log normaliser, plus the likelihood's constant."""
        statistics = self.statistics(data, **conditions)
        if np.isnan(statistics.log_base):
            raise InputError("this summary does not determine the evidence; give the data")
        with within_floats():
            change = self._updated(statistics).log_normaliser() - self.log_normaliser()
            return float(change + statistics.log_base - self._misfit(statistics))

    def _misfit(self, statistics: Any) -> float:
        """Return the sum of squares, halved, that the evidence needs beside the normalisers."""
        return 0.0

    def log_density(self, point: Mapping[str, Any]) -> float:
        """Return the joint log density of the belief at ``{variable: value}``."""
        return float(sum(dist.logpdf(point[name]) for name, dist in self.marginals().items()))

    def interval(self, level: float = 0.95) -> dict[str, tuple[Array, Array]]:
        """Return the equal-tailed credible interval of each variable, entry by entry."""
        return intervals(self.entry_marginals(), level)

    def entry_marginals(self) -> dict[str, Frozen]:
        """Return univariate marginals: of each entry of a vector, or of a matrix's diagonal."""
        return {name: entries_of(dist) for name, dist in self.marginals().items()}

    def predictive(self, **conditions: Unpack[Conditions]) -> Frozen:
        """Return the SciPy distribution of one new observation."""
        require_conditions(conditions)
        return self._predictive(conditions)

    def predictive_entries(self, **conditions: Unpack[Conditions]) -> list[Frozen]:
        """Return the univariate predictive of each number in one new observation."""
        require_conditions(conditions)
        dist = self.predictive(**conditions)
        return each_entry(dist) if self.multivariate else [dist]

    def conditions_of(self, new: Observations) -> Conditions:
        """Return what `predictive` must be told about the first of `new`."""
        return cast(Conditions, {name: v[0] for name, v in new.plain.conditions.items()})

    def log_predictive(self, new: Observations) -> float:
        """Return the log density or mass of `predictive` at the first of `new`."""
        dist = self.predictive(**self.conditions_of(new))
        if new.censored is not None and new.censored[0]:
            return float(dist.logsf(new.values[0]))
        return float((dist.logpmf if self.discrete else dist.logpdf)(new.values[0]))

    @abstractmethod
    def marginals(self) -> dict[str, Frozen]:
        """Return the SciPy distribution of each variable."""

    def _predictive(self, given: Conditions) -> Frozen:
        """Return the predictive. A family defines this, or else `predictive` itself."""
        raise NotImplementedError(f"{type(self).__name__} must define predictive")

    @abstractmethod
    def log_normaliser(self) -> float:
        """Return the log integral of the belief's density kernel."""

    @abstractmethod
    def _summarise(self, seen: Observations) -> Statistics: ...

    @abstractmethod
    def _updated(self, statistics: Any) -> Self: ...


@contextmanager
def within_floats() -> Iterator[None]:
    """Refuse extreme numbers. Python and SciPy raise on them, where NumPy gives an infinity."""
    try:
        yield
    except ArithmeticError:
        raise InputError("these numbers are too large or too small; change their units") from None


def intervals(dists: Mapping[str, Frozen], level: float) -> dict[str, tuple[Array, Array]]:
    if not 0 < level < 1:
        raise InputError(f"an interval's level must be between 0 and 1, not {level}")
    return {name: dist.interval(level) for name, dist in dists.items()}


def checked_fields(
    family: type[Family], given: Mapping[str, ArrayLike], *, improper: bool = False
) -> dict[str, Array]:
    """Return the `given` fields as arrays. Those of an `improper` prior may reach their limits."""
    return {
        entry.name: _checked(
            given[entry.name],
            entry.name.removeprefix(KNOWN),
            entry.metadata["domain"],
            entry.metadata["limit"] if improper else None,
        )
        for entry in fields(family)
        if entry.name in given
    }


def _checked(given: ArrayLike, name: str, domain: Domain, limit: Limit | None) -> Array:
    value, axes = numbers(given, name), AXES.get(domain, 0)
    if value.ndim != axes or not value.size:
        raise InputError(f"{name} must be {('a number', 'a list', 'a matrix')[axes]}")
    if domain == "matrix":
        (require_semidefinite if limit == "zero" else _require_definite)(value, name)
    elif limit == "zero":
        require(value >= 0, value, f"{name} must be at least 0")
    elif domain in ("positive", "positives", "whole") and limit != "power":
        require(value > 0, value, f"{name} must be positive")
    if domain == "positives" and not np.isfinite(sum(value.tolist())):
        raise InputError(f"{name} must have a finite sum")
    if domain == "whole":
        require(value == np.round(value), value, f"{name} must be whole")
    return value


def _require_definite(matrix: Array, name: str) -> None:
    require_symmetric(matrix, name)
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise InputError(f"{name} must be positive definite") from None


def positive_values(seen: Observations) -> Array:
    require(seen.values > 0, seen.values, "each observation must be positive")
    return seen.values
