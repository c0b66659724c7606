"""Probabilities from a network whose tables are known.

A case that shows every parent needs only a look-up in each table. Anything else is summed out by
variable elimination, for many cases at once.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analytic.numerics import elimination
from analytic.numerics.elimination import Factor
from analytic.numerics.logspace import log
from analytic.spec import MISSING, Array, Network, Node, Rows, limits

# Cases are handled in blocks small enough to stay in the processor's cache.
_BLOCK_CELLS = 2**15
_ELIMINATION_BLOCK_CELLS = 2**20


@dataclass(frozen=True, eq=False)
class Tables:
    """A network with a probability in every cell, by node, row and state."""

    network: Network
    probabilities: Mapping[str, Array]

    @cached_property
    def _logs(self) -> dict[str, Array]:
        """Log tables with an axis per parent, then the node's own."""
        return {
            node.name: log(self.probabilities[node.name])[self.network.row_of_combination(node)]
            for node in self.network.nodes
        }

    @cached_property
    def _sizes(self) -> dict[str, int]:
        return {node.name: len(node.states) for node in self.network.nodes}

    def log_joint(self, rows: Rows, soft: Sequence[Factor] = ()) -> Array:
        """Return log P(class, observed features) by case and class; the class column is unread."""
        target = self.network.target
        observed = [name for name in self._sizes if name in rows.columns and name != target]
        features = Rows(rows.size, {name: rows.columns[name] for name in observed})
        if soft:
            return self.log_marginal([target], features, soft)
        relevant = self.network.with_ancestors([target, *observed])
        nodes = [node for node in self.network.nodes if node.name in relevant]
        joint = self._look_up(nodes, rows)
        # A gap in a node without children drops out; one in a parent has to be summed over.
        gaps = np.zeros(rows.size, dtype=bool)
        for name in {parent for node in nodes for parent in node.parents} - {target}:
            gaps |= rows.codes(name) == MISSING
        if gaps.any():
            joint[gaps] = self.log_marginal([target], features.take(gaps))
        return joint

    def log_marginal(self, names: Sequence[str], rows: Rows, soft: Sequence[Factor] = ()) -> Array:
        """Return log P(`names`, evidence) with an axis of cases, then one for each name.

        `soft` holds log likelihoods of further evidence, the same for every case.
        """
        seen = {name: rows.columns[name] != MISSING for name in self._sizes if name in rows.columns}
        seen = {name: mask for name, mask in seen.items() if mask.any()}
        free = {*names, *(name for factor in soft for name in factor.variables)}
        relevant = self.network.with_ancestors([*free, *seen])
        nodes = [node for node in self.network.nodes if node.name in relevant]
        known = {name for name, mask in seen.items() if mask.all()} - free
        scopes = [[v for v in (*node.parents, node.name) if v not in known] for node in nodes]
        plan = elimination.plan(scopes, self._sizes, names)
        if plan.largest > _ELIMINATION_BLOCK_CELLS and not all(m.all() for m in seen.values()):
            # Each pattern of gaps leaves fewer variables open than all of them together.
            _, pattern = np.unique(np.array([*seen.values()]), axis=1, return_inverse=True)
            groups = [np.flatnonzero(pattern == number) for number in range(pattern.max() + 1)]
            parts = [self.log_marginal(names, rows.take(group), soft) for group in groups]
            return np.asarray(np.concatenate(parts)[np.concatenate(groups).argsort()])
        limits.QUERY_CELLS.enforce(plan.largest, "this query is too large")
        result = np.empty((rows.size, *(self._sizes[name] for name in names)))
        step = max(1, _ELIMINATION_BLOCK_CELLS // max(plan.largest, 8 * len(nodes)))
        for start in range(0, rows.size, step):
            block = rows.take(slice(start, start + step))
            factors = [*self._factors(nodes, seen, known, block), *soft]
            result[start : start + step] = elimination.eliminate(factors, plan.order, names)
        return result

    def expect(
        self, rows: Rows, weights: Mapping[str, Array], leaves: Array | None
    ) -> tuple[Array, dict[str, Array], Array]:
        """Return each case's log likelihood, each node's expected counts, and P(class | case).

        `weights` holds the weight of each case in each node's counts. `leaves` is the log
        likelihood of other evidence by case and class; without it, P(class | case) is left at 0.
        """
        network, target = self.network, self.network.target
        seen = [name for name in self._sizes if name in rows.columns]
        known = {name for name in seen if rows.columns[name].min(initial=0) != MISSING}
        if leaves is not None:
            known.discard(target)
        scopes = [[v for v in (*n.parents, n.name) if v not in known] for n in network.nodes]
        plan = elimination.plan(scopes, self._sizes, ())
        limits.QUERY_CELLS.enforce(plan.largest, "summing out the missing cells")
        totals, classes = np.empty(rows.size), np.zeros((rows.size, len(network.classes)))
        counts = {node.name: np.zeros(network.shape(node)) for node in network.nodes}
        step = max(1, 4 * _ELIMINATION_BLOCK_CELLS // (plan.largest * len(scopes)))
        for span in (slice(start, start + step) for start in range(0, rows.size, step)):
            block = rows.take(span)
            factors = [*self._factors(network.nodes, seen, known, block)]
            if leaves is not None:
                factors.append(Factor((target,), leaves[span]))
            totals[span], shares = elimination.posteriors(factors, plan.order)
            classes[span] = 0 if leaves is None else shares[-1]
            for node, share in zip(network.nodes, shares, strict=False):
                table = counts[node.name]
                index = np.arange(table.size).reshape(table.shape)[network.row_of_combination(node)]
                cells = self._given(index, node, known, block).values
                mass = share * weights[node.name][span].reshape(-1, *[1] * (share.ndim - 1))
                cells, mass = np.broadcast_arrays(cells, mass)
                table += np.bincount(cells.ravel(), mass.ravel(), table.size).reshape(table.shape)
        return totals, counts, classes

    def _factors(
        self, nodes: Sequence[Node], seen: Iterable[str], known: set[str], rows: Rows
    ) -> Iterator[Factor]:
        """Yield each node's table, then an indicator for each `seen` node that stays a variable."""
        yield from (self._given(self._logs[node.name], node, known, rows) for node in nodes)
        for name in (name for name in seen if name not in known):
            codes = rows.columns[name][:, None]
            possible = (codes == np.arange(self._sizes[name])) | (codes == MISSING)
            yield Factor((name,), np.where(possible, 0.0, -np.inf))

    @staticmethod
    def _given(table: Array, node: Node, known: set[str], rows: Rows) -> Factor:
        """Pick, for each case, the part of a family's table that its `known` nodes leave."""
        family = (*node.parents, node.name)
        given = [axis for axis, name in enumerate(family) if name in known]
        table = np.moveaxis(table, given, range(len(given)))
        values = table[tuple(rows.columns[family[axis]] for axis in given) or None]
        return Factor(tuple(name for name in family if name not in known), values)

    def _look_up(self, nodes: Sequence[Node], rows: Rows) -> Array:
        """Add up each node's cell for every class; a node with a gap in its family adds 0."""
        classes = len(self.network.classes)
        joint, readable = np.zeros((rows.size, classes)), []
        for names, table in (self._lookups[node.name] for node in nodes):
            if names:
                readable.append(([(rows.codes(n), self._sizes[n] + 1) for n in names], table))
            else:
                joint += table[0]
        step = max(256, _BLOCK_CELLS // classes)
        for start in range(0, rows.size, step):
            block = slice(start, start + step)
            for ((first, _), *others), table in readable:
                index = np.add(first[block], 1, dtype=np.intp)
                for column, size in others:
                    index = index * size + column[block] + 1
                joint[block] += table.take(index, axis=0)
        return joint

    @cached_property
    def _lookups(self) -> dict[str, tuple[tuple[str, ...], Array]]:
        """For each node: the features in its family, and its log table by their codes and class.

        Each code is raised by 1, so that `MISSING` picks an added entry of 0.
        """
        target, classes = self.network.target, len(self.network.classes)
        lookups = {}
        for node in self.network.nodes:
            factor = Factor((*node.parents, node.name), self._logs[node.name][None])
            names = tuple(name for name in factor.variables if name != target)
            padded = np.zeros((*(self._sizes[name] + 1 for name in names), classes))
            padded[(slice(1, None),) * len(names)] = factor.aligned((*names, target))[0]
            lookups[node.name] = names, padded.reshape(-1, classes)
        return lookups
