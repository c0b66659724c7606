"""No arcs at all: the baseline against which the features' worth is measured."""

from analytic.networks.structures.base import Learned, Structure, Task


def learn(task: Task) -> Learned:
    return Learned([task.network.without_arcs()])


STRUCTURE = Structure(learn, independent_features=True)
