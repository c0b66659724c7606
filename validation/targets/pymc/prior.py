"""The marginal prior of a PyMC variable's entries, as a curve for a report.

It is exact where the variable's parameters are known, and else estimated from many draws.
"""

from contextlib import suppress
from functools import cache

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors
from pytensor.xtensor import as_xtensor
from scipy import stats

from analytic.numerics.batches import batches
from analytic.spec import Array
from validation.core.curves import DensityOf
from validation.mcmc.marginals import Marginal
from validation.shown.curves import curves_of
from validation.shown.simulated import SimulatedDensity
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.numpy_forms import is_built_in

_FEWEST_DRAWS, _MOST_DRAWS = 1_000, 500_000
# Limits: on the numbers in any array of all the draws, and on draws that are made one at a time.
_MOST_NUMBERS, _MOST_LOOPED = 10**7, 5_000
# The distributions of vectors whose entries have known marginals.
_OF_VECTORS = {"dirichlet": stats.dirichlet, "multivariate_normal": stats.multivariate_normal}


def core_op(rv: Tensor) -> Tensor:
    """Return the distribution's operation, from inside the wrapper that `pymc.dims` adds."""
    return getattr(rv.owner.op, "core_op", rv.owner.op)


def parameters_of(rv: Tensor) -> list[Tensor]:
    node = rv.owner
    if hasattr(node.op, "extra_dims"):
        # In `pymc.dims`, the generator and the lengths of these dims come first.
        return list(node.inputs[1 + len(node.op.extra_dims) :])
    if getattr(node.op, "signature", None) and hasattr(node.op, "dist_params"):
        return list(node.op.dist_params(node))
    return [each for each in node.inputs if hasattr(each.type, "dtype")]


def prior_density(frozen: FrozenModel, rv: Tensor) -> DensityOf | None:
    variable, has_parents = frozen.variables[rv.name], bool(graphs.generators(parameters_of(rv)))
    if getattr(core_op(rv), "ndim_supp", 0):
        family = _OF_VECTORS.get(getattr(core_op(rv), "name", ""))
        if family is None or rv.ndim != 1 or has_parents:
            return None
        values = map(frozen.value_of, parameters_of(rv))
        return curves_of(Marginal.of(rv.name, family(*values), variable.shape))
    try:
        frozen.evaluated([rv])
    except graphs.FAILURES:
        # Flat priors and their children cannot be drawn from.
        return None
    # The draws are made once a curve is asked for.
    estimate = cache(lambda: SimulatedDensity(prior_draws(frozen, rv), variable.discrete))

    def density(x: Array, index: int) -> Array:
        with suppress(*graphs.FAILURES), uncompiled():
            if has_parents:
                return estimate()(x, index)
            entry = np.unravel_index(index, variable.shape) if variable.shape else ()
            return np.exp(frozen.evaluated([_log_densities(rv, variable.shape, x)[:, *entry]])[0])
        return np.full(len(x), np.nan)

    return density


def _log_densities(rv: Tensor, shape: tuple[int, ...], x: Array) -> Tensor:
    """Return the log density of every entry at each of `x`, which is the first axis."""
    positions = x.reshape(-1, *[1] * len(shape)).astype(rv.dtype)
    if not hasattr(rv, "dims"):
        return pt.broadcast_to(pm.logp(rv, positions, warn_rvs=False), (len(x), *shape))
    dims = ("position on the curve", *rv.dims)
    named = as_xtensor(np.broadcast_to(positions, (len(x), *shape)), dims=dims)
    return pm.logp(rv, named, warn_rvs=False).transpose(*dims).values


def prior_draws(frozen: FrozenModel, rv: Tensor) -> Array:
    """Return as many draws of `rv` as are affordable, each a row of its entries."""
    rng = np.random.default_rng(0)
    with uncompiled():
        (single,) = frozen.lowered([rv])
        steps = [v for v in ancestors([single]) if v.owner and isinstance(v.type, pt.TensorType)]
        largest = max(each.size for each in graphs.drawing([], steps)(rng, 1))
        # A loop's draws, as in rejection, and those of a user's function are made one at a time.
        custom = any(not is_built_in(op) for op in graphs.operations([single]))
        most = _MOST_LOOPED if custom or graphs.has_loop([single]) else _MOST_DRAWS
        count = int(np.clip(_MOST_NUMBERS // largest, _FEWEST_DRAWS, most))
        draw = graphs.drawing([], [single])
        parts = [draw(rng, rows.stop - rows.start)[0] for rows in batches(count, largest)]
    return np.concatenate(parts).reshape(count, -1)
