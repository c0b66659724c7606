"""The marginal prior of a PyMC variable's entries, as a curve for a report.

It is exact where the variable's parameters are known, and else estimated from many draws.
"""

from contextlib import suppress
from functools import cache

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pytensor.graph import vectorize_graph
from pytensor.graph.traversal import ancestors, toposort
from pytensor.scan.op import Scan
from pytensor.tensor.random.op import RandomVariable
from pytensor.xtensor import as_xtensor
from scipy import stats

from analytic.spec import Array
from validation.core.curves import DensityOf
from validation.mcmc.marginals import Marginal
from validation.shown.curves import curves_of
from validation.shown.simulated import SimulatedDensity
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel

_FEWEST_DRAWS, _MOST_DRAWS = 1_000, 500_000
# The numbers in one array, and the draws that are made one at a time.
_MOST_NUMBERS, _MOST_LOOPED = 10**7, 5_000
# The distributions of vectors whose entries have known marginals.
_OF_VECTORS = {"dirichlet": stats.dirichlet, "multivariate_normal": stats.multivariate_normal}


def core_op(rv: Tensor) -> Tensor:
    """`pymc.dims` wraps a distribution's operation."""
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
        largest = max(map(np.size, graphs.drawing([], steps)(rng)))
        count = int(np.clip(_MOST_NUMBERS // largest, _FEWEST_DRAWS, _MOST_DRAWS))
        if count * largest <= _MOST_NUMBERS:
            with suppress(NotImplementedError, TypeError):
                return graphs.drawing([], [_repeated(single, count)])(rng)[0].reshape(count, -1)
        draw = graphs.drawing([], [single])
        return np.array([draw(rng)[0].ravel() for _ in range(min(count, _MOST_LOOPED))])


def _repeated(tensor: Tensor, count: int) -> Tensor:
    """Give the random variables without parents a first axis, which their children inherit."""
    roots = {}
    for node in toposort([tensor]):
        if isinstance(node.op, Scan):
            raise NotImplementedError("a loop's draws, as in rejection, would be made only once")
        if isinstance(node.op, RandomVariable) and not graphs.generators(node.op.dist_params(node)):
            root = node.default_output()
            roots[root] = change_dist_size(root, count, expand=True)
    return vectorize_graph(tensor, roots)
