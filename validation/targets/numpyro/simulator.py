"""Simulates a NumPyro model, and scores it on the data sets that it gives."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
from numpyro import prng_key, validation_enabled

from analytic.spec import InputError
from analytic.spec.density import FreeVariable, Point, Points
from validation.core.draws import Run
from validation.targets.numpyro.model import NumPyroModel, Values, batched, drawn, log_terms
from validation.targets.numpyro.sampler import chains_of
from validation.targets.numpyro.supports import following, moves
from validation.targets.simulator import (
    LogTerms,
    Refit,
    SampledFit,
    Simulation,
    Simulator,
    cannot_simulate,
)


class NumPyroSimulator(Simulator):
    """`declared` has every random variable, and `start` a value for each free one."""

    def __init__(
        self,
        model: NumPyroModel,
        declared: Mapping[str, FreeVariable],
        start: Point,
        irregular: Mapping[str, str],
        barren: Collection[str],
    ) -> None:
        self._model, self._declared, self._start = model, declared, start
        self.variables, self.barren = {name: declared[name] for name in start}, barren
        self._observed = [name for name in declared if name not in start]
        if irregular:
            terms = " or ".join(f"the {kind} {name}" for name, kind in irregular.items())
            raise cannot_simulate(f"no draw follows {terms}; write it as a proper distribution")
        if not self._observed:
            raise cannot_simulate("it has no observed variable")
        with jax.enable_x64(), validation_enabled(False):
            sites = model.at(start)
            self._require_fixed_inputs({name: sites[name]["value"] for name in self._observed})
        self._chains = chains_of(model, sites)
        self._drawn = jax.jit(self._draw)
        self._terms = batched(self._log_terms, sum(v.size for v in declared.values()))

    def __reduce__(self) -> tuple[Callable[..., Simulator], tuple[object, ...]]:
        return NumPyroSimulator, (self._model, self._declared, self._start, {}, self.barren)

    def _require_fixed_inputs(self, data: Values) -> None:
        """An argument that is observed must not also feed a distribution, as lagged data do."""
        leaves, tree = jax.tree.flatten((self._model.args, self._model.kwargs))

        def look(index: int, stand_in: Any) -> None:
            args, kwargs = tree.unflatten([*leaves[:index], stand_in, *leaves[index + 1 :]])
            model = replace(self._model, args=args, kwargs=kwargs)
            own, given = model.at(self._start), model.at({**self._start, **data})
            seen = [name for name in data if moves(own[name]["value"])]
            if seen and any(moves(given[name]["fn"]) for name in self._declared):
                raise cannot_simulate(
                    f"the data of {seen[0]} also feed the model; give it a copy to hold fixed, "
                    "or write the dependence with the value that `sample` returns"
                )

        for index, leaf in enumerate(leaves):
            if isinstance(leaf, np.ndarray | jax.Array) and leaf.dtype.kind in "biuf":
                # An argument that the model hands to NumPy cannot be followed.
                with suppress(TypeError, IndexError):
                    following(leaf, partial(look, index))

    def _draw(self, seed: Any) -> Values:
        sites = self._model.sites(lambda site: drawn(site, prng_key()), seed)
        return {name: sites[name]["value"] for name in self._declared}

    def draw(self, rng: np.random.Generator) -> Simulation:
        try:
            with jax.enable_x64():
                values = self._drawn(rng.integers(2**63))
        except NotImplementedError as error:
            raise cannot_simulate("a variable has no way to draw it") from error
        truth, data = ({n: np.array(values[n]) for n in ns} for ns in (self._start, self._observed))
        return Simulation(truth, data)

    def _log_terms(self, values: Values) -> tuple[Any, Values]:
        sites = self._model.at(values)
        terms = {name: log_terms(sites[name], values[name]) for name in self._declared}
        return sum(terms.pop(name).sum() for name in self._start if name not in self.barren), terms

    def log_terms(self, points: Points, data: Points) -> LogTerms:
        typed = {name: points[name].astype(like.dtype) for name, like in self._start.items()}
        prior, terms = self._terms({**typed, **data})
        likelihood = {name: terms[name] for name in self._observed}
        # In the model's order: that of a set differs from process to process.
        barren = {name: terms[name] for name in self.variables if name in self.barren}
        return LogTerms(prior, likelihood, barren)

    def sampler(self, name: str) -> Refit:
        if not (chains := self._chains):
            raise InputError("NumPyro has no sampler for this model's discrete variables")

        def refit(data: Point, run: Run) -> SampledFit:
            values, stats = chains(data, run)
            draws = {name: np.concatenate(values[name]) for name in self.variables}
            return SampledFit(draws, int(stats["diverging"].sum()))

        return refit
