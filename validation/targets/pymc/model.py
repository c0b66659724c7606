"""A PyMC model with its variables and its data as they were at one moment."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression

from analytic.spec import Array, InputError
from analytic.spec.density import Points
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import Tensor, uncompiled
from validation.targets.pymc.supports import coords_of, free_variable, unconstrained


class FrozenModel:
    """Graphs are built when first needed, by when `pm.set_data` may have changed the model.

    Attributes
    ----------
    data
        A constant for each of the model's shared values.
    labels
        The named axes of each observed variable and Deterministic.
    start, unconstrained_start
        PyMC's starting point, on the variables' own scales and on the unconstrained one.
    slots
        An input for each free variable that is not left out.
    """

    def __init__(self, model: pm.Model) -> None:
        if not model.free_RVs:
            raise InputError("the model has no free variable")
        self.model = model = _as_it_stands(model)
        observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
        self.data = graphs.data_now(
            [*model.basic_RVs, *model.potentials, *model.deterministics, *observed]
        )
        labelled = [*model.observed_RVs, *model.deterministics]
        self.labels = {v.name: coords_of(model, v.name, v.ndim) for v in labelled}
        with uncompiled():
            try:
                self.start, self.unconstrained_start = self._initial_point()
            except (TypeError, NotImplementedError, *graphs.REFUSALS) as error:
                raise InputError(f"PyMC finds no starting point for the model: {error}") from error
            shapes = {rv: self.start[rv.name].shape for rv in model.free_RVs}
            self.variables = {
                rv.name: free_variable(model, rv, shape, self.data) for rv, shape in shapes.items()
            }
        self.slots = {rv: pt.tensor(dtype=rv.dtype, shape=shape) for rv, shape in shapes.items()}

    def _initial_point(self) -> tuple[dict[str, Array], dict[str, Array]]:
        try:
            return self._point_by("support_point")
        except AssertionError:
            # PyMC's guess can leave the support, as it does for a Multinomial of few trials.
            return self._point_by("prior")

    def _point_by(self, strategy: str) -> tuple[dict[str, Array], dict[str, Array]]:
        # `model.initial_point` would draw a series to learn its shape, which a flat part forbids.
        model = self.model
        values = make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies=model.rvs_to_initial_values,
            default_strategy=strategy,
        )
        known = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        known |= dict(zip(model.free_RVs, values, strict=True))
        free = graphs.given([unconstrained(model, rv) for rv in model.free_RVs], known)
        results = graphs.drawing([], self.lowered([*values, *free]))(np.random.default_rng(0))
        names, arrays = [rv.name for rv in model.free_RVs], [np.array(r, float) for r in results]
        natural, free = arrays[: len(names)], arrays[len(names) :]
        return dict(zip(names, natural, strict=True)), dict(zip(names, free, strict=True))

    def __reduce__(self) -> tuple[Callable[..., "FrozenModel"], tuple[object, ...]]:
        return _thawed, (self.model, {shared: value.data for shared, value in self.data.items()})

    def without(self, names: Collection[str]) -> "FrozenModel":
        """Return a view in which these free variables have no slot."""
        view = object.__new__(FrozenModel)
        vars(view).update(vars(self))
        view.slots = {rv: slot for rv, slot in self.slots.items() if rv.name not in names}
        view.variables = {rv.name: self.variables[rv.name] for rv in view.slots}
        return view

    def lowered(self, outputs: Sequence[Tensor]) -> list[Tensor]:
        """Return plain tensor operations on the frozen data."""
        return graphs.lowered(graphs.given(outputs, self.data))

    def values(self) -> dict[Tensor, Tensor]:
        """Return what stands in for each random variable: a slot, or its data."""
        values = {rv: rv.type.filter_variable(slot) for rv, slot in self.slots.items()}
        return values | {rv: self.model.rvs_to_values[rv] for rv in self.model.observed_RVs}

    def at_start(self, rv: Tensor) -> Tensor:
        return rv.type.filter_variable(self.start[rv.name].astype(rv.dtype))

    def inputs(self, points: Points) -> list[Array]:
        """Return what fills the slots."""
        return [points[rv.name].astype(rv.dtype) for rv in self.slots]


def _as_it_stands(model: pm.Model) -> pm.Model:
    """Return a model of the same graph, which does not gain what is added to `model` later."""
    same = object.__new__(type(model))
    for name, value in vars(model).items():
        vars(same)[name] = type(value)(value) if isinstance(value, list | dict) else value
    return same


def _thawed(model: pm.Model, data: Mapping[Tensor, Array]) -> FrozenModel:
    """Freeze an unpickled copy of a model, with the data that the original was frozen with."""
    for shared, values in data.items():
        shared.set_value(values)
    return FrozenModel(model)
