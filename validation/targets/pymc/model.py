"""A PyMC model with its variables and its data as they were at one moment."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from typing import Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pytensor.graph import Constant
from pytensor.graph.traversal import ancestors

from analytic.spec import Array, InputError
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import Tensor, uncompiled
from validation.targets.pymc.supports import coords_of, free_variable, unconstrained


class FrozenModel:
    """A snapshot of a model, since `pm.set_data` may change it before a graph is first needed.

    Attributes
    ----------
    data
        A constant for each of the model's shared values.
    labels
        The named axes of each observed variable and Deterministic.
    start, unconstrained_start
        PyMC's starting point, on the variables' own scales and on the unconstrained one.
    slots
        By name, the input tensor that stands for each free variable in the graphs built here.
    """

    def __init__(self, model: pm.Model) -> None:
        if not model.free_RVs:
            raise InputError("the model has no free variable")
        self.model = model = as_it_stands(model)
        observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
        used = {*ancestors([*model.basic_RVs, *model.potentials, *model.deterministics, *observed])}
        shared = {v for v in used if hasattr(v, "get_value")} - {*graphs.generators(used)}
        self.data = {v: v.type.make_constant(v.get_value()) for v in shared}
        # A sampler also records the data and the lengths of axes that the density ignores.
        recorded = {*model.data_vars, *model.dim_lengths.values(), *shared}
        self._held = {v: v.get_value(borrow=True) for v in recorded if hasattr(v, "get_value")}
        labelled = [*model.observed_RVs, *model.deterministics]
        self.labels = {v.name: coords_of(model, v.name, v.ndim) for v in labelled}
        with uncompiled():
            try:
                self.start, self.unconstrained_start = self._initial_point("support_point")
            except (TypeError, NotImplementedError, *graphs.REFUSALS) as error:
                raise InputError(f"PyMC finds no starting point for the model: {error}") from error
            self.variables = {
                name: free_variable(model, model[name], value.shape, self.data)
                for name, value in self.start.items()
            }
        self.slots = {n: pt.tensor(dtype=v.dtype, shape=v.shape) for n, v in self.variables.items()}

    def _initial_point(self, strategy: str) -> tuple[dict[str, Array], dict[str, Array]]:
        # `model.initial_point` would draw a series to learn its shape, which a flat part forbids.
        model, names = self.model, [rv.name for rv in self.model.free_RVs]
        values = make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies=model.rvs_to_initial_values,
            default_strategy=strategy,
        )
        known = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        known |= dict(zip(model.free_RVs, values, strict=True))
        free = graphs.given([unconstrained(model, rv) for rv in model.free_RVs], known)
        try:
            arrays = [np.array(each, float) for each in self.evaluated([*values, *free])]
        except AssertionError:
            # PyMC's guess can leave the support, as it does for a Multinomial of few trials.
            if strategy == "prior":
                raise
            return self._initial_point("prior")
        natural, free = arrays[: len(names)], arrays[len(names) :]
        return dict(zip(names, natural, strict=True)), dict(zip(names, free, strict=True))

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Give `model` its frozen data for a while, since samplers read the shared values."""
        now = {v: v.get_value(borrow=True) for v in self._held}
        changed = [v for v, held in self._held.items() if now[v] is not held]
        try:
            for each in changed:
                each.set_value(self._held[each], borrow=True)
            yield
        finally:
            for each in changed:
                each.set_value(now[each], borrow=True)

    def without(self, names: Collection[str]) -> Self:
        """Return a view in which these free variables have no slot, and stay at their start."""
        view = copy(self)
        view.slots = {name: slot for name, slot in self.slots.items() if name not in names}
        view.variables = {name: self.variables[name] for name in view.slots}
        return view

    def all_slots(self) -> dict[str, Tensor]:
        """Return the slots, and a new one for each observed variable."""
        model = self.model
        shapes = {rv: self.value_of(model.rvs_to_values[rv]).shape for rv in model.observed_RVs}
        return self.slots | {rv.name: pt.tensor(dtype=rv.dtype, shape=shapes[rv]) for rv in shapes}

    def values(self, slots: Mapping[str, Tensor]) -> dict[Tensor, Tensor]:
        """Return what stands in for each random variable: a slot, or else its data or its start."""
        model = self.model
        known = {rv: self.start[rv.name].astype(rv.dtype) for rv in model.free_RVs}
        known |= {model[name]: slot for name, slot in slots.items()}
        data = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        return data | {rv: rv.type.filter_variable(value) for rv, value in known.items()}

    def lowered(self, outputs: Iterable[Tensor]) -> list[Tensor]:
        """Return plain tensor operations on the frozen data."""
        return graphs.lowered(graphs.given(outputs, self.data))

    def in_slots(
        self, outputs: Mapping[str, Tensor], slots: Mapping[str, Tensor] | None = None
    ) -> dict[str, Tensor]:
        """Return expressions in the random variables as lowered functions of the slots."""
        if not outputs:
            return {}
        replaced = graphs.given(outputs.values(), self.values(slots or self.slots))
        return dict(zip(outputs, self.lowered(replaced), strict=True))

    def evaluated(self, outputs: Iterable[Tensor]) -> list[Array]:
        """Return the values of expressions without inputs. Random ones get a fixed seed."""
        with uncompiled():
            drawn = graphs.drawing([], self.lowered(outputs))(np.random.default_rng(0), 1)
        return [each[0, ...].copy() for each in drawn]

    def value_of(self, tensor: Tensor) -> Array:
        """Return the value of an expression in the data."""
        tensor = self.data.get(tensor, tensor)
        if isinstance(tensor, Constant):
            return np.asarray(tensor.data)
        return self.evaluated([tensor])[0]

    @contextmanager
    def naming_the_unreadable(self) -> Iterator[None]:
        """Name the variable whose distribution has no density that PyMC can compute."""
        try:
            yield
        except RuntimeError:
            values = self.values({})
            for rv, value in values.items():
                try:
                    with uncompiled(), suppress(*graphs.REFUSALS):
                        self.evaluated(graphs.given([pm.logp(rv, value, warn_rvs=False)], values))
                except RuntimeError as error:
                    family = type(rv.owner.op).__name__.removesuffix("RV")
                    told = f"PyMC cannot compute the density of {rv.name} ({family})"
                    raise InputError(f"{told}: {graphs.gist(error)}") from error
            raise


def as_it_stands(model: pm.Model) -> pm.Model:
    """Return a model of the same graph, which does not gain what is added to `model` later."""
    same = object.__new__(type(model))
    for name, value in vars(model).items():
        vars(same)[name] = type(value)(value) if isinstance(value, list | dict) else value
    return same
