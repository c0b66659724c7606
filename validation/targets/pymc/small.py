"""A small PyMC model as a program for nutpie, with nothing compiled but what PyTensor caches.

nutpie's own compiler wraps the gradient for C, which takes over a second on every call. A model
with a few numbers needs so few gradients that calling them through Python is quicker.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pymc.pytensorf import join_nonshared_inputs
from pytensor.graph import rewrite_graph
from pytensor.graph.traversal import graph_inputs

from analytic.spec import Array
from validation.targets.pymc.graphs import plain

# More free numbers can need long trajectories, and more data make a second core worth having.
_MOST_FREE, _MOST_DATA = 2, 2_000


def is_small(model: pm.Model) -> bool:
    """Whether the model has a scalar or two, no labelled axes, and few data."""
    scalars = all(rv.ndim == 0 and rv.dtype == "float64" for rv in model.free_RVs)
    if model.coords or not scalars or len(model.free_RVs) > _MOST_FREE:
        return False
    observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    roots = graph_inputs([*model.basic_RVs, *model.potentials, *observed])
    held = [r.get_value(borrow=True) if hasattr(r, "get_value") else r.data for r in roots]
    return sum(map(np.size, held)) <= _MOST_DATA


def small_program(model: pm.Model) -> Any:
    """Return what ``nutpie.compile_pymc_model`` would: the same density, starts and variables."""
    from nutpie.compiled_pyfunc import from_pyfunc

    start = make_initial_point_fn(model=model, jitter_rvs=set(model.free_RVs))
    like = start(0)
    logp = rewrite_graph(model.logp(), include=("canonicalize", "stabilize"))
    stored = [*model.free_RVs, *model.deterministics]
    values = [plain(value).astype("float64") for value in model.replace_rvs_by_values(stored)]
    (logp, *values), vector = join_nonshared_inputs(like, [logp, *values], model.value_vars)
    gradient = pm.compile([vector], [logp, pt.grad(logp, vector)], mode="NUMBA", trust_input=True)
    expand = pm.compile([vector], values, mode="NUMBA", trust_input=True)

    def flat_start(seed: int) -> Array:
        point = start(seed)
        return np.array([point[value.name] for value in model.value_vars], dtype="float64")

    def log_density(point: Array) -> tuple[float, Array]:
        try:
            value, derivatives = gradient(point)
        except Exception:
            # As with nutpie's own compiler, the step diverges. To raise would be a panic in Rust.
            return -np.inf, np.zeros_like(point)
        return float(value), derivatives

    def variables(point: Array) -> dict[str, Array]:
        return {v.name: np.array(a, order="C") for v, a in zip(stored, expand(point), strict=True)}

    # The first calls compile; here, Ctrl-C can reach them.
    first = flat_start(0)
    log_density(first)
    shapes = {name: value.shape for name, value in variables(first).items()}
    return from_pyfunc(
        len(first),
        lambda: log_density,
        lambda *_: variables,
        [np.dtype("float64")] * len(shapes),
        [*shapes.values()],
        [*shapes],
        make_initial_point_fn=flat_start,
    )
