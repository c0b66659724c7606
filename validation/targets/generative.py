"""A model whose language gives each variable's distribution given its parents: PyMC or NumPyro.

Such a model is a directed graph. Its variables can be drawn in turn (ancestral sampling), and its
barren ones can be integrated out. The logic is here, over a few primitives of each language.
"""

from abc import abstractmethod
from collections.abc import Callable, Collection
from contextlib import suppress

import numpy as np

from analytic.spec import Array, InputError
from analytic.spec.density import Point, Points, count_of, joined, repeated
from validation.core.draws import Draws, Run
from validation.targets.target import Target

#: A sampler that is compiled once, and takes data sets that replace the model's own.
type Refit = Callable[[Point, Run], Draws]

# Each draw takes a pass through the model, and a few show where the prior has its mass.
_MOST_PRIOR_DRAWS = 32


class GenerativeTarget(Target):
    #: The irregularities of factors that a draw may still follow.
    drawable: Collection[str] = ()
    #: The free variables whose draws are worth having among the scattered points.
    _quickly_drawn: tuple[str, ...]
    #: Flags, for each free variable, the points at which its parameters are possible.
    _valid_priors: Callable[[Points], Points]

    @abstractmethod
    def draws(self, names: tuple[str, ...], points: Points, rng: np.random.Generator) -> Points:
        """Draw some variables, free or observed, for each point. It gives the other free ones.

        Raise ArithmeticError if a draw fails, and NotImplementedError if none can be made.
        """

    def ruled_out(self, drawn: Points) -> list[str]:
        """Name the variables whose draws are forbidden by a user's transform, such as an order."""
        return []

    @abstractmethod
    def log_terms(self, points: Points, data: Points) -> Points:
        """Return each variable's terms at each point, given the data set in the same row."""

    def log_likelihoods(self, points: Points) -> Points:
        terms = self.log_terms(points, repeated(self.data, count_of(points)))
        return {name: terms[name] for name, data in self.data.items() if data.size}

    def log_priors(self, points: Points) -> Points:
        terms = self.log_terms(points, repeated(self.data, count_of(points)))
        return {name: terms[name] for name in self.variables}

    @abstractmethod
    def refit(self, sampler: str) -> Refit:
        """Return the language's own sampler. `sampler` chooses among several."""

    @abstractmethod
    def data_that_feed_the_model(self) -> str | None:
        """Say so if some data are both observed and read by a distribution, as lagged data are."""

    @abstractmethod
    def _without(self, barren: Collection[str]) -> Target:
        """Return the model in which each of these priors is replaced by its integral, 1 or 0."""

    def scatter(self, count: int, rng: np.random.Generator) -> Points:
        """Add points from the prior, in which a variable that is not drawn is at its start."""
        from_prior = repeated(self.start, draws := min(count // 2, _MOST_PRIOR_DRAWS))
        # A vague prior can give parameters beyond what can be simulated.
        with suppress(ArithmeticError, NotImplementedError):
            from_prior |= self.draws(self._quickly_drawn, from_prior, rng)
        return joined(super().scatter(count - draws, rng), from_prior)

    @property
    def barren_leaves(self) -> set[str]:
        """The barren variables without a child; or none, if nothing else would be left."""
        leaves = self.barren(self.parents)
        return leaves if len(leaves) < len(self.variables) else set()

    def without_barren(self, kept: Collection[str]) -> Target:
        barren = self.barren({*kept, *self._deciding_validity(self.barren(kept) & self.parents)})
        if len(barren) == len(self.variables):
            # A model without data is its own posterior: keep all that has a child, or else all.
            barren = self.barren_leaves
        return self._without(barren) if barren else self

    def with_barren(self, points: Points, rng: np.random.Generator) -> Points:
        missing = tuple(name for name in self.variables if name not in points)
        try:
            drawn = self.draws(missing, points, rng) if missing else {}
        except NotImplementedError as error:
            raise InputError(str(error)) from error
        return {**points, **{name: drawn[name].astype(float) for name in missing}}

    def _deciding_validity(self, names: Collection[str]) -> set[str]:
        """Return the variables of which some values give a child impossible parameters.

        That child then takes mass from the variable, which no longer integrates to 1.
        """
        if not names:
            return set()
        points = self._trial_points()
        start = repeated(self.start, count_of(points))

        def all_valid(tried: Points) -> Array:
            return np.all([*self._valid_priors(tried).values()], axis=0)

        valid = all_valid(points)
        return {name for name in names if np.any(valid != all_valid({**points, name: start[name]}))}
