"""Where a PyMC variable may lie, as its transform declares it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import _default_transform
from pytensor.graph import rewrite_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor.elemwise import DimShuffle

from analytic.spec import Array
from analytic.spec.density import FreeVariable, Support
from validation.targets.pymc.graphs import Tensor, given, interpret, lowered, plain

# By the class's name, which `pymc.dims` shares. An ordered vector fills part of a box.
_SUPPORTS: dict[str, Support] = {
    "SimplexTransform": "simplex",
    "CholeskyCovTransform": "covariance",
    "CircularTransform": "circle",
    "Ordered": "box",
}
_BOUNDS = {"simplex": (0.0, 1.0), "circle": (-np.pi, np.pi)}
# A transform can give NaN at infinity itself. This is far enough, and fits single precision.
_FAR = 1e30
_DIMS = "pymc.dims.distributions.transforms"
_LEAST_COUNT: dict[str | None, int] = {"poisson": 0, "negative_binomial": 0, "geometric": 1}


def coords_of(model: pm.Model, name: str, axes: int) -> dict[str, Sequence[object]]:
    dims = model.named_vars_to_dims.get(name, ())
    labels = {dim: model.coords.get(dim) for dim in dims}
    named = len(labels) == axes and all(entry is not None for entry in labels.values())
    return labels if named else {}


def free_variable(
    model: pm.Model, rv: Tensor, shape: tuple[int, ...], data: Mapping[Tensor, Tensor]
) -> FreeVariable:
    """Describe `rv`, with `data` instead of the model's shared values."""
    variable = FreeVariable(shape, dtype=rv.dtype, coords=coords_of(model, rv.name, len(shape)))
    transform = declared_transform(model, rv)
    if np.dtype(rv.dtype).kind != "f":
        low, high = _constants(model, _integer_bounds(rv), data)
        return replace(variable, support="discrete", low=low, high=high)
    variable = replace(variable, atoms=_atoms(model, rv, data))
    if transform is None:
        return variable
    transform = _without_order(transform)
    if support := _SUPPORTS.get(type(transform).__name__):
        least, most = _BOUNDS.get(support, (-np.inf, np.inf))
        return replace(variable, support=support, low=least, high=most)
    if not _is_entrywise(transform):
        return replace(variable, support="other")
    # The bounds are where the transform takes the ends of the unconstrained scale.
    far = [rv.type.filter_variable(np.full(shape, end, rv.dtype)) for end in (-_FAR, _FAR)]
    ends = _constants(model, [transform.backward(end, *rv.owner.inputs) for end in far], data)
    low, high = (np.where(abs(end) >= _FAR / 10, end * np.inf, end) for end in ends)
    return replace(variable, low=np.minimum(low, high), high=np.maximum(low, high))


def declared_transform(model: pm.Model, rv: Tensor) -> Tensor:
    """Return the variable's transform, or its distribution's if the user has turned it off."""
    return model.rvs_to_transforms[rv] or _default_transform(rv.owner.op, rv)


def unconstrained(model: pm.Model, rv: Tensor) -> Tensor:
    """Return the variable's unconstrained numbers, as a function of it and its parents."""
    transform = declared_transform(model, rv)
    return rv if transform is None else transform.forward(rv, *rv.owner.inputs)


def _without_order(transform: Tensor) -> Tensor:
    """Drop an ordering from a chain of transforms, to leave the one that gives the bounds."""
    steps = getattr(transform, "transform_list", ())
    others = [step for step in steps if type(step).__name__ != "Ordered"]
    return others[0] if len(others) == 1 else transform


def _atoms(model: pm.Model, rv: Tensor, data: Mapping[Tensor, Tensor]) -> tuple[Array, ...]:
    """Return where a continuous variable, or a component of it, has a point mass."""
    kind, inputs = type(rv.owner.op).__name__, rv.owner.inputs
    if kind == "CensoredRV":
        return tuple(_constants(model, [*inputs[1:3]], data))
    if kind == "DiracDeltaRV":
        # Where it moves with another variable, any value shows that there is one.
        return (np.nan_to_num(_constants(model, [inputs[-1]] * 2, data)[0], neginf=0.0),)
    if "Hurdle" in kind:
        return (np.zeros(()),)
    components = [
        v for v in inputs if v.owner and not v.name and isinstance(rv.owner.op, pm.Mixture)
    ]
    return tuple(atom for each in components for atom in _atoms(model, each, data))


