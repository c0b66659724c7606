"""k-dependence: each feature has up to k others as parents."""

import numpy as np

from analytic.networks.dependence import PairCounts
from analytic.spec import Network


def k_dependence(pairs: PairCounts, k: int) -> Network:
    """Rank features by I(Xi; Y); give each the `k` earlier ones that it depends on most."""
    network = pairs.network
    names, parents = [node.name for node in network.features], {}
    order = np.argsort(-pairs.class_information, kind="stable") if names else np.zeros(0, int)
    for rank, child in enumerate(order):
        earlier = order[:rank]
        chosen = earlier[
            np.argsort(-pairs.conditional_information[child, earlier], kind="stable")[:k]
        ]
        parents[names[child]] = (network.target, *(names[index] for index in chosen))
    return network.with_parents(parents)
