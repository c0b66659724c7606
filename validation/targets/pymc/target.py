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
from analytic.spec.density import Points, count_of
from validation.core.draws import Sampler
from validation.targets.pymc import graphs
from validation.targets.pymc.ancestral import scatter
from validation.targets.pymc.factors import (
    irregularity,
    is_masked,
    is_normalised,
    log_terms,
    refusing_the_unreadable,
    validity_terms,
)
from validation.targets.pymc.graphs import NumpyFunction, Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.observed import PyMCObserved
from validation.targets.pymc.sampler import model_sampler
from validation.targets.pymc.simulator import PyMCSimulator
from validation.targets.pymc.written import PyMCWritten
from validation.targets.simulator import Simulator
from validation.targets.target import Observed, Target

_FEW_POINTS, _VALIDITY_POINTS = 4, 64
# The interpreter does linear algebra point by point, and a step takes as long as so many numbers.
_LOOPED = 1_000


class PyMCTarget(Target):
    """`model`'s density, Potentials included, wherever its transforms let the sampler go."""

    language = "PyMC"
    start_advice = "If they are, give each variable an initval at which they can occur."

    def __init__(self, model: pm.Model | FrozenModel) -> None:
        self._frozen = model if isinstance(model, FrozenModel) else FrozenModel(model)
        self.model, self.variables = self._frozen.model, self._frozen.variables
        self.start = {name: self._frozen.start[name] for name in self.variables}
        self._slots, self._free = self._frozen.slots, [*self._frozen.slots]
        with uncompiled(), refusing_the_unreadable(self._frozen):
            self._terms = log_terms(self._frozen)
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
        return [rv for rv in self._free if not self.variables[rv.name].whole]

    @cached_property
    def _slopes(self) -> list[Tensor]:
        slots = [self._slots[rv] for rv in self._continuous]
        try:
            with uncompiled():
                slopes = pytensor.grad(pt.add(*self._terms), slots, disconnected_inputs="ignore")
                return graphs.lowered(slopes) if slots else []
        except (NotImplementedError, NullTypeGradError):
            return []

    @cached_property
    def _gradient(self) -> NumpyFunction:
        return self._batched(self._slopes)

    @cached_property
    def _gradient_of_few(self) -> NumpyFunction:
        with uncompiled():
            return graphs.looped(list(self._slots.values()), self._slopes)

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
        if not self._slopes:
            return None
        function = self._gradient if count_of(points) > _FEW_POINTS else self._gradient_of_few
        names = [rv.name for rv in self._continuous]
        refused = [np.full(self.variables[name].shape, np.nan) for name in names]
        return dict(zip(names, self._run(function, points, refused), strict=True))

    @cached_property
    def _read_by_terms(self) -> list[set[str]]:
        names = {slot: rv.name for rv, slot in self._slots.items()}
        return [{names[v] for v in ancestors([term]) if v in names} for term in self._terms]

    def linked_to(self, name: str) -> set[str]:
        return set().union(*(read for read in self._read_by_terms if name in read)) - {name}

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

    @property
    def unnormalised(self) -> Mapping[str, str]:
        variables = [*self._free, *self.model.observed_RVs]
        kinds = {rv.name: kind for rv in variables if (kind := irregularity(self.model, rv))}
        return kinds | {potential.name: "Potential" for potential in self.model.potentials}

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

    def with_idle(self, points: Points, rng: np.random.Generator) -> Points:
        idle = [rv for rv in self._free if rv.name not in points]
        known = [rv for rv in self._free if rv.name in points]
        if not idle:
            return points
        with uncompiled():
            values = {rv: value for rv, value in self._frozen.values().items() if rv not in idle}
            drawn = self._frozen.lowered(graphs.given(idle, values))
            draw = graphs.drawing([self._slots[rv] for rv in known], drawn)
            rows = zip(*(points[rv.name].astype(rv.dtype) for rv in known), strict=True)
            draws = [draw(rng, *map(np.asarray, row)) for row in rows]
        columns = zip(idle, zip(*draws, strict=True), strict=True)
        return {**points, **{rv.name: np.array(column, dtype=float) for rv, column in columns}}

    def scatter(self, count: int, rng: np.random.Generator) -> Points:
        return scatter(self._frozen, count, rng)

    def sampler(self, name: str) -> Sampler:
        return model_sampler(self.model, name)

    @cached_property
    def simulator(self) -> Simulator:
        childless = self._barren(self.parents)
        return PyMCSimulator(self._frozen, set() if childless >= {*self.variables} else childless)

    def without_idle(self, kept: Collection[str]) -> Target:
        parents = self._barren(kept) & self.parents & self.variables.keys()
        idle = self._barren({*kept, *filter(self._decides_validity, sorted(parents))})
        if idle.issuperset(self.variables):
            # A model without data is its own posterior: keep all that has a child, or else all.
            idle = self._barren(self.parents) if self.parents else set()
        return self if idle.isdisjoint(self.variables) else PyMCTarget(self._frozen.without(idle))

    @cached_property
    def parents(self) -> set[str]:
        free = self.model.free_RVs
        read = set(ancestors([parent for rv in free for parent in rv.owner.inputs]))
        return {rv.name for rv in free if rv in read}

    def _barren(self, kept: Collection[str]) -> set[str]:
        """Return the normalised variables with no descendant that is observed or `kept`."""
        model = self.model
        busy = [rv for rv in self._free if rv.name in kept or not is_normalised(model, rv)]
        # The observed part of a vector has no density of its own.
        busy += [rv for rv in self._free if is_masked(rv) and rv.owner.op.ndim_supp]
        needed = set(ancestors([*busy, *model.observed_RVs, *model.potentials]))
        return {rv.name for rv in model.free_RVs if rv not in needed}

    def _decides_validity(self, name: str) -> bool:
        """Whether some values of a variable give a child impossible parameters, and others not.

        That child then takes mass from the variable, which no longer integrates to 1.
        """
        validity, points = self._validity
        moved = {**points, name: np.broadcast_to(self.start[name], points[name].shape)}
        refused = [np.array(-np.inf)]
        before, after = (self._run(validity, at, refused)[0] for at in (points, moved))
        return not np.array_equal(before, after)

    @cached_property
    def _validity(self) -> tuple[NumpyFunction, Points]:
        with uncompiled():
            terms = validity_terms(self._frozen, self.model.free_RVs)
            function = self._batched(self._frozen.lowered([pt.add(*terms)]))
        return function, self.scatter(_VALIDITY_POINTS, np.random.default_rng(0))
