"""Greedy search for the arcs between features, by evidence times a structure prior."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Self

import numpy as np

from analytic.networks.structures.base import GAIN_DECIMALS, Learned, Structure, Task
from analytic.networks.structures.source import gather
from analytic.numerics import dirichlet
from analytic.numerics.tabulation import cross_tabulate
from analytic.spec import InputError, Network, Rows, limits, require_known

if TYPE_CHECKING:
    from networkx import DiGraph

type Arc = tuple[str, str]
type Move = Mapping[str, frozenset[str]]

_MAX_PARENTS, _LARGEST_TABLE = 2, 1_000_000
# The score, for each parent, of a larger table. It is finite so that dropping a parent gains.
_TOO_LARGE = -1e100


def learn(task: Task) -> Learned:
    search, rows = Search.of(task), gather(task.source)
    shown = [rows.codes(node.name) >= 0 for node in task.network.nodes]
    complete = rows.take(np.all(shown, axis=0))
    note = f"the arcs were learned from the {complete.total:,.0f} rows without a missing cell"
    network = search.augment(task.network, complete)
    return Learned([network], [note] if complete.total < rows.total else [])


def _arc(text: str) -> Arc:
    parent, arrow, child = text.partition("->")
    if not arrow:
        raise InputError(f"the arc {text!r} should read PARENT->CHILD")
    return parent.strip(), child.strip()


@dataclass(frozen=True, kw_only=True)
class Search:
    """Constraints and the structure prior.

    Attributes
    ----------
    max_parents
        The most parents of a feature, not counting the class.
    log_odds
        The prior log odds of any arc that `arc_log_odds` does not name.
    """

    max_parents: int
    required: Collection[Arc]
    forbidden: Collection[Arc]
    log_odds: float
    arc_log_odds: Mapping[Arc, float]

    @classmethod
    def of(cls, task: Task) -> Self:
        options = task.options
        named, default = options.arc_priors()
        if not all(0 < p < 1 for p in (default, *named.values())):
            raise InputError("an arc prior must be between 0 and 1; require or forbid a sure arc")
        odds = {text: p / (1 - p) for text, p in named.items()}
        odds |= dict.fromkeys(options.expert, 1 / (options.penalty or 1))
        return cls(
            max_parents=_MAX_PARENTS if options.max_parents is None else options.max_parents,
            required=[*map(_arc, options.require)],
            forbidden={*map(_arc, options.forbid)},
            log_odds=math.log(options.penalty or default / (1 - default)),
            arc_log_odds={_arc(text): math.log(value) for text, value in odds.items()},
        )

    def augment(self, naive: Network, rows: Rows) -> Network:
        """Add, remove or reverse the arc that gains most, until none gains. `rows` are complete."""
        naive.require_proper_prior()
        graph = self._start(naive)
        score = self._scorer(naive, rows)

        def gain(move: Move) -> float:
            changes = (score(name, new) - score(name, parents[name]) for name, new in move.items())
            return round(sum(changes), GAIN_DECIMALS)

        while True:
            parents = {name: frozenset(graph.predecessors(name)) for name in graph}
            move = max(self._moves(graph, parents), key=gain, default={})
            if gain(move) <= 0:
                break
            for name in move:
                graph.remove_edges_from([(parent, name) for parent in parents[name]])
            graph.add_edges_from((parent, name) for name, new in move.items() for parent in new)
        ordered = {name: [p for p in graph if p in parents[name]] for name in graph}
        return naive.with_parents({name: (naive.target, *ordered[name]) for name in graph})

    def _start(self, naive: Network) -> "DiGraph":
        from networkx import DiGraph

        graph = DiGraph()
        graph.add_nodes_from(node.name for node in naive.features)
        limits.SEARCHED_FEATURES.enforce(len(graph), "augmented")
        named = {*chain(*self.required, *self.forbidden, *self.arc_log_odds)}
        require_known("categorical feature in an arc:", named, graph)
        if both := set(self.required) & set(self.forbidden):
            parent, child = min(both)
            raise InputError(f"the arc {parent} -> {child} is both required and forbidden")
        graph.add_edges_from(self.required)
        # Building the network refuses required arcs that form a cycle.
        naive.with_parents({name: list(graph.predecessors(name)) for name in graph})
        if crowded := [name for name, count in graph.in_degree if count > self.max_parents]:
            most = self.max_parents
            raise InputError(f"{crowded[0]!r} has more required parents than the limit, {most}")
        return graph

    def _scorer(self, naive: Network, rows: Rows) -> Callable[[str, frozenset[str]], float]:
        @cache
        def score(child: str, parents: frozenset[str]) -> float:
            family = [naive.target, *sorted(parents), child]
            sizes = [len(naive.node(name).states) for name in family]
            if math.prod(sizes) > _LARGEST_TABLE:
                return _TOO_LARGE * len(parents)
            counts = cross_tabulate([rows.codes(name) for name in family], sizes, rows.weights)
            weight = naive.prior.cell_weight(sizes[-1], 1 / math.prod(sizes[:-1]))
            log_odds = sum(self.arc_log_odds.get((p, child), self.log_odds) for p in parents)
            return dirichlet.log_evidence(np.full(counts.shape, weight), counts) + log_odds

        return score

    def _moves(self, graph: "DiGraph", parents: Mapping[str, frozenset[str]]) -> Iterator[Move]:
        from networkx import descendants

        below = {name: descendants(graph, name) for name in graph}

        def may_add(parent: str, child: str) -> bool:
            return len(parents[child]) < self.max_parents and (parent, child) not in self.forbidden

        for child in graph:
            for parent in graph:
                if parent not in parents[child]:
                    if parent != child and parent not in below[child] and may_add(parent, child):
                        yield {child: parents[child] | {parent}}
                elif (parent, child) not in self.required:
                    removed = {child: parents[child] - {parent}}
                    yield removed
                    if may_add(child, parent) and not below[parent] & removed[child]:
                        yield removed | {parent: parents[parent] | {child}}


_READS = ("arc_prior", "expert", "penalty", "require", "forbid", "max_parents")
STRUCTURE = Structure(learn, reads=_READS, chosen_from_data=True)
