"""k-dependence: each feature has up to k others as parents."""

import numpy as np

from analytic.networks.structures.base import Learned, Structure, Task


def learn(task: Task) -> Learned:
    """Rank features by I(Xi; Y); give each the k earlier ones that it depends on most."""
    network, pairs = task.network, task.pair_counts()
    names, parents = [node.name for node in network.features], {}
    order = np.argsort(-pairs.class_information, kind="stable") if names else np.zeros(0, int)
    for rank, child in enumerate(order):
        earlier = order[:rank]
        closest = np.argsort(-pairs.conditional_information[child, earlier], kind="stable")
        parents[names[child]] = (network.target, *(names[k] for k in earlier[closest[: task.size]]))
    return Learned([network.with_parents(parents)])


STRUCTURE = Structure(learn, chosen_from_data=True)
