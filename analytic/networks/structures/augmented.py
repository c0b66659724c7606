"""Greedy search for the arcs between features, by evidence times a structure prior."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

import networkx as nx
import numpy as np

from analytic.numerics import dirichlet
from analytic.numerics.tabulation import cross_tabulate
from analytic.spec import InputError, Network, Rows, limits, unknown_name

type Arc = tuple[str, str]
type Move = Mapping[str, frozenset[str]]

_LARGEST_TABLE = 1_000_000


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

    max_parents: int = 2
    required: Collection[Arc] = ()
    forbidden: Collection[Arc] = ()
    log_odds: float = 0.0
    arc_log_odds: Mapping[Arc, float] = field(default_factory=dict)

    def augment(self, naive: Network, rows: Rows) -> Network:
        """Add, remove or reverse the arc that gains most, until none gains. `rows` are complete."""
        naive.require_proper_prior()
        graph = self._start(naive)
        score = self._scorer(naive, rows)
        while True:
            parents = {name: frozenset(graph.predecessors(name)) for name in graph}
            scored = (
                (
                    round(sum(score(n, new) - score(n, parents[n]) for n, new in move.items()), 9),
                    move,
                )
                for move in self._moves(graph, parents)
            )
            gain, move = max(scored, key=lambda entry: entry[0], default=(0, {}))
            if gain <= 0:
                break
            for name in move:
                graph.remove_edges_from([(parent, name) for parent in parents[name]])
            graph.add_edges_from((parent, name) for name, new in move.items() for parent in new)
        return naive.with_parents(
            {name: (naive.target, *(p for p in graph if p in parents[name])) for name in graph}
        )

    def _start(self, naive: Network) -> nx.DiGraph:
        graph = nx.DiGraph()
        graph.add_nodes_from(node.name for node in naive.features)
        limits.SEARCHED_FEATURES.enforce(len(graph), "augmented")
        for arc in (*self.required, *self.forbidden, *self.arc_log_odds):
            for name in set(arc) - set(graph):
                raise unknown_name("categorical feature in an arc:", name, graph)
        for parent, child in set(self.required) & set(self.forbidden):
            raise InputError(f"the arc {parent} -> {child} is both required and forbidden")
        graph.add_edges_from(self.required)
        naive.with_parents({name: list(graph.predecessors(name)) for name in graph})
        for name, count in graph.in_degree:
            if count > self.max_parents:
                raise InputError(
                    f"{name!r} has more required parents than the limit, {self.max_parents}"
                )
        return graph

    def _scorer(self, naive: Network, rows: Rows) -> Callable[[str, frozenset[str]], float]:
        @cache
        def score(child: str, parents: frozenset[str]) -> float:
            family = [naive.target, *sorted(parents), child]
            sizes = [len(naive.node(name).states) for name in family]
            if math.prod(sizes) > _LARGEST_TABLE:
                return -1e100 * len(parents)
            counts = cross_tabulate([rows.codes(name) for name in family], sizes, rows.weights)
            weight = naive.prior.cell_weight(sizes[-1], 1 / math.prod(sizes[:-1]))
            log_odds = sum(self.arc_log_odds.get((p, child), self.log_odds) for p in parents)
            return dirichlet.log_evidence(np.full(counts.shape, weight), counts) + log_odds

        return score

    def _moves(self, graph: nx.DiGraph, parents: Mapping[str, frozenset[str]]) -> Iterator[Move]:
        below = {name: nx.descendants(graph, name) for name in graph}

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
