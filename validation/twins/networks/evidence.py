"""The case on which a network's answers are checked, with hard and soft evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from analytic.networks.elimination import Factor
from analytic.networks.evidence import soft_factor
from analytic.spec import Array, Rows
from validation.twins.networks.proven import Proven

_FEATURES_TRIED = 20


@dataclass(frozen=True, eq=False)
class Evidence:
    """One case, and the log predictive of the nodes in `names`: the class, the soft, the hard."""

    names: Sequence[str]
    joint: Array
    soft: Mapping[str, Array]
    hard: Mapping[str, int]
    measures: Mapping[str, Array]

    @property
    def rows(self) -> Rows:
        return Rows(1, {**{n: np.array([code]) for n, code in self.hard.items()}, **self.measures})

    @property
    def factors(self) -> list[Factor]:
        return [soft_factor(name, likelihoods) for name, likelihoods in self.soft.items()]

    def log_likelihoods(self, leaf_terms: Mapping[str, Array]) -> list[Array]:
        """Return that of each observation, hard then soft, shaped to be added to `joint`."""
        sizes = dict(zip(self.names, self.joint.shape, strict=True))
        terms = [(n, np.where(np.arange(sizes[n]) == k, 0, -np.inf)) for n, k in self.hard.items()]
        terms += [(self.names[0], leaf_terms.get(name, np.zeros(1))) for name in self.measures]
        terms += [(name, np.log(likelihoods)) for name, likelihoods in self.soft.items()]
        return [t.reshape([-1 if n == name else 1 for n in self.names]) for name, t in terms]

    def class_probabilities(self, joints: Sequence[Array]) -> Array:
        """Return them by draw, from each member's log joint of `names` by draw."""
        joint = special.logsumexp(joints, axis=0) + sum(self.log_likelihoods({}))
        return special.softmax(special.logsumexp(joint.reshape(*joint.shape[:2], -1), 2), axis=1)


def few_features(members: Sequence[Proven], count: int, most: int) -> list[str] | None:
    """Return up to `count` features that leave at most `most` combinations, if the class does."""

    def fits(names: list[str]) -> bool:
        return all(member.only(names).combinations <= most for member in members)

    network, chosen = members[0].network, list[str]()
    features = [node for node in network.order if node.name != network.target and not node.hidden]
    for node in sorted(features[:_FEATURES_TRIED], key=lambda node: len(node.states) == 1):
        if len(chosen) < count and fits([*chosen, node.name]):
            chosen.append(node.name)
    return chosen if chosen or fits([]) else None


def choose_evidence(
    members: Sequence[Proven], soft: Sequence[str], hard: Sequence[str], rng: np.random.Generator
) -> Evidence:
    """Give the `hard` features their likeliest states, and add a leaf of each kind."""
    network, pairs = members[0].network, members[0].pairs
    names = [network.target, *soft, *hard]
    joints = [member.only(names).log_predictive(names) for member in members]
    joint = special.logsumexp(joints, axis=0) - np.log(len(joints))
    likeliest = dict(zip(names, np.unravel_index(joint.argmax(), joint.shape), strict=True))
    one_of_each = {type(pairs[leaf.name]): pairs[leaf.name] for leaf in network.leaves}
    return Evidence(
        names,
        joint,
        {name: np.exp(rng.uniform(-3, 1, len(network.node(name).states))) for name in soft},
        {name: int(likeliest[name]) for name in reversed(hard)},
        {pair.name: pair.measure(rng, far=False) for pair in one_of_each.values()},
    )
