"""A posterior that the density check has proven, for working out answers on PyMC's side."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from analytic.networks.posterior import NetworkPosterior
from analytic.spec import Array, Network, Rows
from models.networks.simulate import case_log_probabilities
from validation.twins.networks.variables import VariablePair, variable_pairs
from validation.twins.tables import draw_log_dirichlet


def part_of(network: Network, names: Iterable[str]) -> Network:
    """Return the class, the named variables and their ancestors, which need nothing else."""
    kept = network.with_ancestors([network.target, *names])
    nodes = tuple(node for node in network.nodes if node.name in kept)
    return replace(network, nodes=nodes, leaves=tuple(f for f in network.leaves if f.name in kept))


@dataclass(frozen=True, eq=False)
class Proven:
    """A mixture of conjugate `parts`, of which only the proven parameters are read.

    Attributes
    ----------
    log_shares
        The parts' log probabilities, or those for each variable if each picks its part by itself.
    noise
        The rounding in `log_shares`.
    """

    network: Network
    parts: Sequence[NetworkPosterior]
    log_shares: Array | Mapping[str, Array]
    noise: float = 0.0

    @classmethod
    def of(cls, network: Network, posterior: NetworkPosterior) -> Self:
        return cls(network, [posterior], np.zeros(1))

    def only(self, names: Iterable[str]) -> Self:
        return replace(self, network=part_of(self.network, names))

    @cached_property
    def pairs(self) -> dict[str, VariablePair]:
        return variable_pairs(self.network)

    @property
    def combinations(self) -> int:
        return math.prod(len(node.states) for node in self.network.nodes)

    def shares(self, name: str) -> Array:
        logs = self.log_shares
        return special.softmax(logs[name] if isinstance(logs, Mapping) else logs)

    def weights(self, name: str) -> Array:
        """Return a node's Dirichlet weights by part, row and state."""
        return np.array(np.broadcast_arrays(*(part.weights[name] for part in self.parts)))

    def log_predictive(self, names: Sequence[str]) -> Array:
        """Return log P(`names`) for one new case, with an axis for each name.

        A case uses each row at most once, so PyMC's likelihood at a part's means is its mean.
        """
        logs = {}
        for node in self.network.uncertain:
            weights = self.weights(node.name)
            logs[node.name] = np.log(weights / weights.sum(axis=2, keepdims=True))
        if not isinstance(self.log_shares, Mapping):
            by_part = self.log_marginal(names, logs, len(self.parts))
            return special.logsumexp(by_part.T + special.log_softmax(self.log_shares), axis=-1).T
        for name, by_part in logs.items():
            logs[name] = special.logsumexp(by_part.T + self.log_shares[name], axis=-1).T[None]
        return self.log_marginal(names, logs, 1)[0]

    def draw_log_joints(
        self, names: Sequence[str], measures: Rows, size: int, rng: np.random.Generator
    ) -> Array:
        """Return log P(`names`, the leaves in one case | parameters) for `size` exact draws.

        The first name must be the class.
        """
        together = rng.random(size)

        def picks(name: str) -> Array:
            chance = rng.random(size) if isinstance(self.log_shares, Mapping) else together
            return np.searchsorted(np.cumsum(self.shares(name))[:-1], chance)

        nodes = [node.name for node in self.network.uncertain]
        logs = {name: self._draw_log_tables(name, picks(name), rng) for name in nodes}
        joints = self.log_marginal(names, logs, size)
        for name, column in measures.columns.items():
            by_part = [self.pairs[name].draw_terms(part, column, size, rng) for part in self.parts]
            terms = np.array(np.broadcast_arrays(*by_part))[picks(name), np.arange(size)]
            joints += terms.reshape(*terms.shape, *[1] * (len(names) - 1))
        return joints

    def _draw_log_tables(self, name: str, picked: Array, rng: np.random.Generator) -> Array:
        """Draw a table from each `picked` part. Without its arc, one row serves all classes."""
        logs = draw_log_dirichlet(self.weights(name)[picked], rng)
        one_row = np.array([len(part.weights[name]) == 1 for part in self.parts])
        return np.where(one_row[picked, None, None], logs[:, :1], logs)

    def log_marginal(self, names: Sequence[str], logs: Mapping[str, Array], size: int) -> Array:
        """Sum PyMC's likelihood over every state of the other nodes, for `size` sets of tables."""
        network = self.network
        order = [*names, *(node.name for node in network.nodes if node.name not in names)]
        sizes = [len(network.node(name).states) for name in order]
        codes = np.indices(sizes).reshape(len(order), -1)
        cases = Rows(codes.shape[1], dict(zip(order, codes, strict=True)))
        joints = case_log_probabilities(network, logs, cases, (size,))
        return special.logsumexp(joints.reshape(size, *sizes[: len(names)], -1), axis=-1)
