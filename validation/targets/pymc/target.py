"""A PyMC model as a `Target`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import NullTypeGradError
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.blockwise import Blockwise

from analytic.spec import Array
from analytic.spec.density import LogFactor, Point, Points, Transform, count_of
from validation.core.draws import Draws, Run, Sampler
from validation.targets.generative import GenerativeTarget, Refit
from validation.targets.pymc import ancestral, factors, graphs
from validation.targets.pymc.batched import Batched
from validation.targets.pymc.graphs import Tensor, uncompiled
from validation.targets.pymc.interpreter import ONE_THREAD
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.observed import PyMCObserved
from validation.targets.pymc.refits import refit
from validation.targets.pymc.sampler import model_sampler
from validation.targets.pymc.supports import confinement, has_usual_transform
from validation.targets.pymc.transform import compiled_gradient, in_jax, transform_of
from validation.targets.pymc.written import PyMCWritten
from validation.targets.target import Observed, Target, ValueAndGradient

if TYPE_CHECKING:
    from analytic.symbolic.elimination import SymbolicPosterior

# Work is counted in numbers touched. Linear algebra goes point by point, at this much a step.
_LINEAR_ALGEBRA_STEP = 1_000
# Any call of the interpreter, and the work on gradients after which rewriting their graph pays.
_COST_OF_A_CALL, _REPAYS_REWRITING = 30_000, 10_000_000


class PyMCTarget(GenerativeTarget):
    """`model`'s density, Potentials included, wherever its transforms let the sampler go."""

    language, drawable = "PyMC", factors.DRAWABLE
    start_advice = "If they are, give each variable an initval at which they can occur."
    start_has_scale = concurrent = True

    def __init__(self, model: pm.Model | FrozenModel) -> None:
        self._frozen = frozen = model if isinstance(model, FrozenModel) else FrozenModel(model)
        self.model, self.variables = frozen.model, frozen.variables
        self.start = {name: frozen.start[name] for name in self.variables}
        with uncompiled(), frozen.naming_the_unreadable():
            self._factors = factors.factors_of(frozen)
            self._terms = [*map(factors.summed, self._factors.values())]
        self.cost = graphs.size_of_data(self._factors.values()) + sum(
            map(np.size, self.start.values())
        )
        self.overhead = _LINEAR_ALGEBRA_STEP * sum(
            isinstance(n.op, Blockwise) for n in toposort(self._terms)
        )
        self._density = Batched(frozen, lambda: {"total": self._total()}, -np.inf)
        self._density_and_size = Batched(frozen, self._total_and_size, -np.inf)
        self._unrewritten_gradient = Batched(frozen, self._derivatives)
        self._gradient = Batched(frozen, self._lowered_derivatives)
        self._gradient_work = _REPAYS_REWRITING * graphs.has_loop(self._terms)
        self._gradients = cache(self._gradient.restricted)
        functions = {each.name: each for each in self.model.deterministics}
        self._functions = Batched(frozen, partial(frozen.in_slots, functions))
        self._valid_priors = Batched(frozen, self._checks_of_parameters, refused=False)
        self._quickly_drawn = tuple(filter(partial(ancestral.is_quickly_drawn, frozen), self.start))
        self._samplers = cache(partial(ancestral.sampler_of, frozen))
        self._refits = cache(partial(refit, frozen))

    def __reduce__(self) -> tuple[Callable[..., Target], tuple[FrozenModel]]:
        return PyMCTarget, (self._frozen,)

    @cached_property
    def epsilon(self) -> float:
        # A model in single precision has rounded its constants, even if its unknowns are integers.
        types = [rv.dtype for rv in self.model.basic_RVs if rv.dtype.startswith("float")]
        return float(max(np.finfo(name).eps for name in (pytensor.config.floatX, *types)))

    def _total(self) -> Tensor:
        terms = pt.stack(self._terms)
        # Outside a prior's support the likelihood may be NaN, and the density is still zero.
        return pt.switch(pt.eq(terms, -np.inf).any(), -np.inf, terms.sum())

    def _total_and_size(self) -> dict[str, Tensor]:
        return {"total": self._total(), "size": pt.add(*map(graphs.size_of_terms, self._terms))}

    def _derivatives(self) -> dict[str, Tensor]:
        slots = {
            n: slot for n, slot in self._frozen.slots.items() if not self.variables[n].discrete
        }
        total = pt.add(*self._terms)
        try:
            gradient = pytensor.grad(total, [*slots.values()], disconnected_inputs="ignore")
            return dict(zip(slots, gradient, strict=True))
        except (NotImplementedError, NullTypeGradError):
            return {}

    def _lowered_derivatives(self) -> dict[str, Tensor]:
        unrewritten = self._unrewritten_gradient.outputs
        return dict(zip(unrewritten, graphs.lowered(unrewritten.values()), strict=True))

    def log_density(self, points: Points) -> Array:
        return self._density(points)["total"]

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        results = self._density_and_size(points)
        return results["total"], np.abs(results["size"])

    def range_errors(self, points: Points) -> int:
        return self._density.range_errors(points)

    def gradient(self, points: Points) -> Points | None:
        return self.gradient_in(self.variables, points)

    def gradient_in(self, names: Collection[str], points: Points) -> Points | None:
        # The density is rewritten already. Rewriting its gradient too makes that quicker, and keeps
        # a branch that is not taken from giving NaN, but it takes longer than a few calls do.
        self._gradient_work += _COST_OF_A_CALL + count_of(points) * self.cost
        if self._gradient_work < _REPAYS_REWRITING:
            gradient = self._unrewritten_gradient(points)
            if all(np.isfinite(each).all() for each in gradient.values()):
                return gradient or None
        return self._gradients(frozenset(names))(points) or None

    @property
    def factors(self) -> Sequence[LogFactor]:
        return [*self._factors]

    @cached_property
    def transform(self) -> Transform:
        return transform_of(self._frozen)

    @property
    def derived_shapes(self) -> Mapping[str, tuple[int, ...]]:
        return self._functions.shapes

    def read_by(self, function: str) -> Collection[str]:
        used = {*ancestors([self._functions.outputs[function]])}
        return {name for name, slot in self._frozen.slots.items() if slot in used}

    def derived_values(self, points: Points) -> Points:
        return self._functions(points)

    def written(self) -> PyMCWritten:
        return PyMCWritten(self._frozen)

    def coords_of(self, name: str) -> Mapping[str, Sequence[object]]:
        return self._frozen.labels[name]

    @cached_property
    def observed(self) -> Mapping[str, Observed]:
        return {
            rv.name: PyMCObserved(self._frozen, rv, partial(self.draws, (rv.name,)))
            for rv in self.model.observed_RVs
        }

    def sampler(self, name: str) -> Sampler:
        sampler = model_sampler(self.model, name)

        def sample(run: Run) -> Draws:
            with self._frozen.restored():
                return sampler(run)

        return sample

    @property
    def symbol_names(self) -> Collection[str]:
        observed = [rv.name for rv in self.model.observed_RVs]
        named = [*observed, *(each.name for each in self._frozen.data if each.name)]
        return [*named, *(f"n_{name}" for name in named), "n"]

    @cached_property
    def in_symbols(self) -> "SymbolicPosterior | None":
        from validation.targets.pymc.symbolic.model import symbolic_posterior

        return symbolic_posterior(self._frozen, self, self._trial_points())

    def unconstrained_gradient(self) -> ValueAndGradient | None:
        return compiled_gradient(self._frozen)

    def jax_log_density(self) -> Callable[[Any], Any] | None:
        return in_jax(self._frozen)

    def draws(self, names: tuple[str, ...], points: Points, rng: np.random.Generator) -> Points:
        with ONE_THREAD:
            return self._samplers(names)(points, rng)

    @cached_property
    def _reachable(self) -> Batched:
        model, frozen, slots = self.model, self._frozen, self._frozen.all_slots()
        cut = [rv for rv in model.free_RVs if not has_usual_transform(model, rv)]
        flags = {rv.name: confinement(model, rv) for rv in cut}
        return Batched(frozen, partial(frozen.in_slots, flags, slots), False, slots)

    @cached_property
    @uncompiled()
    def _terms_of_any_data(self) -> Batched:
        frozen, slots = self._frozen, self._frozen.all_slots()
        terms = factors.log_terms(self.model, frozen.values(slots))
        for rv in self.model.basic_RVs:
            # PyMC gives the terms of a partly observed vector only together.
            if factors.is_masked(rv) and rv.owner.op.ndim_supp:
                terms[rv.name] = terms[rv.name].sum()
        return Batched(frozen, partial(frozen.in_slots, graphs.as_floats(terms)), -np.inf, slots)

    def ruled_out(self, drawn: Points) -> list[str]:
        with ONE_THREAD:
            return [name for name, reached in self._reachable(drawn).items() if not reached.all()]

    def log_terms(self, points: Points, data: Points) -> Points:
        with ONE_THREAD:
            return self._terms_of_any_data({**points, **data})

    def refit(self, sampler: str) -> Refit:
        def alone(data: Point, run: Run) -> Draws:
            with ONE_THREAD:
                return compiled(data, run)

        with ONE_THREAD:
            compiled = self._refits(sampler)
        return alone

    def data_that_feed_the_model(self) -> str | None:
        return ancestral.data_that_feed(self._frozen)

    def _checks_of_parameters(self) -> dict[str, Tensor]:
        checks = {rv.name: factors.has_valid_parameters(rv) for rv in self.model.free_RVs}
        return self._frozen.in_slots(checks)

    def _without(self, barren: Collection[str]) -> Target:
        return PyMCTarget(self._frozen.without(barren))
