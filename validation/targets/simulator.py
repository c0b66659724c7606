"""A model as a source of data sets, any of which can stand in for its own."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from analytic.spec import Array, InputError
from analytic.spec.density import Point, Points, repeated
from validation.core.draws import Run
from validation.targets.generative import GenerativeTarget
from validation.targets.target import Target

# Enough for an ordered vector of six entries, of whose draws one in 6! = 720 is accepted.
_MOST_REJECTIONS = 10_000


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


class Simulator:
    """Draws parameters and data from a model's prior, and refits the model to such data.

    It can be pickled with cloudpickle, and called from several threads.

    Attributes
    ----------
    barren
        The free variables that nothing depends on, such as masked observations. The log prior
        leaves them out.
    """

    def __init__(self, target: Target) -> None:
        if not isinstance(target, GenerativeTarget):
            raise InputError(f"a {target.language} model cannot be simulated")
        if obstacle := _obstacle(target):
            raise _cannot_simulate(obstacle)
        self._target, self.variables, self.barren = target, target.variables, target.barren_leaves
        self._start = repeated(target.start, 1)

    def draw(self, rng: np.random.Generator) -> Simulation:
        """Raise ArithmeticError if this draw cannot be made, and InputError if none can."""
        target = self._target
        # A transform of the user's cuts the joint density, as rejection does.
        for _ in range(_MOST_REJECTIONS):
            try:
                drawn = target.draws((*self.variables, *target.observed), self._start, rng)
            except NotImplementedError as error:
                raise _cannot_simulate(str(error)) from error
            if not (cut := ", ".join(target.ruled_out(drawn))):
                truth = {name: drawn[name][0, ...] for name in self.variables}
                return Simulation(truth, {name: drawn[name][0, ...] for name in target.observed})
        raise _cannot_simulate(f"the transform of {cut} rules out nearly all of the prior's draws")

    def log_terms(self, points: Points, data: Points) -> LogTerms:
        """Return the terms at each point, given the data set in the same row of `data`."""
        terms = self._target.log_terms(points, data)
        priors = [terms[name] for name in self.variables if name not in self.barren]
        with np.errstate(all="ignore"):
            prior = np.sum([each.sum(axis=tuple(range(1, each.ndim))) for each in priors], axis=0)
        # In the model's order: that of a set differs from process to process.
        barren = {name: terms[name] for name in self.variables if name in self.barren}
        return LogTerms(prior, {name: terms[name] for name in self._target.observed}, barren)

    def sampler(self, name: str) -> Callable[[Point, Run], SampledFit]:
        """Return the language's own sampler, compiled for any data set. `name` chooses it."""
        refit = self._target.refit(name)

        def fit(data: Point, run: Run) -> SampledFit:
            chains = refit(data, run)
            draws = {each: np.concatenate(chains.values[each]) for each in self.variables}
            return SampledFit(draws, int(chains.stats["diverging"].sum()))

        return fit


def _cannot_simulate(cause: str) -> InputError:
    return InputError(f"the model cannot be simulated: {cause}")


def _obstacle(target: GenerativeTarget) -> str | None:
    """Say why drawing the variables in turn would not follow the model's density."""
    kinds = {each.name: each.irregularity for each in target.factors if each.irregularity}
    if flat := [name for name, kind in kinds.items() if kind == "flat prior"]:
        return f"the prior of {', '.join(flat)} is flat or improper; give it a proper one"
    if terms := [f"the {kind} {n}" for n, kind in kinds.items() if kind not in target.drawable]:
        return f"no draw follows {' or '.join(terms)}; write it as a proper distribution"
    if not target.observed:
        return "it has no observed variable"
    return target.data_that_feed_the_model()
