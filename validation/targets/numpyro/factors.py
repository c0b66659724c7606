"""The factors of a NumPyro model's density: one for each sample site."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Jaxpr, jaxpr_as_fun
from jax.interpreters.partial_eval import dce_jaxpr

from analytic.spec import Array
from analytic.spec.density import LogFactor, Point, Points
from validation.targets.entries import Pattern, UntraceableError
from validation.targets.numpyro.entries import pattern_of
from validation.targets.numpyro.model import NumPyroModel, Values, batched, log_terms
from validation.targets.numpyro.supports import valid_parameters


def terms_by_site(model: NumPyroModel, point: Values) -> dict[str, Any]:
    """Return each site's log terms. For a variable that is left out, that is its log integral."""
    terms = {}
    for name, site in model.at(point).items():
        if site["type"] == "sample":
            terms[name] = log_terms(site, site["value"])
        if name in model.held:
            # NumPyro computes with some parameters that it calls impossible, such as a rate of 0.
            possible = valid_parameters(site) | jnp.isfinite(terms[name].sum())
            terms[name] = jnp.where(possible, 0.0, -jnp.inf)
    return terms


@dataclass(eq=False)
class NumPyroFactor(LogFactor):
    """`program` computes its terms from the values in `start`, in their order."""

    program: Jaxpr
    start: Point
    cost: int
    name: str
    reads: frozenset[str]
    variable: str | None
    irregularity: str | None

    @cached_property
    def _function(self) -> Callable[[Values], Any]:
        terms = jaxpr_as_fun(self.program)
        return batched(lambda point: terms(*(point[name] for name in self.start))[0], self.cost)

    def log_terms(self, points: Points) -> Array:
        return self._function({n: points[n].astype(like.dtype) for n, like in self.start.items()})

    def entries_read(self, name: str) -> Pattern | None:
        with jax.enable_x64(), suppress(UntraceableError):
            return pattern_of(self.program, [*self.start.values()], [*self.start].index(name))
        return None


def factors_of(
    model: NumPyroModel, start: Point, kinds: Mapping[str, str], cost: int
) -> list[NumPyroFactor]:
    """`start` has the free variables that are not left out, and `kinds` the irregular sites."""
    names = list[str]()

    def all_terms(*values: Any) -> list[Any]:
        terms = terms_by_site(model, dict(zip(start, values, strict=True)))
        names.extend(terms)
        return [*terms.values()]

    with jax.enable_x64():
        program = jax.make_jaxpr(all_terms)(*start.values())
    factors = []
    for name in names:
        # What is left after dead-code elimination is what this site's terms read.
        wanted = [name == each for each in names]
        reads = frozenset(compress(start, dce_jaxpr(program, wanted)[1]))
        own, _ = dce_jaxpr(program, wanted, instantiate=True)
        variable = name if name in start or name in model.held else None
        reads |= {name} & start.keys()
        factors.append(NumPyroFactor(own, start, cost, name, reads, variable, kinds.get(name)))
    return factors
