"""The structures that link the features with the most mutual information given the class."""

import numpy as np

from analytic.networks.structures.base import Learned, Task
from analytic.spec import unknown_name


def tan(task: Task) -> Learned:
    """Tree-augmented naive Bayes (Friedman, Geiger and Goldszmidt, 1997).

    The features form the maximum spanning tree of I(Xi; Xj | Y). Prim's algorithm directs it away
    from the root, keeps pairs of weight 0, and gives ties to the earlier column.
    """
    network, pairs, root = task.network, task.pair_counts(), task.options.root
    names = [node.name for node in network.features]
    if root is not None and root not in names:
        raise unknown_name("categorical feature for the root:", root, names)
    newest = names.index(root) if root else 0
    best, nearest = np.full(len(names), -np.inf), np.zeros(len(names), dtype=int)
    outside, parents = np.ones(len(names), dtype=bool), {}
    for _ in range(len(names) - 1):
        outside[newest], weights = False, pairs.conditional_information[newest]
        closer = weights > best
        best[closer], nearest[closer] = weights[closer], newest
        newest = int(np.where(outside, best, -np.inf).argmax())
        parents[names[newest]] = (network.target, names[nearest[newest]])
    return Learned([network.with_parents(parents)])


def kdb(task: Task) -> Learned:
    """The k-dependence classifier (Sahami, 1996).

    Features are ranked by I(Xi; Y). Each gets as parents the k earlier ones on which it depends
    most, given the class.
    """
    network, pairs = task.network, task.pair_counts()
    names, parents = [node.name for node in network.features], {}
    order = np.argsort(-pairs.class_information, kind="stable") if names else np.zeros(0, int)
    for rank, child in enumerate(order):
        earlier = order[:rank]
        closest = np.argsort(-pairs.conditional_information[child, earlier], kind="stable")
        parents[names[child]] = (network.target, *(names[k] for k in earlier[closest[: task.size]]))
    return Learned([network.with_parents(parents)])
