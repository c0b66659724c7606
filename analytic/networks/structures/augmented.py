"""Greedy search for the arcs between features, by evidence times a structure prior.

The score is a sum over the features, so a move is scored by those whose parents it changes.
The class is a parent of every feature, and does not count as one here.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from itertools import chain, permutations

import numpy as np

from analytic.networks.structures.base import GAIN_DECIMALS, Learned, Task
from analytic.numerics import dirichlet
from analytic.numerics.tabulation import cross_tabulate
from analytic.spec import MISSING, InputError, Network, Rows, limits, require_known

type Arc = tuple[str, str]
#: The parents of every feature; or, as a move, the new parents of one or two.
type Parents = Mapping[str, frozenset[str]]

_MAX_PARENTS, _LARGEST_TABLE = 2, 1_000_000
# The score, for each parent, of a larger table. It is finite so that dropping a parent gains.
_TOO_LARGE = -1e100


def learn(task: Task) -> Learned:
    """Start from the required arcs. Add, remove or reverse the arc that gains most, if any does."""
    naive, options = task.network, task.options
    naive.require_proper_prior()
    names = [node.name for node in naive.features]
    limits.SEARCHED_FEATURES.enforce(len(names), "augmented")
    most = _MAX_PARENTS if options.max_parents is None else options.max_parents
    required = {_arc(text, names) for text in options.require}
    forbidden = {_arc(text, names) for text in options.forbid}
    if both := required & forbidden:
        raise InputError(f"the arc {' -> '.join(min(both))} is both required and forbidden")
    parents = {name: frozenset(p for p, child in required if child == name) for name in names}
    if crowded := [name for name in names if len(parents[name]) > most]:
        raise InputError(f"{crowded[0]!r} has more required parents than the limit, {most}")
    rows = task.rows()
    complete = rows.take(np.all([rows.codes(n.name) != MISSING for n in naive.nodes], axis=0))
    score = _scorer(task, complete)

    def gain(move: Parents) -> float:
        changes = (score(name, new) - score(name, parents[name]) for name, new in move.items())
        return round(sum(changes), GAIN_DECIMALS)

    while True:
        # Building the network refuses required arcs that form a cycle.
        ordered = {name: sorted(parents[name], key=names.index) for name in names}
        network = naive.with_parents({name: (naive.target, *ordered[name]) for name in names})
        move = max(_moves(network, parents, required, forbidden, most), key=gain, default={})
        if gain(move) <= 0:
            break
        parents |= move
    note = f"the arcs were learned from the {complete.total:,.0f} rows without a missing cell"
    return Learned([network], [note] if complete.total < rows.total else [])


def _arc(text: str, features: Collection[str]) -> Arc:
    parent, arrow, child = map(str.strip, text.partition("->"))
    if not arrow:
        raise InputError(f"the arc {text!r} should read PARENT->CHILD")
    require_known("categorical feature in an arc:", (parent, child), features)
    return parent, child


def _scorer(task: Task, rows: Rows) -> Callable[[str, frozenset[str]], float]:
    """Return the log evidence of a feature's table, plus the prior log odds of its arcs."""
    naive, (named, default) = task.network, task.options.arc_odds()
    if not all(weight > 0 for weight in chain(default, *named.values())):
        raise InputError("an arc prior must be between 0 and 1; require or forbid a sure arc")
    features = [node.name for node in naive.features]
    arc_odds = {_arc(text, features): odds for text, odds in named.items()}

    @cache
    def score(child: str, parents: frozenset[str]) -> float:
        family = [naive.target, *sorted(parents), child]
        sizes = [len(naive.node(name).states) for name in family]
        if math.prod(sizes) > _LARGEST_TABLE:
            return _TOO_LARGE * len(parents)
        counts = cross_tabulate([rows.codes(name) for name in family], sizes, rows.weights)
        weight = naive.prior.cell_weight(sizes[-1], 1 / math.prod(sizes[:-1]))
        odds = (arc_odds.get((parent, child), default) for parent in parents)
        log_prior = sum(math.log(kept / dropped) for kept, dropped in odds)
        return dirichlet.log_evidence(np.full(counts.shape, weight), counts) + log_prior

    return score


def _moves(
    network: Network, parents: Parents, required: set[Arc], forbidden: set[Arc], most: int
) -> Iterator[Parents]:
    """Yield each change of one arc that keeps the constraints and makes no cycle."""
    ancestors = {name: network.with_ancestors([name]) for name in parents}

    def may_add(parent: str, child: str) -> bool:
        return len(parents[child]) < most and (parent, child) not in forbidden

    for child, parent in permutations(parents, 2):
        if parent not in parents[child]:
            if child not in ancestors[parent] and may_add(parent, child):
                yield {child: parents[child] | {parent}}
        elif (parent, child) not in required:
            others = parents[child] - {parent}
            yield {child: others}
            if may_add(child, parent) and not any(parent in ancestors[name] for name in others):
                yield {child: others, parent: parents[parent] | {child}}
