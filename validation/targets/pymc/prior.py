"""Many draws of a PyMC variable from its prior."""

from contextlib import suppress

import numpy as np
from pymc.distributions.shape_utils import change_dist_size
from pytensor.graph import vectorize_graph
from pytensor.graph.traversal import ancestors, toposort
from pytensor.scan.op import Scan
from pytensor.tensor import TensorType
from pytensor.tensor.random.op import RandomVariable

from analytic.spec import Array
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel

_FEWEST_DRAWS, _MOST_DRAWS = 1_000, 500_000
# The numbers in one array, and the draws that are made one at a time.
_MOST_NUMBERS, _MOST_LOOPED = 10**7, 5_000


def prior_draws(frozen: FrozenModel, rv: Tensor) -> Array:
    """Return as many draws of `rv` as are affordable, each a row of its entries."""
    rng = np.random.default_rng(0)
    with uncompiled():
        (single,) = frozen.lowered([rv])
        steps = [v for v in ancestors([single]) if v.owner and isinstance(v.type, TensorType)]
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
