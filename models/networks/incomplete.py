"""A network in PyMC with its missing labels, parents and hidden nodes summed out."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product

from scipy import special

from analytic.spec import MISSING, Array, Network, Node, Rows, limits
from models.summed import Alternatives, Cells, SummedModel, data_of_sums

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
        terms = sum(
            len(nodes) * self._completion_count(nodes, dict(seen)) for nodes, seen in pieces
        )
        limits.SUMMED_TERMS.enforce(terms, "summing out the missing cells in PyMC")
        sums = [self._sum(nodes, dict(seen), weight) for (nodes, seen), weight in pieces.items()]
        fixed = (special.xlogy(counts[n.name], n.fixed) for n in self.network.nodes if n.fixed)
        sums += [Alternatives([()], [terms.sum()]) for terms in fixed]
        return SummedModel(self.cells, counts, data_of_sums(sums))

    def events(self, rows: Rows) -> list[Alternatives]:
        """Return the probability of each new case."""
        return [self._sum(self._relevant(case), case) for case in self._cases(rows)]

    def ways(self, shown: Collection[str]) -> int:
        """Return the number of completions of a new case that shows these nodes."""
        return self._completion_count(self._relevant(shown), shown)

    def _cases(self, rows: Rows) -> Iterator[Codes]:
        names = [node.name for node in self.network.nodes]
        for codes in zip(*(rows.codes(name).tolist() for name in names), strict=True):
            yield {name: code for name, code in zip(names, codes, strict=True) if code != MISSING}

    def _relevant(self, case: Collection[str]) -> tuple[Node, ...]:
        """Return the observed nodes and their ancestors. The others are barren, and sum to 1."""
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
    def _completion_count(nodes: Sequence[Node], case: Collection[str]) -> int:
        return math.prod(len(node.states) for node in nodes if node.name not in case)

    def _sum(self, nodes: Sequence[Node], case: Codes, weight: float = 1.0) -> Alternatives:
        """Return the product of the nodes' cells, summed over every completion of the case."""
        unknown = {node.name: range(len(node.states)) for node in nodes if node.name not in case}
        products, log_constants = [], []
        for fill in product(*unknown.values()):
            world, cells, constant = {**case, **dict(zip(unknown, fill, strict=True))}, [], 1.0
            for node in nodes:
                row = self._rows[node.name][tuple(world[parent] for parent in node.parents)]
                if node.name in self.cells.index:
                    cells.append(self.cells.index[node.name][row, world[node.name]])
                elif node.fixed:
                    constant *= node.fixed[row][world[node.name]]
            products.append(cells)
            log_constants.append(math.log(constant) if constant else -math.inf)
        return Alternatives(products, log_constants, weight)