def _is_entrywise(transform: object) -> bool:
    # Those of `pymc.dims` do not say.
    known = type(transform).__name__ in ("LogTransform", "LogOddsTransform", "IntervalTransform")
    return known or getattr(transform, "ndim_supp", None) == 0


def _integer_bounds(rv: Tensor) -> list[Tensor]:
    """Return a discrete variable's bounds by its family, since it has no transform to show them."""
    op = rv.owner.op
    match getattr(op, "name", None):
        case "bernoulli":
            bounds: list[Tensor] = [0, 1]
        case "categorical":
            bounds = [0, (plain(op.dist_params(rv.owner)[0]).type.shape[-1] or np.inf) - 1]
        case "discrete_uniform":
            bounds = [*map(plain, op.dist_params(rv.owner))]
        case "binomial" | "beta_binomial":
            bounds = [0, plain(op.dist_params(rv.owner)[0])]
        case name:
            bounds = [_LEAST_COUNT.get(name, -np.inf), np.inf]
    return [*map(pt.as_tensor, bounds)]


def _constants(model: pm.Model, ends: list[Tensor], data: Mapping[Tensor, Tensor]) -> list[Array]:
    """Evaluate a lower and an upper bound. One that depends on another variable is left open."""
    return [
        np.array(unbounded)
        if set(ancestors([end])) & set(model.basic_RVs)
        else interpret([], lowered(given([end], data)))()[0].astype(float)
        for end, unbounded in zip(ends, (-np.inf, np.inf), strict=True)
    ]


def has_usual_transform(model: pm.Model, rv: Tensor) -> bool:
    """Whether the transform is PyMC's own choice. One of the user's may cut the support."""

    def recipe(transform: object) -> object:
        # PyMC makes a transform anew each time, and an interval's bounds from the same code.
        bounds, steps = (
            getattr(transform, "args_fn", None),
            getattr(transform, "transform_list", ()),
        )
        return type(transform), bounds and bounds.__code__, [*map(recipe, steps)]

    transform = declared_transform(model, rv)
    if transform is not None and plain(rv) is not rv:
        return _is_usual_with_dims(model, rv, transform)
    return recipe(transform) == recipe(_default_transform(rv.owner.op, rv))


def _is_usual_with_dims(model: pm.Model, rv: Tensor, transform: Tensor) -> bool:
    """`pymc.dims` has transforms of its own, under the names of those of the plain variables."""
    rv = rewrite_graph(plain(rv), include=("lower_xtensor",), clone=True)
    while isinstance(rv.owner.op, DimShuffle):
        (rv,) = rv.owner.inputs
    usual = _default_transform(rv.owner.op, rv)
    if usual is None or type(transform).__module__ != _DIMS or usual.name != transform.name:
        return False
    if usual.name != "interval":
        return True
    ends = zip(usual.args_fn(*rv.owner.inputs), (-np.inf, np.inf), strict=True)
    usual_ends = [pt.as_tensor(unbounded if end is None else end) for end, unbounded in ends]
    # The bounds of `pymc.dims` are constants, so one that moves is not among them.
    if any(hasattr(source, "get_value") for source in ancestors(usual_ends)):
        return False
    pairs = zip(_constants(model, usual_ends, {}), (transform.lower, transform.upper), strict=True)
    return all(np.array_equal(end.squeeze(), np.squeeze(own.data)) for end, own in pairs)


def confinement(model: pm.Model, rv: Tensor) -> Tensor | None:
    """Return whether the variable's transform can produce its value; None if it always can."""
    transform = declared_transform(model, rv)
    entrywise = _is_entrywise(transform)
    if transform is None or (entrywise and has_usual_transform(model, rv)):
        return None
    free = unconstrained(model, rv)
    reachable = ~pt.isnan(plain(free)).any()
    # PyMC's Dirichlet density does not itself check that a point is on the simplex.
    if rv.ndim and not entrywise:
        gap = abs(plain(transform.backward(free, *rv.owner.inputs) - rv))
        reachable &= gap.max() <= np.finfo(rv.dtype).eps ** 0.5 * abs(plain(rv)).max()
    return reachable
