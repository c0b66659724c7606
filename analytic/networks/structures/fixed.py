"""The structures whose arcs are known before any row is read."""

from collections.abc import Sequence

from analytic.networks.posterior import NetworkPosterior
from analytic.networks.structures.base import Learned, Task
from analytic.spec import InputError, limits, require_known


def as_given(task: Task) -> Learned:
    """Naive Bayes, in which the class is each feature's only parent; or a written network."""
    return Learned([task.network])


def independent(task: Task) -> Learned:
    """No arcs at all: the baseline against which the features' worth is measured."""
    return Learned([task.network.without_arcs()])


def averaged(task: Task) -> Learned:
    """The average over all naive structures, in which each feature may lack its arc."""
    named, default = task.options.arc_odds()
    odds = {feature: named.get(feature, default) for _, feature in task.network.arcs}
    require_known("feature", named, odds)
    if not all(0 <= kept <= 1 for kept, _ in (default, *named.values())):
        raise InputError("an arc prior must be from 0 to 1")
    task.network.require_proper_prior()
    priors = {feature: kept / (kept + dropped) for feature, (kept, dropped) in odds.items()}
    return Learned([task.network], arc_priors=priors)


def aode(task: Task) -> Learned:
    """The networks in which one feature is a parent of all others (Webb et al., 2005)."""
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


def aode_summary(members: Sequence[NetworkPosterior]) -> NetworkPosterior:
    """Return the arcs that all members share, with each feature's counts from the one it leads."""
    first = members[0].network
    naive = first.with_parents({node.name: [first.target] for node in first.features})
    leaders = zip(naive.features, members, strict=False)
    counts = {node.name: member.counts[node.name] for node, member in leaders}
    return NetworkPosterior(naive, {**members[0].counts, **counts})
