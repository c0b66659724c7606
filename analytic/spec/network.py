"""A Bayesian network as frozen data."""

import graphlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, product
from typing import Literal, Self

import numpy as np

from analytic.spec import limits
from analytic.spec.arrays import Array
from analytic.spec.errors import InputError, unknown_name
from analytic.spec.priors import Prior
from analytic.spec.rows import MISSING, Rows

type WrittenTable = tuple[tuple[float, ...], ...]

#: How far from 1 a row of typed probabilities may add up.
ROW_SUM_TOLERANCE = 1e-9
# What each number of a leaf's prior must exceed.
_PRIOR_FLOORS = {"numeric": (-math.inf, 0, 0, 0), "counts": (0, 0), "text": ()}


@dataclass(frozen=True)
class Node:
    """A categorical variable with one Dirichlet row for each combination of its parents' states.

    Attributes
    ----------
    shared_rows
        The row that each combination uses, with the last parent varying fastest. None gives
        every combination its own row.
    prior
        Dirichlet weights by row and state, in place of the network's rule.
    fixed
        Known probabilities by row and state. A fixed node learns nothing.
    hidden
        Whether the node is a column that nobody observes.
    """

    name: str
    states: tuple[str, ...]
    parents: tuple[str, ...] = ()
    shared_rows: tuple[int, ...] | None = None
    prior: WrittenTable | None = None
    fixed: WrittenTable | None = None
    hidden: bool = False


@dataclass(frozen=True)
class Leaf:
    """A numeric, count or text feature. It has no children, and no parent but the class.

    Attributes
    ----------
    prior
        For numbers, the Normal-Inverse-Gamma's mean, kappa, shape and scale. For counts, the
        Gamma's shape and rate. Words get the network's rule.
    plug_in
        Whether text predicts from the mean word probabilities, which is not exact.
    """

    name: str
    kind: Literal["numeric", "counts", "text"]
    prior: tuple[float, ...] = ()
    words: tuple[str, ...] = ()
    by_class: bool = True
    plug_in: bool = False


