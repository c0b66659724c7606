"""A NumPyro model as a `Target`."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from analytic.spec import Array, InputError
from analytic.spec.density import LogFactor, Points, Transform
from validation.core.draws import Sampler, from_arrays
from validation.targets.numpyro import ancestral, supports
from validation.targets.numpyro.factors import factors_of, terms_by_site
from validation.targets.numpyro.model import NumPyroModel, Values, batched, is_free
from validation.targets.numpyro.observed import NumPyroObserved
from validation.targets.numpyro.sampler import chains_of
from validation.targets.numpyro.simulator import NumPyroSimulator
from validation.targets.numpyro.transform import NumPyroTransform
from validation.targets.simulator import Simulator
from validation.targets.target import Observed, Target
from validation.targets.written import Program, source_of

_POINTS_TRIED = 64
_SINGLE_PRECISION = (
    "some of the model's numbers are in single precision, so it is checked to only about 6 "
    "digits; pass NumPy arrays, or call numpyro.enable_x64() before making any JAX array"
)


class NumPyroTarget(Target):
    """The sum of the model's sample sites, in double precision whatever JAX is set to.

    The barren variables `left_out` are integrated out of it.
    """

    language, packages = "NumPyro", ("numpyro", "jax")

    def __init__(self, given: NumPyroModel, left_out: Collection[str] = ()) -> None:
        with jax.enable_x64():
            model, rounded = supports.widened(given)
            self._given, self._whole, self._sites = given, model, model.at_origin()
            origin = {n: np.asarray(s["value"]) for n, s in self._sites.items() if is_free(s)}
            if not any(value.size for value in origin.values()):
                raise InputError("the NumPyro model has no unobserved sample site")
            self._declared, self._kinds = supports.declared(model, origin)
            self._model = replace(model, held={name: origin[name] for name in left_out})
            self._observed = [name for name in self._declared if name not in origin]
            self.start = {name: value for name, value in origin.items() if name not in left_out}
            self.variables = {name: self._declared[name] for name in self.start}
            graph = str(jax.make_jaxpr(self._total)(self.start))
        self._single = rounded or bool(re.search(r"\bb?f(16|32)\[", graph))
        self.notes = (_SINGLE_PRECISION,) if self._single else ()
        self.cost = sum(self._declared[name].size for name in (*self.start, *self._observed))
        self._density = batched(self._total, self.cost)
        self._gradient = batched(self._gradient_at, self.cost)
        self._functions = batched(self._deterministics, self.cost)
        self._validity = batched(self._valid_parameters, self.cost)

    def __reduce__(self) -> tuple[Callable[..., Target], tuple[object, ...]]:
        return NumPyroTarget, (self._given, [*self._model.held])

    @property
    def epsilon(self) -> float:
        return float(np.finfo("float32" if self._single else "float64").eps)

    def _total(self, point: Values) -> tuple[Any, Any]:
        terms = terms_by_site(self._model, point).values()
        # Outside a prior's support the likelihood may be NaN, and the density is still zero.
        zero = jnp.array([jnp.any(term == -jnp.inf) for term in terms]).any()
        total = jnp.where(zero, -jnp.inf, sum(map(jnp.sum, terms)))
        return total, sum(jnp.abs(term).sum() for term in terms)

    @np.errstate(invalid="ignore")
    def typed(self, points: Points) -> Points:
        """An integer may serve the model as an index."""
        return {n: np.asarray(points[n]).astype(v.dtype, copy=False) for n, v in self.start.items()}

    def log_density(self, points: Points) -> Array:
        return self.log_density_and_size(points)[0]

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        return self._density(self.typed(points))

    def _gradient_at(self, point: Values) -> Values:
        continuous = {n: value for n, value in point.items() if not self.variables[n].discrete}
        return jax.grad(lambda moved: self._total({**point, **moved})[0])(continuous)

    def gradient(self, points: Points) -> Points | None:
        return self._gradient(self.typed(points)) or None

    @cached_property
    def factors(self) -> Sequence[LogFactor]:
        return factors_of(self._model, self.start, self._kinds, self.cost)

    @cached_property
    def transform(self) -> Transform:
        sites = {name: self._sites[name] for name in self.variables}
        return NumPyroTransform(self._model, sites, self.cost)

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
        seen = {name: self._declared[name].shape for name in self._observed}
        return Program(source_of(self._given.function), seen)

    @cached_property
    def observed(self) -> Mapping[str, Observed]:
        return {
            name: NumPyroObserved(self._model, self._sites[name], variable, self.typed, self.cost)
            for name, variable in self._declared.items()
            if name in self._observed
        }

    def _from_prior(self, count: int, rng: np.random.Generator) -> Points:
        return ancestral.from_prior(self._model, self.variables, count, self.cost, rng)

    def with_barren(self, points: Points, rng: np.random.Generator) -> Points:
        if not (missing := [name for name in self.variables if name not in points]):
            return points
        given = {n: points[n].astype(like.dtype) for n, like in self.start.items() if n in points}
        return {**points, **ancestral.completed(self._model, given, missing, self.cost, rng)}

    def without_barren(self, kept: Collection[str]) -> Target:
        return super().without_barren({*kept, *self._unchecked(self.barren(kept))})

    def _unchecked(self, names: Collection[str]) -> set[str]:
        """Return the variables that have a density even where their parameters are impossible.

        NumPyro does not check them as it samples, and such a density may integrate to anything.
        """
        if not names:
            return set()
        points = self.scatter(_POINTS_TRIED, np.random.default_rng(0))
        valid = self._validity(self.typed(points))
        doubtful = [name for name in names if not valid[name].all()]
        positive = np.isfinite(self.log_density(points)) if doubtful else False
        return {name for name in doubtful if np.any(positive & ~valid[name])}

    def _valid_parameters(self, point: Values) -> Values:
        sites = self._model.at(point)
        return {
            name: supports.valid_parameters(sites[name]) for name in (*point, *self._model.held)
        }

    def _has_valid_priors(self, points: Points) -> Array:
        return np.all([*self._validity(self.typed(points)).values()], axis=0)

    def _without(self, barren: Collection[str]) -> Target:
        return NumPyroTarget(self._given, [*self._model.held, *sorted(barren)])

    def sampler(self, name: str) -> Sampler | None:
        chains = chains_of(self._whole, self._sites)
        return chains and (lambda run: from_arrays(*chains({}, run), run.seed))

    @cached_property
    def simulator(self) -> Simulator:
        start = {**self.start, **self._model.held}
        return NumPyroSimulator(self._whole, self._declared, start, self._kinds, self.barren_leaves)
