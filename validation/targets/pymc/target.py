"""A PyMC model as a `Target`."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import NullTypeGradError
from pytensor.graph.traversal import ancestors
from pytensor.tensor.blockwise import Blockwise

from analytic.numerics.quiet import count_range_errors
from analytic.spec import Array
from analytic.spec.density import LogFactor, Points, Transform, count_of
from validation.core.draws import Sampler
from validation.targets.pymc import ancestral, graphs
from validation.targets.pymc.factors import factors_of, refusing_the_unreadable, validity_terms
from validation.targets.pymc.graphs import NumpyFunction, Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.observed import PyMCObserved
from validation.targets.pymc.sampler import model_sampler
from validation.targets.pymc.simulator import PyMCSimulator
from validation.targets.pymc.transform import PyMCTransform
from validation.targets.pymc.written import PyMCWritten
from validation.targets.simulator import Simulator
from validation.targets.target import Observed, Target

_FEW_POINTS = 4
# The interpreter does linear algebra point by point, and a step takes as long as so many numbers.
_LOOPED = 1_000


class PyMCTarget(Target):
    """`model`'s density, Potentials included, wherever its transforms let the sampler go."""

    language = "PyMC"
    start_advice = "If they are, give each variable an initval at which they can occur."
    start_has_scale = True

    def __init__(self, model: pm.Model | FrozenModel) -> None:
        self._frozen = model if isinstance(model, FrozenModel) else FrozenModel(model)
        self.model, self.variables = self._frozen.model, self._frozen.variables
        self.start = {name: self._frozen.start[name] for name in self.variables}
        self._slots, self._free = self._frozen.slots, [*self._frozen.slots]
        with uncompiled(), refusing_the_unreadable(self._frozen):
            self._factors = factors_of(self._frozen)
            self._terms = [factor.terms.sum() for factor in self._factors]
        sources = [v for v in ancestors(self._terms) if v.owner is None]
        data = [v.get_value(borrow=True) for v in sources if hasattr(v, "get_value")]
        data += [v.data for v in sources if hasattr(v, "data")]
        self.cost = sum(np.size(values) for values in (*data, *self.start.values()))
        owners = {v.owner for v in ancestors(self._terms) if v.owner}
        self.overhead = _LOOPED * sum(isinstance(node.op, Blockwise) for node in owners)

    @cached_property
    def epsilon(self) -> float:
        # A model in single precision has rounded its constants, even if all its unknowns are whole.
        types = [rv.dtype for rv in self.model.basic_RVs if rv.dtype.startswith("float")]
        return float(max(np.finfo(name).eps for name in (pytensor.config.floatX, *types)))

    def _batched(self, outputs: Sequence[Tensor]) -> NumpyFunction:
        with uncompiled():
            return graphs.batched(list(self._slots.values()), outputs)

    @cached_property
    def _total(self) -> Tensor:
        terms = pt.stack(self._terms)
        # Outside a prior's support the likelihood may be NaN, and the density is still zero.
        return pt.switch(pt.eq(terms, -np.inf).any(), -np.inf, terms.sum())

    @cached_property
    def _density(self) -> NumpyFunction:
        return self._batched([self._total])

    @cached_property
    def _density_and_size(self) -> NumpyFunction:
        return self._batched([self._total, pt.add(*map(graphs.size_of_terms, self._terms))])

    @cached_property
    def _continuous(self) -> list[Tensor]:
        return [rv for rv in self._free if not self.variables[rv.name].discrete]

    @cached_property
    def _derivatives(self) -> list[Tensor]:
        slots = [self._slots[rv] for rv in self._continuous]
        try:
            with uncompiled():
                total = pt.add(*self._terms)
                gradient = pytensor.grad(total, slots, disconnected_inputs="ignore")
                return graphs.lowered(gradient) if slots else []
        except (NotImplementedError, NullTypeGradError):
            return []

    @cached_property
    def _gradient(self) -> NumpyFunction:
        return self._batched(self._derivatives)

    @cached_property
    def _gradient_of_few(self) -> NumpyFunction:
        with uncompiled():
            return graphs.looped(list(self._slots.values()), self._derivatives)

    def _run(self, function: NumpyFunction, points: Points, refused: list[Array]) -> list[Array]:
        with refusing_the_unreadable(self._frozen):
            return graphs.in_blocks(function, self._frozen.inputs(points), refused, self.cost)

    def log_density(self, points: Points) -> Array:
        return np.array(self._run(self._density, points, [np.array(-np.inf)])[0])

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        refused = [np.array(-np.inf), np.array(np.inf)]
        values, sizes = map(np.array, self._run(self._density_and_size, points, refused))
        return values, sizes

    def range_errors(self, points: Points) -> int:
        with uncompiled(), suppress(*graphs.REFUSALS):
            function, inputs = self._density, self._frozen.inputs(points)
            return count_range_errors(lambda: function(*inputs))
        return 0

    def gradient(self, points: Points) -> Points | None:
        if not self._derivatives:
            return None
        function = self._gradient if count_of(points) > _FEW_POINTS else self._gradient_of_few
        names = [rv.name for rv in self._continuous]
        refused = [np.full(self.variables[name].shape, np.nan) for name in names]
        return dict(zip(names, self._run(function, points, refused), strict=True))

    @property
    def factors(self) -> Sequence[LogFactor]:
        return self._factors

    @cached_property
    def transform(self) -> Transform:
        with uncompiled():
            return PyMCTransform(self._frozen)

    @cached_property
    def derived_shapes(self) -> Mapping[str, tuple[int, ...]]:
        model = self.model
        start = {rv: self._frozen.at_start(rv) for rv in model.free_RVs}
        if not model.deterministics:
            return {}
        with uncompiled():
            outputs = self._frozen.lowered(graphs.given(model.deterministics, start))
            shapes = graphs.interpret([], [output.shape for output in outputs])()
        names = [variable.name for variable in model.deterministics]
        return {name: tuple(shape.tolist()) for name, shape in zip(names, shapes, strict=True)}

    def written(self) -> PyMCWritten:
        return PyMCWritten(self._frozen)

    def coords_of(self, name: str) -> Mapping[str, Sequence[object]]:
        return self._frozen.labels[name]

    @cached_property
    def observed(self) -> Mapping[str, Observed]:
        return {rv.name: PyMCObserved(self._frozen, rv) for rv in self.model.observed_RVs}

    def derived_values(self, points: Points) -> Points:
        names = [variable.name for variable in self.model.deterministics]
        if not names:
            return {}
        refused = [np.full(self.derived_shapes[name], np.nan) for name in names]
        return dict(zip(names, self._run(self._deterministics, points, refused), strict=True))

    @cached_property
    def _deterministics(self) -> NumpyFunction:
        with uncompiled():
            outputs = self._frozen.lowered(
                graphs.given(self.model.deterministics, self._frozen.values())
            )
        return self._batched(outputs)

    def with_barren(self, points: Points, rng: np.random.Generator) -> Points:
        return ancestral.completed(self._frozen, points, rng)

    def _from_prior(self, count: int, rng: np.random.Generator) -> Points:
        return ancestral.from_prior(self._frozen, count, rng)

    def sampler(self, name: str) -> Sampler:
        return model_sampler(self.model, name)

    @cached_property
    def simulator(self) -> Simulator:
        return PyMCSimulator(self._frozen, self.barren_leaves)

    def _without(self, barren: Collection[str]) -> Target:
        return PyMCTarget(self._frozen.without(barren))

    def _has_valid_priors(self, points: Points) -> Array:
        return self._run(self._validity, points, [np.array(-np.inf)])[0] == 0

    @cached_property
    def _validity(self) -> NumpyFunction:
        with uncompiled():
            terms = validity_terms(self._frozen, self.model.free_RVs)
            return self._batched(self._frozen.lowered([pt.add(*terms)]))
