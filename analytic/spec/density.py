"""A model seen from outside: its unknowns, and a log density over batches of their values."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Literal

import numpy as np

from analytic.spec.arrays import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: A value for each variable.
type Point = Mapping[str, Array]
#: Many points: each variable's values, behind a first axis that runs over the points.
type Points = Mapping[str, Array]

#: A ``box`` or ``discrete`` variable has entries that each lie between bounds. The last axis of a
#: ``simplex`` adds up to 1, and the last two of a ``covariance`` are positive definite. A
#: ``circle`` has angles from -pi to pi. Of an ``other`` support only the density knows.
type Support = Literal["box", "discrete", "circle", "simplex", "covariance", "other"]


@dataclass(frozen=True, eq=False)
class FreeVariable:
    """An unknown of a model. The density may still be zero on part of the declared support.

    Attributes
    ----------
    low, high
        The declared bounds. They broadcast to `shape`.
    dtype
        The type that values are rounded to before the density sees them.
    coords
        The name and the labels of each axis, if the model gives them.
    atoms
        Values of a continuous variable at which the model gives a mass, and not a density.
    """

    shape: tuple[int, ...] = ()
    support: Support = "box"
    low: Array | float = -np.inf
    high: Array | float = np.inf
    dtype: str = "float64"
    coords: Mapping[str, Sequence[object]] = field(default_factory=dict)
    atoms: tuple[Array, ...] = ()

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def discrete(self) -> bool:
        return self.support == "discrete"

    @property
    def entrywise(self) -> bool:
        """Whether an entry can move on its own, and stay in the declared support."""
        return self.support in ("box", "discrete", "circle")

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        return np.broadcast_to(self.low, self.shape), np.broadcast_to(self.high, self.shape)

    def wrapped(self, values: Array) -> Array:
        """Return angles from -pi to pi, and any other values as they are."""
        if self.support != "circle":
            return values
        with np.errstate(invalid="ignore"):
            return np.where(np.abs(values) > np.pi, (values + np.pi) % (2 * np.pi) - np.pi, values)

    def rounded(self, values: Array) -> Array:
        """Return `values` as the density will see them, but in double precision."""
        if self.discrete:
            return np.round(np.asarray(values, dtype=float))
        with np.errstate(over="ignore"):
            return np.asarray(values, dtype=self.dtype).astype(float, copy=False)


@dataclass(frozen=True, eq=False)
class LogFactor:
    """One factor of a density, in logs: a prior, a likelihood, or a term that the user adds.

    Attributes
    ----------
    reads
        The free variables that it may depend on.
    log_terms
        From points that give those variables to the terms, unsummed, behind the axis of points.
        All the factors' terms add up to the log density. Where one is -inf, others may be NaN.
    variable
        The free variable whose density it is, given the others that it reads; None if it has none.
    irregularity
        Why it may not integrate to 1 over its variable or its data, as in "flat prior".
    entries_read
        Flags the entries of the named variable (columns) that each term (rows) may depend on.
        Both are counted flat. For ``Poisson(theta[group])``, row i flags only ``group[i]``. The
        result is None if the language does not show it.
    """

    name: str
    reads: frozenset[str]
    log_terms: Callable[[Points], Array]
    variable: str | None = None
    irregularity: str | None = None
    entries_read: Callable[[str], "csr_array | None"] = lambda _: None


@dataclass(frozen=True, eq=False)
class Transform:
    """A map from unconstrained parameters onto the variables' supports, over batches of points.

    Each variable has its own unconstrained parameters, in a shape that may differ from its own.
    Their map may depend on earlier variables, as a bound can. A discrete variable is left as it is.
    The map is one to one, except that PyMC's angles and Stan's unit vectors repeat.

    Attributes
    ----------
    start
        The unconstrained point around which the language's sampler starts.
    constrained, unconstrained
        The map, and its inverse at points within the supports.
    log_jacobians
        From unconstrained points to each variable's log Jacobian, given the earlier variables.
    """

    start: Point
    constrained: Callable[[Points], Points]
    unconstrained: Callable[[Points], Points]
    log_jacobians: Callable[[Points], Points]

    def log_jacobian(self, free: Points) -> Array:
        """Return what turns the log density into that of the unconstrained parameters."""
        return sum(self.log_jacobians(free).values(), np.zeros(count_of(free)))


class Density(ABC):
    """log p(variables, data) on the variables' own scales, without Jacobians.

    It is -inf outside the support, and never raises for a point. Values may all be given as floats.
    """

    variables: Mapping[str, FreeVariable]
    #: A point to start from. The density is usually positive there, but need not be.
    start: Point
    #: About how many numbers one point's evaluation touches.
    cost: int = 1
    #: What else a point takes, in the same unit: steps that cannot be done for a batch at once.
    overhead: int = 0
    #: Whether several threads may evaluate it at once, after it has been evaluated in one.
    concurrent: bool = False

    @abstractmethod
    def log_density(self, points: Points) -> Array:
        """Return the log density at each point."""

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        """Also return the total size of the terms that were added, which bounds the rounding."""
        values = self.log_density(points)
        return values, np.abs(values)

    def gradient(self, points: Points) -> Points | None:
        """Return the log density's gradient in each continuous variable, or None if it has none."""
        return None

    def gradient_in(self, names: Collection[str], points: Points) -> Points | None:
        """Return the gradient in at least these variables, which may take less work."""
        return self.gradient(points)

    def further_work(self, logs: Array) -> float:
        """Return the work that these log densities took, beyond the usual `cost` of each."""
        return 0.0

    def range_errors(self, points: Points) -> int | None:
        """Return how many operations overflow or underflow, or None if that cannot be seen.

        Stan and JAX do not show it, so there an overflow is a boundary, as it is to their samplers.
        """
        return None

    @property
    def transform(self) -> Transform | None:
        """The language's own map from unconstrained parameters, if it has one."""
        return None

    @property
    def factors(self) -> Sequence[LogFactor]:
        """The factors that the language shows. If it shows none, the whole density is one."""
        reads, irregularity = frozenset(self.variables), "hand-written density"
        return [LogFactor("density", reads, self.log_density, irregularity=irregularity)]

    def linked_to(self, name: str) -> set[str]:
        """Return the other variables that share a factor with `name`."""
        shared = [factor.reads for factor in self.factors if name in factor.reads]
        return set[str]().union(*shared) - {name}

    @property
    def parents(self) -> set[str]:
        """The free variables on which another free variable is known to depend."""
        priors = [factor for factor in self.factors if factor.variable]
        return {name for prior in priors for name in prior.reads if name != prior.variable}

    @property
    def unnormalised(self) -> Mapping[str, str]:
        """The factors that may not integrate to 1, by name, each with its kind: a "flat prior".

        One that stands in for the priors of some variables is listed under their names.
        """
        factors, kinds = self.factors, dict[str, str]()
        with_prior = {factor.variable for factor in factors}
        for factor in factors:
            if factor.irregularity:
                without_prior = factor.reads - with_prior
                names = [name for name in self.variables if name in without_prior]
                kinds |= dict.fromkeys(names or [factor.name], factor.irregularity)
        return kinds

    def barren(self, kept: Collection[str] = ()) -> set[str]:
        """Return the variables that integrate to 1, given valid parameters, leaving `kept`.

        They are the barren nodes of Shachter (1986), "Evaluating influence diagrams": each has a
        normalised prior, and no descendant that is observed, kept or without such a prior.
        """
        needed, reads = set(kept), dict[str, frozenset[str]]()
        for factor in self.factors:
            if factor.variable and not factor.irregularity:
                reads[factor.variable] = factor.reads.union(reads.get(factor.variable, ()))
            else:
                needed |= factor.reads
        waiting = list(needed)
        while waiting:
            ancestors = reads.get(waiting.pop(), frozenset()) - needed
            needed |= ancestors
            waiting += ancestors
        return (self.variables.keys() & reads.keys()) - needed

    @property
    def epsilon(self) -> float:
        """The relative spacing of the numbers that the density is computed in."""
        types = [variable.dtype for variable in self.variables.values() if not variable.discrete]
        return float(max(np.finfo(name).eps for name in ("float64", *types)))


def count_of(points: Points) -> int:
    return len(next(iter(points.values())))


def take(points: Points, which: Array | slice | int) -> dict[str, Array]:
    """Return some of the points; for an integer, that one `Point`."""
    return {name: values[which] for name, values in points.items()}


def repeated(point: Point, count: int) -> dict[str, Array]:
    """Return a batch of `count` views of one point."""
    return {name: np.broadcast_to(v, (count, *np.shape(v))) for name, v in point.items()}


def joined(*batches: Points) -> dict[str, Array]:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def as_rows(points: Points) -> Array:
    """Return a row for each point, with all its entries end to end."""
    return np.hstack([values.reshape(len(values), -1) for values in points.values()])


def from_rows(rows: Array, variables: Mapping[str, FreeVariable]) -> dict[str, Array]:
    columns = np.split(rows, np.cumsum([variable.size for variable in variables.values()]), axis=1)
    pairs = zip(variables.items(), columns, strict=False)
    return {name: values.reshape(len(rows), *variable.shape) for (name, variable), values in pairs}
