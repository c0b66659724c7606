"""A model as a source of data sets, any of which can stand in for its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np

from analytic.spec import Array, InputError
from analytic.spec.density import FreeVariable, Point, Points
from validation.core.draws import Run


class Simulation(NamedTuple):
    """The free variables from their prior, and the observed ones given those."""

    truth: Point
    data: Point


class LogTerms(NamedTuple):
    """The log prior at each point, and the terms of each observed and each barren variable."""

    prior: Array
    likelihood: Points
    barren: Points


class SampledFit(NamedTuple):
    """Each variable's draws, chain after chain, and how many of them diverged."""

    draws: Points
    divergences: int = 0


type Refit = Callable[[Point, Run], SampledFit]


def cannot_simulate(cause: str) -> InputError:
    return InputError(f"the model cannot be simulated: {cause}")


class Simulator(ABC):
    """It can be pickled with cloudpickle, and called from several threads.

    Attributes
    ----------
    barren
        The free variables that nothing depends on, such as masked observations. The log prior
        leaves them out.
    """

    variables: Mapping[str, FreeVariable]
    barren: Collection[str]

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Simulation:
        """Raise ArithmeticError if this draw cannot be made, and InputError if none can."""

    @abstractmethod
    def log_terms(self, points: Points, data: Points) -> LogTerms:
        """Return the terms at each point, given the data set in the same row of `data`."""

    @abstractmethod
    def sampler(self, name: str) -> Refit:
        """Return the language's own sampler, compiled for any data set. `name` chooses it."""
