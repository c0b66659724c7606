"""TAN: a tree over the features."""

import numpy as np

from analytic.networks.structures.base import Learned, Structure, Task
from analytic.spec import unknown_name


def learn(task: Task) -> Learned:
    """Find the maximum spanning tree of I(Xi; Xj | Y), directed away from the root.

    Prim's algorithm keeps pairs of weight 0, and gives ties to the earlier column.
    """
    network, pairs, root = task.network, task.pair_counts(), task.options.root
    names = [node.name for node in network.features]
    if root is not None and root not in names:
        raise unknown_name("categorical feature for the root:", root, names)
    if not names:
        return Learned([network])
    weights, newest = pairs.conditional_information, names.index(root) if root else 0
    best, nearest = np.full(len(names), -np.inf), np.zeros(len(names), dtype=int)
    outside, parents = np.ones(len(names), dtype=bool), {}
    for _ in range(len(names) - 1):
        outside[newest] = False
        closer = weights[newest] > best
        best[closer], nearest[closer] = weights[newest, closer], newest
        newest = int(np.where(outside, best, -np.inf).argmax())
        parents[names[newest]] = (network.target, names[nearest[newest]])
    return Learned([network.with_parents(parents)])


STRUCTURE = Structure(learn, reads=("root",), chosen_from_data=True)
