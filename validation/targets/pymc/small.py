"""A small PyMC model as a program for nutpie, with nothing compiled but what PyTensor caches.

nutpie's own compiler wraps the gradient for C, which takes over a second on every call. A model
with a few numbers needs so few gradients that calling them through Python is quicker.
"""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pymc.pytensorf import join_nonshared_inputs
from pytensor.graph import clone_replace, rewrite_graph
from pytensor.graph.traversal import ancestors

from analytic.spec import Array
from analytic.spec.density import Point
from validation.targets.pymc.graphs import Tensor, plain, size_of_data

# More free numbers can need long trajectories, and more data make a second core worth having.
_MOST_FREE, _MOST_DATA = 2, 2_000


def is_small(model: pm.Model) -> bool:
    """Whether the model has a scalar or two, no labelled axes, and few data."""
    scalars = all(rv.ndim == 0 and rv.dtype == "float64" for rv in model.free_RVs)
    if model.coords or not scalars or len(model.free_RVs) > _MOST_FREE:
        return False
    observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    return size_of_data([*model.basic_RVs, *model.potentials, *observed]) <= _MOST_DATA


def small_program(model: pm.Model) -> Any:
    """Return what ``nutpie.compile_pymc_model`` would: the same density, starts and variables."""
    start = make_initial_point_fn(model=model, jitter_rvs=set(model.free_RVs))
    like = start(0)
    logp = rewrite_graph(model.logp(), include=("canonicalize", "stabilize"))
    stored = [*model.free_RVs, *model.deterministics]
    values = [plain(value).astype("float64") for value in model.replace_rvs_by_values(stored)]
    (logp, *values), vector = join_nonshared_inputs(like, [logp, *values], model.value_vars)
    if any(rv.ndim for rv in model.free_RVs):
        logp = _with_shared_constants(logp)
    gradient = pm.compile([vector], [logp, pt.grad(logp, vector)], mode="NUMBA", trust_input=True)
    expand = pm.compile([vector], values, mode="NUMBA", trust_input=True)

    def flat_start(seed: int) -> Array:
        point = start(seed)
        return np.concatenate([np.ravel(point[value.name]) for value in model.value_vars])

    def variables(point: Array) -> Point:
        return {v.name: np.array(a, order="C") for v, a in zip(stored, expand(point), strict=True)}

    return python_program(gradient, variables, flat_start(0), flat_start)


def _with_shared_constants(graph: Tensor) -> Tensor:
    """Return a copy whose numbers are shared values, so that other data reuse its cached code.

    Code for matrices takes seconds to compile, and PyTensor's cache is keyed by every constant.
    """
    shared = {
        each: pytensor.shared(
            np.array(each.data), shape=[n if n == 1 else None for n in each.data.shape]
        )
        for each in ancestors([graph])
        if isinstance(each, pt.TensorConstant) and each.dtype == "float64"
    }
    return clone_replace(graph, shared, rebuild_strict=False)


def python_program(
    gradient: Callable[[Array], Sequence[Array]],
    variables: Callable[[Array], Point],
    example: Array,
    start: Callable[[int], Array] | None = None,
) -> Any:
    """Return a program for nutpie that calls back into Python.

    Of a vector like `example`, `gradient` gives the log density and its gradient, and `variables`
    what is stored. `start` takes a seed.
    """
    from nutpie.compiled_pyfunc import from_pyfunc

    def log_density(point: Array) -> tuple[float, Array]:
        try:
            value, derivatives = gradient(point)
        except Exception:
            # As with nutpie's own compiler, the step diverges. To raise would be a panic in Rust.
            return -np.inf, np.zeros_like(point)
        return float(value), derivatives

    def for_a_chain() -> Callable[[Array], tuple[float, Array]]:
        # Python would build and tear down its state for nutpie's thread around every call, which
        # costs more than the gradient. A reference that is never given back keeps that state.
        ctypes.pythonapi.PyGILState_Ensure()
        return log_density

    # The first calls compile; here, Ctrl-C can reach them.
    log_density(example)
    shapes = {name: value.shape for name, value in variables(example).items()}
    return from_pyfunc(
        len(example),
        for_a_chain,
        lambda *_: variables,
        [np.dtype("float64")] * len(shapes),
        [*shapes.values()],
        [*shapes],
        make_initial_point_fn=start,
    )
