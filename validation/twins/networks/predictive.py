"""Claims about a network's predictive that the draws can test."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from analytic.networks.posterior import NetworkPosterior
from analytic.numerics import dirichlet
from analytic.spec import Array, Network, Node, Rows
from models.networks.simulate import case_log_probabilities, simulate
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.mcmc import Frequencies, Moments
from validation.twins.networks.cases import Case
from validation.twins.tables import SIMULATION

# Past these, a Monte Carlo mean is too heavy-tailed for its standard error to mean anything.
_MOST_RELATIVE_VARIANCE = 1.0
_MOST_SKEW = 10.0
# Below this relative variance, the skew is rounding, and a product is as symmetric as its log.
_NEARLY_CONSTANT = 1e-9
# The variance of a smaller probability could underflow.
_LEAST_JOINT = 1e-100
# Outside this range, rounding outweighs a class probability's spread over the draws.
_LEAST_CLASS, _MOST_CLASS = 1e-9, 1 - 1e-6
_SIMULATED_FEATURES = 3
_SIMULATED_STATES = 6


class PredictiveClaims:
    """Log, Monte Carlo and simulated-data claims. `skipped` names what was too heavy-tailed."""

    def __init__(
        self, network: Network, posterior: NetworkPosterior, cases: Sequence[Case]
    ) -> None:
        self._network, self._posterior = network, posterior
        self._cases = [case for case in cases if case.gap is None and not case.measures]
        self._rows = network.code(
            [{**case.evidence, network.target: y} for case in self._cases for y in network.classes]
        )
        labels = [c.beside(f"{network.target}={y}") for c in self._cases for y in network.classes]
        self._labels = np.array(labels, dtype=object)
        with np.errstate(all="ignore"):
            mean, variance, third, second_moment, third_moment = self._moments(self._rows)
            relative_variance = np.expm1(second_moment)
            skew = (np.expm1(third_moment) - 3 * relative_variance) / relative_variance**1.5
            log_skew = third / variance**1.5
            skew = np.where(relative_variance < _NEARLY_CONSTANT, log_skew, skew)
            varies = (variance > 0) & np.isfinite(mean)
            representable = (
                varies & (relative_variance <= _MOST_RELATIVE_VARIANCE) & (abs(skew) <= _MOST_SKEW)
            )
            claims = [
                self._log_claim(varies & (abs(log_skew) <= _MOST_SKEW), mean, np.sqrt(variance)),
                self._joint_claim(representable, np.sqrt(relative_variance)),
                *self._class_claims(representable),
                self._simulated_claim(),
            ]
        self.claims = [claim for claim in claims if claim.names]
        self.skipped = [f"P({label})" for label in self._labels[varies & ~representable]]

    def _moments(self, rows: Rows) -> Array:
        """Return three cumulants of each case's log probability, and two log relative moments."""
        network = self._network
        moments = np.zeros((5, rows.size))
        for node in network.nodes:
            if node.name not in rows.columns or len(node.states) == 1:
                continue
            seen = rows.columns[node.name] >= 0
            parents = tuple(rows.columns[parent][seen] for parent in node.parents)
            cell = network.row_of_combination(node)[parents], rows.columns[node.name][seen]
            if node.fixed is not None:
                moments[0, seen] += np.log(np.array(node.fixed)[cell])
                continue
            weights = self._posterior.weights[node.name]
            weight, total = weights[cell], weights.sum(axis=1)[cell[0]]
            moments[:3, seen] += dirichlet.log_cumulants(weight, total)
            moments[3:, seen] += dirichlet.log_relative_moments(weight, total)
        return moments

    def _log_joints(self, draws: Draws) -> Array:
        if self not in draws.memo:
            draws.memo[self] = case_log_probabilities(
                self._network, draws.values, self._rows, draws.shape
            )
        return np.asarray(draws.memo[self])

    def _exact_joints(self) -> Array:
        return self._posterior.log_joint(self._rows)[:: len(self._network.classes)].ravel()

    def _log_claim(self, tested: Array, mean: Array, sd: Array) -> Claim:
        return Claim(
            [f"mean of log P({label})" for label in self._labels[tested]],
            lambda draws: self._log_joints(draws)[..., tested],
            Moments(mean[tested], sd[tested]),
            "predictive",
        )

    def _joint_claim(self, representable: Array, relative_sd: Array) -> Claim:
        exact = np.exp(self._exact_joints())
        tested = representable & (exact > _LEAST_JOINT)
        return Claim(
            [f"P({label})" for label in self._labels[tested]],
            lambda draws: np.exp(self._log_joints(draws)[..., tested]),
            Moments(exact[tested], (exact * relative_sd)[tested]),
            "predictive",
        )

    def _class_claims(self, representable: Array) -> list[Claim]:
        network, claims = self._network, []
        classes = len(network.classes)
        for number, case in enumerate(self._cases):
            span = slice(number * classes, (number + 1) * classes)
            if case.label and classes > 1 and representable[span].all():
                predicted = self._posterior.predict(case.rows(network))[0]
                shown = np.flatnonzero((predicted > _LEAST_CLASS) & (predicted < _MOST_CLASS))
                names = [f"P({network.target}={network.classes[k]}{case.given()})" for k in shown]
                dist = Moments(predicted[shown], np.zeros(len(shown)))
                claims.append(Claim(names, partial(self._ratio, span, shown), dist, "predictive"))
        return claims

    def _ratio(self, span: slice, shown: Array, draws: Draws) -> Array:
        """Return terms whose mean is the ratio of means, and whose spread is that ratio's."""
        logs = self._log_joints(draws)[..., span]
        joints = np.exp(logs - logs.max())
        totals = joints.sum(axis=-1, keepdims=True)
        ratio = joints.mean(axis=(0, 1)) / totals.mean()
        return np.asarray((ratio + (joints - ratio * totals) / totals.mean())[..., shown])

    def _simulated_claim(self) -> Claim:
        network = self._network
        features = [node for node in network.order if node.name != network.target]
        nodes = [network.node(network.target), *features[:_SIMULATED_FEATURES]]
        events: list[tuple[Node, int]] = []
        exact = []
        for node in nodes:
            marginal = np.exp(self._posterior.tables.log_marginal([node.name], Rows(1, {}))[0])
            likeliest = np.argsort(-marginal, kind="stable")[:-1][:_SIMULATED_STATES]
            events += [(node, state) for state in likeliest]
            exact += list(marginal[likeliest])

        def values(draws: Draws) -> Array:
            names = [node.name for node in nodes]
            new = simulate(network, draws.values, names, draws.shape, draws.rng(SIMULATION))
            return np.stack([new[node.name] == state for node, state in events], axis=-1)

        names = [f"P({node.name}={node.states[state]}) in simulated data" for node, state in events]
        return Claim(names, values, Frequencies(np.array(exact)), "predictive")