@dataclass(frozen=True)
class Network:
    """Nodes, the one to predict, and the prior rule for tables that bring no prior of their own."""

    nodes: tuple[Node, ...]
    target: str
    prior: Prior = field(default_factory=Prior)
    leaves: tuple[Leaf, ...] = ()

    def __post_init__(self) -> None:
        _refuse_repeats("node", [node.name for node in self.nodes] + [f.name for f in self.leaves])
        self.node(self.target)
        for node in self.nodes:
            self._check(node)
        for leaf in self.leaves:
            _check_leaf(leaf)
        _ = self.order

    @classmethod
    def naive(
        cls, states: Mapping[str, Sequence[str]], target: str, prior: Prior | str = "k2"
    ) -> Self:
        """Return the network in which `target` is the only parent of every other variable."""
        nodes = (Node(n, tuple(s), () if n == target else (target,)) for n, s in states.items())
        return cls(tuple(nodes), target, Prior.parse(prior) if isinstance(prior, str) else prior)

    def with_parents(self, parents: Mapping[str, Sequence[str]]) -> Self:
        """Return the network with the named nodes' parents replaced."""
        nodes = dict(self._by_name)
        for name in nodes.keys() & parents.keys():
            old = nodes[name]
            nodes[name] = Node(name, old.states, tuple(parents[name]), hidden=old.hidden)
        return replace(self, nodes=tuple(nodes.values()))

    def without_arcs(self) -> Self:
        leaves = tuple(replace(leaf, by_class=False) for leaf in self.leaves)
        return replace(self.with_parents({node.name: () for node in self.features}), leaves=leaves)

    def grown(self, levels: Mapping[str, tuple[str, ...]]) -> Self:
        """Return the network with further states or words. New parent states get their own rows."""
        states = {node.name: levels.get(node.name, node.states) for node in self.nodes}
        nodes = []
        for node in self.nodes:
            if (shared := node.shared_rows) is not None:
                before = product(*(self.node(parent).states for parent in node.parents))
                after = product(*(states[parent] for parent in node.parents))
                old, fresh = dict(zip(before, shared, strict=True)), count(max(shared) + 1)
                shared = tuple(old[key] if key in old else next(fresh) for key in after)
            nodes.append(replace(node, states=states[node.name], shared_rows=shared))
        leaves = (replace(leaf, words=levels.get(leaf.name, leaf.words)) for leaf in self.leaves)
        return replace(self, nodes=tuple(nodes), leaves=tuple(leaves))

    @cached_property
    def _by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    def node(self, name: str) -> Node:
        if name not in self._by_name:
            raise unknown_name("node", name, self._by_name)
        return self._by_name[name]

    @cached_property
    def variables(self) -> tuple[Node | Leaf, ...]:
        return (*self.nodes, *self.leaves)

    def variable(self, name: str) -> Node | Leaf:
        leaves = (leaf for leaf in self.leaves if leaf.name == name)
        return self._by_name.get(name) or next(leaves, None) or self.node(name)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.node(self.target).states

    @property
    def features(self) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes if node.name != self.target)

    @property
    def uncertain(self) -> tuple[Node, ...]:
        """The nodes with something to learn: not fixed, and with more than one state."""
        return tuple(node for node in self.nodes if node.fixed is None and len(node.states) > 1)

    @property
    def arcs(self) -> list[tuple[str, str]]:
        between = [(parent, node.name) for node in self.nodes for parent in node.parents]
        return between + [(self.target, leaf.name) for leaf in self.leaves if leaf.by_class]

    @cached_property
    def order(self) -> tuple[Node, ...]:
        """The nodes with every parent before its children."""
        sorter = graphlib.TopologicalSorter({node.name: node.parents for node in self.nodes})
        try:
            return tuple(self.node(name) for name in sorter.static_order())
        except graphlib.CycleError as error:
            raise InputError(f"the arcs form a cycle: {' -> '.join(error.args[1])}") from None

    def with_ancestors(self, names: Iterable[str]) -> set[str]:
        reached = set(names)
        for node in reversed(self.order):
            if node.name in reached:
                reached.update(node.parents)
        return reached

    def parent_sizes(self, node: Node) -> tuple[int, ...]:
        return tuple(len(self.node(parent).states) for parent in node.parents)

    def shape(self, node: Node) -> tuple[int, int]:
        """Return the numbers of rows and states in the node's table."""
        shared = node.shared_rows
        return max(shared) + 1 if shared else math.prod(self.parent_sizes(node)), len(node.states)

    def row_of_combination(self, node: Node) -> Array:
        """Return the table row for each combination of the parents' states, an axis per parent."""
        sizes = self.parent_sizes(node)
        return np.reshape(node.shared_rows or np.arange(math.prod(sizes)), sizes)

    def row_labels(self, node: Node) -> list[str]:
        """Return each row's condition, such as ``class=yes, size=S``."""
        options = [[f"{name}={state}" for state in self.node(name).states] for name in node.parents]
        labels: list[list[str]] = [[] for _ in range(self.shape(node)[0])]
        for row, parts in zip(self.row_of_combination(node).flat, product(*options), strict=True):
            labels[row].append(", ".join(parts))
        return [" or ".join(alternatives) for alternatives in labels]

    def cell_labels(self, node: Node) -> list[str]:
        """Return ``P(state | condition)`` for each cell, row by row."""
        conditions = [f" | {given}" if given else "" for given in self.row_labels(node)]
        return [f"P({node.name}={state}{given})" for given in conditions for state in node.states]

    def prior_weights(self, node: Node) -> Array:
        """Return the Dirichlet weight of each cell of the node's table."""
        if node.prior is not None:
            return np.array(node.prior, dtype=float)
        rows, states = self.shape(node)
        if node.shared_rows is None:
            return np.full((rows, states), self.prior.cell_weight(states, 1 / rows))
        shares = np.bincount(node.shared_rows) / len(node.shared_rows)
        return np.array([[self.prior.cell_weight(states, share)] * states for share in shares])

    def leaf_shape(self, leaf: Leaf) -> tuple[int, int]:
        """Return the shape of a leaf's sufficient statistics."""
        return len(self.classes) if leaf.by_class else 1, len(leaf.words) or 3

    def leaf_as_node(self, leaf: Leaf) -> Node:
        """Return a node with the leaf's parents, and its words as states."""
        return Node(leaf.name, leaf.words, (self.target,) if leaf.by_class else ())

    def word_weights(self, leaf: Leaf) -> Array:
        return self.prior_weights(self.leaf_as_node(leaf))

    def require_proper_prior(self) -> None:
        if self.prior.rule == "ml":
            raise InputError(
                "the prior 'ml' gives point estimates only, with no posterior or evidence; "
                "use a prior such as k2"
            )

    def code(self, cases: Sequence[Mapping[str, str]]) -> Rows:
        """Code cases written as ``{node: state}``; a node that a case omits is unobserved."""
        columns: dict[str, Array] = {}
        for position, case in enumerate(cases):
            for name, state in case.items():
                states = self.node(name).states
                if state not in states:
                    raise unknown_name(f"state of {name!r}:", state, states)
                column = columns.setdefault(name, np.full(len(cases), MISSING))
                column[position] = states.index(state)
        return Rows(len(cases), columns)

    def _check(self, node: Node) -> None:
        if not node.states:
            raise InputError(f"{node.name!r} has no states")
        _refuse_repeats(f"state of {node.name!r}:", node.states)
        _refuse_repeats(f"parent of {node.name!r}:", node.parents)
        combinations = math.prod(self.parent_sizes(node))
        limits.TABLE_CELLS.enforce(combinations * len(node.states), repr(node.name))
        shared = node.shared_rows
        counts_up = set(shared or ()) == set(range(len(set(shared or ()))))
        if shared is not None and not (len(shared) == combinations and counts_up):
            raise InputError(
                f"{node.name!r} needs a row number, counting up from 0, for each of the "
                f"{combinations} combinations of its parents' states"
            )
        if node.prior is not None and not np.all(self._table(node, node.prior) > 0):
            raise InputError(f"the prior weights of {node.name!r} must be positive")
        if node.fixed is not None and not are_probabilities(self._table(node, node.fixed)):
            raise InputError(f"each row of probabilities for {node.name!r} must add up to 1")

    def _table(self, node: Node, table: WrittenTable) -> Array:
        rows, states = self.shape(node)
        if [len(row) for row in table] != [states] * rows or not np.isfinite(table).all():
            raise InputError(f"{node.name!r} needs {rows} rows of {states} finite numbers")
        return np.array(table, dtype=float)


def are_probabilities(table: Array) -> bool:
    sums = table.sum(axis=-1)
    return not np.any(table < 0) and np.allclose(sums, 1, rtol=0, atol=ROW_SUM_TOLERANCE)


def _check_leaf(leaf: Leaf) -> None:
    floors = _PRIOR_FLOORS[leaf.kind]
    in_range = (floor < value < math.inf for floor, value in zip(floors, leaf.prior, strict=True))
    if len(leaf.prior) != len(floors) or not all(in_range):
        raise InputError(f"{leaf.name!r} has an impossible prior: {leaf.prior}")
    # Words have no prior of their own, and every other kind has.
    if bool(leaf.words) == bool(floors):
        raise InputError(f"{leaf.name!r} has no words, or is not text")


def _refuse_repeats(what: str, names: Iterable[str]) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise InputError(f"repeated {what} {name!r}")
        seen.add(name)
