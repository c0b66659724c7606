"""A network in PyMC with its missing labels, parents and hidden nodes summed out."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import numpy as np

from analytic.spec import MISSING, Array, Network, Node, Rows, limits
from models.summed import Alternatives, Cells, SummedModel, sum_alternatives

#: The state of each observed node in one case.
type Codes = Mapping[str, int]


class IncompleteNetwork:
    """Writes cases as sums of products of table cells."""

    def __init__(self, network: Network) -> None:
        network.require_proper_prior()
        self.network = network
        self.cells = Cells({node.name: network.prior_weights(node) for node in network.uncertain})
        self._rows = {node.name: network.row_of_combination(node) for node in network.nodes}

    def model(self, counts: Mapping[str, Array], rows: Rows) -> SummedModel:
        """Return the model of the complete cases' `counts` and the incomplete `rows`."""
        pieces: Counter[tuple[tuple[Node, ...], tuple[tuple[str, int], ...]]] = Counter()
        for index, case in enumerate(self._cases(rows)):
            for nodes in self._independent_parts(case):
                family = {name for node in nodes for name in (*node.parents, node.name)}
                seen = tuple((name, code) for name, code in case.items() if name in family)
                pieces[nodes, seen] += 1 if rows.weights is None else rows.weights[index]
        terms = sum(len(nodes) * self._ways(nodes, dict(seen)) for nodes, seen in pieces)
        limits.SUMMED_TERMS.enforce(terms, "summing out the missing cells in PyMC")
        alternatives = Alternatives()
        for (nodes, seen), weight in pieces.items():
            alternatives.add_group(self._completions(nodes, dict(seen)), weight)
        for node in (node for node in self.network.nodes if node.fixed):
            used = counts[node.name] > 0
            constant = counts[node.name][used] @ np.log(np.array(node.fixed)[used])
            alternatives.add_group([((), float(constant))])
        learned = {name: counts[name] for name in self.cells.priors}
        return SummedModel(self.cells, learned, sum_alternatives, alternatives.data())

    def events(self, rows: Rows) -> Alternatives:
        """Return each case as one group."""
        alternatives = Alternatives()
        for case in self._cases(rows):
            alternatives.add_group(self._completions(self._relevant(case), case))
        return alternatives

    def ways(self, case: Codes) -> int:
        return self._ways(self._relevant(case), case)

    def _cases(self, rows: Rows) -> Iterator[Codes]:
        names = [node.name for node in self.network.nodes]
        for codes in zip(*(rows.codes(name).tolist() for name in names), strict=True):
            yield {name: code for name, code in zip(names, codes, strict=True) if code != MISSING}

    def _relevant(self, case: Codes) -> tuple[Node, ...]:
        names = self.network.with_ancestors(case)
        return tuple(node for node in self.network.nodes if node.name in names)

    def _independent_parts(self, case: Codes) -> list[tuple[Node, ...]]:
        """Group the tables that share an unobserved node; each group can be summed on its own."""
        from networkx.utils import UnionFind

        nodes, groups = self._relevant(case), UnionFind()
        for node in nodes:
            groups.union(node.name, *(parent for parent in node.parents if parent not in case))
        parts: dict[str, list[Node]] = {}
        for node in nodes:
            parts.setdefault(groups[node.name], []).append(node)
        return [tuple(part) for part in parts.values()]

    @staticmethod
    def _ways(nodes: Sequence[Node], case: Codes) -> int:
        return math.prod(len(node.states) for node in nodes if node.name not in case)

    def _completions(self, nodes: Sequence[Node], case: Codes) -> Iterator[tuple[list[int], float]]:
        unknown = {node.name: range(len(node.states)) for node in nodes if node.name not in case}
        for fill in product(*unknown.values()):
            world, cells, constant = {**case, **dict(zip(unknown, fill, strict=True))}, [], 1.0
            for node in nodes:
                row = self._rows[node.name][tuple(world[parent] for parent in node.parents)]
                if node.name in self.cells.index:
                    cells.append(self.cells.index[node.name][row, world[node.name]])
                elif node.fixed:
                    constant *= node.fixed[row][world[node.name]]
            yield cells, math.log(constant) if constant else -math.inf
