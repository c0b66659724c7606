"""A NumPyro model as a `Target`."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import prng_key

from analytic.spec import Array, InputError
from analytic.spec.density import Points
from validation.core.draws import Sampler, from_arrays
from validation.targets.numpyro import supports
from validation.targets.numpyro.model import (
    NumPyroModel,
    Site,
    Values,
    batched,
    constrained,
    drawn,
    is_free,
    log_terms,
)
from validation.targets.numpyro.observed import NumPyroObserved
from validation.targets.numpyro.sampler import chains_of
from validation.targets.numpyro.simulator import NumPyroSimulator
from validation.targets.scattering import shifts_and_widths
from validation.targets.simulator import Simulator
from validation.targets.target import Observed, Target
from validation.targets.written import Program, source_of

_MOST_PRIOR_DRAWS = 32
_SINGLE_PRECISION = (
    "some of the model's numbers are in single precision, so it is checked to only about 6 "
    "digits; pass NumPy arrays, or call numpyro.enable_x64() before making any JAX array"
)


class NumPyroTarget(Target):
    """The sum of the model's sample sites, in double precision whatever JAX is set to."""

    language, packages = "NumPyro", ("numpyro", "jax")

    def __init__(self, given: NumPyroModel) -> None:
        with jax.enable_x64():
            model, rounded = supports.widened(given)
            sites = model.at_origin()
            self.start = {n: np.asarray(s["value"]) for n, s in sites.items() if is_free(s)}
            if not any(value.size for value in self.start.values()):
                raise InputError("the NumPyro model has no unobserved sample site")
            self._given, self._model, self._sites = given, model, sites
            self._declared, self._kinds = supports.declared(model, self.start)
            self.variables = {name: self._declared[name] for name in self.start}
            graph = str(jax.make_jaxpr(self._total)(self.start))
        self._single = rounded or bool(re.search(r"\bb?f(16|32)\[", graph))
        self.notes = (_SINGLE_PRECISION,) if self._single else ()
        self.cost = sum(variable.size for variable in self._declared.values())
        self._density = batched(self._total, self.cost)
        self._slopes = batched(self._slope, self.cost)
        self._functions = batched(self._deterministics, self.cost)
        self._scattered = batched(self._scatter, self.cost, often=False)

    def __reduce__(self) -> tuple[Callable[..., Target], tuple[object, ...]]:
        return NumPyroTarget, (self._given,)

    @property
    def epsilon(self) -> float:
        return float(np.finfo("float32" if self._single else "float64").eps)

    def _total(self, point: Values) -> tuple[Any, Any]:
        sites = [site for site in self._model.at(point).values() if site["type"] == "sample"]
        terms = [log_terms(site, site["value"]) for site in sites]
        # Outside a prior's support the likelihood may be NaN, and the density is still zero.
        dead = jnp.array([jnp.any(term == -jnp.inf) for term in terms]).any()
        total = jnp.where(dead, -jnp.inf, sum(map(jnp.sum, terms)))
        return total, sum(jnp.abs(term).sum() for term in terms)

    @np.errstate(invalid="ignore")
    def typed(self, points: Points) -> Points:
        """A whole number may serve the model as an index."""
        return {n: np.asarray(points[n]).astype(v.dtype, copy=False) for n, v in self.start.items()}

    def log_density(self, points: Points) -> Array:
        return self.log_density_and_size(points)[0]

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        return self._density(self.typed(points))

    def _slope(self, point: Values) -> Values:
        continuous = {n: value for n, value in point.items() if not self.variables[n].whole}
        return jax.grad(lambda moved: self._total({**point, **moved})[0])(continuous)

    def gradient(self, points: Points) -> Points | None:
        return self._slopes(self.typed(points)) or None

    @property
    def unnormalised(self) -> Mapping[str, str]:
        return self._kinds

    def _deterministics(self, point: Values) -> Values:
        return {n: s["value"] for n, s in self._model.at(point).items() if n in self.derived_shapes}

    @cached_property
    def derived_shapes(self) -> Mapping[str, tuple[int, ...]]:
        values = {n: s["value"] for n, s in self._sites.items() if s["type"] == "deterministic"}
        return {
            n: np.shape(value) for n, value in values.items() if jax.tree_util.all_leaves([value])
        }

    def derived_values(self, points: Points) -> Points:
        return self._functions(self.typed(points))

    def written(self) -> Program:
        seen = {n: v.shape for n, v in self._declared.items() if n not in self.variables}
        return Program(source_of(self._given.function), seen)

    @cached_property
    def observed(self) -> Mapping[str, Observed]:
        return {
            name: NumPyroObserved(self._model, self._sites[name], variable, self.typed, self.cost)
            for name, variable in self._declared.items()
            if name not in self.variables
        }

    def _scatter(self, row: Values) -> Values:
        def step(shape: tuple[int, ...]) -> Any:
            return row["shift"] + row["width"] * jax.random.normal(prng_key(), shape)

        def choose(site: Site) -> Any:
            if not is_free(site):
                return None
            value = constrained(site, step)
            # Some distributions have a density, and no way to draw from it.
            with suppress(NotImplementedError):
                if site["name"] not in self._kinds:
                    return jnp.where(row["from_prior"], drawn(site, prng_key()), value)
            return value

        sites = self._model.sites(choose, row["seed"])
        return {name: sites[name]["value"].astype(float) for name in self.variables}

    def scatter(self, count: int, rng: np.random.Generator) -> Points:
        from_prior = min(count // 2, _MOST_PRIOR_DRAWS)
        shift, width = (np.pad(v, (0, from_prior)) for v in shifts_and_widths(count - from_prior))
        rows = {"shift": shift, "width": width, "seed": rng.integers(2**31, size=len(shift))}
        return self._scattered(rows | {"from_prior": np.arange(len(shift))[::-1] < from_prior})

    def sampler(self, name: str) -> Sampler | None:
        chains = chains_of(self._model, self._sites)
        return chains and (lambda run: from_arrays(*chains({}, run), run.seed))

    @cached_property
    def simulator(self) -> Simulator:
        return NumPyroSimulator(self._model, self._declared, self.start, self._kinds)
