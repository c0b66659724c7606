"""A PyMC model's own density on its unconstrained scale, compiled for one vector at a time."""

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
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import Tensor, plain, strict_arithmetic
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.supports import declared_transform, unconstrained
from validation.targets.target import ValueAndGradient


def _graph(frozen: FrozenModel) -> tuple[Tensor, Tensor]:
    """Return the vector and its log density. The transforms are those of `transform_of`."""
    model = frozen.model
    starts = {model[name]: frozen.unconstrained_start[name] for name in frozen.variables}
    free = {rv: unconstrained(model, rv).type(rv.name) for rv in starts}
    values = free | {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    maps = {
        "rvs_to_values": values,
        "rvs_to_transforms": {rv: declared_transform(model, rv) for rv in starts},
    }
    terms = transformed_conditional_logp([*values], **maps)
    terms += replace_rvs_by_values(model.potentials, **maps)
    ends = np.cumsum([0, *(start.size for start in starts.values())])
    x = pt.vector("x", dtype="float64", shape=(int(ends[-1]),))
    pieces = {
        each: each.type.filter_variable(x[low:high].reshape(starts[rv].shape).astype(each.dtype))
        for (rv, each), low, high in zip(free.items(), ends[:-1], ends[1:], strict=True)
    }
    total = pt.add(*(plain(term).sum() for term in terms))
    return x, graphs.given([total], pieces | frozen.data)[0]


@strict_arithmetic()
def compiled(frozen: FrozenModel) -> ValueAndGradient | None:
    """Return None if the density has no gradient."""
    with quiet():
        x, total = _graph(frozen)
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
        x, total = _graph(frozen)
        try:
            function = get_jaxified_graph([x], [total])
        except NotImplementedError:
            return None
    return lambda at: function(at)[0]
