"""Claims about numeric, count and text features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from analytic.networks.leaves import FamilyLeaf, TextPosterior
from analytic.networks.posterior import NetworkPosterior
from analytic.spec import Array, Network
from models.networks.observed import Observed
from models.networks.readable import LEAF_PARAMETERS
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.laws.marginals import Marginal

MOST_SAMPLED_WORDS = 200


@dataclass(frozen=True, eq=False)
class Pooled:
    """A network for sampling, in which each text is a node whose rare words are one state.

    The cells of a Dirichlet add up to a Dirichlet, so pooling is exact.
    """

    network: Network
    observed: Mapping[str, Observed]
    weights: Mapping[str, Array]
    notes: list[str]

    @classmethod
    def of(
        cls, network: Network, observed: Mapping[str, Observed], posterior: NetworkPosterior
    ) -> "Pooled":
        nodes, observed, weights, notes = (
            list(network.nodes),
            dict(observed),
            dict(posterior.weights),
            [],
        )
        for leaf in (leaf for leaf in network.leaves if leaf.kind == "text"):
            seen, claimed = observed[leaf.name], posterior.leaves[leaf.name]
            assert isinstance(claimed, TextPosterior)
            frequency = np.bincount(seen.value, seen.weights, len(leaf.words))
            kept = np.argsort(-frequency, kind="stable")[:MOST_SAMPLED_WORDS]
            state = np.full(len(leaf.words), len(kept))
            state[kept] = np.arange(len(kept))
            states = [leaf.words[word] for word in kept]
            if rare := len(leaf.words) - len(kept):
                states.append("(rare words)")
                notes.append(
                    f"{leaf.name}: the {rare:,} rarest of {len(leaf.words):,} "
                    "words were pooled for "
                    "sampling; the density check covers every word"
                )
            prior = tuple(tuple(np.bincount(state, row)) for row in network.word_weights(leaf))
            nodes.append(replace(network.leaf_as_node(leaf), states=tuple(states), prior=prior))
            observed[leaf.name] = replace(seen, value=state[seen.value], weight=seen.weights)
            weights[leaf.name] = np.array([np.bincount(state, row) for row in claimed.weights])
        leaves = tuple(leaf for leaf in network.leaves if leaf.kind != "text")
        return cls(replace(network, nodes=tuple(nodes), leaves=leaves), observed, weights, notes)


def leaf_claims(network: Network, posterior: NetworkPosterior) -> list[Claim]:
    """Claim each parameter's marginal, and that simulated values follow the predictive."""
    claims = []
    for leaf in network.leaves:
        own = posterior.leaves[leaf.name]
        assert isinstance(own, FamilyLeaf)
        conditions = network.row_labels(network.leaf_as_node(leaf))
        for row, (given, family) in enumerate(zip(conditions, own.families, strict=True)):
            label = f"{leaf.name} | {given}" if given else leaf.name
            for position, role in enumerate(LEAF_PARAMETERS[leaf.kind]):
                marginal = Marginal(f"{role}({label})", family.marginals()[role], ())
                claims += marginal.claims(partial(_parameter, leaf.name, row, position))
            new = Marginal(f"new {label}", family.predictive(), ())
            claims += new.claims(partial(_simulated, leaf.name, row, len(claims)), "predictive")
    return claims


def _parameter(name: str, row: int, position: int, draws: Draws) -> Array:
    return draws.values[name][:, :, row, position]


def _simulated(name: str, row: int, stream: int, draws: Draws) -> Array:
    first, *variance = np.moveaxis(draws.values[name][:, :, row], -1, 0)
    rng = draws.rng(2**31 + 1 + stream)
    return np.asarray(rng.normal(first, np.sqrt(variance[0])) if variance else rng.poisson(first))
