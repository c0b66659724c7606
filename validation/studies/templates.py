"""One graph for all the PyMC models that differ only in their numbers.

To build and rewrite a density's graph takes ten times as long as to check a claim against it. A
template has shared variables where its first model had constants, so later models only fill them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.sharedvar import TensorSharedVariable
from pytensor.tensor.variable import TensorConstant

from analytic.spec import Array
from analytic.spec.density import FreeVariable, LogFactor, repeated, take
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.supports import declared_transform, free_variable, has_usual_transform
from validation.targets.pymc.target import PyMCTarget
from validation.targets.target import Observed, Target
from validation.targets.written import Written

type Structure = tuple[object, ...]
type Shape = tuple[int | None, ...]

# Models whose graphs are never equal, as those of custom distributions are not, would fill memory.
_MOST_STRUCTURES = 32


def _numbers_of(variable: Tensor) -> Array | None:
    """An infinite constant is part of the structure, since PyMC reads it as no bound."""
    if isinstance(variable, TensorSharedVariable):
        return variable.get_value()
    if isinstance(variable, TensorConstant) and np.isfinite(variable.data).all():
        return variable.data
    return None


def _outputs(model: pm.Model) -> list[Tensor]:
    data = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    return [*model.basic_RVs, *model.potentials, *data]


def _single_axes(variable: Tensor) -> tuple[int, ...]:
    """Return the axes that are known to have length 1. Only these may be broadcast."""
    return tuple(k for k, length in enumerate(getattr(variable.type, "shape", ())) if length == 1)


def _remade(outputs: list[Tensor], swaps: Mapping[Tensor, Tensor]) -> dict[Tensor, Tensor]:
    """Make every node anew. A clone keeps a length that it took from a constant, as of `arange`."""
    new = dict(swaps)
    for node in toposort(outputs):
        made = node.op.make_node(*(new.get(each, each) for each in node.inputs)).outputs
        for old, each in zip(node.outputs, made, strict=True):
            lost = {*_single_axes(old)} - {*_single_axes(each)}
            new[old] = pt.specify_broadcastable(each, *lost) if lost else each
    return {each: new.get(each, each) for each in outputs}


def _rebuilt(model: pm.Model, swaps: dict[Tensor, Tensor]) -> pm.Model:
    """Return the variables and Potentials on other inputs, whose shapes may be more general."""
    new = _remade(_outputs(model), swaps)
    with pm.Model(model=None) as rebuilt:
        for rv in model.basic_RVs:
            rebuilt.register_rv(new[rv], rv.name, observed=new.get(model.rvs_to_values[rv]))
        for potential in model.potentials:
            pm.Potential(potential.name, new[potential])
    return rebuilt


def _taken_apart(model: pm.Model) -> tuple[Structure, dict[Tensor, Array]]:
    """Return all that defines the density but for its numbers, and those in a fixed order."""
    outputs = _outputs(model)
    position = {variable: k for k, variable in enumerate(ancestors(outputs))}
    numbers = {v: values for v in position if (values := _numbers_of(v)) is not None}

    def definition(variable: Tensor) -> object:
        if variable in numbers:
            return variable.dtype, variable.broadcastable
        if node := variable.owner:
            operands = map(position.get, node.inputs)
            return type(node.op), node.op, variable.index, _single_axes(variable), *operands
        return variable.signature() if hasattr(variable, "signature") else variable.type

    free = [(rv.name, rv.type) for rv in model.free_RVs]
    roles = len(model.observed_RVs), *map(position.get, outputs)
    return (*free, roles, *map(definition, position)), numbers


class _Template(PyMCTarget):
    """A model with shared variables for its numbers, which `fill` sets.

    It shows only the density, since the shapes of its factors and data change with each fill.
    """

    def __init__(self, model: pm.Model, numbers: Iterable[Tensor], shapes: Sequence[Shape]) -> None:
        swaps = {
            old: pytensor.shared(_numbers_of(old), shape=shape)
            for old, shape in zip(numbers, shapes, strict=True)
        }
        model = _rebuilt(model, swaps)
        frozen = FrozenModel(model)
        # The graphs must read the shared variables themselves, and not their first values.
        frozen.data = {}
        super().__init__(frozen)
        self._shared, self.shapes = [*swaps.values()], shapes
        known = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        for rv in model.free_RVs:
            (known[rv],) = graphs.given([support_point(rv).astype(rv.dtype)], known)
        self._starts = graphs.drawing([], frozen.lowered(known[rv] for rv in model.free_RVs))

    def fill(self, numbers: Iterable[Array]) -> None:
        for shared, values in zip(self._shared, numbers, strict=True):
            shared.set_value(values)
        starts = zip(self.variables, self._starts(np.random.default_rng(0), 1), strict=True)
        self.start = {name: batch[0, ...].astype(float) for name, batch in starts}
        self.variables = {name: self._refreshed(name) for name in self.variables}
        free = self.transform.unconstrained(repeated(self.start, 1))
        self.transform = replace(self.transform, start=take(free, 0))

    def _refreshed(self, name: str) -> FreeVariable:
        """Return a variable with the bounds and point masses that the current numbers give it."""
        rv, variable = self.model[name], self.variables[name]
        if self.start[name].shape != variable.shape:
            raise ValueError("the variable has another shape")
        is_interval = hasattr(declared_transform(self.model, rv), "args_fn")
        reads_numbers = is_interval or variable.discrete or variable.atoms
        return free_variable(self.model, rv, variable.shape, {}) if reads_numbers else variable

    @property
    def factors(self) -> Sequence[LogFactor]:
        irregularity = next(filter(None, (each.irregularity for each in super().factors)), None)
        reads = frozenset(self.variables)
        return [LogFactor("density", reads, self.log_density, irregularity=irregularity)]

    @property
    def observed(self) -> Mapping[str, Observed]:
        return {}

    def written(self) -> Written:  # type: ignore[override]
        return Written()


class Templates:
    """A template for each structure. It is made again when a length first differs."""

    def __init__(self) -> None:
        #: None marks a structure that can have no template.
        self._made = dict[Structure, _Template | None]()

    @uncompiled()
    def filled(self, model: pm.Model) -> Target | None:
        """Return the model's density, until the next call changes it; None without a template."""
        if not all(has_usual_transform(model, rv) for rv in model.free_RVs):
            return None
        structure, numbers = _taken_apart(model)
        template = self._made.get(structure)
        if template is None and (structure in self._made or len(self._made) >= _MOST_STRUCTURES):
            return None
        shapes: list[Shape] = [values.shape for values in numbers.values()]
        shapes = [*map(_common, template.shapes, shapes)] if template else shapes
        try:
            if template is None or shapes != template.shapes:
                template = _Template(model, numbers, shapes)
            template.fill(numbers.values())
        except Exception:
            # Some of PyMC's densities need a constant or a known length, and fail in any way.
            template = None
        self._made[structure] = template
        return template


def _common(first: Shape, second: Shape) -> Shape:
    """Leave open the lengths in which two shapes differ."""
    return tuple(a if a == b else None for a, b in zip(first, second, strict=True))
