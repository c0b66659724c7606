"""What the check of a network was about."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from analytic.families import Family
from analytic.networks.leaves import FamilyLeaf
from analytic.spec import Array, Network, Node
from validation.core.check import Verdict
from validation.core.curves import Belief
from validation.core.formula import Applied, Formula, Term, Words, formula
from validation.core.subject import Answer, DataAndPredictive, Pair, Subject
from validation.shown import pairs
from validation.shown.curves import curves_of_cells, curves_of_scipy
from validation.shown.replicates import table_beside_data
from validation.twins.families.formulas import belief_formulas
from validation.twins.networks.exact import ExactChecks
from validation.twins.networks.pooled import Pooled
from validation.twins.networks.variables import MeasurePair
from validation.twins.tables import tested_cells

_LEAVES = {
    "numeric": "Normal(mean=mu[row], variance=variance[row])",
    "counts": "Poisson(mean=rate[row])",
    "text": "Multinomial(p=theta[row])",
}
# So many nodes are written out, if they are not all alike.
_NODES_WRITTEN = 6


def likelihood_of(network: Network) -> list[Formula]:
    """Write the class, and the features in one line if it is each one's only parent."""
    features, target = network.features, network.target
    lines = [_node_line(network.node(target))]
    parents = {node.parents for node in features}
    if len(features) > 1 and parents <= {(), (target,)} and len(parents) == 1:
        names = ", ".join(node.name for node in features[:_NODES_WRITTEN])
        more = ", ..." if len(features) > _NODES_WRITTEN else ""
        remark = f"for each of {len(features):,} features: {names}{more}"
        lines.append(_node_line(Node("feature", (), features[0].parents), remark))
    else:
        lines += map(_node_line, features)
    for leaf in network.leaves:
        node = network.leaf_as_node(leaf)
        lines.append(formula(f"left ~ {_LEAVES[leaf.kind]}", _places(node)))
    return lines


def _places(node: Node) -> dict[str, Term]:
    given = Words(", ".join(node.parents))
    row = Words(f"{node.name} | {given.text}" if node.parents else node.name)
    left = Applied("|", (Words(node.name), given)) if node.parents else Words(node.name)
    return {"left": left, "row": row}


def _node_line(node: Node, remark: str = "") -> Formula:
    traits = [remark, "hidden" if node.hidden else "", "a fixed table" if node.fixed else ""]
    line = "left ~ Categorical(p=theta[row])"
    return formula(line, _places(node), ", ".join(filter(None, traits)))


def prior_of(network: Network) -> list[Formula]:
    learned = [node for node in network.uncertain if node.prior is None]
    words = [network.leaf_as_node(leaf) for leaf in network.leaves if leaf.words]
    weights = np.unique(
        [w for n in (*learned, *words) for w in np.unique(network.prior_weights(n))]
    )
    lines = []
    if len(weights):
        alpha: Term = (
            weights[0] if len(weights) == 1 else Words(f"{weights[0]:.4g} to {weights[-1]:.4g}")
        )
        remark = f"in each row of each table, by the rule {network.prior}"
        lines.append(formula("theta ~ Dirichlet(alpha=weight)", {"weight": alpha}, remark))
    for node in network.uncertain:
        if node.prior is not None:
            lines.append(_dirichlet(node, network.prior_weights(node)))
    return lines


def _dirichlet(node: Node, weights: Array, row: str = "") -> Formula:
    values = _places(node) | {"weights": weights.squeeze()}
    if row:
        values["row"] = Words(f"{node.name} | {row}")
    return formula("theta[row] ~ Dirichlet(alpha=weights)", values)


def size_of(network: Network, rows: float) -> str:
    features = len(network.features) + len(network.leaves)
    return (
        f"{rows:,.10g} rows, {features:,} feature{'' if features == 1 else 's'}, "
        f"{len(network.classes):,} classes of {network.target}"
    )


