"""A NumPyro model as a `Target`."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters.partial_eval import dce_jaxpr
from numpyro import prng_key, validation_enabled

from analytic.spec import Array, InputError
from analytic.spec.density import LogFactor, Points, Transform, count_of
from validation.core.draws import Draws, Run, Sampler
from validation.targets.generative import GenerativeTarget, Refit
from validation.targets.numpyro.factors import factors_of, log_terms, program_of
from validation.targets.numpyro.model import NumPyroModel, Values
from validation.targets.numpyro.observed import NumPyroObserved
from validation.targets.numpyro.sampler import sampler_of
from validation.targets.numpyro.supports import Site, drawn, following, moves, valid_parameters
from validation.targets.numpyro.transform import of_a_vector, transform_of
from validation.targets.target import Observed, Target, ValueAndGradient
from validation.targets.written import Written, source_of

_SINGLE_PRECISION = (
    "some of the model's numbers are in single precision, so it is checked to only about 6 "
    "digits; pass NumPy arrays, or call numpyro.enable_x64() before making any JAX array"
)
_CHANGED = (
    "the NumPyro model reads data that have changed since it was checked, so it cannot be sampled "
    "now; give them to from_numpyro as arguments"
)


class NumPyroTarget(GenerativeTarget):
    """The sum of the model's sample sites, in double precision whatever JAX is set to."""

    language, packages = "NumPyro", ("numpyro", "jax")
    concurrent = True

    def __init__(self, model: NumPyroModel) -> None:
        self._model, self.start, self.cost = model, model.start, model.cost
        self.variables = {name: model.declared[name] for name in self.start}
        self._program = program_of(model)
        self._single = model.rounded or bool(re.search(r"\bb?f(16|32)\[", str(self._program)))
        self.notes = (_SINGLE_PRECISION,) if self._single else ()
        self._density, self._gradient = model.batched(self._total), model.batched(self._derivatives)
        self._functions = model.batched(self._deterministics)
        self._valid_priors = model.batched(self._valid_parameters)
        self._terms = model.batched(lambda point, data: log_terms(model, {**point, **data}))
        self._quickly_drawn = tuple(name for name in self.start if name not in model.irregularities)
        self._samplers, self._refit = cache(self._ancestral_sampler), sampler_of(model)

    def __reduce__(self) -> tuple[Callable[..., Target], tuple[NumPyroModel]]:
        return NumPyroTarget, (self._model,)

    @property
    def epsilon(self) -> float:
        return float(np.finfo("float32" if self._single else "float64").eps)

    def _total(self, point: Values) -> tuple[Any, Any]:
        terms = log_terms(self._model, point).values()
        # Outside a prior's support the likelihood may be NaN, and the density is still zero.
        zero = jnp.array([jnp.any(term == -jnp.inf) for term in terms]).any()
        total = jnp.where(zero, -jnp.inf, sum(map(jnp.sum, terms)))
        return total, sum(jnp.abs(term).sum() for term in terms)

    def log_density(self, points: Points) -> Array:
        return self._density(points)[0]

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        return self._density(points)

    def _derivatives(self, point: Values) -> Values:
        continuous = {n: value for n, value in point.items() if not self.variables[n].discrete}
        return jax.grad(lambda moved: self._total({**point, **moved})[0])(continuous)

    def gradient(self, points: Points) -> Points | None:
        return self._gradient(points) or None

    @cached_property
    def factors(self) -> Sequence[LogFactor]:
        return factors_of(self._model, self._program)

    @cached_property
    def transform(self) -> Transform:
        return transform_of(self._model)

    def jax_log_density(self) -> Callable[[Any], Any]:
        return of_a_vector(self._model, self.transform, lambda point: self._total(point)[0])

    def unconstrained_gradient(self) -> ValueAndGradient:
        both = jax.jit(jax.value_and_grad(self.jax_log_density()))

        def call(x: Array) -> tuple[float, Array]:
            with jax.enable_x64():
                value, gradient = both(x)
            return float(value), np.array(gradient)

        return call

    def _deterministics(self, point: Values) -> Values:
        return {n: s["value"] for n, s in self._model.at(point).items() if n in self.derived_shapes}

    @cached_property
    def derived_shapes(self) -> Mapping[str, tuple[int, ...]]:
        sites = self._model.origin
        values = {name: s["value"] for name, s in sites.items() if s["type"] == "deterministic"}
        return {n: np.shape(each) for n, each in values.items() if jax.tree_util.all_leaves([each])}

    def read_by(self, function: str) -> Collection[str]:
        def value(*point: Any) -> Any:
            return self._deterministics(dict(zip(self.start, point, strict=True)))[function]

        with jax.enable_x64():
            program = jax.make_jaxpr(value)(*self.start.values())
        return {*compress(self.start, dce_jaxpr(program, [True])[1])}

    def derived_values(self, points: Points) -> Points:
        return self._functions(points)

    def written(self) -> Written:
        shapes = {name: each.data.shape for name, each in self.observed.items()}
        return Written(source_of(self._model.function), shapes)

    @cached_property
    def observed(self) -> Mapping[str, Observed]:
        model = self._model
        names = [name for name in model.declared if model.origin[name]["is_observed"]]
        return {n: NumPyroObserved(model, n, partial(self.draws, (n,))) for n in names}

    def sampler(self, name: str) -> Sampler | None:
        if not (refit := self._refit):
            return None
        require_unchanged = cache(self._require_unchanged)

        def sample(run: Run) -> Draws:
            require_unchanged()
            return refit({}, run)

        return sample

    def _require_unchanged(self) -> None:
        """Refuse to sample if the function's data have changed since its density was traced."""
        points = self._trial_points()
        then, now = self.log_density(points), self._model.batched(self._total)(points)[0]
        if not np.allclose(then, now, rtol=self.epsilon**0.5, equal_nan=True):
            raise InputError(_CHANGED)

    def refit(self, sampler: str) -> Refit:
        if not self._refit:
            raise InputError("NumPyro has no sampler for this model's discrete variables")
        return self._refit

    def _ancestral_sampler(self, names: Collection[str], alone: bool) -> Callable[..., Points]:
        """Return a function that draws `names`, for batches or for many single points `alone`."""

        def draw(point: Values, seed: Any) -> Values:
            def choose(site: Site) -> Any:
                return drawn(site, prng_key()) if site["name"] in names else point.get(site["name"])

            sites = self._model.sites(choose, seed)
            return {name: sites[name]["value"] for name in names}

        return self._model.batched(draw, often=alone, alone=alone, random=True)

    def draws(self, names: tuple[str, ...], points: Points, rng: np.random.Generator) -> Points:
        seeds = rng.integers(2**63, size=count_of(points))
        given = {name: points[name] for name in self.variables if name not in names}
        return self._samplers(names, len(seeds) == 1)(given, seeds)

    def log_terms(self, points: Points, data: Points) -> Points:
        return self._terms(points, dict(data))

    def data_that_feed_the_model(self) -> str | None:
        """Follow each argument in turn, to the data and to the distributions."""
        model, feeding = self._model, list[str]()
        data = {name: model.origin[name]["value"] for name in self.observed}
        leaves, tree = jax.tree.flatten(model.arguments)

        def look(index: int, stand_in: Any) -> None:
            arguments = tree.unflatten([*leaves[:index], stand_in, *leaves[index + 1 :]])
            own, given = (
                model.at(self.start, arguments),
                model.at({**self.start, **data}, arguments),
            )
            if any(moves(given[name]["fn"]) for name in model.declared):
                feeding.extend(name for name in data if moves(own[name]["value"]))

        for index, leaf in enumerate(leaves):
            if isinstance(leaf, np.ndarray | jax.Array) and leaf.dtype.kind in "biuf":
                # An argument that the model hands to NumPy cannot be followed.
                with suppress(TypeError, IndexError), jax.enable_x64(), validation_enabled(False):
                    following(leaf, partial(look, index))
        if not feeding:
            return None
        return (
            f"the data of {feeding[0]} also feed the model; give it a copy to hold fixed, "
            "or write the dependence with the value that `sample` returns"
        )

    def _valid_parameters(self, point: Values) -> Values:
        sites = self._model.at(point)
        return {name: valid_parameters(sites[name]) for name in (*point, *self._model.held)}

    def without_barren(self, kept: Collection[str]) -> Target:
        return super().without_barren({*kept, *self._unchecked(self.barren(kept))})

    def _unchecked(self, names: Collection[str]) -> set[str]:
        """Return the variables that have a density even where their parameters are impossible.

        NumPyro does not check them as it samples, and such a density may integrate to anything.
        """
        if not names:
            return set()
        points = self._trial_points()
        valid = self._valid_priors(points)
        doubtful = [name for name in names if not valid[name].all()]
        positive = np.isfinite(self.log_density(points)) if doubtful else False
        return {name for name in doubtful if np.any(positive & ~valid[name])}

    def _without(self, barren: Collection[str]) -> Target:
        return NumPyroTarget(self._model.without(barren))
