"""A posterior that has passed the density check, from which answers are worked out again.

Only its hyperparameters are read. Predictives and draws are then computed with the likelihood in
`models` and by listing all states, so they share no arithmetic with the closed form's answers.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from analytic.networks.posterior import NetworkPosterior
from analytic.spec import Array, Network, Rows
from models.networks.simulate import case_log_probabilities
from models.networks.variables import LeafModel, VariableModel, variable_models
from models.tables import draw_log_dirichlet
from validation.twins.networks.cases import completions
from validation.twins.networks.exact import hyperparameters


def part_of(network: Network, names: Iterable[str]) -> Network:
    """Return the class, the named variables and their ancestors, which need nothing else."""
    kept = network.with_ancestors([network.target, *names])
    nodes = tuple(node for node in network.nodes if node.name in kept)
    return replace(network, nodes=nodes, leaves=tuple(f for f in network.leaves if f.name in kept))


@dataclass(frozen=True, eq=False)
class ProvenPosterior:
    """A mixture of conjugate `parts`, of which only the proven hyperparameters are read.

    Attributes
    ----------
    log_shares
        The parts' log probabilities, or those for each variable if each picks its part by itself.
    noise
        The rounding in `log_shares`.
    """

    network: Network
    parts: Sequence[NetworkPosterior]
    log_shares: Array | Mapping[str, Array] = field(default_factory=lambda: np.zeros(1))
    noise: float = 0.0

    def only(self, names: Iterable[str]) -> Self:
        """Return the posterior of the class, the named variables and their ancestors."""
        return replace(self, network=part_of(self.network, names))

    @cached_property
    def variables(self) -> dict[str, VariableModel]:
        return variable_models(self.network)

    @cached_property
    def leaves(self) -> dict[str, LeafModel]:
        return {name: v for name, v in self.variables.items() if isinstance(v, LeafModel)}

    @property
    def combinations(self) -> int:
        """The number of joint states of all the nodes."""
        return math.prod(len(node.states) for node in self.network.nodes)

    def shares(self, name: str) -> Array:
        """Return the probability of each part, for one variable."""
        logs = self.log_shares
        return special.softmax(logs[name] if isinstance(logs, Mapping) else logs)

    def by_part(self, name: str) -> list[Array]:
        """Return a variable's hyperparameters. Without its arc, one row serves all classes."""
        return [hyperparameters(part, self.variables[name]) for part in self.parts]

    def stacked(self, name: str) -> Array:
        """Return a variable's hyperparameters in one array, by part and row."""
        return np.array(np.broadcast_arrays(*self.by_part(name)))

    def log_predictive(self, names: Sequence[str]) -> Array:
        """Return log P(`names`) for one new case, with an axis for each name.

        A case uses each row at most once, and rows are independent. So the posterior mean of the
        likelihood is the likelihood at the posterior means.
        """
        weights = {node.name: self.stacked(node.name) for node in self.network.uncertain}
        logs = {name: np.log(w / w.sum(axis=2, keepdims=True)) for name, w in weights.items()}
        if not isinstance(self.log_shares, Mapping):
            by_part = self._log_marginal(names, logs, len(self.parts))
            return special.logsumexp(by_part.T + special.log_softmax(self.log_shares), axis=-1).T
        for name, by_part in logs.items():
            logs[name] = special.logsumexp(by_part.T + self.log_shares[name], axis=-1).T[None]
        return self._log_marginal(names, logs, 1)[0]

    def draw_log_joints(
        self, names: Sequence[str], case: Rows, size: int, rng: np.random.Generator
    ) -> Array:
        """Return log P(`names`, the leaves in one `case` | parameters) for `size` exact draws.

        The first name must be the class.
        """
        together, logs = rng.random(size), {}
        for name in [*(node.name for node in self.network.uncertain), *self.leaves]:
            chance = rng.random(size) if isinstance(self.log_shares, Mapping) else together
            picked = np.searchsorted(np.cumsum(self.shares(name))[:-1], chance)
            if leaf := self.leaves.get(name):
                logs[name] = leaf.draw_terms(self.stacked(name), picked, case.columns[name], rng)
            else:
                logs[name] = draw_log_dirichlet(self.stacked(name)[picked], rng)
            one_row = np.array([len(part) == 1 for part in self.by_part(name)])[picked]
            logs[name][one_row] = logs[name][one_row, :1]
        of_leaves = sum((logs[name] for name in self.leaves), np.zeros((size, 1)))
        return (self._log_marginal(names, logs, size).T + of_leaves.T).T

    def _log_marginal(self, names: Sequence[str], logs: Mapping[str, Array], size: int) -> Array:
        """Sum PyMC's likelihood over every state of the other nodes, for `size` sets of tables."""
        nodes = [*dict.fromkeys([*names, *(node.name for node in self.network.nodes)])]
        cases = completions(self.network, Rows(1, {}), nodes)
        joints = case_log_probabilities(self.variables.values(), logs, cases, (size,))
        sizes = [len(self.network.node(name).states) for name in names]
        return special.logsumexp(joints.reshape(size, *sizes, -1), axis=-1)
