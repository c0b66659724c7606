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
    """Averaged one-dependence estimators (Webb et al., 2005).

    There is a network for each feature, in which that feature is a parent of all the others.
    """
    naive = task.network
    names = [node.name for node in naive.features]
    cells = sum(len(node.states) for node in naive.features)
    limits.TABLE_CELLS.enforce(len(naive.classes) * cells**2, "aode")
    limits.AODE_FEATURES.enforce(len(names), "aode")
    members = []
    for super_parent in names:
        parents = {name: (naive.target, super_parent) for name in names if name != super_parent}
        members.append(naive.with_parents(parents))
    return Learned(members or [naive])


def aode_summary(members: Sequence[NetworkPosterior]) -> NetworkPosterior:
    """Return the naive network, with each feature's counts from where it is the super-parent."""
    first = members[0].network
    naive = first.with_parents({node.name: [first.target] for node in first.features})
    super_parents = zip(naive.features, members, strict=False)
    counts = {node.name: member.counts[node.name] for node, member in super_parents}
    return NetworkPosterior(naive, {**members[0].counts, **counts})
