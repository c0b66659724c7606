"""A PyMC model on its unconstrained scale: its transforms, and the density there."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.gradient import NullTypeGradError
from pytensor.graph import rewrite_graph

from analytic.numerics.quiet import quiet
from analytic.spec import Array
from analytic.spec.density import Transform
from validation.targets.pymc import graphs
from validation.targets.pymc.batched import Batched
from validation.targets.pymc.graphs import Tensor, as_floats, plain, strict_arithmetic, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.supports import declared_transform, unconstrained
from validation.targets.target import ValueAndGradient


def _maps(frozen: FrozenModel) -> tuple[dict[Tensor, Tensor], dict[str, Any]]:
    """Return a stand-in for each variable's unconstrained numbers, and how PyMC is told of them.

    A variable whose transform is turned off takes that of its distribution.
    """
    model = frozen.model
    free = {model[name]: unconstrained(model, model[name]).type(name) for name in frozen.variables}
    return free, {
        "rvs_to_values": free | {rv: model.rvs_to_values[rv] for rv in model.observed_RVs},
        "rvs_to_transforms": {rv: declared_transform(model, rv) for rv in free},
    }


@uncompiled()
def transform_of(frozen: FrozenModel) -> Transform:
    model, (free, maps) = frozen.model, _maps(frozen)
    start = {rv.name: frozen.unconstrained_start[rv.name] for rv in free}
    slots = {rv.name: pt.tensor(dtype=free[rv].dtype, shape=start[rv.name].shape) for rv in free}

    def of_free(function: Callable[[Tensor], Tensor]) -> dict[str, Tensor]:
        """Return a function of each variable, in terms of the unconstrained numbers."""
        outputs = as_floats({rv.name: function(rv) for rv in free})
        replaced = replace_rvs_by_values([*outputs.values()], **maps)
        filled = {each: each.type.filter_variable(slots[rv.name]) for rv, each in free.items()}
        return dict(zip(outputs, frozen.lowered(graphs.given(replaced, filled)), strict=True))

    def forward() -> dict[str, Tensor]:
        return frozen.in_slots(as_floats({rv.name: unconstrained(model, rv) for rv in free}))

    def log_jacobian(rv: Tensor) -> Tensor:
        each = declared_transform(model, rv)
        return plain(each.log_jac_det(free[rv], *rv.owner.inputs)).sum() if each else pt.zeros(())

    return Transform(
        start,
        Batched(frozen, lambda: of_free(lambda rv: rv), slots=slots),
        Batched(frozen, forward),
        Batched(frozen, lambda: of_free(log_jacobian), slots=slots),
    )


def _of_a_vector(frozen: FrozenModel) -> tuple[Tensor, Tensor]:
    """Return a vector of all the unconstrained numbers, and its log density."""
    free, maps = _maps(frozen)
    terms = transformed_conditional_logp([*maps["rvs_to_values"]], **maps)
    terms += replace_rvs_by_values(frozen.model.potentials, **maps)
    starts = {rv: frozen.unconstrained_start[rv.name] for rv in free}
    ends = np.cumsum([0, *(start.size for start in starts.values())])
    x = pt.vector("x", dtype="float64", shape=(int(ends[-1]),))
    pieces = {
        each: each.type.filter_variable(x[low:high].reshape(starts[rv].shape).astype(each.dtype))
        for (rv, each), low, high in zip(free.items(), ends[:-1], ends[1:], strict=True)
    }
    total = pt.add(*(plain(term).sum() for term in terms))
    return x, graphs.given([total], pieces | frozen.data)[0]


@strict_arithmetic()
def compiled_gradient(frozen: FrozenModel) -> ValueAndGradient | None:
    """Return None if the density has no gradient."""
    with quiet():
        x, total = _of_a_vector(frozen)
        total = rewrite_graph(total, include=("canonicalize", "stabilize"))
        try:
            gradient = pt.grad(total, x, disconnected_inputs="ignore")
        except (NotImplementedError, NullTypeGradError):
            return None
        function: Any = pm.compile([x], [total, gradient], mode="NUMBA")
    # Numba's own function is the quicker to call, and threads may share it.
    both = function.vm.jit_fn

    def call(at: Array) -> tuple[float, Array]:
        try:
            value, derivatives = both(at)
        except graphs.REFUSALS:
            return -np.inf, at
        return float(value), derivatives

    with quiet():
        call(np.zeros(x.type.shape))
    return call


def in_jax(frozen: FrozenModel) -> Callable[[Any], Any] | None:
    """Return None if some operation has no form in JAX."""
    from pymc.sampling.jax import get_jaxified_graph

    with quiet():
        x, total = _of_a_vector(frozen)
        try:
            function = get_jaxified_graph([x], [total])
        except NotImplementedError:
            return None
    return lambda at: function(at)[0]
