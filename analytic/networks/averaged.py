"""The exact average over all naive structures, in linear time (Dash and Cooper, 2002)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from analytic.networks.classifier import KnownNetwork, Posterior, SingleNetwork
from analytic.networks.leaves import Likelihood
from analytic.networks.posterior import NetworkPosterior
from analytic.networks.tables import Tables
from analytic.numerics.logspace import log
from analytic.spec import Array, InputError, Network, Rows


@dataclass(frozen=True, eq=False)
class AveragedPosterior(SingleNetwork, Posterior):
    """Each feature keeps its arc from the class with probability p L1 / (p L1 + (1 - p) L0).

    p is the arc's prior, and L1 and L0 are the feature's evidences with the arc and without.
    `network` is the naive one, and `tables` are those of the single network that predicts as the
    average does.
    """

    network: Network
    with_arcs: NetworkPosterior
    arc_priors: Mapping[str, float]

    @classmethod
    def of(cls, naive: NetworkPosterior, arc_prior: float | Mapping[str, float] = 0.5) -> Self:
        names = [name for name in naive.counts if name != naive.network.target]
        if set(naive.network.arcs) != {(naive.network.target, name) for name in names}:
            raise InputError("only a naive network can be averaged over its structures")
        given = arc_prior if isinstance(arc_prior, Mapping) else dict.fromkeys(names, arc_prior)
        if given.keys() != set(names) or not all(0 <= p <= 1 for p in given.values()):
            raise InputError("each feature needs an arc prior from 0 to 1")
        naive.network.require_proper_prior()
        return cls(naive.network, naive, {name: given[name] for name in names})

    def update(self, rows: Rows) -> Self:
        return replace(self, with_arcs=self.with_arcs.update(rows))

    @cached_property
    def without_arcs(self) -> NetworkPosterior:
        return self.with_arcs.pooled()

    @cached_property
    def _log_terms(self) -> dict[str, Array]:
        """log(p L1) and log((1 - p) L0) for each feature."""
        sides = self.with_arcs, self.without_arcs
        return {
            name: log(np.array([p, 1 - p])) + [side.local_log_evidence(name) for side in sides]
            for name, p in self.arc_priors.items()
        }

    @cached_property
    def _log_shares(self) -> dict[str, Array]:
        return {name: terms - np.logaddexp(*terms) for name, terms in self._log_terms.items()}

    @property
    def arc_posterior(self) -> dict[str, float]:
        return {name: float(np.exp(shares[0])) for name, shares in self._log_shares.items()}

    @property
    def map_features(self) -> list[str]:
        """The features that keep their arc in the most probable structure."""
        return [name for name, (kept, dropped) in self._log_terms.items() if kept > dropped]

    def log_evidence(self) -> float:
        features = sum(float(np.logaddexp(*terms)) for terms in self._log_terms.values())
        return self.with_arcs.local_log_evidence(self.network.target) + features

    @cached_property
    def tables(self) -> Tables:
        kept, dropped = self.with_arcs.tables.probabilities, self.without_arcs.tables.probabilities
        mixed = dict(kept)
        for node in self.network.features:
            keep, drop = np.exp(self._log_shares[node.name])
            mixed[node.name] = keep * kept[node.name] + drop * dropped[node.name]
        return Tables(self.network, mixed)

    @property
    def likelihoods(self) -> dict[str, Likelihood]:
        return {leaf.name: partial(self._log_predictive, leaf.name) for leaf in self.network.leaves}

    def _log_predictive(self, name: str, column: Array) -> Array:
        keep, drop = self._log_shares[name]
        kept = self.with_arcs.leaves[name].log_predictive(column)
        dropped = self.without_arcs.leaves[name].log_predictive(column)
        return np.logaddexp(keep + kept, drop + dropped)

    def draw(self, rng: np.random.Generator) -> KnownNetwork:
        kept, dropped = self.with_arcs.draw(rng), self.without_arcs.draw(rng)
        tables, leaves = dict(kept.tables.probabilities), dict(kept.likelihoods)
        for name, probability in self.arc_posterior.items():
            if rng.random() < probability:
                continue
            if name in leaves:
                leaves[name] = dropped.likelihoods[name]
            else:
                pooled = dropped.tables.probabilities[name]
                tables[name] = np.broadcast_to(pooled, tables[name].shape)
        return KnownNetwork(self.network, Tables(self.network, tables), leaves)
