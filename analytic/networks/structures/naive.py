"""Naive Bayes: the class is each feature's only parent."""

from analytic.networks.structures.base import Learned, Structure, Task


def learn(task: Task) -> Learned:
    return Learned([task.network])


STRUCTURE = Structure(learn, refines_written=True, independent_features=True)
# A network written by hand needs no learning either, but may have any arcs.
WRITTEN = Structure(learn, refines_written=True)
