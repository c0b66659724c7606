"""A PyMC model as a `Target`."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.basic import conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.gradient import NullTypeGradError
from pytensor.graph.traversal import ancestors
from pytensor.scan.op import Scan
from pytensor.tensor.blockwise import Blockwise

from analytic.spec import Array, InputError
from analytic.spec.density import Points, count_of, joined, repeated, take
from validation.core.draws import Sampler
from validation.targets import pymc_graphs as graphs
from validation.targets.pymc_graphs import NumpyFunction, Tensor, uncompiled
from validation.targets.pymc_observed import PyMCObserved
from validation.targets.pymc_supports import (
    confinement,
    coords_of,
    free_variable,
    has_usual_transform,
    valid_parameters,
)
from validation.targets.samplers import model_sampler
from validation.targets.target import Observed, Target

# Numbers in one call's arrays: few enough to stay in the processor's cache.
_BLOCK = 2**19
_FEW_POINTS = 4
# How a graph refuses a point: an index out of range, a singular matrix or a failed assertion.
_REFUSALS = (ArithmeticError, AssertionError, IndexError, ValueError)
# In the sampler's own, unconstrained units.
_WIDEST_SCATTER = 3.0
_SHIFTS = (2, -2, 6, -6, 25, -25)
_MOST_PRIOR_DRAWS = 32
# The interpreter does linear algebra point by point, and a step takes as long as so many numbers.
_LOOPED = 1_000
_FLAT = pm.Flat | pm.HalfFlat | pm.ICAR


class PyMCTarget(Target):
    """`model`'s density, Potentials included, wherever its transforms let the sampler go."""

    language = "PyMC"

    def __init__(self, model: pm.Model, left_out: Collection[str] = ()) -> None:
        if not model.free_RVs:
            raise InputError("the model has no free variable")
        self.model = model
        self._free = [rv for rv in model.free_RVs if rv.name not in left_out]
        # Graphs are built when first needed, by when `pm.set_data` may have changed the model.
        observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
        self._data = graphs.data_now(
            [*model.basic_RVs, *model.potentials, *model.deterministics, *observed]
        )
        self._labels = {v.name: coords_of(model, v.name, v.ndim) for v in model.deterministics}
        with uncompiled():
            try:
                start = model.initial_point(random_seed=0)
            except (TypeError, NotImplementedError, *_REFUSALS) as error:
                raise InputError(f"PyMC finds no starting point for the model: {error}") from error
            self._free_start = [np.asarray(start[value.name]) for value in model.value_vars]
            self._every_start = take(self._constrained([v[None] for v in self._free_start]), 0)
            self.start = {rv.name: self._every_start[rv.name] for rv in self._free}
            self.variables = {
                rv.name: free_variable(model, rv, self.start[rv.name].shape) for rv in self._free
            }
            self._slots = {
                rv: pt.tensor(dtype=rv.dtype, shape=self.start[rv.name].shape) for rv in self._free
            }
            self._terms = self._log_terms()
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

    def _lowered(self, outputs: Sequence[Tensor]) -> list[Tensor]:
        """Return plain tensor operations on the data as they were when this target was made."""
        return graphs.lowered(graphs.given(outputs, self._data))

    def _values(self) -> dict[Tensor, Tensor]:
        """Return what stands in for each random variable: a slot, or its data."""
        values = {rv: rv.type.filter_variable(slot) for rv, slot in self._slots.items()}
        return values | {rv: self.model.rvs_to_values[rv] for rv in self.model.observed_RVs}

    def _log_terms(self) -> list[Tensor]:
        """Return each variable's and each Potential's log density, then the confinements."""
        model = self.model
        observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
        used = ancestors([*model.basic_RVs, *model.potentials, *observed])
        if any("Minibatch" in type(v.owner.op).__name__ for v in used if v.owner):
            raise InputError("with pm.Minibatch or total_size the density is random; use all data")
        # PyMC wants a variable of its own for each value, not an expression.
        stand_ins = {rv: rv.type(name=rv.name) for rv in self._free}
        values = self._values() | stand_ins
        # PyMC gives the terms of a partly observed variable only together.
        masked = {rv: rv.type() for rv in model.free_RVs if rv not in values and _is_masked(rv)}
        logps = conditional_logp(values | masked, warn_rvs=False)
        logps = {value: term for value, term in logps.items() if value not in masked.values()}
        extra = [*model.potentials, *(t for rv in self._free for t in confinement(model, rv))]
        extra += [valid_parameters(rv) for rv in model.free_RVs if rv not in stand_ins | masked]
        terms = [*logps.values(), *replace_rvs_by_values(extra, rvs_to_values=values)]
        slots = self._values()
        fillers = {
            value: value.type.filter_variable(self._every_start[rv.name].astype(rv.dtype))
            for rv, value in masked.items()
        }
        terms = graphs.given(terms, fillers | {stand_ins[rv]: slots[rv] for rv in self._free})
        if graphs.generators(terms):
            raise InputError("the model's density is random, as pm.Simulator's is")
        totals = [term.astype("float64").sum() for term in self._lowered(terms)]
        return graphs.folded([*self._slots.values()], totals)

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
        """Call `function` block by block. A point at which it raises gets the values `refused`."""
        count = count_of(points)
        step = max(1, _BLOCK // self.cost)
        if 0 < count <= step:
            try:
                with uncompiled():
                    return function(*(points[rv.name].astype(rv.dtype) for rv in self._free))
            except _REFUSALS:
                step = count // 2
        if count == 0 or step == 0:
            return [np.broadcast_to(value, (count, *value.shape)) for value in refused]
        blocks = [take(points, slice(first, first + step)) for first in range(0, count, step)]
        results = [self._run(function, block, refused) for block in blocks]
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]

    def log_density(self, points: Points) -> Array:
        return np.array(self._run(self._density, points, [np.array(-np.inf)])[0])

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        refused = [np.array(-np.inf), np.array(np.inf)]
        values, sizes = map(np.array, self._run(self._density_and_size, points, refused))
        return values, sizes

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
        start = {
            rv: rv.type.filter_variable(self._every_start[rv.name].astype(rv.dtype))
            for rv in model.free_RVs
        }
        if not model.deterministics:
            return {}
        with uncompiled():
            outputs = self._lowered(graphs.given(model.deterministics, start))
            shapes = graphs.interpret([], [output.shape for output in outputs])()
        names = [variable.name for variable in model.deterministics]
        return {name: tuple(shape.tolist()) for name, shape in zip(names, shapes, strict=True)}

    def coords_of(self, name: str) -> Mapping[str, Sequence[object]]:
        return self._labels[name]

    @property
    def unnormalised(self) -> Mapping[str, str]:
        kinds = {
            rv.name: "flat prior" if isinstance(rv.owner.op, _FLAT) else "custom prior or transform"
            for rv in self._free
            if not self._normalised(rv)
        }
        return kinds | {potential.name: "Potential" for potential in self.model.potentials}

    @cached_property
    def observed(self) -> Mapping[str, Observed]:
        return {
            rv.name: PyMCObserved(
                self.model, rv, self._slots, self._values(), normalised=self._normalised(rv)
            )
            for rv in self.model.observed_RVs
        }

    def derived_values(self, points: Points) -> Points:
        names = [variable.name for variable in self.model.deterministics]
        if not names:
            return {}
        refused = [np.full(self.derived_shapes[name], np.nan) for name in names]
        return dict(zip(names, self._run(self._deterministics, points, refused), strict=True))

    @cached_property
    def _deterministics(self) -> NumpyFunction:
        with uncompiled():
            outputs = self._lowered(graphs.given(self.model.deterministics, self._values()))
        return self._batched(outputs)

    def with_idle(self, points: Points, rng: np.random.Generator) -> Points:
        idle = [rv for rv in self._free if rv.name not in points]
        known = [rv for rv in self._free if rv.name in points]
        if not idle:
            return points
        with uncompiled():
            values = {rv: value for rv, value in self._values().items() if rv not in idle}
            drawn = self._lowered(graphs.given(idle, values))
            draw = graphs.drawing([self._slots[rv] for rv in known], drawn)
            rows = zip(*(points[rv.name].astype(rv.dtype) for rv in known), strict=True)
            draws = [draw(rng, *map(np.asarray, row)) for row in rows]
        columns = zip(idle, zip(*draws, strict=True), strict=True)
        return {**points, **{rv.name: np.array(column, dtype=float) for rv, column in columns}}

    @cached_property
    def _constraining(self) -> NumpyFunction:
        model = self.model
        slots = [pt.as_tensor(value).type() for value in self._free_start]
        values = {
            v: v.type.filter_variable(s) for v, s in zip(model.value_vars, slots, strict=True)
        }
        natural = graphs.given(model.replace_rvs_by_values(model.free_RVs), values)
        return graphs.batched(slots, self._lowered(natural))

    def _constrained(self, unconstrained: Sequence[Array]) -> dict[str, Array]:
        results = zip(self.model.free_RVs, self._constraining(*unconstrained), strict=True)
        return {rv.name: np.array(values, dtype=float) for rv, values in results}

    def scatter(self, count: int, rng: np.random.Generator) -> Points:
        drawn = min(count // 2, _MOST_PRIOR_DRAWS)
        widths = np.linspace(0, _WIDEST_SCATTER, count - drawn)
        moved = []
        for start in self._free_start:
            steps = np.array([rng.normal(0, width, start.shape) for width in widths])
            # Data can put a wall on the same side of every entry, which random steps never clear.
            units = np.ones(start.shape), np.abs(start)
            steps = np.concatenate([steps, *(np.multiply.outer(_SHIFTS, unit) for unit in units)])
            steps = steps if start.dtype.kind == "f" else steps.round()
            moved.append((start + steps).astype(start.dtype))
        with uncompiled():
            around = self._constrained(moved)
            from_prior = repeated(self.start, drawn) | self._prior_draws(drawn, rng)
        for rv in self._free:
            name, variable = rv.name, self.variables[rv.name]
            # One impossible value would waste the point for all the other variables too.
            if variable.whole:
                around[name] = np.clip(around[name], *variable.bounds)
            elif not variable.entrywise and self.model.rvs_to_transforms[rv] is None:
                around[name] = from_prior[name][np.arange(len(around[name])) % drawn]
        return joined({name: around[name] for name in self.variables}, from_prior)

    def _prior_draws(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """Draw each variable that PyMC can draw at once: none is flat, or needs a loop."""
        tensors = dict(zip(self.variables, self._lowered(self._free), strict=True))
        drawn = {name: tensor for name, tensor in tensors.items() if _quickly_drawn(tensor)}
        # A prior's draws ignore the user's transform, and so miss a surface that it keeps to.
        for rv in self._free:
            if not (self.variables[rv.name].entrywise or has_usual_transform(self.model, rv)):
                drawn.pop(rv.name, None)
        if not drawn:
            return {}
        draw = graphs.drawing([], [*drawn.values()])
        try:
            draws = zip(*(draw(rng) for _ in range(count)), strict=True)
            # SciPy, which makes some of the draws, drops an axis of length 1.
            return {
                name: np.array(values, dtype=float).reshape(count, *self.variables[name].shape)
                for name, values in zip(drawn, draws, strict=False)
            }
        except (RuntimeError, *_REFUSALS):
            # A vague prior can give parameters beyond what NumPy can simulate.
            return {}

    def sampler(self, name: str) -> Sampler:
        return model_sampler(self.model, name)

    def without_idle(self, kept: Collection[str]) -> Target:
        model = self.model
        busy = [rv for rv in self._free if rv.name in kept or not self._normalised(rv)]
        # The observed part of a vector has no density of its own.
        busy += [rv for rv in self._free if _is_masked(rv) and rv.owner.op.ndim_supp]
        parents = [parent for rv in model.free_RVs for parent in rv.owner.inputs]
        needed = set(ancestors([*busy, *parents, *model.observed_RVs, *model.potentials]))
        idle = {rv.name for rv in model.free_RVs if rv not in needed}
        unchanged = idle.isdisjoint(self.variables) or idle.issuperset(self.variables)
        return self if unchanged else PyMCTarget(model, idle)

    def _normalised(self, rv: Tensor) -> bool:
        """Whether the variable's own density is known to integrate to 1, given valid parameters."""
        op = rv.owner.op
        library = type(op).__module__.startswith(("pymc.distributions.", "pytensor.tensor.random."))
        improper = isinstance(op, _FLAT) or "Custom" in type(op).__name__
        return library and not improper and has_usual_transform(self.model, rv)


def _is_masked(rv: Tensor) -> bool:
    return type(rv.owner.op).__name__ == "PartialObservedRV"


def _quickly_drawn(tensor: Tensor) -> bool:
    ops = [variable.owner.op for variable in ancestors([tensor]) if variable.owner]
    return not any(isinstance(op, pm.Flat | pm.HalfFlat | Scan) for op in ops)
