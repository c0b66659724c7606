"""A network written by hand in TOML. Everything in it is matched by name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, Self

import numpy as np

from analytic.networks.structures import AS_WRITTEN
from analytic.spec import Array, InputError, Network, Node, Prior, require_known
from analytic.spec.rows import NO_ROWS
from twinbayes.arguments import FilePath
from twinbayes.networks.record import Fit, ModelRecord, Tally
from twinbayes.tables.documents import Document, read_toml
from twinbayes.tables.schema import Schema, Variable

type Condition = dict[str, str | list[str]]


class _Values(Document):
    probabilities: dict[str, float] | None = None
    prior: float | dict[str, float] | None = None


class _Row(_Values):
    given: Condition | list[Condition]


class _WrittenNode(_Values):
    states: list[str] | None = None
    parents: list[str] = []  # noqa: RUF012
    hidden: bool = False
    rows: list[_Row] = []  # noqa: RUF012

    @property
    def has_tables(self) -> bool:
        return bool(self.rows) or self.probabilities is not None or self.prior is not None


class NetworkFile(Document):
    target: str | None = None
    prior: str | None = None
    other_columns: Literal["ignore", "naive"] = "ignore"
    nodes: dict[str, _WrittenNode]

    @classmethod
    def read(cls, path: FilePath, notes: list[str]) -> Self:
        content = read_toml(cls, Path(path), notes)
        if not content.nodes:
            raise InputError(f"{path} has no nodes")
        return content

    @property
    def closed(self) -> set[str]:
        """The nodes that can gain no level: their states are declared, or a table uses them."""
        written = [[name, *node.parents] for name, node in self.nodes.items() if node.has_tables]
        declared = {name for name, node in self.nodes.items() if node.states}
        return declared.union(*written)

    def as_record(self) -> ModelRecord:
        """Return the model of this network with no data behind it."""
        target = self.target or next(iter(self.nodes))
        network = self._network({}, target, Prior.parse(self.prior or "k2"))
        shown = (node for node in network.nodes if not node.hidden)
        final = partial(Variable, kind="categorical", declared=True, closed=True)
        variables = tuple(final(node.name, levels=node.states) for node in shown)
        flat = "has no probabilities or prior, so its states are equally likely"
        notes = tuple(f"{node.name!r} {flat}" for node in network.uncertain if node.prior is None)
        fit = Fit(structure=AS_WRITTEN, tally=Tally.of([network], "counts", NO_ROWS))
        return ModelRecord(Schema(variables, target), fit, (), notes)

    def over(self, naive: Network) -> Network:
        """Return the network with the states and leaves that a table gave to `naive`."""
        leaves = []
        for leaf in naive.leaves:
            parents = self.nodes[leaf.name].parents if leaf.name in self.nodes else [naive.target]
            if parents not in ([], [naive.target]):
                kind = f"{leaf.name!r} is {leaf.kind}"
                raise InputError(f"{kind}, so its only parent can be the target; see --bins")
            leaves.append(replace(leaf, by_class=bool(parents)))
        others = [node for node in naive.nodes if node.name not in self.nodes]
        written = {n: node for n, node in self.nodes.items() if n not in {f.name for f in leaves}}
        written |= {node.name: _WrittenNode(parents=list(node.parents)) for node in others}
        states = {node.name: node.states for node in naive.nodes}
        network = NetworkFile(nodes=written)._network(states, naive.target, naive.prior)
        return replace(network, leaves=tuple(leaves))

    def _network(self, surveyed: Mapping[str, Sequence[str]], target: str, prior: Prior) -> Network:
        nodes = []
        for name, node in self.nodes.items():
            if not (states := node.states or surveyed.get(name)):
                raise InputError(f"the node {name!r} needs its states")
            nodes.append(Node(name, tuple(states), tuple(node.parents), hidden=node.hidden))
        plain = Network(tuple(nodes), target, prior)
        with_tables = (_with_tables(plain, node, self.nodes[node.name]) for node in nodes)
        return replace(plain, nodes=tuple(with_tables))


def _with_tables(network: Network, node: Node, written: _WrittenNode) -> Node:
    """Give the node a row for each written one, and for each combination that none covers."""
    if not written.has_tables:
        return node
    labels, count = network.row_labels(node), len(written.rows)
    # The written rows are numbered first, so a number below `count` marks a covered combination.
    owners = count + np.arange(len(labels))
    for number, row in enumerate(written.rows):
        covered = _covered(network, node, row.given)
        if (twice := covered & (owners < count)).any():
            raise InputError(f"{node.name!r} has two rows for {labels[twice.argmax()]}")
        owners[covered] = number
    index = {owner: row for row, owner in enumerate(dict.fromkeys(owners.tolist()))}
    shared = tuple(index[owner] for owner in owners.tolist())
    node = replace(node, shared_rows=shared if len(index) < len(shared) else None)
    rows = [written.rows[owner] if owner < count else written for owner in index]
    fixed = [row.probabilities or written.probabilities or {} for row in rows]
    priors = [written.prior if row.prior is None else row.prior for row in rows]
    has_priors = any(prior is not None for prior in priors)
    if any(fixed):
        if has_priors:
            raise InputError(f"{node.name!r} mixes probabilities and priors")
        if not all(fixed):
            lacking = labels[shared.index(fixed.index({}))]
            raise InputError(f"{node.name!r} has no probabilities for {lacking}")
        return replace(node, fixed=tuple(_by_state(node, given) for given in fixed))
    by_rule = network.prior_weights(node)[:, 0].tolist()
    weights = (by_rule[row] if prior is None else prior for row, prior in enumerate(priors))
    return replace(node, prior=tuple(_by_state(node, w) for w in weights) if has_priors else None)


def _covered(network: Network, node: Node, given: Condition | list[Condition]) -> Array:
    """Flag the combinations of the parents' states that meet a condition, which may omit some."""
    covered = np.zeros(network.parent_sizes(node), dtype=bool)
    for condition in given if isinstance(given, list) else [given]:
        require_known(f"parent of {node.name!r}:", condition, node.parents)
        choices = []
        for parent in map(network.node, node.parents):
            states = np.atleast_1d(condition.get(parent.name, parent.states)).tolist()
            require_known(f"state of {parent.name!r}:", states, parent.states)
            choices.append(np.isin(parent.states, states))
        covered[np.ix_(*choices)] = True
    return covered.ravel()


def _by_state(node: Node, values: float | Mapping[str, float]) -> tuple[float, ...]:
    if not isinstance(values, Mapping):
        return (values,) * len(node.states)
    require_known(f"state of {node.name!r}:", values.keys(), node.states)
    if absent := set(node.states) - values.keys():
        raise InputError(f"a row of {node.name!r} has no number for {min(absent)!r}")
    return tuple(values[state] for state in node.states)
