"""A user's model, whatever language it is written in: all that the checks know of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from analytic.numerics.batches import batches
from analytic.spec import Array
from analytic.spec.density import Density, FreeVariable, Points, as_rows, count_of, take
from validation.core.draws import Sampler
from validation.targets.written import Written

if TYPE_CHECKING:
    from analytic.symbolic.elimination import SymbolicPosterior

type Draw = Callable[[Points, np.random.Generator], Points]
type ValueAndGradient = Callable[[Array], tuple[float, Array]]

# How many scattered points are looked at to learn how a model behaves.
_POINTS_TRIED = 64
# The largest sd of a random step from the start, on the unconstrained scale.
_WIDEST_SCATTER = 3.0
# Steps of all entries together: data may bound each entry on the same side, and random steps would
# then never satisfy all the bounds at once.
_SHIFTS = np.array([2.0, -2, 6, -6, 25, -25])
# The same for a start that says nothing of the scale. exp(300) squared does not yet overflow.
_FAR_SHIFTS = np.array([300.0, -300])
# A correlation matrix's diagonal is a sum, and so is 1 only to within some roundings.
_FIXED_WITHIN_ROUNDINGS = 100


class Observed(ABC):
    """An observed variable: its data, and the distribution of a replicate given the free variables.

    Given those, the data fall into independent *units*: entries, or multivariate rows.
    """

    data: Array
    #: The shape and the support of a replicate.
    variable: FreeVariable
    #: Whether its density is known to integrate to 1: it is not custom or censored.
    normalised: bool
    #: The last axes, which make a unit. None if `log_likelihoods` cannot be had.
    unit_shape: tuple[int, ...] | None
    #: Draws it for each point, as `GenerativeTarget.draws` does.
    _draw: Draw

    @abstractmethod
    def log_likelihoods(self, points: Points, values: Array) -> tuple[Array, Array]:
        """Return each unit's log density of one value for each point, and the size of its terms.

        After the axis of points, the results broadcast to the units.
        """

    def simulate(self, points: Points, entries: Array, rng: np.random.Generator) -> Array | None:
        """Return some entries, counted flat, of a replicate for each point; None if it cannot."""
        parts = (take(points, rows) for rows in batches(count_of(points), self.data.size))
        try:
            return np.vstack([as_rows(self._draw(p, rng))[:, entries] for p in parts], dtype=float)
        except (ArithmeticError, NotImplementedError):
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
    #: How a model in this language shows its observations.
    likelihood_advice = "write the data as observed variables"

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

    @property
    def data(self) -> Mapping[str, Array]:
        """The observed values, or where the language does not tell which they are, all the data."""
        return {name: each.data for name, each in self.observed.items()}

    def log_likelihoods(self, points: Points) -> Points:
        """Return each observation's, for each observed variable that the language tells apart."""
        return {}

    def log_priors(self, points: Points) -> Points:
        """Return each free variable's terms, if the language tells them apart."""
        return {}

    def read_by(self, function: str) -> Collection[str]:
        """Return the variables that a named function may depend on."""
        return self.variables.keys()

    def derived_values(self, points: Points) -> Points:
        """Return the named functions' values at points that give every variable."""
        return {}

    def scatter(self, count: int, rng: np.random.Generator) -> Points:
        """Return about `count` points that are chosen without regard to any claim.

        They are ever wider random steps from the start, then some that shift all entries alike.
        """
        transform = self.transform
        assert transform, "a target without a transform must scatter its own points"
        widths, free = np.linspace(0, _WIDEST_SCATTER, count), {}
        for name, given in transform.start.items():
            # A start on the boundary of its support has no unconstrained value.
            start = np.where(np.isfinite(given), given, 0.0)
            ones, outer = np.ones(start.shape), np.multiply.outer
            random = outer(widths, ones) * rng.normal(size=(count, *start.shape))
            far = outer(_SHIFTS, abs(start)) if self.start_has_scale else outer(_FAR_SHIFTS, ones)
            steps = np.concatenate([random, outer(_SHIFTS, ones), far])
            free[name] = start + steps
            if self.variables[name].discrete:
                # One impossible value would waste the point for all the other variables too.
                free[name] = np.clip(start + steps.round(), *self.variables[name].bounds)
        return transform.constrained(free)

    def _trial_points(self) -> Points:
        """Return scattered points that are the same at every call."""
        return self.scatter(_POINTS_TRIED, np.random.default_rng(0))

    def fixed_entries(self, name: str) -> Array:
        """Flag the entries that a variable's type fixes, such as a Cholesky factor's zeros.

        They are those that its transform never moves, whatever any chain does.
        """
        variable = self.variables[name]
        if variable.support != "other":
            is_one = variable.support == "simplex" and variable.shape[-1] == 1
            return np.full(variable.shape, is_one)
        values = self._trial_points()[name]
        # The furthest points may have overflowed.
        low, high = np.nanquantile(values, [0.1, 0.9], axis=0)
        fixed = high - low <= _FIXED_WITHIN_ROUNDINGS * self.epsilon * np.abs(high)
        # Where nothing moved, there was no transform to learn from.
        return np.asarray(fixed & ~fixed.all())

    def sampler(self, name: str) -> Sampler | None:
        """Return the language's own sampler, if it has one. `name` chooses among several."""
        return None

    @property
    def symbol_names(self) -> Collection[str]:
        """The names that a claim in symbols may have for the data and their lengths."""
        return ()

    @property
    def in_symbols(self) -> "SymbolicPosterior | None":
        """The posterior's formulas, if the language shows its expressions. This loads SymPy."""
        return None

    def unconstrained_gradient(self) -> ValueAndGradient | None:
        """Return a quick function of one vector, if the language can make one.

        The vector has the numbers of `transform` end to end, and the density its Jacobian.
        """
        return None

    def jax_log_density(self) -> Callable[[Any], Any] | None:
        """Return the log density of that vector in JAX, if the language can give it."""
        return None

    def without_barren(self, kept: Collection[str]) -> "Target":
        """Return the model without variables that are known to integrate to 1, except `kept`.

        Those are the unobserved ones that nothing depends on, such as masked observations.
        """
        return self

    def with_barren(self, points: Points, rng: np.random.Generator) -> Points:
        """Add draws of the variables that `without_barren` left out, given those in `points`."""
        return points
