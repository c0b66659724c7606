"""What the report and the table show of a checked network: its model, priors and posteriors."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from analytic.networks.leaves import FamilyLeaf
from analytic.spec import Array, Network, Node
from models.networks.model import NetworkModel
from models.networks.variables import MeasureModel, TableModel
from validation.core.check import Verdict
from validation.core.curves import Belief
from validation.core.formula import Applied, Formula, Term, Words, formula
from validation.core.subject import Answer, Pair, StatedSubject, Subject
from validation.shown import pairs
from validation.shown.curves import curves_of_cells, curves_of_scipy
from validation.shown.replicates import table_beside_data
from validation.twins.families.formulas import belief_formulas
from validation.twins.networks.exact import ExactChecks, hyperparameters
from validation.twins.tables import DirichletMixture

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
        lines.append(formula(f"left ~ {_LEAVES[leaf.kind]}", _formula_terms(node)))
    return lines


def _formula_terms(node: Node) -> dict[str, Term]:
    given = Words(", ".join(node.parents))
    row = Words(f"{node.name} | {given.text}" if node.parents else node.name)
    left = Applied("|", (Words(node.name), given)) if node.parents else Words(node.name)
    return {"left": left, "row": row}


def _node_line(node: Node, remark: str = "") -> Formula:
    traits = [remark, "hidden" if node.hidden else "", "a fixed table" if node.fixed else ""]
    line = "left ~ Categorical(p=theta[row])"
    return formula(line, _formula_terms(node), ", ".join(filter(None, traits)))


def prior_of(network: Network) -> list[Formula]:
    """Write the prior rule in one line, and then each table that has a prior of its own."""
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
    values = _formula_terms(node) | {"weights": weights.squeeze()}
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
    """One conjugate network, with its words as `pooled` has them.

    A variable that fails the density check is only claimed. Beside it stands the posterior by
    PyMC's own counts, if that one passes.
    """

    checks: ExactChecks
    pooled: NetworkModel

    @cached_property
    def _claimed(self) -> dict[str, Array]:
        """The closed form's weights of each table."""
        return {
            name: self.pooled.pool(name, hyperparameters(self.checks.posterior, variable))
            for name, variable in self.pooled.learned.items()
            if isinstance(variable, TableModel)
        }

    @cached_property
    def _right(self) -> dict[str, Array]:
        """The right weights of each table, where they are known."""
        right = {n: weights for n, weights in self._claimed.items() if n not in self.checks.faulty}
        for name in self._claimed.keys() - right.keys():
            if (recounted := self.checks.recounted(name)) is not None:
                right[name] = self.pooled.pool(name, recounted)
        return right

    @cached_property
    def _source(self) -> StatedSubject:
        network, target = self.checks.network, self.checks.network.target
        prior, replicated = prior_of(network), []
        for name, leaf in self.checks.posterior.leaves.items():
            if isinstance(leaf, FamilyLeaf):
                prior += belief_formulas(leaf.prior, f"for {name}")
        if target in self._right:
            before = self.pooled.variables[target].prior
            replicated = table_beside_data(target, network.classes, self._right[target], before)
        data = size_of(network, self.pooled.observed[target].weights.sum())
        return StatedSubject(likelihood_of(network), prior, data, self._answers(), (), replicated)

    def _row(self, name: str, weights: Array, row: int) -> Formula:
        node = self.pooled.variables[name].node
        return _dirichlet(node, weights[row], self.checks.network.row_labels(node)[row])

    def _answers(self) -> list[Answer]:
        """Show the first row that is wrong; or else the rule, and the first table by it."""
        for name in (name for name in self.checks.faulty if name in self._claimed):
            claimed, right = self._claimed[name], self._right.get(name)
            row = 0 if right is None else int((claimed != right).any(axis=1).argmax())
            exact = [] if right is None else [self._row(name, right, row)]
            unknown = "" if exact else "see the reason above"
            return [Answer(f"posterior of {name}", [self._row(name, claimed, row)], exact, unknown)]
        if self.checks.faulty or not self._claimed:
            return []
        rule = formula("theta ~ Dirichlet(alpha=prior + counts)", remark="in each row, such as")
        name, weights = next(iter(self._claimed.items()))
        return [Answer("posterior", exact=[rule, self._row(name, weights, 0)])]

    @cached_property
    def beliefs(self) -> list[Belief]:
        beliefs = []
        for name, weights in self._claimed.items():
            table = self.pooled.variables[name]
            belief = DirichletMixture.of(weights).belief(table.labels, table.prior)
            beliefs.append(self._judged(name, belief))
        for name, leaf in self.checks.posterior.leaves.items():
            variable = self.pooled.variables[name]
            if isinstance(leaf, FamilyLeaf) and isinstance(variable, MeasureModel):
                for (row, after), role in product(enumerate(leaf.families), variable.roles):
                    prior, own = (curves_of_scipy(f.marginals()[role]) for f in (leaf.prior, after))
                    belief = Belief([f"{role}({variable.label(row)})"], (), prior, own)
                    beliefs.append(self._judged(name, belief))
        return beliefs

    def _judged(self, name: str, belief: Belief) -> Belief:
        density = self.checks.density
        if name not in self.checks.faulty:
            return replace(belief, verdict=Verdict.AGREE if density.holds else Verdict.INCONCLUSIVE)
        exact = DirichletMixture.of(self._right[name]).curves if name in self._right else None
        return replace(belief, exact=exact, claimed=belief.exact, verdict=density.verdict)

    def pair(self, first: str, second: str) -> Pair | None:
        """Cells of one row are a Dirichlet, and different rows are independent."""
        if not {first, second} <= self._cells.keys():
            return None
        (table, (row, i)), (other, (other_row, j)) = self._cells[first], self._cells[second]
        weights = self._right[table][row], self._right[other][other_row]
        if (table, row) == (other, other_row):
            return pairs.of_dirichlet(weights[0], i, j)
        return pairs.independent(*map(curves_of_cells, weights, np.array([[i], [j]])))

    @cached_property
    def _cells(self) -> dict[str, tuple[str, tuple[int, int]]]:
        """The table, row and state of each cell whose posterior is known, by its name."""
        return {
            label: (name, divmod(cell, weights.shape[1]))
            for name, weights in self._right.items()
            for cell, label in enumerate(self.pooled.variables[name].labels)
        }
