"""Learns hidden nodes between the class and groups of dependent features."""

import math
from dataclasses import dataclass, replace

import numpy as np

from analytic.networks import em
from analytic.networks.dependence import PairCounts
from analytic.networks.posterior import NetworkPosterior
from analytic.networks.structures.base import Learned, Task
from analytic.spec import MISSING, Array, Network, Node, Rows
from analytic.spec.rows import NO_ROWS

# The most features under one hidden node, and the most states that it may have.
_LARGEST_GROUP = 4
_MOST_STATES = 64
_EVERY_SIZE_UP_TO = 6
_RESTARTS = 2
# Ranking the candidates needs less of EM than the final fit does.
_SEARCH_TOLERANCE = 1e-4
# A pair is tried only if chance would give so strong a dependence less often than this.
_SIGNIFICANCE = 0.05


@dataclass(frozen=True, eq=False)
class _Group:
    """Features with the nodes and counts that model them best, and their score given the class."""

    names: tuple[str, ...]
    nodes: tuple[Node, ...]
    counts: dict[str, Array]
    score: float


def learn(task: Task) -> Learned:
    if task.is_written:
        return Learned([task.network])
    start = _hierarchy(task.network, task.rows(), np.random.default_rng(task.seed))
    notes = []
    if not any(node.hidden for node in start.network.nodes):
        notes.append("no hidden node raised the score, so the network is the naive one")
    return Learned([start.network], notes, start=start)


def _hierarchy(naive: Network, rows: Rows, rng: np.random.Generator) -> NetworkPosterior:
    """Return a hierarchical network with expected counts, from which EM can go on.

    Pairs are taken by falling I(Xi; Xj | Y). Their groups merge under one hidden node if that
    raises the Cheeseman-Stutz score, which also picks the number of hidden states.
    """
    naive.require_proper_prior()
    rows = rows.take(rows.codes(naive.target) != MISSING)
    plain = NetworkPosterior.fit(naive, rows)
    groups = {}
    for node in naive.features:
        name, score = node.name, plain.local_log_evidence(node.name)
        groups[name] = _Group((name,), (node,), {name: plain.counts[name]}, score)
    names, tried = list(groups), set()
    for i, j in _dependent_pairs(PairCounts.of(naive, rows)) if len(names) > 1 else ():
        first, second = groups[names[i]], groups[names[j]]
        members = tuple(name for name in names if name in first.names + second.names)
        if first is second or len(members) > _LARGEST_GROUP or members in tried:
            continue
        tried.add(members)
        merged = _best_group(naive, members, rows, rng)
        if merged.score > first.score + second.score:
            groups |= dict.fromkeys(members, merged)
        if len(tried) >= len(names):
            break
    chosen = list(dict.fromkeys(groups.values()))
    nodes = (naive.node(naive.target), *(node for group in chosen for node in group.nodes))
    counts = {name: table for group in chosen for name, table in group.counts.items()}
    return NetworkPosterior(replace(naive, nodes=nodes), {**plain.counts, **counts})


def _dependent_pairs(pairs: PairCounts) -> list[Array]:
    dependent = np.argwhere(np.triu(pairs.p_values() < _SIGNIFICANCE, 1))
    return sorted(dependent, key=lambda pair: -pairs.conditional_information[*pair])


def _sizes(most: int) -> list[int]:
    """Return every small number of states, then steps of about a half, up to `most`."""
    sizes = list(range(2, min(most, _EVERY_SIZE_UP_TO) + 1)) or [2]
    while sizes[-1] < most:
        sizes.append(min(most, round(sizes[-1] * 1.5)))
    return sizes


def _best_group(
    naive: Network, names: tuple[str, ...], rows: Rows, rng: np.random.Generator
) -> _Group:
    """Fit one hidden parent of these features by EM, and keep its best number of states."""
    target, features = naive.node(naive.target), [naive.node(name) for name in names]
    columns = {name: rows.codes(name) for name in (target.name, *names)}
    group_rows = replace(rows, columns=columns).merged()
    hidden = f"hidden({', '.join(names)})"
    candidates = []
    for size in _sizes(min(math.prod(len(f.states) for f in features), _MOST_STATES)):
        between = Node(hidden, tuple(f"h{k + 1}" for k in range(size)), (target.name,), hidden=True)
        nodes = (between, *(replace(feature, parents=(hidden,)) for feature in features))
        network = Network((target, *nodes), target.name, naive.prior)
        empty = NetworkPosterior.fit(network, NO_ROWS)
        starts = em.random_starts(empty, _RESTARTS, rng)
        estimate = em.best_estimate(empty, group_rows, starts, _SEARCH_TOLERANCE)
        score = estimate.log_evidence() - estimate.expected.local_log_evidence(target.name)
        counts = {node.name: estimate.expected.counts[node.name] for node in nodes}
        candidates.append(_Group(names, nodes, counts, score))
    return max(candidates, key=lambda group: group.score)
