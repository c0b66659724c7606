"""AODE: the average of the networks in which one feature is a parent of all the others."""

from collections.abc import Sequence

from analytic.networks.posterior import NetworkPosterior
from analytic.networks.structures.base import Learned, Structure, Task
from analytic.spec import limits


def learn(task: Task) -> Learned:
    naive = task.network
    names = [node.name for node in naive.features]
    cells = sum(len(node.states) for node in naive.features)
    limits.TABLE_CELLS.enforce(len(naive.classes) * cells**2, "aode")
    limits.AODE_FEATURES.enforce(len(names), "aode")
    members = []
    for leader in names:
        parents = {name: (naive.target, leader) for name in names if name != leader}
        members.append(naive.with_parents(parents))
    return Learned(members or [naive])


def summarise(members: Sequence[NetworkPosterior]) -> NetworkPosterior:
    """Return the arcs that all members share, with each feature's counts from the one it leads."""
    first = members[0].network
    naive = first.with_parents({node.name: [first.target] for node in first.features})
    leaders = zip(naive.features, members, strict=False)
    counts = {node.name: member.counts[node.name] for node, member in leaders}
    return NetworkPosterior(naive, {**members[0].counts, **counts})


STRUCTURE = Structure(learn, counts_only=True, summarise=summarise)
