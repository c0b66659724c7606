"""The new cases on which a network's predictive is checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from analytic.spec import Array, Network, Rows
from models.networks.variables import LeafModel, VariableModel

# A case with more features than this is described, and not spelled out.
_NAMED_FEATURES = 4


@dataclass(frozen=True, eq=False)
class Case:
    """One case's observed features. `gaps` are parents that are left out, to be summed over."""

    label: str
    rows: Rows
    gaps: tuple[str, ...] = ()

    def given(self) -> str:
        """Return the case as the condition of a probability."""
        return f" | {self.label}" if self.label else ""

    def beside(self, event: str) -> str:
        """Return `event` and the case as the arguments of a joint probability."""
        return f"{event}, {self.label}" if self.label else event


def completions(network: Network, case: Rows, names: Sequence[str]) -> Rows:
    """Return one `case` with every combination of the nodes' states, the first varying slowest."""
    codes = np.indices([len(network.node(name).states) for name in names]).reshape(len(names), -1)
    copies = case.take(np.zeros(codes.shape[1], int))
    return Rows(copies.size, {**copies.columns, **dict(zip(names, codes, strict=True))})


def choose_cases(
    network: Network,
    variables: Mapping[str, VariableModel],
    means: Mapping[str, Array],
    rng: np.random.Generator,
) -> list[Case]:
    """Return cases with little, half and all of the evidence, ordinary and far in the tails."""
    features = [node.name for node in network.order if node.name != network.target]
    ordinary = [_ancestral_case(network, means, rng, rare=False) for _ in range(3)]
    shown = [
        ("an ordinary case", ordinary[0], []),
        ("the first feature", ordinary[0], features[:1]),
        ("the first 2 features", ordinary[1], features[:2]),
        ("the first 4 features", ordinary[2], features[:4]),
        ("every second feature", ordinary[1], features[1::2]),
        ("an ordinary full case", ordinary[2], features),
        ("the rarest states", _ancestral_case(network, means, rng, rare=True), features),
    ]
    cases: dict[str, Case] = {}
    for description, codes, names in shown:
        # With its ancestors observed too, a case keeps the posterior conjugate.
        closed = network.with_ancestors([*names, network.target])
        columns = {name: codes[name] for name in features if name in closed}
        spelled = ", ".join(f"{n}={network.node(n).states[k[0]]}" for n, k in columns.items())
        label = spelled if len(columns) <= _NAMED_FEATURES else description
        cases.setdefault(spelled, Case(label, Rows(1, columns)))
    full = {name: ordinary[0][name] for name in features}
    leaves = {name: v for name, v in variables.items() if isinstance(v, LeafModel)}
    for kind, far in (("ordinary", False), ("extreme", True)) if leaves else ():
        measures = {name: leaf.new_column(rng, far=far) for name, leaf in leaves.items()}
        cases[kind] = Case(f"a case with {kind} numbers and texts", Rows(1, full | measures))
    if parents := [parent for parent, _ in network.arcs if parent != network.target]:
        gap = min(parents, key=lambda name: len(network.node(name).states))
        del full[gap]
        cases["gap"] = Case(f"a case without {gap}", Rows(1, full), (gap,))
    return list(cases.values())


def _ancestral_case(
    network: Network, means: Mapping[str, Array], rng: np.random.Generator, *, rare: bool
) -> dict[str, Array]:
    """Pick a possible state for each node in turn: at random, or the least likely."""
    codes: dict[str, int] = {}
    for node in network.order:
        row = network.row_of_combination(node)[tuple(codes[parent] for parent in node.parents)]
        p = means[node.name][row]
        codes[node.name] = int(np.where(p > 0, p, 2).argmin() if rare else rng.choice(len(p), p=p))
    return {name: np.array([code]) for name, code in codes.items()}
