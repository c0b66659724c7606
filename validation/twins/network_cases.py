"""The new cases on which a network's predictive is checked."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from analytic.spec import Array, Network, Rows

_NAMED_FEATURES = 4


@dataclass(frozen=True)
class Case:
    """Observed features. `gap` is a parent among them that is left out, to be summed over."""

    label: str
    evidence: Mapping[str, str]
    gap: str | None = None

    def given(self) -> str:
        return f" | {self.label}" if self.label else ""

    def rows(self, network: Network) -> Rows:
        return network.code([{n: s for n, s in self.evidence.items() if n != self.gap}])

    def with_each_class(self, network: Network) -> Rows:
        """Return the case completed in every way, with the class varying slowest."""
        fills = [{self.gap: state} for state in network.node(self.gap).states] if self.gap else [{}]
        return network.code(
            [
                {**self.evidence, **fill, network.target: y}
                for y in network.classes
                for fill in fills
            ]
        )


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
    parents = [parent for parent, _ in network.arcs if parent != network.target]
    if parents:
        gap = min(parents, key=lambda name: len(network.node(name).states))
        evidence = {name: ordinary[0][name] for name in features}
        return [*cases.values(), Case(f"a case without {gap}", evidence, gap)]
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