@dataclass(frozen=True, eq=False)
class NetworkSubject(Subject):
    """One conjugate network. Tables that fail the density check are only claimed, not exact."""

    checks: ExactChecks

    @property
    def _network(self) -> Network:
        return self.checks.network

    @cached_property
    def _pooled(self) -> Pooled:
        return Pooled.of(self.checks)

    @cached_property
    def _faulty(self) -> set[str]:
        return set() if self.checks.passed else set(self.checks.faulty)

    @property
    def likelihood(self) -> Sequence[Formula]:
        return likelihood_of(self._network)

    @property
    def prior(self) -> Sequence[Formula]:
        leaves = self.checks.posterior.leaves.items()
        return prior_of(self._network) + [
            line
            for name, leaf in leaves
            if isinstance(leaf, FamilyLeaf)
            for line in belief_formulas(leaf.prior, f"for {name}")
        ]

    @property
    def data(self) -> str:
        return size_of(self._network, self.checks.observed[self._network.target].weights.sum())

    def _right(self, node: Node) -> Array | None:
        if node.name not in self._faulty:
            return self._pooled.weights[node.name]
        return self.checks.recounted(node.name)

    @property
    def answers(self) -> Sequence[Answer]:
        """Show the first row that is wrong; or else the rule, and the first table by it."""
        nodes = self._pooled.network.uncertain
        for node in (node for node in nodes if node.name in self._faulty):
            claimed, right = self._pooled.weights[node.name], self._right(node)
            row = 0 if right is None else int((claimed != right).any(axis=1).argmax())
            label = self._pooled.network.row_labels(node)[row]
            exact = [] if right is None else [_dirichlet(node, right[row], label)]
            unknown = "" if exact else "see the reason above"
            about = f"posterior of {node.name}"
            return [Answer(about, [_dirichlet(node, claimed[row], label)], exact, unknown)]
        if self._faulty or not nodes:
            return []
        rule = formula("theta ~ Dirichlet(alpha=prior + counts)", remark="in each row, such as")
        label = self._pooled.network.row_labels(nodes[0])[0]
        first = _dirichlet(nodes[0], self._pooled.weights[nodes[0].name][0], label)
        return [Answer("posterior", exact=[rule, first])]

    @cached_property
    def beliefs(self) -> Sequence[Belief]:
        beliefs = [*map(self._of_table, self._pooled.network.uncertain)]
        for pair in self.checks.pairs.values():
            if isinstance(pair, MeasurePair):
                leaf = pair.leaf(self.checks.posterior)
                beliefs += [
                    self._of_measure(
                        pair.name, f"{role}({pair.label(row)})", role, leaf.prior, family
                    )
                    for row, family in enumerate(leaf.families)
                    for role in pair.model.roles
                ]
        return beliefs

    def _verdict(self, name: str) -> Verdict:
        if self.checks.passed:
            return Verdict.AGREE
        found = self.checks.comparison.check("").verdict
        return found if name in self._faulty else Verdict.INCONCLUSIVE

    def _of_table(self, node: Node) -> Belief:
        network, weights = self._pooled.network, self._pooled.weights[node.name]
        cells, labels, right = (
            tested_cells(weights.shape),
            network.cell_labels(node),
            self._right(node),
        )
        return Belief(
            [labels[cell] for cell in cells],
            prior=curves_of_cells(network.prior_weights(node), cells),
            exact=None if right is None else curves_of_cells(right, cells),
            claimed=curves_of_cells(weights, cells) if node.name in self._faulty else None,
            verdict=self._verdict(node.name),
        )

    def _of_measure(self, leaf: str, name: str, role: str, prior: Family, after: Family) -> Belief:
        before, curves = (curves_of_scipy(family.marginals()[role]) for family in (prior, after))
        exact, claimed = (None, curves) if leaf in self._faulty else (curves, None)
        return Belief([name], (), before, exact, claimed, self._verdict(leaf))

    @cached_property
    def replicated(self) -> Sequence[DataAndPredictive]:
        """The class, given the parents that each row had."""
        node = self._network.node(self._network.target)
        if node not in self._network.uncertain or (right := self._right(node)) is None:
            return []
        return table_beside_data(node.name, node.states, right, self._network.prior_weights(node))

    def pair(self, first: str, second: str) -> Pair | None:
        """Cells of one row are a Dirichlet, and different rows are independent."""
        one, other = self._cell(first), self._cell(second)
        if one is None or other is None:
            return None
        if one.row == other.row:
            return pairs.of_dirichlet(one.weights, one.state, other.state)
        dists = [curves_of_cells(cell.weights, np.array([cell.state])) for cell in (one, other)]
        return pairs.independent(*dists)

    def _cell(self, name: str) -> "_Cell | None":
        network = self._pooled.network
        for node, belief in zip(network.uncertain, self.beliefs, strict=False):
            if name in belief.names and (right := self._right(node)) is not None:
                cell = tested_cells(right.shape)[belief.names.index(name)]
                row, state = divmod(int(cell), len(node.states))
                return _Cell((node.name, row), right[row], state)
        return None


class _Cell(NamedTuple):
    row: tuple[str, int]
    weights: Array
    state: int
