"""A network with its texts cut down to a size that can be sampled."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from analytic.spec import Array, Network
from models.networks.observed import ObservedCells
from validation.twins.networks.exact import ExactChecks
from validation.twins.networks.variables import TextPair

MOST_SAMPLED_WORDS = 200


@dataclass(frozen=True, eq=False)
class Pooled:
    """A network for sampling, in which each text is a node whose rare words are one state.

    The cells of a Dirichlet add up to a Dirichlet, so pooling is exact.
    """

    network: Network
    observed: Mapping[str, ObservedCells]
    weights: Mapping[str, Array]
    notes: list[str]

    @classmethod
    def of(cls, exact: ExactChecks) -> Self:
        network, posterior, observed = exact.network, exact.posterior, dict(exact.observed)
        nodes, weights, notes = list(network.nodes), dict(posterior.weights), []
        texts = {name: pair for name, pair in exact.pairs.items() if isinstance(pair, TextPair)}
        for name, text in texts.items():
            seen, node, words = observed[name], text.model.node, text.model.node.states
            frequency = np.bincount(seen.value, seen.weights, len(words))
            kept = np.argsort(-frequency, kind="stable")[:MOST_SAMPLED_WORDS]
            state = np.full(len(words), len(kept))
            state[kept] = np.arange(len(kept))
            states = [words[word] for word in kept]
            if rare := len(words) - len(kept):
                states.append("(rare words)")
                notes.append(
                    f"{name}: the {rare:,} rarest of {len(words):,} words were pooled for "
                    "sampling; the density check covers every word"
                )
            prior = tuple(tuple(np.bincount(state, row)) for row in network.prior_weights(node))
            nodes.append(replace(node, states=tuple(states), prior=prior))
            observed[name] = replace(seen.weighted(), value=state[seen.value])
            weights[name] = np.array([np.bincount(state, row) for row in text.weights(posterior)])
        leaves = tuple(leaf for leaf in network.leaves if leaf.name not in texts)
        return cls(replace(network, nodes=tuple(nodes), leaves=leaves), observed, weights, notes)
