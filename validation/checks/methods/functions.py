"""The marginals of a model's named functions, and of any that a user asks about."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from analytic.derivation.functions.marginals import FunctionMarginal, function_marginals
from analytic.derivation.posterior import JointPosterior
from analytic.spec import Array, InputError, unknown_name
from analytic.spec.density import Points, count_of, repeated, take
from validation.targets.target import Target

#: The effort for one function that a user asks about, and for all the named functions together.
EFFORT_OF_A_QUESTION, _EFFORT_OF_ALL = 1e9, 2e8
# A question is answered to this share of the tolerance.
_OF_THE_TOLERANCE = 0.1
# The effort of drawing the barren variables at one point.
_SIMULATION = 5_000
# About so many draws show whether a user's function treats a batch correctly.
_TRIED = 64


class Batch(Mapping[str, Array]):
    """Points of the solved variables, with what follows from them worked out when it is read."""

    def __init__(
        self, target: Target, core: JointPosterior, points: Points, rng: np.random.Generator
    ) -> None:
        self._target, self._core, self._points, self._rng = target, core, points, rng
        #: Whether any barren variable was drawn.
        self.simulated = False

    @cached_property
    def _complete(self) -> Points:
        self.simulated = self._points.keys() != self._target.variables.keys()
        return self._target.with_barren(self._points, self._rng)

    @cached_property
    def _functions(self) -> Points:
        filled = repeated(self._target.start, count_of(self._points)) | dict(self._points)
        return self._target.derived_values(filled)

    def __getitem__(self, name: str) -> Array:
        target = self._target
        if name not in (known := [*self]):
            if name in target.variables or name in target.derived_shapes:
                raise InputError(f"{name!r} was not solved, since the result is partial")
            raise unknown_name("variable", name, known)
        if name in target.variables:
            values = (self._points if name in self._points else self._complete)[name]
            return values.astype(int) if target.variables[name].discrete else values
        if name in reading_barren(target, self._core):
            return target.derived_values(self._complete)[name]
        return self._functions[name]

    def __contains__(self, name: object) -> bool:
        return name in [*self]

    def __iter__(self) -> Iterator[str]:
        whole = [*self._target.variables, *self._target.derived_shapes]
        return iter(self._core.groups_of if self._core.unsolved else whole)

    def __len__(self) -> int:
        return sum(1 for _ in self)


@lru_cache(maxsize=1)
def reading_barren(target: Target, core: JointPosterior) -> Collection[str]:
    """Return the named functions that read a variable which `core` leaves out."""
    barren = target.variables.keys() - core.model.variables.keys()
    return {n for n in target.derived_shapes if barren and not barren.isdisjoint(target.read_by(n))}


def named_marginals(
    target: Target, core: JointPosterior, *, sampling: bool = True
) -> dict[str, FunctionMarginal]:
    """Return the named functions' marginals; without `sampling`, only those that are exact."""
    random, rng = reading_barren(target, core), np.random.default_rng(0)
    settings = core.whole.effort

    def fixed(points: Points) -> Points:
        values = target.derived_values(repeated(target.start, count_of(points)) | dict(points))
        return {name: each for name, each in values.items() if name not in random}

    def simulated(points: Points) -> Points:
        values = target.derived_values(target.with_barren(points, rng))
        return {name: values[name] for name in random}

    limits = settings.tolerance, settings.scale * _EFFORT_OF_ALL * sampling
    found = function_marginals(core, fixed, *limits)
    if random and sampling:
        found |= function_marginals(core, simulated, *limits, random=True, cost=_SIMULATION)
    return {name: found[name] for name in target.derived_shapes if name in found}


def marginal_of(
    target: Target, core: JointPosterior, function: Callable[[Mapping[str, Array]], Any]
) -> FunctionMarginal:
    """Return the marginal of a user's function, which maps a `Batch` to a value for each point."""
    rng, settings = np.random.default_rng(0), core.whole.effort

    def values(points: Points, batch: Batch | None = None) -> Points:
        result, count = (
            np.asarray(function(batch or Batch(target, core, points, rng))),
            count_of(points),
        )
        if result.dtype.kind not in "biuf" or result.shape[:1] != (count,):
            raise InputError(
                f"the function must return numbers with a first axis of {count:,}, one for each "
                f"draw in its batch, and not {result.dtype} of shape {result.shape}"
            )
        return {"": result}

    first = core.draw(_TRIED + 3, rng)
    whole = values(first, tried := Batch(target, core, first, rng))[""]
    if not whole.size:
        raise InputError("the function returns no numbers")
    some = whole if tried.simulated else values(take(first, slice(_TRIED // 2)))[""]
    if not np.allclose(some, whole[: len(some)], equal_nan=True):
        raise InputError("the function mixes the draws of its batch, which are on the first axis")
    limits = _OF_THE_TOLERANCE * settings.tolerance, settings.scale * EFFORT_OF_A_QUESTION
    found = function_marginals(
        core, values, *limits, random=tried.simulated, cost=_SIMULATION * tried.simulated
    )
    if not found:
        raise InputError("the function is undefined or infinite where the posterior has mass")
    return found[""]
