"""A network's graph, for drawing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from analytic.spec import Network


@dataclass(frozen=True)
class Graph:
    """Nodes with parents first, and the posterior probability of each arc (1 if it was given)."""

    nodes: tuple[str, ...]
    arcs: Mapping[tuple[str, str], float]
    target: str
    hidden: frozenset[str] = frozenset()

    @classmethod
    def of(cls, network: Network, arc_posterior: Mapping[str, float] | None = None) -> Self:
        """`arc_posterior` gives, by feature, the probability of its arc from the class."""
        children: dict[str, list[str]] = {variable.name: [] for variable in network.variables}
        parents: dict[str, list[str]] = {name: [] for name in children}
        for parent, child in network.arcs:
            children[parent].append(child)
            parents[child].append(parent)
        # Depth first, so that a node stands near its parents.
        order: dict[str, None] = {}
        waiting = [name for name in reversed(children) if not parents[name]]
        while waiting:
            name = waiting.pop()
            if name not in order and all(parent in order for parent in parents[name]):
                order[name] = None
                waiting += reversed(children[name])
        arcs = {arc: (arc_posterior or {}).get(arc[1], 1.0) for arc in network.arcs}
        return cls(
            tuple(order), arcs, network.target, frozenset(n.name for n in network.nodes if n.hidden)
        )
