"""A user's model, whatever wrote it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from analytic.spec import Array, InputError
from analytic.spec.density import Density, FreeVariable, Points, count_of, joined
from validation.core.draws import Sampler
from validation.targets.scattering import around_start
from validation.targets.simulator import Simulator
from validation.targets.written import Written

_POINTS_TRIED, _MOST_PRIOR_DRAWS = 64, 32
# A correlation matrix's diagonal is a sum, and so is 1 only to within some roundings.
_ROUNDINGS = 100


class Observed(ABC):
    """An observed variable: its data, and the distribution of a replicate given the free variables.

    Given those, the data fall into independent *units*: entries, or multivariate rows.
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
    #: Whether the language starts from the prior's typical values, and not from a fixed origin.
    start_has_scale = False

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
    def observed(self) -> Mapping[str, Observed]:
        """The observed variables, if the language can tell them from the rest of the density."""
        return {}

    def derived_values(self, points: Points) -> Points:
        """Return the named functions' values at points that give every variable."""
        return {}

    def scatter(self, count: int, rng: np.random.Generator) -> Points:
        """Return about `count` points that owe nothing to a claim: from the start and the prior."""
        assert self.transform, "a target without a transform must scatter its own points"
        drawn = self._from_prior(min(count // 2, _MOST_PRIOR_DRAWS), rng)
        steps = count - count_of(drawn) if drawn else count
        around = around_start(
            self.transform, self.variables, steps, rng, start_has_scale=self.start_has_scale
        )
        return joined(around, drawn) if drawn else around

    def _from_prior(self, count: int, rng: np.random.Generator) -> Points | None:
        """Return points with each variable drawn from its prior, as far as that can be done."""
        return None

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
    def barren_leaves(self) -> set[str]:
        """The barren variables without a child; or none, if nothing else would be left."""
        leaves = self.barren(self.parents)
        return leaves if len(leaves) < len(self.variables) else set()

    def without_barren(self, kept: Collection[str]) -> "Target":
        """Return the model without variables that are known to integrate to 1, except `kept`.

        Those are the unobserved ones that nothing depends on, such as masked observations.
        """
        barren = self.barren({*kept, *self._deciding_validity(self.barren(kept) & self.parents)})
        if len(barren) == len(self.variables):
            # A model without data is its own posterior: keep all that has a child, or else all.
            barren = self.barren_leaves
        return self._without(barren) if barren else self

    def with_barren(self, points: Points, rng: np.random.Generator) -> Points:
        """Add draws of the variables that `without_barren` left out, given those in `points`."""
        return points

    def _deciding_validity(self, names: Collection[str]) -> set[str]:
        """Return the variables of which some values give a child impossible parameters.

        That child then takes mass from the variable, which no longer integrates to 1.
        """
        if not names:
            return set()
        points = self.scatter(_POINTS_TRIED, np.random.default_rng(0))
        valid = self._has_valid_priors(points)

        def decides(name: str) -> bool:
            moved = {**points, name: np.broadcast_to(self.start[name], points[name].shape)}
            return not np.array_equal(valid, self._has_valid_priors(moved))

        return set(filter(decides, names))

    # A language that tells the variables' priors apart has barren variables, and gives these two.

    def _has_valid_priors(self, points: Points) -> Array:
        """Flag the points at which every free variable's distribution has possible parameters."""
        raise NotImplementedError

    def _without(self, barren: Collection[str]) -> "Target":
        """Return the model in which each of these priors is replaced by its integral, 1 or 0."""
        raise NotImplementedError
