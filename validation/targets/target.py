"""A user's model, whatever wrote it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from analytic.spec import Array, InputError
from analytic.spec.density import Density, FreeVariable, Points
from validation.core.draws import Sampler
from validation.targets.simulator import Simulator
from validation.targets.written import Written

_POINTS_TRIED = 64
# A correlation matrix's diagonal is a sum, and so is 1 only to within some roundings.
_ROUNDINGS = 100


class Observed(ABC):
    """An observed variable: its data, and the law of a replicate given the free variables.

    Given those, the data fall into independent *units*: entries, or rows of a multivariate law.
    """

    data: Array
    #: Whether its density is known to integrate to 1: it is not custom or censored.
    normalised = False

    @property
    @abstractmethod
    def variable(self) -> FreeVariable:
        """The shape and the support of a replicate."""

    @property
    def unit_shape(self) -> tuple[int, ...] | None:
        """The last axes, which make a unit. None if `log_likelihoods` cannot be had."""
        return None

    def log_likelihoods(self, points: Points, values: Array) -> tuple[Array, Array]:
        """Return each unit's log density of one value for each point, and the size of its terms.

        After the axis of points, the results broadcast to the units.
        """
        raise NotImplementedError

    def simulate(self, points: Points, entries: Array, rng: np.random.Generator) -> Array | None:
        """Return some entries, counted flat, of a replicate for each point; None if it cannot."""
        return None


class Target(Density):
    """A density, and what else its language can do. Checks know a model only as this."""

    #: The language's name, for messages.
    language: str
    #: The libraries whose versions a result should record, besides the usual ones.
    packages: tuple[str, ...] = ()
    #: What a reader should know of how the model was read.
    notes: tuple[str, ...] = ()
    #: What to do if the data are possible, and yet no point with any density was found.
    start_advice = "If they are, declare bounds within which they can occur."

    @property
    def derived_shapes(self) -> Mapping[str, tuple[int, ...]]:
        """The shape of each named function of the variables, such as a Deterministic."""
        return {}

    def written(self) -> Written:
        """Return the model as formulas, for a report. They are worked out only when read."""
        return Written()

    def coords_of(self, name: str) -> Mapping[str, Sequence[object]]:
        """Return the name and the labels of each axis of a named function, if it has them."""
        return {}

    @property
    def unnormalised(self) -> Mapping[str, str]:
        """The terms that may not integrate to 1, by name, each with its kind: a "flat prior"."""
        return {}

    @property
    def observed(self) -> Mapping[str, Observed]:
        """The observed variables, if the language can tell them from the rest of the density."""
        return {}

    def derived_values(self, points: Points) -> Points:
        """Return the named functions' values at points that give every variable."""
        return {}

    def with_idle(self, points: Points, rng: np.random.Generator) -> Points:
        """Add draws of the variables that `without_idle` left out, given those in `points`."""
        return points

    @abstractmethod
    def scatter(self, count: int, rng: np.random.Generator) -> Points:
        """Return about `count` points that owe nothing to a claim: from the start and the prior."""

    def fixed_entries(self, name: str) -> Array:
        """Flag the entries that a variable's type fixes, such as a Cholesky factor's zeros.

        They are those that its transform never moves, whatever any chain does.
        """
        variable = self.variables[name]
        if variable.support != "other":
            is_one = variable.support == "simplex" and variable.shape[-1] == 1
            return np.full(variable.shape, is_one)
        values = self.scatter(_POINTS_TRIED, np.random.default_rng(0))[name]
        # The furthest points may have overflowed.
        low, high = np.nanquantile(values, [0.1, 0.9], axis=0)
        fixed = high - low <= _ROUNDINGS * self.epsilon * np.abs(high)
        # Where nothing moved, there was no transform to learn from.
        return np.asarray(fixed & ~fixed.all())

    def sampler(self, name: str) -> Sampler | None:
        """Return the language's own sampler, if it has one. `name` chooses among several."""
        return None

    @property
    def simulator(self) -> Simulator:
        """The model as a source of data sets. If it is none, an InputError gives the cause."""
        raise InputError(f"a {self.language} model cannot be simulated")

    @property
    def parents(self) -> Collection[str]:
        """The free variables on which another free variable is known to depend."""
        return ()

    def without_idle(self, kept: Collection[str]) -> "Target":
        """Return the model without variables that are known to integrate to 1, except `kept`.

        Those are the unobserved ones that nothing depends on, such as masked observations.
        """
        return self
