"""The new cases on which a network's predictive is checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from analytic.spec import Array, Network, Rows
from validation.twins.networks.variables import variable_pairs

_NAMED_FEATURES = 4


@dataclass(frozen=True)
class Case:
    """Observed features. `gap` is a parent among them that is left out, to be summed over."""

    label: str
    evidence: Mapping[str, str]
    gap: str | None = None
    #: A column of one case for each observed leaf.
    measures: Mapping[str, Array | sparse.csr_array] = field(default_factory=dict)

    def given(self) -> str:
        return f" | {self.label}" if self.label else ""

    def beside(self, event: str) -> str:
        return f"{event}, {self.label}" if self.label else event

    def rows(self, network: Network) -> Rows:
        return self._coded(network, [{n: s for n, s in self.evidence.items() if n != self.gap}])

    def _coded(self, network: Network, cases: list[dict[str, str]]) -> Rows:
        leaves = {name: column[np.zeros(len(cases), int)] for name, column in self.measures.items()}
        return Rows(len(cases), {**network.code(cases).columns, **leaves})

    def with_each_class(self, network: Network) -> Rows:
        """Return the case completed in every way, with the class varying slowest."""
        fills = [{self.gap: state} for state in network.node(self.gap).states] if self.gap else [{}]
        labels = [{network.target: y} for y in network.classes]
        return self._coded(network, [{**self.evidence, **f, **y} for y in labels for f in fills])


def choose_cases(
    network: Network, means: Mapping[str, Array], rng: np.random.Generator
) -> list[Case]:
    """Return cases with little, half and all of the evidence, ordinary and far in the tails."""
    features = [node.name for node in network.order if node.name != network.target]
    ordinary = [_walk(network, means, rng, rare=False) for _ in range(3)]
    shown = [
        ("an ordinary case", ordinary[0], []),
        ("the first feature", ordinary[0], features[:1]),
        ("the first 2 features", ordinary[1], features[:2]),
        ("the first 4 features", ordinary[2], features[:4]),
        ("every second feature", ordinary[1], features[1::2]),
        ("an ordinary full case", ordinary[2], features),
        ("the rarest states", _walk(network, means, rng, rare=True), features),
    ]
    cases: dict[str, Case] = {}
    for description, states, names in shown:
        # With its ancestors observed too, a case keeps the posterior conjugate.
        closed = network.with_ancestors([*names, network.target])
        evidence = {name: states[name] for name in features if name in closed}
        spelled = ", ".join(f"{name}={state}" for name, state in evidence.items())
        label = spelled if len(evidence) <= _NAMED_FEATURES else description
        cases.setdefault(spelled, Case(label, evidence))
    full = {name: ordinary[0][name] for name in features}
    if network.leaves:
        leaves = [*variable_pairs(network).values()][len(network.nodes) :]
        for kind, far in (("ordinary", False), ("extreme", True)):
            measures = {leaf.name: leaf.measure(rng, far=far) for leaf in leaves}
            cases[kind] = Case(f"a case with {kind} numbers and texts", full, None, measures)
    if parents := [parent for parent, _ in network.arcs if parent != network.target]:
        gap = min(parents, key=lambda name: len(network.node(name).states))
        return [*cases.values(), Case(f"a case without {gap}", full, gap)]
    return list(cases.values())


def _walk(
    network: Network, means: Mapping[str, Array], rng: np.random.Generator, *, rare: bool
) -> dict[str, str]:
    """Pick a possible state for each node in turn: at random, or the least likely."""
    codes: dict[str, int] = {}
    for node in network.order:
        row = network.row_of_combination(node)[tuple(codes[parent] for parent in node.parents)]
        p = means[node.name][row]
        codes[node.name] = int(np.where(p > 0, p, 2).argmin() if rare else rng.choice(len(p), p=p))
    return {name: network.node(name).states[code] for name, code in codes.items()}
