"""A user's model, whatever wrote it."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from analytic.spec.density import Density, Points
from validation.core.draws import Sampler


class Target(Density):
    """A density, and what else its language can do. Checks know a model only as this."""

    #: The language's name, for messages.
    language: str

    @property
    def derived_shapes(self) -> Mapping[str, tuple[int, ...]]:
        """The shape of each named function of the variables, such as a Deterministic."""
        return {}

    def coords_of(self, name: str) -> Mapping[str, Sequence[object]]:
        """Return the name and the labels of each axis of a named function, if it has them."""
        return {}

    @property
    def unnormalised(self) -> Mapping[str, str]:
        """The terms that may not integrate to 1, by name, each with its kind: a "flat prior"."""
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

    def sampler(self, name: str) -> Sampler | None:
        """Return the language's own sampler, if it has one. `name` chooses among several."""
        return None

    def without_idle(self, kept: Collection[str]) -> "Target":
        """Return the model without variables that are known to integrate to 1, except `kept`.

        Those are the unobserved ones that nothing depends on, such as masked observations.
        """
        return self
